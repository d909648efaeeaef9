//! Assembling and disassembling AMD code.

use std::fs;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use warpsmith::amd::{self, Assembler, Selection};
use warpsmith::{Error, ErrorKind, Input};

use crate::compile::Text;
use crate::error::Result;
use crate::job;

#[pyfunction]
pub fn assemble(
    py: Python<'_>,
    source: Text,
    arch: Option<&str>,
    wave64: bool,
    code_object_version: u8,
    shared: bool,
    include: Vec<PathBuf>,
) -> Result<Vec<u8>> {
    let assembler = (arch.map(str::parse).transpose()?.into_iter().fold(Assembler::new(), Assembler::target))
        .wave64(wave64)
        .code_object_version(code_object_version)
        .shared(shared)
        .on_include(move |name, includer| included(name, includer, &include));
    job::run(py, move |job| Ok(assembler.on_notice(job.listener()).assemble_input(source.into())?))
}

fn included(name: &str, includer: &str, folders: &[PathBuf]) -> warpsmith::Result<Input> {
    let near = Path::new(includer).parent().into_iter().chain([Path::new(".")]);
    let mut paths = near.chain(folders.iter().map(PathBuf::as_path)).map(|folder| folder.join(name));
    let path = paths.find(|path| path.is_file()).unwrap_or(name.into());
    let cannot_read = |error| Error::new(ErrorKind::Io, format!("cannot read `{name}`: {error}"));
    Ok(Input::new(path.to_string_lossy(), fs::read(&path).map_err(cannot_read)?))
}

#[pyfunction]
pub fn disassemble(
    py: Python<'_>,
    file: Text,
    arch: Option<&str>,
    symbol: Option<String>,
    index: Option<usize>,
) -> Result<String> {
    let mut selection = Selection::default();
    selection.target = arch.map(str::parse).transpose()?;
    selection.symbol = symbol;
    selection.object = index;
    job::run(py, move |_| Ok(amd::disassemble_part(&file.into(), &selection)?))
}

#[pyfunction]
pub fn disassemble_raw(py: Python<'_>, code: Vec<u8>, arch: &str, wave64: bool) -> Result<String> {
    let target = arch.parse()?;
    job::run(py, move |_| Ok(amd::disassemble_raw(&code, target, wave64)))
}
