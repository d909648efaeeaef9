//! The options that describe one launch, which `run` and `check` share.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use warpsmith::ptx::Kernel;
use warpsmith::{CpuOptions, Device, Launch, Result};

use super::argument::{Arguments, Uploaded};
use crate::cli::error::refusal;
use crate::cli::files;
use crate::cli::settings::Settings;

pub const ARGUMENTS_HELP: &str = "\
Arguments, one for each of the kernel's parameters:
  i32:-5  u64:0xff  f32:1.5   a scalar: i8 to i128, u8 to u128, f16, bf16, f32 or f64
  data.npy                    a pointer to a buffer that holds the array
  row-major:data.npy          the same, in C's order, whichever the file has
  column-major:data.npy       the same, in Fortran's order
  zeros:f32:1024              a pointer to a new buffer of zeros; 32x32 gives it a shape
  empty:f32:1024              the same, but uninitialised as far as --sanitize knows
  iota:u32:64                 the same, holding 0, 1, 2, ...
  random:f32:1024             the same, seeded: floats from 0 to 1, integers of any value
  map:64x32:data.npy          a tensor map of any of those buffers, with a box of 64 rows of 32
  map:64x32,swizzle128,nan:…  the same, swizzled in shared memory, and with NaN outside the tensor
  bytes:0a0b0c0d              an aggregate, by value
  null                        a null pointer";

#[derive(clap::Args)]
pub struct Invocation {
    /// The file that holds the kernel; `-` is standard input
    pub file: PathBuf,
    /// One for each of the kernel's parameters, in order; see below
    #[arg(value_name = "ARG")]
    pub arguments: Vec<String>,
    /// The kernel to launch, where there are several
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// How many blocks
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = extent)]
    pub grid: [u32; 3],
    /// How many threads in each block [default: what the kernel requires, else 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    pub block: Option<[u32; 3]>,
    /// How many blocks in each cluster [default: what the kernel requires, else 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    pub cluster: Option<[u32; 3]>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub shared: u32,
    /// What runs the kernel
    #[arg(long, value_enum, default_value_t = DeviceKind::Cpu)]
    pub device: DeviceKind,
    /// Also report races, overruns, uses of uninitialised or freed memory, divisions by zero, divergent barriers and wrong masks
    #[arg(long)]
    pub sanitize: bool,
    /// Fill the `random:` buffers with other values
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u32,
    /// Write each buffer to DIR/argN.npy after the run, where N is its position from 0
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Give up on a kernel that runs for longer, and say where it was
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// How many of the CPU's threads to use [default: all]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceKind {
    /// The built-in machines for PTX and for AMD's code, which check every access
    Cpu,
    /// The first GPU that NVIDIA's driver offers
    Cuda,
}

impl Invocation {
    pub fn open_device(&self) -> Result<Device> {
        match self.device {
            DeviceKind::Cpu => {
                let mut options = CpuOptions::default();
                options.arch = self.settings.nvidia_arch();
                options.threads = self.jobs;
                Ok(Device::cpu_with(options))
            }
            DeviceKind::Cuda if self.sanitize => {
                Err(refusal("--sanitize works only on the CPU").with_help("leave out `--device cuda`"))
            }
            DeviceKind::Cuda => Device::cuda().map_err(|error| error.with_help("`--device cpu` needs no GPU")),
        }
    }

    /// Whether any option is given that a program, which makes its own launches, has no use for.
    pub fn describes_launch(&self) -> bool {
        self.save.is_some() || self.block.or(self.cluster).is_some() || self.grid != [1; 3] || self.shared != 0
    }

    /// `find` looks among `count` kernels.
    pub fn choose_kernel(&self, count: usize, find: impl FnOnce(Option<&str>) -> Result<Kernel>) -> Result<Kernel> {
        find(self.kernel.as_deref()).map_err(|error| match self.kernel {
            None if count > 1 => error.with_help("choose one with --kernel NAME"),
            _ => error,
        })
    }

    /// Reads and makes the arguments, and checks them against the kernel's parameters.
    pub fn parse_arguments(&self, kernel: &Kernel) -> Result<Arguments> {
        Arguments::parse(&self.arguments, kernel, self.seed)
    }

    pub fn launch<'a>(&self, kernel: &Kernel, arguments: &Arguments, buffers: &'a [Uploaded]) -> Result<Launch<'a>> {
        let block = self.block.or(kernel.required_block).unwrap_or([1; 3]);
        let launch = Launch::new(self.grid, block).shared_memory(self.shared).sanitize(self.sanitize);
        let launch = self.cluster.into_iter().fold(launch, Launch::cluster);
        arguments.pass(self.timeout.into_iter().fold(launch, Launch::timeout), buffers)
    }

    /// Makes sure, before a run that may be long, that `--save` can keep its results without losing an input.
    pub fn prepare_to_save(&self, buffers: &[Uploaded]) -> Result<()> {
        let Some(folder) = &self.save else { return Ok(()) };
        files::create_folder(folder)?;
        let checked = buffers.iter().try_for_each(|buffer| files::refuse_to_overwrite(&saved_path(folder, buffer)));
        checked.map_err(|error| error.with_help("give --save another folder"))
    }

    /// Writes what the buffers hold, if `--save` asks for that.
    pub fn save(&self, arguments: &Arguments, buffers: &[Uploaded]) -> Result<()> {
        let Some(folder) = &self.save else { return Ok(()) };
        buffers.iter().try_for_each(|buffer| {
            let array = arguments.array(buffer);
            let write = |data: &[u8]| {
                files::write_parts(&saved_path(folder, buffer), &[&array.header, &array.as_in_file(data)])
            };
            buffer.on_device.with_bytes(write)?
        })
    }
}

fn saved_path(folder: &Path, buffer: &Uploaded) -> PathBuf {
    folder.join(format!("arg{}.npy", buffer.position))
}

fn extent(text: &str) -> Result<[u32; 3], String> {
    match text.split(',').map(|length| length.trim().parse()).collect::<Result<Vec<u32>, _>>() {
        Ok(lengths) if lengths.len() <= 3 => Ok([0, 1, 2].map(|axis| lengths.get(axis).copied().unwrap_or(1))),
        _ => Err("expected one to three whole numbers, such as 256 or 16,16".to_owned()),
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| "expected a number of seconds, such as 10 or 0.5".to_owned())
}
