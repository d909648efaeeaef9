//! The layouts of vector arithmetic.

use super::{field, immediate, literal, modifier, scalar, source, vector};
use crate::Encoding::{ScaledMfma, Vop1, Vop2, Vop3, Vop3p, Vopc, VopdX, VopdY};
use crate::Generation::{Gfx9, Gfx10, Gfx11};
use crate::Mark::{Abs, Acc, High, Neg, Sext};
use crate::Style::{Decimal, Hex, List, Own, TruthTable};
use crate::{Bits, Extension, Field, Generation, Holds, Layout, Modifier as M, ModifierField};

pub(super) fn layouts(generation: Generation) -> Vec<Layout> {
    let short = short();
    let long = [vop3(generation), vop3p(generation)];
    let mut all: Vec<Layout> = short.iter().chain(&long).cloned().collect();
    let extensible = if generation >= Gfx11 { all.clone() } else { short.to_vec() };
    all.extend(extensible.iter().map(dpp));
    if generation >= Gfx10 {
        all.extend(extensible.iter().map(dpp8));
    }
    if generation >= Gfx11 {
        all.extend(dual());
    } else {
        all.extend(short.iter().map(sdwa));
    }
    if generation == Gfx9 {
        all.push(scaled_mfma());
    }
    all
}

fn short() -> [Layout; 3] {
    let src0 = || source("src0", 0, 9).with(High, 7);
    let src1 = || vector("src1", 9).with(High, 16);
    let vdst = || vector("vdst", 17).with(High, 24);
    [
        Layout::new(Vop1, "0111111", 1, Bits::at(9, 8)).operands([vdst(), source("sdst", 17, 8), src0()]),
        Layout::new(Vopc, "0111110", 1, Bits::at(17, 8)).operands([src0(), src1()]),
        Layout::new(Vop2, "0", 1, Bits::at(25, 6)).operands([vdst(), src0(), src1(), literal(1)]),
    ]
}

/// The three sources of a two-word instruction that starts at bit `start`.
pub(super) fn long_sources(start: u8) -> impl Iterator<Item = (Field, u8)> {
    ["src0", "src1", "src2"].into_iter().zip(0..).map(move |(name, n)| (source(name, start + 32 + 9 * n, 9), n))
}

fn vop3(generation: Generation) -> Layout {
    let sources = long_sources(0)
        .map(|(source, n)| source.with(Neg, 61 + n).with(Sext, 61 + n).with(Abs, 8 + n).with(High, 11 + n));
    let truth_table = Bits::of([(61, 3), (8, 3), (59, 2)]);
    let layout = Layout::new(Vop3, if generation == Gfx9 { "110100" } else { "110101" }, 2, Bits::at(16, 10))
        .operands([vector("vdst", 0).with(High, 14), source("sdst", 0, 8), scalar("carry", 8, 7)])
        .operands(sources)
        .operands([immediate("attribute", 32, 8), immediate("parameter", 41, 9)])
        .flags(&[(M::High, 40)])
        .modified_by([ModifierField { bits: truth_table, ..modifier(M::Bitop3, TruthTable, 0, 0) }])
        .modified_by([modifier(M::OpSel, List, 11, 4), modifier(M::ByteSel, Decimal, 11, 4)])
        .flags(&[(M::Clamp, 15)])
        .modified_by([modifier(M::Omod, Own, 59, 2)]);
    let lane_swaps = [modifier(M::BoundCtrl, Decimal, 12, 1), modifier(M::Fi, Decimal, 11, 1)];
    layout.modified_by(lane_swaps.into_iter().filter(|_| generation == Gfx9))
}

/// The operands of a packed or matrix instruction that starts at bit `start`.
fn packed_operands(start: u8) -> impl Iterator<Item = Field> {
    let sources = long_sources(start).map(move |(source, n)| {
        let accumulator = if n == 2 { 15 } else { 59 + n };
        source.with(Neg, start + 61 + n).with(Abs, start + 8 + n).with(Acc, start + accumulator)
    });
    [vector("vdst", start).with(Acc, start + 15)].into_iter().chain(sources)
}

fn matrix_modifiers(start: u8) -> [ModifierField; 3] {
    [(M::Cbsz, 8, 3), (M::Abid, 11, 4), (M::Blgp, 61, 3)]
        .map(|(m, low, width)| modifier(m, Decimal, start + low, width))
}

fn vop3p(generation: Generation) -> Layout {
    let op_sel_hi = ModifierField { bits: Bits::of([(59, 2), (14, 1)]), ..modifier(M::OpSelHi, List, 0, 0) };
    Layout::new(Vop3p, if generation == Gfx9 { "110100111" } else { "110011000" }, 2, Bits::at(16, 7))
        .operands(packed_operands(0))
        .modified_by([modifier(M::OpSel, List, 11, 3), op_sel_hi, modifier(M::IndexKey, Decimal, 11, 2)])
        .modified_by([modifier(M::NegLo, List, 61, 3), modifier(M::NegHi, List, 8, 3)])
        .flags(&[(M::Clamp, 15)])
        .modified_by(matrix_modifiers(0))
        .modified_by([modifier(M::Neg, List, 61, 3)])
}

/// `v_mfma_ld_scale_b32` and a matrix instruction, which are written as one.
fn scaled_mfma() -> Layout {
    Layout::new(ScaledMfma, "1101001110101100", 4, Bits::at(80, 7))
        .fixed(Bits::at(87, 9), 0b1_1010_0111)
        .operands(packed_operands(64))
        .operands([source("scale0", 32, 9), source("scale1", 41, 9), source("unused", 50, 9)])
        .modified_by([modifier(M::OpSel, List, 11, 2), modifier(M::OpSelHi, List, 59, 2)])
        .modified_by(matrix_modifiers(64))
}

/// `plain` with a further word, which `tag` in its first source announces and which holds that source instead.
fn extended(plain: &Layout, extension: Extension, tag: u32, unfixed: u8) -> Layout {
    let start = 32 * (plain.words - 1);
    let word = 32 * plain.words;
    let mut layout = Layout { extension, words: plain.words + 1, ..plain.clone() };
    layout.fields.retain(|field| !matches!(field.holds, Holds::Literal | Holds::Immediate));
    layout.modifiers.retain(|field| field.modifier != M::High);
    for source in layout.fields.iter_mut().filter(|field| field.name == "src0") {
        let marks = if plain.words == 1 { vec![(High, word + 7)] } else { source.marks.clone() };
        *source = Field { marks, ..vector("src0", word) };
    }
    layout.fixed(Bits::at(start + unfixed, 9 - unfixed), tag >> unfixed)
}

fn sources_of(layout: &mut Layout) -> impl Iterator<Item = (&mut Field, u8)> {
    layout.fields.iter_mut().filter(|field| field.name.starts_with("src")).zip(0..)
}

pub(super) fn printed(default: u32, field: ModifierField) -> ModifierField {
    ModifierField { default, always: true, ..field }
}

fn sdwa(plain: &Layout) -> Layout {
    let mut layout = extended(plain, Extension::Sdwa, 0xF9, 0);
    for (source, n) in sources_of(&mut layout) {
        let at = 48 + 8 * n;
        let bits = Bits::of([source.bits.0[0], (at + 7, 1)]);
        *source = field(source.name, bits, source.holds).with(Sext, at + 3).with(Neg, at + 4).with(Abs, at + 5);
    }
    let layout = if plain.encoding == Vopc {
        layout.operands([field("sdst", Bits::at(40, 8), Holds::CompareResult)])
    } else {
        layout.flags(&[(M::Clamp, 45)]).modified_by([
            modifier(M::Omod, Own, 46, 2),
            printed(6, modifier(M::DstSel, Own, 40, 3)),
            printed(2, modifier(M::DstUnused, Own, 43, 2)),
        ])
    };
    layout
        .modified_by([(M::Src0Sel, 48), (M::Src1Sel, 56)].map(|(select, at)| printed(6, modifier(select, Own, at, 3))))
}

fn dpp(plain: &Layout) -> Layout {
    let mut layout = extended(plain, Extension::Dpp, 0xFA, 0);
    let word = 32 * plain.words;
    for (source, n) in sources_of(&mut layout).filter(|_| plain.words == 1) {
        source.marks.extend([(Neg, 52 + 2 * n), (Sext, 52 + 2 * n), (Abs, 53 + 2 * n)]);
    }
    layout.modified_by([
        printed(0, modifier(M::DppControl, Own, word + 8, 9)),
        printed(15, modifier(M::RowMask, Hex, word + 28, 4)),
        printed(15, modifier(M::BankMask, Hex, word + 24, 4)),
        modifier(M::BoundCtrl, Decimal, word + 19, 1),
        modifier(M::Fi, Decimal, word + 18, 1),
    ])
}

/// The tag is 0xE9, or 0xEA with `fi:1`.
fn dpp8(plain: &Layout) -> Layout {
    let word = 32 * plain.words;
    extended(plain, Extension::Dpp8, 0xE8, 2).modified_by([
        printed(0, modifier(M::Dpp8, Own, word + 8, 24)),
        ModifierField { bias: 1, ..modifier(M::Fi, Decimal, word - 32, 2) },
    ])
}

fn dual() -> [Layout; 2] {
    // The lowest bit of the second result is not stored: it is the opposite of the first's.
    let second_result = field("vdst", Bits::of([(56, 1), (49, 7)]), Holds::Code { shift: 0, flip: 257 });
    let x = Layout::new(VopdX, "110010", 2, Bits::at(22, 4));
    let y = Layout::new(VopdY, "110010", 2, Bits::at(17, 5));
    [
        Layout { foreign: Bits::of([(17, 5), (32, 24)]).mask(), ..x }.operands([
            vector("vdst", 56),
            source("src0", 0, 9),
            vector("src1", 9),
            literal(2),
        ]),
        Layout { foreign: Bits::of([(0, 17), (22, 4), (57, 7)]).mask(), ..y }.operands([
            second_result,
            source("src0", 32, 9),
            vector("src1", 41),
            literal(2),
        ]),
    ]
}
