//! `cuInit`: makes the driver, as the environment asks.

use std::sync::Arc;

use warpsmith_driver::{Driver, Error, Result, device, ensure, process};
use warpsmith_ffi::kernels::{Console, settings_from_environment};
use warpsmith_ffi::{guard, report};

/// The device's memory is the host's.
fn host_memory() -> u64 {
    // SAFETY: `sysconf` takes any name.
    let [pages, page_size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    pages.max(0) as u64 * page_size as u64
}

fn make_driver() -> Result<Driver> {
    device::check_visible(&std::env::var_os("CUDA_VISIBLE_DEVICES").unwrap_or("0".into()).to_string_lossy())?;
    let settings = settings_from_environment().inspect_err(|why| report(&format!("error: {why}")));
    let settings = settings.map_err(|_| Error::InvalidValue)?;
    // SAFETY: the library is linked so that it is never unloaded.
    unsafe { libc::atexit(finish) };
    Ok(Driver::new(settings, host_memory(), Arc::new(Console)))
}

/// A fault in a kernel that the program never waits for still counts.
extern "C" fn finish() {
    guard(process::finish);
}

entry_points! {
    fn cuInit(flags: u32) {
        ensure(flags == 0)?;
        process::initialize(make_driver)
    }
}
