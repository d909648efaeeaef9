//! What is known of each integer and pointer, everywhere in its function.

mod bits;

use warpsmith_ir::{
    Block, Cfg, Dimension, Flags, Function, Inst, IntrinsicId, Op, Primitive, SecondaryMap, SymbolId, Value, mask,
};

pub use self::bits::Known;
use crate::pass::Scope;

/// A cast between address spaces keeps at least this many low bits, since their windows are aligned to far more.
const WINDOW_LOW_ZEROS: u32 = 8;

pub struct KnownValues(SecondaryMap<Value, Known>);

impl KnownValues {
    pub fn none(function: &Function) -> KnownValues {
        // With room for what a pass adds, since moving a table of this size is dear.
        let mut known = SecondaryMap::with_capacity(function.values.len() * 5 / 4);
        known.resize(function.values.len());
        KnownValues(known)
    }

    /// One walk over a function that is not being changed.
    pub fn new(scope: &Scope, function: &Function, cfg: &Cfg) -> KnownValues {
        let mut known = KnownValues::none(function);
        for &block in &cfg.order {
            for position in 0..function[block].params.len() {
                let incoming = cfg.incoming(block).iter().map(|edge| edge.get(function).args[position]);
                known.learn_param(scope, function, block, position, incoming);
            }
            function[block].insts.iter().for_each(|&value| known.learn(scope, function, value));
        }
        known
    }

    #[inline(always)]
    pub fn of(&self, scope: &Scope, function: &Function, value: Value) -> Known {
        let inst = &function[value];
        let width = inst.ty.bits();
        match inst.op {
            _ if !inst.ty.is_small_scalar() => Known::default(),
            Op::Const => Known::exactly(function.bits(value).unwrap_or(0)),
            Op::Symbol(symbol) => of_symbol(scope, symbol, width),
            _ => {
                let known = self.0[value];
                Known { zeros: known.zeros | !mask(width), max: known.max.min(mask(width)), ..known }
            }
        }
    }

    pub fn set(&mut self, value: Value, known: Known) {
        self.0[value] = known;
    }

    /// `incoming` are the values that the parameter may get. Those from further down a loop are not known yet.
    pub fn learn_param(
        &mut self,
        scope: &Scope,
        function: &Function,
        block: Block,
        position: usize,
        incoming: impl Iterator<Item = Value>,
    ) {
        let param = function[block].params[position];
        let ty = function.ty(param);
        if !ty.is_small_scalar() || ty.is_float() {
            return;
        }
        let of_incoming = |value: Value| match (function.op(value), function.args(value)) {
            // A counter keeps the low zeros of its step, and its sign if it cannot wrap.
            (Op::Add | Op::PtrAdd, &[base, step]) if function.resolve(base) == param => {
                let step = self.of(scope, function, function.resolve(step));
                let stays_positive =
                    function[value].flags.contains(Flags::NO_SIGNED_WRAP) && step.is_non_negative(ty.bits());
                Known { max: mask(ty.bits() - u32::from(stays_positive)), ..Known::multiple_of(step.low_zeros()) }
            }
            _ => self.of(scope, function, value),
        };
        let known = match block {
            Block::ENTRY if ty.is_pointer() => {
                Known::multiple_of(scope.signature.params[position].align_in_callee().bytes().trailing_zeros())
            }
            _ => incoming.map(of_incoming).reduce(Known::either).unwrap_or_default(),
        };
        // A counter that starts below zero passes through all that lies between.
        let max = if known.is_non_negative(ty.bits()) { known.max } else { u64::MAX };
        self.0[param] = Known { max, ..known }.settled(ty.bits());
    }

    #[inline]
    pub fn learn(&mut self, scope: &Scope, function: &Function, value: Value) {
        let ty = function.ty(value);
        if ty.is_scalar() && !ty.is_float() && (2..=64).contains(&ty.bits()) {
            self.0[value] = self.derive(scope, function, value).unwrap_or_default().settled(ty.bits());
        }
    }

    fn derive(&self, scope: &Scope, function: &Function, value: Value) -> Option<Known> {
        let inst = &function[value];
        let args = function.args(value);
        let width = inst.ty.bits();
        let all = mask(inst.ty.bits());
        let arg = |position: usize| self.of(scope, function, args[position]);
        let amount = || function.bits(args[1]).filter(|&amount| amount < width.into());
        Some(match inst.op {
            Op::Add | Op::PtrAdd | Op::Sub | Op::Mul | Op::Udiv | Op::Urem => arithmetic(inst, arg(0), arg(1)),
            Op::And | Op::Or | Op::Xor | Op::Umin | Op::Umax => logic(inst.op, arg(0), arg(1)),
            Op::Shl => match (arg(0), amount()) {
                (a, Some(by)) => {
                    let range = growing(inst, [a, Known::exactly(by)], |a, by| a.checked_mul(1 << by));
                    Known { zeros: a.zeros << by | mask(by as u32), ones: a.ones << by, ..range }
                }
                (a, None) => Known::multiple_of(a.low_zeros()),
            },
            Op::Lshr => match (arg(0), amount()) {
                (a, Some(by)) => Known { zeros: a.zeros >> by, ones: a.ones >> by, min: a.min >> by, max: a.max >> by },
                (a, None) => Known::between(0, a.max),
            },
            Op::Smax => [arg(0), arg(1)]
                .iter()
                .find(|known| known.is_non_negative(width))
                .map(|known| Known::between(known.min, all >> 1))?,
            Op::Smin => arg(0).either(arg(1)),
            Op::Select => arg(1).either(arg(2)),
            Op::Ctpop | Op::Ctlz | Op::Cttz => Known::between(0, width.into()),
            Op::Zext | Op::PtrToInt | Op::IntToPtr => arg(0),
            Op::Trunc if arg(0).max <= all => arg(0),
            Op::Trunc => Known { min: 0, max: all, ..arg(0) },
            Op::Sext => Known::multiple_of(arg(0).low_zeros().min(function.ty(args[0]).bits())),
            Op::SpaceCast => Known::multiple_of(arg(0).low_zeros().min(WINDOW_LOW_ZEROS)),
            Op::Alloca(align) => Known::multiple_of(align.bytes().trailing_zeros()),
            Op::Intrinsic(id, _) => intrinsic_range(scope, id).map(|(min, max)| Known::between(min, max))?,
            _ => return None,
        })
    }
}

#[inline]
fn arithmetic(inst: &Inst, a: Known, b: Known) -> Known {
    let common_zeros = mask(a.low_zeros().min(b.low_zeros()));
    match inst.op {
        Op::Add if a.is_disjoint(b) => Known { min: a.min + b.min, ..logic(Op::Or, a, b) },
        Op::Add | Op::PtrAdd => Known { zeros: common_zeros, ..growing(inst, [a, b], u64::checked_add) },
        Op::Sub if a.min >= b.max => Known { zeros: common_zeros, ..Known::between(a.min - b.max, a.max - b.min) },
        Op::Sub => Known { zeros: common_zeros, ..Known::default() },
        Op::Mul => Known { zeros: mask(a.low_zeros() + b.low_zeros()), ..growing(inst, [a, b], u64::checked_mul) },
        Op::Udiv => Known::between(a.min / b.max.max(1), a.max / b.min.max(1)),
        Op::Urem => Known::between(0, a.max.min(b.max.wrapping_sub(1))),
        _ => Known::default(),
    }
}

#[inline]
fn logic(op: Op, a: Known, b: Known) -> Known {
    match op {
        Op::And => Known { zeros: a.zeros | b.zeros, ones: a.ones & b.ones, min: 0, max: a.max.min(b.max) },
        Op::Or => Known {
            zeros: a.zeros & b.zeros,
            ones: a.ones | b.ones,
            min: a.min.max(b.min),
            max: a.max.saturating_add(b.max),
        },
        Op::Xor => Known {
            zeros: a.zeros & b.zeros | a.ones & b.ones,
            ones: a.zeros & b.ones | a.ones & b.zeros,
            ..Known::default()
        },
        Op::Umin => Known { max: a.max.min(b.max), ..a.either(b) },
        Op::Umax => Known { min: a.min.max(b.min), ..a.either(b) },
        _ => Known::default(),
    }
}

/// The range of an operation that grows with its operands. Where its top may wrap, the flags can still say that it does not.
#[inline]
fn growing(inst: &Inst, [a, b]: [Known; 2], exact: impl Fn(u64, u64) -> Option<u64>) -> Known {
    let width = inst.ty.bits();
    let all = mask(inst.ty.bits());
    let stays_positive =
        inst.flags.contains(Flags::NO_SIGNED_WRAP) && a.is_non_negative(width) && b.is_non_negative(width);
    let limit =
        if stays_positive { Some(all >> 1) } else { inst.flags.contains(Flags::NO_UNSIGNED_WRAP).then_some(all) };
    let max = exact(a.max, b.max).filter(|&max| max <= limit.unwrap_or(all)).or(limit);
    Known::between(max.and(exact(a.min, b.min)).unwrap_or(0), max.unwrap_or(all))
}

#[cold]
fn of_symbol(scope: &Scope, symbol: SymbolId, width: u32) -> Known {
    let align = scope.context.variable(symbol).map_or(1, |variable| variable.align.bytes());
    Known::multiple_of(align.trailing_zeros()).settled(width)
}

/// A kernel's launch bounds narrow the ranges of its thread indices.
fn intrinsic_range(scope: &Scope, id: IntrinsicId) -> Option<(u64, u64)> {
    let intrinsic = &scope.context.intrinsics[id];
    let bounds = &scope.info.bounds;
    let (min, max) = intrinsic.range?;
    let Some(Primitive::Dimension(dimension, axis)) = intrinsic.primitive.filter(|_| scope.info.is_kernel) else {
        return Some((min, max));
    };
    // The least and the most threads along that axis.
    let size = match (bounds.required_threads, bounds.max_threads) {
        (Some(sizes), _) => Some((sizes[axis].into(), u64::from(sizes[axis]))),
        (_, sizes) => sizes.map(|sizes| (1, sizes.iter().fold(1u64, |all, &size| all.saturating_mul(size.into())))),
    };
    Some(match (dimension, size) {
        (Dimension::ThreadIndex, Some((_, most @ 1..))) => (min, max.min(most - 1)),
        (Dimension::BlockSize, Some((least, most @ 1..))) => (least.min(max), max.min(most)),
        _ => (min, max),
    })
}
