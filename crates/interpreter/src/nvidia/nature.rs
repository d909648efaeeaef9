//! What the opcodes of a fragment of PTX say about how to run it.

use warpsmith_base::float::Format;
use warpsmith_base::{Diagnostic, Result};

use crate::choices::Accuracy;

pub struct Nature {
    /// Its lanes wait for each other.
    pub is_collective: bool,
    /// It looks at memory that another thread may be changing.
    pub polls: bool,
    /// Each result depends on every argument, and on nothing else.
    pub is_plain: bool,
    /// With the format that results of an integer type hold, if that is known.
    pub approximation: Option<(Accuracy, Option<Format>)>,
}

impl Nature {
    /// Fails for what cannot be run for one warp on its own.
    pub fn of(text: &str) -> Result<Nature> {
        let opcodes: Vec<Vec<&str>> =
            text.split(|letter| !is_in_word(letter)).map(|word| word.split('.').collect()).collect();
        let starts = |names: &[&str]| opcodes.iter().any(|parts| names.contains(&parts[0]));
        let has = |names: &[&str]| opcodes.iter().any(|parts| parts[1..].iter().any(|part| names.contains(part)));
        let is_barrier = |parts: &Vec<&str>| matches!(parts[..], ["bar" | "barrier", next, ..] if next != "warp");
        if opcodes.iter().any(is_barrier) || has(&["const", "param"]) {
            let why = "it holds a barrier among other instructions, or uses the constant or the parameter space";
            return Err(Diagnostic::new(why));
        }
        if starts(&["wgmma", "tcgen05"]) {
            return Err(Diagnostic::new("it is the work of a whole warpgroup, or uses tensor memory"));
        }
        let is_collective = has(&["sync"]) || starts(&["shfl", "vote", "activemask"]);
        let is_one_statement = text.matches(';').count() <= 1;
        Ok(Nature {
            is_collective,
            polls: starts(&["atom", "red", "mbarrier"]) || has(&["volatile", "relaxed", "acquire", "release"]),
            is_plain: !is_collective && !text.contains(['@', '[']),
            approximation: opcodes.iter().find_map(|parts| approximation(parts, is_one_statement)),
        })
    }
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "%._$".contains(letter)
}

/// How far a GPU's result for this opcode may be from the machine's, if at all.
fn approximation(parts: &[&str], is_alone: bool) -> Option<(Accuracy, Option<Format>)> {
    let format = parts.iter().find_map(|part| match part.trim_end_matches("x2") {
        "f16" => Some(Format::F16),
        "bf16" => Some(Format::BF16),
        "f32" => Some(Format::F32),
        "f64" => Some(Format::F64),
        _ => None,
    })?;
    let accuracy = match parts {
        // These give only the upper word.
        [_, "approx", "ftz", "f64"] => Accuracy::ulps(2f64.powi(33)),
        [_, "approx" | "full", ..] | ["mma", ..] | ["wmma", "mma", ..] => Accuracy::of_instruction(parts[0], format),
        _ => return None,
    };
    Some((accuracy, is_alone.then_some(format)))
}
