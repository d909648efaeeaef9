//! The fatbins, kernels and variables that a program's start-up code registers.
//!
//! Registering calls no driver. A fatbin is loaded when something in it is first used, as a library, which belongs to
//! no context and so outlasts `cudaDeviceReset`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use warpsmith_ffi_base::lock;

use crate::driver::fetch;
use crate::prelude::*;
use crate::{entry, export};

/// The host knows a kernel by the address of its stub, and a variable by that of its shadow.
static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { modules: BTreeMap::new(), kernels: BTreeMap::new(), variables: BTreeMap::new(), last_id: 0 });

/// What the start-up code keeps for a fatbin. It never looks inside.
type ModuleId = usize;

struct Registry {
    modules: BTreeMap<ModuleId, Module>,
    /// The linker merges the stubs of a template that several files instantiate, so a key may have several entries.
    kernels: BTreeMap<Pointer, Vec<Symbol>>,
    variables: BTreeMap<Pointer, Vec<Symbol>>,
    last_id: ModuleId,
}

struct Module {
    image: Pointer,
    /// A faulty image is remembered too, so that it is compiled and reported once.
    library: Option<Result<Handle>>,
    managed: Vec<Managed>,
}

#[derive(Clone, Copy)]
struct Symbol {
    module: ModuleId,
    /// The program's own string, which lasts as long as the module.
    name: Pointer,
    /// A kernel's handle, once it has been looked up.
    handle: Option<Handle>,
}

/// The host reaches a managed variable through a pointer, which is set when the module is loaded.
#[derive(Clone, Copy)]
struct Managed {
    pointer: Out<Pointer>,
    name: Pointer,
}

// SAFETY: the pointer is a static variable of the program's, and is written only under the registry's lock.
unsafe impl Send for Managed {}

impl Registry {
    fn library(&mut self, id: ModuleId) -> Result<Handle> {
        let module = self.modules.get_mut(&id).ok_or(Error::InvalidResourceHandle)?;
        if let Some(library) = module.library {
            return library;
        }
        let loaded = fetch(|out| call!(cuLibraryLoadData(out, module.image, NULL, NULL, 0u32, NULL, NULL, 0u32)));
        module.library = Some(loaded);
        let library = loaded?;
        for Managed { pointer, name } in module.managed.iter().copied() {
            call!(cuLibraryGetManaged(pointer, NULL, library, name))?;
            // `cudaMemcpyToSymbol` and its like are given the variable itself.
            let symbol = Symbol { module: id, name, handle: None };
            self.variables.entry(pointer.input().read()?).or_default().push(symbol);
        }
        Ok(library)
    }

    fn kernel(&mut self, stub: Pointer) -> Result<Option<Handle>> {
        let Some(symbol) = self.kernels.get(&stub).map(|symbols| symbols[0]) else { return Ok(None) };
        if symbol.handle.is_some() {
            return Ok(symbol.handle);
        }
        let library = self.library(symbol.module)?;
        let handle = fetch(|out| call!(cuLibraryGetKernel(out, library, symbol.name)))
            .map_err(Error::renaming(Error::SymbolNotFound, Error::InvalidDeviceFunction))?;
        self.kernels.entry(stub).and_modify(|symbols| symbols[0].handle = Some(handle));
        Ok(Some(handle))
    }

    fn remove(&mut self, id: ModuleId) -> Option<Module> {
        for table in [&mut self.kernels, &mut self.variables] {
            table.retain(|_, symbols| {
                symbols.retain(|symbol| symbol.module != id);
                !symbols.is_empty()
            });
        }
        self.modules.remove(&id)
    }
}

/// The driver's kernel for a stub. In place of a stub, a program may give a `cudaKernel_t`.
pub fn kernel(stub: Pointer) -> Result<Handle> {
    let registered = lock(&REGISTRY).kernel(stub)?;
    registered.map_or_else(|| function_of(stub).map(|_| stub), Ok)
}

/// The same, as a function of the thread's context.
pub fn function(stub: Pointer) -> Result<Handle> {
    function_of(kernel(stub)?)
}

/// The stub of a function that the driver names, or else the function itself.
pub fn stub_of(function: Handle) -> Pointer {
    let is_it = |symbols: &[Symbol]| symbols[0].handle.is_some_and(|kernel| function_of(kernel) == Ok(function));
    lock(&REGISTRY).kernels.iter().find(|(_, symbols)| is_it(symbols)).map_or(function, |(stub, _)| *stub)
}

fn function_of(kernel: Handle) -> Result<Handle> {
    fetch(|out| call!(cuKernelGetFunction(out, kernel))).map_err(|error| match error {
        Error::InvalidResourceHandle | Error::InvalidValue => Error::InvalidDeviceFunction,
        _ => error,
    })
}

/// The address and the size of a variable on the device.
pub fn variable(shadow: Pointer) -> Result<(Pointer, usize)> {
    let mut registry = lock(&REGISTRY);
    let symbol = registry.variables.get(&shadow).ok_or(Error::InvalidSymbol)?[0];
    let library = registry.library(symbol.module)?;
    drop(registry);
    let mut size = 0;
    let address = fetch(|out| call!(cuLibraryGetGlobal(out, &raw mut size, library, symbol.name)))
        .map_err(Error::renaming(Error::SymbolNotFound, Error::InvalidSymbol))?;
    Ok((address, size))
}

// Several of these take more arguments, which say nothing that the fatbin does not. A C function may ignore them.
export! {
    fn __cudaRegisterFatBinary(image: Pointer) -> ModuleId {
        let mut registry = lock(&REGISTRY);
        registry.last_id += 1;
        let id = registry.last_id;
        registry.modules.insert(id, Module { image, library: None, managed: Vec::new() });
        id
    }

    fn __cudaRegisterFatBinaryEnd(_module: ModuleId) {}

    /// It is called at `dlclose` and at exit, where nobody could be told of an error.
    fn __cudaUnregisterFatBinary(module: ModuleId) {
        let module = lock(&REGISTRY).remove(module);
        if let Some(Module { library: Some(Ok(library)), .. }) = module {
            let _ = call!(once cuLibraryUnload(library));
        }
    }

    fn __cudaRegisterFunction(module: ModuleId, stub: Pointer, _device_function: Pointer, name: Pointer) {
        lock(&REGISTRY).kernels.entry(stub).or_default().push(Symbol { module, name, handle: None });
    }

    fn __cudaRegisterVar(module: ModuleId, shadow: Pointer, _device_address: Pointer, name: Pointer) {
        lock(&REGISTRY).variables.entry(shadow).or_default().push(Symbol { module, name, handle: None });
    }

    fn __cudaRegisterManagedVar(module: ModuleId, pointer: Out<Pointer>, _device_address: Pointer, name: Pointer) {
        lock(&REGISTRY).modules.entry(module).and_modify(|module| module.managed.push(Managed { pointer, name }));
    }

    /// The host calls it before it first uses a managed variable.
    fn __cudaInitModule(module: ModuleId) -> bool {
        entry::run(|| lock(&REGISTRY).library(module).map(drop)).is_none()
    }
}

entry_points! {
    fn cudaGetKernel(out: Out<Handle>, stub: Pointer) {
        out.write(kernel(stub)?)
    }

    fn cudaGetFuncBySymbol(out: Out<Handle>, stub: Pointer) {
        out.write(function(stub)?)
    }

    fn cudaGetSymbolAddress(out: Out<Pointer>, shadow: Pointer) {
        out.write(variable(shadow)?.0)
    }

    fn cudaGetSymbolSize(out: Out<usize>, shadow: Pointer) {
        out.write(variable(shadow)?.1)
    }
}
