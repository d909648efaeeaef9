//! Vector arithmetic in each of its encodings, and scalar arithmetic on floats.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{
    Access, Encoding, Extension, Generation, Half, Implicit, InstructionSet, Kind, Modifier, NumberType, Unit,
};
use warpsmith_base::float::Format;

use super::operands::{Lowering, format_of};
use crate::arithmetic::{self, Function, Pick, Variant};
use crate::program::vector::{Alu, Destination, FloatResult, Place, Rest, Source};
use crate::program::{Field, Op};
use crate::scalars::{SCC, ScalarSource, VCC};

const LOW: Field = Field { shift: 0, bits: 16 };
const HIGH: Field = Field { shift: 16, bits: 16 };

fn half(is_high: bool) -> Field {
    if is_high { HIGH } else { LOW }
}

fn byte(index: u32) -> Field {
    Field { shift: 8 * index, bits: 8 }
}

/// What SDWA selects: a byte, a half, or the whole word.
fn selected(code: u32) -> Option<Field> {
    match code {
        0..4 => Some(byte(code)),
        4 | 5 => Some(half(code == 5)),
        _ => None,
    }
}

fn is_half(number: NumberType) -> bool {
    number.bits == 16 && !number.packed
}

impl Lowering<'_> {
    pub fn vector(&self) -> Option<Op> {
        match self.name {
            "v_swap_b32" | "v_swap_b16" => Some(Op::Pair(Box::new([self.moving(0, 1)?, self.moving(1, 0)?]))),
            "v_mqsad_u32_u8" => Some(Op::Pair(Box::new([self.two_of_four_sums(0)?, self.two_of_four_sums(2)?]))),
            name if name.starts_with("v_pk_") => Some(Op::Pair(Box::new([self.packed(false)?, self.packed(true)?]))),
            name if name.contains("_mix") => Some(Op::Vector(Box::new(self.mixed()?))),
            _ => Some(Op::Vector(Box::new(self.alu()?))),
        }
    }

    pub fn variant(&self) -> Variant {
        Variant {
            clamps: self.has(Modifier::Clamp),
            heeds_signals: self.entry.has("ieee_mode"),
            has_fnuz: matches!(self.entry.isa.set, InstructionSet::Gfx942 | InstructionSet::Gfx94Generic),
            are_signed: [0, 1].map(|index| self.bit(Modifier::NegLo, index)),
            truth_table: self.modifier(Modifier::Bitop3) as u8,
            constants: [1, 2].map(|index| self.immediate(index).and_then(|value| value.try_into().ok())),
            halves: (self.effects.encoding == Encoding::Vop3p).then(|| [0, 1].map(|position| self.halves(position))),
        }
    }

    fn halves(&self, position: usize) -> [Pick; 2] {
        let takes_high = self.modifier_or(Modifier::OpSelHi, 7) >> position & 1 != 0;
        [
            Pick { is_high: self.bit(Modifier::OpSel, position), negates: self.bit(Modifier::NegLo, position) },
            Pick { is_high: takes_high, negates: self.bit(Modifier::NegHi, position) },
        ]
    }

    /// An operation with one result for each lane, or half of a dual-issue pair.
    pub fn alu(&self) -> Option<Alu> {
        let name = ["v_dual_", "v_s_", "v_", "s_"].iter().find_map(|prefix| self.name.strip_prefix(prefix))?;
        let relative = relative(name);
        let mut alu = Alu::new(arithmetic::vector(if relative.is_some() { "mov_b32" } else { name }, self.variant())?);
        alu.relative = relative;
        alu.clamps = self.has(Modifier::Clamp);
        for (index, operand) in self.effects.operands.iter().enumerate() {
            match (operand.number.kind == Kind::Mask, operand.access.writes()) {
                (true, true) => alu.flag_to = Some(self.scalar_register(index)?),
                (true, false) => alu.flag_from = Some(self.scalar_source(index)?),
                (false, true) => {}
                (false, false) => alu.sources.push(self.source(index, alu.sources.len())?),
            }
        }
        let mask_words = (self.entry.lanes() / 32) as u8;
        if self.effects.reads.has(Implicit::VCC) {
            alu.flag_from = Some(ScalarSource::register(VCC, mask_words));
        }
        alu.sets_exec = self.effects.writes.has(Implicit::EXEC);
        let result = self.effects.operands.first()?;
        if result.access.writes() && result.number.kind != Kind::Mask {
            self.set_result(&mut alu)?;
        } else if self.effects.unit == Unit::Salu {
            alu.to = Destination::Scalar(SCC);
        }
        if self.name.starts_with("v_cvt_") && self.name.contains("8") {
            self.choose_bytes(&mut alu);
        }
        alu.dpp = self.dpp()?;
        Some(alu)
    }

    fn is_high(&self, index: usize, position: usize) -> bool {
        match self.register(index).and_then(|register| register.half) {
            Some(half) => half == Half::High,
            None => self.bit(Modifier::OpSel, position),
        }
    }

    /// The operand at `index`, which is the source at `position`.
    fn source(&self, index: usize, position: usize) -> Option<Source> {
        let operand = &self.instruction.operands[index];
        let number = self.number(index);
        let words = Some(self.words(index)).filter(|words| *words <= 2)?;
        let mut source = Source::plain(self.place(index)?, words);
        let sign = if is_half(number) { 1 << 15 } else { 1 << 31 };
        source.cleared = if operand.abs { sign } else { 0 };
        source.flipped = if operand.neg { sign } else { 0 };
        source.format = format_of(number).filter(|_| !number.packed);
        if self.effects.extension == Extension::Sdwa && position < 2 {
            let code = self.modifier_or([Modifier::Src0Sel, Modifier::Src1Sel][position], 6);
            source.field = selected(code).map(|field| (field, operand.sext));
        } else if self.effects.encoding == Encoding::Vop3p {
            // The function sees to the factors of a dot product.
            if position == 2 && number.kind == Kind::Float {
                source.flipped = u32::from(self.bit(Modifier::NegLo, 2)) << 31;
                source.cleared = u32::from(self.bit(Modifier::NegHi, 2)) << 31;
            }
        } else if is_half(number) && self.is_high(index, position) {
            source.field = Some((HIGH, false));
        }
        Some(source)
    }

    fn set_result(&self, alu: &mut Alu) -> Option<()> {
        let number = self.number(0);
        alu.words = Some(self.words(0)).filter(|words| *words <= 2)?;
        alu.to = self.row(0).map(Destination::Row).or_else(|| Some(Destination::Scalar(self.scalar_register(0)?)))?;
        let is_high = self.is_high(0, alu.sources.len());
        if self.effects.extension == Extension::Sdwa {
            let rest = [Rest::Zeros, Rest::Sign, Rest::Kept][self.modifier_or(Modifier::DstUnused, 2).min(2) as usize];
            let whole = is_half(number).then_some((LOW, Rest::Zeros));
            alu.part = selected(self.modifier_or(Modifier::DstSel, 6)).map(|field| (field, rest)).or(whole);
        } else if is_half(number) || self.name.starts_with("v_ashr_pk") || self.name == "v_sat_pk_u8_i16" {
            let keeps = is_high || self.keeps_high_half();
            alu.part = Some((half(is_high), if keeps && self.row(0).is_some() { Rest::Kept } else { Rest::Zeros }));
        }
        if self.effects.operands[0].access == Access::Update || self.name == "v_cvt_pkaccum_u8_f32" {
            let mut addend = Source::plain(self.place(0)?, alu.words);
            addend.field = (is_half(number) && is_high).then_some((HIGH, false));
            addend.format = format_of(number);
            alu.sources.push(addend);
        }
        alu.float = format_of(number).filter(|_| !number.packed).map(|format| self.float_result(format));
        Some(())
    }

    /// On gfx9 only the 16-bit instructions that are new there, and those that accumulate, leave the high half alone.
    fn keeps_high_half(&self) -> bool {
        const KEEPERS: [&str; 11] =
            ["mad", "mac_", "fma", "div_fixup", "min3", "max3", "med3", "add_i16", "sub_i16", "bitop3", "cvt_sr"];
        let is_keeper = KEEPERS.iter().any(|start| self.name[2..].starts_with(start)) && !self.name.contains("legacy");
        self.generation() > Generation::Gfx9 || is_keeper || self.name.starts_with("v_ashr_pk")
    }

    fn float_result(&self, format: Format) -> FloatResult {
        let scale = [0, 1, 2, -1][self.modifier(Modifier::Omod) as usize % 4];
        let is_legacy = self.generation() < Generation::Gfx12;
        FloatResult { format, clamps: self.has(Modifier::Clamp), scale, is_legacy }
    }

    /// Conversions of floats of 8 bits have their own use for `op_sel`.
    fn choose_bytes(&self, alu: &mut Alu) {
        let op_sel = self.modifier(Modifier::OpSel);
        match self.name.replace("bf8", "fp8").as_str() {
            "v_cvt_pk_fp8_f32" => alu.part = Some((half(self.is_high(0, 2)), Rest::Kept)),
            "v_cvt_sr_fp8_f32" => alu.part = Some((byte(self.modifier(Modifier::ByteSel) | op_sel >> 2), Rest::Kept)),
            _ if self.effects.extension == Extension::Sdwa => {
                alu.part = alu.part.filter(|_| self.name.contains("ubyte"))
            }
            "v_cvt_f32_fp8" => alu.sources[0].field = Some((byte(self.modifier(Modifier::ByteSel)), false)),
            "v_cvt_pk_f32_fp8" => alu.sources[0].field = Some((half(self.is_high(1, 0)), false)),
            _ => {}
        }
    }

    fn moving(&self, to: usize, from: usize) -> Option<Alu> {
        let mut alu = Alu::new(arithmetic::vector("mov_b32", Variant::default())?);
        let field = |index| is_half(self.number(index)).then(|| half(self.is_high(index, 0)));
        alu.sources
            .push(Source { field: field(from).map(|field| (field, false)), ..Source::plain(self.place(from)?, 1) });
        alu.to = Destination::Row(self.row(to)?);
        alu.part = field(to).map(|field| (field, Rest::Kept));
        Some(alu)
    }

    /// `v_mqsad_u32_u8` has a result of four words, and this gives those from `first` on.
    fn two_of_four_sums(&self, first: usize) -> Option<Alu> {
        let mut alu = Alu::new(arithmetic::masked_differences(first, self.has(Modifier::Clamp)));
        let sources = [(self.place(1)?, 2), (self.place(2)?, 1), (Place::Row(self.row(3)? + first), 2)];
        alu.sources.extend(sources.map(|(place, words)| Source::plain(place, words)));
        alu.to = Destination::Row(self.row(0)? + first);
        alu.words = 2;
        Some(alu)
    }

    /// One half of a packed instruction, whose elements are halves of registers or whole ones.
    fn packed(&self, is_high: bool) -> Option<Alu> {
        let mut alu = Alu::new(arithmetic::vector(self.name.strip_prefix("v_pk_")?, self.variant())?);
        let number = self.number(0);
        let are_words = number.bits == 32;
        let (choices, negations) = match is_high {
            false => (self.modifier(Modifier::OpSel), Modifier::NegLo),
            // A move takes its second word from its second source.
            true if self.name == "v_pk_mov_b32" => (self.modifier(Modifier::OpSel), Modifier::NegHi),
            true => (self.modifier_or(Modifier::OpSelHi, 7), Modifier::NegHi),
        };
        let element = |index: usize, is_high: bool, negates: bool| {
            let number = self.number(index);
            let mut source = Source::plain(self.place(index)?, 1);
            match &mut source.place {
                Place::Row(row) if are_words => *row += usize::from(is_high),
                Place::Scalar(scalar) if are_words => {
                    let register = scalar.register + u8::from(is_high);
                    let is_literal =
                        self.instruction.operands[index].literal || self.immediate(index).is_some_and(|it| it > 64);
                    *scalar = match scalar.mask {
                        0 if is_high && !is_literal => ScalarSource::constant(0),
                        0 => *scalar,
                        _ => ScalarSource::register(register, 1),
                    };
                }
                _ => source.field = is_high.then_some((HIGH, false)),
            }
            source.format = format_of(number);
            source.flipped = u32::from(negates && source.format.is_some()) << (number.bits - 1);
            Some(source)
        };
        let skipped = usize::from(is_high && self.name == "v_pk_mov_b32");
        for position in skipped..self.effects.operands.len() - 1 {
            alu.sources.push(element(position + 1, choices >> position & 1 != 0, self.bit(negations, position))?);
        }
        if self.effects.operands[0].access == Access::Update {
            alu.sources.push(element(0, is_high, false)?);
        }
        alu.to = Destination::Row(self.row(0)? + usize::from(are_words && is_high));
        alu.part = (!are_words).then_some((half(is_high), Rest::Kept));
        alu.float = format_of(number).map(|format| self.float_result(format));
        alu.dpp = self.dpp()?;
        Some(alu)
    }

    /// `op_sel_hi` says which sources are halves, and `op_sel` which half.
    fn mixed(&self) -> Option<Alu> {
        let are_halves = [0, 1, 2].map(|position| self.bit(Modifier::OpSelHi, position));
        let gives_half = self.name.ends_with("f16");
        let mut alu = Alu::new(arithmetic::mixed(are_halves, self.name.starts_with("v_fma"), gives_half));
        let source = |position: usize| {
            let operand = &self.instruction.operands[position + 1];
            let number =
                NumberType { kind: Kind::Float, bits: if are_halves[position] { 16 } else { 32 }, packed: false };
            let scalar = || self.scalar_source_as(position + 1, number).map(Place::Scalar);
            Some(Source {
                place: self.row(position + 1).map(Place::Row).or_else(scalar)?,
                words: 1,
                field: (are_halves[position] && self.bit(Modifier::OpSel, position)).then_some((HIGH, false)),
                cleared: u32::from(operand.abs) << (number.bits - 1),
                flipped: u32::from(operand.neg) << (number.bits - 1),
                format: format_of(number),
            })
        };
        alu.sources = (0..3).map(source).collect::<Option<_>>()?;
        alu.to = Destination::Row(self.row(0)?);
        alu.part = gives_half.then(|| (half(self.name.contains("mixhi")), Rest::Kept));
        alu.float = Some(self.float_result(if gives_half { Format::F16 } else { Format::F32 }));
        alu.dpp = self.dpp()?;
        Some(alu)
    }
}

fn relative(name: &str) -> Option<[Option<Field>; 4]> {
    let whole = Some(Field { shift: 0, bits: 32 });
    let [source, result] = match name {
        "movrels_b32" => [whole, None],
        "movreld_b32" => [None, whole],
        "movrelsd_b32" => [whole; 2],
        "movrelsd_2_b32" => [0, 16].map(|shift| Some(Field { shift, bits: 10 })),
        _ => return None,
    };
    Some([source, None, None, result])
}

impl Alu {
    fn new(function: Function) -> Alu {
        Alu {
            function,
            sources: SmallVec::new(),
            flag_from: None,
            to: Destination::None,
            words: 1,
            part: None,
            flag_to: None,
            sets_exec: false,
            clamps: false,
            float: None,
            dpp: None,
            relative: None,
            staged: None,
        }
    }
}
