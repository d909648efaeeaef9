//! MLIR through the command line. A file under `mlir/` has the arguments of `run` after `// run:`, and each line that
//! it must print after `// prints:`, or a part of its diagnostic after `// fails:`.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::cargo::cargo_bin_cmd;
use object::{Object, ObjectSection, ObjectSymbol};

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mlir").join(name)
}

fn directives<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    text.lines().filter_map(|line| line.trim().strip_prefix("// ")?.strip_prefix(name)).map(str::trim).collect()
}

fn opt(text: &str, passes: &[&str]) -> String {
    let output = cargo_bin_cmd!("warpsmith").arg("opt").args(passes).write_stdin(text).assert().success();
    String::from_utf8(output.get_output().stdout.clone()).unwrap()
}

/// Runs `input`, which is some form of the case `text`.
fn runs_as_stated(input: &str, text: &str) {
    let words = directives(text, "run:").into_iter().flat_map(str::split_whitespace);
    let output = cargo_bin_cmd!("warpsmith").args(["run", "-"]).args(words).write_stdin(input).output().unwrap();
    let (printed, said) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let lines = printed.lines().filter(|line| !line.contains("base@")).map(str::trim);
    assert_eq!(lines.collect::<Vec<_>>(), directives(text, "prints:"), "{said}\n{text}");
    let faults = directives(text, "fails:");
    assert_eq!(output.status.code(), Some(i32::from(!faults.is_empty())), "{said}\n{text}");
    assert!(faults.iter().all(|fault| said.contains(fault)), "{said}\n{text}");
}

#[test]
fn each_case_runs_as_it_states_in_either_syntax() {
    for entry in fs::read_dir(case("")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        runs_as_stated(&text, &text);
        runs_as_stated(&opt(&text, &["--mlir-print-op-generic"]), &text);
    }
}

#[test]
fn a_program_runs_from_its_binaries() {
    let text = fs::read_to_string(case("program.mlir")).unwrap();
    for format in ["--gpu-module-to-binary=format=isa", "--gpu-module-to-binary=format=llvm"] {
        runs_as_stated(&opt(&text, &["--gpu-kernel-outlining", "--nvvm-attach-target=chip=sm_80", format]), &text);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_program_runs_after_all_of_mlir_opts_lowering() {
    let mut command = std::process::Command::new("mlir-opt-22");
    command
        .arg(case("program.mlir"))
        .arg("--gpu-lower-to-nvvm-pipeline=cubin-format=isa cubin-chip=sm_80 cubin-features=+ptx80");
    let lowered = String::from_utf8(command.output().unwrap().stdout).unwrap();
    runs_as_stated(&lowered, &fs::read_to_string(case("program.mlir")).unwrap());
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
fn a_fatbin_holds_a_cubin_and_the_ptx() {
    let text = fs::read_to_string(case("inline_ptx.mlir")).unwrap();
    let binary = opt(&text, &["--nvvm-attach-target=chip=sm_80", "--gpu-module-to-binary"]);
    assert!([r"P\EDU\BA", r"\7FELF", ".entry accumulate"].iter().all(|part| binary.contains(part)));
    runs_as_stated(&binary, &text);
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
