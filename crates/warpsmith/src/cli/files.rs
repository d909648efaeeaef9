//! How every command reads its inputs and writes its outputs.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
use rustix::fs::{CWD, RenameFlags, renameat_with};
use warpsmith::{Input, Result};
use warpsmith_base::MAX_INPUT_BYTES;

use super::error::{io_failure, refusal};
use super::{files_read, streams};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Input> {
    Ok(Input::new(name_of(path), read_bytes(path)?))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_within_limit(path).map_err(|error| io_failure(format!("cannot read {}: {error}", name_of(path))))
}

pub fn name_of(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Writes a file, or standard output for `-` or no path. On failure an existing file stays as it was.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<()> {
    match path.filter(|path| !is_standard_stream(path)) {
        Some(path) => write_parts(path, &[bytes]),
        None => refuse_to_overwrite(Path::new("/dev/stdout")).and_then(|()| streams::print(bytes)),
    }
}

/// As `write`, for a file that is too large to put together first.
pub fn write_parts(path: &Path, parts: &[&[u8]]) -> Result<()> {
    refuse_to_overwrite(path)?;
    let fill = |mut file: &File| parts.iter().try_for_each(|part| file.write_all(part));
    let cannot_write = |error| io_failure(format!("cannot write {}: {error}", path.display()));
    match destination(path).map_err(cannot_write)? {
        Destination::Stream(file) => streams::delivered(fill(&file), &path.display().to_string()),
        Destination::File(target) => replace(&target, fill).map_err(cannot_write),
    }
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| io_failure(format!("cannot create {}: {error}", folder.display())))
}

/// Every write asks this. A command that may work for long asks before it starts, too.
pub fn refuse_to_overwrite(output: &Path) -> Result<()> {
    match files_read::find(output) {
        Some(input) => Err(refusal(format!("writing would overwrite the input {}", input.display()))),
        None => Ok(()),
    }
}

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    let limit = MAX_INPUT_BYTES as u64;
    let mut bytes = Vec::new();
    if is_standard_stream(path) {
        files_read::note(Path::new("/dev/stdin"));
        streams::input()?.take(limit).read_to_end(&mut bytes)?;
    } else {
        files_read::note(path);
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        if size > limit {
            return Err(io::Error::other("it is over the limit of 1 GiB"));
        }
        bytes.reserve(size as usize);
        file.take(limit).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

enum Destination {
    /// An open descriptor, a device or a pipe, which is written in place.
    Stream(File),
    /// A regular file, or none yet, by a path that is no symbolic link.
    File(PathBuf),
}

/// Follows links one at a time, since `/dev/stdout` and its kin lead through a descriptor to the file behind it.
fn destination(path: &Path) -> io::Result<Destination> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if let Some(file) = descriptor_at(&path) {
            return file.map(Destination::Stream);
        }
        match fs::symlink_metadata(&path) {
            Ok(link) if link.is_symlink() => path.set_file_name(fs::read_link(&path)?),
            Ok(other) if !other.is_file() => return File::options().write(true).open(path).map(Destination::Stream),
            _ => return Ok(Destination::File(path)),
        }
    }
    Err(io::Error::other("there are too many levels of symbolic links"))
}

/// The descriptor that a path such as `/dev/fd/3` or `/proc/self/fd/1` names.
fn descriptor_at(path: &Path) -> Option<io::Result<File>> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    let folder = path.with_file_name(".").canonicalize().ok()?;
    let is_folder = |own: &str| Path::new(own).canonicalize().is_ok_and(|own| own == folder);
    if is_folder("/dev/fd") || is_folder("/proc/thread-self/fd") {
        return Some(streams::duplicate(number));
    }
    // Another process's position cannot be shared, but what it has written can be kept.
    (folder.starts_with("/proc") && folder.ends_with("fd")).then(|| File::options().append(true).open(path))
}

/// Writes beside the file and renames, so that it is whole or untouched.
fn replace(target: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(target).ok();
    let folder = target.parent().unwrap_or(Path::new(""));
    let draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    if let Some(existing) = &existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    fill(draft.as_file())?;
    // Renaming over a file makes ext4 write the new one out at once, which takes as long as a small compile. After an
    // exchange, the draft's name holds the old file, and dropping the draft removes that.
    #[cfg(target_os = "linux")]
    if existing.is_some() && renameat_with(CWD, draft.path(), CWD, target, RenameFlags::EXCHANGE).is_ok() {
        return Ok(());
    }
    draft.persist(target)?;
    Ok(())
}
