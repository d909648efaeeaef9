//! What `--arch` names.

use std::str::FromStr;

use warpsmith::{Arch, Compiler, Error, Result, amd};

#[derive(Clone, Copy)]
pub enum Gpu {
    Nvidia(Arch),
    Amd(amd::Target),
}

impl FromStr for Gpu {
    type Err = Error;

    fn from_str(name: &str) -> Result<Gpu> {
        match name.starts_with("gfx") || name.starts_with("amdgcn") {
            true => name.parse().map(Gpu::Amd),
            false => name.parse().map(Gpu::Nvidia),
        }
    }
}

impl Gpu {
    pub fn choose(compiler: Compiler, gpu: Gpu) -> Compiler {
        match gpu {
            Gpu::Nvidia(arch) => compiler.arch(arch),
            Gpu::Amd(target) => compiler.amd_target(target),
        }
    }
}
