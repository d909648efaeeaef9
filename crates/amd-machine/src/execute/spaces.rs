//! One lane's use of global memory, LDS or scratch memory, with its bounds checked.
//!
//! A [`Pointer`] to LDS or to scratch memory counts from where the sanitizer has the first byte of each.

// Other host threads use global memory meanwhile, so it is reached through pointers.
#![allow(unsafe_code)]

use std::ops::Range;

use warpsmith_device::racy::{self, Word};
use warpsmith_device::{
    Act, ErrorKind, Fault, LOCAL_START, NamedOffset, Outcome, Pointer, Region, SHARED_START, Window, printf,
};
use warpsmith_sanitizer::Deed;

use super::Context;
use crate::flights::Ticket;
use crate::host::DOORBELL;
use crate::layout::{HOST_CALLS, PRINT_BUFFER, is_in};
use crate::program::StepId;
use crate::row::Row;
use crate::wave::Wave;

/// Bytes of LDS that a load is still to write.
pub struct Arriving {
    pub wave: usize,
    pub step: StepId,
    pub ticket: Ticket,
    pub addresses: Range<u64>,
}

pub fn in_lds(offset: u32, lane: usize) -> Pointer {
    Pointer { window: Window::Shared, address: SHARED_START + u64::from(offset), lane }
}

pub fn in_scratch(offset: u32, lane: usize) -> Pointer {
    Pointer { window: Window::Local, address: u64::from(LOCAL_START) + u64::from(offset), lane }
}

pub fn after(pointer: Pointer, bytes: usize) -> Pointer {
    Pointer { address: pointer.address.wrapping_add(bytes as u64), ..pointer }
}

impl Context<'_> {
    #[inline]
    pub fn lds_region(&mut self) -> Region {
        Region { host: self.lds.as_mut_ptr().cast(), base: SHARED_START, size: self.launch.sizes.lds, writable: true }
    }

    /// How many bytes of a load from global memory are there. Compilers widen one to a power of two that it is aligned
    /// to, which may take it less than `slack` bytes past the end.
    #[inline]
    pub fn readable(&self, pointer: Pointer, bytes: usize, slack: u64) -> usize {
        let size = bytes as u64;
        if pointer.window != Window::Global || !size.is_power_of_two() || !pointer.address.is_multiple_of(size) {
            return bytes;
        }
        let region = self.launch.region(pointer.address).filter(|region| region.holds(pointer.address));
        let room = region.map_or(size, |region| region.addresses().end - pointer.address);
        if room < size && size - room < slack { room as usize } else { bytes }
    }

    #[inline]
    fn locate(&mut self, pointer: Pointer, bytes: usize, verb: &str) -> Outcome<*mut u8> {
        let region = match pointer.window {
            Window::Shared => Some(self.lds_region()),
            _ if is_in(HOST_CALLS, pointer.address) => Some(self.call_buffers.entry(self.wave).or_default().region()),
            _ => self.launch.region(pointer.address),
        };
        let host = region
            .filter(|region| region.writable || verb == "reads")
            .and_then(|it| it.host_address(pointer.address, bytes as u64));
        host.map_or_else(|| self.stray(pointer, bytes, verb), Ok)
    }

    #[cold]
    fn stray<T>(&self, pointer: Pointer, bytes: usize, verb: &str) -> Outcome<T> {
        if is_in(PRINT_BUFFER, pointer.address) {
            return Fault::new(ErrorKind::Trap, pointer.lane, "prints to a buffer, which the machine cannot do")
                .help("that is OpenCL's printf, or HIP's with -mprintf-kind=buffered; HIP's usual one works")
                .raise();
        }
        let dispatch = &self.launch.dispatch;
        let within = |name: &str, start: u64, size| NamedOffset {
            name: name.into(),
            offset: ((pointer.address - start) as i32).into(),
            size,
        };
        let place = match pointer.window {
            Window::Shared => Some(within("LDS", SHARED_START, self.launch.sizes.lds)),
            Window::Local => {
                Some(within("the work-item's scratch memory", LOCAL_START.into(), self.launch.sizes.scratch))
            }
            _ => dispatch.try_place(pointer),
        };
        let region = self.launch.region(pointer.address).filter(|_| pointer.window == Window::Global);
        let whither = match &place {
            Some(place) if region.is_some_and(|it| it.host_address(pointer.address, bytes as u64).is_some()) => {
                format!("{place}, which is read-only")
            }
            Some(place) if pointer.window != Window::Global || region.is_some_and(|it| it.size > 0) => {
                format!("{place:#}")
            }
            _ => dispatch.memory.describe(pointer.address),
        };
        let has_stack = pointer.window == Window::Local && self.launch.entry.has("uses_dynamic_stack");
        let kind = if has_stack && place.as_ref().is_some_and(|it| it.offset > 0) {
            ErrorKind::StackOverflow
        } else {
            ErrorKind::Bounds
        };
        Fault::new(kind, pointer.lane, format!("{verb} {bytes} bytes at {whither}")).about(place).raise()
    }

    /// Comes after a wait.
    #[inline(never)]
    pub fn forget_arrivals(&mut self, wave: &Wave) {
        self.arriving.retain(|load| load.wave != self.wave || !wave.flights.has_ended(&load.ticket));
    }

    /// No load is still to write these bytes.
    pub fn check_arrival(&self, pointer: Pointer, bytes: usize) -> Outcome {
        let overlaps = |load: &&Arriving| {
            load.addresses.start < pointer.address + bytes as u64 && pointer.address < load.addresses.end
        };
        let Some(load) = self.arriving.iter().find(overlaps).filter(|_| pointer.window == Window::Shared) else {
            return Ok(());
        };
        let place = self.launch.dispatch.place(pointer);
        let thread = load.wave * self.launch.dispatch.warp_size;
        let other = Act { thread, ..self.act(0, load.step, "starts that load here".into()) };
        Fault::new(ErrorKind::Wait, pointer.lane, format!("uses {place} before the wait for the load into it"))
            .about(place)
            .with(other)
            .help("the wave that loads to LDS has to wait for its vector loads, before any barrier that lets others use them")
            .raise()
    }

    fn scratch_offset(&self, pointer: Pointer, bytes: usize, verb: &str) -> Outcome<usize> {
        let offset = pointer.address - u64::from(LOCAL_START);
        if offset + bytes as u64 <= self.launch.sizes.scratch {
            Ok(offset as usize)
        } else {
            self.stray(pointer, bytes, verb)
        }
    }

    #[inline]
    pub fn read(&mut self, wave: &Wave, pointer: Pointer, bytes: &mut [u8]) -> Outcome {
        if pointer.window == Window::Local {
            let offset = self.scratch_offset(pointer, bytes.len(), "reads")?;
            for (at, byte) in (offset..).zip(bytes) {
                *byte =
                    (wave.scratch.get(at / 4).map_or(Wave::UNWRITTEN, |row| row[pointer.lane]) >> (8 * (at % 4))) as u8;
            }
            return Ok(());
        }
        let host = self.locate(pointer, bytes.len(), "reads")?;
        // SAFETY: the bytes are in a live region.
        unsafe { racy::read(host, bytes) };
        Ok(())
    }

    /// Tells whether that changes the bytes, unless nobody will ask.
    #[inline]
    pub fn write(&mut self, wave: &mut Wave, pointer: Pointer, bytes: &[u8]) -> Outcome<bool> {
        if pointer.window == Window::Local {
            let offset = self.scratch_offset(pointer, bytes.len(), "writes")?;
            wave.reach_scratch(offset + bytes.len());
            for (at, byte) in (offset..).zip(bytes) {
                let word = &mut wave.scratch[at / 4][pointer.lane];
                *word = *word & !(0xff << (8 * (at % 4))) | u32::from(*byte) << (8 * (at % 4));
            }
            return Ok(true);
        }
        let host = self.locate(pointer, bytes.len(), "writes")?;
        self.watcher.before_write(pointer, bytes.len(), false)?;
        self.had_effect |= pointer.window == Window::Global;
        let mut old = [0; 16];
        let old = &mut old[..if self.watcher.is_sanitizing() { bytes.len() } else { 0 }];
        // SAFETY: the bytes are in a live region, which is writable.
        unsafe {
            racy::read(host, old);
            racy::write(host, bytes);
        }
        Ok(old != bytes)
    }

    /// Changes a word of 4 or 8 bytes in one step, and gives what it held.
    pub fn update(&mut self, pointer: Pointer, bytes: usize, change: impl Fn(u64) -> u64) -> Outcome<u64> {
        if pointer.window == Window::Local {
            return Fault::new(
                ErrorKind::Bounds,
                pointer.lane,
                "gives an atomic an address in scratch memory, which has none",
            )
            .raise();
        }
        let host = self.locate(pointer, bytes, "updates")?;
        if !pointer.address.is_multiple_of(bytes as u64) {
            let place = self.launch.dispatch.place(pointer);
            return Fault::new(ErrorKind::Align, pointer.lane, format!("updates {bytes} bytes at {place}"))
                .about(place)
                .raise();
        }
        self.watcher.before_write(pointer, bytes, true)?;
        let narrow = |word: u64| word & u64::MAX >> (64 - 8 * bytes);
        let old = if pointer.window == Window::Shared {
            // Only this host thread has the workgroup's LDS, whose words need not be aligned on the host.
            let first = (pointer.address - SHARED_START) as usize / 4;
            let words = &mut self.lds[first..first + bytes / 4];
            let old = words.iter().rfold(0, |value, word| value << 32 | u64::from(*word));
            let new = change(old);
            words.iter_mut().zip([new as u32, (new >> 32) as u32]).for_each(|(word, new)| *word = new);
            return Ok(old);
        } else if bytes == 4 {
            // SAFETY: the word is aligned, and in a live region that is writable.
            unsafe { u32::update(host, |old| change(old.into()) as u32) }.into()
        } else {
            // SAFETY: the same.
            unsafe { u64::update(host, &change) }
        };
        self.had_effect |= narrow(change(old)) != old;
        if pointer.address == DOORBELL {
            self.call_host()?;
        }
        Ok(old)
    }

    #[cold]
    fn call_host(&mut self) -> Outcome {
        let served = self.call_buffers.entry(self.wave).or_default().serve(self.launch.heap)?;
        if self.printed.len() < printf::MAX_PENDING {
            self.printed.extend(served.printed);
        }
        for (lane, address, size) in served.allocations {
            self.watcher.log(Pointer { window: Window::Global, address, lane }, size as usize, Deed::Allocate, true);
        }
        Ok(())
    }
}

impl Wave {
    /// Makes room for so many bytes of each lane's scratch memory.
    #[inline]
    pub fn reach_scratch(&mut self, bytes: usize) {
        if self.scratch.len() < bytes.div_ceil(4) {
            self.scratch.resize(bytes.div_ceil(4), Row::splat(Wave::UNWRITTEN));
        }
    }
}
