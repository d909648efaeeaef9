//! What PTX says of its kernels.
//!
//! ```
//! use warpsmith::{Input, ptx};
//!
//! let text = ".version 7.0 .target sm_80 .address_size 64
//!             .entry fill(.param .u64 data, .param .f32 value) { .shared .b8 tile[256]; }";
//! let description = ptx::describe(Input::new("fill.ptx", text))?;
//! let (kernel, resources) = &description.kernels[0];
//! assert_eq!((kernel.name.as_str(), kernel.parameters[1].offset), ("fill", 8));
//! assert_eq!(resources.shared_bytes, 256);
//! # Ok::<(), warpsmith::Error>(())
//! ```

use std::fmt;

use crate::error::Result;
use crate::failure::with_sources;
use crate::input::Input;
use crate::target::PtxVersion;

/// A module's target and kernels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// Its `.version`.
    pub version: PtxVersion,
    /// The architecture that its `.target` names, such as `sm_80`.
    pub target: String,
    /// In the order of the text.
    pub kernels: Vec<(Kernel, Resources)>,
}

/// What a host has to know of a kernel in order to launch it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// As the PTX spells it.
    pub name: String,
    /// A launch gives one argument for each.
    pub parameters: Vec<Parameter>,
    /// The only block that it may be launched with, if it has a `.reqntid`.
    pub required_block: Option<[u32; 3]>,
}

/// One parameter of a kernel. `Display` gives such as `u32`, `u64 pointer` or `24 bytes`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// As the PTX spells it.
    pub name: String,
    /// Such as `u32`. For an aggregate, the type of its elements.
    pub type_name: String,
    /// Whether it is a struct, an array or a vector.
    pub is_aggregate: bool,
    /// Whether it is marked as a pointer. Many compilers mark none.
    pub is_pointer: bool,
    /// From the start of the first parameter, in bytes.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub align: u32,
}

/// What a kernel declares, itself and through the functions that it names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The static shared memory of each block.
    pub shared_bytes: u64,
    /// Whether it also uses shared memory that the launch sizes.
    pub has_dynamic_shared: bool,
    /// The local memory of each thread, with every function's frame counted once.
    pub local_bytes: u64,
    /// Such as `maxntid` and `minnctapersm`, each with its numbers.
    pub directives: Vec<(String, Vec<u32>)>,
}

/// Reads PTX from any compiler, with no device.
pub fn describe(ptx: Input) -> Result<Description> {
    with_sources(|sources| {
        let id = ptx.add_to(sources)?;
        let module = warpsmith_ptx::parse(sources.get(id))?;
        let kernels = module.kernels().zip(warpsmith_ptx::Resources::of_kernels(&module)).map(|(function, used)| {
            let directives = function.directives.iter().map(|(name, values)| (module[*name].into(), values.to_vec()));
            let resources = Resources {
                shared_bytes: used.shared_bytes,
                has_dynamic_shared: used.has_dynamic_shared,
                local_bytes: used.local_bytes,
                directives: directives.collect(),
            };
            (Kernel::new(&module.signature(function)), resources)
        });
        let target = module[module.target[0]].into();
        Ok(Description { version: PtxVersion(module.version), target, kernels: kernels.collect() })
    })
}

impl Kernel {
    pub(crate) fn new(kernel: &warpsmith_ptx::Kernel) -> Kernel {
        let parameters = kernel.parameters.iter().map(|parameter| Parameter {
            name: parameter.name.clone(),
            type_name: parameter.ty.clone(),
            is_aggregate: parameter.is_aggregate,
            is_pointer: parameter.is_pointer,
            offset: parameter.offset,
            size: parameter.size,
            align: parameter.align,
        });
        Kernel { name: kernel.name.clone(), parameters: parameters.collect(), required_block: kernel.required_block }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_aggregate, self.is_pointer) {
            (true, _) => f.pad(&format!("{} bytes", self.size)),
            (false, true) => f.pad(&format!("{} pointer", self.type_name)),
            (false, false) => f.pad(&self.type_name),
        }
    }
}
