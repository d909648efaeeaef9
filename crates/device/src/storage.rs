//! Zeroed host bytes that are reached only through a pointer.

use memmap2::{MmapMut, MmapRaw};

const LARGEST: u64 = 1 << 38;
const HUGE_PAGE: usize = 2 << 20;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "reached through pointers")] [u8; 64]);

#[expect(dead_code, reason = "held to keep the bytes alive")]
enum Owner {
    Small(Vec<CacheLine>),
    /// Its pages cost nothing until they are touched.
    Large(MmapRaw),
}

/// Whole cache lines, aligned as such.
pub struct Storage {
    start: *mut u8,
    _owner: Owner,
}

// SAFETY: it owns what it points to.
#[allow(unsafe_code)]
unsafe impl Send for Storage {}
// SAFETY: it never uses the bytes, and whoever uses its pointer answers for that.
#[allow(unsafe_code)]
unsafe impl Sync for Storage {}

impl Storage {
    /// None if there is no memory for it.
    pub fn zeroed(size: u64) -> Option<Storage> {
        let size = usize::try_from(size).ok().filter(|_| size <= LARGEST)?;
        if size < HUGE_PAGE {
            let mut lines = Vec::new();
            lines.try_reserve_exact(size.div_ceil(64)).ok()?;
            lines.resize(size.div_ceil(64), CacheLine([0; 64]));
            return Some(Storage { start: lines.as_mut_ptr().cast(), _owner: Owner::Small(lines) });
        }
        Storage::in_pages(size.next_multiple_of(HUGE_PAGE) as u64)
    }

    /// As `zeroed`, in pages that hold nothing else.
    pub fn in_pages(size: u64) -> Option<Storage> {
        let size = usize::try_from(size).ok().filter(|_| size <= LARGEST)?;
        let map = MmapRaw::from(MmapMut::map_anon(size.max(1)).ok()?);
        // Kernels stride across their buffers, so small pages cost a TLB miss for nearly every access. It is only advice.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Some(Storage { start: map.as_mut_ptr(), _owner: Owner::Large(map) })
    }

    /// A copy of `bytes`. None if there is no memory for it.
    #[allow(unsafe_code)]
    pub fn holding(bytes: &[u8]) -> Option<Storage> {
        let storage = Storage::zeroed(bytes.len() as u64)?;
        // SAFETY: the storage is new, and has room for them.
        unsafe { storage.start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Some(storage)
    }

    /// Valid for as long as the storage lives, wherever that is moved.
    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.start
    }
}
