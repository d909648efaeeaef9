//! libNVVM's options, as the compiler's.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_compiler::{Arithmetic, Options};

/// What libNVVM 12 compiles for when nothing says otherwise.
const DEFAULT_ARCH: &str = "compute_52";
pub const GEN_LTO: &str = "-gen-lto";

pub fn parse(words: &[String]) -> Result<Options> {
    let arithmetic = Arithmetic { contract: Some(true), precise_division: Some(true), precise_sqrt: Some(true) };
    let sanitize = warpsmith_ffi::environment::sanitizes().map_err(Diagnostic::new)?;
    let mut options = Options {
        arch: DEFAULT_ARCH.parse().ok(),
        arithmetic,
        sanitize,
        describes_inlining: true,
        ..Options::default()
    };
    words.iter().try_for_each(|word| apply(word, &mut options))?;
    // libNVVM heeds `-ptx-version-target` only from Blackwell on.
    options.version = options.version.filter(|_| options.arch.is_some_and(|arch| arch.sm() >= 100));
    Ok(options)
}

fn apply(word: &str, options: &mut Options) -> Result<()> {
    let refusal = |why: &str| Diagnostic::new(format!("`{word}` is an unsupported option")).with_help(why);
    let (name, value) = word.split_once('=').unwrap_or((word, ""));
    let switch = || match value {
        "0" | "1" => Ok(value == "1"),
        _ => Err(refusal("its value is 0 or 1")),
    };
    match name {
        "-arch" if value.starts_with("compute_") => {
            options.arch = Some(value.parse().map_err(|error| refusal(&format!("{error}")))?);
        }
        "-arch" => return Err(refusal("an architecture is written as compute_80")),
        "-opt" => {
            options.level = value.parse().ok().filter(|level| *level <= 3).ok_or_else(|| refusal("it is 0 to 3"))?;
        }
        "-ptx-version-target" => {
            options.version = Some(value.parse().map_err(|error| refusal(&format!("{error}")))?);
        }
        "-ftz" => options.flush_subnormals = switch()?,
        "-fma" => options.arithmetic.contract = Some(switch()?),
        "-prec-div" => options.arithmetic.precise_division = Some(switch()?),
        "-prec-sqrt" => options.arithmetic.precise_sqrt = Some(switch()?),
        // A module's line table is always kept, and there is no more to give a debugger.
        "-g" | "-generate-line-info" if value.is_empty() => {}
        // These tune the code or the compiler, and change no result.
        "-jump-table-density" | "-maxreg" | "-split-compile" if value.parse::<u16>().is_ok() => {}
        "-nvvm-latest" if word == name => {}
        "-Ofast-compile" if matches!(value, "0" | "min" | "mid" | "max") => {}
        // The PTX is the same, and is only wrapped.
        GEN_LTO if word == name => {}
        _ => return Err(refusal("the options are -arch, -opt, -g, -ftz, -fma, -prec-div and -prec-sqrt")),
    }
    Ok(())
}
