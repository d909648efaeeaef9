//! One figure for a job: how many times as fast we are as a peer, once start-up is taken off both sides.

use anyhow::{Result, ensure};

use crate::measure::{Cost, geometric_mean};

/// An input counts if the peer takes at least this many times its start-up. Below that, the difference is mostly noise.
const LEAST_MULTIPLE_OF_START_UP: f64 = 1.5;
/// No net time counts as less than this, which is about what the clock resolves.
const LEAST_SECONDS: f64 = 1e-4;

/// A bar of the chart.
pub struct Headline {
    pub job: &'static str,
    pub peer: &'static str,
    pub ratio: f64,
}

impl Headline {
    /// Prints what each input took, and the geometric means. Each pair is our cost and the peer's, and `start_up` is
    /// that for an empty input.
    pub fn of(
        job: &'static str,
        peer: &'static str,
        races: &[(&str, [Cost; 2])],
        start_up: [Cost; 2],
    ) -> Result<Headline> {
        Headline::of_those_over(LEAST_MULTIPLE_OF_START_UP, job, peer, races, start_up)
    }

    /// The same, for the inputs on which the peer takes at least `multiple` times its start-up.
    pub fn of_those_over(
        multiple: f64,
        job: &'static str,
        peer: &'static str,
        races: &[(&str, [Cost; 2])],
        start_up: [Cost; 2],
    ) -> Result<Headline> {
        println!("{job}, beside {peer}");
        println!("  {:22} {:>18} {:>10} {:>14} {:>8}", "", "ours/theirs, ms", "MB", "times as fast", "net");
        let net =
            |costs: [Cost; 2]| (costs[1].seconds >= multiple * start_up[1].seconds).then(|| net_ratio(costs, start_up));
        print_row("start-up", start_up, None);
        races.iter().for_each(|&(name, costs)| print_row(name, costs, net(costs)));
        let ratios: Vec<f64> = races.iter().filter_map(|race| net(race.1)).collect();
        ensure!(!ratios.is_empty(), "no input keeps {peer} busy for much longer than an empty one");
        let mean = |side: usize| Cost {
            seconds: geometric_mean(races.iter().map(|race| race.1[side].seconds)),
            megabytes: geometric_mean(races.iter().map(|race| race.1[side].megabytes)),
        };
        let ratio = geometric_mean(ratios.iter().copied());
        print_row("geometric mean", [mean(0), mean(1)], Some(ratio));
        println!("  the net mean is over {} of {} inputs", ratios.len(), races.len());
        Ok(Headline { job, peer, ratio })
    }
}

fn net_ratio(costs: [Cost; 2], start_up: [Cost; 2]) -> f64 {
    let [ours, theirs] = [0, 1].map(|side| (costs[side].seconds - start_up[side].seconds).max(LEAST_SECONDS));
    theirs / ours
}

fn print_row(name: &str, [ours, theirs]: [Cost; 2], net: Option<f64>) {
    let times = format!("{:.1}/{:.1}", 1e3 * ours.seconds, 1e3 * theirs.seconds);
    let memory = format!("{:.0}/{:.0}", ours.megabytes, theirs.megabytes);
    let net = net.map_or("-".to_owned(), |net| format!("{net:.1}"));
    println!("  {name:22} {times:>18} {memory:>10} {:14.1} {net:>8}", theirs.seconds / ours.seconds);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn start_up_is_taken_off_both_sides_and_small_inputs_are_left_out() {
        let pair = |ours, theirs| [ours, theirs].map(|seconds| Cost { seconds, megabytes: 1.0 });
        let races = [("large", pair(3.0, 60.0)), ("small", pair(1.001, 41.0))];
        let headline = Headline::of("a job", "a peer", &races, pair(1.0, 40.0)).unwrap();
        assert!((headline.ratio - 10.0).abs() < 1e-9);
        assert!(Headline::of("a job", "a peer", &races[1..], pair(1.0, 40.0)).is_err());
    }
}
