//! Searching a table, and printing it.

/// A column grows to fit its cells up to this width. The few longer names push their own lines out.
const WIDEST_COLUMN: usize = 64;

pub fn matches(pattern: &str, text: &str) -> bool {
    let [pattern, text] = [pattern, text].map(|text| text.to_ascii_lowercase().replace('_', "."));
    pattern.split('*').try_fold(&*text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

pub fn in_columns<const N: usize>(lines: &[[String; N]]) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0).min(WIDEST_COLUMN);
    let widths: [usize; N] = std::array::from_fn(width);
    let padded = |line: &[String; N]| {
        let cells = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    lines.iter().map(padded).collect()
}
