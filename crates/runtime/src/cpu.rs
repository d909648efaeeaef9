//! The machines for PTX and for AMD's code objects, as one device.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::Arc;

use warpsmith_amd_machine as amd_machine;
use warpsmith_base::Source;
use warpsmith_device::{
    Architecture, Detached, Device, Error, ErrorKind, Launch, Memory, Module, Modules, Observer, Result, Store, Watch,
};
use warpsmith_machine::{self as machine, Jit};
use warpsmith_ptx::Gpu;

use crate::loaded::Loaded;

type Loader = fn(Source<'_>, &mut Memory) -> Result<Arc<dyn Loaded>>;

pub struct Cpu {
    memory: Memory,
    modules: Modules<Arc<dyn Loaded>>,
    load_code_object: Option<Loader>,
    threads: Option<NonZero<usize>>,
    gpu: Option<&'static Gpu>,
    jit: Option<Jit>,
}

impl Cpu {
    /// A device that uses at most `threads` of the host's threads; by default, as many as it has cores.
    pub fn new(threads: Option<NonZero<usize>>) -> Cpu {
        Cpu { load_code_object: Some(load_code_object), ..Cpu::for_ptx(threads) }
    }

    /// One that takes only PTX, so that a library which needs no more is linked without the AMD machine.
    pub fn for_ptx(threads: Option<NonZero<usize>>) -> Cpu {
        Cpu {
            memory: Memory::default(),
            modules: Modules::default(),
            load_code_object: None,
            threads,
            gpu: None,
            jit: None,
        }
    }

    /// Gives it the limits and the arithmetic of a GPU. With none, each module gets those that its `.target` names.
    #[must_use]
    pub fn claiming(self, gpu: Option<&'static Gpu>) -> Cpu {
        Cpu { gpu, ..self }
    }

    /// Decides when PTX is translated to the host's code, whatever the environment says.
    #[must_use]
    pub fn with_jit(self, jit: Jit) -> Cpu {
        Cpu { jit: Some(jit), ..self }
    }

    /// For what only this device can do, such as mapping the host's own memory.
    pub fn memory(&mut self) -> &mut Memory {
        &mut self.memory
    }

    fn load_ptx(&mut self, code: Source<'_>) -> Result<Arc<dyn Loaded>> {
        let syntax = warpsmith_ptx::parse(code).map_err(Error::code)?;
        let gpu = self.gpu.unwrap_or(Gpu::at_least(syntax.sm()));
        let mut module = machine::Module::load_on(gpu, syntax, &mut self.memory)?;
        if let Some(jit) = self.jit {
            module.set_jit(jit);
        }
        Ok(Arc::new(module))
    }
}

fn load_code_object(code: Source<'_>, memory: &mut Memory) -> Result<Arc<dyn Loaded>> {
    Ok(Arc::new(amd_machine::Module::load(code, memory)?))
}

impl Device for Cpu {
    fn name(&self) -> &str {
        "the CPU machine"
    }

    fn architecture(&self) -> Option<Architecture> {
        None
    }

    fn load(&mut self, code: Source<'_>) -> Result<Module> {
        let module = match self.load_code_object.filter(|_| amd_machine::is_code_object(code.bytes)) {
            Some(load) => load(code, &mut self.memory)?,
            None => self.load_ptx(code)?,
        };
        let kernels = module.kernels();
        Ok(self.modules.add(module, kernels))
    }

    fn unload(&mut self, module: Module) -> Result<()> {
        self.modules.remove(&module)?.unload(&mut self.memory)
    }

    fn variable(&self, module: &Module, name: &str) -> Result<(u64, u64)> {
        let missing = || Error::new(ErrorKind::NotFound, format!("there is no global or constant variable `{name}`"));
        self.modules.get(module)?.variable(name).ok_or_else(missing)
    }

    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        self.memory.allocate(size, label)
    }

    fn allocate_uninitialised(&mut self, size: u64, label: &str) -> Result<u64> {
        self.memory.allocate_uninitialised(size, label)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        self.memory.free(address)
    }

    #[allow(unsafe_code)]
    unsafe fn map_host(&mut self, host: *mut u8, size: u64, label: &str) -> Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { self.memory.map_host(host, size, label) }.map(drop)
    }

    fn unmap_host(&mut self, address: u64) -> Result<()> {
        self.memory.free(address)
    }

    fn copy(&mut self, to: u64, from: u64, size: usize) -> Result<()> {
        self.memory.copy(to, from, size)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.memory.bytes_mut(address, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    fn read(&self, address: u64, size: usize) -> Result<Cow<'_, [u8]>> {
        self.memory.bytes(address, size).map(Cow::Borrowed)
    }

    fn launch(&mut self, module: &Module, kernel: &str, launch: &Launch, observer: &dyn Observer) -> Result<()> {
        self.modules.get(module)?.launch(&mut self.memory, kernel, launch, self.threads, observer)
    }

    #[allow(unsafe_code)]
    unsafe fn detach(&mut self, module: &Module, kernel: &str, launch: Launch) -> Result<Detached> {
        let module = Arc::clone(self.modules.get(module)?);
        if module.uses_heap(kernel, &launch)? {
            self.memory.provide_heap(launch.watch == Watch::Sanitize)?;
        }
        // SAFETY: with its heap made, a launch allocates nothing. The caller promises the rest.
        let mut memory = unsafe { self.memory.view() };
        let kernel = kernel.to_owned();
        let threads = self.threads;
        Ok(Box::new(move |observer| module.launch(&mut memory, &kernel, &launch, threads, observer)))
    }

    fn last_store(&self, address: u64) -> Option<Store> {
        self.memory.last_store(address)
    }
}
