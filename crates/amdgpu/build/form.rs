//! Reads one `form` line of a table.

use warpsmith_amdgpu_spec::{Bits, Encoding, Holds, Layout, Mark, Modifier, ModifierField, Style};

/// The parts of the library's `Signature`, with slots and settings as Rust expressions.
#[derive(Default)]
pub struct Signature {
    /// The operands as the table has them.
    pub operands: Vec<String>,
    pub slots: Vec<String>,
    pub settings: Vec<String>,
    pub start: u128,
    pub fixed: u128,
    pub free: u128,
    pub takes: u64,
    pub needs: u64,
    pub wave64: Option<bool>,
    pub halves: Option<bool>,
}

impl Signature {
    pub fn parse(layout: &Layout, line: &str) -> Signature {
        let mut parts = line.split('|').map(str::split_whitespace);
        let [operands, modifiers, pins] = [(); 3].map(|()| parts.next().into_iter().flatten());
        let mut signature = Signature { free: layout.foreign, ..Signature::default() };
        operands.for_each(|word| signature.add_operand(layout, word));
        let settings: Vec<_> = modifiers.map(|word| signature.add_modifier(layout, word)).collect();
        let pinned = pins.fold(0, |pinned, word| pinned | signature.add_pin(layout, word));
        if matches!(layout.encoding, Encoding::Vop3 | Encoding::Vop3p) {
            signature.add_unused_sources(layout, pinned);
        }
        // A modifier that the form pins has to be written.
        for (modifier, mask) in settings {
            if signature.fixed & mask != 0 || matches!(modifier, Modifier::DppControl | Modifier::Dpp8) {
                signature.needs |= modifier.bit();
            }
        }
        signature.start |= signature.fixed;
        signature
    }

    fn add_operand(&mut self, layout: &Layout, word: &str) {
        self.operands.push(word.to_owned());
        let words: Vec<&str> = word.split(':').collect();
        let Some(field) = layout.fields.iter().find(|field| field.name == words[0]) else {
            return self.slots.push(format!("Slot {{ class: Class::{word}, ..Slot::EMPTY }}"));
        };
        let mut bits = field.bits;
        let rest = match field.holds {
            Holds::Literal => {
                let takes = if words.contains(&"c") { "Takes::CONSTANT" } else { "Takes(0)" };
                format!("class: Class::Literal, number: Number::{}, takes: {takes}", words[1])
            }
            Holds::Immediate => {
                let signed = narrow(&mut bits, words[2]);
                format!("class: Class::Immediate {{ syntax: Syntax::{}, signed: {signed} }}", words[1])
            }
            Holds::Code { .. } | Holds::CompareResult => {
                let marks = Mark::ALL.map(|mark| {
                    let used =
                        field.marks.iter().find(|(known, _)| *known == mark && words.contains(&&*format!("{mark:?}")));
                    used.map_or(Bits::NOWHERE, |&(_, bit)| bit)
                });
                self.free |= marks.iter().filter(|&&bit| bit != Bits::NOWHERE).fold(0, |mask, bit| mask | 1 << bit);
                format!("marks: {marks:?}, {}", register_slot(field.holds, &words))
            }
        };
        if field.holds != Holds::Literal {
            self.free |= bits.mask();
        }
        self.slots.push(format!("Slot {{ bits: {bits:?}, mask: {:#x}, {rest}, ..Slot::EMPTY }}", bits.mask()));
    }

    /// Reads `name`, then any of `:s13`, `[0,_,2]`, `=3`, `!` and `?`.
    fn add_modifier(&mut self, layout: &Layout, word: &str) -> (Modifier, u128) {
        let name = word.split([':', '[', '=', '!', '?']).next().unwrap_or(word);
        let field = layout.modifiers.iter().find(|field| field.name() == name).expect("no such modifier");
        let ModifierField { modifier, style, mut bits, mut default, always, bias } = *field;
        if word.ends_with('?') {
            self.takes |= modifier.bit();
            return (modifier, 0);
        }
        let (word, always) = word.strip_suffix('!').map_or((word, always), |word| (word, true));
        if let Some((_, value)) = word.split_once('=') {
            default = value.parse().expect("a default is a number");
        }
        let signed = word.split_once(':').is_some_and(|(_, range)| narrow(&mut bits, range));
        let mut ignored = 0;
        if let Some(picks) = word.split(['[', ']']).nth(1) {
            let place = |pick: &str| pick.parse().ok().and_then(|index| field.bits.places().nth(index));
            bits = Bits::of(picks.split(',').map(|pick| (place(pick).unwrap_or(Bits::NOWHERE), 1)));
            ignored = picks.rsplit(',').fold(0, |ignored, pick| ignored << 1 | u32::from(pick == "x"));
        }
        (modifier, self.add_setting(ModifierField { modifier, style, bits, default, always, bias }, signed, ignored))
    }

    /// The hardware ignores a source that the instruction lacks, and compilers differ in what they leave there.
    fn add_unused_sources(&mut self, layout: &Layout, pinned: u128) {
        use Modifier::{UnusedSrc0, UnusedSrc1, UnusedSrc2};
        for (name, modifier) in [("src0", UnusedSrc0), ("src1", UnusedSrc1), ("src2", UnusedSrc2)] {
            if let Some(bits) = layout.place(name).filter(|bits| bits.mask() & (self.free | pinned) == 0) {
                let field = ModifierField { modifier, style: Style::Hex, bits, default: 0, always: false, bias: 0 };
                self.add_setting(field, false, 0);
            }
        }
    }

    /// Gives the modifier's bits.
    fn add_setting(&mut self, field: ModifierField, signed: bool, ignored: u32) -> u128 {
        let ModifierField { modifier, style, bits, default, always, bias } = field;
        let mask = bits.mask();
        let unstored = ((1 << bits.width()) - 1) & !bits.get(u128::MAX) & !ignored;
        self.free |= mask;
        self.start |= bits.spread(default + bias);
        self.takes |= modifier.bit();
        self.settings.push(format!(
            "Setting {{ modifier: Modifier::{modifier:?}, style: Style::{style:?}, bits: {bits:?}, default: {default}, \
             always: {always}, signed: {signed}, bias: {bias}, unstored: {unstored}, mask: {mask:#x} }}"
        ));
        mask
    }

    /// Gives the bits that it pins.
    fn add_pin(&mut self, layout: &Layout, word: &str) -> u128 {
        let Some((name, value)) = word.split_once('=') else {
            match word {
                "wave32" | "wave64" => self.wave64 = Some(word == "wave64"),
                "whole" | "halves" => self.halves = Some(word == "halves"),
                _ => panic!("no such pin: {word}"),
            }
            return 0;
        };
        let (name, index) = name.split_once('.').map_or((name, None), |(name, index)| (name, index.parse().ok()));
        let whole = layout.place(name).expect("no such field");
        let bits = index.and_then(|index| whole.places().nth(index)).map_or(whole, |place| Bits::at(place, 1));
        self.free &= !bits.mask();
        self.fixed |= bits.spread(value.parse().expect("a pin's value is a number"));
        bits.mask()
    }
}

/// Applies a range such as `s13`, and tells whether it is signed.
fn narrow(bits: &mut Bits, range: &str) -> bool {
    let width: u32 = range[1..].parse().expect("a width is a number");
    bits.0[0].1 -= (bits.width() - width) as u8;
    range.starts_with('s')
}

/// Reads `field:width:letters`, then a type if the letters allow a constant, then marks and limits.
fn register_slot(holds: Holds, words: &[&str]) -> String {
    let class = if let Holds::Code { .. } = holds { format!("{holds:?}") } else { "CompareResult".to_owned() };
    let width = match words[1] {
        "mask" => "Mask".to_owned(),
        "by_dmask" => "Channels { gathers: false }".to_owned(),
        "by_gather" => "Channels { gathers: true }".to_owned(),
        "by_cbsz" => "ByFormat(Modifier::Cbsz)".to_owned(),
        "by_blgp" => "ByFormat(Modifier::Blgp)".to_owned(),
        count => format!("Fixed({count})"),
    };
    let letters = words[2].replace('S', "smxn") + if words.contains(&"Acc") { "a" } else { "" };
    let takes: u32 =
        "vasmxnclkd".chars().zip(0..).filter(|(letter, _)| letters.contains(*letter)).map(|(_, n)| 1 << n).sum();
    let number = if letters.contains(['c', 'l']) { words[3] } else { "B32" };
    let [low, even] = ["low", "even"].map(|limit| words.contains(&limit));
    let is_read = words[0].starts_with("src") || words[0].starts_with("scale");
    format!(
        "class: Class::{class}, width: Width::{width}, takes: Takes({takes}), number: Number::{number}, low: {low}, \
         even: {even}, is_read: {is_read}"
    )
}
