//! The CPU machine as a device.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::Arc;

use warpsmith_base::Source;
use warpsmith_device::{
    Architecture, Detached, Device, Error, ErrorKind, Launch, Memory, Module, Modules, Observer, Result, Store, Watch,
};
use warpsmith_machine as machine;
use warpsmith_ptx::Gpu;

pub struct Cpu {
    memory: Memory,
    modules: Modules<Arc<machine::Module>>,
    threads: Option<NonZero<usize>>,
    gpu: Option<&'static Gpu>,
}

impl Cpu {
    /// A device that uses at most `threads` of the host's threads; by default, as many as it has cores.
    pub fn new(threads: Option<NonZero<usize>>) -> Cpu {
        Cpu { memory: Memory::default(), modules: Modules::default(), threads, gpu: None }
    }

    /// Gives it the limits and the arithmetic of a GPU. With none, each module gets those that its `.target` names.
    #[must_use]
    pub fn claiming(self, gpu: Option<&'static Gpu>) -> Cpu {
        Cpu { gpu, ..self }
    }

    /// For what only this device can do, such as mapping the host's own memory.
    pub fn memory(&mut self) -> &mut Memory {
        &mut self.memory
    }

    /// The machine's own form of a module that this device loaded.
    pub fn loaded(&self, module: &Module) -> Result<&machine::Module> {
        self.modules.get(module).map(Arc::as_ref)
    }
}

impl Device for Cpu {
    fn name(&self) -> &str {
        "the CPU machine"
    }

    fn architecture(&self) -> Option<Architecture> {
        None
    }

    fn load(&mut self, ptx: Source<'_>) -> Result<Module> {
        let syntax = warpsmith_ptx::parse(ptx).map_err(Error::code)?;
        let gpu = self.gpu.unwrap_or(Gpu::at_least(syntax.sm()));
        let module = machine::Module::load_on(gpu, syntax, &mut self.memory)?;
        let kernels = module.kernels().cloned().collect();
        Ok(self.modules.add(Arc::new(module), kernels))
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
        if module.check_launch(kernel, &launch)?.uses_heap {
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
