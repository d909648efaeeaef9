//! The device as the host program sees it.
//!
//! The program only ever holds addresses of the host's memory. Device memory has an empty host allocation to stand for
//! it, so that the host faults on touching it. Memory that both may use has a copy on the device, which is brought up
//! to date around each launch that is given a pointer into it. So any [`Device`] serves.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_interpreter::Memory;
use warpsmith_mlir::{LaunchSite, Service};
use warpsmith_runtime::{Device, Launch, Module, Observer, Watch};

use crate::library::c_string;
use crate::memref::{MemRef, load};

/// Where kernels run.
pub struct Gpu<'a> {
    device: &'a mut dyn Device,
    /// By the name of the `gpu.module` or `gpu.binary`.
    modules: &'a HashMap<String, Module>,
    pub(crate) observer: &'a dyn Observer,
    timeout: Option<Duration>,
    watch: Watch,
    /// By host address.
    buffers: BTreeMap<u64, Buffer>,
    /// What a kernel gets for a pointer to any other host memory: it faults there, and only if it uses it.
    unreachable: Option<u64>,
}

#[derive(Clone, Copy)]
struct Buffer {
    on_device: u64,
    size: u64,
    is_shared: bool,
}

impl<'a> Gpu<'a> {
    /// `timeout` is for each launch.
    pub fn new(
        device: &'a mut dyn Device,
        modules: &'a HashMap<String, Module>,
        observer: &'a dyn Observer,
        timeout: Option<Duration>,
    ) -> Gpu<'a> {
        Gpu { device, modules, observer, timeout, watch: Watch::Nothing, buffers: BTreeMap::new(), unreachable: None }
    }

    /// Sets what every launch looks out for, such as races.
    #[must_use]
    pub fn watching(self, watch: Watch) -> Gpu<'a> {
        Gpu { watch, ..self }
    }

    pub(crate) fn serve(
        &mut self,
        service: Service,
        args: &[u64],
        sites: &[LaunchSite],
        host: &mut dyn Memory,
    ) -> Result<u64> {
        match (service, args) {
            (Service::Allocate, &[size, is_shared]) => {
                let (room, label) =
                    if is_shared != 0 { (size, "a gpu.alloc") } else { (0, "the host's view of device memory") };
                let address = host.allocate(room, label)?;
                self.add(address, size, is_shared != 0, "a gpu.alloc")?;
                return Ok(address);
            }
            (Service::Free, &[address]) => {
                self.remove(address)?;
                host.free(address)?;
            }
            (Service::Register, &[rank, descriptor, element]) => {
                let memref = MemRef::read(host, rank, descriptor)?;
                let size = memref.extent().saturating_mul(element);
                host.bytes(memref.aligned, size as usize)?;
                if self.find(memref.aligned).is_none_or(|(start, buffer)| start + buffer.size < memref.aligned + size) {
                    self.add(memref.aligned, size, true, "a registered memref")?;
                }
            }
            (Service::Unregister, &[address]) => self.remove(address)?,
            (Service::Copy, &[to, from, size]) => {
                let bytes = match self.device_only(from) {
                    Some(from) => self.device.read(from, size as usize)?.into_owned(),
                    None => host.bytes(from, size as usize)?.to_vec(),
                };
                self.write(to, &bytes, host)?;
            }
            (Service::Fill, &[to, size, element, element_size]) if element_size > 0 => {
                let element = host.bytes(element, element_size as usize)?.to_vec();
                self.fill(to, size, &element, host)?;
            }
            (Service::Launch, &[site, buffer, ref sizes @ ..]) if let Some(site) = sites.get(site as usize) => {
                self.launch(site, buffer, sizes, host).map_err(|fault| match fault.span() {
                    Some(_) => fault.with_related(site.span, "launched here"),
                    None => fault.or_at(site.span),
                })?;
            }
            (Service::Fail, &[message]) => {
                let message = c_string(host, message)?;
                return Err(Diagnostic::new(format!("assertion failed: {}", String::from_utf8_lossy(&message))));
            }
            _ => return Err(Diagnostic::new(format!("`{}` cannot take these arguments", service.name()))),
        }
        Ok(0)
    }

    /// Repeats `element`, which is not empty, over `size` bytes.
    pub(crate) fn fill(&mut self, to: u64, size: u64, element: &[u8], host: &mut dyn Memory) -> Result<()> {
        const CHUNK: usize = 1 << 16;
        let chunk = element.repeat(CHUNK.div_ceil(element.len()));
        let part = |start: u64| &chunk[..chunk.len().min((size - start) as usize)];
        (0..size).step_by(chunk.len()).try_for_each(|start| self.write(to.wrapping_add(start), part(start), host))
    }

    fn add(&mut self, address: u64, size: u64, is_shared: bool, label: &str) -> Result<()> {
        let on_device = self.device.allocate_uninitialised(size, label)?;
        let replaced = self.buffers.insert(address, Buffer { on_device, size, is_shared });
        Ok(replaced.map_or(Ok(()), |old| self.device.free(old.on_device))?)
    }

    fn remove(&mut self, address: u64) -> Result<()> {
        let buffer = self.buffers.remove(&address);
        let buffer =
            buffer.ok_or_else(|| Diagnostic::new("the device does not have this memory, or no longer has it"))?;
        Ok(self.device.free(buffer.on_device)?)
    }

    /// Drops the device's copy of host memory that is about to be freed, if it has one.
    pub(crate) fn forget(&mut self, address: u64) -> Result<()> {
        if self.buffers.contains_key(&address) { self.remove(address) } else { Ok(()) }
    }

    /// The buffer that an address is in or at the end of, and its start.
    fn find(&self, address: u64) -> Option<(u64, Buffer)> {
        let (&start, &buffer) = self.buffers.range(..=address).next_back()?;
        (address - start <= buffer.size).then_some((start, buffer))
    }

    fn device_only(&self, address: u64) -> Option<u64> {
        self.find(address)
            .filter(|(_, buffer)| !buffer.is_shared)
            .map(|(start, buffer)| buffer.on_device + address - start)
    }

    fn write(&mut self, to: u64, bytes: &[u8], host: &mut dyn Memory) -> Result<()> {
        match self.device_only(to) {
            Some(to) => self.device.write(to, bytes)?,
            None => host.bytes_mut(to, bytes.len())?.copy_from_slice(bytes),
        }
        Ok(())
    }

    /// The device's address for a pointer. The start of any shared buffer behind it goes to `shared`.
    fn translate(&mut self, address: u64, shared: &mut BTreeSet<u64>) -> Result<u64> {
        match (self.find(address), self.unreachable) {
            _ if address == 0 => Ok(0),
            (Some((start, buffer)), _) => {
                shared.extend(buffer.is_shared.then_some(start));
                Ok(buffer.on_device + address - start)
            }
            (None, Some(unreachable)) => Ok(unreachable),
            (None, None) => {
                Ok(*self.unreachable.insert(self.device.allocate(0, "memory that is freed or not registered")?))
            }
        }
    }

    fn launch(&mut self, site: &LaunchSite, buffer: u64, sizes: &[u64], host: &mut dyn Memory) -> Result<()> {
        let sizes: Vec<u32> = sizes.iter().map(|&size| size.try_into().unwrap_or(u32::MAX)).collect();
        let &[gx, gy, gz, bx, by, bz, 0 | 1, 0 | 1, 0 | 1, shared_bytes] = &sizes[..] else {
            return Err(Diagnostic::new("a launch with clusters of several blocks cannot be run"));
        };
        let mut arguments = Vec::new();
        let mut shared = BTreeSet::new();
        for param in &site.params {
            let place = buffer.wrapping_add(param.offset);
            // A pointer may also travel as an index or an i64.
            let is_address = param.is_pointer || param.size == 8 && self.find(load(host, place, 8)?).is_some();
            arguments.push(match is_address {
                true => self.translate(load(host, place, 8)?, &mut shared)?.to_le_bytes().to_vec(),
                false => host.bytes(place, param.size as usize)?.to_vec(),
            });
        }
        let module = self.modules.get(&site.module);
        let module = module.ok_or_else(|| Diagnostic::new(format!("`@{}` is not loaded", site.module)))?;
        let launch = Launch {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared: shared_bytes,
            arguments,
            timeout: self.timeout,
            watch: self.watch,
            ..Launch::default()
        };
        launch.check(module.kernel(Some(&site.kernel))?)?;
        let shared = shared.into_iter().map(|start| (start, self.buffers[&start])).collect::<Vec<_>>();
        for &(start, buffer) in &shared {
            self.device.write(buffer.on_device, host.bytes(start, buffer.size as usize)?)?;
        }
        let ending = self.device.launch(module, &site.kernel, &launch, self.observer);
        // A diagnostic has no room for the kind of a kernel's fault, and a GPU tells the observer nothing by itself.
        ending.inspect_err(|error| self.observer.fault(error))?;
        for (start, buffer) in shared {
            let size = buffer.size as usize;
            host.bytes_mut(start, size)?.copy_from_slice(&self.device.read(buffer.on_device, size)?);
        }
        Ok(())
    }
}
