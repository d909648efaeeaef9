//! A set of modules, and what the latest compilation made of them.

use warpsmith_base::{Diagnostic, Sources};
use warpsmith_compiler::{Inputs, Options};
use warpsmith_ir::{FunctionInfo, Inlining, Module, SymbolKind};

use super::{Result, Status, options};
use crate::lto_ir;

#[derive(Default)]
pub struct Program {
    sources: Sources,
    inputs: Inputs,
    /// Clients verify and then compile, and this spares the second reading.
    verified: Option<Module>,
    pub result: Vec<u8>,
    pub log: String,
}

#[derive(Clone, Copy)]
pub enum Role {
    Module,
    /// Only what the modules need is taken from it.
    Library,
}

impl Program {
    pub fn add(&mut self, name: &str, bytes: &[u8], role: Role) -> Result {
        let added = self.sources.add(name, bytes).map(|source| source.id);
        let id = added.map_err(|fault| self.fail(Status::InvalidInput, &fault))?;
        match role {
            Role::Module => {
                self.inputs.modules.push(id);
                self.verified = None;
            }
            Role::Library => self.inputs.libraries.push(id),
        }
        Ok(())
    }

    pub fn verify(&mut self, words: &[String]) -> Result {
        self.start(words)?;
        self.verified = Some(self.read(Status::InvalidIr)?);
        Ok(())
    }

    pub fn compile(&mut self, words: &[String]) -> Result {
        self.result.clear();
        let options = self.start(words)?;
        let mut module = self.verified.take().map_or_else(|| self.read(Status::Compilation), Ok)?;
        self.override_noinline(&mut module);
        let notes = words.iter().any(|word| word == options::GEN_LTO).then(|| lto_ir::notes(&module));
        let compiled =
            warpsmith_compiler::compile_nvidia_module(&mut self.sources, module, &self.inputs.libraries, &options);
        let ptx = compiled.map_err(|fault| self.fail(Status::Compilation, &fault))?.bytes;
        self.result = match notes {
            Some(notes) => lto_ir::wrap(&[&ptx, notes.as_bytes()].concat()),
            None => ptx,
        };
        Ok(())
    }

    /// libNVVM does so for kernels, with a warning that clients look for.
    fn override_noinline(&mut self, module: &mut Module) {
        for symbol in module.context.symbols.values_mut() {
            if let SymbolKind::Function(info @ FunctionInfo { is_kernel: true, inlining: Inlining::Never, .. }) =
                &mut symbol.kind
            {
                info.inlining = Inlining::Unspecified;
                self.log += &format!("warning: overriding noinline attribute of the kernel `{}`\n", symbol.name);
            }
        }
    }

    fn start(&mut self, words: &[String]) -> Result<Options> {
        self.log.clear();
        if self.inputs.modules.is_empty() {
            let fault = Diagnostic::new("the program has no module that was added whole");
            return Err(self.fail(Status::NoModuleInProgram, &fault));
        }
        options::parse(words).map_err(|fault| self.fail(Status::InvalidOption, &fault))
    }

    /// A module that names no version is taken as it is, since the readers know every LLVM from 7 on.
    fn read(&mut self, failure: Status) -> Result<Module> {
        let module = warpsmith_compiler::read_modules(&mut self.sources, &self.inputs.modules, None);
        let module = module.map_err(|fault| self.fail(failure, &fault))?;
        let Some([major, minor]) = module.context.nvvm_ir_versions.iter().find(|[major, _]| *major != 2) else {
            return Ok(module);
        };
        let fault = Diagnostic::new(format!("IR version {major}.{minor} is incompatible with the current one, 2.0"));
        Err(self.fail(Status::IrVersionMismatch, &fault))
    }

    fn fail(&mut self, status: Status, fault: &Diagnostic) -> Status {
        self.log = fault.render(&self.sources) + "\n";
        status
    }
}
