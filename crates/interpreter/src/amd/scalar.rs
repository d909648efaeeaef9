//! The common integer intrinsics, with a meaning that owes nothing to the table's recipes or to the emulator.

use warpsmith_ir::{MemoryKind, mask, signed};

use crate::memory::kind_at;
use crate::{Call, Datum};

/// Takes the arguments and the number of the lane.
pub type Function = fn([u64; 3], usize) -> u64;

pub fn named(name: &str) -> Option<Function> {
    Some(match name {
        "is.shared" => |[pointer, ..], _| (kind_at(pointer) == MemoryKind::Shared).into(),
        "is.private" => |[pointer, ..], _| (kind_at(pointer) == MemoryKind::Stack).into(),
        "mbcnt.lo" => |[lanes, sum, _], lane| sum + count_below(lanes, lane),
        "mbcnt.hi" => |[lanes, sum, _], lane| sum + count_below(lanes << 32, lane),
        "ubfe" => |[word, start, width], _| word >> (start % 32) & ((1 << (width % 32)) - 1),
        "sbfe" => |[word, start, width], _| match width % 32 {
            0 => 0,
            width => signed((signed(word, 32) >> (start % 32)) as u64, width as u32) as u64,
        },
        "sffbh" => |[word, ..], _| match word as i32 {
            0 | -1 => u64::MAX,
            word => (word ^ word >> 31).leading_zeros().into(),
        },
        "mul.u24" => |[a, b, _], _| (a & mask(24)) * (b & mask(24)),
        "mul.i24" => |[a, b, _], _| (signed(a, 24) * signed(b, 24)) as u64,
        "mulhi.u24" => |[a, b, _], _| ((a & mask(24)) * (b & mask(24))) >> 32,
        "mulhi.i24" => |[a, b, _], _| ((signed(a, 24) * signed(b, 24)) >> 32) as u64,
        "alignbyte" => |[high, low, count], _| (high << 32 | low) >> (8 * (count % 4)),
        "perm" => |[high, low, selectors], _| {
            (0..32).step_by(8).map(|at| chosen_byte(high << 32 | low, selectors >> at & 0xff) << at).sum()
        },
        _ => return None,
    })
}

pub fn evaluate(function: Function, call: &Call<'_>, lane: usize) -> Datum {
    let operands = std::array::from_fn(|at| call.arguments.get(at).map_or(0, Datum::bits));
    Datum::scalar(call.result, function(operands, lane)).spoiled(call.arguments.iter().find_map(Datum::flaw))
}

fn count_below(lanes: u64, lane: usize) -> u64 {
    (lanes & ((1 << lane) - 1)).count_ones().into()
}

fn chosen_byte(bytes: u64, selector: u64) -> u64 {
    match selector {
        0..8 => bytes >> (8 * selector) & 0xff,
        8..12 => 0xff * (bytes >> (16 * (selector - 8) + 15) & 1),
        12 => 0,
        _ => 0xff,
    }
}
