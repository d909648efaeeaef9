//! `warpsmith run`: launches one kernel on buffers made from the command line.

mod argument;
mod array;
mod program;
mod progress;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use argument::Argument;
use array::Array;
use program::Runnable;
use progress::Terminal;
use warpsmith_base::{Diagnostic, Result, Sources};
use warpsmith_ptx::Kernel;
use warpsmith_runtime::{Cpu, Cuda, Device, Launch};

use super::compile::Settings;
use super::files;

const AFTER_HELP: &str = "\
Arguments, one for each of the kernel's parameters:
  i32:-5  u64:0xff  f32:1.5   a scalar: i8 to i128, u8 to u128, f16, bf16, f32 or f64
  data.npy                    a pointer to a buffer that holds the array
  zeros:f32:1024              a pointer to a new buffer of zeros; 32x32 gives it a shape
  iota:u32:64                 the same, holding 0, 1, 2, ...
  random:f32:1024             the same, seeded: floats from 0 to 1, integers of any value
  bytes:0a0b0c0d              an aggregate, by value
  null                        a null pointer

Examples:
  warpsmith run copy.ptx --block 32 iota:u32:64 zeros:u32:64
  warpsmith run saxpy.ptx --grid 8 --block 128 i32:1000 f32:2 x.npy y.npy --save out
  warpsmith run saxpy.ptx --device cuda --block 128 i32:128 f32:2 random:f32:128 zeros:f32:128";

/// Run a kernel on the CPU or on a GPU
///
/// The buffers that changed are printed, or all are saved with --save. On the CPU, an access that is out of bounds or
/// misaligned is reported with its thread and its line, and so is a deadlock. `warpsmith info FILE` lists the kernels
/// and their parameters. An MLIR file with a `@main` needs no ARG: `@main` runs, and launches its kernels.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Run {
    /// PTX from any compiler, or anything that `compile` takes; `-` is standard input
    file: PathBuf,
    /// One for each of the kernel's parameters, in order; see below
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    /// The kernel to launch, where there are several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// How many blocks
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = extent)]
    grid: [u32; 3],
    /// How many threads in each block [default: what the kernel requires, else 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    block: Option<[u32; 3]>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// What runs the kernel
    #[arg(long, value_enum, default_value_t = DeviceKind::Cpu)]
    device: DeviceKind,
    /// Write each buffer to DIR/argN.npy after the run, where N is its position from 0
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Give up on a kernel that runs for longer, and say where it was
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How many of the CPU's threads to use [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DeviceKind {
    /// The built-in PTX machine, which checks every access
    Cpu,
    /// The first GPU that NVIDIA's driver offers
    Cuda,
}

/// An array that the kernel was given.
struct Buffer {
    position: usize,
    array: Array,
    address: u64,
}

impl Run {
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        let mut device = self.open_device()?;
        let input = files::read(sources, &self.file)?.id;
        let input = match self.runnable(sources, input)? {
            Runnable::Program(document) => return self.run_program(sources, &document, device.as_mut()),
            Runnable::Kernels(input) => input,
        };
        let module = device.load(self.settings.ptx_from(sources, input, &self.file, device.target())?)?;
        let kernel = module.kernel(self.kernel.as_deref()).map_err(|error| match self.kernel {
            None if module.kernels().len() > 1 => error.with_help("choose one with --kernel NAME"),
            _ => error,
        })?;
        let (arguments, buffers) = self.place_arguments(kernel, device.as_mut())?;
        let block = self.block.or(kernel.required_block).unwrap_or([1; 3]);
        let launch = Launch { grid: self.grid, block, shared: self.shared, arguments, timeout: self.timeout };
        launch.check(kernel)?;
        if let Some(folder) = &self.save {
            self.prepare_folder(folder, &buffers)?;
        }
        device.launch(&module, &kernel.name, &launch, &Terminal::new())?;
        buffers.iter().try_for_each(|buffer| self.hand_back(buffer, device.as_ref()))
    }

    fn open_device(&self) -> Result<Box<dyn Device>> {
        Ok(match self.device {
            DeviceKind::Cpu => Box::new(Cpu::new(self.jobs)),
            DeviceKind::Cuda => Box::new(Cuda::open().map_err(|error| error.with_help("`--device cpu` needs no GPU"))?),
        })
    }

    /// The bytes of each parameter, and the buffers that some of them point to.
    fn place_arguments(&self, kernel: &Kernel, device: &mut dyn Device) -> Result<(Vec<Vec<u8>>, Vec<Buffer>)> {
        let (name, wanted, given) = (&kernel.name, kernel.parameters.len(), self.arguments.len());
        let with_signature = |error: Diagnostic| error.with_help(format!("its parameters are ({})", signature(kernel)));
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(with_signature(Diagnostic::new(format!(
                "`{name}` takes {wanted} argument{plural}, not {given}"
            ))));
        }
        let (mut arguments, mut buffers) = (Vec::new(), Vec::new());
        for (position, (word, parameter)) in self.arguments.iter().zip(&kernel.parameters).enumerate() {
            let bytes = match Argument::parse(word, position)? {
                Argument::Value(bytes) => bytes,
                Argument::Buffer(array) => {
                    let address = device.allocate(array.data().len() as u64, &format!("arg{position} ({word})"))?;
                    device.write(address, array.data())?;
                    buffers.push(Buffer { position, array, address });
                    address.to_le_bytes().into()
                }
            };
            if bytes.len() as u64 != parameter.size {
                let (size, wanted) = (bytes.len(), parameter.size);
                let message =
                    format!("`{word}` passes {size} bytes, but parameter {position} of `{name}` has {wanted}");
                return Err(with_signature(Diagnostic::new(message)));
            }
            arguments.push(bytes);
        }
        Ok((arguments, buffers))
    }

    /// Makes sure, before a run that may be long, that its results can be saved without losing an input.
    fn prepare_folder(&self, folder: &Path, buffers: &[Buffer]) -> Result<()> {
        files::create_folder(folder)?;
        let inputs = buffers.iter().map(|buffer| Path::new(&self.arguments[buffer.position])).chain([&*self.file]);
        let checked = buffers
            .iter()
            .try_for_each(|buffer| files::refuse_to_overwrite(Some(&saved_path(folder, buffer)), inputs.clone()));
        checked.map_err(|error| error.with_help("give --save another folder"))
    }

    fn hand_back(&self, buffer: &Buffer, device: &dyn Device) -> Result<()> {
        let data = device.read(buffer.address, buffer.array.data().len())?;
        match &self.save {
            Some(folder) => files::write(Some(&saved_path(folder, buffer)), &buffer.array.npy_with(&data)),
            None if *data == *buffer.array.data() => Ok(()),
            None => {
                files::write(None, format!("arg{}: {}\n", buffer.position, buffer.array.abridged(&data)).as_bytes())
            }
        }
    }
}

fn saved_path(folder: &Path, buffer: &Buffer) -> PathBuf {
    folder.join(format!("arg{}.npy", buffer.position))
}

fn signature(kernel: &Kernel) -> String {
    kernel.parameters.iter().map(|parameter| parameter.describe()).collect::<Vec<_>>().join(", ")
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
