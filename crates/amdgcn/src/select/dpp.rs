//! An operation that takes one source from another lane, in place of a move and the operation.

use warpsmith_amdgpu::isa::Modifier;
use warpsmith_ir::{Flags, Op, Type, Value};

use super::Selector;
use super::words::{ONES, Word, ZERO, float};
use crate::mir::{Bank, Class};

const ALL_ROWS: i32 = 15;

/// Its spellings, and the source with which it gives the other.
fn combinable(op: Op, flags: Flags) -> Option<(&'static str, Option<Word>)> {
    Some(match op {
        Op::Add => ("v_add_nc_u32_dpp|v_add_u32_dpp", Some(ZERO)),
        Op::And => ("v_and_b32_dpp", Some(ONES)),
        Op::Or => ("v_or_b32_dpp", Some(ZERO)),
        Op::Xor => ("v_xor_b32_dpp", Some(ZERO)),
        Op::Umin => ("v_min_u32_dpp", Some(ONES)),
        Op::Umax => ("v_max_u32_dpp", Some(ZERO)),
        Op::Smin => ("v_min_i32_dpp", Some(Word::Const(i32::MAX as u32))),
        Op::Smax => ("v_max_i32_dpp", Some(Word::Const(i32::MIN as u32))),
        Op::Fadd => ("v_add_f32_dpp", Some(float(-0.0))),
        Op::Fmul => ("v_mul_f32_dpp", Some(float(1.0))),
        Op::MinNum if flags.contains(Flags::NO_NANS) => ("v_min_num_f32_dpp|v_min_f32_dpp", None),
        Op::MaxNum if flags.contains(Flags::NO_NANS) => ("v_max_num_f32_dpp|v_max_f32_dpp", None),
        _ => return None,
    })
}

impl Selector<'_> {
    pub fn across_lanes(&mut self, value: Value) -> Option<Word> {
        let inst = &self.function[value];
        let (names, identity) = combinable(inst.op, inst.flags).filter(|_| matches!(inst.ty, Type::I32 | Type::F32))?;
        let args = self.function.args(value);
        let (side, moved) = (0..2).find_map(|side| Some((side, self.dpp_move(args[side])?)))?;
        let &[old, source, control, rows, banks, is_bound] = self.function.args(moved) else { return None };
        let [control, rows, banks, is_bound] = [control, rows, banks, is_bound].map(|arg| self.constant(arg) as i32);
        let old = self.word(old);
        // A lane that has no source is not written at all, unless it is given zero.
        let is_whole = [rows, banks] == [ALL_ROWS; 2];
        let gives_zero = is_bound != 0 || is_whole && matches!(old, ZERO | Word::Undefined);
        let writes_all = is_whole && gives_zero;
        (writes_all || identity == Some(old) || old == Word::Undefined).then_some(())?;
        let [source, other] = [source, args[1 - side]].map(|arg| self.word(arg));
        let sources = [source, other].map(|word| self.tuple(Bank::Vector, &[word]).into());
        let kept = (!writes_all).then(|| self.consumable(&[other]));
        let to = self.fresh(Bank::Vector, 1);
        let inst = self.emit(names, Class::Valu, &[to.into()], &sources);
        inst.with(Modifier::DppControl, control).with(Modifier::RowMask, rows).with(Modifier::BankMask, banks);
        inst.with_any(Modifier::BoundCtrl, gives_zero.into());
        self.tie(kept.as_slice());
        Some(Word::Reg(to))
    }

    /// The move that a value is, if nothing else needs that.
    fn dpp_move(&self, mut value: Value) -> Option<Value> {
        if let Some([inner]) = self.operands_of(value, Op::Bitcast).filter(|_| self.is_foldable(value)) {
            value = inner;
        }
        let Op::Intrinsic(id, _) = self.function.op(value) else { return None };
        (self.program.rows[id]?.name == "update.dpp" && self.is_foldable(value)).then_some(value)
    }
}
