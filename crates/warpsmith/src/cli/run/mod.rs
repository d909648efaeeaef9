//! `warpsmith run`: launches one kernel on buffers made from the command line.

pub(super) mod argument;
pub(super) mod array;
pub(super) mod driver_output;
pub(super) mod invocation;
pub(super) mod json;
mod order;
pub(super) mod program;
pub(super) mod progress;

use driver_output::observed;
use invocation::{ARGUMENTS_HELP, Invocation};
use json::Recorder;
use program::Runnable;
use progress::Terminal;
use warpsmith_base::{Result, Sources};
use warpsmith_runtime::Observer;

use super::files;

const EXAMPLES: &str = "\
Examples:
  warpsmith run copy.ptx --block 32 iota:u32:64 zeros:u32:64
  warpsmith run saxpy.ptx --grid 8 --block 128 i32:1000 f32:2 x.npy y.npy --save out
  warpsmith run scan.cu --sanitize --block 64 random:u32:64 empty:u32:64
  warpsmith run saxpy.ptx --device cuda --block 128 i32:128 f32:2 random:f32:128 zeros:f32:128";

/// Run a kernel on the CPU or on a GPU
///
/// FILE is PTX from any compiler, or anything that `compile` takes. The buffers that changed are printed, or all are
/// saved with --save. On the CPU, an access that is out of bounds or misaligned is reported with its thread and its
/// line, and so is a deadlock. `warpsmith info FILE` lists the kernels and their parameters. An MLIR file with a `@main`
/// needs no ARG: `@main` runs, and launches its kernels.
#[derive(clap::Args)]
#[command(after_help = format!("{ARGUMENTS_HELP}\n\n{EXAMPLES}"))]
pub struct Run {
    #[command(flatten)]
    invocation: Invocation,
    /// Print how the run ended, and what it printed, as one JSON object
    #[arg(long)]
    json: bool,
}

impl Run {
    pub fn run(mut self, sources: &mut Sources) -> Result<()> {
        self.invocation.settings.is_for_sanitizer = self.invocation.sanitize;
        let device = self.invocation.device;
        if !self.json {
            let terminal = Terminal::new();
            let ending = observed(device, &terminal, |observer| self.launch(sources, observer));
            return ending.and(terminal.finish());
        }
        let recorder = Recorder::default();
        let ending = observed(device, &recorder, |observer| self.launch(sources, observer));
        let written = files::write(None, recorder.report(ending.as_ref().err(), sources).as_bytes());
        ending.and(written)
    }

    /// `observer` also takes a line for each buffer that changed and is not saved.
    fn launch(&self, sources: &mut Sources, observer: &dyn Observer) -> Result<()> {
        let invocation = &self.invocation;
        let mut device = invocation.open_device()?;
        let input = files::read(sources, &invocation.file)?.id;
        let input = match invocation.runnable(sources, input)? {
            Runnable::Program(document) => {
                return invocation.run_program(sources, &document, device.as_mut(), observer);
            }
            Runnable::Kernels(input) => input,
        };
        let module = device.load(invocation.settings.ptx_from(
            sources,
            input,
            &invocation.file,
            warpsmith_runtime::ptx_target(&*device),
        )?)?;
        let kernel = invocation.choose_kernel(&module)?;
        let arguments = invocation.parse_arguments(kernel)?;
        let (parameters, buffers) = arguments.place(Some(device.as_mut()))?;
        let launch = invocation.launch(kernel, parameters)?;
        invocation.prepare_to_save(&buffers)?;
        device.launch(&module, &kernel.name, &launch, observer)?;
        for buffer in &buffers {
            let data = device.read(buffer.address, buffer.array.data().len())?;
            invocation.save(buffer, &data)?;
            if invocation.save.is_none() && *data != *buffer.array.data() {
                observer.print(format!("arg{}: {}\n", buffer.position, buffer.array.abridged(&data)).as_bytes());
            }
        }
        Ok(())
    }
}
