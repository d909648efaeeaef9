//! Operations on constants.

use smallvec::SmallVec;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_ir::{Function, Op, Overflow, Type, Value, mask, signed};

/// The bits of one lane of the result, from one lane of each operand. `from` is the first operand's type. No type is
/// wider than 64 bits. `None` leaves the operation to run time.
pub fn evaluate(op: Op, from: Type, to: Type, args: &[u64]) -> Option<u64> {
    let bits = match (from.float_format(), to.float_format(), op) {
        (.., Op::Bitcast | Op::Freeze | Op::PtrToInt | Op::IntToPtr) => Some(args[0]),
        (Some(format), ..) => float(op, format, to, args),
        (None, Some(format), Op::SignedToFloat) => {
            Some(format.from_signed(signed(args[0], from.bits()).into(), NEAREST))
        }
        (None, Some(format), Op::UnsignedToFloat) => Some(format.from_unsigned(args[0].into(), NEAREST)),
        _ => integer(op, from.bits(), args),
    };
    bits.map(|bits| bits & mask(to.bits()))
}

const NEAREST: Rounding = Rounding::NearestEven;

fn integer(op: Op, width: u32, args: &[u64]) -> Option<u64> {
    let a = args[0];
    let b = args.get(1).copied().unwrap_or(0);
    let (sa, sb) = (i128::from(signed(a, width)), i128::from(signed(b, width)));
    let highest = i128::from(mask(width - 1));
    let in_range = b < width.into();
    let saturated = |exact: i128| exact.clamp(-highest - 1, highest) as u64;
    Some(match op {
        Op::Add | Op::PtrAdd => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Udiv => a.checked_div(b)?,
        Op::Urem => a.checked_rem(b)?,
        Op::Sdiv => sa.checked_div(sb)? as u64,
        Op::Srem => sa.checked_rem(sb)? as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        // Too long a shift is poison. These are the answers that a GPU gives, on which some libraries count.
        Op::Shl if in_range => a << b,
        Op::Lshr if in_range => a >> b,
        Op::Shl | Op::Lshr => 0,
        Op::Ashr => (sa >> b.min(63)) as u64,
        Op::Smin => sa.min(sb) as u64,
        Op::Smax => sa.max(sb) as u64,
        Op::Umin => a.min(b),
        Op::Umax => a.max(b),
        Op::SaddSat => saturated(sa + sb),
        Op::SsubSat => saturated(sa - sb),
        Op::UaddSat => a.saturating_add(b).min(mask(width)),
        Op::UsubSat => a.saturating_sub(b),
        Op::SmulHigh => ((sa * sb) >> width) as u64,
        Op::UmulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Op::Abs => sa.unsigned_abs() as u64,
        Op::Ctpop => a.count_ones().into(),
        Op::Ctlz => (a.leading_zeros() - (64 - width)).into(),
        Op::Cttz => a.trailing_zeros().min(width).into(),
        Op::Bswap => a.swap_bytes() >> (64 - width),
        Op::Bitreverse => a.reverse_bits() >> (64 - width),
        Op::Fshl | Op::Fshr => {
            let both = u128::from(a) << width | u128::from(b);
            let amount = (args[2] % u64::from(width)) as u32;
            (both >> if op == Op::Fshl { width - amount } else { amount }) as u64
        }
        Op::Icmp(cond) => cond.accepts(if cond.is_signed() { sa.cmp(&sb) } else { a.cmp(&b) }).into(),
        Op::Overflows(kind) => match kind {
            Overflow::SignedAdd => saturated(sa + sb) as i64 as i128 != sa + sb,
            Overflow::SignedSub => saturated(sa - sb) as i64 as i128 != sa - sb,
            Overflow::SignedMul => saturated(sa * sb) as i64 as i128 != sa * sb,
            Overflow::UnsignedAdd => a.checked_add(b).is_none_or(|sum| sum > mask(width)),
            Overflow::UnsignedSub => a < b,
            Overflow::UnsignedMul => a.checked_mul(b).is_none_or(|product| product > mask(width)),
        }
        .into(),
        Op::Trunc | Op::Zext => a,
        Op::Sext => sa as u64,
        _ => return None,
    })
}

/// Subnormals are left alone, since the function may flush them, and so are NaNs, whose bits are the hardware's.
fn float(op: Op, format: Format, to: Type, args: &[u64]) -> Option<u64> {
    let a = args[0];
    let b = args.get(1).copied().unwrap_or(0);
    if args.iter().any(|&arg| format.is_subnormal(arg)) {
        return None;
    }
    let whole = |is_signed: bool| match is_signed {
        true => format.to_signed(a, to.bits(), Rounding::Zero) as u64,
        false => format.to_unsigned(a, to.bits(), Rounding::Zero) as u64,
    };
    let result = match op {
        Op::Fcmp(cond) => return Some(cond.accepts(format.compare(a, b)).into()),
        Op::Fneg => return Some(format.neg(a)),
        Op::Fabs => return Some(format.abs(a)),
        Op::Copysign => return Some(format.abs(a) | b & format.sign_bit()),
        _ if args.iter().any(|&arg| format.is_nan(arg)) => return None,
        Op::FloatToSigned | Op::FloatToSignedSat => return Some(whole(true)),
        Op::FloatToUnsigned | Op::FloatToUnsignedSat => return Some(whole(false)),
        Op::Fadd => format.add(a, b, NEAREST),
        Op::Fsub => format.sub(a, b, NEAREST),
        Op::Fmul => format.mul(a, b, NEAREST),
        Op::Fdiv => format.div(a, b, NEAREST),
        Op::Frem => format.rem(a, b),
        Op::Fma => format.fma(a, b, args[2], NEAREST),
        Op::Canonicalize => a,
        Op::Sqrt => format.sqrt(a, NEAREST),
        Op::Round(rounding) => format.round_to_integral(a, rounding),
        Op::FloatCast => format.convert(a, to.float_format()?, NEAREST),
        Op::MinNum | Op::Minimum | Op::MinimumNum | Op::MaxNum | Op::Maximum | Op::MaximumNum => {
            let is_lower = format.to_f64(a).total_cmp(&format.to_f64(b)).is_lt();
            if is_lower == matches!(op, Op::MinNum | Op::Minimum | Op::MinimumNum) { a } else { b }
        }
        _ => return None,
    };
    to.float_format().filter(|format| !format.is_nan(result) && !format.is_subnormal(result)).map(|_| result)
}

/// Folds a value to a constant, assuming the constants in `given`. Only instructions for which `is_inside` holds are
/// followed.
pub fn evaluate_with(
    function: &Function,
    value: Value,
    given: &dyn Fn(Value) -> Option<u64>,
    is_inside: &dyn Fn(Value) -> bool,
    depth: u32,
) -> Option<u64> {
    let inst = &function[value];
    let args = function.args(value);
    let operand = |position: usize| evaluate_with(function, args[position], given, is_inside, depth - 1);
    match inst.op {
        _ if !inst.ty.is_small_scalar() => None,
        op if !op.is_lanewise() => function.bits(value).or_else(|| given(value)),
        _ if depth == 0 || !is_inside(value) => None,
        Op::Select => operand(if operand(0)? != 0 { 1 } else { 2 }),
        op => {
            let bits = (0..args.len()).map(operand).collect::<Option<SmallVec<[u64; 3]>>>()?;
            evaluate(op, function.ty(args[0]), inst.ty, &bits)
        }
    }
}
