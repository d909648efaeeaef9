//! Lets another process use an allocation or an event.
//!
//! What is shared lies in a file in memory. A handle names the exporter's descriptor of that file, and the importer opens
//! it through `/proc`, which the system allows between processes of one user.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use super::event::SharedEvent;
use super::pages::{Pages, memory_file};
use crate::allocations::AllocationKind;
use crate::driver::Driver;
use crate::error::{Error, Result, ensure};
use crate::ids::{ContextId, EventId};
use crate::stall;

const MEMORY_TAG: u64 = u64::from_le_bytes(*b"wsMemory");
const EVENT_TAG: u64 = u64::from_le_bytes(*b"ws Event");

/// `CUipcMemHandle` and `CUipcEventHandle`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct IpcHandle {
    tag: u64,
    process: u64,
    descriptor: u64,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
    padding: [u64; 4],
}

impl IpcHandle {
    fn new(tag: u64, file: &File) -> Result<IpcHandle> {
        stall::note_other_process();
        let inode = file.metadata().map_err(|_| Error::InvalidValue)?.ino();
        Ok(IpcHandle {
            tag,
            process: std::process::id().into(),
            descriptor: file.as_raw_fd() as u64,
            inode,
            padding: [0; 4],
        })
    }

    fn open(self, tag: u64) -> Result<File> {
        ensure(self.tag == tag)?;
        if self.process == std::process::id().into() {
            return Err(Error::InvalidContext);
        }
        stall::note_other_process();
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        let is_same = |about: std::fs::Metadata| about.is_file() && about.ino() == self.inode;
        let is_ours = std::fs::read_link(&path).is_ok_and(|name| name.to_string_lossy().starts_with("/memfd:"));
        let file = is_ours.then(|| File::options().read(true).write(true).open(path).ok()).flatten();
        file.filter(|file| file.metadata().is_ok_and(is_same)).ok_or(Error::InvalidHandle)
    }
}

/// Both by the start of the allocation.
#[derive(Default)]
pub(crate) struct Ipc {
    exported: BTreeMap<u64, File>,
    /// With how often each has been opened.
    imported: BTreeMap<u64, (IpcHandle, usize)>,
}

impl Ipc {
    pub fn forget(&mut self, start: u64) {
        self.exported.remove(&start);
        self.imported.remove(&start);
    }
}

impl Driver {
    /// The first export moves the allocation's bytes. So it gives None while any work may be using them, and is to be
    /// tried again after a wait.
    #[allow(unsafe_code)]
    pub fn export_memory(&mut self, address: u64) -> Result<Option<IpcHandle>> {
        let allocation = self.allocation_holding(address).filter(|it| it.kind == AllocationKind::Device);
        let (start, size) = allocation.map(|it| (it.start, it.size)).ok_or(Error::InvalidValue)?;
        if !self.ipc.exported.contains_key(&start) {
            if self.work.len() > 0 {
                return Ok(None);
            }
            let file = memory_file(size)?;
            file.write_all_at(self.memory.bytes(start, size as usize)?, 0).map_err(|_| Error::OutOfMemory)?;
            let pages = Pages::of_file(&file)?;
            // SAFETY: the pages have as many bytes as the allocation.
            unsafe { self.memory.move_to(start, pages.host(), Arc::new(pages)) };
            // What other processes write is not seen here.
            self.memory.mark_written(start, size);
            self.ipc.exported.insert(start, file);
        }
        IpcHandle::new(MEMORY_TAG, &self.ipc.exported[&start]).map(Some)
    }

    #[allow(unsafe_code)]
    pub fn import_memory(&mut self, context: ContextId, handle: IpcHandle) -> Result<u64> {
        if let Some((start, (_, openings))) = self.ipc.imported.iter_mut().find(|(_, (known, _))| *known == handle) {
            *openings += 1;
            return Ok(*start);
        }
        let pages = Pages::of_file(&handle.open(MEMORY_TAG)?)?;
        let region = pages.region(pages.address(), pages.size());
        let kind = AllocationKind::Imported;
        // SAFETY: the region is all of the pages.
        unsafe { self.memory.map(region, kind.label(), Some(Arc::new(pages))) }?;
        self.allocations.list(region.base, region.size, kind, Some(context));
        self.watch.iter().for_each(|watch| watch.forget_addresses(region.addresses()));
        self.ipc.imported.insert(region.base, (handle, 1));
        Ok(region.base)
    }

    pub fn close_memory(&mut self, start: u64) -> Result {
        let (_, openings) = self.ipc.imported.get_mut(&start).ok_or(Error::InvalidValue)?;
        *openings -= 1;
        if *openings == 0 { self.release(start) } else { Ok(()) }
    }

    pub fn export_event(&mut self, event: EventId) -> Result<IpcHandle> {
        IpcHandle::new(EVENT_TAG, self.event(event)?.shared.as_ref().ok_or(Error::InvalidHandle)?.file())
    }

    pub fn import_event(&mut self, context: ContextId, handle: IpcHandle) -> Result<EventId> {
        let shared = SharedEvent::in_file(handle.open(EVENT_TAG)?)?;
        let event = self.create_event(context, crate::events::DISABLE_TIMING)?;
        self.event(event)?.shared = Some(shared);
        Ok(event)
    }
}
