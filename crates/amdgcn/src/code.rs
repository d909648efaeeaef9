//! A function once it has its registers, and what a kernel asks of the runtime. From here on nothing knows the IR's values.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{File, Instruction, Register, Special, Value};
use warpsmith_ir::{Loc, SymbolId};

/// The first of two scalar registers that are never given out. Far branches and spills of last resort use them.
pub const SPARE_PAIR: u16 = 94;

/// Each runs on into the next, unless it ends by jumping.
pub struct BasicBlock {
    /// Only the last two may be branches. A branch's target is `Value::Pending`, with the index of a block.
    pub items: Vec<Item>,
}

pub struct Item {
    pub kind: ItemKind,
    pub loc: Loc,
}

pub enum ItemKind {
    /// Its mnemonic may be an alias, and names no encoding unless it needs DPP or SDWA. A 16-bit operand that names no
    /// half is the low one. No wait and no wait state has been put before it.
    Instruction(Instruction),
    /// Puts the address of a function or a variable in two scalar registers, and changes `scc`.
    Address { first: u16, symbol: SymbolId, addend: i64 },
    /// Waits for these kinds of earlier access, if any may be in flight.
    Settle(Traffic),
    /// Inline assembly, with its operands filled in. It may hold labels and directives.
    Assembly { text: String, reads: SmallVec<[Register; 4]>, writes: SmallVec<[Register; 4]> },
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traffic: u8 {
        /// Vector loads, atomics that return, and invalidations.
        const LOADS = 1;
        /// Vector stores, other atomics, and writing back.
        const STORES = 1 << 1;
        const LDS = 1 << 2;
        const SCALAR = 1 << 3;
    }

    /// What the hardware or the runtime gives a kernel as it starts, in the order of its scalar registers.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Inputs: u16 {
        const DISPATCH = 1;
        const QUEUE = 1 << 1;
        const ARGUMENTS = 1 << 2;
        const DISPATCH_ID = 1 << 3;
        /// Where the hardware does not set scratch memory up by itself: the pair `flat_scratch_init` here, and the wave's
        /// offset after the workgroup's ids. Scratch memory is always reached by `scratch_*`, never through a descriptor.
        const SCRATCH = 1 << 4;
        const GROUP_X = 1 << 5;
        const GROUP_Y = 1 << 6;
        const GROUP_Z = 1 << 7;
        /// A kernel always has this one. A function gets the three ids together.
        const ITEM_X = 1 << 10;
        const ITEM_Y = 1 << 8;
        const ITEM_Z = 1 << 9;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// One more than the highest number of each kind. `vcc` is not among the scalar ones.
    pub vector_registers: u16,
    pub accumulation_registers: u16,
    pub scalar_registers: u16,
    pub uses_vcc: bool,
    /// For each work-item.
    pub frame_bytes: u32,
    /// Whether it has an `alloca` of a size that is not known.
    pub has_dynamic_stack: bool,
    pub callees: Vec<SymbolId>,
    pub calls_through_pointer: bool,
    /// In registers.
    pub vector_spills: u32,
    pub scalar_spills: u32,
}

impl Usage {
    /// Makes room for an operand.
    pub fn count(&mut self, value: Value) {
        match value {
            Value::Special(Special::Vcc | Special::VccLo | Special::VccHi) => self.uses_vcc = true,
            Value::Register(Register { file, first, count, .. }) => {
                let highest = match file {
                    File::Scalar => &mut self.scalar_registers,
                    File::Vector => &mut self.vector_registers,
                    File::Accumulator => &mut self.accumulation_registers,
                    File::Trap => return,
                };
                *highest = (*highest).max(first + u16::from(count));
            }
            _ => {}
        }
    }
}

/// How a kernel is started.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub inputs: Inputs,
    /// How many scalar registers come before the workgroup's ids. Some may be padding.
    pub user_registers: u16,
    /// The offset and the size of each explicit argument.
    pub arguments: Vec<(u32, u32)>,
    pub argument_align: u32,
    /// If it or what it calls reads hidden arguments: a bit for each eight bytes of them that may be read. They start at
    /// the first multiple of eight after the explicit ones.
    pub hidden: Option<u32>,
    pub lds_bytes: u32,
    /// The largest workgroup that it has been compiled for.
    pub max_threads: u32,
}

impl Interface {
    pub fn hidden_start(&self) -> u32 {
        self.arguments.last().map_or(0, |(offset, size)| offset + size).next_multiple_of(8)
    }
}

/// As in assembly.
pub fn spelled(value: Value) -> String {
    match value {
        Value::Register(Register { file, first, count: 1, .. }) => format!("{}{first}", file.prefix()),
        Value::Register(Register { file, first, count, .. }) => {
            format!("{}[{first}:{}]", file.prefix(), first + u16::from(count) - 1)
        }
        Value::Special(special) => special.name().to_owned(),
        Value::Int(value) => value.to_string(),
        _ => "off".to_owned(),
    }
}
