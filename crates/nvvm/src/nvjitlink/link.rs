//! The inputs of a link, and its result. All of them are PTX within.

use std::borrow::Cow;

use warpsmith_base::{Diagnostic, Sources};
use warpsmith_fatbin::{Image, NoPtx, image_in_object, ptx_in};
use warpsmith_ffi::report;
use warpsmith_ptx::{Gpu, PtxTarget, check_defined, link_program, parse};

use super::calls;
use super::options::Options;
use super::status::{Result, Status};
use crate::lto_ir;

// `nvJitLinkInputType`
const CUBIN: u32 = 1;
const PTX: u32 = 2;
const LTO_IR: u32 = 3;
const FATBIN: u32 = 4;
const OBJECT: u32 = 5;
const LIBRARY: u32 = 6;
const ANY: u32 = 10;

#[derive(Default)]
pub struct Link {
    /// None if they were refused. Such a link serves only to read the log.
    options: Option<Options>,
    inputs: Sources,
    archive_names: Vec<String>,
    linked: Option<(Vec<u8>, PtxTarget)>,
    pub log: String,
}

impl Link {
    pub fn configure(&mut self, words: &[String]) -> Result {
        self.options = Some(Options::parse(words).map_err(|(status, why)| self.fail(status, &why))?);
        Ok(())
    }

    /// A faulty input is refused at once, and leaves the link as it was.
    pub fn add(&mut self, kind: u32, name: &str, bytes: &[u8]) -> Result {
        let options = self.options.as_ref().ok_or(Status::InvalidInput)?;
        let gpu = Gpu::of(options.arch);
        let is_lto_ir = bytes.starts_with(&lto_ir::MAGIC);
        let image = match kind {
            LIBRARY | ANY if bytes.starts_with(b"!<arch>\n") => {
                self.archive_names.push(name.to_owned());
                return Ok(());
            }
            LTO_IR | ANY if is_lto_ir && !options.takes_lto_ir => {
                return Err(self.fail(Status::LtoNotEnabled, &format!("{name} is LTO IR, which needs `-lto`")));
            }
            LTO_IR | ANY if is_lto_ir => {
                lto_ir::ptx_in(bytes).ok_or_else(|| self.lacks_ptx(name, "NVIDIA's LTO IR"))?
            }
            OBJECT | ANY => image_in_object(bytes),
            CUBIN | PTX | FATBIN if !is_lto_ir => bytes,
            _ => {
                return Err(self.fail(Status::IncorrectInputType, &format!("{name} is not of the type that was given")));
            }
        };
        let ptx = self.ptx_of(name, image, gpu)?;
        let text = ptx.split(|&byte| byte == 0).next().unwrap_or_default();
        self.check_input(name, text, gpu)?;
        self.inputs.add(name, text).map(drop).map_err(|fault| self.fail(Status::InvalidInput, fault.message()))
    }

    fn ptx_of<'a>(&mut self, name: &str, image: &'a [u8], gpu: &Gpu) -> Result<Cow<'a, [u8]>> {
        ptx_in(image, gpu.sm).map_err(|reason| match reason {
            NoPtx::OnlyMachineCode => self.lacks_ptx(name, "a GPU's machine code"),
            NoPtx::ForOtherGpus => self.fail(Status::ArchMismatch, &format!("{name} has no code for sm_{}", gpu.sm)),
            NoPtx::Damaged => self.fail(Status::InvalidInput, &format!("{name} is damaged")),
        })
    }

    fn check_input(&mut self, name: &str, text: &[u8], gpu: &Gpu) -> Result {
        let mut alone = Sources::default();
        let source = alone.add(name, text).map_err(|fault| self.fail(Status::InvalidInput, fault.message()))?;
        if !warpsmith_ptx::is_ptx(source) {
            return Err(self.fail(Status::UnrecognizedInput, &format!("{name} is no PTX, LTO IR, cubin or fatbin")));
        }
        let module = parse(source).map_err(|fault| self.quote(Status::PtxCompile, &fault, &alone))?;
        if !gpu.runs(module.sm(), module.variant()) {
            let why = format!("{name} is for {}, which sm_{} does not run", module.target_name(), gpu.sm);
            return Err(self.fail(Status::PtxCompile, &why));
        }
        Ok(())
    }

    pub fn complete(&mut self) -> Result {
        let options = self.options.as_ref().ok_or(Status::InvalidInput)?;
        let mut sources = self.inputs.clone();
        let linked = link_program(&mut sources, options.max_registers).and_then(|program| {
            let module = parse(program)?;
            if !options.is_relocatable {
                check_defined(&module)?;
            }
            let ptx = if options.inlines { calls::optimize(program, &module) } else { program.bytes.to_vec() };
            Ok((ptx, PtxTarget { arch: options.arch, version: module.version }))
        });
        self.linked = Some(linked.map_err(|fault| {
            let note = |name| format!("{name} is a static library, and those are not searched");
            let fault = self.archive_names.iter().map(note).fold(fault, Diagnostic::with_note);
            self.quote(Status::Internal, &fault, &sources)
        })?);
        Ok(())
    }

    pub fn ptx(&self) -> Result<Vec<u8>> {
        self.linked.as_ref().map(|(ptx, _)| warpsmith_ptx::terminated(ptx)).ok_or(Status::InvalidInput)
    }

    pub fn lto_ir(&self) -> Result<Vec<u8>> {
        self.ptx().map(|ptx| lto_ir::wrap(&ptx))
    }

    /// A fatbin with the PTX. A driver takes that wherever it takes a cubin.
    pub fn cubin(&self) -> Result<Vec<u8>> {
        let (ptx, target) = self.linked.clone().ok_or(Status::InvalidInput)?;
        Ok(warpsmith_fatbin::write(&[Image::Ptx(ptx, target)]))
    }

    /// This goes to standard error too, since the program would work with NVIDIA's library and few show the log.
    fn lacks_ptx(&mut self, name: &str, contents: &str) -> Status {
        let why = format!(
            "{name} holds {contents} but no PTX, and only PTX can be linked here\n\
             help: compile it under `warpsmith exec` too, past any cache, or link its PTX or its source"
        );
        report(&format!("error: {why}"));
        self.fail(Status::InvalidInput, &why)
    }

    pub fn fail(&mut self, status: Status, why: &str) -> Status {
        self.log += &format!("error: {why}\n");
        status
    }

    fn quote(&mut self, status: Status, fault: &Diagnostic, sources: &Sources) -> Status {
        self.log += &(fault.render(sources) + "\n");
        status
    }
}
