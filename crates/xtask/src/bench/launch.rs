//! Measures what the driver adds to a launch, with `bench/launches.c`.

use std::fs;

use anyhow::{Context, Result};

use super::Workshop;
use crate::measure::output;

pub fn run(workshop: &Workshop) -> Result<()> {
    let Workshop { program, folder } = *workshop;
    fs::copy(crate::root().join("bench/launches.c"), folder.join("launches.c"))?;
    output(folder, program, "exec -- gcc -O2 -Icuda/include launches.c -lcuda -pthread -o launches")?;
    println!("an empty launch and its synchronisation, 100,000 times, beside a round trip to another thread");
    for (name, options) in [("plain", ""), ("sanitized", "--sanitize")] {
        let printed = output(folder, program, &format!("exec {options} -- ./launches"))?;
        let figures: Vec<f64> = printed.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        let [launch, round_trip, gained] = *figures.as_array().context("it prints three figures")?;
        let ratio = launch / round_trip;
        println!("{name:10} {launch:.1}/{round_trip:.1} µs, {ratio:.2} times as long; each leaves {gained:.1} bytes");
    }
    Ok(())
}
