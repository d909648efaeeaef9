//! Calling the driver, and starting it when a call turns out to need that.

use std::sync::{LazyLock, OnceLock};

use libloading::Library;
use warpsmith_ffi_base::report;

use crate::status::{Error, Result, Status};
use crate::types::{Handle, NULL};

static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: a driver's initialisers ask nothing of whoever loads it.
    let library = unsafe { Library::new("libcuda.so.1") };
    if library.is_err() {
        report("error: cannot load libcuda.so.1. With no GPU, run the program as `warpsmith exec -- PROGRAM`");
    }
    library.ok()
});

/// A function of the driver, which is looked up at its first use.
pub struct Symbol {
    name: &'static str,
    address: OnceLock<Result<usize>>,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Symbol {
        Symbol { name, address: OnceLock::new() }
    }

    fn address(&self) -> Result<usize> {
        *self.address.get_or_init(|| {
            let driver = DRIVER.as_ref().ok_or(Error::InsufficientDriver)?;
            // SAFETY: the address is only taken as a number.
            unsafe { driver.get::<usize>(self.name) }.map(|address| *address).map_err(|_| {
                report(&format!("{} is not supported", self.name));
                Error::NotSupported
            })
        })
    }

    pub fn call_once(&self, call: impl FnOnce(usize) -> Status) -> Result {
        call(self.address()?).map_or(Ok(()), Err)
    }

    /// The driver's own errors say when it has to be started, or the thread needs a context. So the usual call pays
    /// for no check, and a reset by another copy of the runtime is noticed.
    pub fn call(&self, call: impl Fn(usize) -> Status) -> Result {
        let mut result = self.call_once(&call);
        if result == Err(Error::InitializationError) {
            initialize()?;
            result = self.call_once(&call);
        }
        if let Err(Error::DeviceUninitialized | Error::ContextIsDestroyed) = result {
            provide_context()?;
            result = self.call_once(&call);
        }
        result
    }
}

/// Calls a function of `cuda.h`, and gives a `Result`. The arguments have to be of the types that it takes.
///
/// After `once`, neither is the driver started nor a context provided.
#[macro_export]
macro_rules! call {
    (once $function:ident $arguments:tt) => { $crate::call!(@by call_once $function $arguments) };
    ($function:ident $arguments:tt) => { $crate::call!(@by call $function $arguments) };
    (@by $method:ident $function:ident($($argument:expr),* $(,)?)) => {{
        static SYMBOL: $crate::driver::Symbol = $crate::driver::Symbol::new(stringify!($function));
        $crate::call!(@bind SYMBOL $method [] $($argument,)*)
    }};
    // Each argument is evaluated once, and outside the `unsafe` block.
    (@bind $symbol:ident $method:ident [$($bound:ident)*] $next:expr, $($rest:expr,)*) => {{
        let argument = $next;
        $crate::call!(@bind $symbol $method [$($bound)* argument] $($rest,)*)
    }};
    (@bind $symbol:ident $method:ident [$($bound:ident)*]) => {
        $symbol.$method(|address| {
            // SAFETY: the driver exports the function with these parameters, and the program vouches for its pointers.
            unsafe {
                let function: unsafe extern "C" fn($($crate::call!(@type $bound)),*) -> $crate::entry::Status =
                    *(&raw const address).cast();
                function($($bound),*)
            }
        })
    };
    (@type $bound:ident) => { _ };
}

/// Gives the result that a call writes through a pointer.
pub fn fetch<T: Default>(call: impl FnOnce(*mut T) -> Result) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

pub fn initialize() -> Result {
    call!(once cuInit(0u32))
}

/// The thread's context, which may be null or destroyed.
pub fn current_context() -> Result<Handle> {
    initialize()?;
    fetch(|out| call!(once cuCtxGetCurrent(out)))
}

/// Makes a device's primary context the thread's. The runtime never releases it.
pub fn use_device(device: i32) -> Result {
    initialize()?;
    let primary: Handle = fetch(|out| call!(once cuDevicePrimaryCtxRetain(out, device)))?;
    call!(once cuCtxSetCurrent(primary))
}

/// A thread with no context gets the first device's. Retaining that one also revives it after a reset.
fn provide_context() -> Result {
    match current_context()? {
        NULL => use_device(0),
        _ => fetch::<Handle>(|out| call!(once cuDevicePrimaryCtxRetain(out, 0i32))).map(drop),
    }
}

/// The context in which the thread's calls work.
pub fn context() -> Result<Handle> {
    fetch::<u32>(|out| call!(cuCtxGetFlags(out)))?;
    current_context()
}
