//! What a function's attributes say of subnormal floats.

use warpsmith_base::{Diagnostic, Result};

/// Only `f32` instructions have a mode that flushes, so only what holds for them counts.
#[derive(Clone, Debug, Default)]
pub struct SubnormalModes {
    of_all_types: Option<Mode>,
    of_f32: Option<Mode>,
}

#[derive(Clone, Debug)]
enum Mode {
    Keep,
    Flush,
    /// As it was spelt.
    Unsupported(String),
}

impl Mode {
    /// One word, or one for results and one for operands. Results may always be kept, but operands must be treated as the
    /// second word says, and `.ftz` flushes both.
    fn of(text: &str, separator: char) -> Mode {
        let (results, operands) = text.split_once(separator).unwrap_or((text, text));
        let preserves_sign = |word: &str| matches!(word.trim(), "preserve-sign" | "preservesign");
        match operands.trim() {
            "ieee" | "dynamic" => Mode::Keep,
            "" if results.trim().is_empty() => Mode::Keep,
            _ if preserves_sign(results) && preserves_sign(operands) => Mode::Flush,
            _ => Mode::Unsupported(text.trim().to_owned()),
        }
    }
}

impl SubnormalModes {
    /// Takes note of `"key"="value"`, if it is about subnormals.
    pub fn add_string(&mut self, key: &str, value: &str) {
        match key {
            "denormal-fp-math" => self.of_all_types = Some(Mode::of(value, ',')),
            "denormal-fp-math-f32" => self.of_f32 = Some(Mode::of(value, ',')),
            "nvptx-f32ftz" if value == "true" => self.of_f32 = Some(Mode::Flush),
            _ => {}
        }
    }

    /// Takes note of what stands between the brackets of `denormal_fpenv(ieee, float: preservesign|ieee)`.
    pub fn add_environment(&mut self, modes: &str) {
        for mode in modes.split(',') {
            match mode.split_once(':') {
                Some((_, mode)) => self.of_f32 = Some(Mode::of(mode, '|')),
                None => self.of_all_types = Some(Mode::of(mode, '|')),
            }
        }
    }

    /// Whether a function with all these sets of attributes flushes.
    pub fn flushes<'a>(sets: impl Iterator<Item = &'a SubnormalModes> + Clone) -> Result<bool> {
        let of_f32 = sets.clone().filter_map(|set| set.of_f32.as_ref()).last();
        match of_f32.or(sets.filter_map(|set| set.of_all_types.as_ref()).last()) {
            None | Some(Mode::Keep) => Ok(false),
            Some(Mode::Flush) => Ok(true),
            Some(Mode::Unsupported(mode)) => Err(Diagnostic::new(format!("this GPU has no denormal mode \"{mode}\""))
                .with_help("its modes are \"ieee\" and \"preserve-sign\", each for results and operands alike")),
        }
    }
}
