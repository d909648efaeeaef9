//! All that the headers of a prelude could take notice of: the words in them, and the files that they ask for.
//!
//! A macro whose name is none of those words changes nothing, and nor does a folder that has none of those files. So one
//! precompiled header serves commands that differ in such `-D` and `-I` options.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::job::{Job, Macro, Preprocessed};
use crate::cache::{hash_of, stamp};

/// Their values differ from one compilation to the next.
const FLEETING_MACROS: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", "__BASE_FILE__"];

/// Each field is a list, with a line end before and after each item.
#[derive(Hash)]
pub struct Survey {
    /// What clang read, in order.
    files: String,
    /// What it may look for in each folder of headers, whether or not it finds that.
    names: String,
    /// What it may look for in one place.
    paths: String,
    words: String,
}

impl Survey {
    pub fn new(job: &Job, preprocessed: &Preprocessed) -> Option<Survey> {
        let files = preprocessed.files.iter().map(|file| file.to_str()).collect::<Option<Vec<_>>>()?;
        let read = |file| Some(without_comments(&String::from_utf8_lossy(&fs::read(file).ok()?)));
        let texts = files.iter().map(read).collect::<Option<Vec<_>>>()?;
        let mut names: BTreeSet<_> = job.includes.iter().map(String::as_str).collect();
        let mut paths: BTreeSet<_> = job.includes.iter().cloned().collect();
        for (file, text) in files.iter().map(Path::new).zip(&texts) {
            // A macro may have put its name together.
            names.extend(job.folders.iter().filter_map(|folder| file.strip_prefix(&folder.path).ok()?.to_str()));
            for (name, is_quoted) in header_names(text) {
                names.insert(name);
                paths.extend(is_quoted.then(|| file.with_file_name(name).to_string_lossy().into_owned()));
            }
        }
        // This has the words that macros have pasted together.
        let expanded = String::from_utf8_lossy(&preprocessed.text);
        let all_texts = texts.iter().map(String::as_str).chain([&*expanded]);
        let words: FxHashSet<_> = all_texts.flat_map(|text| text.split(|it| !is_in_word(it))).collect();
        Some(Survey { files: list(&files), names: list(names), paths: list(paths), words: list(words) })
    }

    pub fn parse(text: &str) -> Option<Survey> {
        let lists: Vec<_> = text.split('\0').map(str::to_owned).collect();
        let [files, names, paths, words] = lists.try_into().ok()?;
        Some(Survey { files, names, paths, words })
    }

    pub fn text(&self) -> String {
        [&*self.files, &self.names, &self.paths, &self.words].join("\0")
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        items(&self.files)
    }

    fn has_word(&self, word: &str) -> bool {
        self.words.contains(&format!("\n{word}\n"))
    }

    /// Those that have to be in the precompiled header. clang warns of a repeated or an odd one only while it makes that.
    pub fn macros_of(&self, job: &Job) -> Vec<Macro> {
        let is_repeated = |name| job.macros.iter().filter(|other| other.name() == name).count() > 1;
        let is_odd = |it: &Macro| it.text.contains(char::is_control) || !it.name().chars().all(is_in_word);
        job.macros
            .iter()
            .filter(|it| self.has_word(it.name()) || is_repeated(it.name()) || is_odd(it))
            .cloned()
            .collect()
    }

    /// The same for two jobs of a family, now or at different times, only if the prelude parses alike for them.
    pub fn key(&self, job: &Job) -> u64 {
        let places: Vec<_> = self.files().chain(items(&self.paths)).map(|path| stamp(Path::new(path))).collect();
        let mut found = Vec::new();
        for (at, folder) in job.folders.iter().enumerate() {
            if !job.folders[..at].contains(folder) && folder.path.is_dir() {
                let names = items(&self.names).filter(|name| Path::new(name).is_relative());
                found.extend(names.filter(|name| folder.path.join(name).is_file()).map(|name| (folder, name)));
            }
        }
        hash_of(&(self, self.macros_of(job), places, found))
    }

    /// A header of the user's own that stands in for one of the system's is parsed each time, since a precompiled header
    /// loses the errors that wait for a call from device code. It also makes relative paths absolute.
    pub fn can_be_kept(&self, job: &Job) -> bool {
        let is_of_system = |file: &Path| job.folders.iter().any(|it| it.is_system() && file.starts_with(&it.path));
        self.files().map(Path::new).all(|file| file.is_absolute() && is_of_system(file))
            && !FLEETING_MACROS.iter().any(|name| self.has_word(name))
    }
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().fold("\n".to_owned(), |list, item| list + item.as_ref() + "\n")
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split('\n').filter(|item| !item.is_empty())
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// What `#include` and `__has_include` may ask for, and whether each is in quotes. A few too many do no harm.
fn header_names(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|it| is_in_word(it) || "./+-".contains(it));
    text.lines().filter(|line| line.contains("include") || line.contains("INCLUDE")).flat_map(move |line| {
        let bracketed = line.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
        let quoted = line.split('"').skip(1).step_by(2);
        bracketed.filter(is_name).map(|name| (name, false)).chain(quoted.filter(is_name).map(|name| (name, true)))
    })
}

/// Comments hold most of the words of English, which users like for their macros.
pub fn without_comments(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while let Some(at) = text.find(['/', '"']) {
        let (before, rest) = text.split_at(at);
        kept += before;
        let line = rest.find('\n').unwrap_or(rest.len());
        text = if let Some(comment) = rest.strip_prefix("/*") {
            kept.push(' ');
            comment.split_once("*/").map_or("", |(_, after)| after)
        } else if rest.starts_with("//") {
            // A backslash at its end would take in the next line, so that is kept.
            kept += if rest[..line].trim_end().ends_with('\\') { "\\" } else { "" };
            &rest[line..]
        } else {
            // No comment starts in a string, so up to the line's last quote none is looked for.
            let end = if rest.starts_with('"') { rest[..line].rfind('"').unwrap_or(0) + 1 } else { 1 };
            kept += &rest[..end];
            &rest[end..]
        };
    }
    kept + text
}

#[cfg(test)]
mod tests {
    use super::super::job::job_of;
    use super::*;

    const HEADER: &str = "/* TILE */ #ifdef FAST // SIZE\n#include <inner.h>\n#endif\n\
        #if __has_include(\"beside.h\")\nputs(\"/*\"); int AFTER;\n#endif\n";

    #[test]
    fn a_key_follows_only_what_the_headers_could_notice() {
        let root = tempfile::tempdir().unwrap();
        let [system, user] = ["system", "user"].map(|name| root.path().join(name));
        [&system, &user].into_iter().try_for_each(fs::create_dir).unwrap();
        fs::write(system.join("first.h"), HEADER).unwrap();
        let job = |options: &str| job_of(&format!("{options} -isystem {}", system.display())).unwrap();
        let preprocessed = Preprocessed { text: b"pasted".into(), files: vec![system.join("first.h")], is_quiet: true };
        let survey = Survey::parse(&Survey::new(&job("-O3"), &preprocessed).unwrap().text()).unwrap();
        let key = |options: &str| survey.key(&job(options));
        let plain = key("-O3");

        assert_eq!(plain, key("-DTILE=4 -USIZE -DF(x)=FAST"));
        for options in ["-DFAST", "-UFAST", "-DAFTER=1", "-Dpasted", "-DTILE=1 -DTILE=2"] {
            assert_ne!(plain, key(options), "{options}");
        }

        let with_user = format!("-I{}", user.display());
        fs::write(user.join("unrelated.h"), "").unwrap();
        assert_eq!(plain, key(&with_user));
        let mut keys = BTreeSet::from([plain]);
        for file in [user.join("inner.h"), user.join("first.h"), system.join("beside.h"), system.join("first.h")] {
            fs::write(&file, "").unwrap();
            assert!(keys.insert(key(&with_user)), "{}", file.display());
        }
    }
}
