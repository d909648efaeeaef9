//! Texture and surface objects. The handle of each is the address of its descriptor.

use warpsmith_device::texture::{Descriptor, HandleKind};

use super::resource::{Resource, Sampling, View};
use crate::allocations::AllocationKind;
use crate::command::Command;
use crate::driver::Driver;
use crate::error::{Error, Result};
use crate::ids::{ContextId, StreamId};

/// What it was made from, which a program can read back.
#[derive(Clone, Copy)]
pub struct Object {
    pub resource: Resource,
    pub sampling: Sampling,
    pub view: Option<View>,
    kind: HandleKind,
    pub(super) context: ContextId,
}

impl Driver {
    pub fn create_texture(
        &mut self,
        context: ContextId,
        resource: Resource,
        sampling: Sampling,
        view: Option<View>,
    ) -> Result<u64> {
        let descriptor = self.describe_texture(resource, &sampling, view.as_ref())?;
        self.add_object(Object { resource, sampling, view, kind: descriptor.kind, context }, &descriptor)
    }

    pub fn create_surface(&mut self, context: ContextId, resource: Resource) -> Result<u64> {
        let descriptor = self.describe_surface(resource)?;
        let object = Object { resource, sampling: Sampling::default(), view: None, kind: descriptor.kind, context };
        self.add_object(object, &descriptor)
    }

    fn add_object(&mut self, object: Object, descriptor: &Descriptor) -> Result<u64> {
        let handle = self.allocate(object.context, Descriptor::SIZE as u64, AllocationKind::Descriptor)?;
        self.memory.bytes_mut(handle, Descriptor::SIZE)?.copy_from_slice(descriptor.to_bytes());
        self.textures.objects.insert(handle, object);
        Ok(handle)
    }

    pub fn object(&self, kind: HandleKind, handle: u64) -> Result<Object> {
        self.textures.objects.get(&handle).copied().filter(|object| object.kind == kind).ok_or(Error::InvalidValue)
    }

    /// The call does not wait, and kernels that are already queued can still use the object. Null is no error.
    pub fn destroy_object(&mut self, kind: HandleKind, handle: u64) -> Result {
        if handle == 0 {
            return Ok(());
        }
        let context = self.object(kind, handle)?.context;
        self.textures.objects.remove(&handle);
        let queue = self.queue(StreamId::LEGACY, Some(context))?;
        self.submit_after(queue, Command::Free(handle), self.all_work().points).map(drop)
    }
}
