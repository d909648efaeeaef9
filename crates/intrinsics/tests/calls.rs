//! What calls become on reading.

use warpsmith_base::Result;
use warpsmith_intrinsics::space;
use warpsmith_intrinsics::{Kind, Param, Values, all, build_call, find, nearest};
use warpsmith_ir::{
    Block, Build, Builder, Context, Effects, Exit, Flags, Function, Loc, Op, Signature, Space, Type, Types, Value,
    verify_function,
};

const I32: Type = Type::I32;
const F32: Type = Type::F32;

#[derive(Clone, Copy)]
enum Arg {
    Of(Type),
    Const(Type, u64),
}
use Arg::{Const, Of};

fn pointer(space: u16) -> Arg {
    Of(Types::new(&warpsmith_intrinsics::NVPTX).pointer(Space(space)))
}

/// Builds a function of one call, and checks it.
fn build(name: &str, args: &[Arg], results: &[Type]) -> Result<(Context, Function)> {
    let types: Vec<Type> = args.iter().map(|&(Of(ty) | Const(ty, _))| ty).collect();
    let mut context = Context::new(&warpsmith_intrinsics::NVPTX);
    let mut function = Function::new(types.iter().copied());
    let result = match results {
        [] => Type::VOID,
        [only] => *only,
        _ => context.types.structure(results, false)?,
    };
    let params = function.params().to_vec();
    let mut builder = Builder { context: &mut context, function: &mut function, block: Block::ENTRY, loc: Loc::NONE };
    let value =
        |(arg, param): (&Arg, Value)| if let Const(ty, bits) = *arg { builder.constant(ty, bits) } else { param };
    let args: Vec<Value> = args.iter().zip(params).map(value).collect();
    let value = build_call(name, &args, result, &mut builder)?;
    assert_eq!(function.ty(value), result, "{name}");
    function[Block::ENTRY].exit = Exit::ret((result != Type::VOID).then_some(value), Loc::NONE);
    let params = types.into_iter().map(warpsmith_ir::Param::new).collect();
    let signature = Signature { params, result: warpsmith_ir::Param::new(result), variadic: false };
    verify_function(&context, &signature, &function).unwrap_or_else(|fault| panic!("{name}: {fault}"));
    Ok((context, function))
}

/// The instructions of a call, with `%N` for argument N and `_` for an earlier instruction.
fn shown(name: &str, args: &[Arg], results: &[Type]) -> String {
    let (context, function) = build(name, args, results).unwrap();
    let operand = |value: &Value| match function.params().iter().position(|param| param == value) {
        Some(position) => format!("%{position}"),
        None => function.bits(*value).map_or("_".to_owned(), |bits| bits.to_string()),
    };
    let instruction = |value: Value| {
        let name = match function.op(value) {
            Op::Intrinsic(id, _) => context.intrinsics[id].name.replace("llvm.nvvm.", ""),
            Op::Atomic(op, access) => format!("{op:?}.{:?}", access.scope),
            op => format!("{op:?}").split('(').next().unwrap().to_owned(),
        };
        format!("{name}({})", function.args(value).iter().map(operand).collect::<Vec<_>>().join(" "))
    };
    function.insts().map(instruction).collect::<Vec<_>>().join(" ")
}

fn refused(name: &str, args: &[Arg], results: &[Type]) -> String {
    let error = build(name, args, results).map(drop).unwrap_err();
    format!("{error}; {}", error.help().join("; "))
}

#[test]
fn every_row_builds_valid_ir_under_each_of_its_names() {
    let ty = |param: &Param| match param.kind {
        Kind::Is(ty) => ty,
        Kind::Pointer(space) => Types::new(&warpsmith_intrinsics::NVPTX).pointer(space),
        Kind::AnyPointer => Type::PTR,
        Kind::Any => I32,
    };
    let arg = |param: &Param| match param.values {
        Values::Always(set) => Const(ty(param), set.high.into()),
        _ => Of(ty(param)),
    };
    for intrinsic in all() {
        for row in intrinsic.rows() {
            let args: Vec<Arg> = row.params().iter().map(arg).collect();
            let results: Vec<Type> = row.results().iter().map(ty).collect();
            for name in [intrinsic.name(), row.full_name()] {
                build(&name, &args, &results).unwrap_or_else(|error| panic!("{name}: {error}"));
            }
        }
    }
}

#[test]
fn a_type_suffix_may_be_in_any_style() {
    for (name, wanted) in [
        ("llvm.nvvm.ldg.global.f.v4f32.p1v4f32", "llvm.nvvm.ldg.global.f"),
        ("llvm.nvvm.atomic.load.add.f32.p3f32", "llvm.nvvm.atomic.load.add.f32"),
        ("llvm.nvvm.hmma.m16n16k16.st.c.f32.p0float", "llvm.nvvm.hmma.m16n16k16.st.c.f32"),
        ("llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3", "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16"),
        ("llvm.nvvm.fabs.v2bf16", "llvm.nvvm.fabs"),
    ] {
        assert_eq!(find(name).unwrap().name(), wanted);
    }
    for name in ["llvm.nvvm.prmt.i32", "llvm.nvvm.", "llvm.nvvm.__nvvm_prmt", "prmt", "llvm.nvvm.reflect", "__nvvm_é"]
    {
        assert!(find(name).is_none(), "{name}");
    }
}

#[test]
fn barriers_are_upgraded() {
    assert_eq!(shown("llvm.nvvm.barrier0", &[], &[]), "barrier.cta.sync.aligned.all(0)");
    assert_eq!(shown("llvm.nvvm.barrier.sync.cnt", &[Of(I32); 2], &[]), "barrier.cta.sync.count(%0 %1)");
    assert_eq!(
        shown("llvm.nvvm.barrier0.or", &[Of(I32)], &[I32]),
        "Icmp(%0 0) barrier.cta.red.or.aligned.all(0 _) Zext(_)"
    );
    assert_eq!(shown("llvm.nvvm.cluster.barrier", &[Const(I32, 16)], &[]), "barrier.cluster.arrive.relaxed()");
    assert_eq!(shown("llvm.nvvm.membar", &[Const(I32, 1)], &[]), "membar.cta()");
}

#[test]
fn a_constant_mode_picks_the_modern_intrinsic() {
    let shuffle =
        |mode| shown("llvm.nvvm.shfl.sync.i32", &[Of(I32), mode, Of(I32), Of(I32), Of(I32)], &[I32, Type::I1]);
    for (mode, name) in (0..).zip(["idx", "up", "down", "bfly"]) {
        assert_eq!(shuffle(Const(I32, mode)), format!("shfl.sync.{name}.i32p(%0 %2 %3 %4)"));
    }
    assert_eq!(shuffle(Of(I32)), "shfl.sync.i32(%0 %1 %2 %3 %4)");
    let vote = |mode| shown("llvm.nvvm.vote.sync", &[Of(I32), Const(I32, mode), Of(Type::I1)], &[I32, Type::I1]);
    assert_eq!(vote(2), "vote.uni.sync(%0 %2) Zext(_) Build(_ _)");
    assert_eq!(vote(3), "vote.ballot.sync(%0 %2) Icmp(_ 0) Build(_ _)");
    let store = [&[pointer(3), Of(I32), Const(I32, 1)], &[Of(F32); 8][..]].concat();
    assert_eq!(
        shown("llvm.nvvm.hmma.m8n32k16.st.c.f32.p3float", &store, &[]),
        "wmma.m8n32k16.store.d.col.stride.f32.p3(%0 %3 %4 %5 %6 %7 %8 %9 %10 %1)"
    );
}

#[test]
fn integers_stand_for_bfloats() {
    assert_eq!(shown("llvm.nvvm.ff2bf16x2.rn", &[Of(F32); 2], &[I32]), "ff2bf16x2.rn(%0 %1) Bitcast(_)");
    assert_eq!(shown("llvm.nvvm.abs.bf16", &[Of(Type::I16)], &[Type::I16]), "Bitcast(%0) fabs.bf16(_) Bitcast(_)");
}

#[test]
fn what_the_ir_has_itself_is_no_intrinsic() {
    assert_eq!(shown("llvm.nvvm.rotate.right.b64", &[Of(Type::I64), Of(I32)], &[Type::I64]), "Zext(%1) Fshr(%0 %0 _)");
    assert_eq!(shown("llvm.nvvm.clz.ll", &[Of(Type::I64)], &[I32]), "Ctlz(%0) Trunc(_)");
    assert_eq!(shown("llvm.nvvm.ptr.shared.to.gen.p0i8.p3i8", &[pointer(3)], &[Type::PTR]), "SpaceCast(%0)");
    assert_eq!(
        shown("llvm.nvvm.atomic.load.inc.32.p1i32", &[pointer(1), Of(I32)], &[I32]),
        "IncrementWrap.Device(%0 %1)"
    );
    assert_eq!(shown("llvm.nvvm.read.ptx.sreg.warpsize", &[], &[I32]), "");
    let (_, function) = build("llvm.nvvm.ldg.global.f.f32.p0", &[pointer(0), Const(I32, 4)], &[F32]).unwrap();
    let load = function.insts().last().unwrap();
    assert!(matches!(function.op(load), Op::Load(_)) && function[load].flags == Flags::INVARIANT);
    assert_eq!(function.ty(function.args(load)[0]).space(), space::GLOBAL);
}

#[test]
fn builtins_take_the_types_of_c() {
    assert_eq!(shown("__nvvm_f2tf32_rna", &[Of(F32)], &[I32]), "f2tf32.rna(%0)");
    assert_eq!(shown("__nvvm_vote_any_sync", &[Of(I32); 2], &[Type::I8]), "Icmp(%1 0) vote.any.sync(%0 _) Zext(_)");
    assert_eq!(shown("__nvvm_atom_cta_max_gen_ui", &[pointer(0), Of(I32)], &[I32]), "Umax.Block(%0 %1)");
    assert_eq!(
        shown("__nvvm_cp_async_ca_shared_global_8", &[pointer(0), pointer(1), Of(I32)], &[]),
        "SpaceCast(%0) cp.async.ca.shared.global.8.s(_ %1 %2)"
    );
}

#[test]
fn effects_and_ranges_are_declared() {
    let declared = |name: &str, args: &[Arg], results: &[Type]| {
        let (context, function) = build(&format!("llvm.nvvm.{name}"), args, results).unwrap();
        let Op::Intrinsic(id, effects) = function.op(function.insts().next().unwrap()) else { panic!("{name}") };
        (effects, context.intrinsics[id].range)
    };
    assert_eq!(declared("read.ptx.sreg.tid.z", &[], &[I32]), (Effects::empty(), Some((0, 63))));
    assert_eq!(declared("read.ptx.sreg.clock", &[], &[I32]), (Effects::SIDE_EFFECT, None));
    assert_eq!(declared("barrier0", &[], &[]).0, Effects::UNKNOWN);
    assert_eq!(declared("activemask", &[], &[I32]).0, Effects::CONVERGENT | Effects::SIDE_EFFECT);
}

#[test]
fn a_faulty_call_is_told_what_is_wanted() {
    assert_eq!(
        refused("llvm.nvvm.f2tf32.rna", &[Of(Type::F64)], &[I32]),
        "`llvm.nvvm.f2tf32.rna` is called with the wrong type, `i32 (double)`; its type is `i32 (float)`"
    );
    assert!(refused("llvm.nvvm.elect.sync", &[Of(I32)], &[I32]).ends_with("its type is `{ i32, i1 } (i32)`"));
    assert!(refused("llvm.nvvm.cp.async.wait.group", &[Of(I32)], &[]).contains("must be a constant"));
    assert!(refused("llvm.nvvm.membar", &[Const(I32, 3)], &[]).contains("from 0 to 2 or 4, not 3"));
    let registers = refused("llvm.nvvm.setmaxnreg.inc.sync.aligned.u32", &[Const(I32, 100)], &[]);
    assert!(registers.contains("a multiple of 8 from 24 to 256, not 100"), "{registers}");
    assert!(refused("llvm.nvvm.fmax.ftz.bf16", &[], &[]).contains("PTX has no .ftz for max of bf16"));
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    assert!(refused("llvm.nvvm.ff2bf16x2.rnn", &[], &[]).ends_with("did you mean `llvm.nvvm.ff2bf16x2.rn`?"));
    assert_eq!(nearest("__nvvm_nanoslep").unwrap(), "__nvvm_nanosleep");
    let suffixed = nearest("llvm.nvvm.ldmatrix.sync.alined.m8n8.x4.b16.p3i8");
    assert_eq!(suffixed.unwrap(), "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16");
    assert_eq!(nearest("llvm.nvvm.something.else.altogether"), None);
}
