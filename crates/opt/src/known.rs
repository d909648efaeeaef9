//! What is known of an integer or a pointer everywhere in its function: some bits, and an unsigned range.

use warpsmith_ir::{
    Block, Cfg, Flags, Function, IntCond, IntrinsicId, Op, SecondaryMap, SymbolId, Value, mask, signed,
};

use crate::driver::Scope;

/// It holds unless the value is poison. Of vectors and of anything over 64 bits, nothing is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub zeros: u64,
    pub ones: u64,
    pub min: u64,
    pub max: u64,
}

impl Default for Known {
    fn default() -> Known {
        Known { zeros: 0, ones: 0, min: 0, max: u64::MAX }
    }
}

impl Known {
    fn exactly(bits: u64) -> Known {
        Known { zeros: !bits, ones: bits, min: bits, max: bits }
    }

    fn between(min: u64, max: u64) -> Known {
        Known { min, max, ..Known::default() }
    }

    fn multiple_of(low_zeros: u32) -> Known {
        Known { zeros: mask(low_zeros), ..Known::default() }
    }

    /// Lets the bits and the range sharpen each other. Bits above the width become known zeros.
    #[inline]
    fn settled(self, width: u32) -> Known {
        let ones = self.ones & mask(width);
        let max = self.max.min(!self.zeros & mask(width));
        let zeros = (self.zeros | !mask(64 - max.leading_zeros())) & !ones;
        Known { zeros, ones, min: self.min.max(ones).min(max), max }
    }

    /// What holds of a value that is one or the other.
    fn either(self, other: Known) -> Known {
        Known {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    pub fn value(self) -> Option<u64> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn low_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    pub fn is_non_negative(self, width: u32) -> bool {
        self.max <= mask(width - 1)
    }

    pub fn is_disjoint(self, other: Known) -> bool {
        self.zeros | other.zeros == u64::MAX
    }

    /// The outcome of a comparison, where it is certain.
    pub fn compare(self, cond: IntCond, other: Known, width: u32) -> Option<bool> {
        let range = |known: Known| match cond.is_signed() {
            false => (i128::from(known.min), i128::from(known.max)),
            true if (known.min ^ known.max) >> (width - 1) == 0 => {
                (signed(known.min, width).into(), signed(known.max, width).into())
            }
            true => (-1 - i128::from(mask(width - 1)), mask(width - 1).into()),
        };
        let ((low, high), (other_low, other_high)) = (range(self), range(other));
        let (least, most) = (low.cmp(&other_high), high.cmp(&other_low));
        if cond.is_equality() {
            let differs = least.is_gt() || most.is_lt() || self.zeros & other.ones | self.ones & other.zeros != 0;
            return differs.then_some(cond == IntCond::Ne);
        }
        (cond.accepts(least) == cond.accepts(most)).then(|| cond.accepts(least))
    }
}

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
                known.learn_param(
                    scope,
                    function,
                    block,
                    position,
                    cfg.incoming(block).iter().map(|edge| edge.get(function).args[position]),
                );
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
            _ if !inst.ty.is_scalar() || width > 64 => Known::default(),
            Op::Const => Known::exactly(function.bits(value).unwrap_or(0)),
            Op::Symbol(symbol) => of_symbol(scope, symbol, width),
            _ => {
                let known = self.0[value];
                Known { zeros: known.zeros | !mask(width), max: known.max.min(mask(width)), ..known }
            }
        }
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
        if !ty.is_scalar() || ty.is_float() || ty.bits() > 64 {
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
                Known::multiple_of(scope.signature.params[position].align.bytes().trailing_zeros())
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
        let (inst, args) = (&function[value], function.args(value));
        let (width, all) = (inst.ty.bits(), mask(inst.ty.bits()));
        let arg = |position: usize| self.of(scope, function, args[position]);
        let amount = || function.bits(args[1]).filter(|&amount| amount < width.into());
        // Where the top of the range may wrap, the flags can still say that it does not.
        let ranged = |low_zeros: u32, min: Option<u64>, max: Option<u64>| {
            let no_wrap = inst.flags.contains(Flags::NO_SIGNED_WRAP)
                && arg(0).is_non_negative(width)
                && arg(1).is_non_negative(width);
            let limit =
                if no_wrap { Some(all >> 1) } else { inst.flags.contains(Flags::NO_UNSIGNED_WRAP).then_some(all) };
            let max = max.filter(|&max| max <= limit.unwrap_or(all)).or(limit);
            Known { zeros: mask(low_zeros), ones: 0, min: max.and(min).unwrap_or(0), max: max.unwrap_or(all) }
        };
        Some(match inst.op {
            Op::Add
            | Op::PtrAdd
            | Op::Sub
            | Op::Mul
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::Udiv
            | Op::Urem
            | Op::Umin
            | Op::Umax => {
                let (a, b) = (arg(0), arg(1));
                let common_zeros = a.low_zeros().min(b.low_zeros());
                match inst.op {
                    Op::Or => Known {
                        zeros: a.zeros & b.zeros,
                        ones: a.ones | b.ones,
                        min: a.min.max(b.min),
                        max: a.max.saturating_add(b.max),
                    },
                    Op::Add if a.is_disjoint(b) => Known {
                        zeros: a.zeros & b.zeros,
                        ones: a.ones | b.ones,
                        min: a.min + b.min,
                        max: a.max + b.max,
                    },
                    Op::Add | Op::PtrAdd => ranged(common_zeros, a.min.checked_add(b.min), a.max.checked_add(b.max)),
                    Op::Sub if a.min >= b.max => {
                        Known { zeros: mask(common_zeros), ..Known::between(a.min - b.max, a.max - b.min) }
                    }
                    Op::Sub => Known::multiple_of(common_zeros),
                    Op::Mul => {
                        ranged(a.low_zeros() + b.low_zeros(), a.min.checked_mul(b.min), a.max.checked_mul(b.max))
                    }
                    Op::And => Known { zeros: a.zeros | b.zeros, ones: a.ones & b.ones, min: 0, max: a.max.min(b.max) },
                    Op::Xor => Known {
                        zeros: a.zeros & b.zeros | a.ones & b.ones,
                        ones: a.zeros & b.ones | a.ones & b.zeros,
                        ..Known::default()
                    },
                    Op::Udiv => Known::between(a.min / b.max.max(1), a.max / b.min.max(1)),
                    Op::Urem => Known::between(0, a.max.min(b.max.wrapping_sub(1))),
                    Op::Umin => Known { max: a.max.min(b.max), ..a.either(b) },
                    _ => Known { min: a.min.max(b.min), ..a.either(b) },
                }
            }
            Op::Shl => match (arg(0), amount()) {
                (a, Some(by)) => {
                    let range = ranged(0, a.min.checked_mul(1 << by), a.max.checked_mul(1 << by));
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
            // The windows of the address spaces are aligned far better than this.
            Op::SpaceCast => Known::multiple_of(arg(0).low_zeros().min(8)),
            Op::Alloca(align) => Known::multiple_of(align.bytes().trailing_zeros()),
            Op::Intrinsic(id, _) => intrinsic_range(scope, id).map(|(min, max)| Known::between(min, max))?,
            _ => return None,
        })
    }
}

#[cold]
fn of_symbol(scope: &Scope, symbol: SymbolId, width: u32) -> Known {
    let align = scope.context.variable(symbol).map_or(1, |variable| variable.align.bytes());
    Known::multiple_of(align.trailing_zeros()).settled(width)
}

/// A kernel's launch bounds narrow the ranges of its thread indices.
fn intrinsic_range(scope: &Scope, id: IntrinsicId) -> Option<(u64, u64)> {
    let (intrinsic, bounds) = (&scope.context.intrinsics[id], &scope.info.bounds);
    let (min, max) = intrinsic.range?;
    let axis =
        |prefix: &str| ["x", "y", "z"].iter().position(|&axis| intrinsic.name.strip_prefix(prefix) == Some(axis));
    let size = |axis: usize| match (bounds.required_threads, bounds.max_threads) {
        (Some(sizes), _) => Some((sizes[axis].into(), u64::from(sizes[axis]))),
        (_, sizes) => sizes.map(|sizes| (1, sizes.iter().fold(1u64, |all, &size| all.saturating_mul(size.into())))),
    };
    let size = |prefix| axis(prefix).filter(|_| scope.info.is_kernel).and_then(size).filter(|size| size.1 > 0);
    Some(match (size(scope.target.thread_index), size(scope.target.block_size)) {
        (Some((_, most)), _) => (min, max.min(most - 1)),
        (_, Some((least, most))) => (least.min(max), max.min(most)),
        _ => (min, max),
    })
}
