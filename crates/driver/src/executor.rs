//! Does the work of commands on the machine, and reports what goes wrong there.

use warpsmith_base::{Sources, demangle};
use warpsmith_device::{Device, ErrorKind, HeapChoice, Launch};
use warpsmith_ptx::Gpu;
use warpsmith_runtime::Cpu;

use crate::address::{Address, Rows, is_host_address};
use crate::allocations::Allocations;
use crate::command::{Condition, Integer};
use crate::error::{Error, Fault, LoadError, Result, ensure};
use crate::modules::Module;
use crate::settings::{Reporter, Settings};

/// Two words for cooperative groups, and two for `grid_sync.ptx`.
const GRID_WORKSPACE_BYTES: u64 = 16;

pub(crate) struct Executor {
    /// Contexts share its one address space.
    pub cpu: Cpu,
    pub allocations: Allocations,
    pub settings: Settings,
    reporter: Box<dyn Reporter>,
}

/// Who has the bytes at one end of a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Machine,
    /// These are beyond any check.
    Host,
}

impl Executor {
    pub fn new(gpu: &'static Gpu, settings: Settings, reporter: Box<dyn Reporter>) -> Executor {
        Executor { cpu: Cpu::new(None).claiming(Some(gpu)), allocations: Allocations::default(), settings, reporter }
    }

    /// The error for a request that the machine refused. Whoever asked for checks is told why, too.
    pub fn refusal(&self, error: warpsmith_device::Error) -> Error {
        if self.settings.sanitizes {
            self.reporter.report(&format!("error: {error}"));
        }
        error.into()
    }

    /// Loads the last of `sources`, and refuses it if any of its kernels is faulty.
    pub fn load(&mut self, sources: &Sources) -> Result<warpsmith_device::Module, LoadError> {
        let failure = |error| LoadError::of_machine(error, sources);
        let ptx = sources.iter().next_back().expect("an image has been read");
        let loaded = self.cpu.load(ptx).map_err(failure)?;
        match self.cpu.loaded(&loaded).and_then(|module| module.verify(self.settings.launch().watch)) {
            Ok(()) => Ok(loaded),
            Err(error) => self.unload(loaded).and(Err(error)).map_err(failure),
        }
    }

    pub fn unload(&mut self, loaded: warpsmith_device::Module) -> warpsmith_runtime::Result<()> {
        self.cpu.unload(loaded)
    }

    /// Checks the bounds of all bytes that the machine has.
    fn locate(&mut self, address: Address, size: usize) -> Result<Holder> {
        let start = address.number();
        let Err(error) = self.cpu.memory().bytes(start, size) else { return Ok(Holder::Machine) };
        let may_be_on_host = matches!(address, Address::Unified(_)) && start != 0;
        let ends_on_host = is_host_address(start.saturating_add(size as u64));
        if may_be_on_host && ends_on_host && self.allocations.holding(start).is_none() {
            return Ok(Holder::Host);
        }
        if self.settings.sanitizes {
            self.reporter.note_finding();
        }
        Err(self.refusal(error))
    }

    #[allow(unsafe_code)]
    pub fn copy(&mut self, to: Address, from: Address, size: usize) -> Result {
        if size == 0 {
            return Ok(());
        }
        let to_holder = self.locate(to, size)?;
        let from_holder = self.locate(from, size)?;
        let [to, from] = [to, from].map(Address::number);
        let memory = self.cpu.memory();
        if to_holder == Holder::Machine && from_holder == Holder::Machine {
            return Ok(memory.copy(to, from, size)?);
        }
        let from = if from_holder == Holder::Host { from as *const u8 } else { memory.bytes(from, size)?.as_ptr() };
        let to = if to_holder == Holder::Host { to as *mut u8 } else { memory.bytes_mut(to, size)?.as_mut_ptr() };
        // SAFETY: each end is in the machine's memory, or is a `Unified`, whose maker vouches for it.
        unsafe { to.copy_from(from, size) };
        Ok(())
    }

    /// Nothing is copied unless all of it is in bounds.
    pub fn copy_box(&mut self, to: Rows, from: Rows, extent: [u64; 3]) -> Result {
        if extent.contains(&0) {
            return Ok(());
        }
        from.check_holds(extent)?;
        to.check_holds(extent)?;
        for rows in [from, to] {
            self.locate(rows.row(0, 0), rows.reach(extent)?)?;
        }
        let [width, height, depth] = extent;
        let mut rows = (0..depth).flat_map(|z| (0..height).map(move |y| (y, z)));
        rows.try_for_each(|(y, z)| self.copy(to.row(y, z), from.row(y, z), width as usize))
    }

    pub fn fill(&mut self, to: u64, element: Integer, pitch: u64, [count, height]: [u64; 2]) -> Result {
        if count == 0 || height == 0 {
            return Ok(());
        }
        let element_size = element.size() as u64;
        ensure(to.is_multiple_of(element_size) && pitch.is_multiple_of(element_size))?;
        let width = count.saturating_mul(element_size);
        let rows = Rows { start: Address::Device(to), origin: [0; 3], pitch, height };
        self.locate(rows.start, rows.reach([width, height, 1])?)?;
        for y in 0..height {
            element.fill(self.cpu.memory().bytes_mut(to + y * pitch, width as usize)?);
        }
        Ok(())
    }

    pub fn write_value(&mut self, address: u64, value: Integer) -> Result {
        value.fill(self.cpu.memory().bytes_mut(address, value.size())?);
        Ok(())
    }

    /// Later work cannot overtake a wait here, so only one that is over already can be served.
    pub fn wait_for_value(&mut self, address: u64, value: Integer, condition: Condition) -> Result {
        let mut found = [0; 8];
        found[..value.size()].copy_from_slice(self.cpu.memory().bytes(address, value.size())?);
        if condition.holds(u64::from_le_bytes(found), value) {
            return Ok(());
        }
        self.reporter
            .report("error: a stream waits for a value that later work has to write, but all work here runs in order");
        Err(Error::NotSupported)
    }

    /// Gives the kernel's fault, if it has one. An error means that it could not start.
    pub fn run(
        &mut self,
        module: &Module,
        kernel: &str,
        mut launch: Launch,
        heap: HeapChoice,
        is_cooperative: bool,
    ) -> Result<Option<Fault>> {
        self.cpu.memory().choose_heap(heap);
        if is_cooperative {
            launch.grid_workspace = self.cpu.allocate(GRID_WORKSPACE_BYTES, "the workspace of a cooperative launch")?;
        }
        let outcome = self.cpu.launch(&module.loaded, kernel, &launch, &*self.reporter);
        if is_cooperative {
            self.cpu.free(launch.grid_workspace)?;
        }
        let Err(error) = outcome else { return Ok(None) };
        self.reporter.report(&format!(
            "in kernel `{}`:\n{}",
            demangle(kernel),
            error.diagnostic.render(&module.sources)
        ));
        match error.kind {
            // Faulty PTX was refused when it was loaded, so this is an instruction that the machine lacks.
            ErrorKind::Code => Err(Error::NotSupported),
            ErrorKind::Request | ErrorKind::OutOfMemory => Err(Error::LaunchOutOfResources),
            kind => {
                self.reporter.note_fault();
                // A test may make a kernel trap or assert on purpose, and check that it does.
                if self.settings.sanitizes && !matches!(kind, ErrorKind::Trap | ErrorKind::Assertion) {
                    self.reporter.note_finding();
                }
                Ok(Some(kind.into()))
            }
        }
    }
}
