//! Gives each target in `fuzz/` its first inputs.

use std::fs;

use anyhow::Result;
use warpsmith_fuzz::Reader;

pub fn run() -> Result<()> {
    for reader in Reader::ALL {
        let folder = crate::root().join("fuzz/corpus").join(reader.name());
        let seeds = reader.seeds();
        fs::create_dir_all(&folder)?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(folder.join(format!("seed-{number}")), seed)?;
        }
        println!("fuzz/corpus/{}: {} seeds", reader.name(), seeds.len());
    }
    Ok(())
}
