//! The few functions of NVIDIA's driver API that we call, found when the driver is opened.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;
use warpsmith_device::{Error, ErrorKind, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub type Status = c_int;
pub const NOT_READY: Status = 600;

/// A context, a module, a function or a stream. The driver lets any thread use it.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Handle(usize);

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)* @later $($later:ident($($later_parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        #[derive(Clone)]
        pub struct Driver {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            $(pub $later: Option<unsafe extern "C" fn($($later_parameter),*) -> Status>,)*
        }

        impl Driver {
            /// # Safety
            /// The library implements NVIDIA's driver API.
            unsafe fn find(library: &Library) -> Result<Driver, libloading::Error> {
                // SAFETY: these are the signatures that the API documents.
                unsafe {
                    Ok(Driver {
                        $($name: *library.get(stringify!($name))?,)*
                        $($later: library.get(stringify!($later)).ok().map(|found| *found),)*
                    })
                }
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(&mut c_int);
    cuGetErrorName(Status, &mut *const c_char);
    cuGetErrorString(Status, &mut *const c_char);
    cuDeviceGet(&mut c_int, c_int);
    cuDeviceGetName(*mut u8, c_int, c_int);
    cuDeviceGetAttribute(&mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(&mut Handle, c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuCtxSetCurrent(Handle);
    cuStreamCreate(&mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamQuery(Handle);
    cuStreamSynchronize(Handle);
    cuModuleLoadDataEx(&mut Handle, *const u8, c_uint, *const c_int, *mut usize);
    cuModuleUnload(Handle);
    cuModuleGetFunction(&mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(&mut u64, &mut usize, Handle, *const c_char);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuMemAlloc_v2(&mut u64, usize);
    cuMemFree_v2(u64);
    cuMemHostRegister_v2(*mut u8, usize, c_uint);
    cuMemHostGetDevicePointer_v2(&mut u64, *mut u8, c_uint);
    cuMemHostUnregister(u64);
    cuMemsetD8_v2(u64, u8, usize);
    cuMemcpyHtoD_v2(u64, *const u8, usize);
    cuMemcpyDtoH_v2(*mut u8, u64, usize);
    cuMemcpyDtoD_v2(u64, u64, usize);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const u8, *const c_void);

    // A driver from before CUDA 12 may lack these.
    @later
    cuLaunchKernelEx(&Configuration, Handle, *const *const u8, *const c_void);
    cuTensorMapEncodeTiled(&mut EncodedMap, u32, u32, u64, &[u64; 5], &[u64; 5], &[u32; 5], &[u32; 5], u32, u32, u32, u32);
}

/// `CUlaunchConfig`, with one attribute.
#[repr(C)]
pub struct Configuration<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Handle,
    /// Its number, a word of padding, and its value.
    pub attribute: &'a [u32; 18],
    pub attribute_count: u32,
}

#[repr(C, align(128))]
pub struct EncodedMap(pub [u8; 128]);

impl Driver {
    pub fn open() -> Result<Driver> {
        let absent = |error: libloading::Error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            Error::new(ErrorKind::Driver, format!("there is no usable NVIDIA driver: {cause}"))
        };
        // SAFETY: a library of this name is NVIDIA's driver, or stands in for it.
        let library = unsafe { Library::new(LIBRARY) }.map_err(absent)?;
        // The driver starts threads of its own, so it must never be unloaded.
        // SAFETY: as above.
        unsafe { Driver::find(Box::leak(Box::new(library))) }.map_err(absent)
    }

    /// `doing` completes the sentence "the driver failed to".
    pub fn check(&self, status: Status, doing: &str) -> Result<()> {
        let kind = match status {
            0 => return Ok(()),
            1 | 701 => ErrorKind::Request,
            2 => ErrorKind::OutOfMemory,
            209 | 218 | 222 => ErrorKind::Code,
            500 => ErrorKind::NotFound,
            700 => ErrorKind::Bounds,
            702 => ErrorKind::Timeout,
            710 => ErrorKind::Assertion,
            715 | 719 => ErrorKind::Trap,
            716 => ErrorKind::Align,
            _ => ErrorKind::Driver,
        };
        let [text, name] = [self.cuGetErrorString, self.cuGetErrorName].map(|describe| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver points to a string that lasts for ever.
            unsafe { (describe(status, &mut text) == 0).then(|| CStr::from_ptr(text).to_string_lossy()) }
        });
        let text = text.unwrap_or("unknown error".into());
        let name = name.unwrap_or_else(|| status.to_string().into());
        Err(Error::new(kind, format!("NVIDIA's driver failed to {doing}: {text} ({name})")))
    }
}
