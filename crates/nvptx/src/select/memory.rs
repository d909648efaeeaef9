//! Loads, stores and the stack frame.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_intrinsics::space;
use warpsmith_ir::{Access, Align, Block, Flags, Op, Ordering, Space, Type, Value};

use super::Selector;
use super::address::{Address, Base};
use crate::features::Since;
use crate::names;
use crate::parts::{Class, Operand, Operands};
use crate::spaces::is_common;
use crate::text::{Text, Vector};

/// The most local memory that a thread can have.
const MAX_FRAME_BYTES: u64 = 512 << 10;
/// ptxas refuses a greater alignment.
const MAX_STACK_ALIGN: u64 = 8 << 20;

/// The stack memory whose size is known and that is allocated only once.
#[derive(Default)]
pub struct Frame {
    size: u64,
    align: Align,
    addresses: FxHashMap<Value, Address<'static>>,
    /// The size and the alignment of each slot, where they are variables of their own.
    separate: Vec<(u64, Align)>,
}

impl Frame {
    pub fn address(&self, alloca: Value) -> Option<Address<'static>> {
        self.addresses.get(&alloca).copied()
    }

    fn add(&mut self, alloca: Value, size: u64, align: Align, is_separate: bool) {
        let offset = self.size.next_multiple_of(align.bytes());
        self.size = offset.saturating_add(size);
        self.align = self.align.max(align);
        let address = match is_separate {
            true => Base::Numbered(names::SLOT, self.separate.len()).into(),
            false => Address { base: Base::Name(names::FRAME), offset: offset as i64 },
        };
        self.separate.extend(is_separate.then_some((size, align)));
        self.addresses.insert(alloca, address);
    }

    pub fn declare(&self, out: &mut String) {
        for (index, &(size, align)) in self.separate.iter().enumerate() {
            ("\t.local .align ", align.bytes(), " .b8 ", names::SLOT, index, ("[", size.max(1), "];\n")).put(out);
        }
        if self.addresses.len() > self.separate.len() {
            ("\t.local .align ", self.align.bytes(), " .b8 ", names::FRAME, "[", self.size.max(1), "];\n").put(out);
        }
    }
}

/// The registers that an access moves, each with its number of bits.
type Units = SmallVec<[(Class, u32); 8]>;

/// The start of an opcode, up to the vector size and the type.
pub type Opcode<'a> = (&'a str, &'a str, &'a str, &'a str);

impl Selector<'_> {
    pub(super) fn alloca(&mut self, value: Value, align: Align, block: Block) {
        let size = self.function.args(value)[0];
        let ty = self.function.ty(value);
        if !matches!(ty.space(), Space::GENERIC | space::LOCAL) {
            return self.refuse(format!("stack memory cannot be in address space {}", ty.space().0));
        }
        if align.bytes() > MAX_STACK_ALIGN {
            return self.refuse("the alignment of stack memory is over the limit of 8 MiB");
        }
        match self.function.bits(size).filter(|_| !self.plan.may_repeat(block)) {
            Some(size) => {
                self.frame.add(value, size, align, self.emitter.features.separates_slots);
                if self.frame.size > MAX_FRAME_BYTES {
                    self.refuse("this function's stack memory is over the 512 KiB that a thread can have");
                }
            }
            None => {
                self.require(Since::DYNAMIC_STACK, "stack memory of a size that is not constant, or inside a loop,");
                let size = self.operand(size);
                let local = self.fresh(Class::B64);
                self.emit("alloca.u64", (local, size, align.bytes().max(8)));
                let pointer = if ty.space() == Space::GENERIC { self.generic(local, space::LOCAL) } else { local };
                let pointer = self.converted(pointer, Class::holding(ty.bits()));
                self.define(value, &[pointer]);
            }
        }
    }

    /// The saved value only ever comes back here, so it can stay a local address whatever its type.
    pub(super) fn stack_pointer(&mut self, value: Value) {
        self.require(Since::DYNAMIC_STACK, "saving and restoring the stack");
        let (opcode, pointer) = match self.function.op(value) {
            Op::StackSave => ("stacksave.u", self.result(value)),
            _ => ("stackrestore.u", self.register(self.function.args(value)[0])),
        };
        self.emit((opcode, pointer.class().bits()), (pointer,));
    }

    pub(super) fn load(&mut self, value: Value, access: Access) {
        if access.ordering != Ordering::NotAtomic {
            return self.atomic_access(value, access);
        }
        let inst = &self.function[value];
        let (address, space) = self.address(self.function.args(value)[0]);
        let is_unchanging =
            space == space::GLOBAL && inst.flags & (Flags::INVARIANT | Flags::VOLATILE) == Flags::INVARIANT;
        let opcode =
            ("ld", volatility(inst.flags, space), self.space_name(space), if is_unchanging { ".nc" } else { "" });
        let operands = self.read(opcode, address, inst.ty, access.align);
        self.define(value, &operands);
    }

    pub(super) fn store(&mut self, value: Value, access: Access) {
        let args = self.function.args(value);
        if matches!(self.function.ty(args[0]).space(), space::CONSTANT | space::PARAM) {
            return self.refuse("constant memory and parameters cannot be written");
        }
        if access.ordering != Ordering::NotAtomic {
            return self.atomic_access(value, access);
        }
        let ((address, space), operands) = (self.address(args[0]), self.parts(args[1]));
        let opcode = ("st", volatility(self.function[value].flags, space), self.space_name(space), "");
        self.write(opcode, address, self.function.ty(args[1]), &operands, access.align);
    }

    /// Loads a value of any type, with as few instructions as its alignment allows.
    pub(super) fn read(&mut self, opcode: Opcode, address: Address, ty: Type, align: Align) -> Operands {
        let types = &self.context.types;
        if ty.is_aggregate() {
            let leaves = types.leaves(ty);
            return leaves
                .flat_map(|leaf| self.read(opcode, address.plus(leaf.offset), leaf.ty, align.at(leaf.offset)))
                .collect();
        }
        let layout = self.layout(ty);
        let units = units(&layout, ty, align);
        let registers: Operands = units.iter().map(|unit| self.fresh(unit.0)).collect();
        for (range, offset, size) in groups(&units, align) {
            self.emit((opcode, size), (Vector(&registers[range]), ("[", address.plus(offset), "]")));
        }
        if units == layout {
            return registers;
        }
        let loaded: Vec<_> = registers.into_iter().zip(units.iter().map(|unit| unit.1)).collect();
        self.repack(&loaded, &layout)
    }

    pub(super) fn write(&mut self, opcode: Opcode, address: Address, ty: Type, mut operands: &[Operand], align: Align) {
        let types = &self.context.types;
        if ty.is_aggregate() {
            for leaf in types.leaves(ty) {
                let own;
                (own, operands) = operands.split_at(self.layout(leaf.ty).len());
                self.write(opcode, address.plus(leaf.offset), leaf.ty, own, align.at(leaf.offset));
            }
            return;
        }
        let layout = self.layout(ty);
        let units = units(&layout, ty, align);
        let operands =
            if units == layout { operands.into() } else { self.repack(&self.with_widths(operands, ty), &units) };
        for (range, offset, size) in groups(&units, align) {
            self.emit((opcode, size), (("[", address.plus(offset), "]"), Vector(&operands[range])));
        }
    }
}

fn volatility(flags: Flags, space: Space) -> &'static str {
    if flags.contains(Flags::VOLATILE) && is_common(space) { ".volatile" } else { "" }
}

/// A value's own registers if memory can be accessed in those; otherwise its bytes, in the largest aligned pieces.
fn units(layout: &[(Class, u32)], ty: Type, align: Align) -> Units {
    let first = layout[0].1;
    if matches!(first, 8 | 16 | 32 | 64)
        && u64::from(first / 8) <= align.bytes()
        && layout.iter().all(|unit| unit.1 == first)
    {
        return layout.into();
    }
    let mut units = Units::new();
    let mut left = ty.total_bits().div_ceil(8);
    while left > 0 {
        let bytes = (1 << left.ilog2()).min(align.bytes().min(8) as u32);
        units.push((Class::holding(8 * bytes), 8 * bytes));
        left -= bytes;
    }
    units
}

/// One instruction each: the units that it moves, its offset, and the end of its opcode.
fn groups(units: &[(Class, u32)], align: Align) -> impl Iterator<Item = (std::ops::Range<usize>, u64, (&str, u32))> {
    let mut start = 0;
    let mut offset = 0;
    std::iter::from_fn(move || {
        let &(_, bits) = units.get(start)?;
        let fits = |&count: &usize| {
            let is_uniform = units[start..].get(..count).is_some_and(|run| run.iter().all(|unit| unit.1 == bits));
            is_uniform && count as u64 * u64::from(bits / 8) <= align.at(offset).bytes().min(16)
        };
        let count = [4, 2].into_iter().find(fits).unwrap_or(1);
        let group = (start..start + count, offset, (["", ".b", ".v2.b", "", ".v4.b"][count], bits));
        (start, offset) = (start + count, offset + count as u64 * u64::from(bits / 8));
        Some(group)
    })
}
