//! Machine instructions over virtual registers.
//!
//! A function has two graphs. A wave runs its blocks along the linear one, and that is how scalar registers live. Each
//! lane follows the logical one, on which vector registers live, since an instruction leaves the other lanes alone.

use std::fmt;

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{Mnemonic, Modifier, Special};
use warpsmith_ir::{Loc, SymbolId};

use crate::code::{Traffic, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Vreg(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Scalar,
    Vector,
}

#[derive(Clone, Copy, Debug)]
pub struct VregInfo {
    pub bank: Bank,
    pub words: u8,
    /// What the number of its first register has to be a multiple of.
    pub align: u8,
    /// Its words are numbered from here, among those of the whole function.
    pub first_unit: u32,
    /// The register that a convention gives it. [`VCC`] is one.
    pub fixed: Option<u16>,
    /// Whether `vcc` would shorten the instructions that use it.
    pub is_mask: bool,
    /// Whether it lies in the accumulation registers.
    pub is_accumulator: bool,
    /// Whether it only carries a spilled value to or from one instruction.
    pub is_brief: bool,
}

/// Its number among the scalar registers.
pub const VCC: u16 = 106;
pub const RETURN_ADDRESS: u16 = 30;
pub const STACK_POINTER: u16 = 32;
pub const FRAME_POINTER: u16 = 33;
/// The accumulation registers are numbered after the vector ones.
pub const FIRST_ACCUMULATOR: u16 = 256;

pub const STACK_ALIGN: u32 = 16;
/// What every processor can give a work-item.
pub const MAX_FRAME_BYTES: u32 = (128 << 10) - 16;

/// Whether a call leaves a register as it was.
pub fn survives_calls(bank: Bank, number: u16) -> bool {
    match bank {
        Bank::Scalar => (32..VCC).contains(&number) && (number & 8 == 0 || number >= 96),
        Bank::Vector => (40..FIRST_ACCUMULATOR).contains(&number) && number & 8 != 0,
    }
}

/// Some neighbouring words of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Regs {
    pub vreg: Vreg,
    pub first: u8,
    pub count: u8,
}

impl Regs {
    pub fn word(self, index: u8) -> Regs {
        self.part(index, 1)
    }

    pub fn part(self, first: u8, count: u8) -> Regs {
        Regs { vreg: self.vreg, first: self.first + first, count }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Regs(Regs),
    Int(i64),
    Special(Special),
    /// A scalar register that is never allocated, such as the stack pointer.
    Reserved(u16),
    /// One of the trap handler's.
    Trap(u16),
    /// One of the vector registers whose lanes hold spilled scalars.
    Holder(u16),
    Off,
    Block(u32),
}

impl Operand {
    #[inline]
    pub fn regs(self) -> Option<Regs> {
        if let Operand::Regs(regs) = self { Some(regs) } else { None }
    }
}

impl From<Regs> for Operand {
    fn from(regs: Regs) -> Operand {
        Operand::Regs(regs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opcode {
    Machine(Mnemonic),
    /// Of one word, or of a mask. The source may be a constant.
    Copy,
    /// Defines the registers that a function starts with.
    Entry,
    /// Defines its result as anything.
    Undefined,
    Address(SymbolId, i64),
    Settle(Traffic),
    /// An index into [`Function::assemblies`].
    Assembly(u32),
    /// Its first source is the address.
    Call,
    Return,
}

/// What an instruction may change places with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Salu,
    Valu,
    Matrix,
    Load(Memory),
    Store(Memory),
    /// It stays in order with every access, and with its like.
    Ordered,
    /// Nothing moves past it.
    Boundary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Nothing that the kernel does changes it. It is read by the scalar unit, or by the vector one.
    Constant {
        is_scalar: bool,
    },
    /// Global memory that is read by the scalar unit, before anything writes it.
    Scalar,
    Global,
    Lds,
    Scratch,
    Flat,
    /// A move between lanes, which takes as long as a load from LDS.
    Lanes,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    pub class: Class,
    /// The first `results` are written, and the others read.
    pub operands: SmallVec<[Operand; 4]>,
    pub results: u8,
    /// A bit for each operand that the encoding does not name.
    pub hidden: u8,
    /// Bits for operands.
    pub negated: u8,
    pub absolute: u8,
    /// The places of results and of the sources whose registers they take. Only this instruction reads those.
    pub ties: SmallVec<[(u8, u8); 2]>,
    /// Whether the results are written before all the sources have been read.
    pub writes_early: bool,
    /// Whether it takes `scc`, `m0` or the mode from the instruction before it, and so stays there.
    pub is_glued: bool,
    pub modifiers: SmallVec<[(Modifier, i32); 2]>,
    pub loc: Loc,
}

impl Inst {
    pub fn new(opcode: Opcode, class: Class, results: &[Operand], sources: &[Operand], loc: Loc) -> Inst {
        let mut operands = SmallVec::from_slice(results);
        operands.extend_from_slice(sources);
        Inst {
            opcode,
            class,
            operands,
            results: results.len() as u8,
            hidden: 0,
            negated: 0,
            absolute: 0,
            ties: SmallVec::new(),
            writes_early: false,
            is_glued: false,
            modifiers: SmallVec::new(),
            loc,
        }
    }

    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = Regs> {
        self.operands[..self.results.into()].iter().filter_map(|operand| operand.regs())
    }

    #[inline]
    pub fn uses(&self) -> impl Iterator<Item = Regs> {
        self.operands[self.results.into()..].iter().filter_map(|operand| operand.regs())
    }

    pub fn tied(&self) -> impl Iterator<Item = (Regs, Regs)> {
        let regs = |place: u8| self.operands[usize::from(place)].regs();
        self.ties.iter().filter_map(move |&(result, source)| Some((regs(result)?, regs(source)?)))
    }

    /// The result and the source of a copy between registers.
    #[inline]
    pub fn as_copy(&self) -> Option<(Regs, Regs)> {
        (self.opcode == Opcode::Copy).then_some(())?;
        Some((self.operands[0].regs()?, self.operands[1].regs()?))
    }

    pub fn name(&self) -> &'static str {
        if let Opcode::Machine(mnemonic) = self.opcode { mnemonic.name() } else { "" }
    }

    pub fn with(&mut self, modifier: Modifier, value: i32) -> &mut Inst {
        self.modifiers.push((modifier, value));
        self
    }

    /// As `with`, where zero is the default.
    pub fn with_any(&mut self, modifier: Modifier, value: i32) -> &mut Inst {
        if value == 0 { self } else { self.with(modifier, value) }
    }

    pub fn modifier(&self, wanted: Modifier) -> i32 {
        self.modifiers.iter().find(|(modifier, _)| *modifier == wanted).map_or(0, |(_, value)| *value)
    }

    pub fn glued(&mut self) -> &mut Inst {
        self.is_glued = true;
        self
    }

    /// Whether it leaves `scc` as it is, for the next in a glued chain.
    pub fn keeps_scc(&self) -> bool {
        matches!(self.opcode, Opcode::Copy | Opcode::Undefined) || self.name().starts_with("s_cselect")
    }

    /// Whether it may be dropped if nothing reads its results.
    pub fn is_pure(&self) -> bool {
        matches!(self.class, Class::Salu | Class::Valu | Class::Matrix | Class::Load(_))
    }
}

impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.opcode {
            Opcode::Machine(mnemonic) => f.write_str(mnemonic.name())?,
            other => write!(f, "{other:?}")?,
        }
        for (place, operand) in self.operands.iter().enumerate() {
            f.write_str(if place == 0 { " " } else { ", " })?;
            match operand {
                Operand::Regs(Regs { vreg, first, count }) => write!(f, "%{}[{first}..{}]", vreg.0, first + count)?,
                Operand::Int(value) => write!(f, "{value}")?,
                other => write!(f, "{other:?}")?,
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    /// Whether it runs on into the next block, unless a branch in it is taken.
    pub falls_through: bool,
    pub logical_successors: SmallVec<[u32; 2]>,
    pub depth: u32,
}

impl Block {
    pub fn linear_successors(&self, index: u32) -> impl Iterator<Item = u32> {
        let target = |inst: &Inst| if let [Operand::Block(target)] = inst.operands[..] { Some(target) } else { None };
        self.insts.iter().rev().map_while(target).chain(self.falls_through.then_some(index + 1))
    }
}

/// Inline assembly. Its operands are those of its instruction.
pub struct Assembly {
    pub pieces: Vec<Piece>,
}

pub enum Piece {
    Text(String),
    Operand(usize),
}

#[derive(Default)]
pub struct Function {
    /// In the order of their addresses.
    pub blocks: Vec<Block>,
    pub vregs: Vec<VregInfo>,
    pub units: u32,
    pub assemblies: Vec<Assembly>,
    pub usage: Usage,
    pub is_kernel: bool,
    /// Whether anything lies on the stack beyond its frame.
    pub moves_stack: bool,
}

impl Function {
    pub fn add_vreg(&mut self, bank: Bank, words: u8) -> Regs {
        let info = VregInfo {
            bank,
            words,
            align: 1,
            first_unit: self.units,
            fixed: None,
            is_mask: false,
            is_accumulator: false,
            is_brief: false,
        };
        self.units += u32::from(words);
        self.vregs.push(info);
        Regs { vreg: Vreg(self.vregs.len() as u32 - 1), first: 0, count: words }
    }

    #[inline]
    pub fn info(&self, regs: Regs) -> &VregInfo {
        &self.vregs[regs.vreg.0 as usize]
    }

    #[inline]
    pub fn info_mut(&mut self, regs: Regs) -> &mut VregInfo {
        &mut self.vregs[regs.vreg.0 as usize]
    }

    #[inline]
    pub fn units_of(&self, regs: Regs) -> std::ops::Range<usize> {
        let first = self.info(regs).first_unit as usize + usize::from(regs.first);
        first..first + usize::from(regs.count)
    }

    pub fn makes_calls(&self) -> bool {
        self.usage.calls_through_pointer || !self.usage.callees.is_empty()
    }

    /// The register that its frame starts at. A kernel's starts at zero.
    pub fn frame_base(&self) -> Option<u16> {
        (!self.is_kernel).then_some(if self.moves_stack { FRAME_POINTER } else { STACK_POINTER })
    }
}
