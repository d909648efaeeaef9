//! Which GPUs to compile for, from `-arch`, `-code` and `-gencode`.

use warpsmith_ptx::{Arch, Variant};

use crate::options::{Options, items};
use crate::{Caller, Error, Result};

/// One PTX text, and the GPUs whose machine code is made from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub arch: Arch,
    pub cubins: Vec<Arch>,
}

/// In rising order, and empty where the command line names none. `oldest` is where `all` starts.
pub fn asked_for(options: &Options, oldest: u8, caller: &dyn Caller) -> Result<Vec<Target>> {
    let mut targets = Targets { list: Vec::new(), caller, is_quiet: options.is_quiet };
    match (options.arch.as_deref(), &options.codes[..]) {
        (None, []) => {}
        (None, _) => return Err(Error::Usage("`-code` needs an `-arch`".into())),
        (Some("native"), []) => {
            let gpu = caller.native_gpu()?;
            targets.add(&gpu, std::slice::from_ref(&gpu))?;
        }
        (Some(all @ ("all" | "all-major")), []) => {
            let is_wanted = |sm| all == "all" || sm % 10 == 0 || sm == oldest;
            every_gpu(oldest).filter(|arch| is_wanted(arch.sm())).for_each(|arch| targets.add_with_cubin(arch));
        }
        (Some(arch), []) => targets.add(arch, &[arch.to_owned()])?,
        (Some(arch), codes) => targets.add(arch, codes)?,
    }
    for gencode in &options.gencodes {
        // Quotes, where a shell has left them, and brackets only hold a list together.
        let plain = gencode.replace(['"', '[', ']', '\\'], "");
        let parts = plain.strip_prefix("arch=").and_then(|rest| rest.split_once(",code="));
        let parts =
            parts.or_else(|| plain.strip_prefix("code=")?.split_once(",arch=").map(|(codes, arch)| (arch, codes)));
        let faulty = || Error::Usage(format!("`-gencode` takes `arch=compute_80,code=sm_80`, not `{gencode}`"));
        let (arch, codes) = parts.ok_or_else(faulty)?;
        targets.add(arch, &items(codes))?;
    }
    targets.list.sort_by_key(|target| (target.arch.sm(), target.arch.variant()));
    Ok(targets.list)
}

pub fn every_gpu(oldest: u8) -> impl Iterator<Item = Arch> {
    Arch::all().filter(move |arch| arch.variant() == Variant::Base && arch.sm() >= oldest)
}

struct Targets<'a> {
    list: Vec<Target>,
    caller: &'a dyn Caller,
    is_quiet: bool,
}

impl Targets<'_> {
    fn add(&mut self, name: &str, codes: &[String]) -> Result<()> {
        let Some(arch) = parse(name)? else {
            let oldest = Arch::all().next().unwrap_or(Arch::DEFAULT);
            if !self.is_quiet {
                self.caller.complain(&format!("warning: {name} is too old, so PTX for {oldest} takes its place\n"));
            }
            self.entry(oldest);
            return Ok(());
        };
        self.entry(arch);
        for code in codes {
            match parse(code)? {
                Some(gpu) if gpu.sm() >= arch.sm() && code.starts_with("sm_") => self.entry(arch).add_cubin(gpu),
                Some(gpu) if gpu.sm() >= arch.sm() => {}
                _ => return Err(Error::Usage(format!("`{code}` cannot be made from the code of `{name}`"))),
            }
        }
        Ok(())
    }

    fn add_with_cubin(&mut self, arch: Arch) {
        self.entry(arch).add_cubin(arch);
    }

    fn entry(&mut self, arch: Arch) -> &mut Target {
        let at = self.list.iter().position(|target| target.arch == arch).unwrap_or_else(|| {
            self.list.push(Target { arch, cubins: Vec::new() });
            self.list.len() - 1
        });
        &mut self.list[at]
    }
}

impl Target {
    fn add_cubin(&mut self, gpu: Arch) {
        if !self.cubins.contains(&gpu) {
            self.cubins.push(gpu);
        }
    }
}

/// `None` is for a GPU from before Maxwell, which old makefiles still name.
fn parse(name: &str) -> Result<Option<Arch>> {
    let number = name.split_once('_').filter(|(kind, _)| ["sm", "compute", "lto"].contains(kind));
    match number.map(|(_, number)| number) {
        Some("10" | "11" | "12" | "13" | "20" | "21" | "30" | "32" | "35" | "37") => Ok(None),
        Some(number) if let Ok(arch) = format!("sm_{number}").parse() => Ok(Some(arch)),
        _ => Err(Error::Usage(format!("unknown GPU architecture `{name}`; `--list-gpu-code` lists them"))),
    }
}
