//! Keeps clang's parse of the headers that come before every source, as a precompiled header.
//!
//! It only ever saves time. Whatever goes wrong or is in doubt, the caller is told to run its command as it is.
//!
//! | file | its job |
//! | --- | --- |
//! | `job` | what clang's driver makes of a command, with its environment and the host's C++ library |
//! | `survey` | which macros and which files could change how the headers parse |
//! | `store` | the folder of entries, its bound, and who may add to it |

mod job;
mod store;
mod survey;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use job::Job;
use store::{Entry, Store};
use survey::Survey;
pub(super) use survey::without_comments;

use super::dependencies::{prerequisites_in, write_prerequisites};
use super::headers::OwnFile;
use super::repairs::output_with_repairs;
use crate::cache::hash_of;

/// clang names the command line, and the way to a header, in other words when it has a precompiled header.
const UNSTABLE_PLACES: [&str; 3] = ["<built-in>", "<command line>", "included from <stdin>"];

/// What comes before a source's own text.
#[derive(Clone, Copy)]
pub struct Prelude<'a> {
    /// The folder of our own headers. Any other that the command includes is the user's, and is parsed each time.
    pub own_folder: &'a Path,
    /// A header with a guard, which the source starts by including.
    pub first_include: Option<&'a str>,
}

/// A folder that has these files, and has them at the same place for the next compilation.
pub(super) fn lasting_folder(files: &[OwnFile]) -> Option<PathBuf> {
    Store::open()?.provide_folder(files).ok()
}

/// What [`output_with_repairs`] would give for a command that succeeds. `input` is the file for its standard input.
pub fn output_with_cached_headers(command: &Command, prelude: Prelude<'_>, input: Option<&Path>) -> Option<Output> {
    let store = Store::open()?;
    let job = Job::of(command, prelude)?;
    let family = job.family();
    let is_current = |entry: &Entry| entry.survey().filter(|survey| survey.key(&job) == entry.key);
    let (survey, header) = match store.entries(family).into_iter().find_map(|it| Some((is_current(&it)?, it))) {
        Some((_, entry)) if entry.is_refused() => return None,
        Some((survey, entry)) if let Some(header) = entry.take_header() => (survey, header),
        _ => precompile(&store, &job, family)?,
    };
    let mut cached = Command::new(command.get_program());
    cached.args(command.get_args()).args(["-Xclang", "-include-pch", "-Xclang"]).arg(header);
    cached.stdin(input.map(File::open).transpose().ok()?.map_or_else(Stdio::null, Stdio::from));
    let ended = output_with_repairs(&mut cached).ok().filter(|ended| ended.status.success())?;
    let report = String::from_utf8_lossy(&ended.stderr);
    if UNSTABLE_PLACES.iter().any(|place| report.contains(place)) {
        return None;
    }
    if let Some(rule) = &job.rule {
        restore_order(rule, Path::new(&job.source), &survey).ok()?;
    }
    Some(ended)
}

/// Adds an entry, and gives its survey and its precompiled header.
fn precompile(store: &Store, job: &Job, family: u64) -> Option<(Survey, PathBuf)> {
    let _permit = store.permit(hash_of(&(family, &job.macros, &job.folders)))?;
    let preprocessed = job.preprocess(&job.macros)?;
    let survey = Survey::new(job, &preprocessed)?;
    // The key comes first, so that a header which changes from here on outdates the entry.
    let entry = store.add(family, survey.key(job), &survey).ok()?;
    let macros = survey.macros_of(job);
    let parses_alike =
        || macros.len() == job.macros.len() || job.preprocess(&macros).is_some_and(|it| it.text == preprocessed.text);
    let is_fit = preprocessed.is_quiet && survey.can_be_kept(job) && parses_alike();
    let bytes = is_fit.then(|| job.precompile(&macros, &preprocessed)).flatten();
    let header = bytes.and_then(|bytes| entry.put_header(&bytes).ok());
    if header.is_none() {
        entry.refuse();
    }
    store.evict();
    Some((survey, header?))
}

/// clang lists the files of a precompiled header before the source, and in an order of its own.
fn restore_order(rule: &Path, source: &Path, survey: &Survey) -> std::io::Result<()> {
    let mut files: Vec<_> = prerequisites_in(rule).collect();
    let rank = |file: &Path| survey.files().position(|known| known == file.as_os_str()).unwrap_or(usize::MAX);
    let source = source.strip_prefix(".").unwrap_or(source);
    files.sort_by_cached_key(|file| (file != source, rank(file)));
    fs::write(rule, write_prerequisites(&files))
}
