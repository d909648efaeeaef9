//! Calls to `llvm.*`. Most are one operation; the rest are spelt out here in simpler ones.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Align, Build, Builder, Flags, IntCond, Lifetime, MathFunction, Op, Overflow, Primitive, Rounding, Target, Type,
    Value, Values,
};

use super::instructions::{broadcast, pair};
use super::{buffers, not_on_gpu};
use crate::names;

/// Masks for `llvm.is.fpclass`, each with both signs.
pub mod float_class {
    pub const ALL: u16 = 0x3ff;
    pub const INFINITE: u16 = 0x204;
    pub const NORMAL: u16 = 0x108;
    pub const FINITE: u16 = 0x1f8;
}

/// Whether a function of this name is known to the compiler, and so is never called.
pub fn is_intrinsic(target: &Target, name: &str) -> bool {
    (name.starts_with("llvm.") || (target.has_intrinsic)(name)) && !target.link_time_functions.contains(&name)
}

/// `aligns` are those that the first two arguments are said to have. Gives `None` where no value results.
pub fn call_intrinsic(
    builder: &mut Builder,
    name: &str,
    args: &[Value],
    aligns: [Align; 2],
    ty: Type,
    flags: Flags,
) -> Result<Option<Value>> {
    let target = builder.context.target();
    let value = match name.strip_prefix("llvm.").filter(|_| !(target.has_intrinsic)(name)) {
        Some(generic) => Call { builder, name, stem: without_overloads(generic), aligns, ty, flags }.lower(args)?,
        None if buffers::is_pointer(builder, ty) && name.contains(".make.buffer.rsrc") => {
            let descriptor = (target.call_intrinsic)(&name.replace(".p7", ".p8"), args, Type::I128, builder)?;
            Some(buffers::start_of(builder, descriptor, ty))
        }
        None => Some((target.call_intrinsic)(name, args, ty, builder)?),
    };
    let value = value.filter(|&value| builder.ty(value) != Type::VOID);
    if value.map_or(Type::VOID, |value| builder.ty(value)) != ty {
        return Err(Diagnostic::new(format!("`{name}` does not return {}", builder.context.types.display(ty))));
    }
    Ok(value)
}

/// `memcpy` of `memcpy.p0.p1.i64`.
fn without_overloads(mut name: &str) -> &str {
    while let Some((stem, last)) = name.rsplit_once('.')
        && (last.bytes().any(|byte| byte.is_ascii_digit()) && last != "fp16" || last.starts_with("sl_"))
    {
        name = stem;
    }
    name
}

struct Call<'a, 'b> {
    builder: &'a mut Builder<'b>,
    name: &'a str,
    stem: &'a str,
    aligns: [Align; 2],
    ty: Type,
    flags: Flags,
}

impl Call<'_, '_> {
    fn lower(&mut self, args: &[Value]) -> Result<Option<Value>> {
        let stem = self.stem;
        let ty = self.ty;
        if let Some(op) = names::intrinsic_op(stem) {
            return Ok(Some(self.emit(op, args)));
        }
        Ok(Some(match (stem, args) {
            ("lifetime.start" | "lifetime.end", &[.., pointer]) => {
                let Builder { function, block, loc, .. } = &mut *self.builder;
                let starts = stem == "lifetime.start";
                let after = function[*block].insts.last().copied();
                function.lifetimes.push(Lifetime { pointer, starts, block: *block, after, loc: *loc });
                return Ok(None);
            }
            ("assume", &[condition]) => {
                super::promises::assume(self.builder, condition);
                return Ok(None);
            }
            // Hints, which we may ignore.
            ("donothing" | "sideeffect" | "va_end" | "prefetch" | "var.annotation", _)
            | ("invariant.end" | "fake.use" | "pseudoprobe", _)
            | ("dbg.declare" | "dbg.value" | "dbg.label" | "dbg.assign" | "dbg.addr", _)
            | ("experimental.noalias.scope.decl" | "codeview.annotation", _) => return Ok(None),
            ("expect" | "expect.with.probability" | "annotation" | "ptr.annotation" | "ssa.copy", &[value, ..])
            | ("launder.invariant.group" | "strip.invariant.group" | "threadlocal.address", &[value]) => value,
            ("invariant.start", _) => self.builder.function.undef(ty),
            // An address that cannot be told is null.
            ("is.constant" | "returnaddress" | "frameaddress", _) => self.builder.constant(ty, 0),
            ("allow.ubsan.check" | "allow.runtime.check", _) => self.builder.constant(ty, 1),
            ("objectsize", &[_, minimum, ..]) => {
                let size = if self.immediate(minimum)? == 0 { -1 } else { 0 };
                self.builder.int(ty, size)
            }
            _ if stem.starts_with("experimental.convergence.") => self.builder.function.undef(ty),

            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", &[to, source, length, volatile]) => {
                let [to_align, from_align] = self.aligns;
                let op = match &stem[..6] {
                    "memcpy" => Op::MemCopy(to_align, from_align),
                    "memset" => Op::MemSet(to_align),
                    _ => Op::MemMove(to_align, from_align),
                };
                self.flags.set(Flags::VOLATILE, self.immediate(volatile)? != 0);
                self.emit(op, &[to, source, length])
            }
            ("va_start", &[list]) => {
                let first = self.builder.make(Op::VarArgs, Type::PTR, &[]);
                self.builder.store(list, first, Align::of(8), Flags::empty())
            }
            ("va_copy", &[to, from]) => {
                let next = self.builder.load(Type::PTR, from, Align::of(8), Flags::empty());
                self.builder.store(to, next, Align::of(8), Flags::empty())
            }
            ("ubsantrap", _) => self.emit(Op::Trap, &[]),
            ("readcyclecounter" | "readsteadycounter", []) => {
                let counter =
                    if stem == "readcyclecounter" { Primitive::CycleCounter } else { Primitive::SteadyCounter };
                self.builder.context.target().build(counter, &[], ty, self.builder)?
            }
            _ if stem.starts_with("masked.") => return self.masked(args),
            _ if stem.starts_with("eh.") || stem.starts_with("coro.") || stem.ends_with("address") => {
                return Err(not_on_gpu(&format!("`{}`", self.name)));
            }
            _ if args.iter().any(|&arg| self.builder.ty(arg).bits() == 0) => return Err(self.unknown()),
            _ => self.arithmetic(args)?,
        }))
    }

    /// No argument is an aggregate.
    fn arithmetic(&mut self, args: &[Value]) -> Result<Value> {
        let stem = self.stem;
        if let (Some(op), &[value, edge_is_poison]) = (names::edge_op(stem), args) {
            self.flags.set(Flags::EDGE_IS_POISON, self.immediate(edge_is_poison)? != 0);
            return Ok(self.emit(op, &[value]));
        }
        if let (Some(kind), &[a, b]) = (stem.strip_suffix(".with.overflow").and_then(names::overflow), args) {
            let op = match kind {
                Overflow::SignedAdd | Overflow::UnsignedAdd => Op::Add,
                Overflow::SignedSub | Overflow::UnsignedSub => Op::Sub,
                Overflow::SignedMul | Overflow::UnsignedMul => Op::Mul,
            };
            let result = self.builder.binary(op, a, b);
            let overflows = self.builder.make(Op::Overflows(kind), self.builder.ty(a).with_scalar(Type::I1), args);
            return pair(self.builder, result, overflows);
        }
        let stem = stem.strip_prefix("experimental.").unwrap_or(stem);
        if let Some(vector_op) = stem.strip_prefix("vector.") {
            return self.vector(vector_op, args);
        }
        self.lanewise(stem, args)
    }

    fn lanewise(&mut self, stem: &str, args: &[Value]) -> Result<Value> {
        let builder = &mut *self.builder;
        let ty = self.ty;
        Ok(match (stem, args) {
            ("is.fpclass", &[value, mask]) => {
                let mask = self.immediate(mask)? as u16 & float_class::ALL;
                self.emit(Op::IsClass(mask), &[value])
            }
            ("scmp" | "ucmp", &[a, b]) if ty.is_int() => {
                let less = if stem == "scmp" { IntCond::Slt } else { IntCond::Ult };
                let below = builder.icmp(less, a, b);
                let above = builder.icmp(less, b, a);
                let minus_one = builder.int(ty, -1);
                let otherwise = builder.cast(Op::Zext, above, ty);
                builder.select(below, minus_one, otherwise)
            }
            ("ptrmask", &[pointer, mask]) => {
                let address = builder.make(Op::PtrToInt, builder.ty(pointer).as_int(), &[pointer]);
                let masked = builder.binary(Op::And, address, mask);
                let distance = builder.binary(Op::Sub, masked, address);
                builder.binary(Op::PtrAdd, pointer, distance)
            }
            // A freeze is opaque to the folder, which is all that the fence asks.
            ("arithmetic.fence", &[value]) => builder.unary(Op::Freeze, value),
            ("lround" | "llround" | "lrint" | "llrint", &[value]) => {
                let rounding = if stem.ends_with("round") { Rounding::NearestAway } else { Rounding::NearestEven };
                let whole = builder.unary(Op::Round(rounding), value);
                builder.make(Op::FloatToSigned, ty, &[whole])
            }
            ("ldexp" | "powi", &[value, exponent]) => {
                let exponent = clamped_exponent(builder, exponent);
                let exponent = broadcast(builder, exponent, ty);
                self.emit(if stem == "ldexp" { Op::Ldexp } else { Op::Math(MathFunction::Powi) }, &[value, exponent])
            }
            ("frexp", &[value]) => {
                let wanted = builder.context.types.leaf(ty, 1).ty;
                let fraction = builder.unary(Op::FrexpFraction, value);
                let exponent = builder.make(Op::FrexpExponent, builder.ty(value).with_scalar(Type::I32), &[value]);
                let exponent = builder.resize(Op::Sext, exponent, wanted);
                pair(builder, fraction, exponent)?
            }
            ("modf", &[value]) => {
                let whole = builder.unary(Op::Round(Rounding::Zero), value);
                let rest = builder.binary(Op::Fsub, value, whole);
                let is_infinite =
                    builder.make(Op::IsClass(float_class::INFINITE), builder.ty(value).with_scalar(Type::I1), &[value]);
                let zero = builder.constant(builder.ty(value), 0);
                let rest = builder.select(is_infinite, zero, rest);
                let fraction = builder.binary(Op::Copysign, rest, value);
                pair(builder, fraction, whole)?
            }
            ("sincos", &[value]) => {
                let [sin, cos] = [MathFunction::Sin, MathFunction::Cos]
                    .map(|function| builder.emit(Op::Math(function), builder.ty(value), &[value], self.flags));
                pair(builder, sin, cos)?
            }
            ("convert.to.fp16", &[value]) => {
                let half = builder.make(Op::FloatCast, Type::F16, &[value]);
                builder.make(Op::Bitcast, ty, &[half])
            }
            ("convert.from.fp16", &[bits]) => {
                let half = builder.make(Op::Bitcast, Type::F16, &[bits]);
                builder.make(Op::FloatCast, ty, &[half])
            }
            _ => {
                let function = MathFunction::ALL.into_iter().find(|function| function.name() == stem);
                self.emit(Op::Math(function.ok_or_else(|| self.unknown())?), args)
            }
        })
    }

    fn vector(&mut self, name: &str, args: &[Value]) -> Result<Value> {
        let mut lanes = Values::new();
        for &arg in args {
            match self.builder.ty(arg) {
                ty if ty.is_vector() => lanes.extend((0..ty.lanes()).map(|lane| self.builder.lane(arg, lane))),
                _ => lanes.push(arg),
            }
        }
        match (name, args) {
            ("reverse", [_]) => lanes.reverse(),
            ("extract", &[_, start]) => {
                lanes =
                    lanes.into_iter().skip(self.immediate(start)? as usize).take(self.ty.lanes() as usize).collect();
            }
            ("insert", &[_, _, start]) if lanes.len() > self.ty.lanes() as usize => {
                let start = self.immediate(start)? as usize;
                let inserted: Values = lanes.drain(self.ty.lanes() as usize..lanes.len() - 1).collect();
                lanes.pop();
                lanes.iter_mut().skip(start).zip(inserted).for_each(|(lane, new)| *lane = new);
            }
            _ => return self.reduce(name, &lanes),
        }
        Ok(self.builder.make(Op::Build, self.ty, &lanes))
    }

    /// In lane order, which is the one order that every reduction allows.
    fn reduce(&mut self, name: &str, lanes: &[Value]) -> Result<Value> {
        let op = match name.strip_prefix("reduce.").map(|name| name.trim_start_matches("v2.")) {
            Some("fmin") => Some(Op::MinNum),
            Some("fmax") => Some(Op::MaxNum),
            Some("fminimum") => Some(Op::Minimum),
            Some("fmaximum") => Some(Op::Maximum),
            name => name.and_then(|name| names::binary_op(name).or(names::intrinsic_op(name))),
        };
        let op = op.filter(|op| op.is_commutative()).ok_or_else(|| self.unknown())?;
        lanes.iter().copied().reduce(|sum, lane| self.emit(op, &[sum, lane])).ok_or_else(|| self.unknown())
    }

    /// One guarded access for each lane. Before LLVM 22 the alignment was an operand, before the mask.
    fn masked(&mut self, args: &[Value]) -> Result<Option<Value>> {
        let (data, pointer, align, mask) = match (self.stem, args) {
            ("masked.load" | "masked.gather", &[pointer, mask, data]) => (data, pointer, self.aligns[0], mask),
            ("masked.store" | "masked.scatter", &[data, pointer, mask]) => (data, pointer, self.aligns[1], mask),
            ("masked.load" | "masked.gather", &[pointer, align, mask, data])
            | ("masked.store" | "masked.scatter", &[data, pointer, align, mask]) => {
                (data, pointer, Align::of(self.immediate(align)?.max(1)), mask)
            }
            _ => return Err(self.unknown()),
        };
        let ty = self.builder.ty(data);
        let loads = self.ty != Type::VOID;
        let builder = &mut *self.builder;
        if !ty.is_vector() || !builder.ty(pointer).is_pointer() || !ty.bits().is_multiple_of(8) {
            return Err(self.unknown());
        }
        let lanes = (0..ty.lanes()).filter_map(|lane| {
            let (enabled, value) = (builder.lane(mask, lane), builder.lane(data, lane));
            builder.guarded(enabled, loads.then_some(value), |builder| {
                let offset = u64::from(lane * ty.bits() / 8);
                let (address, align) = match builder.ty(pointer).is_vector() {
                    true => (builder.lane(pointer, lane), align),
                    false => (builder.offset(pointer, offset as i64), align.at(offset)),
                };
                match loads {
                    true => builder.load(ty.scalar(), address, align, Flags::empty()),
                    false => builder.store(address, value, align, Flags::empty()),
                }
            })
        });
        let lanes: Values = lanes.collect();
        Ok(loads.then(|| builder.make(Op::Build, ty, &lanes)))
    }

    fn emit(&mut self, op: Op, args: &[Value]) -> Value {
        self.builder.emit(op, self.ty, args, self.flags)
    }

    fn immediate(&self, value: Value) -> Result<u64> {
        let missing = || Diagnostic::new(format!("`{}` needs a constant for one of these operands", self.name));
        self.builder.function.bits(value).ok_or_else(missing)
    }

    fn unknown(&self) -> Diagnostic {
        Diagnostic::new(format!("unknown intrinsic `{}`, or the wrong operands for it", self.name))
    }
}

/// An exponent of any width as an `i32`. Beyond that range every result has long since overflowed or vanished.
fn clamped_exponent(builder: &mut Builder, mut exponent: Value) -> Value {
    let ty = builder.ty(exponent);
    if ty.bits() > 32 {
        exponent = builder.binary_const(Op::Smin, exponent, i32::MAX.into());
        exponent = builder.binary_const(Op::Smax, exponent, i32::MIN.into());
    }
    builder.resize(Op::Sext, exponent, ty.with_scalar(Type::I32))
}
