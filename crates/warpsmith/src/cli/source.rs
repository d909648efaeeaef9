//! The options for CUDA, HIP and OpenCL source, which every command that compiles takes.

use std::path::{Path, PathBuf};

use warpsmith::{Compiler, Input, Result, SourceLanguage};

use super::{files, notices};

#[derive(clap::Args)]
#[command(next_help_heading = "CUDA, HIP and OpenCL source")]
pub struct Source {
    /// Take the input as source in this language, whatever its name
    #[arg(short = 'x', value_name = "LANGUAGE", value_parser = ["cuda", "hip", "cl"])]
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
    /// The version of C++, such as c++20, or of OpenCL C, such as CL2.0; `-std=c++20` is taken too
    #[arg(long, value_name = "VERSION")]
    std: Option<String>,
    /// To the parser of options, `-std=c++20` is `-s` with the value `td=c++20`.
    #[arg(short = 's', hide = true, value_name = "td=VERSION", value_parser = after_std, conflicts_with = "std")]
    std_as_clang_spells_it: Option<String>,
    /// Allow for source that accesses one piece of memory through pointers to different types
    #[arg(long)]
    no_strict_aliasing: bool,
}

fn after_std(rest: &str) -> Result<String, &'static str> {
    rest.strip_prefix("td=").map(str::to_owned).ok_or("did you mean `-std=VERSION`?")
}

impl Source {
    /// A compiler with these options, and the default of every other.
    pub fn compiler(&self) -> Compiler {
        let mut compiler = Compiler::new().on_notice(notices::deliver).strict_aliasing(!self.no_strict_aliasing);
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
        let standard = self.standard().map(|standard| format!("-std={standard}"));
        let aliasing = self.no_strict_aliasing.then(|| "-fno-strict-aliasing".to_owned());
        folders.chain(definitions).chain(standard).chain(aliasing).collect()
    }

    /// What a file's name or `-x` says that it is source in.
    pub fn language_of(&self, path: &Path) -> Option<SourceLanguage> {
        match self.language.as_deref() {
            None => SourceLanguage::of_path(path),
            Some("hip") => Some(SourceLanguage::Hip),
            Some("cl") => Some(SourceLanguage::OpenCl),
            Some(_) => Some(SourceLanguage::Cuda),
        }
    }

    pub fn read(&self, path: &Path) -> Result<Input> {
        match self.language_of(path) {
            None => files::read(path),
            Some(language) if files::is_standard_stream(path) => {
                Ok(Input::source(language, files::name_of(path), files::read_bytes(path)?))
            }
            Some(language) => Ok(Input::source_from(language, path, files::read_bytes(path)?)),
        }
    }
}
