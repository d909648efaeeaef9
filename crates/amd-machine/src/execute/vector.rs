//! Vector arithmetic: brings the sources into rows, applies the function, and puts the result where it belongs.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::{ErrorKind, Outcome, Vectors, fault};

use super::{Context, checks, lanes};
use crate::arithmetic::{self, Circumstances, Places};
use crate::mode::Mode;
use crate::program::scalar::{M0, SCC};
use crate::program::vector::{Alu, Destination, FloatResult, Place, Rest, Source};
use crate::program::{Field, Registers};
use crate::row::{
    FIRST_REGISTER, FLAG, Mask, RESULTS, Row, RowId, STAGED, blend, first_lane, gather, half_of, has, lanes_of, spread,
};
use crate::wave::Wave;

/// A result that waits in the machine's own rows.
struct Computed {
    row: RowId,
    to: Destination,
    /// The lanes that take it.
    mask: Mask,
}

#[inline(always)]
pub fn run(alu: &Alu, wave: &mut Wave, context: &Context<'_>, vectors: Vectors) -> Outcome {
    if !is_plain(alu, wave) {
        return run_modified(alu, wave, context);
    }
    let mask = wave.exec();
    match alu.to {
        Destination::Row(row) if mask == wave.all => {
            compute_plainly(alu, wave, row, vectors);
            deliver_flag(alu, wave, mask);
        }
        to => {
            compute_plainly(alu, wave, RESULTS[0], vectors);
            deliver(alu, wave, Computed { row: RESULTS[0], to, mask });
        }
    }
    Ok(())
}

#[inline(always)]
pub fn run_pair(pair: &[Alu; 2], wave: &mut Wave, context: &Context<'_>, vectors: Vectors) -> Outcome {
    if !pair.iter().all(|alu| is_plain(alu, wave)) {
        return run_modified_pair(pair, wave, context);
    }
    for (alu, row) in pair.iter().zip(RESULTS) {
        compute_plainly(alu, wave, row, vectors);
    }
    for (alu, row) in pair.iter().zip(RESULTS) {
        deliver(alu, wave, Computed { row, to: alu.to, mask: wave.exec() });
    }
    Ok(())
}

#[inline(never)]
fn run_modified(alu: &Alu, wave: &mut Wave, context: &Context<'_>) -> Outcome {
    let computed = compute(alu, wave, RESULTS[0], context)?;
    deliver(alu, wave, computed);
    Ok(())
}

#[inline(never)]
fn run_modified_pair([x, y]: &[Alu; 2], wave: &mut Wave, context: &Context<'_>) -> Outcome {
    let first = compute(x, wave, RESULTS[0], context)?;
    let second = compute(y, wave, RESULTS[1], context)?;
    deliver(x, wave, first);
    deliver(y, wave, second);
    Ok(())
}

#[inline(always)]
fn is_plain(alu: &Alu, wave: &Wave) -> bool {
    alu.plain_in.is_some_and(|bits| wave.mode.is_usual_in(bits))
}

#[inline(always)]
fn compute_plainly(alu: &Alu, wave: &mut Wave, result: RowId, vectors: Vectors) {
    let mut sources = STAGED;
    for (row, source) in sources.iter_mut().zip(&alu.sources) {
        *row = in_rows(source.place, source.words, *row, wave);
    }
    stage_flag(alu, wave);
    if let Some(for_rows) = &alu.function.for_rows {
        let places = Places { sources, result, halves: wave.halves(), vectors };
        for_rows(&mut wave.rows, &places);
    }
}

/// A vector's own row, or else `spare`, filled with the scalar.
#[inline(always)]
fn in_rows(place: Place, words: u8, spare: RowId, wave: &mut Wave) -> RowId {
    let value = match place {
        Place::Row(row) => return row,
        Place::Scalar(source) => wave.scalar(source),
    };
    let halves = wave.halves();
    wave.rows[spare].fill(value as u32, halves);
    if words == 2 {
        wave.rows[spare + 1].fill((value >> 32) as u32, halves);
    }
    spare
}

#[inline(always)]
fn stage_flag(alu: &Alu, wave: &mut Wave) {
    if let Some(source) = alu.flag_from {
        let mask = wave.scalar(source);
        for half in 0..wave.halves() {
            wave.rows[FLAG].0[half] = spread(half_of(mask, half));
        }
    }
}

fn compute(alu: &Alu, wave: &mut Wave, result: RowId, context: &Context<'_>) -> Outcome<Computed> {
    let mut mask = if matches!(alu.to, Destination::Scalar(_)) { 1 } else { wave.exec() };
    let mut sources = STAGED;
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
        sources[position] = stage(source, alu.function.flushes, STAGED[position], wave);
    }
    stage_flag(alu, wave);
    let mode = wave.mode;
    let rounding = alu.float.map_or(Rounding::NearestEven, |float| mode.rounding(float.format));
    match (&alu.function.for_rows, &alu.function.for_lane) {
        (Some(for_rows), for_lane) if for_lane.is_none() || rounding == Rounding::NearestEven => {
            let places = Places { sources, result, halves: wave.halves(), vectors: context.vectors };
            for_rows(&mut wave.rows, &places);
        }
        (_, Some(for_lane)) => {
            let are_wide = [0, 1, 2].map(|position| alu.sources.get(position).is_some_and(|source| source.words == 2));
            for lane in lanes_of(mask) {
                let values = [0, 1, 2].map(|position| wave.value(sources[position], are_wide[position], lane));
                let value = for_lane(values, Circumstances { rounding, mode, flag: wave.rows[FLAG][lane] != 0, lane });
                wave.set_value(result, true, lane, value);
            }
        }
        _ => {}
    }
    if let Some(float) = alu.float {
        finish_floats(alu, float, (result, sources), mask, wave);
    }
    let to = match alu.to {
        Destination::Row(row) => Destination::Row(indexed(alu, 3, (row, alu.words), wave, context)?),
        to => to,
    };
    Ok(Computed { row: result, to, mask })
}

/// The row of an operand, with any index from `m0`. The result has the position 3.
fn indexed(
    alu: &Alu,
    position: usize,
    (row, words): (RowId, u8),
    wave: &Wave,
    context: &Context<'_>,
) -> Outcome<RowId> {
    let m0 = u64::from(wave.scalars[usize::from(M0)]);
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

/// The row that holds a source with its modifiers applied.
fn stage(source: Source, always_flushes: Option<bool>, spare: RowId, wave: &mut Wave) -> RowId {
    let row = in_rows(source.place, source.words, spare, wave);
    let flushed = source.format.filter(|format| always_flushes.unwrap_or(wave.mode.flushes_sources(*format)));
    if !source.is_modified() && flushed.is_none() {
        return row;
    }
    let last = usize::from(source.words) - 1;
    wave.rows.copy_within(row..=row + last, spare);
    let (up, down, is_signed) =
        source.field.map_or((0, 0, false), |(it, sign)| (32 - it.shift - it.bits, 32 - it.bits, sign));
    let lanes = wave.lanes();
    for word in &mut wave.rows[spare + last].lanes_mut()[..lanes] {
        let field = if is_signed { ((*word << up) as i32 >> down) as u32 } else { *word << up >> down };
        *word = field & !source.cleared ^ source.flipped;
    }
    flushed.into_iter().for_each(|format| flush(format, spare, wave));
    spare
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
fn finish_floats(alu: &Alu, float: FloatResult, (row, sources): (RowId, [RowId; 3]), mask: Mask, wave: &mut Wave) {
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
        if saturates && format.is_infinite(value) && !alu.sources.iter().zip(sources).any(was_infinite) {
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
fn deliver(alu: &Alu, wave: &mut Wave, Computed { row, to, mask }: Computed) {
    match to {
        Destination::None => {}
        Destination::Row(to) => {
            if let Some(part) = alu.part {
                let old = wave.rows[to];
                place_part(part, &mut wave.rows[row], &old);
            }
            for word in 0..usize::from(alu.words) {
                for half in 0..wave.halves() {
                    let new = wave.rows[row + word].0[half];
                    blend(&mut wave.rows[to + word].0[half], &new, half_of(mask, half));
                }
            }
        }
        Destination::Scalar(register) => {
            let is_comparison = register == SCC;
            let word = if is_comparison { wave.rows[FLAG][0] & 1 } else { wave.rows[row][0] };
            wave.set_scalar(register, 1, alu.part.map_or(word, |(field, _)| word & field.mask() as u32).into());
        }
    }
    deliver_flag(alu, wave, mask);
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
fn deliver_flag(alu: &Alu, wave: &mut Wave, mask: Mask) {
    if alu.flag_to != [None; 2] {
        let [low, high] = &wave.rows[FLAG].0;
        let flags = (u64::from(gather(low)) | u64::from(gather(high)) << 32) & mask;
        alu.flag_to.into_iter().flatten().for_each(|register| wave.set_mask(register, flags));
    }
}
