//! Times our PTX for a kernel beside LLVM's.

use std::time::{Duration, Instant};

use anyhow::Result;
use warpsmith_runtime::{Device, Launch};

use super::launches::{Compiler, Problem, Program, Recipe};

const EMPTY: &str = ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry empty() { ret; }\n";
/// The scale grows until a launch takes this long, or the buffers would be larger than `MOST_BYTES`.
const LONG_ENOUGH: Duration = Duration::from_millis(1);
const MOST_BYTES: usize = 256 << 20;
const ROUNDS: u32 = 15;
/// A kernel that takes fewer empty launches' time than this would mostly show noise.
const FEWEST_LAUNCHES: u32 = 3;

/// Prints a line for the kernel. Gives our time as a multiple of LLVM's, if it is long enough to tell.
pub fn kernel(recipe: &Recipe, device: &mut dyn Device) -> Result<Option<f64>> {
    let race = Race {
        ours: recipe.load(Compiler::Ours, device)?,
        llvm: recipe.load(Compiler::Llvm, device)?,
        empty: Program::load("empty", "empty.ptx", EMPTY, device)?,
    };
    let mut scale = 1;
    let mut problem = recipe.at_scale(scale)?;
    let is_small = |problem: &Problem| 2 * problem.buffers.iter().map(|it| it.bytes.len()).sum::<usize>() <= MOST_BYTES;
    // A kernel's first launch also loads it, so the least of two counts.
    while is_small(&problem) && recipe.can_grow_to(2 * scale)? && race.run(&problem, 2, device)?.is_short() {
        scale *= 2;
        problem = recipe.at_scale(scale)?;
    }
    let times = race.run(&problem, ROUNDS, device)?;
    [race.ours, race.llvm, race.empty].into_iter().try_for_each(|program| program.unload(device))?;
    let [ours, llvm] = [times.ours, times.llvm].map(|time| 1e6 * time.saturating_sub(times.empty).as_secs_f64());
    let ratio = (times.ours.min(times.llvm) >= FEWEST_LAUNCHES * times.empty).then_some(ours / llvm);
    let shown = ratio.map_or("too short".to_owned(), |ratio| format!("{ratio:.3}"));
    println!("{:18} {scale:>10} {ours:>12.1} {llvm:>12.1} {shown:>12}", recipe.name);
    Ok(ratio)
}

struct Race {
    ours: Program,
    llvm: Program,
    empty: Program,
}

/// The least of each, from the launch until the device is idle.
struct Times {
    ours: Duration,
    llvm: Duration,
    empty: Duration,
}

impl Times {
    fn is_short(&self) -> bool {
        self.ours.max(self.llvm) < LONG_ENOUGH
    }
}

impl Race {
    /// The two take turns, so that a change in the clock rate falls on both.
    fn run(&self, problem: &Problem, rounds: u32, device: &mut dyn Device) -> Result<Times> {
        let originals = problem.place(device)?;
        let working = problem.place(device)?;
        let launch = problem.launch_on(&working);
        let mut least = Times { ours: Duration::MAX, llvm: Duration::MAX, empty: Duration::MAX };
        for _ in 0..rounds {
            for (program, time) in [(&self.ours, &mut least.ours), (&self.llvm, &mut least.llvm)] {
                for ((buffer, &to), &from) in problem.buffers.iter().zip(&working).zip(&originals) {
                    device.copy(to, from, buffer.bytes.len())?;
                }
                // A GPU may still be copying, and the first of these waits for that.
                for _ in 0..2 {
                    least.empty = least.empty.min(timed(&self.empty, &Launch::default(), device)?);
                }
                *time = timed(program, &launch, device)?.min(*time);
            }
        }
        originals.into_iter().chain(working).try_for_each(|address| device.free(address))?;
        Ok(least)
    }
}

fn timed(program: &Program, launch: &Launch, device: &mut dyn Device) -> Result<Duration> {
    let start = Instant::now();
    program.launch(launch, device).map(|()| start.elapsed())
}
