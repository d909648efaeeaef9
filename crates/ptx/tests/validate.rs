//! What a module is refused for as a whole. ptxas has to think the same of each case.

use std::process::Command;

use warpsmith_base::Sources;
use warpsmith_ptx::Gpu;

/// The version, the target, the body of a kernel or else all the module's items, and the words of the refusal.
const CASES: &[(&str, &str, &str, &str)] = &[
    ("3.2", "sm_35", "ret;", ""),
    ("7.9", "sm_80", "ret;", "unknown PTX version `7.9`"),
    ("9.9", "sm_80", "ret;", "unknown PTX version `9.9`"),
    ("7.0", "sm_81", "ret;", "unknown architecture `sm_81`"),
    ("7.8", "sm_90a", "ret;", "sm_90a needs .version 8.0"),
    ("7.0", "sm_80", "redux.sync.add.s32 %r, %r, 1;", ""),
    ("7.0", "sm_75", "redux.sync.add.s32 %r, %r, 1;", "needs .target sm_80"),
    ("7.0", "sm_52", "atom.add.f64 %w, [%w], %w;", "needs .target sm_60"),
    ("7.0", "sm_80", "alloca.u64 %w, %w;", "needs .version 7.3"),
    ("7.8", "sm_80", "add.bf16 %h, %h, %h;", "needs .target sm_90"),
    ("7.8", "sm_80", "cvt.rn.bf16.f32 %h, %r;", ""),
    ("7.8", "sm_80", "cvt.rn.bf16.s32 %h, %r;", "needs .target sm_90"),
    ("7.8", "sm_90", "cvt.rn.satfinite.e4m3x2.f32 %h, %r, %r;", ""),
    ("7.8", "sm_89", "cvt.rn.satfinite.e4m3x2.f32 %h, %r, %r;", "needs .version 8.1"),
    ("7.8", "sm_80", "mov.u32 %r, %clusterid.x;", "`%clusterid.x` needs .target sm_90"),
    ("8.0", "sm_90", "wgmma.fence.sync.aligned;", "needs .target sm_90a"),
    ("8.6", "sm_100a", "wgmma.fence.sync.aligned;", "needs .target sm_90a"),
    ("6.4", "sm_60", "shfl.up.b32 %r, %r, 1, 0;", ""),
    ("6.4", "sm_70", "shfl.up.b32 %r, %r, 1, 0;", "needs `.sync`"),
    ("7.0", "sm_80", "atom.local.add.u32 %r, [%w], 1;", "state space"),
    ("7.0", "sm_80", "ld.acquire.gpu.local.u32 %r, [%w];", "state space"),
    ("7.8", "sm_80", ".entry k() .maxclusterrank 1 { ret; }", "`.maxclusterrank` needs .target sm_90"),
    ("8.0", "sm_80", ".entry k(.param .b8 p[4353]) { ret; }", "over the limit of 4352"),
    ("8.1", "sm_80", ".entry k(.param .b8 p[32764]) { ret; }", ""),
    ("8.1", "sm_80", ".entry k(.param .b8 p[32765]) { ret; }", "over the limit of 32764"),
    ("7.0", "sm_80", ".const .b8 c[65536]; .entry k() { ret; }", ""),
    ("7.0", "sm_80", ".const .b8 c[65536]; .entry k() { .const .b8 d; ret; }", "65537 bytes of constant memory"),
    ("7.0", "sm_80", ".entry j() { .shared .b8 s[49152]; } .entry k() { .shared .b8 s[49152]; }", ""),
    ("7.0", "sm_80", ".shared .b8 a; .shared .align 1024 .b8 b[48128]; .shared .b8 c;", "49153 bytes of static shared"),
    (
        "8.0",
        "sm_90",
        ".shared .b8 s[49153]; .func f() { st.shared.b8 [s], 1; } .entry k() { call f; }",
        "`k` has 49153 bytes of static shared",
    ),
];

fn text(version: &str, target: &str, code: &str) -> String {
    let registers = ".reg .b16 %h; .reg .b32 %r; .reg .b64 %w;";
    let items = if code.contains(".entry") { code.to_owned() } else { format!(".entry k() {{ {registers} {code} }}") };
    format!(".version {version}\n.target {target}\n.address_size 64\n{items}\n")
}

#[test]
fn each_module_is_taken_or_refused_for_its_reason() {
    for (version, target, code, words) in CASES {
        let mut sources = Sources::default();
        let module = warpsmith_ptx::parse(sources.add("k.ptx", text(version, target, code)).unwrap()).unwrap();
        match module.check_for(Gpu::at_least(module.sm())) {
            Ok(()) => assert_eq!(*words, "", "{code} for {target} is taken"),
            Err(refusal) => assert!(!words.is_empty() && refusal.message().contains(words), "{code}: {refusal}"),
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_agrees() {
    for (version, target, code, words) in CASES {
        let arch = if target.ends_with('a') { target } else { "sm_90" };
        let mut ptxas = Command::new("ptxas");
        let done =
            ptxas.args(["-arch", arch, "-o", "/dev/null", "-ias", &text(version, target, code)]).output().unwrap();
        assert_eq!(done.status.success(), words.is_empty(), "{code}: {}", String::from_utf8_lossy(&done.stderr));
    }
}
