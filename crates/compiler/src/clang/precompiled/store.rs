//! The folder of precompiled headers. Any process may add to it or delete from it at any time.
//!
//! | file | holds |
//! | --- | --- |
//! | `FAMILY-KEY.survey` | the survey, whose hash is part of the key. Its time is that of the entry's last use |
//! | `FAMILY-KEY.SUM.pch` | the precompiled header, whose hash is `SUM` |
//! | `FAMILY-KEY.refused` | nothing: there is no precompiled header, and none is to be tried for a while |
//! | `COMMAND.seen` | nothing: a command has missed the cache. Whoever locks it makes the entry |

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::FxBuildHasher;

use super::survey::Survey;
use crate::cache::{self, hash_of};
use crate::clang::headers::OwnFile;

/// The most megabytes that the folder may hold. Zero, or anything that is no number, turns the cache off.
const LIMIT_VARIABLE: &str = "WARPSMITH_HEADER_CACHE";
const DEFAULT_MEGABYTES: u64 = 512;
/// Every lookup lists the folder, so small files are bounded by their number.
const MAX_ENTRIES: usize = 1000;
/// While so many recent entries have never been used again, another is made only for a command that comes twice. So a
/// build whose every file needs an entry of its own pays for only a few.
const MAX_UNUSED: usize = 4;
const RECENT: Duration = Duration::from_secs(600);

pub struct Store {
    folder: PathBuf,
    limit: u64,
}

pub struct Entry {
    pub key: u64,
    /// The path of each of its files, up to the first dot of the name.
    stem: PathBuf,
    files: Vec<Listed>,
}

struct Listed {
    path: PathBuf,
    size: u64,
    time: SystemTime,
}

impl Store {
    /// None if the cache is off, or has no place.
    pub fn open() -> Option<Store> {
        let asked = std::env::var(LIMIT_VARIABLE).ok().filter(|value| !value.is_empty());
        let megabytes = asked.map_or(Some(DEFAULT_MEGABYTES), |value| value.parse().ok().filter(|it| *it > 0))?;
        Some(Store { folder: cache::root().ok()?.join("headers"), limit: megabytes.saturating_mul(1 << 20) })
    }

    pub fn provide_folder(&self, files: &[OwnFile]) -> io::Result<PathBuf> {
        let folder = self.folder.join(format!("include-{:016x}", hash_of(&files)));
        for (name, text) in files {
            let path = folder.join(name);
            match fs::read(&path) {
                Ok(found) if found == text.as_bytes() => {}
                Ok(_) => _ = draft(&folder, text.as_bytes())?.persist(path)?,
                // To replace what another process has just written would outdate its entry.
                Err(_) => _ = draft(&folder, text.as_bytes())?.persist_noclobber(path),
            }
        }
        Ok(folder)
    }

    /// Those of a family, from the one that was used last.
    pub fn entries(&self, family: u64) -> Vec<Entry> {
        self.list(&format!("{family:016x}-"))
    }

    fn list(&self, prefix: &str) -> Vec<Entry> {
        let mut by_stem = BTreeMap::<String, Vec<Listed>>::new();
        for found in self.folder.read_dir().into_iter().flatten().flatten() {
            let name = found.file_name().to_string_lossy().into_owned();
            if name.starts_with(prefix)
                && let Some(about) = found.metadata().ok().filter(fs::Metadata::is_file)
                && let Ok(time) = about.modified()
            {
                let stem = name.split('.').next().unwrap_or_default().to_owned();
                by_stem.entry(stem).or_default().push(Listed { path: found.path(), size: about.len(), time });
            }
        }
        let entry = |(stem, files): (String, _)| {
            let key = stem.split_once('-').and_then(|(_, key)| u64::from_str_radix(key, 16).ok());
            Entry { key: key.unwrap_or_default(), stem: self.folder.join(stem), files }
        };
        let mut entries: Vec<_> = by_stem.into_iter().map(entry).collect();
        entries.sort_by_key(|entry| Reverse(entry.files.iter().map(|file| file.time).max()));
        entries
    }

    /// Leave to make an entry for a command, which lasts until it is dropped. Nobody waits for another.
    pub fn permit(&self, command: u64) -> Option<File> {
        let path = self.folder.join(format!("{command:016x}.seen"));
        let was_seen = path.exists();
        fs::create_dir_all(&self.folder).ok()?;
        let marker = File::create(path).ok()?;
        if !was_seen && self.list("").iter().filter(|entry| entry.is_recent_and_unused()).count() >= MAX_UNUSED {
            self.evict();
            return None;
        }
        marker.try_lock().ok().map(|()| marker)
    }

    pub fn add(&self, family: u64, key: u64, survey: &Survey) -> io::Result<Entry> {
        let name = format!("{family:016x}-{key:016x}");
        self.list(&name).iter().for_each(Entry::remove);
        let stem = self.folder.join(name);
        draft(&self.folder, survey.text().as_bytes())?.persist(stem.with_extension("survey"))?;
        Ok(Entry { key, stem, files: Vec::new() })
    }

    /// Removes those that were used longest ago, until the rest fit. The newest stays, since it is about to be used.
    pub fn evict(&self) {
        let mut total = 0;
        for (rank, entry) in self.list("").iter().enumerate() {
            total += entry.files.iter().map(|file| file.size).sum::<u64>();
            if rank > 0 && total > self.limit || rank >= MAX_ENTRIES {
                entry.remove();
            }
        }
    }
}

impl Entry {
    pub fn survey(&self) -> Option<Survey> {
        Survey::parse(&fs::read_to_string(&self.file("survey")?.path).ok()?)
    }

    /// The precompiled header, if it is whole. This counts as a use.
    pub fn take_header(&self) -> Option<PathBuf> {
        let path = &self.file("pch")?.path;
        (self.path_for(&fs::read(path).ok()?) == *path).then_some(())?;
        // A folder that cannot be written still serves.
        _ = File::open(&self.file("survey")?.path).and_then(|survey| survey.set_modified(SystemTime::now()));
        Some(path.clone())
    }

    pub fn put_header(&self, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.path_for(bytes);
        draft(self.stem.parent().unwrap_or(&self.stem), bytes)?.persist(&path)?;
        Ok(path)
    }

    /// The cause may pass, as a full disk does, so a refusal runs out.
    pub fn refuse(&self) {
        _ = File::create(self.stem.with_extension("refused"));
    }

    pub fn is_refused(&self) -> bool {
        self.file("refused").is_some_and(Listed::is_recent)
    }

    fn is_recent_and_unused(&self) -> bool {
        let made = self.file("pch").or(self.file("refused"));
        made.zip(self.file("survey")).is_some_and(|(made, survey)| made.is_recent() && survey.time <= made.time)
    }

    fn path_for(&self, header: &[u8]) -> PathBuf {
        self.stem.with_extension(format!("{:016x}.pch", FxBuildHasher.hash_one(header)))
    }

    fn file(&self, ending: &str) -> Option<&Listed> {
        self.files.iter().find(|file| file.path.extension().is_some_and(|it| it == ending))
    }

    fn remove(&self) {
        self.files.iter().for_each(|file| _ = fs::remove_file(&file.path));
    }
}

impl Listed {
    fn is_recent(&self) -> bool {
        self.time.elapsed().is_ok_and(|age| age < RECENT)
    }
}

/// A file to be given its name when it is whole. One that a killed process leaves is evicted as an entry is.
fn draft(folder: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::with_prefix_in("draft", folder)?;
    draft.write_all(bytes).map(|()| draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An entry of 1,000 bytes, made so many seconds ago.
    fn add(store: &Store, key: u64, age: u64) -> PathBuf {
        let entry = store.add(7, key, &Survey::parse("\0\0\0").unwrap()).unwrap();
        let header = entry.put_header(&[1; 997]).unwrap();
        let time = SystemTime::now() - Duration::from_secs(age);
        for path in [&entry.stem.with_extension("survey"), &header] {
            File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
        }
        header
    }

    fn keys(store: &Store) -> Vec<u64> {
        store.entries(7).iter().map(|entry| entry.key).collect()
    }

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store { folder: folder.path().into(), limit: 2500 };
        (1..=3).for_each(|key| drop(add(&store, key, 100 - key)));
        assert!(store.entries(7)[2].take_header().is_some());
        store.evict();
        assert_eq!(keys(&store), [1, 3]);
    }

    #[test]
    fn a_damaged_header_is_not_given_out() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store { folder: folder.path().into(), limit: 2500 };
        let header = add(&store, 1, 0);
        fs::write(header, [&[1; 500][..], &[3], &[1; 496]].concat()).unwrap();
        assert!(store.entries(7)[0].take_header().is_none());
    }

    #[test]
    fn entries_that_nobody_uses_make_the_next_wait_for_a_second_call() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store { folder: folder.path().into(), limit: 1 << 20 };
        let held = store.permit(1);
        assert!(held.is_some() && store.permit(1).is_none());
        (0..MAX_UNUSED as u64).for_each(|key| drop(add(&store, key, 5)));
        assert!(store.permit(2).is_none() && store.permit(2).is_some());
        store.entries(7)[0].take_header().unwrap();
        assert!(store.permit(3).is_some());
    }
}
