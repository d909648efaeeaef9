//! Finding the cases, and making tests of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

/// A file of cases.
#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    /// Such as `run/heap.ptx`.
    pub name: String,
    pub text: String,
}

/// A comment that holds a command, and the lines from there to the next such comment.
#[derive(Clone)]
pub struct Section {
    /// Such as `run/heap.ptx:12`.
    pub name: String,
    /// What follows the mark on the first line.
    pub words: String,
    lines: Vec<String>,
}

/// The files of a folder under `tests/`, in order.
pub fn files(folder: &str) -> Vec<File> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |path: PathBuf| {
        let name = format!("{folder}/{}", path.file_name().unwrap().display());
        File { name, text: fs::read_to_string(&path).unwrap(), path }
    };
    paths.into_iter().map(read).collect()
}

impl File {
    /// Cuts the file before each line that starts with `mark`. It has to have one.
    pub fn sections(&self, mark: &str) -> Vec<Section> {
        let mut sections = Vec::<Section>::new();
        for (number, line) in (1..).zip(self.text.lines()) {
            if let Some(words) = line.strip_prefix(mark) {
                let name = format!("{}:{number}", self.name);
                sections.push(Section { name, words: words.to_owned(), lines: Vec::new() });
            } else if let Some(section) = sections.last_mut() {
                section.lines.push(line.to_owned());
            }
        }
        assert!(!sections.is_empty(), "{} has no `{mark}`", self.name);
        sections
    }
}

impl Section {
    /// The rest of each line that starts with `mark`.
    pub fn marked(&self, mark: &str) -> Vec<&str> {
        self.lines.iter().filter_map(|line| line.strip_prefix(mark)).collect()
    }
}

/// A test that fails by panicking.
pub fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// As `#[ignore]` does: only `--ignored` runs it.
pub fn needing(tool: &str, trial: Trial) -> Trial {
    trial.with_kind(format!("needs {tool}")).with_ignored_flag(true)
}

/// Runs an outside tool, which has to accept its input.
pub fn assert_accepts(tool: &mut Command) {
    let done = tool.output().unwrap();
    assert!(done.status.success(), "{tool:?}\n{}", String::from_utf8_lossy(&done.stderr));
}

/// How a run of the program ended.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub error: String,
}

/// Runs `warpsmith COMMAND FILE WORDS` in a folder.
pub fn warpsmith(folder: impl AsRef<Path>, command: &str, file: impl AsRef<Path>, words: &str) -> Outcome {
    let mut program = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
    program.arg(command).arg(file.as_ref()).args(words.split_whitespace()).current_dir(folder);
    let output = program.output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code().unwrap(), out, error }
}

/// The same for a text, which is put in a file of this name in a new folder.
pub fn warpsmith_on(name: &str, text: &str, command: &str, words: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    warpsmith(&folder, command, name, words)
}
