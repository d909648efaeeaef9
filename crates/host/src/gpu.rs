//! The device as the host program sees it.
//!
//! The host's memory has the addresses of this process, so a kernel reaches what is registered at the same address, and
//! can follow any pointer into it. The host holds the device's own addresses too, but faults on touching them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_interpreter::Memory;
use warpsmith_mlir::{LaunchSite, Service};
use warpsmith_runtime::{Device, Launch, Module, Observer, TiledMemRef, Watch};

use crate::launches::{Launches, launched_at};
use crate::library::c_string;
use crate::memory::HostMemory;
use crate::memref::{MemRef, load};

/// Where kernels run.
pub struct Gpu<'a> {
    pub device: &'a mut dyn Device,
    /// By the name of the `gpu.module` or `gpu.binary`.
    pub modules: &'a HashMap<String, Module>,
    pub observer: &'a dyn Observer,
    /// For each launch.
    pub timeout: Option<Duration>,
    /// What every launch looks out for, such as races.
    pub watch: Watch,
}

/// A program's use of the device.
pub(crate) struct Session<'scope, 'env> {
    pub gpu: Gpu<'env>,
    pub launches: Launches<'scope, 'env>,
    pub host: HostMemory,
    sites: &'env [LaunchSite],
    /// Where each range of the host's memory that kernels can reach starts, and where it ends.
    mapped: BTreeMap<u64, u64>,
    /// What a kernel gets for a pointer to any other host memory: it faults there, and only if it uses it.
    unreachable: Option<u64>,
}

impl<'scope, 'env> Session<'scope, 'env> {
    pub fn new(gpu: Gpu<'env>, launches: Launches<'scope, 'env>, sites: &'env [LaunchSite]) -> Self {
        Session { gpu, launches, host: HostMemory::default(), sites, mapped: BTreeMap::new(), unreachable: None }
    }

    pub fn serve(&mut self, service: Service, args: &[u64]) -> Result<u64> {
        match (service, args) {
            (Service::Allocate, &[size, 0]) => {
                let address = self.gpu.device.allocate_uninitialised(size, "a gpu.alloc")?;
                self.host.on_device.insert(address, size);
                return Ok(address);
            }
            (Service::Allocate, &[size, _]) => {
                let address = self.host.allocate(size, "a gpu.alloc")?;
                return self.map(address, size, "a gpu.alloc").map(|()| address);
            }
            (Service::Free, &[address]) if self.host.on_device.remove(&address).is_some() => {
                self.launches.wait_for_all()?;
                self.gpu.device.free(address)?;
            }
            (Service::Free, &[address]) => {
                self.unregister(address)?;
                self.host.free(address)?;
            }
            (Service::Register, &[rank, descriptor, element]) => {
                let memref = MemRef::read(&self.host, rank, descriptor)?;
                if !self.host.is_on_device(memref.aligned) {
                    self.map(memref.aligned, memref.extent().saturating_mul(element), "a registered memref")?;
                }
            }
            (Service::Unregister, &[address]) => self.unregister(address)?,
            (Service::Copy, &[to, from, size]) => {
                let bytes = match self.host.is_on_device(from) {
                    true => self.gpu.device.read(from, size as usize)?.into_owned(),
                    false => self.host.bytes(from, size as usize)?.to_vec(),
                };
                self.write(to, &bytes)?;
            }
            (Service::Fill, &[to, size, element, element_size]) if element_size > 0 => {
                let element = self.host.bytes(element, element_size as usize)?.to_vec();
                self.fill(to, size, &element)?;
            }
            (Service::Launch, &[site, buffer, ref sizes @ .., stream])
                if let Some(site) = self.sites.get(site as usize) =>
            {
                self.launch(site, buffer, sizes, stream)?;
            }
            (Service::NewStream, []) => return Ok(self.launches.streams.create()),
            (Service::Follow, &[stream, other]) => self.launches.streams.follow(stream, other),
            (Service::Wait, &[stream]) => self.launches.wait(stream)?,
            (Service::TensorMap, &[rank, descriptor, element, interleave, swizzle, _, fill, sides]) => {
                let MemRef { aligned, offset, sizes, strides } = MemRef::read(&self.host, rank, descriptor)?;
                let side = |axis: u64| load(&self.host, sides.wrapping_add(8 * axis), 8).map(|side| side as i64);
                let sides = (0..rank).map(side).collect::<Result<Vec<_>>>()?;
                let [element, interleave, swizzle] = [element, interleave, swizzle].map(|mode| mode as u32);
                let aligned = self.reachable(aligned)?;
                let memref = TiledMemRef {
                    aligned,
                    offset,
                    sizes: &sizes,
                    strides: &strides,
                    sides: &sides,
                    element,
                    interleave,
                    swizzle,
                    fills_with_nan: fill != 0,
                };
                return Ok(memref.place(self.gpu.device)?);
            }
            (Service::Fail, &[message]) => {
                let message = c_string(&self.host, message)?;
                return Err(Diagnostic::new(format!("assertion failed: {}", String::from_utf8_lossy(&message))));
            }
            _ => return Err(Diagnostic::new(format!("`{}` cannot take these arguments", service.name()))),
        }
        Ok(0)
    }

    /// Repeats `element`, which is not empty, over `size` bytes.
    pub fn fill(&mut self, to: u64, size: u64, element: &[u8]) -> Result<()> {
        const CHUNK: usize = 1 << 16;
        let chunk = element.repeat(CHUNK.div_ceil(element.len()));
        let part = |start: u64| &chunk[..chunk.len().min((size - start) as usize)];
        (0..size).step_by(chunk.len()).try_for_each(|start| self.write(to.wrapping_add(start), part(start)))
    }

    fn write(&mut self, to: u64, bytes: &[u8]) -> Result<()> {
        match self.host.is_on_device(to) {
            true => self.gpu.device.write(to, bytes)?,
            false => self.host.bytes_mut(to, bytes.len())?.copy_from_slice(bytes),
        }
        Ok(())
    }

    /// Programs register views of what they have registered, so ranges that overlap merge.
    fn map(&mut self, mut start: u64, size: u64, label: &str) -> Result<()> {
        self.host.bytes(start, size as usize)?;
        let mut end = start + size;
        if self.range_at(start).is_some_and(|known| self.mapped[&known] >= end) {
            return Ok(());
        }
        while let Some((&other, &other_end)) = self.mapped.range(..end).next_back().filter(|(_, end)| **end > start) {
            start = start.min(other);
            end = end.max(other_end);
            self.unmap(other)?;
        }
        if end > start {
            // SAFETY: the bytes are the host's own, and `release` unmaps them before they are freed.
            #[allow(unsafe_code)]
            unsafe { self.gpu.device.map_host(start as *mut u8, end - start, label) }?;
        }
        self.mapped.insert(start, end);
        Ok(())
    }

    fn unmap(&mut self, start: u64) -> Result<()> {
        self.launches.wait_for_all()?;
        match self.mapped.remove(&start) {
            Some(end) if end > start => Ok(self.gpu.device.unmap_host(start)?),
            _ => Ok(()),
        }
    }

    fn unregister(&mut self, address: u64) -> Result<()> {
        let start = self.range_at(address);
        self.unmap(start.ok_or_else(|| Diagnostic::new("the device does not have this memory, or no longer has it"))?)
    }

    /// Frees host memory, which need not have been unregistered.
    pub fn release(&mut self, address: u64) -> Result<()> {
        let addresses = address..=address.saturating_add(self.host.size_at(address));
        while let Some((&start, _)) = self.mapped.range(addresses.clone()).next() {
            self.unmap(start)?;
        }
        self.host.free(address)
    }

    /// The start of the mapped range that an address is in or at the end of.
    fn range_at(&self, address: u64) -> Option<u64> {
        self.mapped.range(..=address).next_back().filter(|(_, end)| address <= **end).map(|(start, _)| *start)
    }

    /// The pointer itself, unless it leads to host memory that kernels cannot reach.
    fn reachable(&mut self, address: u64) -> Result<u64> {
        match self.unreachable {
            _ if !self.host.is_or_was_own(address) || self.range_at(address).is_some() => Ok(address),
            Some(unreachable) => Ok(unreachable),
            None => {
                Ok(*self.unreachable.insert(self.gpu.device.allocate(0, "memory that is freed or not registered")?))
            }
        }
    }

    fn launch(&mut self, site: &LaunchSite, buffer: u64, sizes: &[u64], stream: u64) -> Result<()> {
        let here = |fault: Diagnostic| launched_at(site.span, fault);
        let launch = self.describe(site, buffer, sizes).map_err(here)?;
        let Gpu { modules, observer, .. } = self.gpu;
        let module = modules
            .get(&site.module)
            .ok_or_else(|| here(Diagnostic::new(format!("`@{}` is not loaded", site.module))))?;
        module
            .kernel(Some(&site.kernel))
            .and_then(|kernel| launch.check(kernel))
            .map_err(|error| here(error.into()))?;
        // A diagnostic has no room for the kind of a kernel's fault, and a GPU tells the observer nothing by itself.
        let failed = |error| {
            observer.fault(&error);
            here(error.into())
        };
        if stream == 0 && self.launches.streams.is_idle() {
            self.launches.check()?;
            return self.gpu.device.launch(module, &site.kernel, &launch, observer).map_err(failed);
        }
        let launch = Launch { cancel: Some(Arc::clone(&self.launches.cancel)), ..launch };
        // SAFETY: the modules outlive the session, and nothing is unmapped before all launches have ended. The host uses
        // the kernel's bytes meanwhile only if the program does, as it may on a GPU.
        #[allow(unsafe_code)]
        let detached = unsafe { self.gpu.device.detach(module, &site.kernel, launch) }.map_err(failed)?;
        self.launches.start(stream, detached, site.span)?;
        if stream == 0 { self.launches.wait(stream) } else { Ok(()) }
    }

    fn describe(&mut self, site: &LaunchSite, buffer: u64, sizes: &[u64]) -> Result<Launch> {
        let sizes: Vec<u32> = sizes.iter().map(|&size| size.try_into().unwrap_or(u32::MAX)).collect();
        let &[gx, gy, gz, bx, by, bz, cx, cy, cz, shared] = &sizes[..] else {
            return Err(Diagnostic::new("a launch cannot take these arguments"));
        };
        let mut arguments = Vec::new();
        for param in &site.params {
            let place = buffer.wrapping_add(param.offset);
            arguments.push(match param.is_pointer {
                true => self.reachable(load(&self.host, place, 8)?)?.to_le_bytes().to_vec(),
                false => self.host.bytes(place, param.size as usize)?.to_vec(),
            });
        }
        Ok(Launch {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            cluster: Some([cx, cy, cz]).filter(|sizes| *sizes != [0; 3]),
            shared,
            arguments,
            timeout: self.gpu.timeout,
            watch: self.gpu.watch,
            ..Launch::default()
        })
    }
}

/// The device outlives the host's memory, and must keep no pointer into it.
impl Drop for Session<'_, '_> {
    fn drop(&mut self) {
        self.launches.abandon();
        for (&start, _) in self.mapped.iter().filter(|(start, end)| end > start) {
            let _ = self.gpu.device.unmap_host(start);
        }
    }
}
