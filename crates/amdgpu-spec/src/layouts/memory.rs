//! The layouts of loads, stores and atomics.

use super::{immediate, modifier, scalar, source, vector};
use crate::Encoding::{Ds, Flat, Global, Mtbuf, Mubuf, Scratch, Smem};
use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::Mark::Acc;
use crate::Modifier::{Dlc, Gds, Glc, Idxen, Lds, Nt, Offen, Offset, Sc0, Sc1, Scc, Slc, Tfe};
use crate::Style::{Decimal, Hex, Own, Swizzle};
use crate::{Bits, Encoding, Generation, Layout, Modifier as M, ModifierField};

pub(super) fn layouts(generation: Generation) -> Vec<Layout> {
    let segments = [(Flat, 0), (Scratch, 1), (Global, 2)];
    let mut all = vec![scalar_memory(generation), data_share(generation)];
    if generation == Gfx12 {
        all.extend(segments.map(wide_flat));
        all.push(wide_buffer());
    } else {
        all.extend(segments.map(|segment| flat(generation, segment)));
        all.extend([buffer(generation), typed_buffer(generation)]);
    }
    all
}

/// The temporal hint, whose names depend on the kind of access, and the scope.
pub(super) fn cache_policy(scope: u8, hint_width: u8) -> impl Iterator<Item = ModifierField> {
    let hints = [M::LoadHint, M::StoreHint, M::AtomicHint].map(|hint| modifier(hint, Own, scope + 2, hint_width));
    hints.into_iter().chain([modifier(M::Scope, Own, scope, 2)])
}

fn scalar_memory(generation: Generation) -> Layout {
    let (opcode, offset_width) = if generation == Gfx12 { (Bits::at(13, 6), 24) } else { (Bits::at(18, 8), 21) };
    let layout = Layout::new(Smem, if generation == Gfx9 { "110000" } else { "111101" }, 2, opcode)
        .operands([scalar("sdata", 6, 7), immediate("simm7", 6, 7), scalar("sbase", 0, 6)])
        .operands([immediate("ioffset", 32, offset_width), scalar("soffset", 57, 7)])
        .modified_by([ModifierField { always: true, ..modifier(Offset, Hex, 32, offset_width) }]);
    match generation {
        Gfx9 => layout.operands([scalar("roffset", 32, 7)]).switch("soe", 14).switch("imm", 17).flags(&[(Glc, 16)]),
        Gfx10 => layout.flags(&[(Glc, 16), (Dlc, 14)]),
        Gfx11 => layout.flags(&[(Glc, 14), (Dlc, 13)]),
        _ => layout.modified_by(cache_policy(21, 2)),
    }
}

fn data_share(generation: Generation) -> Layout {
    let gds = if generation == Gfx9 { 16 } else { 17 };
    let data = [("data0", 40), ("data1", 48), ("vdst", 56), ("addr", 32)].map(|(name, low)| vector(name, low));
    Layout::new(Ds, "110110", 2, Bits::at(gds + 1, 8))
        .operands(data.map(|field| if generation == Gfx9 { field.with(Acc, 25) } else { field }))
        .modified_by([modifier(Offset, Decimal, 0, 16), modifier(Offset, Swizzle, 0, 16)])
        .modified_by([modifier(M::Offset0, Decimal, 0, 8), modifier(M::Offset1, Decimal, 8, 8)])
        .flags(&[(Gds, gds)])
}

fn flat(generation: Generation, (encoding, segment): (Encoding, u32)) -> Layout {
    let layout = Layout::new(encoding, "110111", 2, Bits::at(18, 7))
        .fixed(Bits::at(if generation == Gfx11 { 16 } else { 14 }, 2), segment)
        .operands([vector("vdst", 56).with(Acc, 55), vector("vdata", 40).with(Acc, 55)])
        .operands([vector("vaddr", 32), scalar("saddr", 48, 7)])
        .modified_by([modifier(Offset, Decimal, 0, if generation == Gfx10 { 12 } else { 13 })]);
    match generation {
        Gfx9 => layout.switch("sve", 13).flags(&[
            (Glc, 16),
            (Slc, 17),
            (Scc, 25),
            (Sc0, 16),
            (Nt, 17),
            (Sc1, 25),
            (Lds, 13),
        ]),
        Gfx10 => layout.flags(&[(Glc, 16), (Slc, 17), (Dlc, 12), (Lds, 13)]),
        _ => layout.switch("sve", 55).flags(&[(Glc, 14), (Slc, 15), (Dlc, 13)]),
    }
}

fn wide_flat((encoding, segment): (Encoding, u32)) -> Layout {
    Layout::new(encoding, "111011", 3, Bits::at(14, 8))
        .fixed(Bits::at(24, 2), segment)
        .operands([vector("vdst", 32), vector("vdata", 55), vector("vaddr", 64), scalar("saddr", 0, 7)])
        .switch("sve", 49)
        .modified_by([modifier(Offset, Decimal, 72, 24)])
        .modified_by(cache_policy(50, 3))
}

fn format(low: u8) -> ModifierField {
    ModifierField { default: 1, ..modifier(M::Format, Own, low, 7) }
}

/// What typed and untyped buffer instructions share.
fn addressed(layout: Layout, generation: Generation) -> Layout {
    let (offen, idxen) = if generation == Gfx11 { (54, 55) } else { (12, 13) };
    layout
        .operands([vector("vdata", 40).with(Acc, 55), vector("vaddr", 32)])
        .operands([scalar("rsrc", 48, 5), source("soffset", 56, 8)])
        .flags(&[(Idxen, idxen), (Offen, offen)])
        .modified_by([modifier(Offset, Decimal, 0, 12)])
}

const GFX11_BUFFER_FLAGS: [(M, u8); 4] = [(Glc, 14), (Slc, 12), (Dlc, 13), (Tfe, 53)];

fn buffer(generation: Generation) -> Layout {
    let layout = addressed(Layout::new(Mubuf, "111000", 2, Bits::at(18, 8)), generation);
    match generation {
        Gfx9 => layout.flags(&[(Glc, 14), (Slc, 17), (Scc, 15), (Sc0, 14), (Nt, 17), (Sc1, 15), (Lds, 16), (Tfe, 55)]),
        Gfx10 => layout.flags(&[(Glc, 14), (Slc, 54), (Dlc, 15), (Lds, 16), (Tfe, 55)]),
        _ => layout.flags(&GFX11_BUFFER_FLAGS),
    }
}

fn typed_buffer(generation: Generation) -> Layout {
    let opcode = if generation == Gfx10 { Bits::of([(16, 3), (53, 1)]) } else { Bits::at(15, 4) };
    let layout = addressed(Layout::new(Mtbuf, "111010", 2, opcode).modified_by([format(19)]), generation);
    match generation {
        Gfx9 => layout.flags(&[(Glc, 14), (Slc, 54), (Scc, 53), (Sc0, 14), (Nt, 54), (Sc1, 53), (Tfe, 55)]),
        Gfx10 => layout.flags(&[(Glc, 14), (Slc, 54), (Dlc, 15), (Tfe, 55)]),
        _ => layout.flags(&GFX11_BUFFER_FLAGS),
    }
}

/// From gfx12, typed and untyped buffer instructions are one family.
fn wide_buffer() -> Layout {
    Layout::new(Mubuf, "110001", 3, Bits::at(14, 8))
        .operands([vector("vdata", 32), vector("vaddr", 64), scalar("rsrc", 41, 7), scalar("soffset", 0, 7)])
        .modified_by([format(55)])
        .flags(&[(Idxen, 63), (Offen, 62)])
        .modified_by([modifier(Offset, Decimal, 72, 24)])
        .modified_by(cache_policy(50, 3))
        .flags(&[(Tfe, 22)])
}
