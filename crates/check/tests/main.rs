//! What no file can show: faults in our own passes and below the PTX, and every intrinsic's two meanings.

use warpsmith_base::{Diagnostic, Result, Scalar, Sources};
use warpsmith_check::{Buffer, Case, Culprit, Finding, Subject, Verdict};
use warpsmith_compiler::{Inputs, Options, Stages, compile_in_stages, read_unoptimized};
use warpsmith_intrinsics::{Kind, Row, Values};
use warpsmith_ir::{Module, Op, Type};
use warpsmith_runtime::{Cpu, Device, Launch};

const FLIP: &str = "define ptx_kernel void @kernel(ptr %data) {
  %slot = alloca i32
  %x = load i32, ptr %data
  store i32 %x, ptr %slot
  %y = load i32, ptr %slot
  %z = xor i32 %y, 12
  store i32 %z, ptr %data
  ret void
}";

type Compile<'a> = &'a dyn Fn(Module, &Options) -> Result<Stages>;

/// Checks a kernel whose only parameter is a buffer. The error is a rendered diagnostic.
fn check(
    text: &str,
    data: &[u8],
    threads: u32,
    compile: Compile,
    gpu: Option<&mut dyn Device>,
) -> Result<Verdict, String> {
    let mut sources = Sources::default();
    let options = Options { arch: "sm_90".parse().ok(), ..Options::default() };
    let run = || {
        let inputs = Inputs { modules: vec![sources.add("test.ll", text)?.id], ..Inputs::default() };
        let module = read_unoptimized(&mut sources, &inputs, &options)?;
        let ptx = sources.add("test.ptx", compile(module.clone(), &options)?.code)?.id;
        let launch = Launch { block: [threads, 1, 1], arguments: vec![vec![0; 8]], ..Launch::default() };
        let buffers = vec![Buffer { position: 0, label: "arg0".into(), scalar: Scalar::Unsigned(4), bytes: data }];
        let case = Case { kernel: "kernel", entry: "kernel", launch, buffers };
        Subject { module: &module, code: ptx, is_ours: true, options: &options, compile }
            .check(&mut sources, &case, gpu)
            .map_err(Diagnostic::from)
    };
    run().map(|(verdict, _)| verdict).map_err(|error| error.render(&sources))
}

fn finding(compile: Compile) -> Finding {
    match check(FLIP, &6u32.to_le_bytes(), 1, compile, None).unwrap() {
        Verdict::Fault(finding) => finding,
        Verdict::Agrees(_) => panic!("the fault was missed"),
    }
}

/// A compiler that turns `xor` into `or` once the pass has run: in the PTX, and perhaps in the IR too.
fn faulty_after(pass: Option<&str>, is_in_ir: bool) -> impl Fn(Module, &Options) -> Result<Stages> {
    move |module, options| {
        let mut stages = compile_in_stages(module, options)?;
        if pass.is_none_or(|pass| stages.passes.iter().any(|(name, _)| *name == pass)) {
            stages.code = String::from_utf8_lossy(&stages.code).replace("xor.b32", "or.b32").into_bytes();
            let insts = stages.optimized.bodies.values_mut().flatten().flat_map(|body| body.values.values_mut());
            insts.filter(|inst| is_in_ir && inst.op == Op::Xor).for_each(|inst| inst.op = Op::Or);
        }
        Ok(stages)
    }
}

#[test]
fn the_first_pass_that_changes_the_result_is_named() {
    for pass in ["sroa", "simplify", "spaces", "fuse"] {
        let found = finding(&faulty_after(Some(pass), true));
        assert_eq!((found.culprit, found.pass), (Culprit::Compiler, Some(pass)));
        let difference = found.difference.unwrap();
        assert_eq!((&*difference.expected, &*difference.found, difference.store.is_some()), ("10", "14", true));
    }
}

#[test]
fn the_back_end_is_blamed_while_the_ir_is_right() {
    for pass in [None, Some("spaces")] {
        let found = finding(&faulty_after(pass, false));
        assert_eq!((found.culprit, found.pass), (Culprit::Compiler, None));
        assert!(found.diagnostic.render(&Sources::default()).contains("warpsmith's back end"));
    }
}

/// A second machine stands for the GPU. Its buffers are at other addresses, which only one of the kernels shows.
#[test]
fn what_differs_only_on_the_gpu_is_the_assemblers_fault() {
    let mut gpu = Cpu::new(None);
    gpu.allocate(1, "something else").unwrap();
    let mut verdict = |stored: &str| {
        let body =
            format!("%number = ptrtoint ptr %data to i64\n%high = lshr i64 %number, 32\nstore {stored}, ptr %data");
        let text = format!("define ptx_kernel void @kernel(ptr %data) {{\n{body}\nret void\n}}");
        check(&text, &[0; 8], 1, &compile_in_stages, Some(&mut gpu)).unwrap()
    };
    assert!(matches!(verdict("i64 %high"), Verdict::Fault(found) if found.culprit == Culprit::Assembler));
    assert!(matches!(verdict("ptr %data"), Verdict::Agrees(agreement) if agreement.open > 0));
}

/// The types of a row that computes one value from up to three others, of any bits.
fn plain_signature(row: &Row) -> Option<(Vec<Type>, Type)> {
    let plain = |param: &warpsmith_intrinsics::Param| match (param.kind, param.values) {
        (Kind::Is(ty), Values::Any) if (16..=64).contains(&ty.total_bits()) => Some(ty),
        _ => None,
    };
    let ([result], 1..=3) = (row.results(), row.params().len()) else { return None };
    let is_there = row.gate().lowest_version("sm_90".parse().unwrap()).is_some();
    let signature = (row.params().iter().map(plain).collect::<Option<_>>()?, plain(result)?);
    let is_about_textures = row.name().starts_with("txq.") || row.name().starts_with("suq.");
    (is_there && !is_about_textures && row.is_instruction() && row.effects().is_empty()).then_some(signature)
}

fn operand(ty: Type, random: &mut fastrand::Rng) -> u64 {
    let (Some(format), true) = (ty.float_format(), ty.is_scalar()) else { return random.u64(..) >> random.u32(..64) };
    let edges = [0, 1, format.one(), format.largest(), format.infinity(), format.nan(), format.from_f64(2.5)];
    let magnitude = match random.u8(..4) {
        0 => edges[random.usize(..edges.len())],
        1 => random.u64(..format.sign_bit()),
        _ => format.from_f64(random.f64() * 2f64.powi(random.i32(-3..34))),
    };
    if random.bool() { format.neg(magnitude) } else { magnitude }
}

/// The interpreter has its own meaning for the common ones, and borrows the machine's for the rest.
#[test]
fn intrinsics_that_only_compute_mean_the_same_to_both() {
    const THREADS: u32 = 128;
    let rows = warpsmith_intrinsics::all().filter(|found| found.is_canonical()).flat_map(|found| found.rows());
    let mut random = fastrand::Rng::with_seed(1);
    let mut failures = Vec::new();
    let mut count = 0;
    for (name, (params, result)) in rows.filter_map(|row| Some((row.full_name(), plain_signature(row)?))) {
        let loads = params.iter().enumerate().map(|(at, ty)| {
            format!("%p{at} = getelementptr [4 x i64], ptr %data, i32 %t, i32 {at}\n%a{at} = load {ty}, ptr %p{at}\n")
        });
        let arguments: Vec<String> = params.iter().enumerate().map(|(at, ty)| format!("{ty} %a{at}")).collect();
        let text = format!(
            "define ptx_kernel void @kernel(ptr %data) {{
              %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
              {}
              %result = call {result} @{name}({})
              %to = getelementptr [4 x i64], ptr %data, i32 %t, i32 3
              store {result} %result, ptr %to
              ret void
            }}",
            loads.collect::<String>(),
            arguments.join(", ")
        );
        let words = (0..4 * THREADS as usize).map(|at| params.get(at % 4).map_or(0, |&ty| operand(ty, &mut random)));
        let data: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        match check(&text, &data, THREADS, &compile_in_stages, None) {
            Ok(Verdict::Agrees(_)) => count += 1,
            Ok(Verdict::Fault(found)) => failures.push(format!("{name}: {}", found.diagnostic)),
            Err(error) => failures.push(error),
        }
    }
    assert!(failures.is_empty() && count > 300, "{count} agree\n{}", failures.join("\n"));
}
