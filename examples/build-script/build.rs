//! Compiles `src/double.ll` to PTX while the crate builds.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const KERNEL: &str = "src/double.ll";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={KERNEL}");
    let ptx = warpsmith::Compiler::new().arch("sm_80".parse()?).compile(KERNEL, fs::read(KERNEL)?)?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("double.ptx"), ptx)?;
    Ok(())
}
