//! `warpsmith run APP.cu`: builds CUDA source that has a `main`, and runs it.

use std::env;
use std::path::Path;
use std::process::Command;

use warpsmith::{Input, Result};
use warpsmith_cc::{Options, Outcome};

use super::Run;
use super::invocation::DeviceKind;
use crate::cli::cc::{self, Terminal};
use crate::cli::error::{io_failure, refusal};
use crate::cli::exec::StandIns;
use crate::cli::files;
use crate::cli::settings::FpContract;

impl Run {
    /// Ends this process as the program ends. It returns if the source has no `main`, or with an error.
    pub(super) fn run_if_whole_program(&self, input: &Input) -> Result<()> {
        let invocation = &self.invocation;
        let is_on_gpu = invocation.device == DeviceKind::Cuda;
        let terminal = Terminal { is_on_gpu };
        let gpu = match invocation.settings.nvidia_arch() {
            Some(arch) => arch.to_string(),
            None if is_on_gpu => terminal.gpu()?,
            None => cc::claimed_gpu(env::var("WARPSMITH_ARCH").ok().as_deref())?.to_string(),
        };
        let cannot_write = |error| io_failure(format!("cannot write a temporary file: {error}"));
        let folder = tempfile::tempdir().map_err(cannot_write)?;
        let mut source = invocation.file.clone();
        // clang reads the source several times, which a pipe does not allow.
        if files::is_standard_stream(&source) || !source.is_file() {
            source = folder.path().join("input.cu");
            std::fs::write(&source, input.contents()).map_err(cannot_write)?;
        }
        let program = folder.path().join(source.file_stem().unwrap_or_default()).with_extension("");
        match self.options(&source, &program, &gpu).and_then(|options| warpsmith_cc::build(&options, &terminal)) {
            Ok(Outcome::NoMain) => return Ok(()),
            Ok(_) => self.refuse_options_for_kernels()?,
            // A file of kernels need not be fit for the host.
            Err(_) if !has_word(input.contents(), b"main") && self.after_dashes.is_empty() => return Ok(()),
            Err(error) => {
                drop(folder);
                return Err(cc::exit_or_convert(error));
            }
        }
        let mut command = Command::new(program);
        command.args(&self.after_dashes).env("WARPSMITH_ARCH", gpu);
        command.envs(invocation.timeout.map(|limit| ("WARPSMITH_TIMEOUT", limit.as_secs_f64().to_string())));
        StandIns::for_built_program(invocation.sanitize, is_on_gpu).start(&mut command, Some(folder))
    }

    fn options(&self, source: &Path, program: &Path, gpu: &str) -> warpsmith_cc::Result<Options> {
        let invocation = &self.invocation;
        let settings = &invocation.settings;
        // The shared runtime links sooner, but on a GPU the loader would find NVIDIA's or none.
        let runtime = if invocation.device == DeviceKind::Cuda { "static" } else { "shared" };
        let mut words = vec![
            format!("-arch={}", gpu.replace("sm_", "compute_")),
            format!("-cudart={runtime}"),
            format!("-ftz={}", settings.ftz),
            format!("-fmad={}", settings.fp_contract != FpContract::Off),
            format!("--threads={}", invocation.jobs.map_or(0, |jobs| jobs.get())),
        ];
        words.extend(["-x=cu", "-O1", "-lcuda", "-extended-lambda", "-Xcompiler=-pthread"].map(String::from));
        let mut options = Options::parse(words)?.for_one_program(source, program, settings.source.source_flags());
        options.clang = settings.source.clang().map(Into::into);
        options.device_level = settings.level.map(|level| level as u8);
        options.sanitizes = invocation.sanitize;
        Ok(options)
    }

    fn refuse_options_for_kernels(&self) -> Result<()> {
        let own = [(self.json, "--json"), (self.invocation.describes_launch(), "--grid, --block, --shared or --save")];
        let given = own.into_iter().find(|(is_given, _)| *is_given).map(|(_, name)| name);
        let Some(option) = given.or(self.invocation.settings.option_for_kernels_only()) else { return Ok(()) };
        let error = refusal(format!(
            "{} has a `main`, and a whole program is not run with {option}",
            self.invocation.file.display()
        ));
        Err(error.with_help("choose a kernel with --kernel NAME"))
    }
}

fn has_word(text: &[u8], word: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').any(|found| found == word)
}
