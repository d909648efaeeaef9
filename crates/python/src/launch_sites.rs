//! For the pytest plugin: the lines of Python that have launched kernels through our driver library.
//!
//! The listener runs no Python code. If it did, a signal's handler could run within it, and its exception would be lost.

// The driver calls the listener through C.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::intern;
use pyo3::prelude::*;

/// A kernel's name, a file and a line.
type Site = (String, String, u32);

struct Sites {
    /// The folders of code that is not the user's own.
    libraries: Vec<String>,
    /// Each is there once.
    found: Vec<Site>,
}

/// It is locked only with the GIL held, and never across a call of Python.
static SITES: Mutex<Sites> = Mutex::new(Sites { libraries: Vec::new(), found: Vec::new() });

fn sites() -> MutexGuard<'static, Sites> {
    SITES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The address of a C function for the driver to call. It notes the innermost line that is in none of these folders.
#[pyfunction]
pub fn launch_listener(libraries: Vec<String>) -> usize {
    sites().libraries = libraries;
    note_launch as *const () as usize
}

#[pyfunction]
pub fn take_launch_sites() -> Vec<Site> {
    std::mem::take(&mut sites().found)
}

unsafe extern "C" fn note_launch(kernel: *const c_char) {
    // SAFETY: the driver passes a C string.
    let kernel = unsafe { CStr::from_ptr(kernel) }.to_string_lossy().into_owned();
    // A thread that Python does not know has no frames, and Python's may hold the GIL while they wait for it.
    // SAFETY: it needs no GIL.
    if unsafe { pyo3::ffi::PyGILState_GetThisThreadState() }.is_null() {
        return;
    }
    Python::try_attach(|py| {
        let Ok((file, line)) = users_line(py) else { return };
        let site = (kernel, file, line);
        let found = &mut sites().found;
        if !found.contains(&site) {
            found.push(site);
        }
    });
}

/// Fails at the end of the stack.
fn users_line(py: Python<'_>) -> PyResult<(String, u32)> {
    let mut frame = py.import(intern!(py, "sys"))?.call_method0(intern!(py, "_getframe"))?;
    loop {
        let file: String = frame.getattr(intern!(py, "f_code"))?.getattr(intern!(py, "co_filename"))?.extract()?;
        if !sites().libraries.iter().any(|folder| file.starts_with(folder)) {
            return Ok((file, frame.getattr(intern!(py, "f_lineno"))?.extract()?));
        }
        frame = frame.getattr(intern!(py, "f_back"))?;
    }
}
