//! Memory that the host and kernels both use, at one address.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

/// As the driver aligns its allocations.
const ALIGNMENT: usize = 256;

pub struct HostBuffer(NonNull<u8>, Layout);

// SAFETY: it owns its bytes.
unsafe impl Send for HostBuffer {}

impl HostBuffer {
    /// Of zeros, as a device's fresh memory is.
    pub fn new(size: usize) -> Option<HostBuffer> {
        let layout = Layout::from_size_align(size.max(1), ALIGNMENT).ok()?;
        // SAFETY: the layout is not empty, and the bytes that are written are those just allocated.
        let start = unsafe { NonNull::new(alloc(layout)).inspect(|start| start.write_bytes(0, size))? };
        Some(HostBuffer(start, layout))
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_ptr()
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.start(), self.1) };
    }
}
