//! The least that `Legality` asks of a back end is enough. What the expansions compute is tested through the PTX back
//! end, in crates/warpsmith/tests/operations.rs.

use warpsmith_base::Sources;
use warpsmith_ir::{AtomicOp, Cfg, HOST, Op, Rounding, Type, verify};
use warpsmith_legalize::{Legality, legalize};

const INTEGERS: [&str; 9] = ["i1", "i8", "i16", "i24", "i32", "i48", "i64", "i96", "i128"];
const FLOATS: [&str; 4] = ["half", "bfloat", "float", "double"];

/// Has the table in the documentation of `Legality`, and no more.
struct Least;

impl Legality for Least {
    fn has_scalar(&self, op: Op, ty: Type, first: Type) -> bool {
        use Op::*;
        let is_word = |ty: Type| matches!(ty.bits(), 32 | 64);
        match op {
            And | Or | Xor => ty.bits() <= 64,
            Add | Sub => is_word(ty) || ty.bits().is_multiple_of(64),
            Mul | Udiv | Sdiv | Urem | Srem | Shl | Lshr | Ashr | Icmp(_) | Smin | Smax | Umin | Umax | Abs | Ctpop
            | Ctlz | Bitreverse => is_word(first),
            Bswap => ty == Type::I32,
            SmulHigh | UmulHigh => ty == Type::I64,
            Round(Rounding::NearestAway) => false,
            Fadd | Fsub | Fmul | Fdiv | Fma | Sqrt | Fcmp(_) | MinNum | MaxNum | MinimumNum | MaximumNum | Round(_) => {
                is_word(first)
            }
            FloatToSigned | FloatToUnsigned | SignedToFloat | UnsignedToFloat => is_word(ty) && is_word(first),
            FloatCast => ty != Type::BF16 && first != Type::BF16,
            _ => false,
        }
    }

    fn has_vector(&self, _: Op, _: Type, _: Type) -> bool {
        false
    }

    fn has_atomic(&self, _: AtomicOp, _: Type, _: warpsmith_ir::MemoryKind, _: warpsmith_ir::Scope) -> bool {
        false
    }

    fn narrowest_exchange(&self) -> u32 {
        32
    }
}

/// Legalises one instruction on `%a` and `%b` of type `ty`, and the pointer `%p`.
fn check(ty: &str, result: &str, instruction: &str) {
    let text = format!("define {result} @f({ty} %a, {ty} %b, ptr %p) {{\n%r = {instruction}\nret {result} %r\n}}");
    let mut sources = Sources::default();
    let mut module = warpsmith_llvm::read_text(sources.add("test.ll", text.as_str()).unwrap(), &HOST).expect(&text);
    for function in module.bodies.values_mut().flatten() {
        legalize(&module.context, function, &Cfg::new(function), &Least);
        for value in function.insts() {
            let inst = function[value];
            let is_legal = match inst.op {
                Op::Atomic(..) => false,
                Op::CompareExchange(_) => inst.ty.bits() >= 32,
                Op::Select | Op::Trunc | Op::Zext | Op::Sext | Op::PtrToInt | Op::PtrAdd => true,
                op if !op.is_lanewise() => true,
                op => inst.ty.is_scalar() && Least.has_scalar(op, inst.ty, function.ty(function.args(value)[0])),
            };
            assert!(is_legal, "{:?} on {} is left of\n{text}", inst.op, inst.ty);
        }
    }
    verify(&module).expect(&text);
}

/// `tail` follows the operands.
fn check_intrinsics(ty: &str, names: &str, operands: usize, tail: &str) {
    let operands = ["%a", "%b", "%b"].map(|name| format!("{ty} {name}"))[..operands].join(", ");
    names.split(' ').for_each(|name| check(ty, ty, &format!("call {ty} @llvm.{name}({operands}{tail})")));
}

#[test]
fn integer_operations() {
    for ty in INTEGERS.into_iter().chain(["<4 x i8>", "<3 x i64>"]) {
        for op in "add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split(' ') {
            check(ty, ty, &format!("{op} {ty} %a, %b"));
        }
        check_intrinsics(ty, "ctpop bitreverse", 1, "");
        check_intrinsics(ty, "ctlz cttz abs", 1, ", i1 false");
        check_intrinsics(ty, "smin umax sadd.sat usub.sat sshl.sat", 2, "");
        check_intrinsics(ty, "fshl fshr", 3, "");
    }
    INTEGERS.into_iter().for_each(|ty| check(ty, "i1", &format!("icmp slt {ty} %a, %b")));
    ["i16", "i48", "i64", "i128"].into_iter().for_each(|ty| check_intrinsics(ty, "bswap", 1, ""));
}

#[test]
fn float_operations() {
    for ty in FLOATS.into_iter().chain(["<2 x half>", "<3 x bfloat>"]) {
        "fadd fsub fmul fdiv frem".split(' ').for_each(|op| check(ty, ty, &format!("{op} {ty} %a, %b")));
        check_intrinsics(ty, "fabs sqrt round floor canonicalize", 1, "");
        check_intrinsics(ty, "copysign minnum maximum", 2, "");
        check_intrinsics(ty, "fma", 3, "");
    }
}

#[test]
fn conversions() {
    for float in FLOATS {
        for integer in INTEGERS {
            check(float, integer, &format!("fptosi {float} %a to {integer}"));
            check(float, integer, &format!("call {integer} @llvm.fptoui.sat({float} %a)"));
            check(integer, float, &format!("sitofp {integer} %a to {float}"));
            check(integer, float, &format!("uitofp {integer} %a to {float}"));
        }
    }
}

#[test]
fn atomic_operations() {
    for (ty, update) in [("i8", "add"), ("i32", "sub"), ("i64", "sub"), ("i64", "umax"), ("half", "fadd")] {
        check(ty, ty, &format!("atomicrmw {update} ptr %p, {ty} %a monotonic"));
    }
}
