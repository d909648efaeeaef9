//! Where Warpsmith keeps what outlasts the process.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use warpsmith_base::{Diagnostic, Result};

pub(crate) fn root() -> Result<PathBuf> {
    let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    Ok(cache.ok_or_else(|| Diagnostic::new("neither HOME nor XDG_CACHE_HOME is set"))?.join("warpsmith"))
}

/// Where the folder of this kind and identity belongs, among the user's caches.
pub fn cache_folder(kind: &str, identity: &impl Hash) -> Result<PathBuf> {
    Ok(root()?.join(format!("{kind}-{:016x}", hash_of(identity))))
}

pub fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// It changes whenever the file does, even if the time of its last change is set back.
pub(crate) fn stamp(file: &Path) -> Option<impl Hash + use<>> {
    let about = file.metadata().ok()?;
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (about.ino(), about.ctime(), about.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = about.created().ok();
    Some((about.len(), about.modified().ok(), identity))
}
