//! Runs clang on one source, from a file or a pipe, for its bitcode.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use warpsmith_base::Source;

use super::headers::{OWN_FOLDER_NAME, OwnFile};
use super::precompiled::{Prelude, lasting_folder, output_with_cached_headers};
use super::{as_operand, output_with_repairs, prerequisites_in};

pub struct Invocation<'a> {
    /// Given a folder that has our headers, the command less its input and its output.
    pub command: &'a dyn Fn(&Path) -> Command,
    pub own_files: &'a [OwnFile],
    /// Whether the headers take longer to parse than to look up.
    pub caches_headers: bool,
    /// As in [`Prelude`].
    pub first_include: Option<&'a str>,
}

impl Invocation<'_> {
    /// `source` is what was read from `path`. The files that clang reads are added to `read`.
    pub fn run(&self, source: Source, path: &Path, read: &mut Vec<PathBuf>) -> io::Result<Output> {
        let scratch = tempfile::tempdir()?;
        let rule = scratch.path().join("dependencies");
        let copy = (path.as_os_str() == "-" || !path.is_file()).then(|| scratch.path().join("input"));
        copy.iter().try_for_each(|copy| fs::write(copy, source.bytes))?;
        let command = |own_folder: &Path| {
            let mut command = (self.command)(own_folder);
            command.args(["-c", "-emit-llvm", "-o", "-"]);
            // For HIP's device side, clang's driver ignores `-MD`.
            for word in ["-sys-header-deps", "-MT", "out", "-dependency-file"] {
                command.args(["-Xclang", word]);
            }
            command.arg("-Xclang").arg(&rule).arg(if copy.is_some() { "-".into() } else { as_operand(path) });
            command
        };
        let with_cache = || {
            let own_folder = &lasting_folder(self.own_files)?;
            let prelude = Prelude { own_folder, first_include: self.first_include };
            let ended = output_with_cached_headers(&command(own_folder), prelude, copy.as_deref())?;
            Some(hide_folder(ended, own_folder))
        };
        let without_cache = || {
            let own_folder = &scratch.path().join("include");
            for (name, text) in self.own_files {
                let file = own_folder.join(name);
                fs::create_dir_all(file.parent().unwrap_or(own_folder))?;
                fs::write(file, text)?;
            }
            let input = copy.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from);
            output_with_repairs(command(own_folder).stdin(input)).map(|ended| hide_folder(ended, own_folder))
        };
        let ended = self.caches_headers.then(with_cache).flatten().map_or_else(without_cache, Ok)?;
        read.extend(prerequisites_in(&rule));
        Ok(ended)
    }
}

fn hide_folder(ended: Output, own_folder: &Path) -> Output {
    let report = String::from_utf8_lossy(&ended.stderr).replace(&*own_folder.to_string_lossy(), OWN_FOLDER_NAME);
    Output { stderr: report.into_bytes(), ..ended }
}
