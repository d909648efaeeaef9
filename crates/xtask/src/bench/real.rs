//! The compiler beside LLVM 22, on whole files of other projects: ggml's CUDA back end, and CUTLASS.

use std::fs;

use anyhow::Result;

use super::kernels::{CLANG, start_up, with_opt_and_llc};
use super::{Headline, Workshop, inputs};
use crate::measure::output;

/// `.ci/install-tools --sources` puts their sources beside the toolkit.
pub const GGML: &str = "cuda/../sources/ggml";
pub const CUTLASS: &str = "cuda/../sources/cutlass";
const CUBLAS: &str = "cuda/../sources/cublas";

/// A name for each, and its place under `src/ggml-cuda`.
const GGML_FILES: [(&str, &str); 8] = [
    ("ggml_convert", "convert.cu"),
    ("ggml_cpy", "cpy.cu"),
    ("ggml_norm", "norm.cu"),
    ("ggml_rope", "rope.cu"),
    ("ggml_ssm_scan", "ssm-scan.cu"),
    ("ggml_fattn_mma", "template-instances/fattn-mma-f16-instance-ncols1_8-ncols2_1.cu"),
    ("ggml_fattn_vec", "template-instances/fattn-vec-instance-q4_0-q4_0.cu"),
    ("ggml_mmq", "template-instances/mmq-instance-q4_k.cu"),
];

/// The name of each, and the words that give it to a compiler.
pub fn files(workshop: &Workshop) -> Result<Vec<(String, String)>> {
    let ggml = format!("-I{GGML}/include -I{GGML}/src -I{CUBLAS} {GGML}/src/ggml-cuda");
    let mut files = GGML_FILES.map(|(name, path)| (name.to_owned(), format!("{ggml}/{path}"))).to_vec();
    for (name, path) in inputs("cutlass")? {
        fs::copy(path, workshop.folder.join(format!("{name}.cu")))?;
        // Unless it is told of a version of nvcc, CUTLASS puts a breakpoint in place of each `mma`.
        let words = format!("-I{CUTLASS} -D__CUDACC_VER_MAJOR__=12 -D__CUDACC_VER_MINOR__=9 {name}.cu");
        files.push((name, words));
    }
    Ok(files)
}

pub fn run(workshop: &Workshop) -> Result<Vec<Headline>> {
    let files = files(workshop)?;
    let mut races = Vec::new();
    for (name, words) in &files {
        output(workshop.folder, "clang-22", &format!("{CLANG} -c -DNDEBUG {words} -o real.bc"))?;
        // LLVM takes seconds for each, so one run of it is steady enough.
        races.push((name.as_str(), with_opt_and_llc(workshop, "real.bc", [5, 1])?));
    }
    Ok(vec![Headline::of("Real files to PTX", "opt and llc", &races, start_up(workshop)?)?])
}
