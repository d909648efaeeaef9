//! Decides when a kernel is translated, and keeps its translations.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use warpsmith_device::{Error, ErrorKind, Launch, Vectors, Watch};

use super::form::preset_bit;
use super::lower::PresetValues;
use super::translation::Translation;
use crate::program::{Preset, Verified};
use crate::row::Row;

/// What translating costs, in the executor's instructions: once, and for each instruction of the program. A kernel is
/// translated when it has run that many, or is expected to.
const COST_TO_START: usize = 30_000;
const COST_PER_INSTRUCTION: usize = 1_500;
/// A launch uses a translation only once it has run so many instructions, since its warps have to be set up for that.
const COST_TO_USE: usize = 2_000;
/// The executor keeps a larger program.
const MAX_INSTRUCTIONS: usize = 1 << 16;
/// For each kernel. The one that was used longest ago makes way.
const MAX_TRANSLATIONS: usize = 8;

/// When the machine translates kernels to the host's code. It can on x86-64 with AVX2, FMA and BMI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jit {
    Never,
    #[default]
    WhereItPays,
    Always,
}

impl Jit {
    /// As `WARPSMITH_JIT` says.
    pub fn from_environment() -> Result<Jit, Error> {
        match &*std::env::var_os("WARPSMITH_JIT").unwrap_or_default().to_string_lossy() {
            "never" => Ok(Jit::Never),
            "auto" | "" => Ok(Jit::WhereItPays),
            "always" => Ok(Jit::Always),
            other => {
                let message = format!("WARPSMITH_JIT is `{other}`, but has to be `never`, `auto` or `always`");
                Err(Error::new(ErrorKind::Request, message))
            }
        }
    }

    /// Whether this processor could run a translation.
    pub fn suits_host() -> bool {
        #[cfg(all(target_arch = "x86_64", unix))]
        let has_the_rest = is_x86_feature_detected!("bmi1");
        #[cfg(not(all(target_arch = "x86_64", unix)))]
        let has_the_rest = false;
        has_the_rest && Vectors::detect().has_avx2()
    }
}

struct Entry {
    block: [u32; 3],
    /// The values of the presets that it assumes.
    presets: Vec<(Preset, u32)>,
    translation: Arc<Translation>,
}

#[derive(Default)]
struct Translations {
    /// The latest to be used comes last.
    entries: Vec<Entry>,
    /// Whether translating has failed, as it would again.
    has_failed: bool,
}

/// Of one program.
#[derive(Default)]
pub struct Cache {
    /// How many instructions the executor has run since the last translation.
    heat: AtomicUsize,
    /// Nobody waits for this lock. So other threads go on while one translates, and so does the child of a `fork`.
    translations: Mutex<Translations>,
}

impl Cache {
    pub fn has_translations(&self) -> bool {
        self.translations.try_lock().is_ok_and(|translations| !translations.entries.is_empty())
    }
}

/// The translation that one launch uses, once it has one.
pub struct LaunchJit<'a> {
    cache: &'a Cache,
    policy: Jit,
    /// How many instructions the executor has run for this launch.
    heat: AtomicUsize,
    /// It holds none once it is clear that there will be none.
    translation: OnceLock<Option<Arc<Translation>>>,
}

impl<'a> LaunchJit<'a> {
    pub fn new(cache: &'a Cache, policy: Jit, launch: &Launch) -> LaunchJit<'a> {
        let policy = if launch.watch == Watch::Nothing && Jit::suits_host() { policy } else { Jit::Never };
        LaunchJit { cache, policy, heat: AtomicUsize::new(0), translation: OnceLock::new() }
    }

    /// The one that a warp should enter.
    #[inline(always)]
    pub fn usable(&self) -> Option<&Translation> {
        self.chosen().filter(|translation| translation.pays() || self.policy == Jit::Always)
    }

    /// The one that warps may have entered.
    #[inline(always)]
    pub fn chosen(&self) -> Option<&Translation> {
        self.translation.get()?.as_deref()
    }

    /// Whether the launch has a translation that pays, or may yet get one.
    pub fn is_possible(&self) -> bool {
        self.is_undecided() || self.usable().is_some()
    }

    #[inline(always)]
    pub fn is_undecided(&self) -> bool {
        self.policy != Jit::Never && self.translation.get().is_none()
    }

    /// Notes that the executor has run some instructions, and that the whole launch should take `forecast` times as many
    /// as it has so far. `row` gives a preset in a warp of the first block.
    pub fn warm(
        &self,
        instructions: usize,
        forecast: usize,
        program: &Verified,
        launch: &Launch,
        row: &dyn Fn(Preset, usize) -> Row,
    ) {
        let size = program.mentions().positions();
        let is_forced = self.policy == Jit::Always;
        let so_far = self.heat.fetch_add(instructions, Relaxed) + instructions;
        let expected = so_far.saturating_mul(forecast);
        let heat = (self.cache.heat.fetch_add(instructions, Relaxed) + instructions).saturating_add(expected - so_far);
        if expected < COST_TO_USE && !is_forced {
            return;
        }
        let Ok(mut translations) = self.cache.translations.try_lock() else { return };
        let Translations { entries, has_failed } = &mut *translations;
        let suits = |entry: &Entry| {
            entry.block == launch.block && entry.presets.iter().all(|(preset, word)| row(*preset, 0).0[0] == *word)
        };
        let entry = match entries.iter().position(suits) {
            Some(index) => entries.remove(index),
            None if *has_failed || size > MAX_INSTRUCTIONS => return drop(self.translation.set(None)),
            None if heat < COST_TO_START + COST_PER_INSTRUCTION * size && !is_forced => return,
            None => {
                let values = PresetValues { threads_per_block: launch.threads_per_block() as usize, row };
                let translation = Translation::new(program, &values);
                *has_failed = translation.is_none();
                let Some(translation) = translation else { return drop(self.translation.set(None)) };
                self.cache.heat.store(0, Relaxed);
                let presets = program.presets.iter().enumerate().filter(|(index, (_, preset))| {
                    translation.assumed & preset_bit(*index) != 0 && !preset.differs_between_blocks()
                });
                let presets = presets.map(|(_, &(_, preset))| (preset, row(preset, 0).0[0])).collect();
                Entry { block: launch.block, presets, translation: Arc::new(translation) }
            }
        };
        _ = self.translation.set(Some(Arc::clone(&entry.translation)));
        entries.push(entry);
        entries.drain(..entries.len().saturating_sub(MAX_TRANSLATIONS));
    }
}
