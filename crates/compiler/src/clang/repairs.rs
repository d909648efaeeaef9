//! Two things that nvcc takes and no option makes clang take. Where clang refuses one, it is run again on a mended copy
//! of that file, in which every line keeps its number.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Output};
use std::{fs, io};

/// clang stops after twenty errors, so a file may need several rounds.
const MAX_ROUNDS: usize = 16;
const STORAGE_PREFIX: &str = "__warpsmith_";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Repair {
    /// `kernel << <1, 1>> >()`, as some editors write a launch.
    SpacedLaunch,
    /// A `__shared__` variable with a destructor, such as a `cuda::barrier`. nvcc never runs it.
    SharedObject,
}

/// As [`Command::output`], for a clang that parses CUDA source.
pub fn output_with_repairs(command: &mut Command) -> io::Result<Output> {
    let mut ended = command.output()?;
    let mut copies = BTreeMap::new();
    for _ in 0..MAX_ROUNDS {
        let report = String::from_utf8_lossy(&ended.stderr).into_owned();
        let faults: BTreeSet<_> = report.lines().filter(|_| !ended.status.success()).filter_map(fault_in).collect();
        let mut has_changed = false;
        // From the end of each file, so that the earlier places stay where they are.
        for &(file, line, column, repair) in faults.iter().rev() {
            let Ok(mut text) = fs::read(copies.get(file).map_or(file.as_ref(), tempfile::NamedTempFile::path)) else {
                continue;
            };
            if offset_of(&text, line, column).and_then(|at| repair.apply(&mut text, at)).is_none() {
                continue;
            }
            if !copies.contains_key(file) {
                let copy = tempfile::NamedTempFile::new()?;
                command.args(["-Xclang", "-remap-file", "-Xclang", &format!("{file};{}", copy.path().display())]);
                copies.insert(file.to_owned(), copy);
            }
            fs::write(&copies[file], text)?;
            has_changed = true;
        }
        if !has_changed {
            break;
        }
        ended = command.output()?;
    }
    Ok(ended)
}

/// The file, the line and the column of an error that a repair may mend.
fn fault_in(report_line: &str) -> Option<(&str, usize, usize, Repair)> {
    let (place, message) = report_line.split_once(": error: ")?;
    let repair = match message {
        "expected expression" => Repair::SpacedLaunch,
        "initialization is not supported for __shared__ variables" => Repair::SharedObject,
        _ => return None,
    };
    let (rest, column) = place.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    Some((file, line.parse().ok()?, column.parse().ok()?, repair))
}

fn offset_of(text: &[u8], line: usize, column: usize) -> Option<usize> {
    let before: usize = text.split_inclusive(|&byte| byte == b'\n').take(line.checked_sub(1)?).map(<[u8]>::len).sum();
    Some(before + column.checked_sub(1)?).filter(|&at| at < text.len())
}

impl Repair {
    /// `None` means that the text there is not what it mends.
    fn apply(self, text: &mut Vec<u8>, at: usize) -> Option<()> {
        match self {
            Repair::SpacedLaunch => close_up_brackets(text, at),
            Repair::SharedObject => make_array_of_one(text, at),
        }
    }
}

/// clang does not ask whether the elements of an array have a destructor.
fn make_array_of_one(text: &mut Vec<u8>, at: usize) -> Option<()> {
    let length = text[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    let name = str::from_utf8(&text[at..at + length]).ok()?;
    if name.starts_with(STORAGE_PREFIX) || !text[at + length..].trim_ascii_start().starts_with(b";") {
        return None;
    }
    let declarations = format!("{STORAGE_PREFIX}{name}[1]; static constexpr auto &{name} = {STORAGE_PREFIX}{name}[0]");
    text.splice(at..at + length, declarations.bytes());
    Some(())
}

fn close_up_brackets(text: &mut [u8], at: usize) -> Option<()> {
    let opening = text[..at].trim_ascii_end().len();
    if text[at] != b'<' || opening == at || !text[..opening].ends_with(b"<<") {
        return None;
    }
    text[opening..=at].rotate_right(1);
    // The closing brackets are the first `>> >` that the arguments follow.
    let statement = text[at..].split_mut(|&byte| byte == b';').next()?;
    let last = (0..statement.len()).find(|&last| {
        let has_arguments = statement[last + 1..].trim_ascii_start().starts_with(b"(");
        statement[last] == b'>' && has_arguments && statement[..last].trim_ascii_end().ends_with(b">>")
    })?;
    let closing = statement[..last].trim_ascii_end().len();
    statement[closing..=last].rotate_right(1);
    Some(())
}
