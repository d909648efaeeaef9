//! Vector instructions on integers and bits.

use super::Variant;
use super::lanewise::{Function, Own, binary, ternary, unary};

/// The type at the end of a name, such as `i24`.
#[derive(Clone, Copy)]
pub struct Integer {
    pub is_signed: bool,
    pub bits: u32,
}

impl Integer {
    pub fn named(name: &str) -> Option<Integer> {
        let is_signed = name.starts_with('i');
        Some(Integer { is_signed, bits: name.strip_prefix(['i', 'u'])?.parse().ok()? })
    }

    /// The value of the low bits of `raw`.
    pub fn read(self, raw: u64) -> i64 {
        let top = raw << (64 - self.bits);
        if self.is_signed { top as i64 >> (64 - self.bits) } else { (top >> (64 - self.bits)) as i64 }
    }

    pub fn saturate(self, value: i128) -> i128 {
        let range = 1_i128 << (self.bits - u32::from(self.is_signed));
        value.clamp(if self.is_signed { -range } else { 0 }, range - 1)
    }
}

pub fn named(name: &str, variant: Variant) -> Option<Function> {
    // Later generations say that these have no carry.
    let name = name.replace("_nc_", "_").replace("mad_co_", "mad_");
    let quick = if variant.clamps { None } else { arithmetic(&name) };
    quick
        .or_else(|| carrying(&name, variant.clamps))
        .or_else(|| bitwise(&name, variant))
        .or_else(|| general(&name, variant))
}

fn signed_24(word: i32) -> i32 {
    word << 8 >> 8
}

fn arithmetic(name: &str) -> Option<Function> {
    const LOW_24: u32 = 0xff_ffff;
    Some(match name {
        "add_u32" | "add_i32" => binary(u32::wrapping_add),
        "sub_u32" | "sub_i32" => binary(u32::wrapping_sub),
        "subrev_u32" => binary(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_u16" | "add_i16" => binary(u16::wrapping_add),
        "sub_u16" | "sub_i16" => binary(u16::wrapping_sub),
        "mul_u32_u24" => binary(|a: u32, b: u32| (a & LOW_24).wrapping_mul(b & LOW_24)),
        "mul_i32_i24" => binary(|a, b| signed_24(a).wrapping_mul(signed_24(b))),
        "mad_u32_u24" => ternary(|a: u32, b: u32, c| (a & LOW_24).wrapping_mul(b & LOW_24).wrapping_add(c)),
        "mad_i32_i24" => ternary(|a, b, c| signed_24(a).wrapping_mul(signed_24(b)).wrapping_add(c)),
        "min_u32" => binary(u32::min),
        "max_u32" => binary(u32::max),
        "min_i32" => binary(i32::min),
        "max_i32" => binary(i32::max),
        _ => return None,
    })
}

#[inline(always)]
fn add(a: u32, b: u32, carry: bool, clamps: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    let carries = ((a & b | (a | b) & !sum) as i32) < 0;
    (if clamps & carries { u32::MAX } else { sum }, carries)
}

#[inline(always)]
fn subtract(a: u32, b: u32, borrow: bool, clamps: bool) -> (u32, bool) {
    let (difference, fits) = add(a, !b, !borrow, false);
    (if clamps & !fits { 0 } else { difference }, !fits)
}

#[inline(always)]
fn multiply_add(a: u32, b: u32, [low, high]: [u32; 2]) -> ([u32; 2], bool) {
    let (low, carry) = add(a.wrapping_mul(b), low, false, false);
    let (high, carries) = add(((u64::from(a) * u64::from(b)) >> 32) as u32, high, carry, false);
    ([low, high], carries)
}

fn carrying(name: &str, clamps: bool) -> Option<Function> {
    Some(match name {
        "add_co_u32" if clamps => binary(|a: u32, b| (a.saturating_add(b), a > !b)),
        "add_co_u32" => binary(|a: u32, b| (a.wrapping_add(b), a > !b)),
        "sub_co_u32" => binary(move |a, b| subtract(a, b, false, clamps)),
        "subrev_co_u32" => binary(move |a, b| subtract(b, a, false, clamps)),
        "addc_co_u32" | "add_co_ci_u32" if clamps => ternary(|a, b, carry| add(a, b, carry, true)),
        "addc_co_u32" | "add_co_ci_u32" => ternary(|a, b, carry| add(a, b, carry, false)),
        "subb_co_u32" | "sub_co_ci_u32" => ternary(move |a, b, borrow| subtract(a, b, borrow, clamps)),
        "subbrev_co_u32" | "subrev_co_ci_u32" => ternary(move |a, b, borrow| subtract(b, a, borrow, clamps)),
        "mad_u64_u32" if clamps => ternary(|a, b, c| {
            let (sum, carries) = multiply_add(a, b, c);
            (if carries { [u32::MAX; 2] } else { sum }, carries)
        }),
        "mad_u64_u32" => ternary(multiply_add),
        // The flag is the sign of the exact sum.
        "mad_i64_i32" => ternary(move |a: i32, b: i32, c: i64| {
            let product = i64::from(a) * i64::from(b);
            let sum = product.wrapping_add(c);
            let overflows = (sum ^ product) & (sum ^ c) < 0;
            (if clamps & overflows { i64::MAX ^ c >> 63 } else { sum }, (sum < 0) ^ overflows)
        }),
        _ => return None,
    })
}

/// These take no notice of `clamp`.
fn bitwise(name: &str, variant: Variant) -> Option<Function> {
    let field = |width: u32| (1_u32 << (width & 31)) - 1;
    Some(match name {
        "mov_b32" | "mov_b16" | "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => unary(|a: u32| a),
        "mov_b64" => unary(|a: u64| a),
        "cndmask_b32" | "cndmask_b16" => ternary(|a: u32, b: u32, chosen: bool| if chosen { b } else { a }),
        "not_b32" | "not_b16" => unary(|a: u32| !a),
        "and_b32" | "and_b16" => binary(|a: u32, b: u32| a & b),
        "or_b32" | "or_b16" => binary(|a: u32, b: u32| a | b),
        "xor_b32" | "xor_b16" => binary(|a: u32, b: u32| a ^ b),
        "xnor_b32" => binary(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => ternary(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => ternary(|a: u32, b: u32, c: u32| a & b | c),
        "bfi_b32" => ternary(|a: u32, b: u32, c: u32| a & b | !a & c),
        "bitop3_b32" | "bitop3_b16" => ternary(move |a: u32, b: u32, c: u32| {
            let term = |index: u8| {
                let side = |word: u32, bit: u8| if index & bit != 0 { word } else { !word };
                if variant.truth_table >> index & 1 != 0 { side(a, 4) & side(b, 2) & side(c, 1) } else { 0 }
            };
            (0..8).fold(0, |result, index| result | term(index))
        }),
        "lshlrev_b32" => binary(|count, a: u32| a.wrapping_shl(count)),
        "lshrrev_b32" => binary(|count, a: u32| a.wrapping_shr(count)),
        "ashrrev_i32" => binary(|count, a: i32| a.wrapping_shr(count)),
        "lshlrev_b16" => binary(|count, a: u16| a.wrapping_shl(count)),
        "lshrrev_b16" => binary(|count, a: u16| a.wrapping_shr(count)),
        "ashrrev_i16" => binary(|count, a: i16| a.wrapping_shr(count)),
        "lshlrev_b64" => match variant.constants[0] {
            Some(count @ 1..32) => binary(move |(), a| shift_a_little(a, count)),
            _ => binary(|count: u32, a| shift_left(a, count & 63)),
        },
        "lshrrev_b64" => binary(|count, a: u64| a.wrapping_shr(count)),
        "ashrrev_i64" => binary(|count, a: i64| a.wrapping_shr(count)),
        "lshl_or_b32" => ternary(|a: u32, count, c: u32| a.wrapping_shl(count) | c),
        "lshl_add_u32" => ternary(|a: u32, count, c| a.wrapping_shl(count).wrapping_add(c)),
        "add_lshl_u32" => ternary(|a: u32, b, count| a.wrapping_add(b).wrapping_shl(count)),
        // The hardware shifts by at most four, and takes more for none.
        "lshl_add_u64" => match variant.constants[1] {
            Some(0) => ternary(|a, (), c| add_pairs(a, c)),
            Some(count @ 1..=4) => ternary(move |a, (), c| add_pairs(shift_a_little(a, count), c)),
            _ => ternary(|a, count: u32, c| add_pairs(shift_left(a, if count & 7 > 4 { 0 } else { count & 7 }), c)),
        },
        "add3_u32" => ternary(|a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => ternary(|a: u32, b: u32, c| (a ^ b).wrapping_add(c)),
        "mul_lo_u32" | "mul_lo_i32" => binary(u32::wrapping_mul),
        "mul_lo_u16" => binary(u16::wrapping_mul),
        "mul_hi_u32" => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "bfe_u32" => ternary(move |a: u32, start, width| a.wrapping_shr(start) & field(width)),
        "bfe_i32" => ternary(move |a: i32, start, width: u32| {
            let value = a.wrapping_shr(start) & field(width) as i32;
            value.wrapping_shl(width.wrapping_neg()).wrapping_shr(width.wrapping_neg())
        }),
        "bfm_b32" => binary(move |width, start| field(width).wrapping_shl(start)),
        "alignbit_b32" => ternary(|high, low, count: u32| (pair(high, low) >> (count & 31)) as u32),
        "alignbyte_b32" => ternary(|high, low, count: u32| (pair(high, low) >> (8 * (count & 3))) as u32),
        "perm_b32" => ternary(permute_bytes),
        "bfrev_b32" => unary(u32::reverse_bits),
        "bcnt_u32_b32" => binary(|a: u32, b| a.count_ones().wrapping_add(b)),
        "ffbh_u32" | "clz_i32_u32" => unary(|a: u32| if a == 0 { u32::MAX } else { a.leading_zeros() }),
        "ffbl_b32" | "ctz_i32_b32" => unary(|a: u32| if a == 0 { u32::MAX } else { a.trailing_zeros() }),
        "ffbh_i32" | "cls_i32" => unary(|a: i32| if a == a >> 31 { u32::MAX } else { (a ^ a >> 31).leading_zeros() }),
        "mbcnt_lo_u32_b32" | "mbcnt_hi_u32_b32" => {
            let first = if name == "mbcnt_lo_u32_b32" { 0 } else { 32 };
            ternary(move |mask: u32, sum: u32, own: Own| {
                sum.wrapping_add((mask & !u32::MAX.unbounded_shl(own.lane.saturating_sub(first))).count_ones())
            })
        }
        "prng_b32" => unary(next_random),
        "lerp_u8" => Function::of_words(|a, b, c| {
            let [a, b, c] = [a, b, c].map(|word| word.to_le_bytes().map(u32::from));
            u32::from_le_bytes(std::array::from_fn(|byte| ((a[byte] + b[byte] + (c[byte] & 1)) / 2) as u8))
        }),
        _ => return None,
    })
}

#[inline(always)]
fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn add_pairs(a: [u32; 2], b: [u32; 2]) -> [u32; 2] {
    let low = a[0].wrapping_add(b[0]);
    [low, a[1].wrapping_add(b[1]).wrapping_add((low < a[0]).into())]
}

/// What an addition with a carry out and one with a carry in make together.
pub fn wide_sum() -> Function {
    binary(add_pairs)
}

/// By 1 to 31, as addresses are.
#[inline(always)]
fn shift_a_little([low, high]: [u32; 2], count: u32) -> [u32; 2] {
    [low.wrapping_shl(count), high.wrapping_shl(count) | low.wrapping_shr(count.wrapping_neg())]
}

/// By less than 64.
#[inline(always)]
fn shift_left([low, high]: [u32; 2], count: u32) -> [u32; 2] {
    let carried = low.unbounded_shr(32_u32.wrapping_sub(count)) | low.unbounded_shl(count.wrapping_sub(32));
    [low.unbounded_shl(count), high.unbounded_shl(count) | carried]
}

pub fn next_random(state: u32) -> u32 {
    state << 1 ^ if state >> 31 != 0 { 197 } else { 0 }
}

#[inline(always)]
fn permute_bytes(high: u32, low: u32, selects: u32) -> u32 {
    let bytes = pair(high, low);
    u32::from_le_bytes(selects.to_le_bytes().map(|select| match select {
        0..8 => (bytes >> (8 * select)) as u8,
        // The sign of one of the four halves.
        8..12 => ((bytes >> (16 * (select - 8))) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }))
}

/// Whatever is named `OPERATION_RESULT` or `OPERATION_RESULT_SOURCE`, and has an exact result that wraps or saturates.
fn general(name: &str, variant: Variant) -> Option<Function> {
    let (rest, last) = name.rsplit_once('_')?;
    let source = Integer::named(last)?;
    let wider = rest.rsplit_once('_').and_then(|(operation, result)| Some((operation, Integer::named(result)?)));
    let (operation, mut result) = wider.unwrap_or((rest, source));
    if let Some(scale) = [("sad", 0), ("msad", 0), ("sad_hi", 16)].iter().find(|it| it.0 == operation).map(|it| it.1) {
        result.bits = 32;
        let skips_zeros = operation == "msad";
        return Some(Function::of_lane(move |[a, b, c], _| {
            let sum = i128::from(differences(a, b, source, skips_zeros) << scale) + i128::from(c);
            (if variant.clamps { result.saturate(sum) } else { sum }) as u64
        }));
    }
    if operation == "qsad_pk" || operation == "mqsad_pk" {
        let skips_zeros = operation == "mqsad_pk";
        return Some(Function::of_lane(move |[a, b, c], _| {
            let sum = |index: u64| {
                let sum =
                    i128::from(differences(a >> (8 * index), b, source, skips_zeros) + result.read(c >> (16 * index)));
                u64::from(if variant.clamps { result.saturate(sum) } else { sum } as u16) << (16 * index)
            };
            (0..4).map(sum).sum()
        }));
    }
    let exact: fn(i64, i64, i64) -> i64 = match operation {
        "add" => |a, b, _| a + b,
        "sub" => |a, b, _| a - b,
        "subrev" => |a, b, _| b - a,
        "mul" => |a, b, _| a * b,
        "mul_hi" => |a, b, _| (a * b) >> 32,
        "mad" | "mad_legacy" => |a, b, c| a * b + c,
        "min" => |a, b, _| a.min(b),
        "max" => |a, b, _| a.max(b),
        "min3" => |a, b, c| a.min(b).min(c),
        "max3" => |a, b, c| a.max(b).max(c),
        "med3" => |a, b, c| a.min(b).max(a.max(b).min(c)),
        "minmax" => |a, b, c| a.min(b).max(c),
        "maxmin" => |a, b, c| a.max(b).min(c),
        _ => return None,
    };
    Some(Function::of_lane(move |[a, b, c], _| {
        let value = exact(source.read(a), source.read(b), result.read(c));
        if variant.clamps { result.saturate(value.into()) as u64 } else { value as u64 }
    }))
}

/// Adds to each of two words the distances from four bytes, which start at `first` and at the next, to a reference.
pub fn masked_differences(first: usize, clamps: bool) -> Function {
    const BYTE: Integer = Integer { is_signed: false, bits: 8 };
    Function::of_lane(move |[a, b, c], _| {
        let sum = |index: usize| {
            let distance = differences(a >> (8 * (first + index)), b, BYTE, true) as u32;
            let old = (c >> (32 * index)) as u32;
            if clamps { old.saturating_add(distance) } else { old.wrapping_add(distance) }
        };
        pair(sum(1), sum(0))
    })
}

/// The sum of the distances between the elements of two words.
fn differences(a: u64, b: u64, element: Integer, skips_zeros: bool) -> i64 {
    let pairs = (0..32).step_by(element.bits as usize).map(|at| (element.read(a >> at), element.read(b >> at)));
    pairs.filter(|(_, reference)| !skips_zeros || *reference != 0).map(|(a, b)| (a - b).abs()).sum()
}
