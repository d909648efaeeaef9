//! Entry points of our own, for the Python package: the pytest plugin runs many tests in one process, and Triton's
//! kernels take the host's tensors. They are no stable API.

use std::ffi::{CString, c_char};
use std::sync::{PoisonError, RwLock};

use warpsmith_base::demangle;
use warpsmith_driver::{FunctionId, process};
use warpsmith_ffi::kernels::verdict;
use warpsmith_ffi::{Text, guard};

use crate::entry;
use crate::status::Status;

type LaunchListener = unsafe extern "C" fn(kernel: *const c_char);

static LISTENER: RwLock<Option<LaunchListener>> = RwLock::new(None);

/// Lets the work end, and then forgets every fault, also for the exit status. Memory, modules and handles stay as they are.
/// Gives whether there was a finding, or a fault that no call had reported.
#[unsafe(no_mangle)]
extern "C" fn warpsmithRecover(ends_test: bool) -> bool {
    guard(|| process::recover(ends_test));
    verdict::acquit()
}

/// The listener is called before each launch, on the launching thread, with the name that reports call the kernel by.
#[unsafe(no_mangle)]
unsafe extern "C" fn warpsmithListenToLaunches(listener: Option<LaunchListener>) {
    *LISTENER.write().unwrap_or_else(PoisonError::into_inner) = listener;
}

/// The driver must not be locked, since the listener may wait for a thread that is calling it.
pub fn announce_launch(function: FunctionId) {
    let Some(listener) = *LISTENER.read().unwrap_or_else(PoisonError::into_inner) else { return };
    let name = process::with_driver(|driver| Ok(demangle(&driver.modules.function(function)?.kernel.name).to_string()));
    if let Ok(Ok(name)) = name.map(CString::new) {
        // SAFETY: whoever set the listener has promised that it takes a C string.
        unsafe { listener(name.as_ptr()) };
    }
}

/// Has the loader find one of the links beside this library, such as `libcuda.so`, which it then knows by that name.
///
/// A running process cannot add to its `LD_LIBRARY_PATH`. But `dlopen` also searches its caller's own path, and build.rs
/// makes that our folder. Testing the result keeps the call from becoming a jump, whose caller would be another library.
#[unsafe(no_mangle)]
unsafe extern "C" fn warpsmithOpenBeside(name: *const c_char) -> bool {
    // SAFETY: the caller passes a C string, which names a library of ours.
    !unsafe { libc::dlopen(name, libc::RTLD_NOW | libc::RTLD_GLOBAL) }.is_null()
}

/// As `cuMemHostRegister`, with what reports are to call the memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn warpsmithRegister(host: *mut u8, size: u64, label: Text) -> Status {
    entry::run(|| {
        let label = label.read()?;
        // SAFETY: the caller keeps the memory valid until it unregisters it.
        process::with_context(|driver, context| unsafe { driver.register(context, host, size, false, Some(&label)) })
    })
}

/// As `cuMemHostUnregister`, but it also works after a fault.
#[unsafe(no_mangle)]
extern "C" fn warpsmithUnregister(address: u64) -> Status {
    entry::run(|| {
        process::wait_for_all_work()?;
        process::with_driver(|driver| driver.unregister(address))
    })
}
