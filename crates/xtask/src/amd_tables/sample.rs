//! Finds one valid instruction of an opcode, with a different register in each field.

use warpsmith_amdgpu_spec::{Bits, Encoding, Extension, Field, Generation, Holds, InstructionSet, Layout};

use super::oracle::{Code, Oracle};
use super::text::{Register, Text};

pub const LITERAL: u32 = 0x1357;

/// An opcode, with the bits that choose among its forms set one way.
#[derive(Clone)]
pub struct OpcodeForm<'a> {
    pub set: InstructionSet,
    pub layout: &'a Layout,
    pub opcode: u32,
    pub chosen: Vec<(Bits, u32)>,
}

pub struct Sample<'a> {
    pub job: &'a OpcodeForm<'a>,
    pub oracle: &'a Oracle,
    pub code: Code,
    pub text: Text,
    /// The field behind each operand, where there is one.
    pub fields: Vec<Option<&'a Field>>,
}

/// The settings that change which operands an instruction has, those that are special cases of others first.
pub fn choices(generation: Generation, layout: &Layout) -> Vec<Vec<(Bits, u32)>> {
    let (null, off) = match generation {
        Generation::Gfx9 => (127, vec![Some(127), None]),
        Generation::Gfx10 => (125, vec![Some(125), Some(127), None]),
        _ => (124, vec![Some(124), None]),
    };
    let both = || vec![Some(0), Some(1)];
    let returns = if generation == Generation::Gfx12 { "th_atomic" } else { "glc" };
    let second_role = if layout.place("sve").is_some() { "sve" } else { "lds" };
    let axes = match layout.encoding {
        Encoding::Smem if generation == Generation::Gfx9 => vec![("soe", both()), ("imm", both())],
        // With neither, the offset is printed as `null` before gfx12, and as zero from then on.
        Encoding::Smem if generation < Generation::Gfx12 => {
            vec![("offset", vec![Some(0), None]), ("soffset", vec![Some(null), None])]
        }
        Encoding::Smem => vec![("soffset", vec![Some(null), None]), ("offset", vec![Some(0), None])],
        Encoding::Ds => vec![("gds", both())],
        Encoding::Flat | Encoding::Global | Encoding::Scratch => {
            vec![(returns, both()), (second_role, both()), ("saddr", off)]
        }
        Encoding::Mubuf | Encoding::Mtbuf => ["lds", "tfe", "idxen", "offen"].map(|name| (name, both())).into(),
        _ => Vec::new(),
    };
    let mut all = vec![Vec::new()];
    for (bits, values) in axes.into_iter().filter_map(|(name, values)| Some((layout.place(name)?, values))) {
        let with = |earlier: &Vec<(Bits, u32)>, value: Option<u32>| {
            earlier.iter().copied().chain(value.map(|value| (bits, value))).collect()
        };
        all = all.iter().flat_map(|earlier| values.iter().map(|&value| with(earlier, value))).collect();
    }
    // Without an offset register, a constant offset of zero is no special case.
    all.retain(|chosen| layout.encoding != Encoding::Smem || generation == Generation::Gfx9 || chosen.len() < 2);
    all
}

impl OpcodeForm<'_> {
    pub fn opcode_bits(&self) -> u128 {
        self.layout.value | self.layout.opcode.spread(self.opcode)
    }

    pub fn is_chosen(&self, bits: Bits) -> bool {
        self.chosen.iter().any(|(chosen, _)| chosen.mask() & bits.mask() != 0)
    }

    /// Whether `code` is an instruction of this opcode.
    pub fn owns(&self, code: Code) -> bool {
        let words = usize::from(self.layout.words);
        (words..=words + 1).contains(&code.words)
            && code.bits & (self.layout.mask | self.layout.opcode.mask()) == self.opcode_bits()
    }

    fn show(&self, oracle: &Oracle, bits: u128) -> Option<Text> {
        let line = oracle.disassemble(Code { bits, words: self.layout.words.into() })?;
        Some(Text::new(line, self.layout.encoding))
    }

    /// Plain instructions of this opcode. The decoder wants unused fields to be zero, and a few bits to be set.
    fn first_guesses(&self) -> Vec<u128> {
        let layout = self.layout;
        let with = |bits: u128, name: &str, value: u32| layout.place(name).map_or(bits, |at| at.set(bits, value));
        let mut plain = self.opcode_bits();
        for field in layout.modifiers.iter().filter(|field| field.bias != 0 || field.name() == "format") {
            plain = field.bits.set(plain, 1);
        }
        let newer_dpp = self.set.has_unified_registers() || self.set.generation() >= Generation::Gfx10;
        plain = with(plain, "dpp", if newer_dpp { 0x151 } else { 0x1B });
        // The other half of a pair is `v_dual_mov_b32` from v1.
        plain |= match layout.encoding {
            Encoding::VopdX => 8 << 17 | 257 << 32,
            Encoding::VopdY => 8 << 22 | 257,
            Encoding::Smem => 4 << 32,
            Encoding::ScaledMfma => 1 << 75,
            _ => 0,
        };
        plain = self.chosen.iter().fold(plain, |bits, (at, value)| at.set(bits, *value));
        let hinted = match layout.encoding {
            Encoding::Vop1 if layout.extension == Extension::Sdwa => vec![plain, with(plain, "dst_sel", 6)],
            Encoding::Vop3 => vec![plain, with(plain, "sdst", 126)],
            Encoding::Vop3p => [0, 3, 7].map(|value| with(plain, "op_sel_hi", value)).into(),
            Encoding::Smem => vec![plain, with(plain, "offset", 0)],
            Encoding::Sop1 => vec![plain, with(plain, "src0", 128)],
            Encoding::Mubuf => vec![plain, with(plain, "format", 0)],
            _ => vec![plain],
        };
        let sources = layout.fields.iter().filter(|field| field.name.starts_with("src") && field.bits.width() == 9);
        let mut vectors = vec![0];
        for source in sources.filter(|_| layout.extension != Extension::Sdwa) {
            vectors.push(vectors[vectors.len() - 1] | source.bits.spread(256));
        }
        vectors.iter().flat_map(|vectors| hinted.iter().map(move |bits| bits | vectors)).collect()
    }

    /// The operand that `field` is behind, and the values to try in it, the likeliest first.
    fn locate(&self, oracle: &Oracle, guess: u128, field: &Field) -> Option<(usize, Vec<u32>)> {
        let shown = |value: u32| self.show(oracle, field.bits.set(guess, value)).map(|text| text.operands);
        match field.holds {
            Holds::Literal => {
                let operands = self.show(oracle, guess)?.operands;
                Some((operands.iter().position(|operand| operand.ends_with("1357"))?, Vec::new()))
            }
            Holds::Immediate => {
                let (one, other) = (shown(2), shown(1));
                let one = one?;
                let other = other?;
                let position = one.iter().zip(&other).position(|(one, other)| one != other)?;
                let is_parameter = ["attr", "p0"].iter().any(|start| one[position].starts_with(start));
                let wanted = is_parameter == matches!(field.name, "attribute" | "parameter");
                (wanted && Register::parse(&one[position]).is_none()).then_some((position, vec![2]))
            }
            Holds::Code { .. } | Holds::CompareResult => {
                let [vector, scalar, constant] = self.markers(field);
                let position_of = |code: u32| {
                    let is_marker = |operand: &String| {
                        Register::parse(operand).map(Register::code).or(operand.parse().ok().map(|n: u32| 128 + n))
                            == Some(code)
                    };
                    shown(field.value_for(code)?)?.iter().position(is_marker)
                };
                let position = [vector, scalar, constant].map(position_of).into_iter().flatten().next()?;
                let values = [vector, constant, scalar, 124, 125].into_iter().filter_map(|code| field.value_for(code));
                Some((position, values.collect()))
            }
        }
    }

    /// The codes of a vector register, a scalar register and a constant that no other field is given.
    fn markers(&self, field: &Field) -> [u32; 3] {
        let index = self.layout.fields.iter().position(|other| other.name == field.name).unwrap_or(0) as u32;
        let vector = match field.name {
            "vdst" => 32 + u32::from(self.layout.encoding == Encoding::VopdY),
            "src0" | "vdata" | "data0" => 64,
            "src2" | "data1" => 96,
            "scale0" => 4,
            "scale1" => 6,
            _ => 16,
        };
        [256 + vector, 16 + 16 * (index % 5) + 4 * (index / 5), 128 + 33 + index]
    }

    /// What `bits` become when printed and assembled, with `op_sel_hi` left to its default.
    fn settled(&self, oracle: &Oracle, bits: u128) -> Option<(Code, Text)> {
        let mut text = self.show(oracle, bits)?;
        text.modifiers.retain(|word| !word.starts_with("op_sel_hi"));
        for operand in text.operands.iter_mut().filter(|operand| operand.ends_with("1357")) {
            *operand = format!("{LITERAL:#x}");
        }
        let code = oracle.assemble(&text.to_string()).filter(|code| self.owns(*code))?;
        Some((code, Text::new(oracle.round_trip(code)?, self.layout.encoding)))
    }

    pub fn sample<'a>(&'a self, oracle: &'a Oracle) -> Option<Sample<'a>> {
        let guess = first(oracle, self.first_guesses(), |bits| self.show(oracle, bits).map(|_| bits))?;
        let open = self.layout.fields.iter().filter(|field| !self.is_chosen(field.bits));
        let located: Vec<_> = open.filter_map(|field| Some((field, self.locate(oracle, guess, field)?))).collect();
        let mut mixes = vec![guess];
        for (field, (_, values)) in located.iter().filter(|(_, (_, values))| !values.is_empty()) {
            mixes =
                mixes.iter().flat_map(|&bits| values.iter().map(move |&value| field.bits.set(bits, value))).collect();
        }
        let (code, text) = first(oracle, mixes, |bits| {
            let kept = |code: &Code| {
                let mut fields = located.iter().filter(|(field, _)| field.holds != Holds::Literal);
                fields.all(|(field, _)| field.bits.get(code.bits) == field.bits.get(bits))
            };
            self.settled(oracle, bits).filter(|(code, _)| kept(code))
        })?;
        let behind = |position: usize| located.iter().find(|(_, found)| found.0 == position).map(|(field, _)| *field);
        let fields = (0..text.operands.len()).map(behind).collect();
        Some(Sample { job: self, oracle, code, text, fields })
    }
}

/// The first candidate that works. Only when the very first fails are the others asked about.
fn first<T>(oracle: &Oracle, candidates: Vec<u128>, works: impl Fn(u128) -> Option<T>) -> Option<T> {
    if oracle.is_waiting() {
        return None;
    }
    let likeliest = works(candidates[0]);
    let found =
        if likeliest.is_some() || oracle.is_waiting() { likeliest } else { candidates.into_iter().find_map(works) };
    found.filter(|_| !oracle.is_waiting())
}

impl Sample<'_> {
    /// The text with other bits, if that is a valid instruction of the same name.
    pub fn with_bits(&self, bits: u128) -> Option<Text> {
        let text = Text::new(self.oracle.round_trip(Code { bits, ..self.code })?, self.job.layout.encoding);
        (text.mnemonic == self.text.mnemonic).then_some(text)
    }

    pub fn flipped(&self, bit: u8) -> Option<Text> {
        self.with_bits(self.code.bits ^ 1 << bit)
    }

    /// The code with another operand, if that is an instruction of the same opcode.
    pub fn with_operand(&self, position: usize, operand: &str) -> Option<Code> {
        self.oracle.assemble(&self.text.with_operand(position, operand)).filter(|code| self.job.owns(*code))
    }
}
