//! The `warpsmith` crate, beyond its doc tests.

use std::fs;
use std::process::Command;
use std::sync::Mutex;

use assert_cmd::assert::OutputAssertExt;
use warpsmith::amd::{Assembler, disassemble};
use warpsmith::{Buffer, Compiler, Device, Error, ErrorKind, Launch, Module, OptLevel};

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
    is_shareable::<(Compiler, Device, Module, Buffer<u8>, Launch, Error, Assembler)>();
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
    let (module, data) = (device.load("kernels.ptx", KERNELS).unwrap(), device.zeros::<u32>(4).unwrap());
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
        (disassemble(b"not an object").map(drop), ErrorKind::InvalidInput),
        (Assembler::new().code_object_version(9).assemble("a.s", "").map(drop), ErrorKind::InvalidArgument),
    ] {
        assert_eq!(kind(result), Some(wanted));
    }
}

#[test]
fn what_a_kernel_prints_is_handed_over() {
    let (module, printed) = (Device::cpu().load("kernels.ptx", KERNELS).unwrap(), Mutex::new(String::new()));
    module.launch("greet", &block(2).on_print(&|text| printed.lock().unwrap().push_str(text))).unwrap();
    assert_eq!(*printed.lock().unwrap(), "hello\nhello\n");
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
    for unwanted in ["clap", "warpsmith-machine", "warpsmith-amdgpu", "libloading"] {
        assert!(!tree.contains(unwanted), "{unwanted} is in\n{tree}");
    }
}

#[test]
#[ignore = "builds the compiler again"]
fn the_build_script_example_works_with_the_compiler_alone() {
    let (folder, example) = (scratch(), in_repository("examples/build-script"));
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
