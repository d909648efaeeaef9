//! nvJitLink's options.

use warpsmith_ptx::Arch;

use super::status::Status;

/// These tune the code or the linker. The rules of arithmetic were settled when each input was compiled.
#[rustfmt::skip]
const WITHOUT_EFFECT: [&str; 24] = [
    "-O0", "-O1", "-O2", "-O3", "-Ofc", "-Xnvvm", "-Xptxas", "-device-stack-protector", "-fma", "-ftz", "-g",
    "-jump-table-density", "-kernels-used", "-lineinfo", "-no-cache", "-nvvm-latest", "-optimize-unused-variables",
    "-prec-div", "-prec-sqrt", "-split-compile", "-split-compile-extended", "-time", "-variables-used", "-verbose",
];

pub struct Options {
    pub arch: Arch,
    pub max_registers: Option<u32>,
    pub takes_lto_ir: bool,
    /// Not where a later link may still replace a weak function.
    pub inlines: bool,
    /// Whether the result may still lack definitions.
    pub is_relocatable: bool,
}

impl Options {
    pub fn parse(words: &[String]) -> Result<Options, (Status, String)> {
        let mut arch = None;
        let mut max_registers = None;
        for word in words {
            let refusal = |status| (status, format!("`{word}` is an unsupported option"));
            match word.split_once('=').unwrap_or((word, "")) {
                ("-arch", name) => arch = Some(name.parse().map_err(|_| refusal(Status::UnrecognizedArch))?),
                ("-maxrregcount", count) => {
                    max_registers = Some(count.parse().map_err(|_| refusal(Status::UnrecognizedOption))?);
                }
                ("-lto" | "-ptx" | "-r", "") => {}
                (name, _) if WITHOUT_EFFECT.contains(&name) => {}
                _ => return Err(refusal(Status::UnrecognizedOption)),
            }
        }
        let has = |flag| words.iter().any(|word| word == flag);
        if has("-ptx") && !has("-lto") {
            return Err((Status::IncompatibleOptions, "`-ptx` needs `-lto`".to_owned()));
        }
        Ok(Options {
            arch: arch.ok_or_else(|| (Status::MissingArch, "there is no `-arch=sm_NN`".to_owned()))?,
            max_registers: max_registers.filter(|count| *count != 0),
            takes_lto_ir: has("-lto"),
            inlines: has("-lto") && !has("-r"),
            // PTX is linked again before it runs, perhaps with what it lacks.
            is_relocatable: has("-r") || has("-ptx"),
        })
    }
}
