//! The arith, index and math dialects.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Edge, Flags, FloatCond, IntCond, MathFunction, Op as Ir, Overflow, Type, Value};
use warpsmith_llvm::lower::float_class;
use warpsmith_llvm::names;

use super::body::{Body, flags};
use super::constant::constant;
use super::{Parts, unsupported};
use crate::Op;

/// The operation behind a name of the arith or the index dialect, or behind a kind of reduction.
pub(super) fn binary(name: &str) -> Option<Ir> {
    Some(match name {
        "addi" | "add" => Ir::Add,
        "subi" | "sub" => Ir::Sub,
        "muli" | "mul" => Ir::Mul,
        "divsi" | "divs" => Ir::Sdiv,
        "divui" | "divu" => Ir::Udiv,
        "remsi" | "rems" => Ir::Srem,
        "remui" | "remu" => Ir::Urem,
        "andi" | "and" => Ir::And,
        "ori" | "or" => Ir::Or,
        "xori" | "xor" => Ir::Xor,
        "shli" | "shl" => Ir::Shl,
        "shrsi" | "shrs" => Ir::Ashr,
        "shrui" | "shru" => Ir::Lshr,
        "minsi" | "mins" => Ir::Smin,
        "minui" | "minu" => Ir::Umin,
        "maxsi" | "maxs" => Ir::Smax,
        "maxui" | "maxu" => Ir::Umax,
        "addf" => Ir::Fadd,
        "subf" => Ir::Fsub,
        "mulf" => Ir::Fmul,
        "divf" => Ir::Fdiv,
        "remf" => Ir::Frem,
        "minimumf" => Ir::Minimum,
        "maximumf" => Ir::Maximum,
        "minnumf" => Ir::MinNum,
        "maxnumf" => Ir::MaxNum,
        _ => return None,
    })
}

/// A kind of reduction, where `add` and `mul` serve floats too.
pub(super) fn combining(op: &Op, attribute: &str, ty: Type) -> Result<Ir> {
    combining_by(op, op.require_word(attribute)?, ty)
}

pub(super) fn combining_by(op: &Op, kind: &str, ty: Type) -> Result<Ir> {
    match kind {
        "add" if ty.is_float() => Ok(Ir::Fadd),
        "mul" if ty.is_float() => Ok(Ir::Fmul),
        word => binary(word).ok_or_else(|| unsupported(op)),
    }
}

/// What `cmpi`, `cmpf` or their kin in other dialects test.
pub(super) fn comparison(op: &Op, is_float: bool) -> Result<Ir> {
    let word = op.require_word(if op.is("index.cmp") { "pred" } else { "predicate" })?.trim_start_matches('_');
    let test = if is_float { names::float_cond(word).map(Ir::Fcmp) } else { names::int_cond(word).map(Ir::Icmp) };
    test.ok_or_else(|| unsupported(op))
}

impl Body<'_, '_> {
    pub fn constant(&mut self, op: &Op) -> Result<Value> {
        let ty = self.result_type(op)?;
        constant(&self.builder.context.types, op.require("value", Some)?, ty)?.build(&mut self.builder)
    }

    pub fn arith(&mut self, op: &Op, name: &str) -> Result<Parts> {
        if name == "select" {
            let condition = self.one(op, "condition")?;
            let then = op.group("a");
            let otherwise = op.group("b");
            let pairs = self.parts(then).into_iter().zip(self.parts(otherwise));
            return Ok(pairs.map(|(then, otherwise)| self.builder.select(condition, then, otherwise)).collect());
        }
        let args = self.singles(&op.operands)?;
        let ty = self.result_type(op)?;
        let builder = &mut self.builder;
        let operation = match (name, &args[..]) {
            ("constant" | "bool.constant", _) => return Ok(smallvec![self.constant(op)?]),
            ("sizeof", _) => return Ok(smallvec![self.index(64)]),
            ("index_cast" | "casts", &[a]) => return Ok(smallvec![builder.resize(Ir::Sext, a, ty)]),
            ("index_castui" | "castu", &[a]) => return Ok(smallvec![builder.resize(Ir::Zext, a, ty)]),
            ("bitcast", &[a]) => return Ok(smallvec![builder.cast(Ir::Bitcast, a, ty)]),
            ("addui_extended", &[x, y]) => {
                let carry = builder.make(Ir::Overflows(Overflow::UnsignedAdd), ty.with_scalar(Type::I1), &args);
                return Ok(smallvec![builder.binary(Ir::Add, x, y), carry]);
            }
            ("mulsi_extended" | "mului_extended", &[x, y]) => {
                let high = if name == "mulsi_extended" { Ir::SmulHigh } else { Ir::UmulHigh };
                return Ok(smallvec![builder.binary(Ir::Mul, x, y), builder.binary(high, x, y)]);
            }
            (_, &[x, y]) if name.starts_with("ceildiv") || name.starts_with("floordiv") => {
                return Ok(smallvec![self.rounded_quotient(name, x, y)]);
            }
            ("truncf", _) if op.word("roundingmode").is_some_and(|mode| mode != "to_nearest_even") => {
                return Err(op.fault("can be compiled only with the rounding mode to_nearest_even"));
            }
            ("cmpi" | "cmp" | "cmpf", _) => comparison(op, name == "cmpf")?,
            ("negf", _) => Ir::Fneg,
            ("extsi", _) => Ir::Sext,
            ("extui", _) => Ir::Zext,
            ("trunci", _) => Ir::Trunc,
            ("extf" | "truncf", _) => Ir::FloatCast,
            _ => binary(name).or(names::cast_op(name)).ok_or_else(|| unsupported(op))?,
        };
        Ok(smallvec![self.builder.emit(operation, ty, &args, flags(op))])
    }

    /// Division truncates, so an inexact quotient moves by one if it lies on the other side.
    pub fn rounded_quotient(&mut self, name: &str, x: Value, y: Value) -> Value {
        let builder = &mut self.builder;
        let is_signed = name.contains("divs");
        let is_up = name.starts_with("ceil");
        let quotient = builder.binary(if is_signed { Ir::Sdiv } else { Ir::Udiv }, x, y);
        let product = builder.binary(Ir::Mul, quotient, y);
        let mut moves = builder.icmp(IntCond::Ne, product, x);
        if is_signed {
            let signs = builder.binary(Ir::Xor, x, y);
            let is_on_other_side = builder.icmp_const(if is_up { IntCond::Sge } else { IntCond::Slt }, signs, 0);
            moves = builder.binary(Ir::And, moves, is_on_other_side);
        }
        let moved = builder.binary_const(Ir::Add, quotient, if is_up { 1 } else { -1 });
        builder.select(moves, moved, quotient)
    }

    pub fn math(&mut self, op: &Op, name: &str) -> Result<Parts> {
        let mut args = self.singles(&op.operands)?;
        let ty = self.result_type(op)?;
        let flags = flags(op);
        let operation = match name {
            "absf" => Ir::Fabs,
            "absi" => Ir::Abs,
            "ctlz" => Ir::Ctlz,
            "cttz" => Ir::Cttz,
            "powf" => Ir::Math(MathFunction::Pow),
            "isinf" => Ir::IsClass(float_class::INFINITE),
            "isfinite" => Ir::IsClass(float_class::FINITE),
            "isnormal" => Ir::IsClass(float_class::NORMAL),
            "isnan" => {
                args.push(args[0]);
                Ir::Fcmp(FloatCond::UNORDERED)
            }
            "fpowi" => {
                args[1] = self.builder.resize(Ir::Sext, args[1], ty.with_scalar(Type::I32));
                Ir::Math(MathFunction::Powi)
            }
            "rsqrt" => {
                let one = self.builder.constant(ty, ty.float_format().map_or(0, |format| format.one()));
                args = smallvec![one, self.builder.emit(Ir::Sqrt, ty, &args, flags)];
                Ir::Fdiv
            }
            "clampf" => {
                args = smallvec![self.builder.emit(Ir::Minimum, ty, &[args[0], args[2]], flags), args[1]];
                Ir::Maximum
            }
            "sincos" if self.is_amd() => {
                return ["sin", "cos"].into_iter().map(|name| self.call_library(name, args[0])).collect();
            }
            "sincos" => {
                let both = [MathFunction::Sin, MathFunction::Cos];
                return Ok(both
                    .into_iter()
                    .map(|function| self.builder.emit(Ir::Math(function), ty, &args, flags))
                    .collect());
            }
            "ipowi" => return Ok(smallvec![self.per_lane(&args, |this, lane| Ok(this.power(lane[0], lane[1])))?]),
            _ if let Some(operation) = names::intrinsic_op(name) => operation,
            // AMD's instructions for these are rough.
            "sin" | "cos" if self.is_amd() && !flags.contains(Flags::APPROXIMATE) => {
                return Ok(smallvec![self.call_library(name, args[0])?]);
            }
            _ if let Some(function) = MathFunction::ALL.into_iter().find(|it| it.name() == name) => Ir::Math(function),
            _ => return Ok(smallvec![self.call_library(name, args[0])?]),
        };
        Ok(smallvec![self.builder.emit(operation, ty, &args, flags)])
    }

    /// Calls a function of libdevice or of OCML on each lane.
    fn call_library(&mut self, name: &str, value: Value) -> Result<Value> {
        let ty = self.builder.ty(value).scalar();
        let wide = if ty == Type::F64 { ty } else { Type::F32 };
        let name = names::in_maths_library(self.target().vendor, name, wide);
        self.per_lane(&[value], |this, lane| {
            let value = this.builder.cast(Ir::FloatCast, lane[0], wide);
            let result = this.call_external(&name, &[value], wide);
            Ok(this.builder.cast(Ir::FloatCast, result, ty))
        })
    }

    /// By squaring. With a negative exponent, only the bases 1 and -1 give more than 0.
    fn power(&mut self, base: Value, exponent: Value) -> Value {
        let ty = self.builder.ty(base);
        let (zero, one) = (self.builder.int(ty, 0), self.builder.int(ty, 1));
        let (header, params) = self.block_with([ty; 3]);
        let after = self.builder.function.add_block();
        let (so_far, power, bits_left) = (params[0], params[1], params[2]);
        self.jump(header, &[one, base, exponent]);
        let builder = &mut self.builder;
        builder.block = header;
        let low = builder.binary(Ir::And, bits_left, one);
        let is_odd = builder.icmp(IntCond::Ne, low, zero);
        let factor = builder.select(is_odd, power, one);
        let product = builder.binary(Ir::Mul, so_far, factor);
        let square = builder.binary(Ir::Mul, power, power);
        let rest = builder.binary(Ir::Lshr, bits_left, one);
        let goes_on = builder.icmp(IntCond::Ne, rest, zero);
        self.branch(goes_on, Edge::new(header, &[product, square, rest]), Edge::new(after, &[]));
        let builder = &mut self.builder;
        builder.block = after;
        let magnitude = builder.unary(Ir::Abs, base);
        let is_negative = builder.icmp(IntCond::Slt, exponent, zero);
        let is_not_unit = builder.icmp(IntCond::Ne, magnitude, one);
        let vanishes = builder.binary(Ir::And, is_negative, is_not_unit);
        builder.select(vanishes, zero, product)
    }
}
