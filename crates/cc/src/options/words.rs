//! From a command line to words: files of options, and lists with commas.

use std::collections::VecDeque;
use std::fs;
use std::path::Path;

use crate::{Error, Result, cannot};

/// More than this means that a file of options names itself.
const MAX_FILES: usize = 1000;

pub struct Words {
    left: VecDeque<String>,
    files_read: usize,
}

impl Words {
    pub fn new(words: impl IntoIterator<Item = String>) -> Words {
        Words { left: words.into_iter().collect(), files_read: 0 }
    }

    pub fn next(&mut self) -> Option<String> {
        self.left.pop_front()
    }

    /// The words of these files come next.
    pub fn insert_files(&mut self, paths: &[String]) -> Result<()> {
        for path in paths.iter().rev() {
            self.files_read += 1;
            if self.files_read > MAX_FILES {
                return Err(Error::Usage(format!("{path} is one of more than {MAX_FILES} files of options")));
            }
            let text = fs::read_to_string(path).map_err(cannot("read", Path::new(path)))?;
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            as_shell_splits(&text)?.into_iter().rev().for_each(|word| self.left.push_front(word));
        }
        Ok(())
    }
}

pub fn as_shell_splits(text: &str) -> Result<Vec<String>> {
    shlex::split(text).ok_or_else(|| Error::Usage(format!("a quotation is not closed in `{}`", text.trim())))
}

/// Splits at each comma that is neither escaped nor within quotes or brackets.
pub fn items(list: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut is_quoted = false;
    let mut depth = 0usize;
    let mut letters = list.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' if letters.next_if_eq(&',').is_some() => item.push(','),
            ',' if !is_quoted && depth == 0 => items.push(std::mem::take(&mut item)),
            _ => item.push(letter),
        }
        match letter {
            '"' => is_quoted = !is_quoted,
            '[' | '(' if !is_quoted => depth += 1,
            ']' | ')' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    items
}
