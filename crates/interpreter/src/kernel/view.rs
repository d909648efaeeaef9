//! Memory as one thread of a kernel sees it: the grid's, its block's and its own.

use warpsmith_base::Result;
use warpsmith_ir::MemoryKind;

use crate::memory::kind_at;
use crate::{Arena, Memory, Shade};

/// The memory that the whole grid shares.
pub struct Spaces<'g> {
    global: &'g mut Arena,
    constant: Arena,
    /// How many stores have changed something that another thread could see.
    pub changes: u64,
}

pub struct View<'a, 'g> {
    spaces: &'a mut Spaces<'g>,
    shared: &'a mut Arena,
    stack: &'a mut Arena,
}

impl<'g> Spaces<'g> {
    pub fn new(global: &'g mut Arena) -> Spaces<'g> {
        Spaces { global, constant: Arena::new(MemoryKind::Constant), changes: 0 }
    }

    pub fn view<'a>(&'a mut self, shared: &'a mut Arena, stack: &'a mut Arena) -> View<'a, 'g> {
        View { spaces: self, shared, stack }
    }
}

impl View<'_, '_> {
    #[inline]
    fn arena(&self, address: u64) -> &Arena {
        match kind_at(address) {
            MemoryKind::Stack => self.stack,
            MemoryKind::Shared => self.shared,
            MemoryKind::Constant => &self.spaces.constant,
            _ => self.spaces.global,
        }
    }

    #[inline]
    fn arena_of(&mut self, space: MemoryKind) -> &mut Arena {
        match space {
            MemoryKind::Stack => self.stack,
            MemoryKind::Shared => self.shared,
            MemoryKind::Constant => &mut self.spaces.constant,
            _ => self.spaces.global,
        }
    }
}

impl Memory for View<'_, '_> {
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        self.allocate_in(MemoryKind::Global, size, label)
    }

    fn allocate_in(&mut self, space: MemoryKind, size: u64, label: &str) -> Result<u64> {
        self.arena_of(space).allocate(size, label)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        self.arena_of(kind_at(address)).free(address)
    }

    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]> {
        self.arena(address).bytes(address, size)
    }

    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        self.arena_of(kind_at(address)).bytes_mut(address, size)
    }

    fn protect(&mut self, address: u64) {
        self.arena_of(kind_at(address)).protect(address);
    }

    fn load(&self, address: u64, size: usize) -> Result<(&[u8], &[Shade])> {
        self.arena(address).load(address, size)
    }

    fn store(&mut self, address: u64, bytes: &[u8], shades: &[Shade]) -> Result<()> {
        let space = kind_at(address);
        if space != MemoryKind::Stack && self.bytes(address, bytes.len())? != bytes {
            self.spaces.changes += 1;
        }
        self.arena_of(space).store(address, bytes, shades)
    }
}
