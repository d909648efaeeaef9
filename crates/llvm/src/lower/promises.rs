//! What a front end promises for the optimiser's sake: assumptions, and the types of accesses.

use warpsmith_ir::{Build, Builder, DataKind, Function, IntCond, Op, Type, Value};

/// `llvm.assume`. Rust says of nearly every pointer that it is not null, which would only keep its target in memory.
pub fn assume(builder: &mut Builder, condition: Value) {
    let function = &*builder.function;
    let compares_pointers =
        matches!(function.op(condition), Op::Icmp(_)) && function.ty(function.args(condition)[0]).is_pointer();
    if function.ty(condition) == Type::I1 && !function.op(condition).is_constant() && !compares_pointers {
        builder.make(Op::Assume, Type::VOID, &[condition]);
    }
}

/// The operand bundle `"align"`: a pointer, its alignment, and perhaps an offset.
pub fn assume_aligned(builder: &mut Builder, operands: &[Value]) {
    let function = &*builder.function;
    let [pointer, align, offset @ ..] = operands else { return };
    let ty = function.ty(*pointer);
    let is_usable = ty.is_pointer() && ty.is_scalar() && offset.iter().all(|&it| function.bits(it) == Some(0));
    let Some(align) = function.bits(*align).filter(|align| is_usable && align.is_power_of_two()) else { return };
    let address = builder.make(Op::PtrToInt, ty.as_int(), &[*pointer]);
    let low_bits = builder.binary_const(Op::And, address, (align - 1) as i64);
    let is_aligned = builder.icmp_const(IntCond::Eq, low_bits, 0);
    builder.make(Op::Assume, Type::VOID, &[is_aligned]);
}

/// How far a type of `!tbaa` is followed towards its root.
const MAX_TYPE_DEPTH: usize = 8;

/// Of the type that a `!tbaa` tag accesses. `name_and_parent` takes a type's node apart. Only clang's types are known.
pub fn data_kind<Node, Name: AsRef<str>>(
    mut ty: Node,
    mut name_and_parent: impl FnMut(Node) -> Option<(Name, Node)>,
) -> DataKind {
    let mut kind = DataKind::Any;
    for _ in 0..MAX_TYPE_DEPTH {
        let Some((name, parent)) = name_and_parent(ty) else { break };
        kind = match name.as_ref() {
            "omnipotent char" => return kind,
            "bool" | "_Bool" => DataKind::Bool,
            "short" => DataKind::Short,
            "int" => DataKind::Int,
            "long" | "long long" => DataKind::Long,
            "float" => DataKind::Float,
            "double" => DataKind::Double,
            "any pointer" => DataKind::Pointer,
            // A pointer's own type lies below `any pointer`. What else has a parent may be a struct.
            name if name.starts_with("any p") || name.split_once(' ').is_some_and(|(depth, _)| is_depth(depth)) => kind,
            _ => break,
        };
        ty = parent;
    }
    DataKind::Any
}

/// The `p2` of `p2 float`.
fn is_depth(word: &str) -> bool {
    word.strip_prefix('p').is_some_and(|digits| digits.parse::<u8>().is_ok())
}

pub fn set_data_kind(function: &mut Function, value: Value, kind: DataKind) {
    if let Op::Load(access) | Op::Store(access) = &mut function[value].op {
        access.data = kind;
    }
}
