//! How time and memory grow with the input, in the shapes that make compilers slow.

use std::fs;

use anyhow::Result;

use super::Workshop;
use super::shapes::SHAPES;
use crate::measure::Cost;

pub fn run(workshop: &Workshop) -> Result<()> {
    let cost = |name: &str, text: String, runs: u32| -> Result<Cost> {
        let file = format!("{}.ll", name.replace(' ', "-"));
        fs::write(workshop.folder.join(&file), text)?;
        workshop.ours(&format!("compile {file} -j 1 --arch sm_90 -o grown.ptx"), runs)
    };
    let idle = cost("idle", "define ptx_kernel void @k() {\n  ret void\n}\n".to_owned(), 10)?;
    println!("At ten times the size, net of start-up");
    println!("  {:34} {:>16} {:>8} {:>10} {:>8}", "", "ms", "growth", "MB", "growth");
    for (name, size, shape) in SHAPES {
        let [small, large] = [size / 10, size].map(|size| cost(&format!("{size} {name}"), shape(size), 5));
        let (small, large) = (small?, large?);
        let growth =
            |part: fn(Cost) -> f64| (part(large) - part(idle)) / (part(small) - part(idle)).max(part(idle) / 10.0);
        println!(
            "  {:34} {:>16} {:8.1} {:>10} {:8.1}",
            format!("{size} {name}"),
            format!("{:.1}/{:.1}", 1e3 * small.seconds, 1e3 * large.seconds),
            growth(|cost| cost.seconds),
            format!("{:.0}/{:.0}", small.megabytes, large.megabytes),
            growth(|cost| cost.megabytes),
        );
    }
    Ok(())
}
