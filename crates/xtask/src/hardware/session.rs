//! What the packed folder's script runs: keeps the jobs going and the time, and writes the report and the digests.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use warpsmith_runtime::{Cuda, Device};

use super::jobs::{Job, Outcome, Verdict};
use crate::measure::geometric_mean;
use crate::sweep;

/// The file that says which commit was packed.
pub const COMMIT: &str = "commit.txt";
const REPORT: &str = "report.txt";
const DIGESTS: &str = "forms.txt";
const STAND_IN_DIGESTS: &str = "forms.not-a-gpu.txt";
const LONGEST_JOB: Duration = Duration::from_secs(60);

/// Hold Warpsmith to this machine's first GPU, and write report.txt
#[derive(clap::Args)]
pub struct Session {
    /// Do only the instructions and the kernels whose line or name holds this text
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Stop after this long, and report what is done
    #[arg(long, default_value_t = 570)]
    seconds: u64,
}

/// The report's parts, in the order of the jobs: a name, and what heads the part.
const PARTS: [(&str, &str); 3] = [
    ("Lines of the sweep", "Each instruction in which the CPU machine and the device differ is shown."),
    ("Kernels compared", "                    ours, CPU/device LLVM's, CPU/device  device, ours/LLVM"),
    ("Kernels timed", "                        scale     ours, us   LLVM's, us  ours/LLVM's"),
];

fn part_of(job: &Job) -> usize {
    match job {
        Job::Sweep(_) => 0,
        Job::Compare(_) => 1,
        Job::Time(_) => 2,
    }
}

/// Written as it goes, so that a run that is cut short leaves what it found.
struct Report(File);

impl Report {
    fn say(&mut self, text: &str) -> Result<()> {
        println!("{text}");
        writeln!(self.0, "{text}").with_context(|| format!("cannot write {REPORT}"))
    }
}

impl Session {
    pub fn run(self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(self.seconds);
        let jobs = Job::all(&self.only);
        ensure!(!jobs.is_empty(), "no instruction or kernel holds `{}`", self.only);
        let gpu = Cuda::open()?;
        let target = warpsmith_runtime::ptx_target(&gpu).context("the device has no architecture")?;
        let is_stand_in = gpu.name().contains("Warpsmith");
        let device = format!("{} ({})", gpu.name(), target.arch);
        // A GPU may be set to serve one process at a time.
        drop(gpu);
        let identity = match is_stand_in {
            true => format!("NOT A GPU: the answers and times are from {device}, Warpsmith's own libcuda."),
            false => format!("The device is {device}, whose driver takes PTX {}.", target.version),
        };
        let mut report = Report(File::create(REPORT).with_context(|| format!("cannot write {REPORT}"))?);
        report.say(&format!("{identity}\nWarpsmith is at commit {}.", fs::read_to_string(COMMIT)?.trim()))?;

        let outcomes = self.work_through(&jobs, deadline, &mut report)?;
        report.say(&format!("\n## Summary\n{identity}"))?;
        summarise(&jobs, &outcomes, &mut report)?;
        let digests = jobs.iter().zip(&outcomes).filter_map(|(job, outcome)| match job {
            Job::Sweep(line) => Some((line.text, outcome.value.as_deref()?)),
            _ => None,
        });
        let name = if is_stand_in { STAND_IN_DIGESTS } else { DIGESTS };
        match sweep::recorded(&device, target, digests) {
            Some(text) => {
                fs::write(name, text).with_context(|| format!("cannot write {name}"))?;
                report.say(&format!("The digests are in {name}."))?;
            }
            None => report.say("No digests are written: they need answers from sm_90 or later.")?,
        }
        let is_fine = |outcome: &&Outcome| matches!(outcome.verdict, Verdict::Passed | Verdict::TooNew);
        let faults = outcomes.len() - outcomes.iter().filter(is_fine).count();
        ensure!(faults == 0, "{faults} of {} jobs did not pass; see {REPORT}", jobs.len());
        ensure!(
            outcomes.iter().any(|outcome| outcome.verdict == Verdict::Passed),
            "the device can do none of the jobs"
        );
        Ok(())
    }

    fn work_through(&self, jobs: &[Job], deadline: Instant, report: &mut Report) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        let mut running = None;
        for (index, job) in jobs.iter().enumerate().take_while(|_| Instant::now() < deadline) {
            if index == 0 || part_of(&jobs[index - 1]) != part_of(job) {
                let (name, heading) = PARTS[part_of(job)];
                report.say(&format!("\n## {name}\n{heading}"))?;
            }
            let worker = running.take().map_or_else(|| Process::start(index, &self.only), Ok)?;
            let outcome = worker.outcome(job, deadline, report)?;
            running = (outcome.verdict != Verdict::Failed).then_some(worker);
            outcomes.push(outcome);
        }
        outcomes.resize_with(jobs.len(), || Verdict::NotReached.into());
        Ok(outcomes)
    }
}

fn summarise(jobs: &[Job], outcomes: &[Outcome], report: &mut Report) -> Result<()> {
    let of_part = |part: usize| jobs.iter().zip(outcomes).filter(move |(job, _)| part_of(job) == part).map(|it| it.1);
    for (part, (name, _)) in PARTS.into_iter().enumerate() {
        let counts = Verdict::WORDS.into_iter().filter_map(|(verdict, word)| {
            let count = of_part(part).filter(|outcome| outcome.verdict == verdict).count();
            (count > 0 || verdict == Verdict::Passed).then(|| format!("{count} {word}"))
        });
        report.say(&format!("{name}: {}.", counts.collect::<Vec<_>>().join(", ")))?;
    }
    let timed = jobs.iter().zip(outcomes).filter(|(job, _)| matches!(job, Job::Time(_)));
    let ratios: Vec<f64> = timed.filter_map(|(_, outcome)| outcome.value.as_ref()?.parse().ok()).collect();
    if ratios.is_empty() {
        return Ok(());
    }
    let count = ratios.len();
    report.say(&format!("Our PTX takes {:.3} of LLVM's time: the geometric mean of {count}.", geometric_mean(ratios)))
}

/// A worker, which is ended when this is dropped.
struct Process {
    child: Child,
    lines: Receiver<String>,
}

impl Process {
    fn start(done: usize, only: &str) -> Result<Process> {
        let (printed, output) = std::io::pipe()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["hardware-worker", &done.to_string(), &format!("--only={only}")]);
        let child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()?;
        let (sender, lines) = mpsc::channel();
        let mut printed = BufReader::new(printed).split(b'\n').map_while(Result::ok);
        std::thread::spawn(move || {
            printed.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Process { child, lines })
    }

    /// Copies what the worker prints to the report, until it has ended `job`.
    fn outcome(&self, job: &Job, deadline: Instant, report: &mut Report) -> Result<Outcome> {
        let limit = deadline.min(Instant::now() + LONGEST_JOB);
        let why = loop {
            match self.lines.recv_timeout(limit.saturating_duration_since(Instant::now())) {
                Ok(line) => match Outcome::parse(&line) {
                    Some(outcome) => return Ok(outcome),
                    None => report.say(&line)?,
                },
                Err(RecvTimeoutError::Timeout) if limit == deadline => return Ok(Verdict::NotReached.into()),
                Err(RecvTimeoutError::Timeout) => break format!("there is no answer after {LONGEST_JOB:?}"),
                Err(RecvTimeoutError::Disconnected) => break "its process has ended".to_owned(),
            }
        };
        report.say(&format!("FAILED {}: {why}", job.name())).map(|()| Verdict::Failed.into())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
