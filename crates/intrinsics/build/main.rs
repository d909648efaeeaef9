//! Expands `table/*.txt` into statics that hold only integers, so that the table costs nothing until it is read.
#![allow(clippy::print_stdout)]

mod emit;
mod product;
mod row;

use std::path::Path;
use std::{env, fs};

use emit::Table;
use row::Row;

/// Where two rows of one name both fit a call, the earlier one wins.
const FILES: &str = "convert arithmetic registers warp synchronise mbarrier memory copy wmma mma tcgen05 texture older";

/// Hands each line of a file's expansion to `take`. A fault is reported at the line that it came from.
fn read(name: &str, mut take: impl FnMut(&[&str]) -> Result<(), String>) -> Result<(), String> {
    let path = format!("table/{name}.txt");
    let text = fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    product::expand(&text, &mut take).map_err(|(line, error)| format!("{path}:{line}: {error}"))
}

fn main() -> Result<(), String> {
    println!("cargo::rerun-if-changed=table");
    let mut table = Table::default();
    for name in FILES.split(' ') {
        read(name, |fields| table.add_row(&Row::parse(fields)?))?;
    }
    read("inline", |fields| table.add_rule(fields))?;
    let out = env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?;
    fs::write(Path::new(&out).join("table.rs"), table.into_rust()).map_err(|error| error.to_string())
}
