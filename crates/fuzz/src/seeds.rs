//! Inputs to start from: the project's own test files.

use std::fs;
use std::path::Path;

use warpsmith_base::Sources;
use warpsmith_compiler::{Emit, Inputs, Options};

use crate::Reader;

impl Reader {
    pub fn seeds(self) -> Vec<Vec<u8>> {
        let compiled = |emit| modules("ll", "; ---\n", ";").into_iter().filter_map(move |text| compile(text, emit));
        match self {
            Reader::IrText => modules("ll", "; ---\n", ";"),
            Reader::Bitcode => files("bc").into_iter().chain(compiled(Emit::Bitcode)).collect(),
            Reader::Mlir => modules("mlir", "// -----\n", "//"),
            Reader::Ptx => modules("ptx", "// ---\n", "//").into_iter().chain(compiled(Emit::Ptx)).collect(),
            Reader::AmdSource => amd_sources(),
            Reader::AmdObject => amd_sources().into_iter().flat_map(amd_objects).collect(),
        }
    }
}

fn files(extension: &str) -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut paths = ["bench", "crates", "examples"].map(|folder| root.join(folder)).to_vec();
    let mut found = Vec::new();
    while let Some(path) = paths.pop() {
        paths.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        found.extend(Some(path).filter(|path| path.extension().is_some_and(|own| own == extension)));
    }
    found.sort();
    found.iter().filter_map(|path| fs::read(path).ok()).collect()
}

/// The parts of each file, without their comments.
fn modules(extension: &str, separator: &str, comment: &str) -> Vec<Vec<u8>> {
    let code = |part: &str| -> Vec<u8> {
        part.split_inclusive('\n').filter(|line| !line.trim_start().starts_with(comment)).flat_map(str::bytes).collect()
    };
    let parts = |file: Vec<u8>| String::from_utf8_lossy(&file).split(separator).map(code).collect::<Vec<_>>();
    files(extension).into_iter().flat_map(parts).collect()
}

fn compile(text: Vec<u8>, emit: Emit) -> Option<Vec<u8>> {
    let mut sources = Sources::default();
    let inputs = Inputs { modules: vec![sources.add("seed", text).ok()?.id], ..Inputs::default() };
    let options = Options { arch: "sm_90a".parse().ok(), level: 0, emit, ..Options::default() };
    Some(warpsmith_compiler::compile(&mut sources, &inputs, &options).ok()?.bytes)
}

/// Whole programs, and the recorded instructions a few at a time.
fn amd_sources() -> Vec<Vec<u8>> {
    let target = |processor: &str| format!(".amdgcn_target \"amdgcn-amd-amdhsa--{processor}\"\n").into_bytes();
    let programs = files("s").into_iter().map(|text| [target("gfx90a"), text].concat());
    // It is read now, since a packaged crate cannot include another's file.
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../amdgpu/tests/sources/encodings.txt");
    let recorded = fs::read_to_string(path).expect("the seeds are in the repository");
    let recorded = recorded.lines();
    let recorded = recorded.filter(|line| line.starts_with("gfx") && !line.contains("=>") && !line.contains("/64"));
    let recorded: Vec<Vec<&str>> = recorded.map(|line| line.splitn(3, ' ').collect()).collect();
    let runs = recorded.chunk_by(|a, b| a[0] == b[0]).flat_map(|run| run.chunks(6));
    let runs =
        runs.map(|run| run.iter().fold(target(run[0][0]), |text, row| [&text, row[2].as_bytes(), b"\n"].concat()));
    programs.chain(runs).collect()
}

fn amd_objects(text: Vec<u8>) -> Vec<Vec<u8>> {
    let mut sources = Sources::default();
    let object = sources.add("seed", text).map(drop).and_then(|()| crate::exercise::assemble(&mut sources));
    object.into_iter().flat_map(|object| [Some(object.write()), object.link().ok()]).flatten().collect()
}
