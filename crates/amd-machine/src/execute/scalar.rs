//! Scalar registers by index, and the state that is no operand.

use warpsmith_device::{ErrorKind, Outcome, fault};

use super::Context;
use crate::mode::Mode;
use crate::program::{Field, State};
use crate::row::first_lane;
use crate::scalars::{HIDDEN_FLAT_SCRATCH, M0, ScalarId, ScalarSource};
use crate::wave::Wave;

pub fn move_relative(
    wave: &mut Wave,
    (from, to): (ScalarSource, ScalarId),
    words: u8,
    shifts: [Option<u32>; 2],
    limit: u8,
) -> Outcome {
    let m0 = u64::from(wave.scalars[M0]);
    let is_shared = shifts.iter().all(Option::is_some);
    let moved = |register: ScalarId, shift: Option<u32>| {
        let Some(shift) = shift else { return Ok(register) };
        let number = u64::from(register) + if is_shared { m0 >> shift & 0x3ff } else { m0 };
        if number + u64::from(words) <= limit.into() {
            return Ok(number as ScalarId);
        }
        let deed = format!("uses s{number} through m0, but the descriptor's registers end at s{}", limit - 1);
        fault(ErrorKind::Bounds, first_lane(wave.exec()), deed)
    };
    let value = wave.scalars.read(ScalarSource { register: moved(from.register, shifts[0])?, ..from });
    wave.scalars.set(moved(to, shifts[1])?, words, value);
    Ok(())
}

pub fn state(state: State, wave: &Wave, context: &Context<'_>) -> u64 {
    match state {
        State::Mode => wave.mode.0.into(),
        State::FlatScratch(half) => wave.scalars[HIDDEN_FLAT_SCRATCH + half].into(),
        State::Clock(period) => context.launch.course.started.elapsed().as_nanos() as u64 / period,
        State::Constant(value) => value,
    }
}

pub fn set_state(state: State, field: Field, value: u64, wave: &mut Wave) -> Outcome {
    let changed = |old: u32| old & !field.mask() as u32 | (value << field.shift & field.mask()) as u32;
    match state {
        // Each minimum and maximum was decoded for the descriptor's mode.
        State::Mode if (changed(wave.mode.0) ^ wave.mode.0) & Mode::IEEE != 0 => {
            return fault(
                ErrorKind::Trap,
                first_lane(wave.exec()),
                "changes the IEEE mode, which the machine cannot do",
            );
        }
        State::Mode => wave.mode.0 = changed(wave.mode.0),
        State::FlatScratch(half) => {
            let word = &mut wave.scalars[HIDDEN_FLAT_SCRATCH + half];
            *word = changed(*word);
        }
        State::Clock(_) | State::Constant(_) => {}
    }
    Ok(())
}
