//! All that the driver knows, and the two ways in to it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::process;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use warpsmith_ffi::kernels::Settings;
use warpsmith_ffi::{Handle, Handles, lock, report};
use warpsmith_ptx::Gpu;
use warpsmith_runtime::{Cpu, Error};

use crate::context::{self, Context, Primary};
use crate::device;
use crate::function::Function;
use crate::link::Link;
use crate::memory::Allocation;
use crate::module::Module;
use crate::pool::Pools;
use crate::status::{Result, Status, ensure};
use crate::stream::{Event, Stream};

/// The compute capability that the device claims, unless the environment names another.
const DEFAULT_SM: u8 = 80;

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);
/// The id of the process that has called `cuInit`, or 0. A forked child may not use the driver, whose lock may have
/// been held by a thread that the child does not have.
static OWNER: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub struct Driver {
    /// Contexts share its one address space.
    pub cpu: Cpu,
    pub settings: Settings,
    pub gpu: &'static Gpu,
    pub primary: Primary,
    pub contexts: Handles<Context>,
    pub modules: Handles<Module>,
    pub functions: Handles<Function>,
    pub links: Handles<Link>,
    pub streams: Handles<Stream>,
    pub events: Handles<Event>,
    pub pools: Pools,
    /// By address.
    pub allocations: BTreeMap<u64, Allocation>,
    /// A kernel's fault that lasts as long as the process.
    pub fault: Option<Status>,
}

impl Driver {
    fn new() -> std::result::Result<Driver, String> {
        let settings = Settings::from_environment()?;
        let gpu = settings.gpu.unwrap_or(Gpu::at_least(DEFAULT_SM));
        let mut contexts = Handles::new();
        Ok(Driver {
            cpu: Cpu::new(None).claiming(Some(gpu)),
            settings,
            gpu,
            primary: Primary::new(contexts.add(Context::new(0))),
            contexts,
            modules: Handles::new(),
            functions: Handles::new(),
            links: Handles::new(),
            streams: Handles::new(),
            events: Handles::new(),
            pools: Pools::new(),
            allocations: BTreeMap::new(),
            fault: None,
        })
    }

    /// The code for a request that the machine refused. Whoever asked for checks is told why, too.
    pub fn refusal(&self, error: Error) -> Status {
        if self.settings.sanitizes {
            report(&format!("error: {error}"));
        }
        error.into()
    }
}

/// For a call that needs no context, and that still works after a fault.
pub fn with_driver<T>(body: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    if IS_IN_CALLBACK.get() {
        return Err(Status::NOT_PERMITTED);
    }
    if OWNER.load(Ordering::Relaxed) != process::id() {
        return Err(Status::NOT_INITIALIZED);
    }
    body(lock(&DRIVER).as_mut().ok_or(Status::NOT_INITIALIZED)?)
}

/// For a call that needs a current context, and that gives the error of any kernel that has faulted.
pub fn with_context<T>(body: impl FnOnce(&mut Driver, Handle) -> Result<T>) -> Result<T> {
    with_driver(|driver| {
        let context = context::current().ok_or(Status::INVALID_CONTEXT)?;
        driver.check_health(context)?;
        body(driver, context)
    })
}

/// Runs a program's callback, which may not call the driver. The lock is not held.
pub fn call_back(callback: impl FnOnce()) {
    IS_IN_CALLBACK.set(true);
    callback();
    IS_IN_CALLBACK.set(false);
}

entry_points! {
    fn cuInit(flags: u32) {
        ensure(flags == 0)?;
        let claim = OWNER.compare_exchange(0, process::id(), Ordering::Relaxed, Ordering::Relaxed);
        if claim.is_err_and(|owner| owner != process::id()) {
            return Err(Status::NOT_INITIALIZED);
        }
        let mut driver = lock(&DRIVER);
        if driver.is_none() {
            device::check_visible(&std::env::var_os("CUDA_VISIBLE_DEVICES").unwrap_or("0".into()).to_string_lossy())?;
            let made = Driver::new().inspect_err(|why| report(&format!("error: {why}")));
            *driver = Some(made.map_err(|_| Status::INVALID_VALUE)?);
        }
        Ok(())
    }
}
