//! Which of its layout's modifiers a sample takes.

use warpsmith_amdgpu_spec::{Modifier, ModifierField, Style};

use super::operands::{Described, range};
use super::oracle::Code;
use super::sample::Sample;
use super::text::Text;

pub struct Found<'a> {
    pub field: &'a ModifierField,
    pub described: Described,
    /// Bits of the modifier that belong to the form, such as `glc` in an atomic that returns a value.
    pub locked: u128,
    /// What to flip in the sample to see the modifier.
    show: u128,
}

/// The sample's modifiers in the order in which they are printed, unless it has one that its layout does not explain.
pub fn find<'a>(sample: &Sample<'a>) -> Option<Vec<Found<'a>>> {
    let mut found: Vec<Found> = sample.job.layout.modifiers.iter().filter_map(|field| probe(sample, field)).collect();
    let explained = found.iter().filter_map(|found| sample.text.position_of(found.field)).count();
    if explained < sample.text.modifiers.len() || sample.oracle.is_waiting() {
        return None;
    }
    let bits = sample.code.bits ^ found.iter().fold(0, |bits, found| bits | found.show);
    let all = sample.oracle.disassemble(Code { bits, ..sample.code });
    let all = all.map(|line| Text::new(line, sample.job.layout.encoding));
    if let Some(all) = all.filter(|all| found.iter().all(|found| all.position_of(found.field).is_some())) {
        found.sort_by_key(|found| all.position_of(found.field));
    }
    Some(found)
}

fn probe<'a>(sample: &Sample, field: &'a ModifierField) -> Option<Found<'a>> {
    let present = sample.text.position_of(field).is_some();
    let mask = field.bits.mask();
    let lowest = field.bits.spread(1);
    let found = |suffix: &str, free: u128, show: u128| {
        let described = Described { words: format!("{}{suffix}", field.name()), free };
        Found { field, described, locked: 0, show: if present { 0 } else { show } }
    };
    let shows = |change: u128| changed(sample, change).is_some_and(|text| text.position_of(field).is_some());
    match (field.modifier, field.style) {
        (_, Style::Flag) => match changed(sample, mask) {
            Some(text) if text.position_of(field).is_some() != present => Some(found("", mask, mask)),
            _ if field.modifier == Modifier::Scc && ignores(sample, "scc") => Some(found("?", 0, 0)),
            _ => present.then(|| Found { locked: mask, ..found("", 0, 0) }),
        },
        (Modifier::Offset, Style::Decimal | Style::Hex) => {
            if sample.job.is_chosen(field.bits) || !shows(lowest) {
                return None;
            }
            let (range, free) = range(sample, field.bits, |text| text.value_of(field).map(str::to_owned))?;
            Some(found(&format!(":{range}"), free, lowest))
        }
        (Modifier::LoadHint | Modifier::StoreHint | Modifier::AtomicHint, _) => {
            let locked = if changed(sample, lowest).is_some() { 0 } else { lowest };
            shows(lowest << 1).then(|| Found { locked, ..found("", mask & !locked, lowest << 1) })
        }
        (Modifier::Fi, _) if field.bias != 0 => shows(mask).then(|| found("", mask, mask)),
        _ if field.always => present.then(|| found("", mask, 0)),
        (_, Style::List | Style::Decimal) if field.bits.width() <= 4 => {
            let (suffix, free) = bit_by_bit(sample, field)?;
            Some(found(&suffix, free, free & free.wrapping_neg()))
        }
        _ => shows(lowest).then(|| found("", mask, lowest)),
    }
}

/// Whether llvm-mc takes this further word, and makes nothing of it.
fn ignores(sample: &Sample, word: &str) -> bool {
    sample.oracle.assemble(&format!("{} {word}", sample.text)) == Some(sample.code)
}

/// The text with some bits flipped, if that leaves the operands as they are, but for what a modifier may imply.
fn changed(sample: &Sample, change: u128) -> Option<Text> {
    let halves = |text: &Text| text.operands.iter().map(|operand| operand.replace(".h", ".l")).collect::<Vec<_>>();
    let text = sample.with_bits(sample.code.bits ^ change)?;
    (halves(&text) == halves(&sample.text) || text.mnemonic.ends_with("f8f6f4")).then_some(text)
}

/// Which bit of the field is behind each element of a list, or each bit of a number: `[0,1,_,3]`.
fn bit_by_bit(sample: &Sample, field: &ModifierField) -> Option<(String, u128)> {
    let is_list = field.style == Style::List;
    let read = |text: &Text| {
        let value = text.value_of(field)?;
        let elements = value.trim_matches(['[', ']']).split(',').rev();
        if is_list {
            Some((elements.fold(0, |bits, element| bits << 1 | u32::from(element == "1")), value.len() / 2))
        } else {
            value.parse::<u32>().ok().map(|number| (number, (u32::BITS - number.leading_zeros()) as usize))
        }
    };
    let printed = read(&sample.text);
    let mut picks = Vec::new();
    let mut free = 0;
    let mut default = 0;
    for (index, place) in field.bits.places().enumerate() {
        let Some((value, length)) = changed(sample, 1 << place).as_ref().and_then(read) else { continue };
        let was_set = sample.code.bits >> place & 1 == 1;
        default = printed.map_or(if was_set { (1 << length) - 1 } else { 0 }, |printed| printed.0);
        if (value ^ default).is_power_of_two() {
            picks.resize(picks.len().max(length), "_".to_owned());
            picks[(value ^ default).trailing_zeros() as usize] = index.to_string();
            free |= 1 << place;
        }
    }
    // A result that is also the third source has two elements for its one bit.
    if field.modifier == Modifier::OpSel && picks == ["0", "1", "_", "_"] && sample.text.operands[0].ends_with(".l") {
        picks[2..].fill("3".to_owned());
    }
    let length = picks.len();
    for (index, pick) in picks.iter_mut().enumerate().filter(|(_, pick)| is_list && default == 0 && *pick == "_") {
        let elements: Vec<&str> = (0..length).map(|other| if other == index { "1" } else { "0" }).collect();
        if ignores(sample, &format!("{}:[{}]", field.name(), elements.join(","))) {
            "x".clone_into(pick);
        }
    }
    let whole: Vec<String> = (0..field.bits.width()).map(|index| index.to_string()).collect();
    let mut suffix = if picks == whole { String::new() } else { format!("[{}]", picks.join(",")) };
    if default != 0 {
        suffix += &format!("={default}");
    }
    if printed.is_some() {
        suffix.push('!');
    }
    (free != 0).then_some((suffix, free))
}
