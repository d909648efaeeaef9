//! `as` and `dis`, beside llvm-mc and llvm-objdump.

use anyhow::Result;

use super::{Headline, Workshop};

/// It is read at run time, since a packaged crate cannot include another's file.
const RECORDED: &str = "crates/amdgpu/tests/sources/encodings.txt";
const INSTRUCTIONS: usize = 200_000;

pub fn run(workshop: &Workshop) -> Result<Vec<Headline>> {
    let (mut assembling, mut disassembling) = (Vec::new(), Vec::new());
    for processor in ["gfx950", "gfx1100"] {
        std::fs::write(workshop.folder.join("k.s"), source(processor)?)?;
        let ours = workshop.ours(&format!("as k.s --arch {processor} -o ours.o"), 3)?;
        let words = format!("-triple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj k.s -o k.o");
        assembling.push((processor, [ours, workshop.theirs("llvm-mc-22", &words, 2)?]));
        disassembling
            .push((processor, [workshop.ours("dis k.o", 3)?, workshop.theirs("llvm-objdump-22", "-d k.o", 2)?]));
    }
    Ok(vec![
        Headline::of("AMD assembly", "llvm-mc", &assembling),
        Headline::of("AMD disassembly", "llvm-objdump", &disassembling),
    ])
}

/// The recorded instructions of every family, over and over.
fn source(processor: &str) -> Result<String> {
    let recorded = std::fs::read_to_string(crate::root().join(RECORDED))?;
    let texts =
        recorded.lines().filter_map(|line| Some(line.strip_prefix(processor)?.strip_prefix(' ')?.split_once(' ')?.1));
    Ok(texts.filter(|text| !text.contains("=>")).cycle().take(INSTRUCTIONS).flat_map(|text| [text, "\n"]).collect())
}
