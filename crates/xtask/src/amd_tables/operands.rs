//! What each operand of a sample may be.

use warpsmith_amdgpu_spec::{Bits, Encoding, Field, Generation, Holds, Mark};

use super::oracle::Code;
use super::sample::{LITERAL, Sample};
use super::text::{Register, Text};

/// An operand's or a modifier's words in the table, and the bits that it may change.
pub struct Described {
    pub words: String,
    pub free: u128,
}

pub fn describe(sample: &Sample, position: usize) -> Option<Described> {
    let plain = |words: &str| Some(Described { words: words.to_owned(), free: 0 });
    match (sample.fields[position], sample.text.operands[position].as_str()) {
        (None, "vcc" | "vcc_lo") => plain("Vcc"),
        (None, "off") => plain("Off"),
        (None, _) => None,
        (Some(field), _) if field.holds == Holds::Literal => {
            let half = sample.with_operand(position, "1.5").is_some_and(|code| field.bits.get(code.bits) == 0x3E00);
            let two = sample.oracle.disassemble(Code { bits: field.bits.set(sample.code.bits, 2), ..sample.code });
            let as_constant = if two.is_some_and(|text| text.ends_with(", 2")) { ":c" } else { "" };
            Some(Described {
                words: format!("literal:{}{as_constant}", if half { "F16" } else { "B32" }),
                free: field.bits.mask(),
            })
        }
        (Some(field), _) if field.holds == Holds::Immediate => immediate(sample, position, field),
        (Some(field), _) => Some(Operand { sample, position, field }.describe()),
    }
}

fn immediate(sample: &Sample, position: usize, field: &Field) -> Option<Described> {
    let mnemonic = &sample.text.mnemonic;
    let two = &sample.text.operands[position];
    let shown = |value: u32| {
        let line = sample.oracle.disassemble(Code { bits: field.bits.set(sample.code.bits, value), ..sample.code })?;
        Text::new(line, sample.job.layout.encoding).operands.into_iter().nth(position)
    };
    let symbolic = [
        ("hwreg", "HardwareRegister"),
        ("sendmsg", "Message"),
        ("vmcnt", "WaitCounts"),
        ("depctr", "Dependencies"),
        ("instid", "Delay"),
        ("gpr_idx", "IndexMode"),
        ("attr", "Attribute"),
        ("p0", "Parameter"),
    ];
    let symbolic = symbolic.iter().find(|(start, _)| two.starts_with(start)).map(|(_, syntax)| *syntax);
    if let Some(syntax) = symbolic.or((mnemonic == "s_version").then_some("Version")) {
        let words = format!("{}:{syntax}:u{}", field.name, field.bits.width());
        return Some(Described { words, free: field.bits.mask() });
    }
    let syntax = match shown(65).as_deref() {
        _ if two == "0x2" => "Hex",
        Some("65") if shown(0).is_none() => "Optional",
        Some("65") => "Branch",
        _ => "Small",
    };
    let (range, free) = range(sample, field.bits, |text| text.operands.get(position).cloned())?;
    Some(Described { words: format!("{}:{syntax}:{range}", field.name), free })
}

/// How many of a number's bits may be set, and whether the highest is its sign: `u12`, `s13`.
pub fn range(sample: &Sample, bits: Bits, number: impl Fn(&Text) -> Option<String>) -> Option<(String, u128)> {
    let filled = |unused: u32| {
        let width = bits.width() - unused;
        let ones = (1 << width) - 1;
        let sign =
            if number(&sample.with_bits(bits.set(sample.code.bits, ones))?)?.starts_with('-') { 's' } else { 'u' };
        Some((format!("{sign}{width}"), bits.spread(ones)))
    };
    (0..3).find_map(filled)
}

/// An operand that is a register or a constant.
struct Operand<'a> {
    sample: &'a Sample<'a>,
    position: usize,
    field: &'a Field,
}

impl Operand<'_> {
    fn describe(&self) -> Described {
        let count = self.count();
        let takes = self.takes(count);
        let by_format = self.sample.text.mnemonic.ends_with("f8f6f4");
        let width = match self.field.name {
            "src0" if by_format => "by_cbsz".to_owned(),
            "src1" if by_format => "by_blgp".to_owned(),
            _ => count.to_string(),
        };
        let mut words = vec![self.field.name.to_owned(), width, takes.clone()];
        if takes.contains(['c', 'l']) {
            words.push(self.number_type(takes.contains('l')).to_owned());
        }
        let mut free = self.field.bits.mask();
        for &(mark, bit) in self.field.marks.iter().filter(|(mark, bit)| self.has_mark(*mark, *bit)) {
            words.push(format!("{mark:?}"));
            free |= 1 << bit;
        }
        words.extend(self.limits(&words).map(str::to_owned));
        Described { words: words.join(":"), free }
    }

    fn text(&self) -> &str {
        &self.sample.text.operands[self.position]
    }

    /// How many registers it spans. The sample may hold a constant, so this looks at how a register is printed.
    fn count(&self) -> u32 {
        let with_scalar = || {
            let bits = self.field.bits.set(self.sample.code.bits, self.field.value_for(0)?);
            let line = self.sample.oracle.disassemble(Code { bits, ..self.sample.code })?;
            Register::parse(Text::new(line, self.sample.job.layout.encoding).operands.get(self.position)?)
        };
        Register::parse(self.text()).or_else(with_scalar).map_or(1, |register| register.count)
    }

    /// Whether `operand` assembles, to `code` in this field.
    fn gives(&self, operand: &str, code: u32) -> bool {
        self.field.value_for(code).is_some_and(|value| {
            self.sample.with_operand(self.position, operand).is_some_and(|got| self.field.bits.get(got.bits) == value)
        })
    }

    /// A letter for each kind of value that it takes; the tables' header explains them.
    fn takes(&self, count: u32) -> String {
        let generation = self.sample.job.set.generation();
        let (m0, null) = if generation >= Generation::Gfx11 { (125, 124) } else { (124, 125) };
        let own = Register::parse(self.text()).map(|register| register.file);
        let scalar = own == Some('s') || self.gives(&Register { file: 's', first: 0, count }.to_string(), 0);
        let specials = [
            ('m', count == 1, "m0", m0),
            ('x', count <= 2, if count == 1 { "exec_lo" } else { "exec" }, 126),
            ('n', generation >= Generation::Gfx10, "null", null),
        ];
        let possible = specials.into_iter().filter(|special| special.1);
        let taken: String =
            possible.clone().filter(|&(_, _, name, code)| self.gives(name, code)).map(|own| own.0).collect();
        let scalars = match scalar {
            true if taken.len() == possible.count() => "S".to_owned(),
            true => format!("s{taken}"),
            false => taken,
        };
        let letter = |letter: &'static str, holds: bool| if holds { letter } else { "" };
        let constant = self.gives("7", 135);
        let literal = self.gives(&format!("{LITERAL:#x}"), 255);
        [
            letter("v", own == Some('v')),
            letter("a", own == Some('a')),
            &scalars,
            letter("c", constant),
            letter("l", literal),
            letter("k", !scalar && count == 2 && self.gives("vcc", 106)),
            letter("d", own != Some('v') && self.field.bits.width() == 9 && self.gives("lds_direct", 254)),
        ]
        .concat()
    }

    /// Each type has its own bit pattern for the constant 1.0, whose code is 242.
    fn number_type(&self, takes_literal: bool) -> &'static str {
        let [half, brain, single, double] =
            ["0x3c00", "0x3f80", "0x3f800000", "0x3ff0000000000000"].map(|one| self.gives(one, 242));
        let narrow = self.gives("0xffff", 193);
        match () {
            () if half && narrow => "F16",
            () if half => "PackedF16",
            () if brain && narrow => "Bf16",
            () if brain => "PackedBf16",
            () if single => "B32",
            () if self.gives("0x3c003c00", 242) => "SplatF16",
            () if double && takes_literal && !self.gives("1.5", 255) => "I64",
            () if double => "F64",
            () => "I16",
        }
    }

    fn has_mark(&self, mark: Mark, bit: u8) -> bool {
        let text = self.text();
        let wanted = match mark {
            Mark::Neg if Register::parse(text).is_some() => format!("-{text}"),
            Mark::Neg => format!("neg({text})"),
            Mark::Abs => format!("|{text}|"),
            Mark::Sext => format!("sext({text})"),
            // The assembler is asked, since the disassembler prints the upper half of a tied result inconsistently.
            Mark::High if text.ends_with(".l") => {
                let code = self.sample.with_operand(self.position, &text.replace(".l", ".h"));
                return code.is_some_and(|code| code.bits == self.sample.code.bits ^ 1 << bit);
            }
            Mark::Acc if text.starts_with('v') && self.sample.job.set.generation() == Generation::Gfx9 => {
                text.replace('v', "a")
            }
            Mark::High | Mark::Acc => return false,
        };
        self.sample.flipped(bit).is_some_and(|flipped| flipped.operands.get(self.position) == Some(&wanted))
    }

    /// `low` if only the first 128 vector registers can be named, and `even` if only even ones.
    fn limits(&self, words: &[String]) -> impl Iterator<Item = &'static str> + use<> {
        let job = self.sample.job;
        let is_vector = Register::parse(self.text()).is_some_and(|register| register.file != 's');
        let refuses =
            |bit: usize| self.field.bits.places().nth(bit).is_some_and(|at| self.sample.flipped(at).is_none());
        let is_short = matches!(job.layout.encoding, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc);
        let has_halves = words.iter().any(|word| word == "High");
        let low = is_vector && is_short && job.set.generation() >= Generation::Gfx11 && (has_halves || refuses(7));
        let even = is_vector && job.set.has_unified_registers() && refuses(0);
        [("low", low), ("even", even)].into_iter().filter(|limit| limit.1).map(|limit| limit.0)
    }
}
