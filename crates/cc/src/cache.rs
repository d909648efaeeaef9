//! Folders of links and small files that outlast the process, each named after what it holds.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use warpsmith_base::{Diagnostic, Result};

/// What a folder holds, by paths within it.
#[derive(Default, Hash)]
pub(crate) struct Contents {
    links: Vec<(PathBuf, PathBuf)>,
    pub files: Vec<(PathBuf, &'static str)>,
    pub scripts: Vec<(PathBuf, Vec<u8>)>,
}

impl Contents {
    /// The first link, file or script of a name stands.
    pub fn link(&mut self, name: impl Into<PathBuf>, target: impl Into<PathBuf>) {
        let name = name.into();
        let files = self.files.iter().map(|it| &it.0).chain(self.scripts.iter().map(|it| &it.0));
        if !self.links.iter().map(|it| &it.0).chain(files).any(|taken| *taken == name) {
            self.links.push((name, target.into()));
        }
    }

    pub fn link_if_there(&mut self, name: impl Into<PathBuf>, target: &Path) {
        if let Ok(target) = target.canonicalize() {
            self.link(name, target);
        }
    }

    /// Makes the folder, unless it is there.
    pub fn provide(&self, root: &Path) -> Result<()> {
        if root.is_dir() {
            return Ok(());
        }
        self.write(root).map_err(|error| Diagnostic::new(format!("cannot make {}: {error}", root.display())))
    }

    /// Builds run side by side, so the folder appears whole or not at all.
    fn write(&self, root: &Path) -> io::Result<()> {
        let cache = root.parent().unwrap_or(root);
        fs::create_dir_all(cache)?;
        let draft = tempfile::tempdir_in(cache)?;
        let place = |name: &Path| {
            let path = draft.path().join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all).map(|()| path)
        };
        self.files.iter().try_for_each(|(name, text)| fs::write(place(name)?, text))?;
        self.links.iter().try_for_each(|(name, target)| symlink(target, place(name)?))?;
        for (name, text) in &self.scripts {
            let script = place(name)?;
            fs::write(&script, text)?;
            fs::set_permissions(script, fs::Permissions::from_mode(0o755))?;
        }
        fs::rename(draft.path(), root).or_else(|error| if root.is_dir() { Ok(()) } else { Err(error) })
    }
}
