//! `fneg` and `fabs` change one bit, even of a NaN. PTX's `neg` and `abs` are arithmetic: they give a NaN of their own,
//! and may flush. But they cost nothing as an operand of other arithmetic, so they serve where nothing sees the bits.

use warpsmith_ir::{Cfg, EntitySet, Function, Op, Value};
use warpsmith_legalize::BITWISE;

/// Marks each `Fneg` and `Fabs` whose bits may be seen.
pub fn mark_bitwise_changes(function: &mut Function, cfg: &Cfg) {
    let changes_sign = |op: Op| matches!(op, Op::Fneg | Op::Fabs);
    if !function.insts().any(|value| changes_sign(function.op(value))) {
        return;
    }
    let holds_float = |&value: &Value| function.ty(value).is_float() || function.ty(value).is_aggregate();
    let mut pending = Vec::new();
    // Each block parameter with what is passed to it, in order.
    let mut passed = Vec::new();
    for &block in &cfg.order {
        for &value in &function[block].insts {
            pending.extend(operands(function, value).seen.iter().copied().filter(holds_float));
        }
        pending.extend(function[block].exit.value.filter(holds_float));
        for edge in &function[block].exit.edges {
            let pairs = function[edge.to].params.iter().copied().zip(edge.args.iter().copied());
            passed.extend(pairs.filter(|(param, _)| holds_float(param)));
        }
    }
    passed.sort_unstable();

    let mut is_seen = EntitySet::new();
    while let Some(value) = pending.pop() {
        if !is_seen.insert(value) {
            continue;
        }
        let incoming = passed[passed.partition_point(|&(param, _)| param < value)..].iter();
        pending.extend(incoming.take_while(|&&(param, _)| param == value).map(|&(_, arg)| arg));
        pending.extend(operands(function, value).passed_on);
        if changes_sign(function.op(value)) {
            function[value].flags |= BITWISE;
        }
    }
}

/// The operands whose bits matter. The rest are numbers, for which one NaN is as good as another.
#[derive(Default)]
struct Operands<'a> {
    seen: &'a [Value],
    /// These are seen if the result is.
    passed_on: &'a [Value],
}

fn operands(function: &Function, value: Value) -> Operands<'_> {
    use Op::*;
    let inst = &function[value];
    let args = function.args(value);
    match inst.op {
        Fneg | Fabs | Select | Freeze | Build | Extract(_) | Insert(_) | ExtractLane | InsertLane => {
            Operands { seen: &[], passed_on: args }
        }
        Copysign => Operands { seen: &args[1..], passed_on: &args[..1] },
        IsClass(_) => Operands { seen: args, passed_on: &[] },
        Intrinsic(_, effects) if effects.is_empty() && inst.ty.is_float() => Operands::default(),
        op if op.is_lanewise() => Operands::default(),
        _ => Operands { seen: args, passed_on: &[] },
    }
}
