//! The tables that drive both directions. The build script fills them from `tables/` and the layouts.
#![allow(clippy::needless_update, reason = "the build script ends every slot alike")]

use std::ops::Range;

use warpsmith_amdgpu_spec::{Bits, Encoding, Extension, Generation, InstructionSet, Mark, Modifier, Style};

use super::Isa;
use super::behaviour::{Access, Flow, Implicit, Kind, Memory, NumberType, Role, Unit, Use};
use super::hash::hash;
use super::image::FIRST_ADDRESS;
use super::number::Number;

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

/// A part of another table.
#[derive(Clone, Copy)]
struct Run {
    start: u32,
    length: u16,
}

impl Run {
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.length)
    }
}

/// What is needed of a layout at run time.
pub struct Format {
    pub encoding: Encoding,
    pub extension: Extension,
    pub words: u8,
    pub mask: u128,
    pub value: u128,
    pub opcode: Bits,
    /// Where its opcodes start in `INDEX`, which gives the first form of each.
    index: u32,
}

impl Format {
    pub fn all(generation: Generation) -> &'static [Format] {
        &FORMATS[GENERATIONS[generation as usize].range()]
    }

    #[inline]
    pub fn matches(&self, bits: u128) -> bool {
        // The first word settles nearly every case.
        (bits ^ self.value) as u32 & self.mask as u32 == 0 && bits & self.mask == self.value
    }

    /// The forms of the opcode that `bits` hold.
    pub fn forms(&self, isa: Isa, bits: u128) -> impl Iterator<Item = &'static Form> + use<> {
        let at = self.index as usize + self.opcode.get(bits) as usize;
        FORMS[usize::from(INDEX[at])..usize::from(INDEX[at + 1])].iter().filter(move |form| form.is_on(isa, form.sets))
    }
}

/// One way to write and encode an opcode.
#[derive(Debug)]
pub struct Form {
    pub(super) mnemonic: Mnemonic,
    format: u8,
    opcode: u16,
    signature: u16,
    behaviour: u16,
    sets: u32,
}

impl Form {
    const fn new(mnemonic: u16, format: u8, opcode: u16, signature: u16, behaviour: u16, sets: u32) -> Form {
        Form { mnemonic: Mnemonic(mnemonic), format, opcode, signature, behaviour, sets }
    }

    pub(super) fn any() -> &'static Form {
        &FORMS[0]
    }

    pub(super) fn format(&self) -> &'static Format {
        &FORMATS[usize::from(self.format)]
    }

    pub(super) fn signature(&self) -> &'static Signature {
        &SIGNATURES[usize::from(self.signature)]
    }

    pub(super) fn behaviour(&self) -> &'static Behaviour {
        &BEHAVIOURS[usize::from(self.behaviour)]
    }

    pub(super) fn is_half_of_pair(&self) -> bool {
        matches!(self.format().encoding, Encoding::VopdX | Encoding::VopdY)
    }

    /// The bits that name the layout and the opcode.
    pub(super) fn opcode_bits(&self) -> u128 {
        self.format().value | self.format().opcode.spread(self.opcode.into())
    }

    fn is_on(&self, isa: Isa, sets: u32) -> bool {
        sets & isa.set.bit() != 0 && self.signature().wave64.is_none_or(|wave64| wave64 == isa.wave64)
    }
}

/// What a form does, whatever its modifiers.
pub struct Behaviour {
    pub unit: Unit,
    pub flow: Flow,
    pub memory: Memory,
    pub reads: Implicit,
    pub writes: Implicit,
    uses: Run,
}

impl Behaviour {
    pub fn uses(&self) -> &'static [Use] {
        &USES[self.uses.range()]
    }
}

/// A form's operands and modifiers.
pub struct Signature {
    /// The bits before any operand or modifier is written.
    pub start: u128,
    /// The bits outside `free`, but for those of the layout and the opcode.
    pub fixed: u128,
    /// The bits that operands and modifiers may change.
    pub free: u128,
    /// The modifiers that it may have, and those that it must.
    pub takes: u64,
    pub needs: u64,
    wave64: Option<bool>,
    /// Where an opcode has two spellings, whether this is the one that names the halves of registers.
    pub halves: Option<bool>,
    slots: Run,
    settings: Run,
}

impl Signature {
    pub fn slots(&self) -> &'static [Slot] {
        &SLOTS[self.slots.range()]
    }

    /// Whether it is an image instruction's, and so may have more operands than slots.
    #[inline]
    pub fn has_addresses(&self) -> bool {
        self.slots().get(FIRST_ADDRESS).is_some_and(|slot| matches!(slot.class, Class::Addresses(_)))
    }

    /// The operands that are addresses in a list, of `count` in all. It is empty if there is no list.
    #[inline]
    pub fn listed(&self, count: usize) -> Range<usize> {
        let added = count.saturating_sub(self.slots.length.into());
        if added == 0 { 0..0 } else { FIRST_ADDRESS..FIRST_ADDRESS + 1 + added }
    }

    /// The index of the slot of an operand, of `count` in all.
    #[inline]
    pub fn slot_of(&self, operand: usize, count: usize) -> usize {
        let added = count.saturating_sub(self.slots.length.into());
        operand - operand.saturating_sub(FIRST_ADDRESS).min(added)
    }

    pub fn settings(&self) -> &'static [Setting] {
        &SETTINGS[self.settings.range()]
    }
}

/// The place of an operand, and what may stand there.
pub struct Slot {
    pub class: Class,
    pub bits: Bits,
    pub mask: u128,
    pub width: Width,
    pub takes: Takes,
    pub number: Number,
    marks: [u8; 5],
    /// Only the first 128 vector registers can be named.
    pub low: bool,
    pub even: bool,
    pub is_read: bool,
}

impl Slot {
    const EMPTY: Slot = Slot {
        class: Class::Off,
        bits: Bits([(0, 0); 4]),
        mask: 0,
        width: Width::Mask,
        takes: Takes(0),
        number: Number::B32,
        marks: [Bits::NOWHERE; 5],
        low: false,
        even: false,
        is_read: false,
    };

    /// The bit for `mark`, or none.
    #[inline]
    pub fn mark(&self, mark: Mark) -> Option<u128> {
        let bit = self.marks[mark as usize];
        (bit != Bits::NOWHERE).then(|| 1 << bit)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A register or a constant, whose code is `field << shift ^ flip`.
    Code {
        shift: u8,
        flip: u16,
    },
    /// Zero for `vcc`, else 128 and a scalar register's code.
    CompareResult,
    Immediate {
        syntax: Syntax,
        signed: bool,
    },
    /// The word after the instruction.
    Literal,
    /// Written, but not stored.
    Vcc,
    Off,
    /// All of an image's addresses, with the width that is printed where it is not stored.
    Addresses(u8),
    /// One of an export's four sources, which is a register or `off`.
    Channel(u8),
}

/// How an immediate operand is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Hex,
    /// Decimal up to 64, then hexadecimal.
    Small,
    /// Decimal, and left out when zero.
    Optional,
    Branch,
    WaitCounts,
    Dependencies,
    Delay,
    HardwareRegister,
    Message,
    IndexMode,
    Version,
    Attribute,
    Parameter,
    /// Where an export goes.
    Target,
}

/// How many registers an operand spans.
#[derive(Clone, Copy)]
pub enum Width {
    Fixed(u8),
    /// A bit for each lane.
    Mask,
    /// A matrix whose element type the modifier chooses.
    ByFormat(Modifier),
    /// An image's data.
    Channels {
        gathers: bool,
    },
}

/// Kinds of value, in the order of the tables' letters `vasmxnclkd`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Takes(u16);

impl Takes {
    pub const VECTOR: Takes = Takes(1);
    pub const ACCUMULATOR: Takes = Takes(2);
    pub const SCALAR: Takes = Takes(4);
    pub const M0: Takes = Takes(8);
    pub const EXEC: Takes = Takes(16);
    pub const NULL: Takes = Takes(32);
    pub const CONSTANT: Takes = Takes(64);
    pub const LITERAL: Takes = Takes(128);
    /// These two are for slots that lack `SCALAR` and `VECTOR`.
    pub const VCC: Takes = Takes(256);
    pub const LDS_DIRECT: Takes = Takes(512);

    #[inline]
    pub fn has(self, kind: Takes) -> bool {
        self.0 & kind.0 != 0
    }
}

/// The place of a modifier.
pub struct Setting {
    pub modifier: Modifier,
    pub style: Style,
    pub bits: Bits,
    pub default: u32,
    pub always: bool,
    pub signed: bool,
    pub bias: u32,
    /// The elements of a list that have no bit.
    pub unstored: u32,
    pub mask: u128,
}

struct Spelling {
    text: Run,
    /// Each is a form, and the instruction sets in which the mnemonic may mean it.
    candidates: Run,
    /// The modifiers that any of them takes.
    takes: u64,
}

/// The name of an instruction, with or without a suffix such as `_e64` that asks for one encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mnemonic(u16);

impl Mnemonic {
    /// The mnemonic that some processor has under this lower-case name.
    #[inline]
    pub fn named(name: &[u8]) -> Option<Mnemonic> {
        let slots = (hash(name)..).map(|at| HASHED[at % HASHED.len()]);
        slots.take_while(|&index| index != u16::MAX).map(Mnemonic).find(|found| found.name().as_bytes() == name)
    }

    pub fn all() -> impl Iterator<Item = Mnemonic> {
        (0..SPELLINGS.len() as u16).map(Mnemonic)
    }

    #[inline]
    pub fn name(self) -> &'static str {
        &TEXT[self.spelling().text.range()]
    }

    /// Its name without `_e32`, `_e64`, `_dpp` or `_sdwa`.
    pub fn stem(self) -> &'static str {
        warpsmith_amdgpu_spec::stem(self.name())
    }

    /// The instruction sets that have it.
    pub fn sets(self) -> impl Iterator<Item = InstructionSet> {
        let mask = CANDIDATES[self.spelling().candidates.range()].iter().fold(0, |mask, candidate| mask | candidate.1);
        InstructionSet::ALL.iter().copied().filter(move |set| mask & set.bit() != 0)
    }

    /// The forms that it may mean, the shortest first.
    #[inline]
    pub(super) fn forms(self, isa: Isa) -> impl Iterator<Item = &'static Form> {
        let candidates =
            CANDIDATES[self.spelling().candidates.range()].iter().filter(move |(_, sets)| sets & isa.set.bit() != 0);
        candidates.map(|&(form, _)| &FORMS[usize::from(form)]).filter(move |form| form.is_on(isa, u32::MAX))
    }

    pub(super) fn may_take(self, modifier: Modifier) -> bool {
        self.spelling().takes & modifier.bit() != 0
    }

    fn spelling(self) -> &'static Spelling {
        &SPELLINGS[usize::from(self.0)]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameKind {
    HardwareRegister,
    Message,
    Format,
}

struct Name {
    kind: NameKind,
    value: u8,
    text: Run,
    sets: u32,
}

impl NameKind {
    /// The names of this kind with their values. A value's first name is the one that is printed.
    pub fn names(self, set: InstructionSet) -> impl Iterator<Item = (u32, &'static str)> {
        let names = NAMES.iter().filter(move |name| name.kind == self && name.sets & set.bit() != 0);
        names.map(|name| (name.value.into(), &TEXT[name.text.range()]))
    }

    pub fn name(self, set: InstructionSet, value: u32) -> Option<&'static str> {
        self.names(set).find(|name| name.0 == value).map(|name| name.1)
    }

    pub fn value(self, set: InstructionSet, name: &[u8]) -> Option<u32> {
        self.names(set).find(|(_, known)| known.as_bytes() == name).map(|(value, _)| value)
    }
}
