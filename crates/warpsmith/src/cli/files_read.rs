//! The files that this process has read, or has had another program read, so that no output replaces one.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// What all the names of one file share.
#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

static NAMES: Mutex<BTreeMap<Identity, PathBuf>> = Mutex::new(BTreeMap::new());

pub fn note(path: &Path) {
    if let Some(identity) = identity(path) {
        NAMES.lock().unwrap_or_else(PoisonError::into_inner).insert(identity, path.to_owned());
    }
}

/// The name under which the file at `path` was read, if it was. Links of both kinds are seen through.
pub fn find(path: &Path) -> Option<PathBuf> {
    let wanted = identity(path)?;
    let name = NAMES.lock().unwrap_or_else(PoisonError::into_inner).get(&wanted).cloned()?;
    // A new file may get the number of a temporary one that is gone.
    (identity(&name)? == wanted).then_some(name)
}

/// Only regular files have one: a terminal or `/dev/null` loses nothing by being both read and written.
fn identity(path: &Path) -> Option<Identity> {
    let metadata = fs::metadata(path).ok().filter(Metadata::is_file);
    #[cfg(unix)]
    return metadata.map(|metadata| {
        use std::os::unix::fs::MetadataExt;
        (metadata.dev(), metadata.ino())
    });
    #[cfg(not(unix))]
    return metadata.and_then(|_| path.canonicalize().ok());
}
