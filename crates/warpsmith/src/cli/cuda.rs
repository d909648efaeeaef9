//! The options for CUDA source, which every command that compiles takes.

use std::path::{Path, PathBuf};

use warpsmith_base::{Result, SourceId, Sources};
use warpsmith_compiler::{Clang, Options};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "CUDA source")]
pub struct Cuda {
    /// Take the input as CUDA source, whatever its name
    #[arg(short = 'x', value_name = "LANGUAGE", value_parser = ["cuda"])]
    language: Option<String>,
    /// The clang that parses it [default: clang, else the newest clang-NN]
    #[arg(long, value_name = "PROGRAM", env = "CLANG")]
    clang: Option<std::ffi::OsString>,
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    define: Vec<String>,
    /// The version of C++, such as c++20; `-std=c++20` is taken too
    #[arg(long, value_name = "VERSION")]
    std: Option<String>,
    /// To the parser of options, `-std=c++20` is `-s` with the value `td=c++20`.
    #[arg(short = 's', hide = true, value_name = "td=VERSION", value_parser = after_std, conflicts_with = "std")]
    std_as_clang_spells_it: Option<String>,
}

fn after_std(rest: &str) -> Result<String, &'static str> {
    rest.strip_prefix("td=").map(str::to_owned).ok_or("did you mean `-std=VERSION`?")
}

impl Cuda {
    /// The input itself, or if it is CUDA source the IR that clang makes of it.
    pub fn parsed(
        &self,
        sources: &mut Sources,
        (input, path): (SourceId, &Path),
        options: &Options,
        has_libraries: bool,
    ) -> Result<SourceId> {
        if self.language.is_none() && path.extension().is_none_or(|extension| extension != "cu") {
            return Ok(input);
        }
        let clang = Clang {
            program: self.clang.as_ref().filter(|program| !program.is_empty()).map(PathBuf::from),
            include_folders: self.include.clone(),
            definitions: self.define.clone(),
            standard: self.std.clone().or_else(|| self.std_as_clang_spells_it.clone()),
            has_libraries,
        };
        let source = sources.get(input);
        let (parsed, name) = (clang.parse(source, path, options)?, source.name.to_owned());
        super::streams::complain(&parsed.warnings);
        Ok(sources.add(name, parsed.bitcode)?.id)
    }
}
