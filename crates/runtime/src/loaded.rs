//! A module on either machine.

use std::num::NonZero;

use warpsmith_device::{Kernel, Launch, Memory, Observer, Result};

pub trait Loaded: Send + Sync {
    fn kernels(&self) -> Vec<Kernel>;

    /// Its address and its size.
    fn variable(&self, name: &str) -> Option<(u64, u64)>;

    /// Fails where the launch would be refused.
    fn uses_heap(&self, kernel: &str, launch: &Launch) -> Result<bool>;

    fn launch(
        &self,
        memory: &mut Memory,
        kernel: &str,
        launch: &Launch,
        threads: Option<NonZero<usize>>,
        observer: &dyn Observer,
    ) -> Result<()>;

    fn unload(&self, memory: &mut Memory) -> Result<()>;
}

impl Loaded for warpsmith_machine::Module {
    fn kernels(&self) -> Vec<Kernel> {
        self.kernels().cloned().collect()
    }

    fn variable(&self, name: &str) -> Option<(u64, u64)> {
        self.variable(name)
    }

    fn uses_heap(&self, kernel: &str, launch: &Launch) -> Result<bool> {
        Ok(self.check_launch(kernel, launch)?.uses_heap)
    }

    fn launch(
        &self,
        memory: &mut Memory,
        kernel: &str,
        launch: &Launch,
        threads: Option<NonZero<usize>>,
        observer: &dyn Observer,
    ) -> Result<()> {
        self.launch(memory, kernel, launch, threads, observer)
    }

    fn unload(&self, memory: &mut Memory) -> Result<()> {
        self.unload(memory)
    }
}

impl Loaded for warpsmith_amd_machine::Module {
    fn kernels(&self) -> Vec<Kernel> {
        self.kernels().cloned().collect()
    }

    fn variable(&self, name: &str) -> Option<(u64, u64)> {
        self.variable(name)
    }

    fn uses_heap(&self, kernel: &str, launch: &Launch) -> Result<bool> {
        self.check_launch(kernel, launch).map(|()| false)
    }

    fn launch(
        &self,
        memory: &mut Memory,
        kernel: &str,
        launch: &Launch,
        threads: Option<NonZero<usize>>,
        observer: &dyn Observer,
    ) -> Result<()> {
        self.launch(memory, kernel, launch, threads, observer)
    }

    fn unload(&self, memory: &mut Memory) -> Result<()> {
        self.unload(memory)
    }
}
