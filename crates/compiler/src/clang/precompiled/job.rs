//! The command that clang's driver gives its parser, sorted by what each word can do to the headers.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::Prelude;
use crate::cache::{hash_of, stamp};
use crate::clang::prerequisites_in;

/// Options whose next word is a folder of headers. Those in the first two are not the system's.
const FOLDER_OPTIONS: [&str; 11] = [
    "-I",
    "-iquote",
    "-isystem",
    "-idirafter",
    "-internal-isystem",
    "-internal-externc-isystem",
    "-internal-iframework",
    "-c-isystem",
    "-cxx-isystem",
    "-objc-isystem",
    "-objcxx-isystem",
];
/// Options that only say what is made of one source, and where: with a value in the next word, and without.
const OUTPUT_OPTIONS: [&str; 6] =
    ["-o", "-main-file-name", "-MT", "-dumpdir", "-fcuda-include-gpubinary", "-split-dwarf-file"];
const OUTPUT_FLAGS: [&str; 6] =
    ["-S", "-emit-llvm", "-sys-header-deps", "-cuid=", "-fdebug-compilation-dir=", "-fcoverage-compilation-dir="];
/// Options that bring in text or files by ways that a survey does not follow.
const FOREIGN_OPTIONS: [&str; 9] =
    ["-i", "-F", "-fmodule", "-fms-compat", "-fplugin", "-load", "-remap-file", "-vfsoverlay", "-MP"];
const CPP_20: u32 = 202002;

/// One `-D` or `-U`.
#[derive(Clone, Hash)]
pub struct Macro {
    option: String,
    pub text: String,
}

#[derive(Hash, PartialEq)]
pub struct Folder {
    option: String,
    pub path: PathBuf,
}

#[derive(Default)]
pub struct Job {
    program: PathBuf,
    /// The words that no other field has.
    settings: Vec<String>,
    pub macros: Vec<Macro>,
    pub folders: Vec<Folder>,
    /// The values of `-include` that belong to the prelude.
    pub includes: Vec<String>,
    /// The text that follows those.
    pub opening: String,
    pub source: String,
    /// The file in which clang is to list what it reads.
    pub rule: Option<PathBuf>,
}

/// The prelude, preprocessed.
pub struct Preprocessed {
    pub text: Vec<u8>,
    pub files: Vec<PathBuf>,
    /// Whether clang had no warning.
    pub is_quiet: bool,
}

impl Macro {
    pub fn name(&self) -> &str {
        self.text.split(['=', '(', ' ']).next().unwrap_or_default()
    }
}

impl Folder {
    pub fn is_system(&self) -> bool {
        !FOLDER_OPTIONS[..2].contains(&&*self.option)
    }
}

impl Job {
    pub fn of(command: &Command, prelude: Prelude<'_>) -> Option<Job> {
        let mut question = Command::new(command.get_program());
        let answer = question.args(command.get_args()).arg("-###").stdin(Stdio::null()).output().ok()?;
        let printed = String::from_utf8(answer.stderr).ok().filter(|_| answer.status.success())?;
        // Each command is a line of quoted words, which starts with a space.
        let [_, line] = printed.split("\n \"").collect::<Vec<_>>()[..] else { return None };
        Job::from_words(shlex::split(&format!("\"{line}"))?, prelude)
    }

    fn from_words(mut words: Vec<String>, prelude: Prelude<'_>) -> Option<Job> {
        let source = words.pop()?;
        let mut words = words.into_iter();
        let mut job = Job { program: words.next()?.into(), source, ..Job::default() };
        let mut includes_others = false;
        while let Some(word) = words.next() {
            let mut value_of = |option: &str| match word.strip_prefix(option)? {
                "" => words.next(),
                // Of the longer options, one may be the start of another.
                joined => (option.len() == 2).then(|| joined.to_owned()),
            };
            if let Some((option, text)) = ["-D", "-U"].iter().find_map(|it| Some((it.to_string(), value_of(it)?))) {
                job.macros.push(Macro { option, text });
            } else if let Some((option, path)) = FOLDER_OPTIONS.iter().find_map(|it| Some((it, value_of(it)?))) {
                // Such a folder is relative to the system's root.
                (!path.starts_with(['=', '$'])).then_some(())?;
                job.folders.push(Folder { option: option.to_string(), path: path.into() });
            } else if let Some(name) = value_of("-include") {
                includes_others |= !Path::new(&name).starts_with(prelude.own_folder) && !name.starts_with("__clang_");
                job.includes.extend((!includes_others).then_some(name));
            } else if let Some(rule) = value_of("-dependency-file") {
                job.rule = Some(rule.into());
            } else if OUTPUT_OPTIONS.contains(&&*word) {
                words.next();
            } else if word != "-isysroot" && FOREIGN_OPTIONS.iter().any(|start| word.starts_with(start)) {
                return None;
            } else if !OUTPUT_FLAGS.iter().any(|start| word.starts_with(start)) {
                job.settings.push(word);
            }
        }
        if let Some(name) = prelude.first_include.filter(|_| !includes_others) {
            job.opening = format!("#include <{name}>\n");
        }
        // A folder that is a file is a map of headers.
        let has_maps = job.folders.iter().any(|folder| folder.path.is_file());
        (job.settings.first()? == "-cc1" && !has_maps).then_some(job)
    }

    /// The same for all jobs that differ only in their macros and their folders.
    pub fn family(&self) -> u64 {
        let clang = (&self.program, stamp(&self.program));
        hash_of(&(env!("CARGO_PKG_VERSION"), clang, &self.settings, &self.includes, &self.opening))
    }

    /// The text ends with the value of `__cplusplus`.
    pub fn preprocess(&self, macros: &[Macro]) -> Option<Preprocessed> {
        let rule = tempfile::NamedTempFile::new().ok()?;
        let action = ["-E", "-P", "-sys-header-deps", "-MT", "out", "-dependency-file", rule.path().to_str()?];
        let ended = self.run(macros, &action, &format!("{}__cplusplus\n", self.opening))?;
        let files = prerequisites_in(rule.path()).collect();
        Some(Preprocessed { text: ended.stdout, files, is_quiet: ended.stderr.is_empty() })
    }

    /// None if clang has anything to say, since it would not say that again.
    pub fn precompile(&self, macros: &[Macro], preprocessed: &Preprocessed) -> Option<Vec<u8>> {
        let standard = str::from_utf8(preprocessed.text.trim_ascii_end().rsplit(u8::is_ascii_whitespace).next()?);
        let standard: u32 = standard.ok()?.trim_end_matches('L').parse().ok()?;
        // Instantiating the headers' templates is half of the time that is left. But clang does not save the errors that
        // it holds back until device code calls a function, and from C++20 on the functions of `std::string` have those.
        let instantiates = (standard < CPP_20).then_some("-fpch-instantiate-templates");
        let action: Vec<_> = instantiates.into_iter().chain(["-emit-pch"]).collect();
        self.run(macros, &action, &self.opening).filter(|ended| ended.stderr.is_empty()).map(|ended| ended.stdout)
    }

    /// Has the parser read `text` after the prelude's files.
    fn run(&self, macros: &[Macro], action: &[&str], text: &str) -> Option<Output> {
        let mut command = Command::new(&self.program);
        command.args(&self.settings).args(macros.iter().flat_map(|it| [&it.option, &it.text]));
        self.folders.iter().for_each(|folder| _ = command.arg(&folder.option).arg(&folder.path));
        command.args(self.includes.iter().flat_map(|name| ["-include", name]));
        let input = tempfile::NamedTempFile::new().ok()?;
        fs::write(&input, text).ok()?;
        // A precompiled header holds standard input itself, where it would only point to a file.
        command.args(action).args(["-o", "-", "-"]).stdin(File::open(&input).ok()?);
        command.output().ok().filter(|ended| ended.status.success())
    }
}

#[cfg(test)]
pub(super) fn job_of(options: &str) -> Option<Job> {
    let words = format!("/no/clang -cc1 {options} -x cuda k.cu").split(' ').map(str::to_owned).collect();
    Job::from_words(words, Prelude { own_folder: Path::new("/own"), first_include: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_has_one_language_and_one_prelude() {
        let family = |options| job_of(options).unwrap().family();
        let plain = family("-O3 -include /own/a.h");
        assert_eq!(plain, family("-O3 -cuid=7 -DA -U B -Iinc -isystem x -include /own/a.h -include b.h -o k.bc -S"));
        assert_ne!(plain, family("-O3 -include /own/a.h -std=c++20"));
        assert_ne!(plain, family("-O3 -include b.h -include /own/a.h"));
    }

    #[test]
    fn other_ways_to_bring_in_text_are_not_cached() {
        for options in ["-imacros m.h", "-include-pch p", "-iwithprefix x", "-I =x", "-fmodules", "-ivfsoverlay v"] {
            assert!(job_of(options).is_none(), "{options}");
        }
    }
}
