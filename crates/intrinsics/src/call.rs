//! From a call in the input to instructions of the IR.

use smallvec::SmallVec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Builder, IntCond, Op, Space, Type, Value};

use crate::signature::{Fit, mismatch};
use crate::table::{PREFIX, require};
use crate::{Intrinsic, Kind, Operand, Row, Values, generic};

/// Room for all but the largest matrix operations.
type List<T> = SmallVec<[T; 16]>;

/// No intrinsic has more results, so a larger aggregate is not worth taking apart.
const MOST_RESULTS: usize = 16;

/// Appends what a call to `llvm.nvvm.…` or `__nvvm_…` means, having checked its types and immediates.
pub fn build_call(name: &str, args: &[Value], result: Type, builder: &mut Builder) -> Result<Value> {
    let intrinsic = require(name)?;
    let results: List<Type> = builder.context.types.leaves(result).take(MOST_RESULTS).map(|leaf| leaf.ty).collect();
    let operands = operands(args, builder);
    let loosest = if intrinsic.is_builtin() { Fit::Converted } else { Fit::Older };
    let row = choose(intrinsic, &operands, loosest, |row, fit| row.gives(&results, fit));
    let row = row.ok_or_else(|| mismatch(name, intrinsic.rows(), &operands, &results, loosest))?;
    build_row(row, args, result, builder)
}

fn operands(args: &[Value], builder: &Builder) -> List<Operand> {
    let operand = |&arg: &Value| {
        let ty = builder.ty(arg);
        Operand { ty, constant: builder.function.bits(arg).filter(|_| ty.is_int()) }
    };
    args.iter().map(operand).collect()
}

/// The row that fits most closely.
fn choose(
    intrinsic: Intrinsic,
    operands: &[Operand],
    loosest: Fit,
    gives: impl Fn(&Row, Fit) -> bool,
) -> Option<&'static Row> {
    [Fit::Exact, loosest].into_iter().find_map(|fit| {
        intrinsic
            .rows()
            .iter()
            .find(|row| row.takes_flags(operands) && row.takes_types(operands, fit) && gives(row, fit))
    })
}

fn build_row(row: &Row, args: &[Value], result: Type, builder: &mut Builder) -> Result<Value> {
    let args = row
        .params()
        .iter()
        .zip(args)
        .map(|(param, &arg)| concrete(param.kind, builder).map_or(arg, |ty| convert(arg, ty, builder)));
    let args: List<Value> = args.collect();
    let Some((target, words)) = row.upgrade() else { return build_instruction(row, &args, result, builder) };
    let argument = |word: &str| match word.strip_prefix('$') {
        Some(number) => number.parse().ok().map(|number: usize| args[number]),
        None => word.parse().ok().map(|number| builder.constant(Type::I32, number)),
    };
    let args: List<Value> = words.filter_map(argument).collect();
    match target.strip_prefix('@') {
        Some(operation) => {
            let value = generic::build(operation, &args, result, builder)?;
            Ok(convert_results(value, result, builder))
        }
        None => build_upgraded(target, &args, result, builder),
    }
}

/// Calls the intrinsic that an older spelling stands for. The table, not the caller, answers for its results.
pub(crate) fn build_upgraded(target: &str, args: &[Value], result: Type, builder: &mut Builder) -> Result<Value> {
    let name = [PREFIX, target].concat();
    let intrinsic = require(&name)?;
    let operands = operands(args, builder);
    let gives_exactly = |row: &Row, _| row.is_instruction() && row.gives(&[result], Fit::Exact);
    let row = choose(intrinsic, &operands, Fit::Converted, gives_exactly)
        .or_else(|| choose(intrinsic, &operands, Fit::Converted, |_, _| true));
    let row = row.ok_or_else(|| mismatch(&name, intrinsic.rows(), &operands, &[result], Fit::Converted))?;
    build_row(row, args, result, builder)
}

fn build_instruction(row: &Row, args: &[Value], result: Type, builder: &mut Builder) -> Result<Value> {
    let types: List<Type> = row.results().iter().filter_map(|result| concrete(result.kind, builder)).collect();
    let ty = match types[..] {
        [] => Type::VOID,
        [only] => only,
        _ => builder.context.types.structure(&types, false)?,
    };
    let range = match row.results().first().map(|result| result.values) {
        Some(Values::Always(set)) => Some((set.low.into(), set.high.into())),
        _ => None,
    };
    let value = match range {
        Some((low, high)) if low == high => builder.constant(ty, low),
        _ => {
            let id = builder.context.intrinsic(&row.full_name(), range);
            builder.make(Op::Intrinsic(id, row.effects()), ty, args)
        }
    };
    Ok(convert_results(value, result, builder))
}

fn concrete(kind: Kind, builder: &Builder) -> Option<Type> {
    match kind {
        Kind::Is(ty) => Some(ty),
        Kind::Pointer(space) => Some(builder.context.types.pointer(space)),
        Kind::AnyPointer | Kind::Any => None,
    }
}

/// Converts leaf by leaf. A single value goes into every leaf, which is how the vote with a mode returns it.
fn convert_results(value: Value, to: Type, builder: &mut Builder) -> Value {
    let from = builder.ty(value);
    if from == to || from == Type::VOID {
        return value;
    }
    let mut members = List::new();
    for index in 0..builder.context.types.leaf_count(to) {
        let [given, wanted] =
            [from, to].map(|ty| builder.context.types.leaf(ty, if ty.is_aggregate() { index } else { 0 }).ty);
        let member = if from.is_aggregate() { builder.make(Op::Extract(index as u32), given, &[value]) } else { value };
        members.push(convert(member, wanted, builder));
    }
    if to.is_aggregate() { builder.make(Op::Build, to, &members) } else { members[0] }
}

/// Between the types that [`Fit`] treats alike.
pub(crate) fn convert(value: Value, to: Type, builder: &mut Builder) -> Value {
    let from = builder.ty(value);
    if from == to {
        value
    } else if from.is_pointer() {
        // Only a generic pointer converts to and from every other.
        let generic = builder.context.types.pointer(Space::GENERIC);
        let value = builder.cast(Op::SpaceCast, value, generic);
        builder.cast(Op::SpaceCast, value, to)
    } else if to == Type::I1 {
        builder.icmp_const(IntCond::Ne, value, 0)
    } else if from.total_bits() == to.total_bits() {
        builder.cast(Op::Bitcast, value, to)
    } else {
        builder.resize(Op::Zext, value, to)
    }
}
