//! From clang's bitcode to PTX, cubins and fatbins.

use std::num::NonZero;
use std::path::Path;

use warpsmith_base::Sources;
use warpsmith_compiler::{self as compiler, Arithmetic, ptxas, toolkit};
use warpsmith_fatbin::Image;
use warpsmith_ptx::Arch;

use crate::options::Options;
use crate::session::Build;
use crate::targets::Target;
use crate::{Error, Result};

/// How one source's device code is to be compiled, which holds even if it is linked with others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub flushes_subnormals: bool,
    pub has_fast_division: bool,
    pub has_fast_sqrt: bool,
    pub forbids_fusing: bool,
    pub debugs: bool,
    pub sanitizes: bool,
}

/// The device's side of one source, parsed for one architecture.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    pub source: String,
    pub arch: Arch,
    pub settings: Settings,
    pub bitcode: Vec<u8>,
}

impl Settings {
    pub fn of(options: &Options) -> Settings {
        let is_fast = |precise: Option<bool>| precise.map_or(options.has_fast_math, |precise| !precise);
        Settings {
            flushes_subnormals: options.flushes_subnormals.unwrap_or(options.has_fast_math),
            has_fast_division: is_fast(options.arithmetic.precise_division),
            has_fast_sqrt: is_fast(options.arithmetic.precise_sqrt),
            forbids_fusing: options.arithmetic.contract == Some(false),
            debugs: options.debugs_device,
            sanitizes: options.sanitizes,
        }
    }

    fn for_compiler(self, arch: Arch) -> compiler::Options {
        let arithmetic = Arithmetic {
            contract: self.forbids_fusing.then_some(false),
            precise_division: self.has_fast_division.then_some(false),
            precise_sqrt: self.has_fast_sqrt.then_some(false),
        };
        compiler::Options {
            arch: Some(arch),
            flush_subnormals: self.flushes_subnormals,
            arithmetic,
            ..Default::default()
        }
    }
}

impl Build<'_> {
    /// Links the units, and compiles them as one.
    pub fn ptx(&self, units: &[&Unit], arch: Arch, is_whole_program: bool) -> Result<Vec<u8>> {
        let names: Vec<_> = units.iter().map(|unit| &*unit.source).collect();
        self.trace(&format!("generate PTX -arch compute_{} for {}", arch.sm(), names.join(" ")));
        if self.options.is_dry_run {
            return Ok(Vec::new());
        }
        let mut sources = Sources::default();
        let mut inputs = Vec::new();
        for unit in units {
            inputs.push((sources.add(&unit.source, &unit.bitcode[..])?.id, unit.settings.for_compiler(arch)));
        }
        let options = compiler::Options {
            arch: Some(arch),
            level: self.options.device_level.unwrap_or(if units.iter().any(|unit| unit.settings.debugs) {
                1
            } else {
                3
            }),
            sanitize: units.iter().any(|unit| unit.settings.sanitizes),
            describes_inlining: self.options.has_line_tables || self.options.debugs_device,
            is_whole_program,
            ..Default::default()
        };
        let compiled = compiler::compile_units(&mut sources, &inputs, &options);
        let heading = format!("in the device code of {}", names.join(", "));
        compiled
            .map(|compiled| compiled.bytes)
            .map_err(|fault| Error::Failed(fault.with_note(heading).demangled().render(&sources)))
    }

    pub fn cubin(&self, ptx: &[u8], gpu: Arch, is_relocatable: bool) -> warpsmith_base::Result<Vec<u8>> {
        let program = toolkit::ptxas()?;
        let mut flags = self.options.ptxas_flags.clone();
        let implied = [
            (is_relocatable, "--compile-only"),
            (Settings::of(self.options).forbids_fusing, "--fmad=false"),
            (self.options.has_line_tables || self.options.debugs_device, "--generate-line-info"),
            (self.options.is_quiet, "--disable-warnings"),
        ];
        flags.extend(implied.into_iter().filter(|(holds, _)| *holds).map(|(_, flag)| flag.to_owned()));
        self.trace(&format!("{} -arch={gpu} {}", program.display(), flags.join(" ")));
        if self.options.is_dry_run {
            return Ok(Vec::new());
        }
        let threads = self.options.assembler_threads.or(self.options.threads).and_then(NonZero::new);
        let cubin = ptxas::assemble(&program, ptx, gpu, &flags, threads)?;
        self.caller.complain(&cubin.log);
        Ok(cubin.bytes)
    }

    /// The PTX is always among them, since only that runs on the CPU. With it a cubin can be done without.
    pub fn images(&self, source: &Path, ptx: Vec<u8>, target: &Target, is_relocatable: bool) -> Result<Vec<Image>> {
        self.keep(source, &format!("{}.ptx", target.arch.to_string().replace("sm_", "compute_")), &ptx)?;
        let mut images = Vec::new();
        for &gpu in target.cubins.iter().filter(|_| toolkit::ptxas().is_ok()) {
            match self.cubin(&ptx, gpu, is_relocatable) {
                Ok(cubin) => {
                    self.keep(source, &format!("{gpu}.cubin"), &cubin)?;
                    images.push(Image::Cubin(cubin, ptxas::target_of(&ptx, gpu)));
                }
                Err(refusal) if refusal.message().contains("option 'gpu-name'") => {
                    self.warn(&format!("this ptxas does not know {gpu}, so there is only PTX for it"));
                }
                Err(refusal) => return Err(refusal.into()),
            }
        }
        let stated = ptxas::target_of(&ptx, target.arch);
        images.push(Image::Ptx(ptx, stated));
        Ok(images)
    }
}
