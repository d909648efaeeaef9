//! One lane's access to memory, checked. Every fault of bounds or alignment is found and worded here.

// The bytes of a region are reached through its pointer, since other threads may be using them too.
#![allow(unsafe_code)]

use std::sync::Mutex;

use warpsmith_device::racy::{self, Word};
use warpsmith_device::{
    ErrorKind, Fault, LOCAL_START, LOCAL_WINDOW, Outcome, Pointer, Region, SHARED_START, SHARED_WINDOW, Window,
    in_block, rank_of,
};
use warpsmith_sanitizer::Deed;

use super::context::Context;
use crate::operand::{Part, Slot};
use crate::outside::{Outside, delegate};
use crate::warp::Warp;

impl Context<'_> {
    #[inline(always)]
    pub fn check_alignment(&self, warp: &Warp, pointer: Pointer, size: usize, align: u64, verb: &str) -> Outcome {
        if pointer.address & (align - 1) == 0 { Ok(()) } else { self.misaligned(warp, pointer, size, align, verb) }
    }

    #[cold]
    fn misaligned(&self, warp: &Warp, pointer: Pointer, size: usize, align: u64, verb: &str) -> Outcome {
        let place = self.describe(warp, pointer);
        let deed = format!("{verb} {size} bytes at {place}, but that needs an alignment of {align}");
        Fault::new(ErrorKind::Align, pointer.lane, deed).about(self.launch.dispatch.try_place(pointer)).raise()
    }
}

impl Part {
    /// The bytes that an access is meant for.
    pub fn within(self, warp: &Warp, pointer: Pointer, size: u64) -> (Pointer, u64) {
        let offset = warp.get(self.address, pointer.lane) & (4 - self.size);
        if size == 4 { (pointer.plus(offset), self.size) } else { (pointer, size) }
    }
}

enum Location<'a> {
    Host(*mut u8),
    Local(usize),
    Outside(&'a dyn Outside),
}

impl<'a> Context<'a> {
    /// The only region that could hold an address of the global or the shared window.
    #[inline(always)]
    pub fn region(&mut self, pointer: Pointer) -> Option<Region> {
        if pointer.window == Window::Shared {
            let rank = rank_of(pointer.address);
            let host = if rank == self.rank {
                self.shared.as_mut_ptr().cast()
            } else {
                self.neighbours.get(rank).copied()??.0
            };
            return Some(Region {
                host,
                base: in_block(SHARED_START, rank),
                size: self.launch.dispatch.shared_bytes,
                writable: true,
            });
        }
        self.launch.dispatch.memory.region(pointer.address).or_else(|| self.launch.parameter_region(pointer.address))
    }

    /// Reads bytes that have to be aligned to `align`.
    pub fn read(&mut self, warp: &Warp, pointer: Pointer, bytes: &mut [u8], align: u64) -> Outcome {
        match self.locate(warp, pointer, bytes.len(), align, false)? {
            // SAFETY: `locate` found all of them inside a live region.
            Location::Host(host) => unsafe { racy::read(host, bytes) },
            Location::Outside(outside) => delegate(pointer, |lane, address| outside.read(lane, address, bytes))?,
            Location::Local(start) => {
                for (at, byte) in (start..).zip(&mut *bytes) {
                    *byte = warp.local[at / 4].0[pointer.lane].to_le_bytes()[at % 4];
                }
            }
        }
        self.note(pointer, bytes.len(), Deed::Read);
        Ok(())
    }

    pub fn write(&mut self, warp: &mut Warp, pointer: Pointer, bytes: &[u8], align: u64) -> Outcome {
        self.had_effect |= pointer.window == Window::Global;
        let location = self.locate(warp, pointer, bytes.len(), align, true)?;
        if self.is_logging {
            self.sanitize(|sanitizer| sanitizer.before_write(pointer, bytes.len() as u64, false))?;
            // SAFETY: `locate` found all of them inside a live region.
            let holds_them =
                |host: *mut u8| (0..).zip(bytes).all(|(at, byte)| unsafe { u8::load(host.add(at)) } == *byte);
            let changes = !matches!(location, Location::Host(host) if holds_them(host));
            self.note(pointer, bytes.len(), Deed::Write { changes });
        }
        match location {
            // SAFETY: `locate` found all of them inside a live, writable region.
            Location::Host(host) => unsafe { racy::write(host, bytes) },
            Location::Outside(outside) => delegate(pointer, |lane, address| outside.write(lane, address, bytes))?,
            Location::Local(start) => {
                for (at, byte) in (start..).zip(bytes) {
                    let word = &mut warp.local[at / 4].0[pointer.lane];
                    let shift = at % 4 * 8;
                    *word = *word & !(0xff << shift) | u32::from(*byte) << shift;
                }
            }
        }
        Ok(())
    }

    /// Reads an aligned value of up to 16 bytes.
    #[inline]
    pub fn read_value(&mut self, warp: &Warp, pointer: Pointer, size: usize) -> Outcome<u128> {
        let mut bytes = [0; 16];
        self.read(warp, pointer, &mut bytes[..size], size as u64)?;
        Ok(u128::from_le_bytes(bytes))
    }

    #[inline]
    pub fn write_value(&mut self, warp: &mut Warp, pointer: Pointer, size: usize, value: u128) -> Outcome {
        self.write(warp, pointer, &value.to_le_bytes()[..size], size as u64)
    }

    /// Replaces a value of 2 to 16 bytes atomically. Returns what it was, and whether it is now something else.
    #[inline(always)]
    pub fn update(
        &mut self,
        warp: &mut Warp,
        pointer: Pointer,
        size: usize,
        change: impl Fn(u128) -> u128,
    ) -> Outcome<(u128, bool)> {
        /// No stable Rust has a 128-bit atomic, so these exclude each other with a lock.
        static WIDE: Mutex<()> = Mutex::new(());
        macro_rules! natively {
            ($word:ty, $host:ident) => {
                // SAFETY: `locate` found it inside a live, writable region, and aligned.
                u128::from(unsafe { <$word>::update($host, |old| change(old.into()) as _) })
            };
        }
        let had_effect = self.had_effect;
        let location = self.locate(warp, pointer, size, size as u64, true)?;
        self.sanitize(|sanitizer| sanitizer.before_write(pointer, size as u64, true))?;
        let old = match (location, size) {
            (Location::Host(host), 2) => natively!(u16, host),
            (Location::Host(host), 4) => natively!(u32, host),
            (Location::Host(host), 8) => natively!(u64, host),
            _ => {
                let _alone = WIDE.lock();
                let old = self.read_value(warp, pointer, size)?;
                self.write_value(warp, pointer, size, change(old))?;
                self.log.truncate(self.log.len().saturating_sub(2));
                old
            }
        };
        self.note(pointer, size, Deed::Update);
        let changed = (change(old) ^ old) << (128 - 8 * size) != 0;
        self.had_effect = had_effect || (changed && pointer.window == Window::Global);
        Ok((old, changed))
    }

    #[inline(always)]
    fn locate(
        &mut self,
        warp: &Warp,
        pointer: Pointer,
        size: usize,
        align: u64,
        writing: bool,
    ) -> Outcome<Location<'a>> {
        let Pointer { window, address, lane } = pointer;
        let verb = if writing { "writes" } else { "reads" };
        let location = if window == Window::Local {
            let inside = address >= LOCAL_START.into() && address + size as u64 <= warp.get(Slot::STACK, lane);
            inside.then_some(Location::Local(address as usize))
        } else {
            let region = self.region(pointer).filter(|region| region.writable || !writing);
            let whole = region.and_then(|region| region.host_address(address, size as u64));
            whole.or_else(|| self.overhanging_word(warp, pointer, size, region?)).map(Location::Host)
        };
        let location = location.or(self.launch.outside.map(Location::Outside));
        let Some(location) = location else { return self.out_of_bounds(warp, pointer, size, writing) };
        self.check_alignment(warp, pointer, size, align, verb).map(|()| location)
    }

    /// The last word of a region whose size is odd, if the part that is meant is inside. The machine's own storage comes
    /// in whole lines, so the word is there; the host's might not be.
    #[cold]
    fn overhanging_word(&self, warp: &Warp, word: Pointer, size: usize, region: Region) -> Option<*mut u8> {
        let (part, size) = self.part?.within(warp, word, size as u64);
        let is_own = word.window == Window::Shared || self.launch.dispatch.memory.allocation(word.address).is_some();
        let is_inside = is_own && word.address.is_multiple_of(4) && region.host_address(part.address, size).is_some();
        region.host_address(word.address, 1).filter(|_| is_inside)
    }

    #[cold]
    fn out_of_bounds<T>(&mut self, warp: &Warp, pointer: Pointer, size: usize, writing: bool) -> Outcome<T> {
        let rank = rank_of(pointer.address);
        if pointer.window == Window::Shared
            && rank != self.rank
            && rank < self.neighbours.len()
            && self.neighbours[rank].is_none()
        {
            let place = self.launch.dispatch.place(pointer);
            let deed = format!(
                "{} {size} bytes at {place}, but that block has exited",
                if writing { "writes" } else { "reads" }
            );
            let help = "a block has to stay until the others are done with its memory: end with cluster.sync()";
            return Fault::new(ErrorKind::Race, pointer.lane, deed).about(place).help(help).raise();
        }
        let is_read_only = pointer.window == Window::Global && self.region(pointer).is_some_and(|it| !it.writable);
        let (verb, note) = match (writing, is_read_only) {
            (false, _) => ("reads", ""),
            (true, false) => ("writes", ""),
            (true, true) => ("writes", " and is read-only"),
        };
        let deed = format!("{verb} {size} bytes at {}{note}", self.describe(warp, pointer));
        Fault::new(ErrorKind::Bounds, pointer.lane, deed).about(self.launch.dispatch.try_place(pointer)).raise()
    }

    #[cold]
    fn describe(&self, warp: &Warp, pointer: Pointer) -> String {
        let Pointer { window, address, lane } = pointer;
        let place = self.launch.dispatch.place(pointer);
        match window {
            Window::Local => {
                let size = warp.get(Slot::STACK, lane) - u64::from(LOCAL_START);
                format!("offset {} of its local memory, which has {size} bytes", place.offset)
            }
            Window::Shared if (1..0x80).contains(&rank_of(address)) && rank_of(address) >= self.neighbours.len() => {
                format!("shared address {address:#x}, which would be in block {} of its cluster", rank_of(address))
            }
            Window::Shared => format!("{place:#}"),
            _ if self.launch.parameter_region(address).is_some() => format!("{place:#}"),
            _ if matches!(address & !0xffff_ffff, SHARED_WINDOW | LOCAL_WINDOW) => {
                format!("address {address:#x}, which is shared or local, and not global")
            }
            _ => self.launch.dispatch.memory.describe(address),
        }
    }
}
