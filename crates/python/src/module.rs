//! Devices, and the two things that have kernels to launch: a module and a check.

use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use pyo3::prelude::*;
use warpsmith::{CpuOptions, Launch, Verdict, ptx};

use crate::arguments::{Argument, Staged};
use crate::error::{self, Failure, Result, refusal};
use crate::job::{self, Job};

/// The name, the type, the size, and whether it is an aggregate and a pointer.
type Parameter = (String, String, u64, bool, bool);

#[pyclass(frozen, module = "warpsmith._native")]
pub struct Device(pub warpsmith::Device);

#[pymethods]
impl Device {
    #[staticmethod]
    fn cpu(arch: Option<&str>) -> Result<Device> {
        let mut options = CpuOptions::default();
        options.arch = arch.map(str::parse).transpose()?;
        Ok(Device(warpsmith::Device::cpu_with(options)))
    }

    #[staticmethod]
    fn cuda(py: Python<'_>) -> Result<Device> {
        job::run(py, |_| Ok(Device(warpsmith::Device::cuda()?)))
    }
}

/// `warpsmith._kernels.Request`
#[derive(FromPyObject)]
struct Request {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    shared: u32,
    timeout: Option<Duration>,
    sanitize: bool,
}

impl Request {
    fn shape(&self, job: &Job) -> Launch<'static> {
        let launch = Launch::new(self.grid, self.block).shared_memory(self.shared).sanitize(self.sanitize);
        let launch = self.cluster.into_iter().fold(launch, Launch::cluster);
        self.timeout.into_iter().fold(launch, Launch::timeout).cancel_with(&job.cancel)
    }
}

/// A module or a check, on a device that nothing else uses.
struct Loaded<T> {
    /// Each job holds it while it runs.
    shared: Arc<(warpsmith::Device, T)>,
    /// The process that has last started a job.
    process: AtomicU32,
}

impl<T: Send + Sync + 'static> Loaded<T> {
    fn new(device: warpsmith::Device, code: T) -> Self {
        Loaded { shared: Arc::new((device, code)), process: process::id().into() }
    }

    fn code(&self) -> &T {
        &self.shared.1
    }

    /// A job that was running at a fork has no thread in the child, and would keep the device locked for ever.
    fn for_job(&self) -> Result<Arc<(warpsmith::Device, T)>> {
        if self.process.load(Ordering::Relaxed) != process::id() && Arc::strong_count(&self.shared) > 1 {
            let error = refusal("this module was in use when the process forked");
            return Err(error.with_help("load it again in the child").into());
        }
        self.process.store(process::id(), Ordering::Relaxed);
        Ok(Arc::clone(&self.shared))
    }

    fn launch<R: Send + 'static>(
        &self,
        py: Python<'_>,
        request: Request,
        mut staged: Staged,
        run: fn(&T, &str, &Launch<'_>) -> warpsmith::Result<R>,
    ) -> Result<(R, Staged)> {
        let shared = self.for_job()?;
        job::run(py, move |job| {
            let (device, code) = &*shared;
            let print = |text: &str| job.print(text);
            let shape = request.shape(job).on_print(&print);
            let result = staged.launch(device, shape, |launch| run(code, &request.kernel, launch))?;
            Ok((result, staged))
        })
    }
}

#[allow(unsafe_code)]
fn stage(py: Python<'_>, arguments: Vec<Argument>) -> Result<Staged> {
    // SAFETY: `warpsmith._arrays` has each address from an array that it keeps alive until the launch returns.
    Ok(py.detach(|| unsafe { Staged::new(arguments) })?)
}

#[allow(unsafe_code)]
fn store(py: Python<'_>, staged: Staged) -> Result<()> {
    // SAFETY: as in `stage`, and the array has also said whether it may be written.
    Ok(py.detach(|| unsafe { staged.store_changes() })?)
}

fn signature(ptx::Kernel { name, parameters, .. }: ptx::Kernel) -> (String, Vec<Parameter>) {
    let fields = |it: ptx::Parameter| (it.name, it.type_name, it.size, it.is_aggregate, it.is_pointer);
    (name, parameters.into_iter().map(fields).collect())
}

#[pyclass(frozen, module = "warpsmith._native")]
pub struct Module(Loaded<warpsmith::Module>);

impl Module {
    pub fn new(device: warpsmith::Device, module: warpsmith::Module) -> Module {
        Module(Loaded::new(device, module))
    }
}

#[pymethods]
impl Module {
    fn kernels(&self) -> Vec<&str> {
        self.0.code().kernels().collect()
    }

    fn signature(&self, kernel: &str) -> Result<(String, Vec<Parameter>)> {
        Ok(signature(self.0.code().kernel(Some(kernel))?))
    }

    fn launch(&self, py: Python<'_>, request: Request, arguments: Vec<Argument>) -> Result<()> {
        let ((), staged) = self.0.launch(py, request, stage(py, arguments)?, warpsmith::Module::launch)?;
        store(py, staged)
    }

    fn read_variable(&self, py: Python<'_>, name: String) -> Result<Vec<u8>> {
        let shared = self.0.for_job()?;
        job::run(py, move |_| Ok(shared.1.read_variable(&name)?))
    }

    fn write_variable(&self, py: Python<'_>, name: String, value: Vec<u8>) -> Result<()> {
        let shared = self.0.for_job()?;
        job::run(py, move |_| Ok(shared.1.write_variable(&name, &value)?))
    }
}

#[pyclass(frozen, module = "warpsmith._native")]
pub struct Check(Loaded<warpsmith::Check>);

impl Check {
    pub fn new(device: warpsmith::Device, check: warpsmith::Check) -> Check {
        Check(Loaded::new(device, check))
    }
}

#[pymethods]
impl Check {
    fn kernels(&self) -> Vec<&str> {
        self.0.code().kernels().collect()
    }

    fn signature(&self, kernel: &str) -> Result<(String, Vec<Parameter>)> {
        Ok(signature(self.0.code().kernel(Some(kernel))?))
    }

    fn launch<'py>(&self, py: Python<'py>, request: Request, arguments: Vec<Argument>) -> Result<Bound<'py, PyAny>> {
        let staged = stage(py, arguments)?;
        if let Some([first, second]) = staged.overlap() {
            return Err(refusal(format!("arg{first} and arg{second} overlap, which a check does not allow")).into());
        }
        match self.0.launch(py, request, staged, warpsmith::Check::launch)? {
            (Verdict::Agrees(agreement), staged) => store(py, staged).and(Ok(error::agreement(py, &agreement)?)),
            (Verdict::Fails(finding), _) => Err(Failure::Check(finding)),
        }
    }
}
