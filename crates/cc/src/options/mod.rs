//! nvcc's command line, parsed.

mod table;
mod words;

use std::path::{Path, PathBuf};

pub use table::help;
use table::{Action, OPTIONS, Spec};
use warpsmith_base::nearest;
use warpsmith_compiler::Arithmetic;
use words::Words;
pub use words::items;

use crate::{Error, Result};

/// How far a build goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Preprocess,
    Dependencies,
    Ptx,
    /// C++ with the device code in it.
    Cpp,
    Cubin,
    Fatbin,
    Object,
    DeviceLink,
    Archive,
    #[default]
    Link,
    Run,
}

/// What is asked for in place of a build.
#[derive(Clone, Copy, Debug)]
pub enum Question {
    Help,
    Version,
    /// The GPUs, each after this prefix.
    Gpus(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Cuda,
    Ptx,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runtime {
    #[default]
    Static,
    Shared,
    None,
}

/// Options for `make`'s rules.
#[derive(Debug, Default)]
pub struct Rules {
    /// Whether they are written beside the output, as by `-MD`.
    pub with_compile: bool,
    pub omits_system_headers: bool,
    /// Whether each header gets an empty rule.
    pub has_phony_targets: bool,
    pub file: Option<PathBuf>,
    pub target: Option<String>,
}

#[derive(Debug, Default)]
pub struct Options {
    pub(crate) question: Option<Question>,
    pub(crate) phase: Phase,
    pub(crate) inputs: Vec<PathBuf>,
    pub(crate) language: Option<Language>,
    pub(crate) output: Option<PathBuf>,
    pub(crate) output_folder: Option<PathBuf>,
    pub(crate) rules: Rules,

    /// For every compiler of source: macros, folders of headers, and warnings.
    pub(crate) source_flags: Vec<String>,
    pub(crate) standard: Option<String>,
    /// For the host's side alone, when compiling and when linking.
    pub(crate) host_flags: Vec<String>,
    /// For the compiler that links.
    pub(crate) link_flags: Vec<String>,
    /// For the linker itself.
    pub(crate) linker_words: Vec<String>,
    pub(crate) archiver_flags: Vec<String>,
    pub(crate) ptxas_flags: Vec<String>,
    pub(crate) libraries: Vec<String>,
    pub(crate) library_folders: Vec<PathBuf>,
    pub(crate) host_compiler: Option<PathBuf>,
    pub(crate) archiver: Option<PathBuf>,
    pub(crate) runtime: Runtime,
    pub(crate) is_shared: bool,
    /// Whether linking gives an object, as by `-r`.
    pub(crate) links_partly: bool,
    pub(crate) skips_device_link: bool,

    pub(crate) arch: Option<String>,
    pub(crate) codes: Vec<String>,
    pub(crate) gencodes: Vec<String>,
    pub(crate) is_relocatable: bool,
    pub(crate) keeps_device_functions: bool,
    pub(crate) has_fast_math: bool,
    pub(crate) flushes_subnormals: Option<bool>,
    pub(crate) arithmetic: Arithmetic,
    pub(crate) debugs_device: bool,
    pub(crate) has_line_tables: bool,
    pub(crate) has_stream_per_thread: bool,
    /// Each `NAME` of a macro `__CUDACC_NAME__` that nvcc defines for an option.
    pub(crate) announced: Vec<&'static str>,

    pub(crate) is_verbose: bool,
    pub(crate) is_dry_run: bool,
    pub(crate) is_quiet: bool,
    pub(crate) keeps_files: bool,
    pub(crate) keep_folder: Option<PathBuf>,
    /// 0 takes every core.
    pub(crate) threads: Option<usize>,
    /// The same, for ptxas.
    pub(crate) assembler_threads: Option<usize>,
    pub(crate) run_arguments: Vec<String>,
    forwards_to_compiler: bool,
    forwards_to_linker: bool,

    /// Whether the code is for sanitized runs.
    pub sanitizes: bool,
    /// Whether what is built will be loaded by the CPU's driver.
    pub is_for_cpu: bool,
    /// How hard to optimise device code, from 0 to 3. `None` takes 3, or 1 with `-G`.
    pub device_level: Option<u8>,
    /// `None` takes the newest on the path.
    pub clang: Option<PathBuf>,
    /// Whether CUDA source with no `main` ends the build with `Outcome::NoMain`.
    pub(crate) looks_for_main: bool,
}

impl Options {
    pub fn parse(words: impl IntoIterator<Item = String>) -> Result<Options> {
        let mut options = Options::default();
        let mut words = Words::new(words);
        let mut unknown = Vec::new();
        while let Some(word) = words.next() {
            if let Some(file) = word.strip_prefix('@') {
                words.insert_files(&[file.to_owned()])?;
            } else if !word.starts_with('-') {
                options.inputs.extend((!word.is_empty()).then(|| word.into()));
            } else if let Some((spec, joined)) = find(&word) {
                options.take(spec, joined, &mut words)?;
            } else {
                unknown.push(word);
            }
        }
        unknown.into_iter().try_for_each(|word| options.forward(word))?;
        Ok(options)
    }

    /// As [`Options::parse`], with what nvcc takes from the environment.
    pub fn parse_with_environment(words: impl IntoIterator<Item = String>) -> Result<Options> {
        let words_of = |variable| words::as_shell_splits(&std::env::var(variable).unwrap_or_default());
        let words = words_of("NVCC_PREPEND_FLAGS")?.into_iter().chain(words).chain(words_of("NVCC_APPEND_FLAGS")?);
        let mut options = Options::parse(words)?;
        let named = || std::env::var_os("NVCC_CCBIN").filter(|name| !name.is_empty()).map(PathBuf::from);
        options.host_compiler = options.host_compiler.or_else(named);
        Ok(options)
    }

    /// Builds `program` from `source`, if that has a `main`. `source_flags` are as clang takes them.
    pub fn for_one_program(self, source: &Path, program: &Path, source_flags: Vec<String>) -> Options {
        Options {
            inputs: vec![source.into()],
            output: Some(program.into()),
            source_flags,
            looks_for_main: true,
            ..self
        }
    }

    fn take(&mut self, spec: &Spec, joined: Option<&str>, words: &mut Words) -> Result<()> {
        let name = spec.short;
        let mut value = || {
            let value = joined.map(str::to_owned).or_else(|| words.next());
            value.ok_or_else(|| Error::Usage(format!("`-{name}` needs a value")))
        };
        let refuse = |value: &str| Error::Usage(format!("`-{name}` does not take `{value}`"));
        match spec.action {
            Action::Refused(reason) => return Err(Error::Usage(format!("`-{name}` is not supported: {reason}"))),
            Action::Flag(_) | Action::Ignored if let Some(value) = joined => return Err(refuse(value)),
            Action::Flag(apply) => apply(self),
            Action::Ignored => {}
            Action::IgnoredValue => drop(value()?),
            Action::Value(apply) => {
                let value = value()?;
                apply(self, &value).ok_or_else(|| refuse(&value))?;
            }
            Action::List(apply) => items(&value()?).into_iter().for_each(|item| apply(self, item)),
            Action::Words(list) => {
                for item in items(&value()?) {
                    list(self).extend(words::as_shell_splits(&item)?);
                }
            }
            Action::Files => {
                let paths = items(&value()?);
                words.insert_files(&paths)?;
            }
        }
        Ok(())
    }

    fn forward(&mut self, word: String) -> Result<()> {
        if self.forwards_to_compiler {
            self.host_flags.push(word);
        } else if self.forwards_to_linker {
            self.link_flags.push(word);
        } else {
            let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
            let advice = match nearest(name, OPTIONS.iter().flat_map(|spec| [spec.short, spec.long])) {
                Some(near) if OPTIONS.iter().any(|spec| spec.short == near) => format!("did you mean `-{near}`?"),
                Some(near) => format!("did you mean `--{near}`?"),
                None => "an option for the host's compiler follows `-Xcompiler`".to_owned(),
            };
            return Err(Error::Usage(format!("unknown option `{word}`; {advice}")));
        }
        Ok(())
    }

    /// `None` is for a file that only the linker takes.
    pub(crate) fn language_of(&self, input: &Path) -> Option<Language> {
        match input.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
            _ if is_for_linker(input) => None,
            _ if self.language.is_some() => self.language,
            "c" => Some(Language::C),
            "cc" | "cpp" | "cxx" | "c++" | "C" | "ii" => Some(Language::Cpp),
            "cu" => Some(Language::Cuda),
            "ptx" => Some(Language::Ptx),
            _ => None,
        }
    }
}

/// An object, an archive, or a shared library with or without a version.
pub fn is_for_linker(input: &Path) -> bool {
    let name = input.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    [".o", ".obj", ".lo", ".a", ".lib", ".so"].iter().any(|ending| name.ends_with(ending))
}

/// The option that a word is, and the value within the word.
fn find(word: &str) -> Option<(&'static Spec, Option<&str>)> {
    let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    let is_named = |spec: &&Spec| name.strip_prefix("--") == Some(spec.long) || name[1..] == *spec.short;
    // `-Werror=format` is the host's option, not ours with a kind that we do not know.
    let is_for_host = name == "-Werror" && value.is_some_and(|kinds| !table::are_kinds_of_error(kinds));
    let whole = OPTIONS.iter().find(is_named).filter(|_| !is_for_host).map(|spec| (spec, value));
    whole.or_else(|| {
        let (name, value) = table::JOINED.iter().find_map(|name| Some((name, word[1..].strip_prefix(name)?)))?;
        let is_value = *name != "t" || value.parse::<usize>().is_ok();
        OPTIONS.iter().find(|spec| spec.short == *name && is_value).map(|spec| (spec, Some(value)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(line.split(' ').map(str::to_owned))
    }

    #[test]
    fn a_value_is_joined_or_apart() {
        let options =
            parse("-DA=1,B -D F(x,y)=x --define-macro=C=\\,1 -I=a -isystem b -lm -lineinfo -l z -t4").unwrap();
        assert_eq!(options.source_flags, ["-DA=1", "-DB", "-DF(x,y)=x", "-DC=,1", "-I", "a", "-isystem", "b"]);
        assert_eq!(options.libraries, ["m", "z"]);
        assert!(options.has_line_tables && options.threads == Some(4));
    }

    #[test]
    fn options_for_other_tools_are_split_as_a_shell_would() {
        let words = ["-Xcompiler", ",\"-Wl,-z,now\",-O2 -g"];
        assert_eq!(Options::parse(words.map(str::to_owned)).unwrap().host_flags, ["-Wl,-z,now", "-O2", "-g"]);
    }

    #[test]
    fn what_is_not_taken_is_named() {
        for (line, named) in [
            ("-Wall", "`-Wall`"),
            ("--lineinf", "`-lineinfo`"),
            ("-optix-ir", "`-optix-ir`"),
            ("-rdc=1", "`1`"),
            ("-o", "`-o`"),
        ] {
            assert!(matches!(parse(line), Err(Error::Usage(message)) if message.contains(named)), "{line}");
        }
        let forwarded = parse("-Wall -Werror=format -forward-unknown-to-host-compiler").unwrap();
        assert_eq!(forwarded.host_flags, ["-Wall", "-Werror=format"]);
    }
}
