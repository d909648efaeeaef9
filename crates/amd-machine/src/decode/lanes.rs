//! Instructions that move values between lanes.

use warpsmith_amdgpu::isa::{Extension, Generation, Modifier};

use super::operands::Lowering;
use crate::program::Op;
use crate::program::vector::{Choice, Fetch, LaneMove, Permutation};
use crate::row::{MAX_LANES, Mask};

impl Lowering<'_> {
    pub fn lane_move(&self) -> Option<Op> {
        let gather = |from, choice, rules| {
            Some(LaneMove::Gather { to: self.row(0)?, from: self.row(from)?, choice, rules, issue: self.issue() })
        };
        let or_zero = Fetch { reads_inactive: self.name == "ds_bpermute_fi_b32", gives_zero: true };
        let by_op_sel =
            Fetch { reads_inactive: self.bit(Modifier::OpSel, 0), gives_zero: self.bit(Modifier::OpSel, 1) };
        let crosses = self.name.starts_with("v_permlanex");
        let offset = self.modifier(Modifier::Offset);
        // Before gfx12, a wave of 64 on RDNA goes through LDS as two of 32.
        let span =
            if matches!(self.generation(), Generation::Gfx10 | Generation::Gfx11) { 32 } else { self.entry.lanes() };
        let fixed = |choose: &dyn Fn(u32) -> u32| {
            Choice::Fixed(Box::new(std::array::from_fn(|lane| choose(lane as u32) as u8)))
        };
        let lane_move = match self.name {
            "v_readfirstlane_b32" => LaneMove::Read { to: self.scalar_register(0)?, from: self.row(1)?, lane: None },
            "v_readlane_b32" => {
                LaneMove::Read { to: self.scalar_register(0)?, from: self.row(1)?, lane: Some(self.scalar_source(2)?) }
            }
            "v_writelane_b32" => {
                LaneMove::Write { to: self.row(0)?, from: self.scalar_source(1)?, lane: self.scalar_source(2)? }
            }
            "v_permlane16_b32" | "v_permlanex16_b32" => gather(
                1,
                Choice::Digits { selects: [self.scalar_source(2)?, self.scalar_source(3)?], crosses },
                by_op_sel,
            )?,
            "v_permlane16_var_b32" | "v_permlanex16_var_b32" => {
                gather(1, Choice::Digit { row: self.row(2)?, crosses }, by_op_sel)?
            }
            "v_permlane64_b32" if !self.entry.isa.wave64 => return Some(Op::Nothing),
            "v_permlane64_b32" => {
                gather(1, fixed(&|lane| lane ^ 32), Fetch { reads_inactive: true, gives_zero: false })?
            }
            "v_permlane16_swap_b32" | "v_permlane32_swap_b32" => LaneMove::Swap {
                rows: [self.row(0)?, self.row(1)?],
                distance: if self.name == "v_permlane16_swap_b32" { 16 } else { 32 },
                rules: Fetch { reads_inactive: self.has(Modifier::Fi), gives_zero: self.has(Modifier::BoundCtrl) },
            },
            "ds_swizzle_b32" => gather(1, fixed(&|lane| lane & 32 | (swizzled(lane % 32, offset) % 32)), or_zero)?,
            "ds_bpermute_b32" | "ds_bpermute_fi_b32" => {
                gather(2, Choice::Address { row: self.row(1)?, offset, span }, or_zero)?
            }
            "ds_permute_b32" => LaneMove::Scatter {
                to: self.row(0)?,
                from: self.row(2)?,
                address: self.row(1)?,
                offset,
                span,
                issue: self.issue(),
            },
            _ => return None,
        };
        Some(Op::Lanes(Box::new(lane_move)))
    }

    /// The inner `None` is for an instruction without DPP.
    pub fn dpp(&self) -> Option<Option<Box<Permutation>>> {
        let is_dpp8 = match self.effects.extension {
            Extension::Dpp => false,
            Extension::Dpp8 => true,
            _ => return Some(None),
        };
        let mut from = [None; MAX_LANES];
        for (lane, from) in (0..).zip(&mut from) {
            let source = match is_dpp8 {
                true => Some(lane & !7 | self.modifier(Modifier::Dpp8) >> (3 * (lane % 8)) & 7),
                false => dpp_source(lane, self.modifier(Modifier::DppControl))?,
            };
            *from = source.map(|lane| lane as u8);
        }
        let [rows, banks] = [Modifier::RowMask, Modifier::BankMask].map(|mask| self.modifier_or(mask, 15));
        let enabled = (0..64).map(|lane| Mask::from(rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) << lane).sum();
        let rules =
            Fetch { reads_inactive: self.has(Modifier::Fi), gives_zero: is_dpp8 || self.has(Modifier::BoundCtrl) };
        Some(Some(Box::new(Permutation { from, enabled, rules })))
    }
}

/// The inner `None` is for a lane that has nothing to read.
fn dpp_source(lane: u32, control: u32) -> Option<Option<u32>> {
    let place = lane % 16;
    let count = control % 16;
    let in_row = |place: u32| (place < 16).then(|| lane / 16 * 16 + place);
    Some(match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane % 4)) & 3),
        0x101..=0x10f => in_row(place + count),
        0x111..=0x11f => in_row(place.wrapping_sub(count)),
        0x121..=0x12f => in_row((place + 16 - count) % 16),
        0x130 => Some(lane + 1).filter(|next| *next < 64),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => (lane - place).checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..0x160 => in_row(count),
        0x160..0x170 => Some(lane ^ count),
        _ => return None,
    })
}

fn swizzled(lane: u32, pattern: u32) -> u32 {
    let [low, middle, high] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    match pattern {
        0xe000.. => lane.reverse_bits() >> 27 >> low.count_ones() | lane & low,
        0xc000.. => lane & low | (lane + if high & 1 == 0 { middle } else { 32 - middle }) & !low,
        0x8000.. => lane & !3 | pattern >> (2 * (lane % 4)) & 3,
        _ => (lane & low | middle) ^ high,
    }
}
