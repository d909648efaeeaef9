//! The list of what is asked of the device, and the process that works through it.
//!
//! That process prints text for the report, and after each job a line that gives its [`Outcome`].

use std::fmt;

use anyhow::{Context, Result};
use warpsmith_ptx::{Gpu, PtxTarget};
use warpsmith_runtime::{Cpu, Cuda, Device};

use super::launches::{Compiler, Recipe};
use super::{compare, timing};
use crate::sweep::{self, Line};

pub enum Job {
    Sweep(Line<'static>),
    Compare(Recipe),
    Time(Recipe),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Differs,
    /// The device or its driver is too old for it.
    TooNew,
    Failed,
    NotReached,
}

pub struct Outcome {
    pub verdict: Verdict,
    /// A line's digest, or a kernel's ratio of times.
    pub value: Option<String>,
}

impl Job {
    /// Those of the folder that is the current one, whose name holds `only`.
    pub fn all(only: &str) -> Vec<Job> {
        let kernels = || Recipe::all().filter(|recipe| recipe.ptx_path(Compiler::Ours).exists());
        let all = sweep::lines().map(Job::Sweep).chain(kernels().map(Job::Compare)).chain(kernels().map(Job::Time));
        all.filter(|job| job.name().contains(only)).collect()
    }

    pub fn name(&self) -> &'static str {
        match self {
            Job::Sweep(line) => line.text,
            Job::Compare(recipe) | Job::Time(recipe) => recipe.name,
        }
    }

    fn run(&self, gpu: &mut dyn Device, target: PtxTarget) -> Result<Outcome> {
        let cpu = &mut Cpu::new(None).claiming(Some(Gpu::of(target.arch)));
        let verdict = |agrees: bool| if agrees { Verdict::Passed } else { Verdict::Differs };
        Ok(match self {
            Job::Sweep(line) => match sweep::ask_both(line, target, gpu, cpu)? {
                Some(answer) => Outcome { verdict: verdict(answer.is_acceptable), value: Some(answer.digest) },
                None => Verdict::TooNew.into(),
            },
            _ if target.arch.sm() < 80 => Verdict::TooNew.into(),
            Job::Compare(recipe) => verdict(compare::kernel(recipe, gpu, cpu)?).into(),
            Job::Time(recipe) => {
                let value = timing::kernel(recipe, gpu)?.map(|ratio| ratio.to_string());
                Outcome { verdict: Verdict::Passed, value }
            }
        })
    }
}

/// Do the packed folder's jobs, until one fails
#[derive(clap::Args)]
pub struct Worker {
    /// How many are done already
    done: usize,
    #[arg(long)]
    only: String,
}

impl Worker {
    pub fn run(self) -> Result<()> {
        let mut gpu = Cuda::open()?;
        let target = warpsmith_runtime::ptx_target(&gpu).context("the device has no architecture")?;
        for job in Job::all(&self.only).iter().skip(self.done) {
            match job.run(&mut gpu, target) {
                Ok(outcome) => println!("{outcome}"),
                Err(error) => {
                    println!("FAILED {}: {error:#}\n{}", job.name(), Outcome::from(Verdict::Failed));
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Verdict {
    pub const WORDS: [(Verdict, &str); 5] = [
        (Verdict::Passed, "passed"),
        (Verdict::Differs, "differed"),
        (Verdict::TooNew, "too new for the device"),
        (Verdict::Failed, "failed"),
        (Verdict::NotReached, "not reached in time"),
    ];
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        Outcome { verdict, value: None }
    }
}

impl Outcome {
    /// Reads a line that was printed, if it is an outcome.
    pub fn parse(line: &str) -> Option<Outcome> {
        let (word, value) = line.strip_prefix('@')?.split_once('=')?;
        let (verdict, _) = Verdict::WORDS.into_iter().find(|(_, known)| *known == word)?;
        Some(Outcome { verdict, value: (!value.is_empty()).then(|| value.to_owned()) })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}={}", Verdict::WORDS[self.verdict as usize].1, self.value.as_deref().unwrap_or_default())
    }
}
