//! How every command reads its inputs and writes its outputs.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

#[cfg(target_os = "linux")]
use rustix::fs::{CWD, RenameFlags, renameat_with};
use warpsmith_base::{Diagnostic, MAX_INPUT_BYTES, Result, Source, Sources};

/// Reads a file, or standard input for `-`, into `sources`.
pub fn read<'a>(sources: &'a mut Sources, path: &Path) -> Result<Source<'a>> {
    sources.add(name_of(path), read_bytes(path)?)
}

/// As `read`, for what no diagnostic will quote.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_within_limit(path).map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", name_of(path))))
}

pub fn name_of(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Writes a file, or standard output for `-` or no path. On failure an existing file stays as it was.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<()> {
    match path.filter(|path| !is_standard_stream(path)) {
        Some(path) => write_parts(path, &[bytes]),
        None => match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
            // A reader that has seen enough, such as `head`, is no fault.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Diagnostic::new(format!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        },
    }
}

/// As `write`, for a file that is too large to put together first.
pub fn write_parts(path: &Path, parts: &[&[u8]]) -> Result<()> {
    replace(path, parts).map_err(|error| Diagnostic::new(format!("cannot write {}: {error}", path.display())))
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| Diagnostic::new(format!("cannot create {}: {error}", folder.display())))
}

/// An output that is one of the inputs would lose the user's file.
pub fn refuse_to_overwrite(output: Option<&Path>, inputs: impl IntoIterator<Item: AsRef<Path>>) -> Result<()> {
    let Some(output) = output.filter(|output| output.is_file()).and_then(|output| output.canonicalize().ok()) else {
        return Ok(());
    };
    match inputs.into_iter().find(|input| input.as_ref().canonicalize().is_ok_and(|input| input == output)) {
        Some(input) => Err(Diagnostic::new(format!("writing would overwrite the input {}", input.as_ref().display()))),
        None => Ok(()),
    }
}

fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    let limit = MAX_INPUT_BYTES as u64;
    let mut bytes = Vec::new();
    if is_standard_stream(path) {
        io::stdin().take(limit).read_to_end(&mut bytes)?;
    } else {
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

/// Writes beside the file and renames, so that it is whole or untouched. A device or a pipe is written in place.
fn replace(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let fill = |mut file: &File| parts.iter().try_for_each(|part| file.write_all(part));
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fill(&File::options().write(true).open(path)?);
    }
    let target = if existing.is_some() && path.is_symlink() { &fs::canonicalize(path)? } else { path };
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
