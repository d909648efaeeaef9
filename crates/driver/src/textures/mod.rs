//! Arrays, and the textures and surfaces that read them. Formats, modes and flags have the numbers of `cuda.h`.

mod arrays;
mod format;
pub(crate) mod limits;
mod objects;
mod references;
mod resource;

use std::collections::BTreeMap;

pub use arrays::{Array, ArrayShape};
pub use format::Format;
pub use objects::Object;
pub use references::Reference;
pub use resource::{Resource, Sampling, View};
use warpsmith_base::Handles;

use crate::ids::{ArrayId, ContextId, ModuleId, ReferenceId};

#[derive(Default)]
pub(crate) struct Textures {
    arrays: Handles<Array, ArrayId>,
    /// By handle.
    objects: BTreeMap<u64, Object>,
    references: Handles<Reference, ReferenceId>,
}

impl Textures {
    /// Their memory is freed with the context's other allocations.
    pub fn forget_context(&mut self, context: ContextId) {
        self.arrays.retain(|_, array| array.context != context);
        self.objects.retain(|_, object| object.context != context);
    }

    pub fn forget_module(&mut self, module: ModuleId) {
        self.references.retain(|_, reference| !reference.is_in(module));
    }
}
