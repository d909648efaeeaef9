//! The state of the library: the device, its memory, and the modules that are loaded on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::host_buffer::HostBuffer;
use warpsmith_base::{Diagnostic, Handle, Handles, Sources};
use warpsmith_driver::Settings;
use warpsmith_fatbin::{NoPtx, ptx_in};
use warpsmith_ffi::kernels::{Console, arguments_at, flush_streams, settings_from_environment, variable, verdict};
use warpsmith_ffi::{In, Null, report};
use warpsmith_runtime::{Cpu, Cuda, Device, Error, Launch, Observer, Streams};

/// A report, ready to be printed.
pub struct Failure(pub String);

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl From<&str> for Failure {
    fn from(message: &str) -> Failure {
        Failure(format!("error: {message}"))
    }
}

impl From<Null> for Failure {
    fn from(Null: Null) -> Failure {
        "a pointer is null".into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::quoting(error, &Sources::default())
    }
}

impl Failure {
    pub fn tell(&self, function: &str) {
        flush_streams();
        report(&format!("in {function}:\n{}", self.0));
    }

    fn quoting(fault: impl Into<Diagnostic>, sources: &Sources) -> Failure {
        Failure(fault.into().render(sources))
    }
}

pub struct Runtime {
    pub device: Box<dyn Device>,
    pub settings: Settings,
    pub streams: Streams,
    /// By address.
    pub ranges: BTreeMap<u64, Range>,
    modules: Handles<Module>,
    /// Each with its module, and its place among that module's kernels.
    functions: Handles<(Handle, usize)>,
}

/// Memory that kernels can reach.
pub struct Range {
    pub size: u64,
    pub kind: RangeKind,
}

pub enum RangeKind {
    Device,
    Shared(#[expect(dead_code, reason = "held to keep the bytes alive")] HostBuffer),
    /// Counts the registrations that it is made of.
    Registered(usize),
}

struct Module {
    loaded: warpsmith_runtime::Module,
    sources: Arc<Sources>,
    /// In the order of its kernels. A program asks for the function again at each launch.
    functions: Vec<Handle>,
}

const NO_MODULE: &str = "the module was never loaded, or has been unloaded";

impl Runtime {
    pub fn new() -> Result<Runtime> {
        let is_cuda = |name: &str| matches!(name, "cpu" | "cuda").then_some(name == "cuda");
        let is_cuda = variable("WARPSMITH_DEVICE", "cpu or cuda", is_cuda).map_err(|why| Failure::from(&*why))?;
        let settings = settings_from_environment().map_err(|why| Failure::from(&*why))?;
        Ok(Runtime {
            device: match is_cuda {
                Some(true) => Box::new(Cuda::open()?),
                _ => Box::new(Cpu::for_ptx(None).claiming(settings.gpu)),
            },
            settings,
            streams: Streams::default(),
            ranges: BTreeMap::new(),
            modules: Handles::new(),
            functions: Handles::new(),
        })
    }

    pub fn load(&mut self, image: &[u8]) -> Result<Handle> {
        let sm = warpsmith_runtime::ptx_target(&*self.device).map(|target| target.arch.sm());
        let sm = sm.or(self.settings.gpu.map(|gpu| gpu.sm)).unwrap_or(u8::MAX);
        let ptx = ptx_in(image, sm).map_err(|reason| match reason {
            NoPtx::OnlyMachineCode => format!("{}\nhelp: lower it with `cubin-format=isa`", reason.explanation()),
            _ => reason.explanation().to_owned(),
        });
        let ptx = ptx.map_err(|why| Failure::from(&*why))?;
        let mut sources = Sources::default();
        let loaded = sources.add("<module>", ptx).and_then(|ptx| Ok(self.device.load(ptx)?));
        let loaded = loaded.map_err(|fault| Failure::quoting(fault, &sources))?;
        let handle = Handle::fresh();
        let functions = (0..loaded.kernels().len()).map(|index| self.functions.add((handle, index))).collect();
        self.modules.insert(handle, Module { loaded, sources: Arc::new(sources), functions });
        Ok(handle)
    }

    pub fn unload(&mut self, module: Handle) -> Result {
        self.streams.wait_for_all();
        let module = self.modules.remove(&module).ok_or(NO_MODULE)?;
        module.functions.iter().for_each(|function| _ = self.functions.remove(function));
        Ok(self.device.unload(module.loaded)?)
    }

    pub fn function(&self, module: Handle, name: &str) -> Result<Handle> {
        let Module { loaded, functions, .. } = self.modules.get(&module).ok_or(NO_MODULE)?;
        let kernel = loaded.kernel(Some(name))?;
        Ok(functions[loaded.kernels().element_offset(kernel).unwrap_or_default()])
    }

    pub fn launch(
        &mut self,
        function: Handle,
        shape: [[i64; 3]; 2],
        cluster: Option<[i64; 3]>,
        shared: u32,
        stream: u64,
        arguments: In<In<u8>>,
    ) -> Result {
        let &(module, index) = self.functions.get(&function).ok_or("the function is null, or its module is gone")?;
        let Module { loaded, sources, .. } = &self.modules[&module];
        let kernel = &loaded.kernels()[index];
        let narrowed = |extent: [i64; 3]| extent.map(|length| length.try_into().unwrap_or(u32::MAX));
        let [grid, block] = shape.map(narrowed);
        let arguments = arguments_at(arguments, kernel)?;
        let launch =
            Launch { grid, block, cluster: cluster.map(narrowed), shared, arguments, ..self.settings.launch() };
        // The sanitizer ends the program at its first finding, so there the host must not run ahead.
        if self.settings.sanitizes || stream == 0 && self.streams.is_idle() {
            return self
                .device
                .launch(loaded, &kernel.name, &launch, &Console)
                .map_err(|error| Failure::quoting(error, sources));
        }
        // SAFETY: unloading and unmapping wait for all launches, and copies for their streams.
        let detached = unsafe { self.device.detach(loaded, &kernel.name, launch) };
        let detached = detached.map_err(|error| Failure::quoting(error, sources))?;
        let sources = Arc::clone(sources);
        let run = move |listener: &dyn Observer| {
            if let Err(error) = detached(listener) {
                Failure::quoting(error, &sources).tell("mgpuLaunchKernel");
                verdict::note_unreported();
            }
        };
        let turn = self.streams.enqueue(stream);
        let thread = std::thread::Builder::new().spawn(move || turn.run(&Console, run));
        thread.map_err(|_| "cannot start a thread for this launch")?;
        if stream == 0 {
            self.streams.wait(stream);
        }
        Ok(())
    }
}
