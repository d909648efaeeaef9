//! Intrinsics, from LLVM IR to values and to machine code.

mod llc;

use assert_cmd::Command;

/// Runs the kernel in `source`, whose first parameter is a buffer, and checks what that holds afterwards.
fn assert_writes(source: &str, args: &[&str], wanted: &[u32]) {
    for level in ["-O0", "-O3"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
        command.args(["run", "-", "--arch", "sm_80", "--block", "32", level, &format!("zeros:u32:{}", wanted.len())]);
        let printed = format!("arg0: u32[{}] = {wanted:?}\n", wanted.len());
        command.args(args).write_stdin(source).assert().success().stdout(printed);
    }
}

#[test]
fn older_spellings_keep_their_meaning() {
    let wanted = [16, 5, 6, 0xaaaa_aaaa, 12, 0x3f80_c000, 0x3f82_0000, 32 % 10];
    assert_writes(include_str!("older.ll"), &["i32:3"], &wanted);
}

#[test]
fn the_sm_80_conversions_give_the_documented_bits() {
    let pair = "float %a, float %b";
    for (result, name, args, wanted) in [
        ("<2 x bfloat>", "ff2bf16x2.rn", pair, 0x3f82_c002),
        ("<2 x bfloat>", "ff2bf16x2.rz", pair, 0x3f81_c001),
        ("<2 x half>", "ff2f16x2.rn.relu", pair, 0x3c10_0000),
        ("bfloat", "f2bf16.rz.relu", "float %a", 0x3f81),
        ("i32", "f2tf32.rna", "float %a", 0x3f82_0000),
    ] {
        let source = format!(
            "declare {result} @llvm.nvvm.{name}({args})
             define ptx_kernel void @convert(ptr %out, {pair}) {{
               %bits = call {result} @llvm.nvvm.{name}({args})
               store {result} %bits, ptr %out
               ret void
             }}"
        );
        assert_writes(&source, &["f32:1.015380859375", "f32:-2.03076171875"], &[wanted]);
    }
}

#[test]
fn too_old_a_target_is_an_error_at_the_call() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
    command.args(["compile", "-", "--arch", "sm_75"]).write_stdin(include_str!("older.ll"));
    let said = String::from_utf8(command.assert().code(1).get_output().stderr.clone()).unwrap();
    assert!(said.contains("`llvm.nvvm.ff2bf16x2.rz` needs sm_80 or later") && said.contains("<stdin>:17:"), "{said}");
}
