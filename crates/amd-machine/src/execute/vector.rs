//! Vector arithmetic that has no short way: brings the sources into rows, applies the function, and puts the result where it belongs.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::{ErrorKind, Outcome, fault};

use super::{Context, checks};
use crate::arithmetic::{self, Circumstances};
use crate::lanes;
use crate::mode::Mode;
use crate::program::vector::{Alu, Destination, FloatResult, Place, Rest, Source};
use crate::program::{Field, Registers};
use crate::row::{FIRST_REGISTER, Mask, RESULTS, Row, RowId, STAGED, first_lane, has, lanes_of};
use crate::scalars::{EXEC, M0, SCC, STAGED_FLAGS, STAGED_MASK};
use crate::wave::Wave;

/// A result that waits in the machine's own rows.
struct Computed {
    row: RowId,
    to: Destination,
    /// The lanes that take it.
    mask: Mask,
    flags: Mask,
}

/// One operation, or both of a pair.
pub fn run(alus: &[Alu], wave: &mut Wave, context: &Context<'_>) -> Outcome {
    context.vectors.run(
        #[inline(always)]
        |_| {
            let mut results = [None, None];
            for (index, alu) in alus.iter().enumerate() {
                results[index] = Some(compute(alu, wave, RESULTS[index], context)?);
            }
            for (alu, computed) in alus.iter().zip(results.into_iter().flatten()) {
                deliver(alu, wave, computed);
            }
            Ok(())
        },
    )
}

#[inline(always)]
fn compute(alu: &Alu, wave: &mut Wave, result: RowId, context: &Context<'_>) -> Outcome<Computed> {
    let mut mask = if matches!(alu.to, Destination::Scalar(_)) { 1 } else { wave.exec() };
    for (position, source) in alu.sources.iter().enumerate() {
        let mut source = *source;
        if let Place::Row(row) = &mut source.place {
            *row = indexed(alu, position, (*row, source.words), wave, context)?;
            if let (Some(dpp), 0) = (&alu.dpp, position) {
                mask =
                    dpp.enabled & lanes::fetch(wave, *row, STAGED[0], source.words, |lane| dpp.from[lane], dpp.rules);
                *row = STAGED[0];
            }
        }
        stage(source, alu.function.flushes, STAGED[position], wave);
    }
    let mut flags = alu.flag_from.map_or(0, |source| wave.scalars.read(source));
    let mode = wave.mode;
    let rounding = alu.float.map_or(Rounding::NearestEven, |float| mode.rounding(float.format));
    match (&alu.staged, &alu.function.for_lane) {
        (Some(call), for_lane) if for_lane.is_none() || rounding == Rounding::NearestEven => {
            wave.scalars.set(STAGED_MASK, 2, mask);
            wave.scalars.set(STAGED_FLAGS, 2, flags);
            call.run(wave);
            flags = wave.scalars.pair(STAGED_FLAGS);
        }
        (_, Some(for_lane)) => {
            let are_wide = [0, 1, 2].map(|position| alu.sources.get(position).is_some_and(|source| source.words == 2));
            for lane in lanes_of(mask) {
                let values = [0, 1, 2].map(|position| wave.value(STAGED[position], are_wide[position], lane));
                let value = for_lane(values, Circumstances { rounding, mode, flag: has(flags, lane) });
                wave.set_value(result, true, lane, value);
            }
        }
        _ => {}
    }
    if let Some(float) = alu.float {
        finish_floats(alu, float, result, mask, wave);
    }
    let to = match alu.to {
        Destination::Row(row) => Destination::Row(indexed(alu, 3, (row, alu.words), wave, context)?),
        to => to,
    };
    Ok(Computed { row: result, to, mask, flags })
}

/// The row of an operand, with any index from `m0`. The result has the position 3.
fn indexed(
    alu: &Alu,
    position: usize,
    (row, words): (RowId, u8),
    wave: &Wave,
    context: &Context<'_>,
) -> Outcome<RowId> {
    let m0 = u64::from(wave.scalars[M0]);
    let field = match alu.relative {
        Some(fields) => fields[position],
        None => (wave.mode.has(Mode::INDEXES) && has(m0, 12 + position)).then_some(Field { shift: 0, bits: 8 }),
    };
    let Some(field) = field else { return Ok(row) };
    let program = context.launch.program;
    let (first, end) = if row < program.first_accumulator {
        (FIRST_REGISTER, program.first_accumulator)
    } else {
        (program.first_accumulator, program.rows)
    };
    let row = row + ((m0 & field.mask()) >> field.shift) as usize;
    if row + usize::from(words) > end {
        let deed =
            format!("uses vector register {} through m0, but the descriptor declares {}", row - first, end - first);
        return fault(ErrorKind::Bounds, first_lane(wave.exec()), deed);
    }
    checks::arrival(&Registers::of_rows(row, words), position < 3, wave, context).map(|()| row)
}

/// Puts a source in one of the machine's own rows, with its modifiers and the mode applied.
#[inline(always)]
fn stage(source: Source, always_flushes: Option<bool>, spare: RowId, wave: &mut Wave) {
    source.copy(spare, wave.halves(), &mut wave.rows, &wave.scalars);
    if let Some(format) = source.format.filter(|format| always_flushes.unwrap_or(wave.mode.flushes_sources(*format))) {
        flush(format, spare, wave);
    }
}

fn flush(format: Format, row: RowId, wave: &mut Wave) {
    if format == Format::F32 {
        return wave.rows[row].lanes_mut().iter_mut().for_each(|word| *word = Format::F32.flush((*word).into()) as u32);
    }
    for lane in 0..wave.lanes() {
        let value = wave.value(row, format == Format::F64, lane) & u64::MAX >> (64 - format.bits());
        wave.set_value(row, format == Format::F64, lane, format.flush(value));
    }
}

/// Applies the mode, the output modifier and `clamp` to the results in a row.
fn finish_floats(alu: &Alu, float: FloatResult, row: RowId, mask: Mask, wave: &mut Wave) {
    let FloatResult { format, clamps, scale, is_legacy } = float;
    let mode = wave.mode;
    let flushes = alu.function.flushes.unwrap_or(mode.flushes_results(format));
    let scales = scale != 0 && !(is_legacy && (mode.has(Mode::IEEE) || !flushes));
    let saturates = format == Format::F16 && mode.has(Mode::SATURATES);
    let is_wide = format == Format::F64;
    for lane in lanes_of(if scales || clamps || saturates { mask } else { 0 }) {
        let mut value = wave.value(row, is_wide, lane) & u64::MAX >> (64 - format.bits());
        if scales {
            value = format.flush(arithmetic::scale(format, value, scale, mode.rounding(format)));
            value = if format.is_zero(value) { 0 } else { value };
        }
        let was_infinite = |(source, row): (&Source, RowId)| {
            source.format.is_some_and(|it| {
                it.is_infinite(wave.value(row, it == Format::F64, lane) & u64::MAX >> (64 - it.bits()))
            })
        };
        if saturates && format.is_infinite(value) && !alu.sources.iter().zip(STAGED).any(was_infinite) {
            value -= 1;
        }
        if clamps && format.is_nan(value) {
            value = if is_legacy && !mode.has(Mode::DX10_CLAMP) { value } else { 0 };
        } else if clamps {
            value = if format.is_negative(value) { 0 } else { value.min(format.one()) };
        }
        wave.set_value(row, is_wide, lane, value);
    }
    if flushes {
        flush(format, row, wave);
    }
}

#[inline(always)]
fn deliver(alu: &Alu, wave: &mut Wave, Computed { row, to, mask, flags }: Computed) {
    match to {
        Destination::None => {}
        Destination::Row(to) => {
            if let Some(part) = alu.part {
                let old = wave.rows[to];
                place_part(part, &mut wave.rows[row], &old);
            }
            for word in 0..usize::from(alu.words) {
                let (own, registers) = wave.rows.split_at_mut(FIRST_REGISTER);
                registers[to + word - FIRST_REGISTER].take(&own[row + word], mask);
            }
        }
        Destination::Scalar(register) => {
            let is_comparison = register == SCC;
            let word = if is_comparison { flags as u32 & 1 } else { wave.rows[row][0] };
            wave.scalars.set(register, 1, alu.part.map_or(word, |(field, _)| word & field.mask() as u32).into());
        }
    }
    deliver_flags(alu, flags, wave.halves(), wave);
}

/// Moves the low bits of each new word to their part of a register.
#[inline(always)]
pub fn place_part((field, rest): (Field, Rest), new: &mut Row, old: &Row) {
    let kept = if rest == Rest::Kept { !field.mask() as u32 } else { 0 };
    let filled = if rest == Rest::Sign { u32::MAX } else { field.mask() as u32 };
    for (new, old) in new.lanes_mut().iter_mut().zip(old.lanes()) {
        let extended = ((*new << (32 - field.bits)) as i32 >> (32 - field.bits)) as u32;
        *new = extended << field.shift & filled | old & kept;
    }
}

#[inline(always)]
fn deliver_flags(alu: &Alu, flags: Mask, halves: usize, wave: &mut Wave) {
    if let Some(register) = alu.flag_to {
        wave.scalars.set(register, halves as u8, flags);
    }
    if alu.sets_exec {
        wave.scalars.set(EXEC, halves as u8, flags);
    }
}
