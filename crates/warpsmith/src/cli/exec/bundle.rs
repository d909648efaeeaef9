//! The C libraries that the program carries, and unpacking them where a loader can reach them.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use lzma_rust2::XzReader;
use tempfile::NamedTempFile;
use warpsmith::Result;

use super::no_folder;

/// Files, one after the other.
struct Bundle {
    /// Each one's name and size.
    files: &'static [(&'static str, u64)],
    digest: u64,
    /// Whether `bytes` are one XZ stream.
    is_compressed: bool,
    bytes: &'static [u8],
}

static LIBRARIES: Bundle = warpsmith_bundle::bundle!(
    "libwarpsmith_cuda.so",
    "libwarpsmith_mlir_runtime.so",
    "libwarpsmith_nvvm.so",
    "libwarpsmith_cudart.so",
    "libwarpsmith_cudart13.so",
    "libwarpsmith_cudart.a",
    "libwarpsmith_cudart13.a",
);

/// Holds the digest of the files beside it, and is written after them.
const STAMP: &str = "digest";

/// The folder that has the libraries. A program has one, which an update fills again, so links to it stay good.
pub fn unpack(program: &Path) -> Result<PathBuf> {
    let folder = warpsmith_cc::cache_folder("libraries", &program).map_err(no_folder)?;
    if !LIBRARIES.is_in(&folder) {
        let cannot_unpack = |error| no_folder(format!("cannot write libraries to {}: {error}", folder.display()));
        LIBRARIES.write_to(&folder).map_err(cannot_unpack)?;
    }
    Ok(folder)
}

impl Bundle {
    fn is_in(&self, folder: &Path) -> bool {
        let is_whole = |&(name, size): &(&str, u64)| fs::metadata(folder.join(name)).is_ok_and(|it| it.len() == size);
        fs::read(folder.join(STAMP)).is_ok_and(|stamp| stamp == self.digest.to_le_bytes())
            && self.files.iter().all(is_whole)
    }

    fn write_to(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut contents: Box<dyn Read> =
            if self.is_compressed { Box::new(XzReader::new(self.bytes, false)) } else { Box::new(self.bytes) };
        for &(name, size) in self.files {
            replace(folder, name, contents.by_ref().take(size))?;
        }
        replace(folder, STAMP, &self.digest.to_le_bytes()[..])
    }
}

/// Other processes may be running the old file, or unpacking too, so the new one appears whole.
fn replace(folder: &Path, name: &str, mut contents: impl Read) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(folder)?;
    io::copy(&mut contents, &mut draft)?;
    draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
    draft.persist(folder.join(name))?;
    Ok(())
}
