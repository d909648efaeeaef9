//! The program's allocator. A large module of C++ has tens of thousands of small functions, each a handful of small blocks,
//! and glibc spent a quarter of such a compile on merging and splitting them. So the main thread keeps the small blocks that
//! it frees in a list for each size. They all come from the system's allocator, so any thread may free any of them.

#![allow(unsafe_code)]

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod pages;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod pages {
    pub fn keep_freed() {}

    pub fn follow_growth(block: *mut u8) -> *mut u8 {
        block
    }
}

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// Sizes are rounded up to a multiple of this, which is also the most alignment that a kept block has.
const GRAIN: usize = 16;
const LARGEST_KEPT: usize = 2048;
/// For all lists together.
const MOST_KEPT_BYTES: usize = 32 << 20;

struct Lists {
    /// The first word of each block leads to the next.
    firsts: [Cell<*mut u8>; LARGEST_KEPT / GRAIN + 1],
    /// How many more bytes may be kept. A thread that ends would lose its lists, so only the main one has room.
    room: Cell<usize>,
}

thread_local! {
    static LISTS: Lists = const {
        Lists { firsts: [const { Cell::new(null_mut()) }; LARGEST_KEPT / GRAIN + 1], room: Cell::new(0) }
    };
}

pub struct Heap;

/// For the main thread to call, before it starts any other.
pub fn keep_freed_memory() {
    LISTS.with(|lists| lists.room.set(MOST_KEPT_BYTES));
    pages::keep_freed();
}

/// What the system is asked for, if the block is small.
#[inline]
fn rounded(layout: Layout) -> Option<Layout> {
    let is_small = layout.size() <= LARGEST_KEPT && layout.align() <= GRAIN;
    is_small.then(|| Layout::from_size_align(layout.size().next_multiple_of(GRAIN), GRAIN).ok())?
}

// SAFETY: every block comes from `System` and goes back to it with one layout, `rounded` or the caller's. A block in a list
// is owned by that list alone, and has that list's size.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's layout is not empty, and so neither is a rounded one. A kept block starts with a pointer.
        unsafe {
            let Some(small) = rounded(layout) else { return pages::follow_growth(System.alloc(layout)) };
            LISTS.with(|lists| {
                let first = &lists.firsts[small.size() / GRAIN];
                if first.get().is_null() {
                    return pages::follow_growth(System.alloc(small));
                }
                lists.room.set(lists.room.get() + small.size());
                first.replace(first.get().cast::<*mut u8>().read())
            })
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up the block, which has room and alignment for a pointer.
        unsafe {
            let Some(small) = rounded(layout) else { return System.dealloc(block, layout) };
            LISTS.with(|lists| {
                let Some(room) = lists.room.get().checked_sub(small.size()) else {
                    return System.dealloc(block, small);
                };
                lists.room.set(room);
                block.cast::<*mut u8>().write(lists.firsts[small.size() / GRAIN].replace(block));
            });
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`. The system may have pages that are zero already.
        unsafe {
            if rounded(layout).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the size makes a layout, and that it owns the block. Two blocks never overlap.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            if rounded(old).is_none() && rounded(new).is_none() {
                return pages::follow_growth(System.realloc(block, old, size));
            }
            let moved = self.alloc(new);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(old.size()));
                self.dealloc(block, old);
            }
            moved
        }
    }
}
