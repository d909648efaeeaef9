//! The first GPU that NVIDIA's driver offers, as a device.

// Every call of the driver crosses a C boundary.
#![allow(unsafe_code)]

mod driver;
mod hopper;

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use driver::{Driver, Handle, NOT_READY};
use warpsmith_base::Source;
use warpsmith_device::{Architecture, Detached, Device, Error, ErrorKind, Launch, Module, Modules, Observer, Result};
use warpsmith_ptx::{Arch, PtxTarget, Variant, Version};

const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
const COMPUTE_CAPABILITY_MINOR: i32 = 76;
const JIT_ERROR_LOG_BUFFER: i32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE: i32 = 6;
const MAX_DYNAMIC_SHARED_SIZE: i32 = 8;
const REGISTER_DEVICE_MAP: u32 = 2;

/// Calls the driver, and turns its status into a result.
macro_rules! call {
    ($driver:expr, $doing:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: each use passes handles that the driver gave, and pointers to as many bytes as it says.
        $driver.check(unsafe { ($driver.$name)($($argument),*) }, $doing)
    };
}

pub struct Cuda {
    context: Context,
    device: i32,
    name: String,
    target: PtxTarget,
    modules: Modules<Handle>,
}

/// What any thread needs to use the GPU.
#[derive(Clone)]
struct Context {
    driver: Driver,
    handle: Handle,
    /// A kernel that timed out or was cancelled is still running. Only the end of the process stops it.
    is_busy: Arc<AtomicBool>,
}

impl Cuda {
    pub fn open() -> Result<Cuda> {
        let driver = Driver::open()?;
        let [mut device, mut release, mut major, mut minor] = [0; 4];
        let mut name = [0u8; 256];
        let mut context = Handle::default();
        let doing = "open a GPU";
        call!(driver, doing, cuInit(0))?;
        call!(driver, doing, cuDriverGetVersion(&mut release))?;
        call!(driver, doing, cuDeviceGet(&mut device, 0))?;
        call!(driver, doing, cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
        call!(driver, doing, cuDeviceGetAttribute(&mut major, COMPUTE_CAPABILITY_MAJOR, device))?;
        call!(driver, doing, cuDeviceGetAttribute(&mut minor, COMPUTE_CAPABILITY_MINOR, device))?;
        let name = text_of(&name);
        let target = target_for(10 * major + minor, release).ok_or_else(|| {
            Error::new(ErrorKind::Driver, format!("{name} is sm_{major}{minor}, but the oldest that serves is sm_50"))
        })?;
        call!(driver, doing, cuDevicePrimaryCtxRetain(&mut context, device))?;
        let context = Context { driver, handle: context, is_busy: Arc::default() };
        Ok(Cuda { context, device, name, target, modules: Modules::default() })
    }

    /// The function that a launch starts, once that is checked.
    fn function(&self, module: &Module, kernel: &str, launch: &Launch) -> Result<Handle> {
        // This also shows that each argument has all the bytes that the driver will read.
        launch.check(module.kernel(Some(kernel))?)?;
        let driver = self.context.enter()?;
        let module = *self.modules.get(module)?;
        let symbol = c_name(kernel);
        let mut function = Handle::default();
        call!(driver, &format!("launch `{kernel}`"), cuModuleGetFunction(&mut function, module, symbol.as_ptr()))?;
        Ok(function)
    }
}

impl Context {
    /// The driver, with our context current on this thread.
    fn enter(&self) -> Result<&Driver> {
        if self.is_busy.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Timeout, "the GPU is still running a kernel that was given up on"));
        }
        call!(self.driver, "use the GPU", cuCtxSetCurrent(self.handle)).map(|()| &self.driver)
    }

    /// The launch has been checked against the function.
    fn run(&self, function: Handle, kernel: &str, launch: &Launch, stream: Handle) -> Result<()> {
        let driver = &self.driver;
        let doing = format!("launch `{kernel}`");
        let Launch { grid: [x, y, z], block: [width, height, depth], shared, .. } = *launch;
        if shared != 0 {
            let doing = format!("give `{kernel}` {shared} bytes of dynamic shared memory");
            call!(driver, &doing, cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_SIZE, shared as i32))?;
        }
        let mut arguments: Vec<*const u8> = launch.arguments.iter().map(|bytes| bytes.as_ptr()).collect();
        let maps = launch.tensor_maps.iter().map(|at| hopper::encode_again(driver, &launch.arguments[*at]));
        let maps = maps.collect::<Result<Vec<_>>>()?;
        launch.tensor_maps.iter().zip(&maps).for_each(|(at, map)| arguments[*at] = map.0.as_ptr());
        if launch.cluster.is_some() {
            // SAFETY: the launch has been checked.
            unsafe { hopper::launch_in_clusters(driver, function, launch, stream, &arguments, &doing) }?;
            return self.wait(launch, stream);
        }
        let extra = std::ptr::null();
        call!(
            driver,
            &doing,
            cuLaunchKernel(function, x, y, z, width, height, depth, shared, stream, arguments.as_ptr(), extra)
        )?;
        self.wait(launch, stream)
    }

    fn wait(&self, launch: &Launch, stream: Handle) -> Result<()> {
        let started = Instant::now();
        let may_give_up = launch.timeout.is_some() || launch.cancel.is_some();
        // SAFETY: the stream lasts until its launch has returned.
        while may_give_up && unsafe { (self.driver.cuStreamQuery)(stream) } == NOT_READY {
            let late = launch.timeout.filter(|timeout| started.elapsed() > *timeout).map(|timeout| {
                Error::new(ErrorKind::Timeout, format!("timeout: the kernel is still running after {timeout:?}"))
            });
            if let Some(error) = launch.is_cancelled().then(Error::cancelled).or(late) {
                self.is_busy.store(true, Ordering::Relaxed);
                return Err(error);
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        call!(self.driver, "run the kernel", cuStreamSynchronize(stream))
    }
}

impl Device for Cuda {
    fn name(&self) -> &str {
        &self.name
    }

    fn architecture(&self) -> Option<Architecture> {
        Some(Architecture { processor: self.target.arch.to_string(), code_version: self.target.version.to_string() })
    }

    fn load(&mut self, ptx: Source<'_>) -> Result<Module> {
        let syntax = warpsmith_ptx::parse(ptx).map_err(Error::code)?;
        let driver = self.context.enter()?;
        let text = [ptx.text().bytes, b"\0"].concat();
        let mut module = Handle::default();
        let mut log = vec![0u8; 1 << 14];
        let options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE];
        let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
        let loaded = call!(
            driver,
            "compile the PTX",
            cuModuleLoadDataEx(&mut module, text.as_ptr(), 2, options.as_ptr(), values.as_mut_ptr())
        );
        loaded.map_err(|error| {
            let PtxTarget { arch, version } = self.target;
            let error = text_of(&log).lines().fold(error, Error::with_help);
            error.with_help(format!("{} is {arch}, and its driver takes PTX up to {version}", self.name))
        })?;
        Ok(self.modules.add(module, syntax.kernels().map(|kernel| syntax.signature(kernel)).collect()))
    }

    fn unload(&mut self, module: Module) -> Result<()> {
        let module = self.modules.remove(&module)?;
        let driver = self.context.enter()?;
        call!(driver, "unload a module", cuModuleUnload(module))
    }

    fn variable(&self, module: &Module, name: &str) -> Result<(u64, u64)> {
        let driver = self.context.enter()?;
        let module = *self.modules.get(module)?;
        let symbol = c_name(name);
        let mut address = 0;
        let mut size = 0;
        call!(
            driver,
            &format!("find `{name}`"),
            cuModuleGetGlobal_v2(&mut address, &mut size, module, symbol.as_ptr())
        )?;
        Ok((address, size as u64))
    }

    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        let driver = self.context.enter()?;
        let doing = format!("allocate the {size} bytes of {label}");
        let mut address = 0;
        call!(driver, &doing, cuMemAlloc_v2(&mut address, size.max(1) as usize))?;
        call!(driver, &doing, cuMemsetD8_v2(address, 0, size as usize)).map(|()| address)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        let driver = self.context.enter()?;
        call!(driver, "free a buffer", cuMemFree_v2(address))
    }

    unsafe fn map_host(&mut self, host: *mut u8, size: u64, label: &str) -> Result<()> {
        let driver = self.context.enter()?;
        let doing = format!("let the GPU reach {label}");
        let mut address = 0;
        call!(driver, &doing, cuMemHostRegister_v2(host, size as usize, REGISTER_DEVICE_MAP))?;
        call!(driver, &doing, cuMemHostGetDevicePointer_v2(&mut address, host, 0))?;
        if address == host as u64 {
            return Ok(());
        }
        self.unmap_host(host as u64)?;
        Err(Error::new(ErrorKind::Driver, format!("{} cannot reach {label} at the host's address", self.name)))
    }

    fn unmap_host(&mut self, address: u64) -> Result<()> {
        let driver = self.context.enter()?;
        call!(driver, "release host memory", cuMemHostUnregister(address))
    }

    fn copy(&mut self, to: u64, from: u64, size: usize) -> Result<()> {
        let driver = self.context.enter()?;
        call!(driver, "copy within the GPU", cuMemcpyDtoD_v2(to, from, size))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let driver = self.context.enter()?;
        call!(driver, "copy to the GPU", cuMemcpyHtoD_v2(address, bytes.as_ptr(), bytes.len()))
    }

    fn write_tensor_map(&mut self, address: u64, map: &[u8]) -> Result<()> {
        let encoded = hopper::encode_again(self.context.enter()?, map)?;
        self.write(address, &encoded.0)
    }

    fn read(&self, address: u64, size: usize) -> Result<Cow<'_, [u8]>> {
        let driver = self.context.enter()?;
        let mut bytes = vec![0; size];
        call!(driver, "copy from the GPU", cuMemcpyDtoH_v2(bytes.as_mut_ptr(), address, size)).map(|()| bytes.into())
    }

    fn launch(&mut self, module: &Module, kernel: &str, launch: &Launch, _: &dyn Observer) -> Result<()> {
        self.context.run(self.function(module, kernel, launch)?, kernel, launch, Handle::default())
    }

    unsafe fn detach(&mut self, module: &Module, kernel: &str, launch: Launch) -> Result<Detached> {
        let function = self.function(module, kernel, &launch)?;
        let context = self.context.clone();
        let kernel = kernel.to_owned();
        Ok(Box::new(move |_| {
            let driver = context.enter()?;
            let mut stream = Handle::default();
            // With no flags, it follows the copies and fills in the null stream.
            call!(driver, "make a stream", cuStreamCreate(&mut stream, 0))?;
            let ending = context.run(function, &kernel, &launch, stream);
            ending.and(call!(driver, "destroy a stream", cuStreamDestroy_v2(stream)))
        }))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        if !self.context.is_busy.load(Ordering::Relaxed) {
            let _ = call!(self.context.driver, "close the GPU", cuDevicePrimaryCtxRelease_v2(self.device));
        }
    }
}

/// A name with a NUL in it becomes one that nothing has.
fn c_name(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}

fn text_of(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}

/// The newest architecture that we know, the card runs and the driver takes. `release` is 12080 for CUDA 12.8.
fn target_for(sm: i32, release: i32) -> Option<PtxTarget> {
    let major = release / 1000;
    let minor = (release % 1000 / 10) as u8;
    let version = match (major, minor) {
        (..=9, _) => Version::new(6, 0),
        (10, _) => Version::new(6, 3 + minor),
        (11, _) | (12, ..=5) => Version::new(major as u8 - 4, minor),
        // CUDA 12.6 brought no new version.
        (12, _) => Version::new(8, minor - 1),
        (13, _) => Version::new(9, minor),
        _ => Version::new(9, 9),
    };
    let version = Version::all().filter(|known| *known <= version).last()?;
    let serves =
        |arch: &Arch| arch.variant() == Variant::Base && i32::from(arch.sm()) <= sm && arch.first_version() <= version;
    Some(PtxTarget { arch: Arch::all().filter(serves).last()?, version })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_suits_both_the_card_and_the_driver() {
        let shown = |sm, release| target_for(sm, release).map(|target| format!("{} {}", target.arch, target.version));
        assert_eq!(shown(90, 13000).unwrap(), "sm_90 9.0");
        assert_eq!(shown(86, 12060).unwrap(), "sm_86 8.5");
        assert_eq!(shown(120, 12090).unwrap(), "sm_120 8.8");
        assert_eq!(shown(89, 11040).unwrap(), "sm_87 7.4");
        assert_eq!(shown(35, 11040), None);
    }
}
