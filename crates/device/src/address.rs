//! The addresses of a device that runs on the CPU: where each kind of memory lies, and what one lane points to.

use crate::error::ErrorKind;
use crate::fault::{Fault, Outcome};

/// Each allocation stands in the middle of 2^40 addresses of its own, above any host address. So one shift finds it,
/// and a stray address still says which buffer it strayed from.
pub const SLOT_BITS: u32 = 40;

/// Where the other state spaces appear among generic addresses. Each window is 2^32 bytes long.
pub const SHARED_WINDOW: u64 = 0x201 << SLOT_BITS;
pub const LOCAL_WINDOW: u64 = 0x202 << SLOT_BITS;
pub const PARAMETER_WINDOW: u64 = 0x203 << SLOT_BITS;
pub const FUNCTION_WINDOW: u64 = 0x204 << SLOT_BITS;
/// The handles of a module's references to textures and surfaces. No memory is there.
pub const REFERENCE_WINDOW: u64 = 0x205 << SLOT_BITS;

/// The first addresses of shared and local memory. What lies below faults, as a null pointer should.
pub const SHARED_START: u64 = 1024;
pub const LOCAL_START: u32 = 16;

/// As on a GPU, the top byte of a shared address is the rank, in its cluster, of the block that has those bytes.
const RANK_SHIFT: u32 = 24;

#[inline(always)]
pub fn rank_of(shared_address: u64) -> usize {
    usize::from((shared_address >> RANK_SHIFT) as u8)
}

/// The same place in the shared memory of another block. The address may be generic.
#[inline(always)]
pub fn in_block(shared_address: u64, rank: usize) -> u64 {
    shared_address & !(0xff << RANK_SHIFT) | u64::from(rank as u8) << RANK_SHIFT
}

/// Constants and a kernel's parameters are read-only parts of the global space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Generic,
    Global,
    Shared,
    Local,
}

/// The address that one lane uses. Its window is never the generic one.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub window: Window,
    pub address: u64,
    pub lane: usize,
}

impl Pointer {
    #[inline(always)]
    pub fn new(window: Window, address: u64, lane: usize) -> Pointer {
        let window = match (window, address & !0xffff_ffff) {
            (Window::Generic, SHARED_WINDOW) => Window::Shared,
            (Window::Generic, LOCAL_WINDOW) => Window::Local,
            (Window::Generic, _) => Window::Global,
            _ => window,
        };
        Pointer { window, address: if window == Window::Global { address } else { address & 0xffff_ffff }, lane }
    }

    #[inline]
    pub fn plus(self, bytes: u64) -> Pointer {
        Pointer::new(self.window, self.address.wrapping_add(bytes), self.lane)
    }

    /// Of a pointer to shared memory. See [`in_block`].
    #[inline]
    pub fn in_block(self, rank: usize) -> Pointer {
        Pointer { address: in_block(self.address, rank), ..self }
    }

    /// For an instruction that reaches only some spaces, which a generic address need not be in.
    #[inline(always)]
    pub fn check_window(self, allowed: &[Window], instruction: &str) -> Outcome {
        if allowed.contains(&self.window) { Ok(()) } else { self.in_wrong_window(allowed, instruction) }
    }

    #[cold]
    fn in_wrong_window(self, allowed: &[Window], instruction: &str) -> Outcome {
        let name = |window: &Window| format!("{window:?}").to_lowercase();
        let own = name(&self.window);
        let allowed = allowed.iter().map(name).collect::<Vec<_>>().join(" and ");
        let deed = format!("gives {instruction} an address in {own} memory, but that reaches only {allowed} memory");
        Fault::new(ErrorKind::Bounds, self.lane, deed).raise()
    }
}
