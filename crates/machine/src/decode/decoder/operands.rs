//! The operands of the instruction at hand, as slots, predicates and addresses.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{PARAMETER_WINDOW, Window};
use warpsmith_ptx::syntax::{Constant, Linkage};
use warpsmith_ptx::{Space, Type};

use super::Decoder;
use crate::decode::build::{add, copy};
use crate::decode::resolve::{Arg, Symbol};
use crate::image::Image;
use crate::operand::{Address, Destination, Predicate, Slot};
use crate::program::{Kind, Operation, Preset};

/// The instructions whose operands, predicates apart, are all integers or all floats, as their last modifier says.
const ALL_OF_ONE_CLASS: [&str; 16] =
    ["add", "sub", "mul", "mad", "fma", "div", "rem", "min", "max", "abs", "neg", "rcp", "sqrt", "setp", "selp", "mov"];

/// An address in its own space: a value that is known only at run time, if it needs one, plus a constant.
struct Sum {
    space: Option<Space>,
    base: Option<Slot>,
    offset: i64,
}

impl<'a> Decoder<'a> {
    pub fn arg_count(&self) -> usize {
        self.args.len()
    }

    pub fn arg(&mut self, index: usize) -> Result<&'a Arg<'a>> {
        self.args_used = self.args_used.max(index + 1);
        self.args.get(index).ok_or_else(|| Diagnostic::new(format!("too few operands for `{}`", self.opcode)))
    }

    /// Takes all the operands that are left, which make no difference here.
    pub fn ignore_args(&mut self) {
        self.args_used = self.args.len();
    }

    pub fn expected(&self, what: &str, found: &Arg<'_>) -> Diagnostic {
        match found {
            Arg::Unknown(name) => Diagnostic::new(format!("`{name}` is not declared")),
            _ => Diagnostic::new(format!("`{}` needs {what} here", self.opcode)),
        }
    }

    /// The first operand as a destination, and the next `N` as sources, all of one type.
    pub fn operands<const N: usize>(&mut self, ty: Type) -> Result<(Destination, [Slot; N])> {
        self.mixed_operands(ty.bits(), [ty; N])
    }

    pub fn mixed_operands<const N: usize>(&mut self, bits: u32, types: [Type; N]) -> Result<(Destination, [Slot; N])> {
        let sources = self.sources(types)?;
        Ok((self.destination(bits)?, sources))
    }

    /// The operands from the second on.
    pub fn sources<const N: usize>(&mut self, types: [Type; N]) -> Result<[Slot; N]> {
        let mut sources = [Slot::STACK; N];
        for (index, (source, ty)) in sources.iter_mut().zip(types).enumerate() {
            *source = self.source(index + 1, ty)?;
        }
        Ok(sources)
    }

    pub fn source(&mut self, index: usize, ty: Type) -> Result<Slot> {
        let arg = self.arg(index)?;
        self.read(arg, ty)
    }

    pub fn destination(&mut self, bits: u32) -> Result<Destination> {
        let arg = self.arg(0)?;
        self.write(arg, bits)
    }

    /// The first operand as `d|p`, where `|p` may be left out.
    pub fn paired_destinations(&mut self) -> Result<(&'a Arg<'a>, &'a Arg<'a>)> {
        Ok(match self.arg(0)? {
            Arg::Pair(parts) => (&parts[0], &parts[1]),
            single => (single, &Arg::Sink),
        })
    }

    /// The elements of a vector operand. One element needs no braces.
    pub fn elements(&mut self, index: usize, count: u32) -> Result<&'a [Arg<'a>]> {
        match self.arg(index)? {
            Arg::Vector(elements) if elements.len() == count as usize => Ok(elements),
            single if count == 1 => Ok(std::slice::from_ref(single)),
            other => Err(self.expected(&format!("a vector of {count}"), other)),
        }
    }

    pub fn immediate(&mut self, index: usize) -> Result<u64> {
        match self.arg(index)? {
            Arg::Constant(constant) => Ok(constant.bits_as(Type::Bits(64))),
            other => Err(self.expected("a constant", other)),
        }
    }

    /// The type that a register was declared with.
    pub fn declared_type(&self, arg: &Arg<'_>) -> Option<Type> {
        match arg {
            Arg::Register(id) | Arg::Not(id) | Arg::Sum(id, _) => Some(self.register(*id).ty),
            _ => None,
        }
    }

    fn check_width(&self, arg: &Arg<'_>, bits: u32, may_be_wider: bool) -> Result<()> {
        let (Arg::Register(id) | Arg::Sum(id, _)) = arg else { return Ok(()) };
        let name = self.register(*id).name;
        let ty = self.register(*id).ty;
        if ty != Type::Pred && (ty.bits() == bits || (may_be_wider && ty.bits() > bits)) {
            return self.check_class(name, ty);
        }
        Err(Diagnostic::new(format!("`{name}` is a .{ty} register, but `{}` needs {bits} bits here", self.opcode)))
    }

    /// Integers and floats do not stand in for each other. ptxas takes a pair of floats for untyped bits.
    fn check_class(&self, name: &str, declared: Type) -> Result<()> {
        if matches!(declared, Type::Bits(_) | Type::FloatPair(_)) {
            return Ok(());
        }
        let is_typed_integer = |ty| matches!(ty, Type::Signed(_) | Type::Unsigned(_));
        let is_mixed = |a: Type, b: Type| is_typed_integer(a) && b.format().is_some();
        let (Some((instruction, _)), Some((_, last))) = (self.opcode.split_once('.'), self.opcode.rsplit_once('.'))
        else {
            return Ok(());
        };
        let clashes = |wanted| is_mixed(declared, wanted) || is_mixed(wanted, declared);
        if ALL_OF_ONE_CLASS.contains(&instruction) && Type::from_name(last).is_some_and(clashes) {
            return Err(Diagnostic::new(format!(
                "`{name}` is a .{declared} register, which `{}` cannot use",
                self.opcode
            )));
        }
        Ok(())
    }

    pub fn read(&mut self, arg: &Arg<'_>, ty: Type) -> Result<Slot> {
        self.check_width(arg, ty.bits(), false)?;
        self.read_low(arg, ty)
    }

    /// As `read`, but a register may be wider than the type.
    pub fn read_low(&mut self, arg: &Arg<'_>, ty: Type) -> Result<Slot> {
        let bits = ty.bits();
        self.check_width(arg, bits, true)?;
        match arg {
            Arg::Register(id) => Ok(Slot { row: self.row(*id), bits }),
            Arg::Vector(elements) if elements.len() == 1 => self.read_low(&elements[0], ty),
            _ if bits > 64 => Err(self.expected("a register", arg)),
            Arg::Constant(constant) => Ok(self.constant(constant.bits_as(ty), bits)),
            Arg::Unknown(name) => self.special_register(name, bits).ok_or_else(|| self.expected("", arg)),
            Arg::Sum(..) | Arg::Symbol(..) => {
                let Sum { base, offset, .. } = self.sum(arg)?;
                let offset = self.constant(offset as u64, bits);
                let Some(base) = base else { return Ok(offset) };
                let total = self.scratch(bits);
                self.emit(add(total, [base, offset]));
                Ok(total.slot)
            }
            _ => Err(self.expected("a register or a constant", arg)),
        }
    }

    pub fn write(&mut self, arg: &Arg<'_>, bits: u32) -> Result<Destination> {
        self.check_width(arg, bits, false)?;
        self.write_whole(arg, bits)
    }

    /// As `write`, but a register may be wider than `bits`, and the destination is all of it.
    pub fn write_whole(&mut self, arg: &Arg<'_>, bits: u32) -> Result<Destination> {
        self.check_width(arg, bits, true)?;
        match arg {
            Arg::Register(id) => Ok(Slot { row: self.row(*id), bits: self.register(*id).ty.bits() }.into()),
            Arg::Vector(elements) if elements.len() == 1 => self.write_whole(&elements[0], bits),
            Arg::Sink => Ok(self.scratch(bits)),
            _ => Err(self.expected("a register", arg)),
        }
    }

    /// Copies a value to a register; or, if that is the register's only value and a preset, lets it stand for it.
    pub fn assign(&mut self, arg: &Arg<'_>, value: Slot) -> Result<()> {
        self.check_width(arg, value.bits, false)?;
        match *arg {
            Arg::Register(id)
                if self.register(id).writes == 1 && self.homes[id].is_none() && self.linker.is_preset(value) =>
            {
                self.homes[id] = Some(value.row);
            }
            _ => {
                let destination = self.write(arg, value.bits)?;
                self.emit(copy(destination, value));
            }
        }
        Ok(())
    }

    /// The first row of a register, or the index of a predicate.
    fn row(&mut self, id: usize) -> u32 {
        let ty = self.register(id).ty;
        *self.homes[id].get_or_insert_with(|| match ty {
            Type::Pred => self.linker.new_predicate().index,
            _ => self.linker.program.new_register(ty.bits(), false).row,
        })
    }

    /// Rows of its own, for the line at hand.
    pub fn scratch(&mut self, bits: u32) -> Destination {
        self.linker.program.new_register(bits, true).into()
    }

    pub fn scratch_predicate(&mut self) -> Predicate {
        self.linker.new_predicate()
    }

    pub fn constant(&mut self, value: u64, bits: u32) -> Slot {
        self.linker.preset(Preset::Constant(value as u32), Preset::Constant((value >> 32) as u32), bits)
    }

    pub fn preset(&mut self, low: Preset, bits: u32) -> Slot {
        let high = match low {
            Preset::Parameter(offset) => Preset::Parameter(offset + 4),
            _ => Preset::Constant(0),
        };
        self.linker.preset(low, high, bits)
    }

    /// A predicate to be read.
    pub fn condition(&mut self, arg: &Arg<'_>) -> Result<Predicate> {
        match *arg {
            Arg::Constant(Constant::Signed(0) | Constant::Unsigned(0)) => Ok(Predicate::FALSE),
            Arg::Unknown("%is_explicit_cluster") => {
                let sides = [self.preset(Preset::HasExplicitClusters, 32), self.constant(1, 32)];
                let holds = self.scratch_predicate();
                self.emit(Kind::Equal.comparing(holds, sides));
                Ok(holds)
            }
            Arg::Constant(_) => Ok(Predicate::FALSE.not()),
            Arg::Not(id) => self.flag(&Arg::Register(id)).map(Predicate::not),
            _ => self.flag(arg),
        }
    }

    pub fn condition_at(&mut self, index: usize) -> Result<Predicate> {
        let arg = self.arg(index)?;
        self.condition(arg)
    }

    /// A predicate to be written.
    pub fn flag(&mut self, arg: &Arg<'_>) -> Result<Predicate> {
        match *arg {
            Arg::Register(id) if self.register(id).ty == Type::Pred => Ok(Predicate::at(self.row(id))),
            Arg::Sink => Ok(Predicate::SINK),
            _ => Err(self.expected("a predicate", arg)),
        }
    }

    /// The first operand, as a predicate to be written.
    pub fn destination_flag(&mut self) -> Result<Predicate> {
        let arg = self.arg(0)?;
        self.flag(arg)
    }

    /// An operand in brackets, in the space that the instruction names.
    pub fn address(&mut self, index: usize, space: Option<Space>) -> Result<Address> {
        let sum = match self.arg(index)? {
            Arg::Address(parts) if parts.len() == 1 => self.sum(&parts[0])?,
            symbol @ Arg::Symbol(..) => self.sum(symbol)?,
            other => return Err(self.expected("an address in brackets", other)),
        };
        let address = self.address_of(sum, space)?;
        let reaches_cluster = self.opcode.split('.').any(|word| matches!(word, "shared::cluster" | "cta_group::2"));
        if self.is_clustered() && space == Some(Space::Shared) && !reaches_cluster {
            self.emit(Operation::RequireOwnBlock(address));
        }
        Ok(address)
    }

    /// An operand such as `[map, {x, y}]`: the generic address, and the elements of the vector.
    pub fn address_with_vector(&mut self, index: usize) -> Result<(Address, &'a [Arg<'a>])> {
        let operand = self.arg(index)?;
        let Arg::Address(parts) = operand else { return Err(self.expected("an address in brackets", operand)) };
        let [start, Arg::Vector(elements)] = &parts[..] else {
            return Err(self.expected("an address and a vector of coordinates", operand));
        };
        let sum = self.sum(start)?;
        Ok((self.address_of(sum, None)?, elements))
    }

    fn address_of(&mut self, sum: Sum, space: Option<Space>) -> Result<Address> {
        let (window, start) = match (space, sum.space) {
            (Some(Space::Param), Some(Space::Local)) => (Window::Local, 0),
            (None, own) => self.window(own),
            (Some(named), Some(own)) if named != own => {
                return Err(Diagnostic::new(format!("`{}` is given the address of a .{own} variable", self.opcode)));
            }
            _ => self.window(space),
        };
        let base = sum.base.unwrap_or_else(|| self.constant(0, 32));
        Ok(Address { window, base, offset: sum.offset.wrapping_add(start as i64) })
    }

    /// The window that a space lies in, and where it starts there.
    pub fn window(&self, space: Option<Space>) -> (Window, u64) {
        match space {
            Some(Space::Global) => (Window::Global, 0),
            Some(Space::Const) => (Window::Global, self.module.constants.start),
            Some(Space::Param) if self.is_kernel => (Window::Global, PARAMETER_WINDOW),
            Some(Space::Param | Space::Local) => (Window::Local, 0),
            Some(Space::Shared) => (Window::Shared, 0),
            Some(Space::Reg) | None => (Window::Generic, 0),
        }
    }

    /// How many bytes of parameters the kernel has.
    pub fn parameter_bytes(&self) -> u64 {
        self.linker.parameter_bytes
    }

    fn sum(&mut self, arg: &Arg<'_>) -> Result<Sum> {
        let (symbol, offset) = match *arg {
            Arg::Symbol(symbol, offset) => (symbol, offset),
            Arg::Constant(at) => return Ok(Sum { space: None, base: None, offset: at.bits_as(Type::Bits(64)) as i64 }),
            Arg::Register(id) | Arg::Sum(id, _) => {
                let base =
                    self.read_low(&Arg::Register(id), Type::Bits(self.register(id).ty.bits().clamp(8, 64) as u8))?;
                return Ok(Sum {
                    space: None,
                    base: Some(base),
                    offset: if let Arg::Sum(_, at) = *arg { at } else { 0 },
                });
            }
            _ => return Err(self.expected("an address", arg)),
        };
        let (space, base, start) = match symbol {
            Symbol::InFrame(field) => (Space::Local, Some(Slot::FRAME), field.offset.into()),
            Symbol::KernelParameter(start) => (Space::Param, None, start),
            Symbol::Function(index) => (Space::Global, None, Image::function_address(index)),
            Symbol::Stored(variable) if variable.space != Space::Shared => {
                let name = &self.module.syntax[variable.name];
                let missing = || Diagnostic::new(format!("`{name}` is no variable that this module defines"));
                // Unoptimised CUDA passes the address of `threadIdx` around, which nothing defines and nothing reads.
                let null = (variable.space == Space::Global && self.opcode.starts_with("mov")).then_some(0);
                (variable.space, None, self.module.addresses.get(&variable.span).copied().or(null).ok_or_else(missing)?)
            }
            Symbol::Stored(variable) if variable.linkage == Linkage::Extern || variable.size == 0 => {
                let align = &mut self.linker.program.dynamic_shared_align;
                *align = (*align).max(variable.align.max(16).into());
                let start =
                    if self.is_clustered() { Preset::OwnDynamicSharedStart } else { Preset::DynamicSharedStart };
                (Space::Shared, Some(self.preset(start, 64)), 0)
            }
            Symbol::Stored(variable) => {
                let base = self.is_clustered().then(|| self.preset(Preset::SharedBase, 64));
                (Space::Shared, base, self.linker.shared_address(self.module, variable))
            }
        };
        Ok(Sum { space: Some(space), base, offset: offset.wrapping_add(start as i64) })
    }
}
