//! The forms of images and exports. Their modifiers change their operands, so the general probe does not suit them.

use warpsmith_amdgpu_spec::{Bits, Encoding, Generation, Layout, Modifier, ModifierField, Style};

use super::forms::Form;
use super::oracle::{Code, Oracle};
use super::sample::OpcodeForm;
use super::text::{Register, Text};

pub fn probe<'a>(oracle: &Oracle, job: &OpcodeForm<'a>) -> Option<Form<'a>> {
    let layout = job.layout;
    let shown = |bits: u128| {
        let line = oracle.round_trip(Code { bits, words: layout.words.into() })?;
        Some(Text::new(line, layout.encoding))
    };
    let (bits, text) = guesses(job).into_iter().find_map(|bits| Some((bits, shown(bits)?)))?;
    let operands = if layout.encoding == Encoding::Export {
        ["target:Target:u6", "Channel(0)", "Channel(1)", "Channel(2)", "Channel(3)"].map(str::to_owned).into()
    } else {
        image_operands(job, &text)?
    };
    let mut form = Form::plain(job.clone(), text.clone(), Code { bits, words: layout.words.into() });
    form.operands = operands;
    let mut free = 0;
    for field in layout.modifiers.iter().filter(|field| takes(field, &text, |change| shown(bits ^ change))) {
        form.modifiers.push(field.name().to_owned());
        free |= field.bits.mask();
    }
    // Ray tracing sets modifiers that it does not print.
    let pinned = layout.modifiers.iter().filter(|field| bits & field.bits.mask() & !free != 0);
    form.pins = pinned.map(|field| format!("{}={}", field.name(), field.bits.get(bits))).collect();
    Some(form)
}

/// Instructions of this opcode, one of which is valid if it exists.
fn guesses(job: &OpcodeForm) -> Vec<u128> {
    let layout: &Layout = job.layout;
    let with = |settings: &[(&str, u32)]| {
        let known = settings.iter().filter_map(|&(name, value)| Some((layout.place(name)?, value)));
        known.fold(job.opcode_bits(), |bits, (place, value): (Bits, u32)| place.set(bits, value))
    };
    let settings: [&[_]; 5] = [
        &[("dmask", 1), ("unorm", 1)],
        &[("dmask", 3), ("unorm", 1)],
        &[("dmask", 1), ("dim", 6)],
        &[("dmask", 15), ("unorm", 1), ("r128", 1)],
        &[],
    ];
    settings.map(with).into()
}

fn image_operands(job: &OpcodeForm, text: &Text) -> Option<Vec<String>> {
    let count = |position: usize| Register::parse(text.operands.get(position)?).map(|register| register.count);
    let data = match count(0)? {
        count if !text.modifiers.iter().any(|word| word.starts_with("dmask")) => count.to_string(),
        4 => "by_gather".to_owned(),
        _ => "by_dmask".to_owned(),
    };
    let unified = if job.set.has_unified_registers() { ":Acc" } else { "" };
    // Only gfx9 leaves the address's width unsaid. llvm-mc then prints the least that it can be.
    let assumed = if job.set.generation() == Generation::Gfx9 { count(1)? } else { 0 };
    let mut operands = vec![format!("vdata:{data}:v{unified}"), format!("Addresses({assumed})")];
    operands.push(format!("rsrc:{}:s", count(2)?));
    operands.extend(count(3).map(|count| format!("sampler:{count}:s")));
    Some(operands)
}

/// `changed` gives the text with some bits flipped.
fn takes(field: &ModifierField, text: &Text, changed: impl Fn(u128) -> Option<Text>) -> bool {
    let is_hint = matches!(field.modifier, Modifier::LoadHint | Modifier::StoreHint | Modifier::AtomicHint);
    let shows = |text: &Text| text.position_of(field).is_some();
    let change = field.bits.spread(if is_hint { 2 } else { 1 });
    shows(text) || (field.style != Style::Hex && changed(change).as_ref().is_some_and(shows))
}
