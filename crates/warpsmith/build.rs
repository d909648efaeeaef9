//! Links the released program so that it starts quickly. docs/architecture.md gives the reasons, under "Start-up".

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    let is_released = env::var_os("CARGO_FEATURE_CLI").is_some() && setting("PROFILE") == "release";
    let is_static = setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !is_released || is_static || setting("TARGET") != "x86_64-unknown-linux-gnu" {
        return Ok(());
    }
    let folder = PathBuf::from(setting("OUT_DIR"));
    let script = folder.join("hot-code.ld");
    fs::write(&script, gathering(include_str!("hot-code.txt")))?;
    let arguments = [
        "-no-pie".to_owned(),
        "-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive".to_owned(),
        format!("-T{}", script.display()),
    ];
    for argument in arguments {
        if is_accepted(&argument, &folder)? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A linker script that puts these functions side by side.
fn gathering(functions: &str) -> String {
    let patterns = functions.lines().filter(|line| !line.starts_with('#'));
    let sections: String = patterns.map(|pattern| format!("  *(.text*.{pattern})\n")).collect();
    format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n")
}

/// The user chooses the linker, and some, such as mold and gold, read no such script.
fn is_accepted(argument: &str, folder: &Path) -> io::Result<bool> {
    fs::write(folder.join("probe.rs"), "fn main() {}")?;
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.arg(folder.join("probe.rs")).arg("--out-dir").arg(folder).args(["--target", &setting("TARGET")]);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg={argument}")).output()?.status.success())
}
