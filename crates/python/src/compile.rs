//! Inputs, and the compiler with its options.

use std::path::PathBuf;

use pyo3::prelude::*;
use warpsmith::{Emit, Input, OptLevel, SourceLanguage};

use crate::error::{Result, refusal};
use crate::job::{self, Job};
use crate::module::{Check, Device, Module};

/// `warpsmith._sources.Text`
#[derive(FromPyObject)]
pub struct Text {
    name: String,
    contents: Vec<u8>,
    path: Option<PathBuf>,
    language: Option<String>,
}

impl From<Text> for Input {
    fn from(Text { name, contents, path, language }: Text) -> Input {
        let language = match language.as_deref() {
            None => return Input::new(name, contents),
            Some("hip") => SourceLanguage::Hip,
            Some("cl") => SourceLanguage::OpenCl,
            Some(_) => SourceLanguage::Cuda,
        };
        match path {
            Some(path) => Input::source_from(language, path, contents),
            None => Input::source(language, name, contents),
        }
    }
}

#[pyclass(frozen, module = "warpsmith._native")]
pub struct Compiler(warpsmith::Compiler);

#[pymethods]
impl Compiler {
    #[new]
    #[pyo3(signature = (
        *, arch = None, wave64 = false, ptx = None, opt = 3, ftz = false, fp_contract = "on", sanitize = false,
        link = Vec::new(), include = Vec::new(), define = Vec::new(), std = None, strict_aliasing = true, clang = None,
    ))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        arch: Option<&str>,
        wave64: bool,
        ptx: Option<&str>,
        opt: usize,
        ftz: bool,
        fp_contract: &str,
        sanitize: bool,
        link: Vec<Text>,
        include: Vec<PathBuf>,
        define: Vec<String>,
        std: Option<&str>,
        strict_aliasing: bool,
        clang: Option<PathBuf>,
    ) -> Result<Compiler> {
        let level = [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3].get(opt).copied();
        let level = level.ok_or_else(|| refusal(format!("opt is {opt}, but it has to be from 0 to 3")))?;
        let mut compiler =
            warpsmith::Compiler::new().opt_level(level).flush_subnormals(ftz).sanitize(sanitize).wave64(wave64);
        compiler = match fp_contract {
            "on" => compiler,
            "off" | "fast" => compiler.fp_contract(fp_contract == "fast"),
            _ => {
                return Err(refusal(format!("fp_contract is `{fp_contract}`, but it has to be off, on or fast")).into());
            }
        };
        compiler = match arch {
            Some(name) if name.starts_with("gfx") => compiler.amd_target(name.parse()?),
            Some(name) => compiler.arch(name.parse()?),
            None => compiler,
        };
        compiler = ptx.map(str::parse).transpose()?.into_iter().fold(compiler, warpsmith::Compiler::ptx_version);
        compiler = link.iter().fold(compiler, |compiler, library| compiler.library(&library.name, &library.contents));
        compiler = include.into_iter().fold(compiler, warpsmith::Compiler::include_folder);
        compiler = define.iter().map(String::as_str).fold(compiler, warpsmith::Compiler::define);
        compiler = std.into_iter().fold(compiler, warpsmith::Compiler::cpp_standard).strict_aliasing(strict_aliasing);
        Ok(Compiler(clang.into_iter().fold(compiler, warpsmith::Compiler::clang)))
    }

    fn compile(&self, py: Python<'_>, inputs: Vec<Text>, emit: &str) -> Result<Vec<u8>> {
        let emit = match emit {
            "ptx" => Emit::Ptx,
            "cubin" => Emit::Cubin,
            "llvm" => Emit::LlvmIr,
            "hsaco" => Emit::Hsaco,
            "obj" => Emit::AmdObject,
            "asm" => Emit::AmdAssembly,
            _ => {
                return Err(
                    refusal(format!("emit is `{emit}`, but it has to be ptx, cubin, llvm, hsaco, obj or asm")).into()
                );
            }
        };
        self.run(py, move |compiler| compiler.compile_to(emit, inputs.into_iter().map(Input::from)))
    }

    fn load(&self, py: Python<'_>, device: &Device, input: Text) -> Result<Module> {
        let device = device.0.clone();
        self.run(py, move |compiler| compiler.load(&device, input.into()).map(|module| Module::new(device, module)))
    }

    fn check(&self, py: Python<'_>, device: &Device, input: Text, against: Option<Text>) -> Result<Check> {
        let device = device.0.clone();
        self.run(py, move |compiler| {
            let check = match against {
                Some(ptx) => warpsmith::Check::against(&compiler, &device, input.into(), ptx.into()),
                None => warpsmith::Check::new(&compiler, &device, input.into()),
            };
            check.map(|check| Check::new(device, check))
        })
    }
}

impl Compiler {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(warpsmith::Compiler) -> warpsmith::Result<T> + Send + 'static,
    ) -> Result<T> {
        let compiler = self.0.clone();
        job::run(py, move |job: &Job| Ok(work(compiler.on_notice(job.listener()))?))
    }
}
