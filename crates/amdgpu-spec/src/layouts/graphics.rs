//! The layouts of images, exports and interpolation.

use super::memory::cache_policy;
use super::vector::{long_sources, printed};
use super::{immediate, modifier, scalar, vector};
use crate::Encoding::{Export, Image, LdsDirect, Sample, Vinterp, Vintrp};
use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::Mark::{Acc, High, Neg};
use crate::Modifier::{A16, Clamp, Compr, D16, Da, Dlc, Done, Glc, Lwe, R128, RowEn, Scc, Slc, Tfe, Unorm, Vm};
use crate::Style::{Decimal, Hex, List, Own};
use crate::{Bits, Encoding, Field, Generation, Layout, Modifier as M, ModifierField};

pub(super) fn layouts(generation: Generation) -> Vec<Layout> {
    let mut all = vec![export(generation)];
    if generation >= Gfx11 {
        all.extend([interpolation(), attribute_load(generation)]);
    } else {
        all.push(attribute_interpolation(generation));
    }
    if generation == Gfx12 {
        all.extend([Image, Sample].map(wide_image));
    } else {
        all.push(image(generation));
    }
    all
}

fn export(generation: Generation) -> Layout {
    let layout = Layout::new(Export, if generation == Gfx9 { "110001" } else { "111110" }, 2, Bits::default())
        .operands([immediate("target", 4, 6)])
        .sharing([(0, 4), (32, 32)]);
    if generation >= Gfx11 {
        layout.flags(&[(Done, 11), (RowEn, 13)])
    } else {
        layout.flags(&[(Done, 11), (Compr, 10), (Vm, 12)])
    }
}

/// Before gfx11, interpolation reads its attribute from LDS by itself.
fn attribute_interpolation(generation: Generation) -> Layout {
    Layout::new(Vintrp, if generation == Gfx9 { "110101" } else { "110010" }, 1, Bits::at(16, 2)).operands([
        vector("vdst", 18),
        vector("src1", 0),
        immediate("parameter", 0, 8),
        attribute(),
    ])
}

/// The operand has its number below its channel, and the instruction above.
fn attribute() -> Field {
    Field { bits: Bits::of([(10, 6), (8, 2)]), ..immediate("attribute", 0, 0) }
}

fn interpolation() -> Layout {
    Layout::new(Vinterp, "110011010", 2, Bits::at(16, 7))
        .operands([vector("vdst", 0).with(High, 14)])
        .operands(long_sources(0).map(|(source, n)| source.with(Neg, 61 + n).with(High, 11 + n)))
        .flags(&[(Clamp, 15)])
        .modified_by([modifier(M::OpSel, List, 11, 4), printed(0, modifier(M::WaitExp, Decimal, 8, 3))])
}

fn attribute_load(generation: Generation) -> Layout {
    let layout = Layout::new(LdsDirect, "11001110", 1, Bits::at(20, 2)).operands([vector("vdst", 0), attribute()]);
    let waits: &[_] =
        if generation == Gfx12 { &[(M::WaitVaVdst, 16, 4), (M::WaitVmVsrc, 23, 1)] } else { &[(M::WaitVdst, 16, 4)] };
    layout.modified_by(waits.iter().map(|&(wait, low, width)| printed(0, modifier(wait, Decimal, low, width))))
}

fn dimension(low: u8) -> ModifierField {
    printed(0, modifier(M::Dim, Own, low, 3))
}

fn image(generation: Generation) -> Layout {
    let opcode = if generation == Gfx11 { Bits::at(18, 8) } else { Bits::of([(18, 7), (0, 1)]) };
    let layout = Layout::new(Image, "111100", 2, opcode)
        .operands([vector("vdata", 40).with(Acc, 16), scalar("rsrc", 48, 5)])
        .operands([scalar("sampler", if generation == Gfx11 { 58 } else { 53 }, 5)])
        .modified_by([modifier(M::Dmask, Hex, 8, 4)]);
    match generation {
        Gfx9 => layout.sharing([(32, 8)]).flags(&[
            (Unorm, 12),
            (Glc, 13),
            (Slc, 25),
            (Scc, 7),
            (A16, 15),
            (Tfe, 16),
            (Lwe, 17),
            (Da, 14),
            (D16, 63),
        ]),
        Gfx10 => layout.sharing([(1, 2), (32, 8)]).modified_by([dimension(3)]).flags(&[
            (Unorm, 12),
            (Glc, 13),
            (Slc, 25),
            (Dlc, 7),
            (R128, 15),
            (A16, 62),
            (Tfe, 16),
            (Lwe, 17),
            (D16, 63),
        ]),
        _ => layout.sharing([(0, 1), (32, 8)]).modified_by([dimension(2)]).flags(&[
            (Unorm, 7),
            (Glc, 14),
            (Slc, 12),
            (Dlc, 13),
            (R128, 15),
            (A16, 16),
            (Tfe, 53),
            (Lwe, 54),
            (D16, 17),
        ]),
    }
}

/// From gfx12, the instructions that may have a sampler are a family of their own.
fn wide_image(encoding: Encoding) -> Layout {
    let layout = Layout::new(encoding, if encoding == Sample { "111001" } else { "110100" }, 3, Bits::at(14, 8))
        .operands([vector("vdata", 32), scalar("rsrc", 41, 7)])
        .modified_by([modifier(M::Dmask, Hex, 22, 4), dimension(0)]);
    if encoding == Sample {
        let layout = layout.operands([scalar("sampler", 55, 7)]).sharing([(64, 32)]).flags(&[(Unorm, 13)]);
        layout.modified_by(cache_policy(50, 3)).flags(&[(R128, 4), (A16, 6), (Tfe, 3), (Lwe, 40), (D16, 5)])
    } else {
        let layout = layout.sharing([(56, 8), (64, 32)]).modified_by(cache_policy(50, 3));
        layout.flags(&[(R128, 4), (A16, 6), (Tfe, 55), (D16, 5)])
    }
}
