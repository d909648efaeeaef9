//! Memory that the machine does not have, which somebody else serves.

use warpsmith_device::{ErrorKind, LOCAL_WINDOW, Outcome, Pointer, SHARED_WINDOW, Window, fault};

/// Serves every access to an address that the machine does not have. The addresses are generic.
pub trait Outside: Sync {
    fn read(&self, lane: usize, address: u64, bytes: &mut [u8]) -> Result<(), Refused>;
    fn write(&self, lane: usize, address: u64, bytes: &[u8]) -> Result<(), Refused>;
}

/// It ends the run. Whoever refused knows why.
pub struct Refused;

/// Makes one lane's access outside the machine.
#[cold]
pub fn delegate(pointer: Pointer, access: impl FnOnce(usize, u64) -> Result<(), Refused>) -> Outcome {
    let window = match pointer.window {
        Window::Shared => SHARED_WINDOW,
        Window::Local => LOCAL_WINDOW,
        Window::Generic | Window::Global => 0,
    };
    access(pointer.lane, window + pointer.address)
        .or_else(|Refused| fault(ErrorKind::Bounds, pointer.lane, "is refused"))
}
