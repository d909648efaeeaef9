//! The loaded modules and their functions. A library is a module that belongs to no context.

use warpsmith_base::{Handle, Handles, Sources};

use crate::error::{Error, Result};
use crate::function::Function;
use crate::ids::{ContextId, FunctionId, ModuleId};

pub struct Module {
    /// A library has none.
    pub context: Option<ContextId>,
    /// In the order of its kernels.
    pub functions: Vec<FunctionId>,
    pub(crate) loaded: warpsmith_device::Module,
    /// The PTX, which reports quote.
    pub(crate) sources: Sources,
}

pub struct Modules {
    all: Handles<Module, ModuleId>,
    functions: Handles<Function, FunctionId>,
}

impl Modules {
    pub(crate) fn new() -> Modules {
        Modules { all: Handles::new(), functions: Handles::new() }
    }

    /// `describe` gives the functions, which have to know their module's id.
    pub(crate) fn add(
        &mut self,
        context: Option<ContextId>,
        loaded: warpsmith_device::Module,
        sources: Sources,
        describe: impl FnOnce(ModuleId, &warpsmith_device::Module) -> Vec<Function>,
    ) -> ModuleId {
        let id = Handle::fresh().into();
        let functions = describe(id, &loaded).into_iter().map(|function| self.functions.add(function)).collect();
        self.all.insert(id, Module { context, functions, loaded, sources });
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

    pub fn get(&self, id: ModuleId) -> Result<&Module> {
        self.all.get(&id).ok_or(Error::InvalidHandle)
    }

    pub fn function(&self, id: FunctionId) -> Result<&Function> {
        self.functions.get(&id).ok_or(Error::InvalidHandle)
    }

    pub fn function_mut(&mut self, id: FunctionId) -> Result<&mut Function> {
        self.functions.get_mut(&id).ok_or(Error::InvalidHandle)
    }
}

impl Module {
    pub fn function_named(&self, name: &[u8]) -> Result<FunctionId> {
        let index = self.loaded.kernels().iter().position(|kernel| kernel.name.as_bytes() == name);
        index.map(|index| self.functions[index]).ok_or(Error::NotFound)
    }
}
