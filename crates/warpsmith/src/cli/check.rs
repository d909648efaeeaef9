//! `warpsmith check`: compares a kernel's IR with its PTX.

use std::num::NonZero;
use std::path::PathBuf;

use serde_json::{Value, json};
use warpsmith_base::{Diagnostic, Result, SourceId, Sources, demangle};
use warpsmith_check::{Agreement, Buffer, Case, Culprit, Finding, Subject, Verdict};
use warpsmith_compiler::{Format, Inputs, Options, compile_in_stages, names_in_ptx, read_unoptimized};
use warpsmith_ir::Module;
use warpsmith_ptx::Kernel;
use warpsmith_runtime::{Cpu, Device};

use super::run::driver_output::observed;
use super::run::invocation::{ARGUMENTS_HELP, DeviceKind, Invocation};
use super::run::json::{Recorder, position};
use super::{files, streams};

const EXAMPLES: &str = "\
Examples:
  warpsmith check copy.ll --block 32 iota:u32:64 zeros:u32:64
  warpsmith check copy.ll --against llc.ptx --block 32 iota:u32:64 zeros:u32:64
  warpsmith check saxpy.cu --trials 20 --block 128 i32:128 f32:2 random:f32:128 random:f32:128";

/// Find out whether a kernel's PTX does what its IR says
///
/// FILE is anything that `compile` takes. Its unoptimised IR runs on the reference interpreter and the PTX on the CPU
/// machine, and every buffer is compared. Where they differ, it says whether the kernel or the compiler is at fault,
/// and where. With `--device cuda` the GPU's results are compared too. This tests the given inputs, and proves nothing
/// about others.
#[derive(clap::Args)]
#[command(after_help = format!("{ARGUMENTS_HELP}\n\n{EXAMPLES}"))]
pub struct Check {
    /// Check this PTX, from any compiler, in place of warpsmith's own
    #[arg(long, value_name = "OTHER.ptx")]
    against: Option<PathBuf>,
    /// Check this many times, with new values in the `random:` buffers
    #[arg(long, value_name = "N", default_value = "1")]
    trials: NonZero<u32>,
    /// Print the verdict as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    invocation: Invocation,
}

/// The kernel's name, and the verdict of the trial that failed, or else of all together.
struct Outcome {
    kernel: String,
    seed: u32,
    verdict: Verdict,
}

impl Check {
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        // What a kernel prints is no part of the verdict.
        let outcome = observed(self.invocation.device, &Recorder::default(), |_| self.check(sources));
        if self.json {
            files::write(None, format!("{:#}\n", as_json(&outcome, sources)).as_bytes())?;
        }
        let Outcome { kernel, seed, verdict } = outcome?;
        match verdict {
            Verdict::Fault(Finding { diagnostic, .. }) if self.trials.get() == 1 => Err(diagnostic),
            Verdict::Fault(Finding { diagnostic, .. }) => {
                Err(diagnostic.with_help(format!("`--seed {seed}` repeats this trial")))
            }
            Verdict::Agrees(agreement) => {
                if let Some(warning) = agreement.warning.clone() {
                    let warning =
                        warning.with_note("the results agree, but only by luck; with --sanitize this is a fault");
                    streams::complain(&(warning.render_warning(sources) + "\n"));
                }
                if self.json { Ok(()) } else { files::write(None, self.summary(&kernel, &agreement).as_bytes()) }
            }
        }
    }

    fn check(&self, sources: &mut Sources) -> Result<Outcome> {
        let (invocation, settings) = (&self.invocation, &self.invocation.settings);
        if self.trials.get() > 1 && !invocation.arguments.iter().any(|word| word.starts_with("random:")) {
            return Err(Diagnostic::new("--trials needs a `random:` buffer, or every trial is the same"));
        }
        let mut gpu = (invocation.device == DeviceKind::Cuda).then(|| invocation.open_device()).transpose()?;
        let options = settings.options_for(gpu.as_deref().and_then(warpsmith_runtime::ptx_target));
        let (module, ptx) = self.read(sources, &options)?;
        let subject = Subject {
            module: &module,
            ptx,
            is_ours: self.against.is_none(),
            options: &options,
            compile: &compile_in_stages,
        };

        let mut cpu = Cpu::new(None);
        let loaded = cpu.load(sources.get(ptx))?;
        let entry = invocation.choose_kernel(&loaded)?;
        let kernel = kernel_in_ir(&module, entry)?;
        let mut arguments = invocation.parse_arguments(entry)?;
        let (mut all, mut seed) = (Agreement::default(), 0);
        for trial in 0..self.trials.get() {
            seed = arguments.refill(trial)?;
            let (parameters, placed) = arguments.place(None)?;
            invocation.prepare_to_save(&placed)?;
            let buffers = placed.iter().map(|it| Buffer {
                position: it.position,
                label: it.label(),
                scalar: it.array.scalar,
                bytes: it.array.data(),
            });
            let case = Case {
                kernel,
                entry: &entry.name,
                launch: invocation.launch(entry, parameters)?,
                buffers: buffers.collect(),
            };
            let (verdict, results) =
                subject.check(sources, &case, gpu.as_mut().map(|gpu| gpu.as_mut() as &mut dyn Device))?;
            placed.iter().zip(results.iter().flatten()).try_for_each(|(buffer, data)| invocation.save(buffer, data))?;
            match verdict {
                Verdict::Agrees(agreement) => all.include(agreement),
                verdict => return Ok(Outcome { kernel: kernel.to_owned(), seed, verdict }),
            }
        }
        Ok(Outcome { kernel: kernel.to_owned(), seed, verdict: Verdict::Agrees(all) })
    }

    /// The unoptimised module, and the PTX to compare it with.
    fn read(&self, sources: &mut Sources, options: &Options) -> Result<(Module, SourceId)> {
        let (file, settings) = (&self.invocation.file, &self.invocation.settings);
        let input = files::read(sources, file)?.id;
        let input = settings.parsed(sources, input, file, options)?;
        let name = sources.get(input).name.to_owned();
        if Format::of(sources.get(input)) == Format::Ptx {
            let help = "give the IR that it was made from as FILE, and the PTX with --against";
            return Err(
                Diagnostic::new(format!("{name} is PTX, and `check` needs IR to compare it with")).with_help(help)
            );
        }
        let inputs = Inputs { modules: vec![input], libraries: settings.libraries(sources)? };
        let module = read_unoptimized(sources, &inputs, options)?;
        let ptx = match &self.against {
            Some(path) => files::read(sources, path)?.id,
            None => {
                let ptx = settings.compile(sources, inputs, options)?;
                sources.add(format!("{name} (as PTX)"), ptx)?.id
            }
        };
        Ok((module, ptx))
    }

    fn summary(&self, kernel: &str, agreement: &Agreement) -> String {
        let exactly = if agreement.tolerated.is_empty() { " exactly" } else { "" };
        let devices = if self.invocation.device == DeviceKind::Cuda { ", on the CPU and on the GPU" } else { "" };
        let trials = if self.trials.get() > 1 { format!(", in {} trials", self.trials) } else { String::new() };
        let mut text = format!("`{}`: the PTX agrees{exactly} with the IR{devices}{trials}\n", demangle(kernel));
        let elements = |count: usize| if count == 1 { "1 element".to_owned() } else { format!("{count} elements") };
        for it in &agreement.tolerated {
            let (position, count, largest) = (it.position, elements(it.count), it.largest);
            text += &format!("arg{position}: a tolerance was needed for {count}, off by at most {largest:.2e}\n");
        }
        if !agreement.tolerated.is_empty() {
            text += &format!("the IR leaves that freedom through {}\n", agreement.freedom);
        }
        if agreement.open > 0 {
            text += &format!("not compared: {} of padding, addresses and the like\n", elements(agreement.open));
        }
        text
    }
}

/// The kernel that the PTX calls `entry`, or else the only one.
fn kernel_in_ir<'m>(module: &'m Module, entry: &Kernel) -> Result<&'m str> {
    let (names, name) = (names_in_ptx(module), &entry.name);
    let kernels: Vec<_> =
        module.definitions().filter(|(_, info, _)| info.is_kernel).map(|(symbol, ..)| symbol).collect();
    let found = kernels.iter().find(|&&symbol| kernels.len() == 1 || *names[symbol] == **name);
    let missing = || Diagnostic::new(format!("the IR has no kernel `{name}`"));
    found.map(|&symbol| &*module.context.symbols[symbol].name).ok_or_else(missing)
}

fn as_json(outcome: &Result<Outcome>, sources: &Sources) -> Value {
    let described = |it: &Diagnostic| {
        let at = it.span().and_then(|span| position(span, sources));
        json!({ "message": it.message(), "at": at, "report": it.render(sources) })
    };
    match outcome {
        Err(error) => json!({ "ok": false, "culprit": null, "fault": described(error) }),
        Ok(Outcome { kernel, verdict: Verdict::Agrees(agreement), .. }) => {
            let tolerated = agreement
                .tolerated
                .iter()
                .map(|it| json!({ "argument": it.position, "elements": it.count, "largest": it.largest }));
            let (tolerated, warning) = (tolerated.collect::<Vec<_>>(), agreement.warning.as_ref().map(described));
            json!({ "ok": true, "kernel": kernel, "tolerated": tolerated, "not_compared": agreement.open, "warning": warning })
        }
        Ok(Outcome { kernel, seed, verdict: Verdict::Fault(finding) }) => {
            let culprit = match finding.culprit {
                Culprit::Kernel | Culprit::KernelsPromise => "kernel",
                Culprit::Compiler => "compiler",
                Culprit::Assembler => "assembler",
            };
            let difference = finding.difference.as_ref().map(|it| {
                let store = it.store.map(|store| json!({ "block": store.block, "thread": store.thread, "ptx": position(store.span, sources) }));
                json!({ "argument": it.position, "element": it.index, "expected": it.expected, "found": it.found, "elements": it.count, "store": store })
            });
            let fault = described(&finding.diagnostic);
            json!({ "ok": false, "kernel": kernel, "seed": seed, "culprit": culprit, "pass": finding.pass, "difference": difference, "fault": fault })
        }
    }
}
