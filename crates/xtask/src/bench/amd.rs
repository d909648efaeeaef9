//! `as` and `dis`, beside llvm-mc and llvm-objdump.

use anyhow::Result;

use super::{Headline, Workshop};
use crate::measure::Cost;

/// It is read at run time, since a packaged crate cannot include another's file.
const RECORDED: &str = "crates/amdgpu/tests/sources/encodings.txt";
const INSTRUCTIONS: usize = 200_000;
const PROCESSORS: [&str; 2] = ["gfx950", "gfx1100"];

/// Our cost and the peer's, for each job.
struct Costs {
    assembling: [Cost; 2],
    disassembling: [Cost; 2],
}

pub fn run(workshop: &Workshop) -> Result<Vec<Headline>> {
    let mut assembling = Vec::new();
    let mut disassembling = Vec::new();
    for processor in PROCESSORS {
        let costs = measure(workshop, processor, &source(processor)?)?;
        assembling.push((processor, costs.assembling));
        disassembling.push((processor, costs.disassembling));
    }
    let start_up = measure(workshop, PROCESSORS[0], "s_endpgm\n")?;
    Ok(vec![
        Headline::of("AMD assembly", "llvm-mc", &assembling, start_up.assembling)?,
        Headline::of("AMD disassembly", "llvm-objdump", &disassembling, start_up.disassembling)?,
    ])
}

fn measure(workshop: &Workshop, processor: &str, source: &str) -> Result<Costs> {
    std::fs::write(workshop.folder.join("k.s"), source)?;
    let ours = workshop.ours(&format!("as k.s --arch {processor} -o ours.o"), 3)?;
    let words = format!("-triple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj k.s -o k.o");
    Ok(Costs {
        assembling: [ours, workshop.theirs("llvm-mc-22", &words, 2)?],
        disassembling: [workshop.ours("dis k.o", 3)?, workshop.theirs("llvm-objdump-22", "-d k.o", 2)?],
    })
}

/// The recorded instructions of every family, over and over. llvm-mc has no spelling for an unused field.
fn source(processor: &str) -> Result<String> {
    let recorded = std::fs::read_to_string(crate::root().join(RECORDED))?;
    let texts =
        recorded.lines().filter_map(|line| Some(line.strip_prefix(processor)?.strip_prefix(' ')?.split_once(' ')?.1));
    Ok(texts
        .filter(|text| !text.contains("=>") && !text.contains(" unused_"))
        .cycle()
        .take(INSTRUCTIONS)
        .flat_map(|text| [text, "\n"])
        .collect())
}
