//! `warpsmith builtins`.

use assert_cmd::Command;
use serde_json::{Value, json};

fn builtins(args: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_warpsmith")).arg("builtins").args(args).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn listed(args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&builtins(&[args, &["--json"]].concat()).1).unwrap()
}

#[test]
fn an_entry_has_the_documented_keys() {
    let wanted = json!({
        "builtin": "__nvvm_f2tf32_rna", "intrinsic": "llvm.nvvm.f2tf32.rna", "ptx": "cvt.rna.tf32.f32",
        "min_sm": 80, "min_ptx": "7.0", "only_on": [],
    });
    assert_eq!(listed(&["__nvvm_f2tf32_rna"])[0], wanted);
    let wanted = json!({
        "builtin": null, "intrinsic": "llvm.nvvm.wgmma.fence.sync.aligned", "ptx": "wgmma.fence.sync.aligned",
        "min_sm": 90, "min_ptx": "8.0", "only_on": ["sm_90a"],
    });
    assert_eq!(listed(&["wgmma.fence"]), [wanted]);
    assert_eq!(listed(&["tcgen05.wait.ld"])[0]["min_ptx"], "8.6", "sm_100a came before sm_100f");
}

#[test]
fn the_columns_line_up() {
    let wanted = "\
BUILTIN                     INTRINSIC                      INSTRUCTION     SM     PTX  ONLY ON
__nvvm_read_ptx_sreg_tid_x  llvm.nvvm.read.ptx.sreg.tid.x  mov.u32 %tid.x  sm_50  4.0
";
    assert_eq!(builtins(&["sreg.tid.x"]), (Some(0), wanted.to_owned()));
}

#[test]
fn a_pattern_and_an_architecture_narrow_the_list() {
    assert!(listed(&[]).len() > 2400);
    assert_eq!(listed(&["FF2BF16X2*relu", "--arch", "sm_80"]).len(), 4);
    assert_eq!(listed(&["ff2bf16x2*relu", "--arch", "sm_100a"]).len(), 6);
    assert!(listed(&["ff2bf16x2", "--arch", "sm_75"]).is_empty());
    assert_eq!(listed(&["__nvvm_bar_sync"])[0]["intrinsic"], "llvm.nvvm.barrier.cta.sync.aligned.all");
}

#[test]
fn finding_nothing_says_why() {
    for (args, wanted) in [
        (&["ff2bf16x2", "--arch", "sm_75"][..], "is on sm_75"),
        (&["nanoslep"], "did you mean `llvm.nvvm.nanosleep`"),
        (&["rotate.b32"], "rewritten on reading"),
    ] {
        let (status, text) = builtins(args);
        assert!(status == Some(1) && text.contains(wanted), "{text}");
    }
}
