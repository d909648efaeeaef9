//! `warpsmith cc`: builds CUDA programs, with nvcc's command line.

use std::env;
use std::path::PathBuf;
use std::process::{self, Command};

use warpsmith::{Arch, Device, Error, Result};
use warpsmith_cc::{Caller, Installation, Options, Outcome};

use super::error::refusal;
use super::exec::{self, StandIns};
use super::streams;

/// What the CPU device claims to be, unless it is told.
const DEFAULT_GPU: &str = "sm_80";

/// Build CUDA programs, with the command line of NVIDIA's nvcc
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Cc {
    /// As for nvcc; `warpsmith cc --help` lists the options
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_hint = clap::ValueHint::FilePath)]
    arguments: Vec<String>,
}

impl Cc {
    pub fn run(self) -> Result<()> {
        let is_on_gpu = env::var_os("WARPSMITH_DEVICE").is_some_and(|device| device == "cuda");
        let sanitize = env::var_os("WARPSMITH_SANITIZE").is_some_and(|value| !value.is_empty() && value != "0");
        let terminal = Terminal { is_on_gpu };
        let built = Options::parse_with_environment(self.arguments).and_then(|mut options| {
            options.sanitizes |= sanitize;
            options.is_for_cpu = env::var_os("WARPSMITH_DEVICE").is_some_and(|device| device == "cpu");
            options.clang = env::var_os("CLANG").filter(|name| !name.is_empty()).map(PathBuf::from);
            warpsmith_cc::build(&options, &terminal)
        });
        match built {
            Ok(Outcome::Run(program, arguments)) => {
                StandIns::for_built_program(sanitize, is_on_gpu).start(Command::new(program).args(arguments), None)
            }
            Ok(Outcome::Done | Outcome::NoMain) => Ok(()),
            Err(error) => Err(exit_or_convert(error)),
        }
    }
}

/// A build's reports hold those of other tools, and are printed as they are.
pub fn exit_or_convert(error: warpsmith_cc::Error) -> Error {
    let (report, status) = match error {
        warpsmith_cc::Error::MissingLibrary(file) => return exec::missing_library(file),
        warpsmith_cc::Error::Usage(message) => (refusal(message).report().to_owned(), 2),
        warpsmith_cc::Error::Failed(report) => (report, 1),
    };
    streams::complain(&format!("{}\n", report.trim_end()));
    process::exit(status)
}

pub struct Terminal {
    pub is_on_gpu: bool,
}

impl Terminal {
    /// The GPU that programs will find.
    pub fn gpu(&self) -> Result<String> {
        let named = env::var("WARPSMITH_ARCH").ok().filter(|name| !name.is_empty());
        let is_under_exec = env::var_os("WARPSMITH_DEVICE").is_some();
        let real = match self.is_on_gpu {
            true => Device::cuda()?.arch(),
            false if named.is_none() && !is_under_exec => Device::cuda().ok().and_then(|device| device.arch()),
            false => None,
        };
        Ok(real.map_or_else(|| claimed_gpu(named.as_deref()), Ok)?.to_string())
    }
}

/// What the CPU device claims to be, given `WARPSMITH_ARCH`.
pub fn claimed_gpu(named: Option<&str>) -> Result<Arch> {
    named.filter(|name| !name.is_empty()).unwrap_or(DEFAULT_GPU).parse()
}

impl Caller for Terminal {
    fn print(&self, bytes: &[u8]) -> warpsmith_cc::Result<()> {
        streams::print(bytes).map_err(as_failure)
    }

    fn complain(&self, text: &str) {
        streams::complain(text);
    }

    fn native_gpu(&self) -> warpsmith_cc::Result<String> {
        self.gpu().map_err(as_failure)
    }

    fn installation(&self) -> warpsmith_cc::Result<Installation> {
        exec::installation().map_err(as_failure)
    }
}

fn as_failure(error: Error) -> warpsmith_cc::Error {
    warpsmith_cc::Error::Failed(error.report().to_owned())
}
