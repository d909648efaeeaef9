//! The options for CUDA source, which every command that compiles takes.

use std::path::{Path, PathBuf};

use warpsmith::{Compiler, Input, Result};

use super::{files, notices};

#[derive(clap::Args)]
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
    /// A compiler with these options, and the default of every other.
    pub fn compiler(&self) -> Compiler {
        let mut compiler = Compiler::new().on_notice(notices::deliver);
        compiler = self.clang().into_iter().fold(compiler, Compiler::clang);
        compiler = self.include.iter().fold(compiler, Compiler::include_folder);
        compiler = self.define.iter().map(String::as_str).fold(compiler, Compiler::define);
        self.standard().into_iter().fold(compiler, Compiler::cpp_standard)
    }

    pub fn clang(&self) -> Option<&std::ffi::OsString> {
        self.clang.as_ref().filter(|program| !program.is_empty())
    }

    fn standard(&self) -> Option<&str> {
        self.std.as_deref().or(self.std_as_clang_spells_it.as_deref())
    }

    /// The same options, as clang takes them.
    #[cfg(target_os = "linux")]
    pub fn source_flags(&self) -> Vec<String> {
        let folders = self.include.iter().map(|folder| format!("-I{}", Path::new(".").join(folder).display()));
        let definitions = self.define.iter().map(|definition| format!("-D{definition}"));
        folders.chain(definitions).chain(self.standard().map(|standard| format!("-std={standard}"))).collect()
    }

    pub fn is_source(&self, path: &Path) -> bool {
        self.language.is_some() || path.extension().is_some_and(|extension| extension == "cu")
    }

    /// Reads a file, which is CUDA source if its name or `-x` says so.
    pub fn read(&self, path: &Path) -> Result<Input> {
        if !self.is_source(path) {
            files::read(path)
        } else if files::is_standard_stream(path) {
            Ok(Input::cuda(files::name_of(path), files::read_bytes(path)?))
        } else {
            Ok(Input::cuda_from(path, files::read_bytes(path)?))
        }
    }
}
