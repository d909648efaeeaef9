//! Reading, verifying and printing.

use std::io::Write;
use std::process::{Command, Stdio};

use warpsmith_base::{Result, Sources};
use warpsmith_mlir::{
    Document, GpuTarget, Syntax, convert_inline_ptx, device_modules, lower_device, lower_host, outline_kernels, print,
    read,
};

const SAMPLES: [&str; 11] = [
    include_str!("syntax/core.mlir"),
    include_str!("syntax/gpu.mlir"),
    include_str!("syntax/llvm.mlir"),
    include_str!("syntax/nvvm.mlir"),
    include_str!("syntax/hopper.mlir"),
    include_str!("../../warpsmith/tests/mlir/vectors.mlir"),
    include_str!("../../warpsmith/tests/mlir/loops.mlir"),
    include_str!("../../warpsmith/tests/mlir/warp_matrices.mlir"),
    include_str!("../../warpsmith/tests/mlir/warpgroup.mlir"),
    include_str!("../../warpsmith/tests/mlir/aligned_attribution.mlir"),
    include_str!("syntax/rocdl.mlir"),
];

fn parse(text: impl Into<Vec<u8>>) -> Result<Document> {
    read(Sources::default().add("test.mlir", text)?)
}

fn mlir_opt(text: &str, flags: &[&str]) -> String {
    let mut command = Command::new("mlir-opt-22");
    command.arg("--allow-unregistered-dialect").args(flags).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{text}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn either_syntax_reads_back_as_the_same_ops() {
    for sample in SAMPLES {
        let document = parse(sample).unwrap();
        let custom = print(&document, Syntax::Custom);
        assert!(!custom.contains("= \"arith.") && !custom.contains("= \"llvm."), "{custom}");
        for syntax in [Syntax::Custom, Syntax::Generic] {
            assert_eq!(print(&parse(print(&document, syntax)).unwrap(), Syntax::Custom), custom);
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn mlir_opt_and_we_read_each_other() {
    for sample in SAMPLES {
        let wanted = mlir_opt(sample, &[]);
        for input in [sample, &wanted, &mlir_opt(sample, &["--mlir-print-op-generic", "--mlir-print-debuginfo"])] {
            for syntax in [Syntax::Custom, Syntax::Generic] {
                assert_eq!(mlir_opt(&print(&parse(input).unwrap(), syntax), &[]), wanted);
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn outlining_is_that_of_mlir_opt() {
    let mut document = parse(SAMPLES[1]).unwrap();
    outline_kernels(&mut document).unwrap();
    assert_eq!(mlir_opt(&print(&document, Syntax::Custom), &[]), mlir_opt(SAMPLES[1], &["--gpu-kernel-outlining"]));
}

#[test]
fn faults_are_named() {
    let cases = [
        ("%x = arith.addi %a, %b : i32", "`%b` is not defined"),
        ("%x = arith.addi %a, %a : i64", "has the type i32"),
        ("%x = arith.addf %a, %a : i32", "needs a float"),
        ("%x = arith.adi %a, %a : i32", "`arith.adi` is unknown"),
        ("%x = arith.addi %y, %a : i32\n%y = arith.addi %a, %a : i32", "does not dominate"),
        ("%x = arith.constant 256 : i8", "no value of type i8"),
        ("%x = gpu.subgroup_reduce add %a cluster(size = 4294967296) : (i32) -> i32", "number of 32 bits"),
        ("%x = llvm.extractvalue %a[0] : !llvm.array<? x i32>", "expected a count"),
        ("%x = llvm.mlir.undef : !llvm.array<-1 x i32>", "expected a count"),
        ("%x = llvm.mlir.undef {list = array<i32: 4294967296>} : i32", "number of 32 bits"),
        ("%x = \"arith.addi\"(%a) : (i32) -> i32", "wrong number of operands"),
        ("cf.br ^nowhere", "no such block"),
        ("cf.br ^next(%a : i32)\n^next:", "where () is wanted"),
        (
            "%i = index.constant 0\n\"scf.index_switch\"(%i) <{cases = array<i64>}> ({ scf.yield }, { scf.yield }) : (index) -> ()",
            "one region for each case",
        ),
        ("%x = llvm.mlir.constant(dense<1> : tensor<2xi8>) : !llvm.array<1 x struct<(i8, i32)>>", "cannot fill"),
        ("nvvm.tcgen05.wait <later>", "cannot have `later` for its `kind`"),
        ("nvvm.fence.sync_restrict", "needs a valid `order`"),
        ("%i = index.constant 0\n%x = affine.apply affine_map<(i) -> (i + j)>(%i)", "valid affine map"),
        ("%x = vector.broadcast %a : i32 to vector<64x65xi32>", "4096 lanes"),
        ("call @g() : () -> ()", "`@g`"),
        ("nvvm.inline_ptx \"{$r1}\" ro(%a : i32)", "no operand for `{$r1}`"),
        ("%x = nvvm.inline_ptx \"\" -> i8", "cannot put i8"),
        ("\"acme.op\"() : () -> ()", "`acme.op` cannot be compiled"),
    ];
    for (body, wanted) in cases {
        let fault = lower_all(format!("func.func @f(%a: i32) {{\n{body}\nreturn\n}}")).unwrap_err();
        assert!(fault.message().contains(wanted) && fault.span().is_some(), "{body}: {fault}");
    }
    assert!(lower_all("module {".repeat(1000)).unwrap_err().message().contains("limit"));
}

#[test]
fn an_rw_operand_is_tied_last_and_changes_only_later_uses() {
    let mut document = parse(
        r#"llvm.func @f(%sum: i32, %term: i32, %on: i1) -> i32 {
             %before = llvm.add %sum, %sum : i32
             nvvm.inline_ptx "add.s32 {$rw0}, {$r0}, %laneid;" ro(%term : i32) rw(%sum : i32), predicate = %on
             llvm.return %sum : i32
           }"#,
    )
    .unwrap();
    convert_inline_ptx(&mut document).unwrap();
    let text = print(&document, Syntax::Custom);
    let lines =
        ["llvm.add %arg0, %arg0", r#""@$2 add.s32 $0, $1, %laneid;", "=r,r,b,0" %arg1, %arg2, %arg0"#, "return %1"];
    assert!(lines.iter().all(|line| text.contains(line)), "{text}");
}

/// A global whose value `%{steps}` follows from `%0`, step by step.
fn global_built_by(ty: &str, steps: usize, step: impl Fn(usize) -> String) -> String {
    let ops: String = (0..steps).map(|number| format!("%{} = {}\n", number + 1, step(number))).collect();
    let start = format!("%one = llvm.mlir.constant(1 : i8) : i8\n%0 = llvm.mlir.undef : {ty}");
    format!("llvm.mlir.global @g() : {ty} {{\n{start}\n{ops}llvm.return %{steps} : {ty}\n}}")
}

#[test]
fn an_initialiser_may_be_long_but_not_deep() {
    let ty = "!llvm.array<16000 x i8>";
    let long = global_built_by(ty, 16_000, |number| format!("llvm.insertvalue %one, %{number}[{number}] : {ty}"));
    let context = lower_host(&parse(long).unwrap()).unwrap().module.context;
    let variable = context.symbols.keys().find_map(|symbol| context.variable(symbol)).unwrap();
    assert_eq!(variable.initializer.as_ref().unwrap().bytes, [1; 16_000]);
    let deep = global_built_by("i8", 1000, |number| format!("llvm.bitcast %{number} : i8 to i8"));
    assert!(lower_all(deep).unwrap_err().message().contains("limit of 256"));
}

fn lower_all(text: impl Into<Vec<u8>>) -> Result<()> {
    let mut document = parse(text)?;
    print(&document, Syntax::Custom);
    convert_inline_ptx(&mut document)?;
    outline_kernels(&mut document)?;
    device_modules(&document).iter().try_for_each(|module| lower_device(module, &document.values, None).map(drop))?;
    lower_host(&document).map(drop)
}

#[test]
fn the_ops_of_the_newer_gpus_are_the_intrinsics_that_they_name() {
    let document = parse(SAMPLES[4]).unwrap();
    let module = warpsmith_llvm::print(&lower_device(&document.root, &document.values, None).unwrap());
    let wanted = [
        "cp.async.bulk.tensor.g2s.im2col.3d",
        "mbarrier.arrive.drop.scope.cluster.space.cluster",
        "mbarrier.try.wait.tl.relaxed.scope.cta.space.cta",
        "ff.to.e2m1x2.rn.relu.satfinite",
        "tcgen05.ld.16x256b.x2",
        "tcgen05.mma.sp.shared.disable_output_lane.cg1",
        "m64n8k16.f32.bf16.bf16 {$0, $1, $2, $3}, $4, $5, adds, -1, 1, 0, 0;",
        "mma.sp.m16n8k32.row.col.satfinite.u8",
    ];
    wanted.iter().for_each(|name| assert!(module.contains(name), "{name} is not in {module}"));
}

#[test]
fn a_damaged_file_never_panics() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut refused = 0;
    for sample in SAMPLES {
        let generic = print(&parse(sample).unwrap(), Syntax::Generic);
        for text in [sample, &generic, &format!("gpu.module @device {{ {sample} }}")] {
            let words: Vec<&str> = text.split(' ').filter(|word| !word.is_empty()).collect();
            for _ in 0..300 {
                let mut damaged = words.clone();
                damaged[random.usize(..words.len())] =
                    if random.bool() { words[random.usize(..words.len())] } else { "" };
                refused += usize::from(lower_all(damaged.join(" ")).is_err());
            }
        }
    }
    assert!(refused > 1000);
}

#[test]
fn a_rocdl_op_gives_its_intrinsic_its_operands_and_then_its_attributes() {
    let document = parse(SAMPLES[10]).unwrap();
    let module = device_modules(&document)[0];
    let (_, target) = &GpuTarget::all_of(module).unwrap()[0];
    let module = warpsmith_llvm::print(&lower_device(module, &document.values, Some(target)).unwrap());
    let wanted = [
        ("sched.group.barrier(", "i32 8, i32 1, i32 0)"),
        ("update.dpp(", "i32 273, i32 15, i32 7, i1 true)"),
        ("permlanex16(", "i1 true, i1 false)"),
        ("wmma.f16.16x16x16.f16(", "i1 true)"),
        ("wmma.i32.16x16x16.iu8(i1 false", ", i1 true, <4 x i32>"),
        ("load.to.lds(", "i32 4, i32 8, i32 0)"),
        ("raw.ptr.buffer.atomic.fadd(", "ptr addrspace(8)"),
    ];
    for (name, part) in wanted {
        assert!(module.lines().any(|line| line.contains(name) && line.contains(part)), "{name}: {module}");
    }
}
