//! Integer operations that a back end lacks, or lacks at this width.

use warpsmith_ir::{Build, IntCond, Op, Overflow, Type, Value, Values};

use super::Legalizer;
use crate::legality::Legality;

impl<L: Legality> Legalizer<'_, L> {
    pub(super) fn integer(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        use Op::*;
        let a = args[0];
        let b = args[args.len().min(2) - 1];
        let bits = self.ty(a).bits();
        match op {
            Add | Sub if bits == 1 => self.binary(Xor, a, b),
            Mul if bits == 1 => self.binary(And, a, b),
            Shl | Lshr | Ashr if bits == 1 => a,
            Icmp(cond @ (IntCond::Eq | IntCond::Ne)) if bits == 1 => {
                let differ = self.binary(Xor, a, b);
                if cond == IntCond::Ne { differ } else { self.not(differ) }
            }
            Overflows(kind) => self.overflows(kind, a, b),
            SaddSat | UaddSat | SsubSat | UsubSat | SshlSat | UshlSat => self.saturating(op, a, b),
            Fshl | Fshr => self.funnel_shift(op, a, b, args[2]),
            Cttz => {
                let reversed = self.unary(Bitreverse, a);
                self.unary(Ctlz, reversed)
            }
            SmulHigh | UmulHigh => {
                let extend = if op == SmulHigh { Sext } else { Zext };
                let [a, b] = [a, b].map(|value| self.make(extend, Type::int(2 * bits), &[value]));
                let product = self.binary(Mul, a, b);
                let high = self.binary_const(Lshr, product, bits.into());
                self.make(Trunc, ty, &[high])
            }
            Bswap if bits == 64 => {
                let halves = self.make(Bitcast, Type::I32.vector(2), &[a]);
                let swapped = [1, 0].map(|half| {
                    let half = self.lane(halves, half);
                    self.unary(Bswap, half)
                });
                let halves = self.make(Op::Build, Type::I32.vector(2), &swapped);
                self.make(Bitcast, ty, &[halves])
            }
            Trunc | Zext | Sext => self.wide_resize(op, a, ty),
            _ if bits > 64 && bits.is_multiple_of(64) => self.wide(op, ty, a, b),
            _ => self.promoted(op, ty, args),
        }
    }

    /// The same operation at the next width that has it.
    fn promoted(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        use Op::*;
        let bits = self.ty(args[0]).bits();
        let has = |wide: &Type| self.legality.has_scalar(op, if let Icmp(_) = op { ty } else { *wide }, *wide);
        let in_register = [Type::I16, Type::I32].into_iter().filter(|wide| wide.bits() > bits).find(has);
        let wide = in_register.unwrap_or(Type::int(bits.next_multiple_of(64)));
        debug_assert!(wide.bits() > bits, "every back end has {op:?} on {wide}");
        let is_signed =
            matches!(op, Sdiv | Srem | Ashr | Smin | Smax | Abs) || matches!(op, Icmp(cond) if cond.is_signed());
        let extend = |(position, &arg)| {
            let is_amount = op == Ashr && position == 1;
            self.make(if is_signed && !is_amount { Sext } else { Zext }, wide, &[arg])
        };
        let args: Values = args.iter().enumerate().map(extend).collect();
        if let Icmp(_) = op {
            return self.make(op, ty, &args);
        }
        let result = self.make(op, wide, &args);
        let added = i64::from(wide.bits() - bits);
        let result = match op {
            Ctlz => self.binary_const(Sub, result, added),
            Bitreverse | Bswap => self.binary_const(Lshr, result, added),
            _ => result,
        };
        self.make(Trunc, ty, &[result])
    }

    fn overflows(&mut self, kind: Overflow, a: Value, b: Value) -> Value {
        match kind {
            Overflow::UnsignedAdd => {
                let sum = self.binary(Op::Add, a, b);
                self.icmp(IntCond::Ult, sum, a)
            }
            Overflow::UnsignedSub => self.icmp(IntCond::Ult, a, b),
            // Adding must lower the value exactly if `b` is negative, and subtracting must raise it.
            Overflow::SignedAdd | Overflow::SignedSub => {
                let adds = kind == Overflow::SignedAdd;
                let result = self.binary(if adds { Op::Add } else { Op::Sub }, a, b);
                let moved = self.icmp(if adds { IntCond::Slt } else { IntCond::Sgt }, result, a);
                let is_negative = self.icmp_const(IntCond::Slt, b, 0);
                self.binary(Op::Xor, moved, is_negative)
            }
            Overflow::UnsignedMul => {
                let high = self.binary(Op::UmulHigh, a, b);
                self.icmp_const(IntCond::Ne, high, 0)
            }
            Overflow::SignedMul => {
                let high = self.binary(Op::SmulHigh, a, b);
                let low = self.binary(Op::Mul, a, b);
                let sign = self.sign_mask(low);
                self.icmp(IntCond::Ne, high, sign)
            }
        }
    }

    /// All ones for a negative number, else zero.
    pub(super) fn sign_mask(&mut self, value: Value) -> Value {
        self.binary_const(Op::Ashr, value, i64::from(self.ty(value).bits() - 1))
    }

    fn saturating(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let (result, overflows) = match op {
            Op::UaddSat => {
                let room = self.not(a);
                let added = self.binary(Op::Umin, b, room);
                return self.binary(Op::Add, a, added);
            }
            Op::UsubSat => {
                let larger = self.binary(Op::Umax, a, b);
                return self.binary(Op::Sub, larger, b);
            }
            Op::SaddSat => (self.binary(Op::Add, a, b), self.overflows(Overflow::SignedAdd, a, b)),
            Op::SsubSat => (self.binary(Op::Sub, a, b), self.overflows(Overflow::SignedSub, a, b)),
            _ => {
                let shifted = self.binary(Op::Shl, a, b);
                let back = self.binary(if op == Op::SshlSat { Op::Ashr } else { Op::Lshr }, shifted, b);
                (shifted, self.icmp(IntCond::Ne, back, a))
            }
        };
        let limit = if op == Op::UshlSat { self.int(ty, -1) } else { self.signed_limit(a) };
        self.select(overflows, limit, result)
    }

    /// The end of the signed range that lies on the side of `value`.
    fn signed_limit(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let sign = self.sign_mask(value);
        let highest = self.low_bits(ty, ty.bits() - 1);
        self.binary(Op::Xor, sign, highest)
    }

    /// The shift of the other half is made in two steps, as one step could be by the whole width.
    fn funnel_shift(&mut self, op: Op, high: Value, low: Value, amount: Value) -> Value {
        let ty = self.ty(high);
        let bits = i64::from(ty.bits());
        let (kept, other, toward, away) =
            if op == Op::Fshl { (high, low, Op::Shl, Op::Lshr) } else { (low, high, Op::Lshr, Op::Shl) };
        let amount = match ty.bits().is_power_of_two() {
            true => self.binary_const(Op::And, amount, bits - 1),
            false => self.binary_const(Op::Urem, amount, bits),
        };
        let incoming = match self.function.bits(amount) {
            Some(0) => return kept,
            Some(amount) => self.binary_const(away, other, bits - amount as i64),
            None => {
                let once = self.binary_const(away, other, 1);
                let last = self.int(ty, bits - 1);
                let rest = self.binary(Op::Sub, last, amount);
                self.binary(away, once, rest)
            }
        };
        let shifted = self.binary(toward, kept, amount);
        self.binary(Op::Or, shifted, incoming)
    }
}
