//! A launch's arguments: the host's arrays are copied to the device, and what the kernel changed is copied back.
//!
//! A job may outlive its caller's arrays, so it gets copies. They also show which elements the kernel has changed. Only
//! those are stored, so threads that launch on different parts of one array do not undo each other's work.

// Python's arrays come as addresses.
#![allow(unsafe_code)]

use std::ops::Range;

use pyo3::prelude::*;
use warpsmith::{Buffer, Device, Error, ErrorKind, Launch, Result, Scalar};

use crate::error::refusal;

/// What a kernel needs to load four floats at once, and what NumPy gives its arrays.
const VECTOR_ALIGNMENT: usize = 16;

#[derive(FromPyObject)]
pub enum Argument {
    Array(Array),
    Value(Vec<u8>),
}

/// `warpsmith._arrays.Array`, in the host's memory. The caller keeps its owner alive.
#[derive(FromPyObject)]
pub struct Array {
    address: usize,
    size: usize,
    element: String,
    is_writable: bool,
}

/// The arguments, with a copy of each array.
pub struct Staged {
    arguments: Vec<Argument>,
    regions: Vec<Region>,
}

/// An array, or several that overlap. It becomes one buffer, so that they overlap on the device too.
struct Region {
    addresses: Range<usize>,
    /// Of the arrays, among the arguments.
    positions: Vec<usize>,
    element: Scalar,
    /// The bytes of the buffer that come before the region's, so that every array in it keeps its alignment.
    padding: usize,
    /// What the buffer starts with.
    before: Vec<u8>,
    /// What it ends with, if that differs.
    after: Option<Vec<u8>>,
}

impl Array {
    fn addresses(&self) -> Range<usize> {
        self.address..self.address + self.size
    }
}

impl Staged {
    /// # Safety
    /// Each array's bytes can be read.
    pub unsafe fn new(arguments: Vec<Argument>) -> Result<Staged> {
        let mut staged = Staged { arguments, regions: Vec::new() };
        let mut arrays: Vec<_> = staged.arrays().collect();
        arrays.sort_by_key(|(_, array)| (array.size == 0, array.address));
        let mut regions: Vec<Region> = Vec::new();
        for (position, array) in arrays {
            let element: Scalar = array.element.parse()?;
            match regions.last_mut().filter(|region| array.size > 0 && array.address < region.addresses.end) {
                Some(region) => region.include(position, array, element)?,
                None => regions.push(Region::of(position, array, element)),
            }
        }
        for region in regions.iter_mut().filter(|region| !region.addresses.is_empty()) {
            // SAFETY: the region is made of the arrays' bytes.
            let bytes = unsafe { std::slice::from_raw_parts(region.addresses.start as _, region.addresses.len()) };
            region.before = padded_copy(region.padding, bytes)?;
        }
        staged.regions = regions;
        Ok(staged)
    }

    /// The places of two arguments that overlap.
    pub fn overlap(&self) -> Option<[usize; 2]> {
        self.regions.iter().find_map(|region| region.positions.first_chunk().copied())
    }

    /// Gives `run` a launch with the arguments, and keeps what it leaves in the buffers.
    pub fn launch<T>(
        &mut self,
        device: &Device,
        shape: Launch<'_>,
        run: impl FnOnce(&Launch<'_>) -> Result<T>,
    ) -> Result<T> {
        let buffers = self.regions.iter().map(|region| region.upload(device)).collect::<Result<Vec<_>>>()?;
        let mut launch = shape;
        for (position, argument) in self.arguments.iter().enumerate() {
            let home = self.regions.iter().zip(&buffers).find(|(region, _)| region.positions.contains(&position));
            launch = match (argument, home) {
                (Argument::Value(bytes), _) => launch.bytes(bytes),
                (Argument::Array(array), Some((region, buffer))) => match region.offset_of(array.address) {
                    0 => launch.buffer(buffer),
                    offset => launch.value(buffer.address() + offset as u64),
                },
                (Argument::Array(_), None) => unreachable!("each array is in a region"),
            };
        }
        let result = run(&launch)?;
        for (region, buffer) in self.regions.iter_mut().zip(&buffers) {
            region.after =
                buffer.with_bytes(|bytes| (bytes != region.before).then(|| padded_copy(0, bytes)))?.transpose()?;
        }
        Ok(result)
    }

    /// Stores the kernel's changes in the arrays, or none if it has changed what may not be written.
    ///
    /// # Safety
    /// Each writable array's bytes can be written.
    pub unsafe fn store_changes(self) -> Result<()> {
        self.regions.iter().try_for_each(|region| self.check_writable(region))?;
        for region in &self.regions {
            let Some(after) = &region.after else { continue };
            let [before, after] = [&region.before, after].map(|bytes| &bytes[region.padding..]);
            let store = match region.element.size() {
                8 => store_changed::<8>,
                4 => store_changed::<4>,
                2 => store_changed::<2>,
                _ => store_changed::<1>,
            };
            // SAFETY: each element that differs lies in a writable array.
            unsafe { store(region.addresses.start, before, after) };
        }
        Ok(())
    }

    /// A read-only view may change through a writable array that it overlaps.
    fn check_writable(&self, region: &Region) -> Result<()> {
        let Some(after) = &region.after else { return Ok(()) };
        let arrays = self.arrays().filter(|(position, _)| region.positions.contains(position));
        let (writable, read_only): (Vec<_>, Vec<_>) = arrays.partition(|(_, array)| array.is_writable);
        let is_forbidden = |address: usize| {
            let offset = region.offset_of(address);
            region.before[offset] != after[offset] && !writable.iter().any(|(_, it)| it.addresses().contains(&address))
        };
        match read_only.into_iter().find(|(_, array)| array.addresses().any(is_forbidden)) {
            Some((position, _)) => Err(refusal(format!("the kernel changed arg{position}, which is read-only"))),
            None => Ok(()),
        }
    }

    fn arrays(&self) -> impl Iterator<Item = (usize, &Array)> {
        self.arguments.iter().enumerate().filter_map(|(position, argument)| match argument {
            Argument::Array(array) => Some((position, array)),
            Argument::Value(_) => None,
        })
    }
}

impl Region {
    fn of(position: usize, array: &Array, element: Scalar) -> Region {
        let addresses = array.addresses();
        Region { addresses, positions: vec![position], element, padding: 0, before: Vec::new(), after: None }
    }

    fn include(&mut self, position: usize, array: &Array, element: Scalar) -> Result<()> {
        self.addresses.end = self.addresses.end.max(array.addresses().end);
        self.positions.push(position);
        self.positions.sort_unstable();
        self.padding = self.addresses.start % VECTOR_ALIGNMENT;
        let is_aligned = |address: usize| address.is_multiple_of(element.size());
        if element != self.element || !is_aligned(self.addresses.start) || !is_aligned(array.address) {
            self.element = "u8".parse()?;
        }
        Ok(())
    }

    fn offset_of(&self, address: usize) -> usize {
        self.padding + address - self.addresses.start
    }

    fn upload(&self, device: &Device) -> Result<Buffer<u8>> {
        let names: Vec<_> = self.positions.iter().map(|position| format!("arg{position}")).collect();
        let buffer = device.untyped(&names.join(" and "), self.element, self.before.len() / self.element.size())?;
        buffer.write(&self.before).map(|()| buffer)
    }
}

/// Running out of memory must not end the interpreter.
fn padded_copy(padding: usize, bytes: &[u8]) -> Result<Vec<u8>> {
    let size = padding + bytes.len();
    let too_large = |_| Error::new(ErrorKind::OutOfMemory, format!("there is no room for a copy of {size} bytes"));
    let mut copy = Vec::new();
    copy.try_reserve_exact(size).map_err(too_large)?;
    copy.resize(padding, 0);
    copy.extend_from_slice(bytes);
    Ok(copy)
}

/// # Safety
/// At `address`, each element of `SIZE` bytes in which `before` and `after` differ can be written.
unsafe fn store_changed<const SIZE: usize>(address: usize, before: &[u8], after: &[u8]) {
    for (index, (old, new)) in before.as_chunks::<SIZE>().0.iter().zip(after.as_chunks().0).enumerate() {
        if old != new {
            // SAFETY: the caller's promise.
            unsafe { (address as *mut [u8; SIZE]).add(index).write(*new) };
        }
    }
}
