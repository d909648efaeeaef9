//! `warpsmith run`: launches one kernel on buffers made from the command line, or runs a whole program.

pub(super) mod argument;
mod array;
pub(super) mod driver_output;
pub(super) mod invocation;
pub(super) mod json;
mod order;
mod progress;
#[cfg(target_os = "linux")]
mod whole_program;

use std::ffi::OsString;

use driver_output::observed;
use invocation::{ARGUMENTS_HELP, Invocation};
use json::Recorder;
use progress::Terminal;
use warpsmith::{Compiler, Device, Input, Observer, Program, Result};

use super::error::refusal;
use super::files;

const EXAMPLES: &str = "\
Examples:
  warpsmith run app.cu --sanitize -- input.txt
  warpsmith run copy.ptx --block 32 iota:u32:64 zeros:u32:64
  warpsmith run saxpy.ptx --grid 8 --block 128 i32:1000 f32:2 x.npy y.npy --save out
  warpsmith run saxpy.hsaco --grid 8 --block 128 i32:1000 f32:2 x.npy y.npy
  warpsmith run scan.cu --sanitize --block 64 random:u32:64 empty:u32:64
  warpsmith run saxpy.ptx --device cuda --block 128 i32:128 f32:2 random:f32:128 zeros:f32:128";

/// Run a kernel, or a whole program, on the CPU or on a GPU
///
/// FILE is PTX or an AMD code object from any compiler, AMD assembly, or anything that `compile` takes. Of a bundle,
/// --arch chooses the code object. The buffers that changed are printed, or all are saved with --save. On the CPU, an
/// access that is out of bounds or misaligned is reported with its thread and its line, and so are a deadlock and, in
/// AMD code, a missing wait. `warpsmith info FILE` lists the kernels and their parameters. CUDA source with a `main`, or
/// an MLIR file with a `@main`, needs no ARG: the program runs, and launches its kernels.
#[derive(clap::Args)]
#[command(after_help = format!("{ARGUMENTS_HELP}\n\n{EXAMPLES}"))]
pub struct Run {
    #[command(flatten)]
    invocation: Invocation,
    /// Print how the run ended, and what it printed, as one JSON object
    #[arg(long)]
    json: bool,
    /// For the `main` of CUDA source
    #[arg(last = true, value_name = "ARGUMENTS")]
    after_dashes: Vec<OsString>,
}

impl Run {
    pub fn run(mut self) -> Result<()> {
        let input = self.invocation.settings.source.read(&self.invocation.file);
        #[cfg(target_os = "linux")]
        if let Ok(input) = &input
            && self.asks_for_no_kernel()
            && self.invocation.settings.source.language_of(&self.invocation.file)
                == Some(warpsmith::SourceLanguage::Cuda)
            && self.invocation.settings.amd_target().is_none()
            && self.invocation.open_device().is_ok()
        {
            self.run_if_whole_program(input)?;
        }
        // For a kernel, `--` only ends the options.
        self.invocation.arguments.extend(self.after_dashes.iter().map(|word| word.to_string_lossy().into_owned()));
        let device = self.invocation.device;
        if !self.json {
            let terminal = Terminal::new();
            let ending = observed(device, &terminal, |observer| self.launch(input, observer));
            return ending.and(terminal.finish());
        }
        let recorder = Recorder::default();
        let ending = observed(device, &recorder, |observer| self.launch(input, observer));
        let written = files::write(None, recorder.report(ending.as_ref().err()).as_bytes());
        ending.and(written)
    }

    /// `--kernel`, or any argument, asks for one kernel of a program in place of its `main`.
    fn asks_for_no_kernel(&self) -> bool {
        self.invocation.kernel.is_none() && self.invocation.arguments.is_empty()
    }

    /// `observer` also takes a line for each buffer that changed and is not saved.
    fn launch(&self, input: Result<Input>, observer: &dyn Observer) -> Result<()> {
        let invocation = &self.invocation;
        let device = invocation.open_device()?;
        let input = input?;
        let compiler = invocation.settings.compiler()?.sanitize(invocation.sanitize);
        if self.asks_for_no_kernel()
            && let Some(program) = Program::find(&input)?
        {
            return self.run_program(program.observer(observer), &compiler, &device);
        }
        let module = compiler.load(&device, input)?;
        let kernel = invocation.choose_kernel(module.kernels().count(), |name| module.kernel(name))?;
        let arguments = invocation.parse_arguments(&kernel)?;
        let buffers = arguments.upload(&device)?;
        invocation.prepare_to_save(&buffers)?;
        module.launch(&kernel.name, &invocation.launch(&kernel, &arguments, &buffers)?.observer(observer))?;
        if invocation.save.is_some() {
            return invocation.save(&arguments, &buffers);
        }
        for buffer in &buffers {
            let array = arguments.array(buffer);
            let if_changed = |data: &[u8]| (data != array.data()).then(|| array.abridged(data));
            if let Some(shown) = buffer.on_device.with_bytes(if_changed)? {
                observer.print(format!("arg{}: {shown}\n", buffer.position).as_bytes());
            }
        }
        Ok(())
    }

    fn run_program(&self, program: Program<'_>, compiler: &Compiler, device: &Device) -> Result<()> {
        let Invocation { timeout, sanitize, .. } = &self.invocation;
        if self.invocation.describes_launch() {
            let error =
                refusal("--grid, --block, --shared and --save are for one kernel, and `@main` makes its own launches");
            return Err(error.with_help("choose a kernel with --kernel NAME"));
        }
        timeout.iter().copied().fold(program, Program::timeout).sanitize(*sanitize).run(compiler, device)
    }
}
