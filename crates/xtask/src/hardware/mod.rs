//! All that we want to ask a real GPU, packed for a machine that has only the driver.
//!
//! The folder holds a copy of this program and the benchmark's PTX. There, `session` keeps the time and writes the
//! report, while a second process does the `jobs`: after a fault, a driver serves no more until its process has ended.

mod compare;
mod jobs;
mod launches;
mod session;
mod timing;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use warpsmith_base::Sources;
use warpsmith_compiler::{Inputs, Options};

pub use jobs::Worker;
use launches::{Compiler, Recipe};
pub use session::Session;

use crate::bench::write_raw_ir;
use crate::measure::output;

const MOST_BYTES: u64 = 50_000_000;
/// The oldest architecture that has all that the kernels use. PTX 7.8 needs no newer a driver than CUDA 11.8's.
const ARCH: &str = "sm_80";
const LLVM: &str = "-O3 -mcpu=sm_80 -mattr=+ptx78";
const SCRIPT: &str = "\
#!/bin/sh
# Asks this machine's GPU for up to ten minutes, and writes report.txt. `--help` lists the options.
cd \"$(dirname \"$0\")\" && exec ./runner hardware-session \"$@\"
";

/// Pack a folder whose one script holds Warpsmith to a real GPU, and needs only the driver
#[derive(clap::Args)]
pub struct Pack {
    /// Where to put it
    #[arg(default_value = "target/hardware")]
    folder: PathBuf,
    /// A CUDA toolkit, such as `.ci/install-tools` sets up
    #[arg(long, env = "CUDA_PATH")]
    cuda_path: PathBuf,
    /// Pack only the kernels whose name holds this text
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
}

impl Pack {
    pub fn run(self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let toolkit = self.cuda_path.canonicalize().context("there is no such toolkit")?;
        #[cfg(unix)]
        std::os::unix::fs::symlink(toolkit, scratch.path().join("cuda"))?;
        fs::create_dir_all(self.folder.join("kernels"))?;
        // PTX from an earlier packing would be taken for this commit's.
        for path in Recipe::all().map(|recipe| self.folder.join(recipe.ptx_path(Compiler::Ours))) {
            if path.exists() {
                fs::remove_file(path)?;
            }
        }
        let mut bytes = 0;
        let mut add = |path: &Path, contents: &[u8]| {
            bytes += contents.len() as u64;
            fs::write(self.folder.join(path), contents).with_context(|| format!("cannot write {}", path.display()))
        };
        for recipe in Recipe::all().filter(|recipe| recipe.name.contains(&self.only)) {
            let source = crate::root().join(format!("bench/kernels/{}.cu", recipe.name));
            write_raw_ir(scratch.path(), &source, "raw")?;
            add(&recipe.ptx_path(Compiler::Ours), &our_ptx(scratch.path()).context(recipe.name)?)?;
            add(&recipe.ptx_path(Compiler::Llvm), &llvm_ptx(scratch.path()).context(recipe.name)?)?;
        }
        let commit = output(&crate::root(), "git", "describe --always --dirty").unwrap_or_else(|_| "unknown\n".into());
        add(Path::new(session::COMMIT), commit.as_bytes())?;
        add(Path::new("run.sh"), SCRIPT.as_bytes())?;
        bytes += fs::copy(std::env::current_exe()?, self.folder.join("runner"))?;
        fs::set_permissions(self.folder.join("run.sh"), fs::metadata(self.folder.join("runner"))?.permissions())?;
        ensure!(bytes < MOST_BYTES, "the folder has {bytes} bytes, and should stay under {MOST_BYTES}");
        println!(
            "{} has {} MB. Copy it to the GPU's machine, and run its run.sh",
            self.folder.display(),
            bytes / 1_000_000
        );
        Ok(())
    }
}

fn our_ptx(scratch: &Path) -> Result<Vec<u8>> {
    let mut sources = Sources::default();
    let inputs =
        Inputs { modules: vec![sources.add("raw.ll", fs::read(scratch.join("raw.ll"))?)?.id], ..Inputs::default() };
    let options = Options { arch: ARCH.parse().ok(), version: "7.8".parse().ok(), level: 3, ..Options::default() };
    let compiled = warpsmith_compiler::compile(&mut sources, &inputs, &options);
    Ok(compiled.map_err(|fault| anyhow!("{}", fault.render(&sources)))?.bytes)
}

fn llvm_ptx(scratch: &Path) -> Result<Vec<u8>> {
    output(scratch, "opt-22", &format!("{LLVM} raw.ll -o between.bc"))?;
    output(scratch, "llc-22", &format!("{LLVM} between.bc -o llvm.ptx"))?;
    Ok(fs::read(scratch.join("llvm.ptx"))?)
}
