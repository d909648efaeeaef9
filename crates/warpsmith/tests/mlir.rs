//! `warpsmith opt` and `warpsmith embed`.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::cargo::cargo_bin_cmd;
use object::{Object, ObjectSection, ObjectSymbol};

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mlir").join(name)
}

fn opt(text: &str, passes: &[&str]) -> String {
    let output = cargo_bin_cmd!("warpsmith").arg("opt").args(passes).write_stdin(text).assert().success();
    String::from_utf8(output.get_output().stdout.clone()).unwrap()
}

#[test]
fn passes_run_in_the_order_given() {
    let text = fs::read_to_string(case("inline_ptx.mlir")).unwrap();
    let [first, second] = ["--nvvm-attach-target=chip=sm_80", "--nvvm-attach-target=chip=sm_90 features=+ptx83"];
    let both = opt(&text, &[first, second, "--gpu-module-to-binary=format=isa"]);
    assert!(both.contains(".target sm_80") && both.contains(".version 8.3") && !both.contains("\\00"), "{both}");
    assert!(!opt(&text, &[first, "--gpu-module-to-binary=format=isa", second]).contains("sm_90"));
    assert!(opt(&text, &[first, "--gpu-module-to-binary=format=llvm"]).contains(r#"offload = "BC\C0\DE"#));
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_what_the_nvvm_ops_become() {
    let module = format!("gpu.module @m {{ {} }}", include_str!("../../mlir/tests/syntax/nvvm.mlir"));
    let binary = opt(&module, &["--nvvm-attach-target=chip=sm_90a", "--gpu-module-to-binary"]);
    assert!(["wmma.store.d", "mbarrier.try_wait.parity", "stmatrix.sync"].iter().all(|part| binary.contains(part)));
}

#[test]
fn one_nul_follows_each_embedded_ptx_on_every_host() {
    // The first fills its alignment exactly, so no padding can stand in for the NUL.
    let binaries = r#"gpu.binary @a [#gpu.object<#nvvm.target, assembly = "0123456789abcdef">]
                      gpu.binary @b [#gpu.object<#nvvm.target, assembly = "older\00\00">]
                      gpu.binary @c [#gpu.object<#nvvm.target, bin = "raw\00">]"#;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.o");
    for system in ["linux", "macos", "windows"] {
        for processor in ["x86_64", "aarch64"] {
            let mut command = cargo_bin_cmd!("warpsmith");
            command.args(["embed", "-", "--host", &format!("{processor}-{system}"), "-o"]).arg(&path);
            command.write_stdin(binaries).assert().success();
            let bytes = fs::read(&path).unwrap();
            let file = object::File::parse(&*bytes).unwrap();
            assert_eq!(format!("{:?}", file.architecture()).to_lowercase(), processor);
            let data = |name: &str| {
                let symbol =
                    file.symbol_by_name(&format!("{}{name}", if system == "macos" { "_" } else { "" })).unwrap();
                let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
                &section.data().unwrap()[(symbol.address() - section.address()) as usize..]
            };
            for (name, wanted, size) in [("a", "0123456789abcdef\0", 16u64), ("b", "older\0", 5), ("c", "raw\0", 4)] {
                assert!(data(name).starts_with(wanted.as_bytes()), "{name} for {system}");
                assert!(data(&format!("{name}_size")).starts_with(&size.to_le_bytes()), "{name} for {system}");
            }
        }
    }
}
