//! From a call in the input to instructions of the IR.

use warpsmith_base::{Diagnostic, Result, nearest};
use warpsmith_ir::{Build, Builder, Effects, Flags, FloatCond, IntCond, Op, Space, Type, Types, Value};

use crate::{PREFIX, Row, all, find};

/// The bit of a buffer access's last argument that makes it volatile.
const VOLATILE: u64 = 1 << 31;

/// Appends what a call to `llvm.amdgcn.…` means, having checked its types and constants.
pub fn build_call(name: &str, args: &[Value], result: Type, builder: &mut Builder) -> Result<Value> {
    let row = find(name).ok_or_else(|| {
        let meant = nearest(name.trim_start_matches(PREFIX), all().into_iter().map(|row| &*row.name))
            .map(|meant| format!("{PREFIX}{meant}"));
        Diagnostic::new(format!("`{name}` is no intrinsic for computing on AMD's GPUs that is known here"))
            .with_suggestion(meant)
    })?;
    if !fits(row, args, result, builder) {
        let (result, params) = row.signature.split_once(' ').unwrap_or((row.signature, ""));
        let wanted = format!("it takes ({}) and gives {result}, where `#` marks a constant", params.replace(' ', ", "));
        return Err(Diagnostic::new(format!("this call does not fit `{name}`")).with_help(wanted));
    }
    match row.recipe {
        "=poison" => Ok(builder.function.poison(result)),
        "=space_cast" if result.is_pointer() && builder.ty(args[0]).is_pointer() => {
            Ok(builder.cast(Op::SpaceCast, args[0], result))
        }
        "=space_cast" => Err(Diagnostic::new(format!("`{name}` casts a pointer"))),
        "=rough_quotient" => Ok(builder.emit(Op::Fdiv, result, args, Flags::APPROXIMATE | Flags::RECIPROCAL)),
        "=ballot_of_comparison" => {
            let holds =
                comparison(args, builder).ok_or_else(|| Diagnostic::new(format!("`{name}` has no such predicate")))?;
            build_call(&format!("{PREFIX}ballot.i{}", result.bits()), &[holds], result, builder)
        }
        _ => {
            let is_volatile = row.handler() == Some("buffer")
                && args.last().and_then(|last| builder.function.bits(*last)).is_some_and(|bits| bits & VOLATILE != 0);
            let effects = row.effects() | if is_volatile { Effects::SIDE_EFFECT } else { Effects::empty() };
            let id = builder.context.intrinsic(name, row.range());
            Ok(builder.make(Op::Intrinsic(id, effects), result, args))
        }
    }
}

/// The predicates have the numbers of LLVM's bitcode.
fn comparison(args: &[Value], builder: &mut Builder) -> Option<Value> {
    use IntCond::*;
    let number = builder.function.bits(args[2])?;
    match builder.ty(args[0]) {
        ty if ty.is_vector() => None,
        ty if ty.is_float() => (number < 16).then(|| builder.fcmp(FloatCond(number as u8), args[0], args[1])),
        _ => Some(builder.icmp(
            *[Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle].get(number.checked_sub(32)? as usize)?,
            args[0],
            args[1],
        )),
    }
}

fn fits(row: &Row, args: &[Value], result: Type, builder: &Builder) -> bool {
    let types = &builder.context.types;
    let mut words = row.signature.split(' ');
    let mut chosen = None;
    let mut is = |word: &str, ty: Type| match word {
        _ if ty.is_aggregate() => false,
        "F" => ty.is_scalar() && ty.is_float() && ty != Type::BF16 && *chosen.get_or_insert(ty) == ty,
        "T" => ty != Type::VOID && ty.total_bits() <= 1024 && *chosen.get_or_insert(ty) == ty,
        "any" => ty != Type::VOID && ty.total_bits() <= 1024,
        "rsrc" => ty == Type::I128 || ty == Type::I32.vector(4),
        _ => named(word, types) == Some(ty),
    };
    let gives = match words.next().unwrap_or_default().split_once('+') {
        Some((first, second)) => {
            types.leaf_count(result) == 2 && is(first, types.leaf(result, 0).ty) && is(second, types.leaf(result, 1).ty)
        }
        None => row.signature.split(' ').next().is_some_and(|word| is(word, result)),
    };
    let takes = |(word, &arg): (&str, &Value)| {
        is(word.trim_start_matches('#'), builder.ty(arg))
            && (!word.starts_with('#') || builder.function.bits(arg).is_some())
    };
    gives && words.clone().count() == args.len() && words.zip(args).all(takes)
}

fn named(word: &str, types: &Types) -> Option<Type> {
    Some(match (word, word.split_at(1)) {
        ("void", _) => Type::VOID,
        ("f16", _) => Type::F16,
        ("bf16", _) => Type::BF16,
        ("f32", _) => Type::F32,
        ("f64", _) => Type::F64,
        (_, ("i", bits)) => Type::int(bits.parse().ok()?),
        (_, ("p", space)) => types.pointer(Space(space.parse().ok()?)),
        (_, (_, rest)) => {
            let (lanes, scalar) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
            named(scalar, types)?.vector(lanes.parse().ok()?)
        }
    })
}
