//! Scalar instructions on integers and bits. Those on floats share the vector ones' arithmetic.

use crate::program::scalar::ScalarFunction;

/// Finds a name among some functions, each of which is as `ScalarAlu::bind` takes it.
macro_rules! functions {
    ($name:expr; $($names:pat => $function:expr,)*) => {
        match $name {
            $($names => Some(|alu| alu.bind($function)),)*
            _ => None,
        }
    };
}

/// A result that sets `scc` unless it is zero.
fn tested(value: impl Into<u64>) -> (u64, bool) {
    let value = value.into();
    (value, value != 0)
}

fn signed(word: u64) -> i64 {
    i64::from(word as i32)
}

fn carried(sum: u64) -> (u64, bool) {
    (sum, sum >> 32 != 0)
}

fn overflowed(sum: i64) -> (u64, bool) {
    (sum as u64, sum != signed(sum as u64))
}

/// The position of a bit, or -1 if there is none.
fn position(count: u32, bits: u32) -> u64 {
    if count == bits { u64::MAX } else { count.into() }
}

/// `shape` has the field's first bit, and from bit 16 its width.
fn field(shifted: u64, shape: u64, is_signed: bool) -> u64 {
    let unused = 64_u32.saturating_sub(shape as u32 >> 16 & 0x7f);
    let top = shifted.unbounded_shl(unused);
    if is_signed { (top as i64).unbounded_shr(unused) as u64 } else { top.unbounded_shr(unused) }
}

/// For each group of four bits that has any, `bits` at `stride` times its number.
fn quads(mask: u64, bits: u64, stride: u64) -> u64 {
    (0..16).filter(|quad| mask >> (4 * quad) & 0xf != 0).map(|quad| bits << (stride * quad)).sum()
}

/// `name` has no prefix, as in `add_u32`. Bits above a result of one word mean nothing.
pub fn named(name: &str) -> Option<ScalarFunction> {
    arithmetic(name).or_else(|| logic(name)).or_else(|| bits(name)).or_else(|| comparison(name))
}

fn arithmetic(name: &str) -> Option<ScalarFunction> {
    functions! { name;
        "mov_b32" | "mov_b64" | "movk_i32" => |a, _, _, scc| (a, scc),
        "cmov_b32" | "cmov_b64" | "cmovk_i32" => |a, _, old, scc| (if scc { a } else { old }, scc),
        "cselect_b32" | "cselect_b64" => |a, b, _, scc| (if scc { a } else { b }, scc),
        "add_u32" | "add_co_u32" => |a, b, _, _| carried(a + b),
        "addc_u32" | "add_co_ci_u32" => |a, b, _, scc| carried(a + b + u64::from(scc)),
        "sub_u32" | "sub_co_u32" => |a, b, _, _| carried(a.wrapping_sub(b)),
        "subb_u32" | "sub_co_ci_u32" => |a, b, _, scc| carried(a.wrapping_sub(b + u64::from(scc))),
        "add_i32" | "add_co_i32" => |a, b, _, _| overflowed(signed(a) + signed(b)),
        "addk_i32" | "addk_co_i32" => |a, _, old, _| overflowed(signed(a) + signed(old)),
        "sub_i32" | "sub_co_i32" => |a, b, _, _| overflowed(signed(a) - signed(b)),
        "add_nc_u64" => |a, b, _, scc| (a.wrapping_add(b), scc),
        "sub_nc_u64" => |a, b, _, scc| (a.wrapping_sub(b), scc),
        "mul_i32" | "mul_u64" => |a, b, _, scc| (a.wrapping_mul(b), scc),
        "mulk_i32" => |a, _, old, scc| (a.wrapping_mul(old), scc),
        "mul_hi_u32" => |a, b, _, scc| ((a * b) >> 32, scc),
        "mul_hi_i32" => |a, b, _, scc| (((signed(a) * signed(b)) >> 32) as u64, scc),
        "lshl1_add_u32" => |a, b, _, _| carried(2 * a + b),
        "lshl2_add_u32" => |a, b, _, _| carried(4 * a + b),
        "lshl3_add_u32" => |a, b, _, _| carried(8 * a + b),
        "lshl4_add_u32" => |a, b, _, _| carried(16 * a + b),
        "min_u32" => |a, b, _, _| (a.min(b), a < b),
        "max_u32" => |a, b, _, _| (a.max(b), a >= b),
        "min_i32" => |a, b, _, _| (signed(a).min(signed(b)) as u64, signed(a) < signed(b)),
        "max_i32" => |a, b, _, _| (signed(a).max(signed(b)) as u64, signed(a) >= signed(b)),
        "abs_i32" => |a, _, _, _| tested((a as i32).unsigned_abs()),
        "absdiff_i32" => |a, b, _, _| tested((a as i32).wrapping_sub(b as i32).unsigned_abs()),
        "sext_i32_i8" => |a, _, _, scc| (a as i8 as u64, scc),
        "sext_i32_i16" => |a, _, _, scc| (a as i16 as u64, scc),
    }
}

fn logic(name: &str) -> Option<ScalarFunction> {
    match name.rsplit_once('_')? {
        (operation, "b32") => logic_within::<{ u32::MAX as u64 }>(operation),
        (operation, "b64") => logic_within::<{ u64::MAX }>(operation),
        _ => None,
    }
}

fn logic_within<const ALL: u64>(operation: &str) -> Option<ScalarFunction> {
    functions! { operation;
        "and" => |a, b, _, _| tested(a & b),
        "or" => |a, b, _, _| tested(a | b),
        "xor" => |a, b, _, _| tested(a ^ b),
        "nand" => |a, b, _, _| tested(ALL & !(a & b)),
        "nor" => |a, b, _, _| tested(ALL & !(a | b)),
        "xnor" => |a, b, _, _| tested(ALL & !(a ^ b)),
        "andn1" | "and_not0" => |a, b, _, _| tested(!a & b),
        "orn1" | "or_not0" => |a, b, _, _| tested(ALL & !a | b),
        "andn2" | "and_not1" => |a, b, _, _| tested(a & !b),
        "orn2" | "or_not1" => |a, b, _, _| tested(a | ALL & !b),
        "not" => |a, _, _, _| tested(ALL & !a),
        "wqm" => |a, _, _, _| tested(quads(a, 0xf, 4)),
        "quadmask" => |a, _, _, _| tested(quads(a, 1, 1)),
    }
}

fn bits(name: &str) -> Option<ScalarFunction> {
    functions! { name;
        "lshl_b32" => |a, b, _, _| tested((a << (b & 31)) as u32),
        "lshr_b32" => |a, b, _, _| tested(a >> (b & 31)),
        "ashr_i32" => |a, b, _, _| tested((signed(a) >> (b & 31)) as u32),
        "lshl_b64" => |a, b, _, _| tested(a << (b & 63)),
        "lshr_b64" => |a, b, _, _| tested(a >> (b & 63)),
        "ashr_i64" => |a, b, _, _| tested((a as i64 >> (b & 63)) as u64),
        "bfm_b32" => |a, b, _, scc| (((1 << (a & 31)) - 1) << (b & 31), scc),
        "bfm_b64" => |a, b, _, scc| (((1 << (a & 63)) - 1) << (b & 63), scc),
        "bfe_u32" => |a, b, _, _| tested(field(a >> (b & 31), b, false)),
        "bfe_i32" => |a, b, _, _| tested(field((signed(a) >> (b & 31)) as u64, b, true) as u32),
        "bfe_u64" => |a, b, _, _| tested(field(a >> (b & 63), b, false)),
        "bfe_i64" => |a, b, _, _| tested(field((a as i64 >> (b & 63)) as u64, b, true)),
        "brev_b32" => |a, _, _, scc| (a.reverse_bits() >> 32, scc),
        "brev_b64" => |a, _, _, scc| (a.reverse_bits(), scc),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => |a, _, _, _| tested(a.count_ones()),
        "bcnt0_i32_b32" => |a, _, _, _| tested(32 - a.count_ones()),
        "bcnt0_i32_b64" => |a, _, _, _| tested(a.count_zeros()),
        "ff1_i32_b32" | "ff1_i32_b64" | "ctz_i32_b32" | "ctz_i32_b64" => |a, _, _, scc| (position(a.trailing_zeros(), 64), scc),
        "ff0_i32_b32" => |a, _, _, scc| (position(a.trailing_ones(), 32), scc),
        "ff0_i32_b64" => |a, _, _, scc| (position(a.trailing_ones(), 64), scc),
        "flbit_i32_b32" | "clz_i32_u32" => |a, _, _, scc| (position((a as u32).leading_zeros(), 32), scc),
        "flbit_i32_b64" | "clz_i32_u64" => |a, _, _, scc| (position(a.leading_zeros(), 64), scc),
        "flbit_i32" | "cls_i32" => |a, _, _, scc| (position((a as i32 ^ a as i32 >> 31).leading_zeros(), 32), scc),
        "flbit_i32_i64" | "cls_i32_i64" => |a, _, _, scc| (position((a as i64 ^ a as i64 >> 63).leading_zeros(), 64), scc),
        "bitset0_b32" => |a, _, old, scc| (old & !(1 << (a & 31)), scc),
        "bitset1_b32" => |a, _, old, scc| (old | 1 << (a & 31), scc),
        "bitset0_b64" => |a, _, old, scc| (old & !(1 << (a & 63)), scc),
        "bitset1_b64" => |a, _, old, scc| (old | 1 << (a & 63), scc),
        "bitreplicate_b64_b32" => |a, _, _, scc| ((0..32).map(|bit| (3 * (a >> bit & 1)) << (2 * bit)).sum(), scc),
        "pack_ll_b32_b16" => |a, b, _, scc| (a & 0xffff | b << 16, scc),
        "pack_lh_b32_b16" => |a, b, _, scc| (a & 0xffff | b & !0xffff, scc),
        "pack_hl_b32_b16" => |a, b, _, scc| (a >> 16 | b << 16, scc),
        "pack_hh_b32_b16" => |a, b, _, scc| (a >> 16 | b & !0xffff, scc),
    }
}

fn comparison(name: &str) -> Option<ScalarFunction> {
    functions! { name.strip_prefix("cmp_").or(name.strip_prefix("cmpk_")).unwrap_or(name);
        "eq_u32" | "eq_i32" | "eq_u64" => |a, b, _, _| (0, a == b),
        "lg_u32" | "lg_i32" | "lg_u64" => |a, b, _, _| (0, a != b),
        "lt_u32" => |a, b, _, _| (0, a < b),
        "le_u32" => |a, b, _, _| (0, a <= b),
        "gt_u32" => |a, b, _, _| (0, a > b),
        "ge_u32" => |a, b, _, _| (0, a >= b),
        "lt_i32" => |a, b, _, _| (0, signed(a) < signed(b)),
        "le_i32" => |a, b, _, _| (0, signed(a) <= signed(b)),
        "gt_i32" => |a, b, _, _| (0, signed(a) > signed(b)),
        "ge_i32" => |a, b, _, _| (0, signed(a) >= signed(b)),
        "bitcmp0_b32" => |a, b, _, _| (0, a >> (b & 31) & 1 == 0),
        "bitcmp1_b32" => |a, b, _, _| (0, a >> (b & 31) & 1 == 1),
        "bitcmp0_b64" => |a, b, _, _| (0, a >> (b & 63) & 1 == 0),
        "bitcmp1_b64" => |a, b, _, _| (0, a >> (b & 63) & 1 == 1),
    }
}
