//! Where translated code finds each preset.

use crate::jit::form::{Facts, Known, Pattern, Patterns, preset_bit};
use crate::program::{Preset, Program};
use crate::row::{LANES, Row};

/// Of the launch that is translated.
pub struct PresetValues<'a> {
    pub threads_per_block: usize,
    /// In the warp of the first block that has this index.
    pub row: &'a dyn Fn(Preset, usize) -> Row,
}

#[derive(Clone, Copy)]
pub enum Source {
    /// It is the same throughout the launch.
    Workspace(Facts),
    /// It is affine, and has a cell.
    Cell(Pattern, Facts),
    Row,
}

pub fn sources(program: &Program, values: &PresetValues<'_>, patterns: &mut Patterns) -> Vec<Source> {
    let source = |(index, &(_, preset)): (usize, &(u32, Preset))| match preset {
        _ if preset.differs_between_blocks() => Source::Cell(Pattern::UNIFORM, Facts::default()),
        Preset::Thread(_) | Preset::Lane | Preset::Warp | Preset::LaneMask(_) => of_thread(preset, values, patterns),
        _ => {
            let value = (values.row)(preset, 0).0[0].into();
            Source::Workspace(match preset {
                Preset::Constant(_) | Preset::BlockSize(_) => Facts::of_literal(value),
                _ => Facts { zeros: 0, known: Some(Known { value, presets: preset_bit(index) }) },
            })
        }
    };
    program.presets.iter().enumerate().map(source).collect()
}

/// It is affine if every warp has the pattern of the first.
fn of_thread(preset: Preset, values: &PresetValues<'_>, patterns: &mut Patterns) -> Source {
    let first = (values.row)(preset, 0).0;
    let mut facts = Facts::of_literal(first[0].into());
    for (warp, start) in (0..values.threads_per_block).step_by(LANES).enumerate().skip(1) {
        let own = (values.row)(preset, warp).0;
        let lanes = (values.threads_per_block - start).min(LANES);
        if (0..lanes).any(|lane| own[lane].wrapping_sub(own[0]) != first[lane].wrapping_sub(first[0])) {
            return Source::Row;
        }
        facts = facts.join(Facts::of_literal(own[0].into()));
    }
    Source::Cell(patterns.of(&first.map(u64::from), false), facts)
}
