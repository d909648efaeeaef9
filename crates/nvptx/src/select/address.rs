//! Addresses: of symbols, parameters and the stack, and between address spaces.

use warpsmith_intrinsics::space;
use warpsmith_ir::{Op, Space, Type, Value};

use super::Selector;
use super::plan::split_address;
use crate::features::Since;
use crate::parts::{Class, Operand};
use crate::spaces::{home_space, space_name};
use crate::text::{Offset, Text};

/// What stands between the brackets of an access.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub base: Base<'a>,
    pub offset: i64,
}

#[derive(Clone, Copy)]
pub enum Base<'a> {
    Register(Operand),
    Name(&'a str),
    /// One of a numbered series, such as `%param2`.
    Numbered(&'static str, usize),
}

impl Address<'_> {
    pub fn plus(self, bytes: u64) -> Self {
        Address { offset: self.offset + bytes as i64, ..self }
    }
}

impl<'a> From<Base<'a>> for Address<'a> {
    fn from(base: Base<'a>) -> Self {
        Address { base, offset: 0 }
    }
}

impl Text for Address<'_> {
    fn put(&self, out: &mut String) {
        match self.base {
            Base::Register(register) => register.put(out),
            Base::Name(name) => name.put(out),
            Base::Numbered(series, number) => (series, number).put(out),
        }
        Offset(self.offset).put(out);
    }
}

impl<'a> Selector<'a> {
    /// The address that a value has by name, and the space that the name is in.
    fn name_of(&self, value: Value) -> Option<(Address<'a>, Space)> {
        match self.function.op(value) {
            Op::Symbol(symbol) => {
                let space = self.context.variable(symbol).map_or(Space::GENERIC, |variable| home_space(variable.space));
                Some((Base::Name(&self.emitter.names[symbol]).into(), space))
            }
            Op::Alloca(_) => self.frame.address(value).map(|address| (address, space::LOCAL)),
            Op::SpaceCast if self.function.ty(value).space() == space::PARAM => {
                self.name_of(self.function.args(value)[0])
            }
            Op::Param => Some((Base::Numbered("%param", *self.by_value.get(&value)?).into(), space::PARAM)),
            _ => None,
        }
    }

    /// Only a kernel's parameters can be reached through a register. For a function's, ptxas makes a local copy.
    fn space_in_register(&self, space: Space) -> Space {
        if space == space::PARAM && !self.info.is_kernel { space::LOCAL } else { space }
    }

    /// Puts such an address into a register.
    pub(super) fn named_address(&mut self, value: Value) -> Option<Operand> {
        let ((address, space), ty) = (self.name_of(value)?, self.function.ty(value));
        let own = self.fresh(Class::holding(ty.bits()));
        let space = self.space_in_register(space);
        self.emit(("mov.u", ty.bits()), (own, Address { offset: 0, ..address }));
        let mut operand =
            if space == ty.space() || ty.space() != Space::GENERIC { own } else { self.generic(own, space) };
        if address.offset != 0 {
            let base = std::mem::replace(&mut operand, self.fresh(own.class()));
            self.emit(("add.s", ty.bits()), (operand, base, address.offset));
        }
        Some(operand)
    }

    /// The address for an access through `pointer`, and the space to name in its opcode.
    pub(super) fn address(&mut self, pointer: Value) -> (Address<'a>, Space) {
        let (base, offset) = split_address(self.function, pointer);
        let declared = self.function.ty(pointer).space();
        match self.name_of(base).filter(|_| declared != Space::GENERIC) {
            Some((address, space)) => (Address { offset: address.offset + offset, ..address }, space),
            None => (Address { base: Base::Register(self.register(base)), offset }, self.space_in_register(declared)),
        }
    }

    /// The same for a pointer whose value is needed in any case.
    pub(super) fn plain_address(&mut self, pointer: Value) -> Address<'a> {
        let name = self.name_of(pointer).filter(|_| self.function.ty(pointer).space() != Space::GENERIC);
        name.map_or_else(|| Base::Register(self.register(pointer)).into(), |(address, _)| address)
    }

    pub(super) fn space_name(&mut self, space: Space) -> &'static str {
        if space == space::CLUSTER {
            self.require(Since::HOPPER, "the shared memory of a cluster");
        }
        self.or_fault(space_name(space))
    }

    fn convertible_space_name(&mut self, space: Space) -> &'static str {
        if space == space::PARAM {
            self.require(Since(70, 77), "the generic address of a kernel's parameter");
        }
        self.space_name(space)
    }

    /// A short pointer keeps its sign, so that one just below the start of its space stays there.
    pub(super) fn generic(&mut self, pointer: Operand, space: Space) -> Operand {
        let wide = self.extended(pointer, pointer.class().bits(), Class::B64, true);
        let wide = self.in_register(wide);
        let name = self.convertible_space_name(space);
        let generic = self.fresh(Class::B64);
        self.emit(("cvta", name, ".u64"), (generic, wide));
        generic
    }

    /// From sm_90 on, `cvta` keeps only the low 32 bits of a shared address, which would put one that has been stepped
    /// below its window 4 GiB off. So the address is added to the start of the window.
    fn generic_of_shared(&mut self, pointer: Operand, space: Space) -> Operand {
        let start = self.generic(Operand::Immediate(Class::B64, 0), space);
        let offset = self.extended(pointer, pointer.class().bits(), Class::B64, true);
        let generic = self.fresh(Class::B64);
        self.emit("add.s64", (generic, start, offset));
        generic
    }

    pub(super) fn specific(&mut self, generic: Operand, to: Type) -> Operand {
        let name = self.convertible_space_name(self.space_in_register(to.space()));
        let generic = self.in_register(generic);
        let wide = self.fresh(Class::B64);
        self.emit(("cvta.to", name, ".u64"), (wide, generic));
        self.converted(wide, Class::holding(to.bits()))
    }

    pub(super) fn space_cast(&mut self, value: Value, source: Value) {
        if self.name_of(value).is_some() {
            return;
        }
        let from = self.function.ty(source);
        let to = self.function.ty(value);
        let operand = self.operand(source);
        let result = match to.space() {
            Space::GENERIC
                if matches!(from.space(), space::SHARED | space::CLUSTER) && self.name_of(source).is_none() =>
            {
                self.generic_of_shared(operand, from.space())
            }
            Space::GENERIC => self.generic(operand, self.space_in_register(from.space())),
            same if same == from.space() => self.extended(operand, from.bits(), Class::holding(to.bits()), true),
            _ => self.specific(operand, to),
        };
        self.define(value, &[result]);
    }
}
