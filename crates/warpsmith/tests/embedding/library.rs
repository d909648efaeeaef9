//! The `warpsmith` crate, beyond its doc tests.

use std::fs;
use std::panic::RefUnwindSafe;
use std::process::Command;
use std::sync::{Arc, Mutex};

use assert_cmd::assert::OutputAssertExt;
use warpsmith::amd::{Assembler, disassemble};
use warpsmith::{
    Buffer, CancelToken, Check, Compiler, Culprit, Debugging, Device, Emit, Error, ErrorKind, Input, Launch, Module,
    Notice, Observer, OptLevel, Program, Verdict,
};

use crate::{KERNELS, assert_has, in_repository, scratch, under_exec};

fn block<'a>(threads: u32) -> Launch<'a> {
    Launch::new([1, 1, 1], [threads, 1, 1])
}

fn kind<T>(result: Result<T, Error>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

fn share_among_threads(device: &Device) {
    let module = device.load("kernels.ptx", KERNELS).unwrap();
    assert_eq!(module.read_variable::<u32>("bias").unwrap(), [5]);
    module.write_variable("bias", &[100u32]).unwrap();
    std::thread::scope(|scope| {
        for factor in 1..4u32 {
            let module = &module;
            scope.spawn(move || {
                let data = device.upload(&[1u32, 2]).unwrap();
                module.launch("scale", &block(2).value(factor).buffer(&data)).unwrap();
                assert_eq!(data.read().unwrap(), [factor + 100, 2 * factor + 100]);
            });
        }
    });
    assert!(device.zeros::<f64>(0).unwrap().read().unwrap().is_empty());
}

#[test]
fn threads_share_a_device() {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Compiler, Device, Module, Buffer<u8>, Launch, Error, Assembler, Check, Program, Verdict)>();
    fn outlives_a_panic<T: RefUnwindSafe>() {}
    outlives_a_panic::<(Compiler, Device, Module, Buffer<u8>, Error, Assembler)>();
    share_among_threads(&Device::cpu());
}

#[test]
fn the_cuda_device_has_the_same_interface() {
    let done = under_exec("", &[], || {
        let device = Device::cuda().unwrap();
        assert_eq!((device.name(), device.arch()), ("Warpsmith CPU", "sm_80".parse().ok()));
        share_among_threads(&device);
        let module = device.load("kernels.ptx", KERNELS).unwrap();
        assert_eq!(kind(module.launch("greet", &block(1).sanitize(true))), Some(ErrorKind::InvalidArgument));
        assert_eq!(kind(module.launch("scale", &block(1).value(1).value(0u64))), Some(ErrorKind::OutOfBounds));
    });
    done.success();
}

#[test]
fn each_mistake_has_its_kind() {
    let device = Device::cpu();
    let module = device.load("kernels.ptx", KERNELS).unwrap();
    let data = device.zeros::<u32>(4).unwrap();
    let foreign = Device::cpu().zeros::<u32>(1).unwrap();
    for (result, wanted) in [
        (device.load("bad.ptx", "ptx").map(drop), ErrorKind::InvalidInput),
        (device.zeros::<u64>(usize::MAX).map(drop), ErrorKind::OutOfMemory),
        (data.write(&[1, 2]), ErrorKind::InvalidArgument),
        (module.read_variable::<u64>("bias").map(drop), ErrorKind::InvalidArgument),
        (module.launch("scael", &block(1)), ErrorKind::NotFound),
        (module.launch("race", &block(1).value(0u32)), ErrorKind::InvalidArgument),
        (module.launch("race", &block(1).buffer(&foreign)), ErrorKind::InvalidArgument),
        (module.launch("race", &block(1).value(data.address() + 1)), ErrorKind::Misaligned),
        (module.launch("race", &block(64).buffer(&data).sanitize(true)), ErrorKind::Race),
        (module.launch("fail", &block(1)), ErrorKind::Assertion),
        ("sm_1".parse::<warpsmith::Arch>().map(drop), ErrorKind::InvalidArgument),
        ("f128".parse::<warpsmith::Scalar>().map(drop), ErrorKind::InvalidArgument),
        (device.untyped("huge", "f64".parse().unwrap(), usize::MAX).map(drop), ErrorKind::OutOfMemory),
        (
            Compiler::new().clang("no-such-clang").compile_to(Emit::Ptx, [Input::cuda("k.cu", "")]).map(drop),
            ErrorKind::Tool,
        ),
        (disassemble(b"not an object").map(drop), ErrorKind::InvalidInput),
        (Assembler::new().code_object_version(9).assemble("a.s", "").map(drop), ErrorKind::InvalidArgument),
    ] {
        assert_eq!(kind(result), Some(wanted));
    }
}

#[test]
fn what_a_kernel_prints_is_handed_over() {
    let module = Device::cpu().load("kernels.ptx", KERNELS).unwrap();
    let printed = Mutex::new(String::new());
    module.launch("greet", &block(2).on_print(&|text| printed.lock().unwrap().push_str(text))).unwrap();
    assert_eq!(*printed.lock().unwrap(), "hello\nhello\n");
}

#[test]
fn a_fault_is_data_too() {
    let device = Device::cpu();
    let module = device.load("kernels.ptx", KERNELS).unwrap();
    let cell = device.untyped("the cell", "u32".parse().unwrap(), 1).unwrap();
    let error = module.launch("race", &block(64).buffer(&cell).sanitize(true)).unwrap_err();
    let fault = error.fault().unwrap();
    assert_eq!((fault.kernel.as_str(), fault.threads.len()), ("race", 2));
    assert_eq!(fault.memory.as_ref().map(|at| (at.name.as_str(), at.offset)), Some(("the cell", 0)));
    assert_eq!(fault.threads[0].ptx.as_ref(), error.location());
    assert_has(error.with_help("take turns").report(), &["kernels.ptx:", "help: take turns"]);
}

#[test]
fn an_observer_can_cancel_and_the_device_goes_on() {
    struct Impatient(CancelToken);
    impl Observer for Impatient {
        fn progress(&self, _done: u64, _blocks: u64) {
            self.0.cancel();
        }
    }
    let counting = "define ptx_kernel void @count(ptr %n) { br label %again
                    again: atomicrmw add ptr %n, i64 1 monotonic br label %again }";
    let device = Device::cpu();
    let module = Compiler::new().load(&device, Input::new("count.ll", counting)).unwrap();
    let count = device.zeros::<u64>(1).unwrap();
    let observer = Impatient(CancelToken::new());
    let launch = block(32).buffer(&count).observer(&observer).cancel_with(&observer.0);
    assert_eq!(kind(module.launch("count", &launch)), Some(ErrorKind::Cancelled));
    let reached = count.read().unwrap();
    assert!(reached[0] > 0);
    assert_eq!(kind(module.launch("count", &launch)), Some(ErrorKind::Cancelled));
    assert_eq!(count.read().unwrap(), reached);
}

#[test]
fn a_check_knows_the_type_of_each_buffer() {
    let halving = "define ptx_kernel void @halve(ptr %from, ptr %to) {
                   %x = load float, ptr %from %half = fmul float %x, 0.5 store float %half, ptr %to ret void }";
    let ir = Input::new("halve.ll", halving);
    let ptx = Compiler::new().compile("halve.ll", halving.replace("0.5", "0.25")).unwrap();
    let device = Device::cpu();
    let check = Check::against(&Compiler::new(), &device, ir, Input::new("quarter.ptx", ptx)).unwrap();
    let from = device.upload(&[6.0f32]).unwrap();
    let to = device.untyped("to", "f32".parse().unwrap(), 1).unwrap();
    let Verdict::Fails(finding) = check.launch("halve", &block(1).buffer(&from).buffer(&to)).unwrap() else { panic!() };
    assert_eq!((finding.culprit, finding.error.kind()), (Culprit::Compiler, ErrorKind::CheckFailed));
    let difference = finding.difference.unwrap();
    assert_eq!((difference.argument, &*difference.expected, &*difference.found), (1, "3.0", "1.5"));
    assert_eq!(to.read().unwrap(), 1.5f32.to_le_bytes());

    assert_eq!(kind(check.launch("halve", &block(1).buffer(&from).buffer(&from))), Some(ErrorKind::InvalidArgument));
    assert_eq!(kind(check.launch("halve", &block(1).buffer(&from))), Some(ErrorKind::InvalidArgument));
    assert_eq!(kind(check.launch("third", &block(1))), Some(ErrorKind::NotFound));
}

#[test]
fn a_kernel_of_a_program_fails_with_its_own_kind() {
    let text = fs::read_to_string(in_repository("crates/warpsmith/tests/mlir/program.mlir")).unwrap();
    let racy = text.replace("store %y, %device[%c0, %tx]", "store %y, %device[%c0, %c0]");
    let program = Program::find(&Input::new("racy.mlir", racy)).unwrap().unwrap().sanitize(true);
    let error = program.run(&Compiler::new(), &Device::cpu()).unwrap_err();
    assert!(error.kind() == ErrorKind::Race && error.fault().is_some(), "{error:?}");
    assert_has(error.report(), &["launched here"]);
    assert!(Program::find(&Input::new("kernels.ptx", KERNELS)).unwrap().is_none());
}

/// A compiler, and all that it has told.
fn recording_compiler() -> (Compiler, Arc<Mutex<String>>) {
    let told = Arc::new(Mutex::new(String::new()));
    let record = told.clone();
    let compiler = Compiler::new().on_notice(move |notice| {
        record.lock().unwrap().push_str(&format!("{notice:?}\n"));
        Ok(())
    });
    (compiler, told)
}

#[test]
fn a_listener_takes_listings_and_may_fail() {
    let ir = "define ptx_kernel void @k() { ret void }";
    let mut debugging = Debugging::default();
    debugging.time_passes = true;
    let (compiler, told) = recording_compiler();
    let compiler = compiler.debugging(debugging);
    compiler.compile("k.ll", ir).unwrap();
    assert_has(&*told.lock().unwrap(), &["Listing(", " ms  read"]);
    let deaf = compiler.on_notice(|_: Notice| Err(Error::new(ErrorKind::Io, "the log is full")));
    assert_eq!(kind(deaf.compile("k.ll", ir)), Some(ErrorKind::Io));
}

#[test]
#[ignore = "needs clang and ptxas"]
fn cuda_source_in_memory_runs_and_becomes_a_cubin() {
    let folder = scratch();
    fs::write(folder.path().join("step.h"), "#define STEP 3\n").unwrap();
    let text = "\u{feff}#include <step.h>\n#warning mind the gap\n\
                extern \"C\" __global__ void fill(int *out) { out[threadIdx.x] = FIRST + STEP * threadIdx.x; }";
    let source = Input::cuda("a \"fill\".cu", text);
    let (compiler, told) = recording_compiler();
    let compiler = compiler.include_folder(folder.path()).define("FIRST=10").cpp_standard("c++17");
    let device = Device::cpu();
    let module = compiler.load(&device, source.clone()).unwrap();
    assert_has(&*told.lock().unwrap(), &["FileRead(", "step.h", "Warning(", ".cu:2:2: warning: mind the gap"]);
    let out = device.zeros::<i32>(2).unwrap();
    module.launch("fill", &block(2).buffer(&out)).unwrap();
    assert_eq!(out.read().unwrap(), [10, 13]);
    let error = module.launch("fill", &block(3).buffer(&out)).unwrap_err();
    assert_eq!(error.fault().unwrap().threads[0].source.as_ref().unwrap().line, 3);

    assert!(compiler.compile_to(Emit::Cubin, [source]).unwrap().starts_with(b"\x7fELF"));
    assert_eq!(kind(compiler.compile_to(Emit::Ptx, [Input::cuda("bad.cu", "int")])), Some(ErrorKind::InvalidInput));
}

/// What the commands need has to be public, so that any other program can have it too.
#[test]
fn the_commands_reach_no_inner_crate() {
    // Utilities, the table that `builtins` prints, nvcc's command line, and the macro that packs the C libraries.
    let allowed = ["base", "intrinsics", "ptx::Arch", "cc::", "bundle::"];
    let mut paths = vec![in_repository("crates/warpsmith/src/cli")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let without_file_names = fs::read_to_string(&path).unwrap().replace("libwarpsmith_", "");
        for rest in without_file_names.split("warpsmith_").skip(1) {
            assert!(allowed.iter().any(|name| rest.starts_with(name)), "{path:?} uses warpsmith_{rest:.12}");
        }
    }
}

#[test]
fn modules_and_libraries_are_linked() {
    let compiler = Compiler::new().opt_level(OptLevel::O0).ptx_version("8.0".parse().unwrap());
    let compiler = compiler.library("lib.ll", "define void @used() { ret void } define void @idle() { ret void }");
    let caller = b"declare void @used() define void @first() { call void @used() ret void }";
    let ptx = compiler.compile_together(&[("a.ll", caller), ("b.ll", b"define void @second() { ret void }")]).unwrap();
    assert_has(&ptx, &[".version 8.0", "first", "second"]);
    assert!(!ptx.contains("idle") && !ptx.contains(".extern"));
    let twice = compiler.compile_together(&[("a.ll", caller), ("b.ll", caller)]).unwrap_err();
    assert_has(twice.report(), &["defined twice", "a.ll:1", "b.ll:1"]);
}

#[test]
fn an_assembler_includes_what_it_was_given() {
    let assembler = Assembler::new().target("gfx1100".parse().unwrap()).shared(true).include("end.inc", "s_endpgm");
    let object = assembler.assemble("a.s", "f: .include \"end.inc\"").unwrap();
    assert_has(disassemble(&object).unwrap(), &["gfx1100", "s_endpgm"]);
    assert_eq!(kind(assembler.assemble("a.s", ".include \"Cargo.toml\"")), Some(ErrorKind::InvalidInput));
}

#[test]
fn the_compiler_alone_brings_nothing_else() {
    let tree = "tree --offline -p warpsmith --no-default-features --features compiler --edges normal --prefix none";
    let done = Command::new(env!("CARGO")).args(tree.split(' ')).assert().success();
    let tree = String::from_utf8_lossy(&done.get_output().stdout);
    assert_has(&*tree, &["warpsmith-compiler"]);
    for unwanted in ["clap", "warpsmith-machine", "warpsmith-amd-machine", "libloading"] {
        assert!(!tree.contains(unwanted), "{unwanted} is in\n{tree}");
    }
}

#[test]
#[ignore = "builds the compiler again"]
fn the_build_script_example_works_with_the_compiler_alone() {
    let folder = scratch();
    let example = in_repository("examples/build-script");
    let manifest = fs::read_to_string(example.join("Cargo.toml")).unwrap();
    fs::write(folder.path().join("Cargo.toml"), manifest.replace("../../crates/warpsmith", env!("CARGO_MANIFEST_DIR")))
        .unwrap();
    fs::copy(in_repository("Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
    for part in ["build.rs", "src"] {
        std::os::unix::fs::symlink(example.join(part), folder.path().join(part)).unwrap();
    }
    let done = Command::new(env!("CARGO")).args(["run", "--offline"]).current_dir(folder.path()).assert().success();
    assert_has(&done.get_output().stdout, &[".target sm_80", ".entry double"]);
}
