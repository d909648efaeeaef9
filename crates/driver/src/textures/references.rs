//! A module's `.texref` and `.surfref` variables. A launch takes what each is bound to at that moment.

use warpsmith_device::texture::{Descriptor, HandleKind};

use super::arrays::FOR_SURFACES;
use super::format::Format;
use super::limits;
use super::resource::{Resource, Sampling};
use crate::driver::Driver;
use crate::error::{Error, Result, ensure};
use crate::ids::{ModuleId, ReferenceId};

#[derive(Clone, Copy)]
pub struct Reference {
    pub resource: Option<Resource>,
    /// Of linear memory. A program may set it before or after it binds that.
    pub format: Format,
    pub sampling: Sampling,
    kind: HandleKind,
    /// Its module, and its handle there. A program can also make one that no kernel can name.
    variable: Option<(ModuleId, u64)>,
}

impl Reference {
    fn new(kind: HandleKind, variable: Option<(ModuleId, u64)>) -> Reference {
        Reference { resource: None, format: Format::FLOAT, sampling: Sampling::default(), kind, variable }
    }

    pub(super) fn is_in(&self, module: ModuleId) -> bool {
        self.variable.is_some_and(|(own, _)| own == module)
    }
}

impl Driver {
    pub fn reference_named(&mut self, kind: HandleKind, module: ModuleId, name: &str) -> Result<ReferenceId> {
        let found = self.modules.get(module)?.code.machine.variable(name);
        let (handle, _) = found.filter(|(at, _)| HandleKind::of_reference(*at) == Some(kind)).ok_or(Error::NotFound)?;
        let variable = Some((module, handle));
        let references = &mut self.textures.references;
        let known = references.iter().find(|(_, reference)| reference.variable == variable).map(|(id, _)| *id);
        Ok(known.unwrap_or_else(|| references.add(Reference::new(kind, variable))))
    }

    pub fn create_reference(&mut self) -> ReferenceId {
        self.textures.references.add(Reference::new(HandleKind::Texture, None))
    }

    /// A module's own lasts as long as the module.
    pub fn destroy_reference(&mut self, id: ReferenceId) -> Result {
        if self.reference(HandleKind::Texture, id)?.variable.is_none() {
            self.textures.references.remove(&id);
        }
        Ok(())
    }

    pub fn reference(&self, kind: HandleKind, id: ReferenceId) -> Result<Reference> {
        self.textures
            .references
            .get(&id)
            .copied()
            .filter(|reference| reference.kind == kind)
            .ok_or(Error::InvalidHandle)
    }

    pub fn set_sampling(&mut self, id: ReferenceId, change: impl FnOnce(&mut Sampling)) -> Result {
        let mut reference = self.reference(HandleKind::Texture, id)?;
        change(&mut reference.sampling);
        reference.sampling.sampler()?;
        self.textures.references.insert(id, reference);
        Ok(())
    }

    pub fn set_format(&mut self, id: ReferenceId, format: Format) -> Result {
        let reference = self.reference(HandleKind::Texture, id)?;
        self.texel_of(format)?;
        self.textures.references.insert(id, Reference { format, ..reference });
        Ok(())
    }

    pub fn bind(&mut self, kind: HandleKind, id: ReferenceId, resource: Resource) -> Result {
        let reference = self.reference(kind, id)?;
        self.texels_of(resource)?;
        let format = match resource {
            Resource::Array(array) => {
                let shape = self.array(array)?.shape;
                ensure(kind == HandleKind::Texture || shape.flags & FOR_SURFACES != 0)?;
                shape.format
            }
            Resource::Mipmap(mipmap) => self.mipmap(mipmap)?.shape.format,
            Resource::Linear { format, .. } | Resource::Pitched { format, .. } => format,
        };
        self.textures.references.insert(id, Reference { resource: Some(resource), format, ..reference });
        Ok(())
    }

    /// Binds from the aligned address before `address`, and gives the bytes between the two. Null unbinds.
    pub fn bind_address(&mut self, id: ReferenceId, address: u64, size: u64) -> Result<u64> {
        let reference = self.reference(HandleKind::Texture, id)?;
        ensure(address == 0 || self.memory.host_address(address, 0).is_ok())?;
        let offset = address % u64::from(limits::ALIGNMENT);
        let size = size.saturating_add(offset);
        let resource =
            (address != 0).then_some(Resource::Linear { start: address - offset, format: reference.format, size });
        self.textures.references.insert(id, Reference { resource, ..reference });
        Ok(offset)
    }

    /// One whose memory has gone counts as unbound, which is a fault only if the kernel uses it.
    pub(crate) fn bound_references(&self, module: ModuleId) -> Vec<(u64, Descriptor)> {
        let bound = |reference: &Reference| {
            let (_, handle) = reference.variable?;
            let descriptor = match (reference.kind, reference.resource?) {
                (HandleKind::Surface, resource) => self.describe_surface(resource),
                (HandleKind::Texture, mut resource) => {
                    if let Resource::Linear { format, .. } | Resource::Pitched { format, .. } = &mut resource {
                        *format = reference.format;
                    }
                    self.describe_texture(resource, &reference.sampling, None)
                }
            };
            Some((handle, descriptor.ok()?))
        };
        self.textures.references.values().filter(|reference| reference.is_in(module)).filter_map(bound).collect()
    }
}
