//! `warpsmith check`: compares a kernel's IR with its PTX or AMD code.

use std::num::NonZero;
use std::path::PathBuf;

use serde_json::{Value, json};
use warpsmith::{Agreement, Difference, Emit, Error, Result, Tolerance, Verdict};
use warpsmith_base::demangle;

use super::error::refusal;
use super::run::argument::makes;
use super::run::driver_output::observed;
use super::run::invocation::{ARGUMENTS_HELP, DeviceKind, Invocation};
use super::run::json::{Recorder, position};
use super::{files, streams};

const EXAMPLES: &str = "\
Examples:
  warpsmith check copy.ll --block 32 iota:u32:64 zeros:u32:64
  warpsmith check copy.ll --against llc.ptx --block 32 iota:u32:64 zeros:u32:64
  warpsmith check copy.hip --arch gfx942 --block 32 iota:u32:64 zeros:u32:64
  warpsmith check saxpy.cu --trials 20 --block 128 i32:128 f32:2 random:f32:128 random:f32:128";

/// Find out whether a kernel's PTX or AMD code does what its IR says
///
/// FILE is anything that `compile` takes. Its unoptimised IR runs on the reference interpreter and the code on the CPU,
/// and every buffer is compared. Where they differ, it says whether the kernel or the compiler is at fault,
/// and where. With `--device cuda` the GPU's results are compared too. This tests the given inputs, and proves nothing
/// about others.
#[derive(clap::Args)]
#[command(after_help = format!("{ARGUMENTS_HELP}\n\n{EXAMPLES}"))]
pub struct Check {
    /// Check this PTX or AMD code object, from any compiler, in place of warpsmith's own
    #[arg(long, value_name = "OTHER")]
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
    /// What the code is called: PTX, or a code object.
    form: &'static str,
    seed: u32,
    verdict: Verdict,
}

impl Check {
    pub fn run(self) -> Result<()> {
        // What a kernel prints is no part of the verdict.
        let outcome = observed(self.invocation.device, &Recorder::default(), |_| self.check());
        if self.json {
            files::write(None, format!("{:#}\n", as_json(&outcome)).as_bytes())?;
        }
        let Outcome { kernel, form, seed, verdict } = outcome?;
        match verdict {
            Verdict::Fails(finding) if self.trials.get() == 1 => Err(finding.error),
            Verdict::Fails(finding) => Err(finding.error.with_help(format!("`--seed {seed}` repeats this trial"))),
            Verdict::Agrees(agreement) => {
                if let Some(warning) = agreement.warning().cloned() {
                    let luck = "the results agree, but only by luck; with --sanitize this is a fault";
                    streams::complain_of(&warning.with_help(luck));
                }
                if self.json { Ok(()) } else { files::write(None, self.summary(&kernel, form, &agreement).as_bytes()) }
            }
        }
    }

    fn check(&self) -> Result<Outcome> {
        let invocation = &self.invocation;
        if self.trials.get() > 1 && !invocation.arguments.iter().any(|word| makes(word, "random")) {
            return Err(refusal("--trials needs a `random:` buffer, or every trial is the same"));
        }
        let device = invocation.open_device()?;
        let input = invocation.settings.source.read(&invocation.file)?;
        let compiler = invocation.settings.compiler()?;
        let form = if compiler.loadable_form(&input) == Emit::Hsaco { "code object" } else { "PTX" };
        let check = match &self.against {
            Some(code) => warpsmith::Check::against(&compiler, &device, input, files::read(code)?)?,
            None => warpsmith::Check::new(&compiler, &device, input)?,
        };
        let entry = invocation.choose_kernel(check.kernels().count(), |name| check.kernel(name))?;
        let kernel = check.name_in_ir(&entry.name)?.to_owned();
        let mut arguments = invocation.parse_arguments(&entry)?;
        let mut all = Agreement::default();
        let mut seed = 0;
        for trial in 0..self.trials.get() {
            seed = arguments.refill(trial)?;
            let buffers = arguments.upload(&device)?;
            // A check holds several copies of each buffer, so one fewer lets larger ones fit.
            if trial + 1 == self.trials.get() {
                arguments.free_elements();
            }
            invocation.prepare_to_save(&buffers)?;
            let verdict = check.launch(&entry.name, &invocation.launch(&entry, &arguments, &buffers)?)?;
            if !matches!(&verdict, Verdict::Fails(finding) if !finding.has_results) {
                invocation.save(&arguments, &buffers)?;
            }
            match verdict {
                Verdict::Agrees(agreement) => all.include(agreement),
                verdict => return Ok(Outcome { kernel, form, seed, verdict }),
            }
        }
        Ok(Outcome { kernel, form, seed, verdict: Verdict::Agrees(all) })
    }

    fn summary(&self, kernel: &str, form: &str, agreement: &Agreement) -> String {
        let tolerances = agreement.tolerances();
        let exactly = if tolerances.is_empty() { " exactly" } else { "" };
        let devices = if self.invocation.device == DeviceKind::Cuda { ", on the CPU and on the GPU" } else { "" };
        let trials = if self.trials.get() > 1 { format!(", in {} trials", self.trials) } else { String::new() };
        let mut text = format!("`{}`: the {form} agrees{exactly} with the IR{devices}{trials}\n", demangle(kernel));
        let elements = |count: usize| if count == 1 { "1 element".to_owned() } else { format!("{count} elements") };
        for &Tolerance { argument, elements: count, largest, .. } in &tolerances {
            let count = elements(count);
            text += &format!("arg{argument}: a tolerance was needed for {count}, off by at most {largest:.2e}\n");
        }
        if !tolerances.is_empty() {
            text += &format!("the IR leaves that freedom through {}\n", agreement.freedom());
        }
        if agreement.not_compared() > 0 {
            text +=
                &format!("not compared: {} of padding, addresses and the like\n", elements(agreement.not_compared()));
        }
        text
    }
}

fn as_json(outcome: &Result<Outcome>) -> Value {
    match outcome {
        Err(error) => json!({ "ok": false, "culprit": null, "fault": error_json(error) }),
        Ok(Outcome { kernel, verdict: Verdict::Agrees(agreement), .. }) => {
            let tolerance =
                |it: Tolerance| json!({ "argument": it.argument, "elements": it.elements, "largest": it.largest });
            json!({
                "ok": true,
                "kernel": kernel,
                "tolerated": Value::from_iter(agreement.tolerances().into_iter().map(tolerance)),
                "not_compared": agreement.not_compared(),
                "warning": agreement.warning().map(error_json),
            })
        }
        Ok(Outcome { kernel, seed, verdict: Verdict::Fails(finding), .. }) => json!({
            "ok": false,
            "kernel": kernel,
            "seed": seed,
            "culprit": finding.culprit.to_string(),
            "pass": finding.pass,
            "difference": finding.difference.as_ref().map(difference_json),
            "fault": error_json(&finding.error),
        }),
    }
}

fn error_json(error: &Error) -> Value {
    json!({ "message": error.message(), "at": error.location().map(position), "report": error.report() })
}

fn difference_json(difference: &Difference) -> Value {
    let store = difference.store.as_ref();
    json!({
        "argument": difference.argument,
        "element": difference.element,
        "expected": difference.expected,
        "found": difference.found,
        "elements": difference.elements,
        "store": store.map(|it| json!({ "block": it.block, "thread": it.thread, "ptx": it.ptx.as_ref().map(position) })),
    })
}
