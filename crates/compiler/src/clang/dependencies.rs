//! Which files clang read, from the rule for `make` that it writes.

use std::path::{Path, PathBuf};

/// A clang that stopped early has written no rule.
pub fn prerequisites_in(rule: &Path) -> impl Iterator<Item = PathBuf> {
    prerequisites(&std::fs::read(rule).unwrap_or_default())
}

/// A rule from which [`prerequisites_in`] reads these.
pub(super) fn write_prerequisites(files: &[PathBuf]) -> Vec<u8> {
    let words: Vec<_> = [b"out:".into()].into_iter().chain(files.iter().map(|file| escaped_for_make(file))).collect();
    [words.join(&b' '), b"\n".into()].concat()
}

pub fn escaped_for_make(path: &Path) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b' ' | b'#' => vec![b'\\', byte],
        b'$' => vec![b'$', byte],
        _ => vec![byte],
    };
    path.as_os_str().as_encoded_bytes().iter().flat_map(escape).collect()
}

fn prerequisites(mut rule: &[u8]) -> impl Iterator<Item = PathBuf> + use<> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    loop {
        rule = match rule {
            [b'\\', escaped @ (b' ' | b'#'), rest @ ..] | [b'$', escaped @ b'$', rest @ ..] => {
                word.push(*escaped);
                rest
            }
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\n' | b'\r', rest @ ..] => {
                words.push(std::mem::take(&mut word));
                rest
            }
            [byte, rest @ ..] => {
                word.push(*byte);
                rest
            }
            // The first word is the rule's target.
            [] => return words.into_iter().filter(|word| !word.is_empty()).skip(1).map(path_of),
        };
    }
}

fn path_of(bytes: Vec<u8>) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_unescaped() {
        let found: Vec<_> = prerequisites(b"out: k.cu my\\ file.h \\\n  a\\#$$.h\n").collect();
        assert_eq!(found, ["k.cu", "my file.h", "a#$.h"].map(PathBuf::from));
        assert!(prerequisites(&write_prerequisites(&found)).eq(found));
    }
}
