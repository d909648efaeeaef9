//! Fewer page faults in glibc's heap. They were a quarter of the time for a large module.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The largest block that glibc will serve from its heap.
const LARGE_BLOCK: libc::c_int = 32 << 20;
/// A smaller heap would lose more by clearing whole huge pages than it gains.
const SMALL_HEAP: usize = 6 << 20;
/// How far a larger one grows at a time. Only what is touched takes memory.
const STEP: libc::c_int = 16 << 20;
const HUGE_PAGE: usize = 2 << 20;

/// The heap's pages are settled below this address.
static SETTLED_END: AtomicUsize = AtomicUsize::new(usize::MAX);

/// By default glibc hands large freed blocks back to the system, and the next pass has to fault the same pages in again.
pub fn keep_freed() {
    // SAFETY: these calls take no pointers, and there is no other thread yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
    }
    SETTLED_END.store(heap_end() + SMALL_HEAP, Relaxed);
}

/// Asks for huge pages for whatever the heap grew by, to make room for the block that is passed through.
#[inline]
pub fn follow_growth(block: *mut u8) -> *mut u8 {
    let end = heap_end();
    if end > SETTLED_END.load(Relaxed) {
        ask_for_huge_pages(end);
    }
    block
}

#[cold]
fn ask_for_huge_pages(end: usize) {
    let start = SETTLED_END.swap(end, Relaxed) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: `mallopt` takes the heap's lock, and this advice changes no byte of memory, wherever it points.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, STEP);
        libc::madvise(std::ptr::without_provenance_mut(start), end.saturating_sub(start), libc::MADV_HUGEPAGE);
    }
}

#[inline]
fn heap_end() -> usize {
    // SAFETY: with 0 it only reads where the heap ends.
    unsafe { libc::sbrk(0) }.addr()
}
