//! The loaded modules and their functions. A library is a module that belongs to no context.

use std::sync::Arc;

use warpsmith_base::{Handle, Handles, Sources, demangle};
use warpsmith_device::{Memory, Watch};
use warpsmith_ptx::{Gpu, estimate_registers};

use crate::error::{Error, LoadError, Result};
use crate::function::Function;
use crate::ids::{ContextId, FunctionId, ModuleId};

pub struct Module {
    /// A library has none.
    pub context: Option<ContextId>,
    /// In the order of its kernels.
    pub functions: Vec<FunctionId>,
    pub(crate) code: Arc<Code>,
}

/// What a running kernel needs of its module.
pub(crate) struct Code {
    pub machine: warpsmith_machine::Module,
    /// The PTX, which reports quote.
    pub sources: Sources,
}

impl Code {
    /// Loads the last of `sources`, and refuses it if any of its kernels is faulty.
    pub fn load(gpu: &'static Gpu, sources: Sources, memory: &mut Memory, watch: Watch) -> Result<Code, LoadError> {
        let failure = |error| LoadError::of_machine(error, &sources);
        let ptx = sources.iter().next_back().expect("an image has been read");
        let syntax = warpsmith_ptx::parse(ptx).map_err(|fault| LoadError::invalid_ptx(&fault, &sources))?;
        let machine = warpsmith_machine::Module::load_on(gpu, syntax, memory).map_err(failure)?;
        match machine.verify(watch) {
            Ok(()) => Ok(Code { machine, sources }),
            Err(error) => machine.unload(memory).and(Err(error)).map_err(failure),
        }
    }

    /// Words what went wrong in a launch.
    pub fn describe(&self, kernel: &str, error: &warpsmith_device::Error) -> String {
        format!("in kernel `{}`:\n{}", demangle(kernel), error.diagnostic.render(&self.sources))
    }
}

pub struct Modules {
    all: Handles<Module, ModuleId>,
    functions: Handles<Function, FunctionId>,
}

impl Modules {
    pub(crate) fn new() -> Modules {
        Modules { all: Handles::new(), functions: Handles::new() }
    }

    pub(crate) fn add(&mut self, gpu: &'static Gpu, context: Option<ContextId>, code: Code) -> ModuleId {
        let id = Handle::fresh().into();
        let functions = Function::all_of(gpu, id, code.machine.syntax());
        let functions = functions.into_iter().map(|function| self.functions.add(function)).collect();
        self.all.insert(id, Module { context, functions, code: Arc::new(code) });
        id
    }

    pub(crate) fn remove(&mut self, id: ModuleId) -> Result<Module> {
        let module = self.all.remove(&id).ok_or(Error::InvalidHandle)?;
        module.functions.iter().for_each(|function| _ = self.functions.remove(function));
        Ok(module)
    }

    pub(crate) fn owned_by(&self, context: ContextId) -> Vec<ModuleId> {
        self.all.iter().filter(|(_, module)| module.context == Some(context)).map(|(id, _)| *id).collect()
    }

    pub(crate) fn libraries(&self) -> impl Iterator<Item = &Module> {
        self.all.values().filter(|module| module.context.is_none())
    }

    pub fn get(&self, id: ModuleId) -> Result<&Module> {
        self.all.get(&id).ok_or(Error::InvalidHandle)
    }

    pub fn function(&self, id: FunctionId) -> Result<&Function> {
        self.functions.get(&id).ok_or(Error::InvalidHandle)
    }

    /// The machine allocates none, so this is an estimate, and it never limits the occupancy or refuses a launch.
    pub fn registers(&mut self, id: FunctionId) -> Result<u32> {
        let function = self.functions.get_mut(&id).ok_or(Error::InvalidHandle)?;
        let syntax = self.all.get(&function.module).ok_or(Error::InvalidHandle)?.code.machine.syntax();
        if function.registers.is_none() {
            let kernel = syntax.kernels().find(|kernel| syntax[kernel.name].as_bytes() == function.name.as_bytes());
            function.registers = kernel.map(|kernel| estimate_registers(syntax, kernel));
        }
        function.registers.ok_or(Error::InvalidHandle)
    }

    pub fn function_mut(&mut self, id: FunctionId) -> Result<&mut Function> {
        self.functions.get_mut(&id).ok_or(Error::InvalidHandle)
    }
}

impl Module {
    pub fn function_named(&self, name: &[u8]) -> Result<FunctionId> {
        let index = self.code.machine.kernels().position(|kernel| kernel.name.as_bytes() == name);
        index.map(|index| self.functions[index]).ok_or(Error::NotFound)
    }
}
