//! A module's data layout. The width of pointers and the alignment of wide integers are obeyed. An entry that would
//! move anything else in memory is refused, and the others have no bearing on the code.

use std::collections::BTreeMap;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Align, Space, Types, Vendor};

use super::{amd, not_on_gpu};

/// Gives the address space of stack memory. With no entries at all, the layout is that of LLVM 22 for the target.
pub fn apply_data_layout(types: &mut Types, layout: &str) -> Result<Space> {
    let mut stack = Space::GENERIC;
    if layout.is_empty() {
        return Ok(stack);
    }
    // Widths and alignments, both in bits. These hold unless the layout says otherwise.
    let mut integers = BTreeMap::from([(8, (8, "")), (16, (16, "")), (32, (32, "")), (64, (32, ""))]);
    for entry in layout.split('-') {
        let kind = entry.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == ':');
        // A number that is left out, as in `p:64:64`, is 0.
        let number = |field: &str| if field.is_empty() { Ok(0) } else { field.parse::<u32>() };
        let numbers = entry[kind.len()..].split(':').map(number).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        match (kind, &numbers[..]) {
            ("E", _) => return Err(not_on_gpu("a big-endian data layout")),
            // Pointers into buffers are not pointers to us.
            ("p", &[7..=9, ..]) if types.target.vendor == Vendor::Amd => {}
            ("p", &[space, bits, ref rest @ ..]) => pointer(types, entry, space, bits, rest)?,
            ("i", &[1, 8, ..]) | ("a", &[0, 0 | 8, ..]) | ("P", [0]) => {}
            ("i", &[bits, align, ..]) if bits > 1 => _ = integers.insert(bits, (align, entry)),
            // No value has such a type.
            ("f", &[80, ..]) => {}
            ("f" | "v", &[bits, align, ..]) if align == natural(bits) => {}
            ("A", &[space]) if space <= Space::MAX.into() => stack = Space(space as u16),
            // Byte order, native widths, the alignment of stack frames and of functions, the default space of new
            // variables, and the mangling of names in an object file.
            ("e" | "n" | "ni" | "S" | "s" | "Fi" | "Fn" | "G", _) => {}
            _ if kind.starts_with("m:") => {}
            _ => return Err(unsupported(entry)),
        }
    }
    // An integer that is wider than all that are named is aligned like the widest.
    let (most, widest) = integers.values().next_back().copied().unwrap_or_default();
    if !most.is_power_of_two() || !(32..=8 * Types::MAX_SCALAR_ALIGN).contains(&most.into()) {
        return Err(unsupported(widest));
    }
    // A width that is not named is aligned like the next that is, so each step up to the most must have its entry.
    let mut previous = 4;
    for (&bits, &(align, entry)) in &integers {
        if align != natural(bits).min(most) || align > 2 * previous {
            return Err(unsupported(if entry.is_empty() { widest } else { entry }));
        }
        previous = align;
    }
    types.max_int_align = Align::of((most / 8).into());
    Ok(stack)
}

/// `rest` is the least alignment, the preferred one, and the width of an index.
fn pointer(types: &mut Types, entry: &str, space: u32, bits: u32, rest: &[u32]) -> Result<()> {
    if [rest.first(), rest.get(2)].into_iter().flatten().any(|&other| other != bits) {
        return Err(unsupported(entry));
    }
    match (u16::try_from(space), bits) {
        (_, 64) => {}
        (Ok(space @ 2..=Space::MAX), 32) => types.short_spaces.push(Space(space)),
        (Ok(0 | 1), _) => {
            return Err(Diagnostic::new(format!("`{entry}`: generic and global pointers must have 64 bits")));
        }
        _ => return Err(unsupported(entry)),
    }
    Ok(())
}

fn natural(bits: u32) -> u32 {
    bits.checked_next_power_of_two().unwrap_or(bits).max(8)
}

fn unsupported(entry: &str) -> Diagnostic {
    Diagnostic::new(format!("`{entry}` in the data layout is not supported")).with_help(
        "apart from the width of pointers and the alignment of wide integers, every type is aligned to its size",
    )
}

/// What [`apply_data_layout`] reads back.
pub fn data_layout(types: &Types) -> String {
    let wide = [64, 128, 256].into_iter().filter(|bits| bits / 8 <= types.max_int_align.bytes());
    let integers: String = wide.map(|bits| format!("i{bits}:{bits}-")).collect();
    if types.target.vendor == Vendor::Amd {
        return amd::DATA_LAYOUT.replace("i64:64-", &integers);
    }
    let mut short: Vec<_> = types.short_spaces.iter().collect();
    short.sort();
    short.dedup();
    let pointers: String = short.iter().map(|space| format!("p{}:32:32-", space.0)).collect();
    format!("e-{pointers}{integers}v16:16-v32:32-n16:32:64")
}
