//! What code objects say of their kernels.

use warpsmith_amdgpu::kernels;
use warpsmith_amdgpu::object::CodeObject;
use warpsmith_amdgpu::read::bundle;

use super::disassemble::cannot_use;
use super::target::Target;
use crate::error::Result;
use crate::input::Input;

/// One code object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// What it is for.
    pub target: Target,
    /// The code object version.
    pub version: u8,
    /// Whether it is loadable, and not relocatable.
    pub is_linked: bool,
    /// Those that it has descriptors of.
    pub kernels: Vec<Kernel>,
}

/// A kernel's arguments and resources. Counts of registers are the metadata's, or else the descriptor's, which rounds up.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its symbol.
    pub name: String,
    /// As the metadata lists them, the hidden ones included.
    pub arguments: Vec<Argument>,
    /// The size of all the arguments together.
    pub kernarg_bytes: u64,
    /// Vector registers.
    pub vgprs: u64,
    /// Accumulator registers, where that is known.
    pub agprs: Option<u64>,
    /// Scalar registers, where that is known.
    pub sgprs: Option<u64>,
    /// How many vector registers the compiler spilled to scratch memory, where it says.
    pub vgpr_spills: Option<u64>,
    /// The same for scalar registers, which go to the lanes of vector ones.
    pub sgpr_spills: Option<u64>,
    /// The most work-items in a workgroup, where that is known.
    pub max_workgroup_size: Option<u64>,
    /// The local data share of each workgroup.
    pub lds_bytes: u64,
    /// The private memory of each work-item.
    pub scratch_bytes: u64,
    /// Whether its stack may grow beyond that.
    pub has_dynamic_stack: bool,
    /// 32 or 64 lanes.
    pub wave_size: u8,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its name in the source.
    pub name: Option<String>,
    /// Such as `by_value`, `global_buffer` or `hidden_block_count_x`.
    pub kind: String,
    /// Its type in the source.
    pub type_name: Option<String>,
    /// From the start of the first argument, in bytes.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
}

/// Whether a file starts as one that may hold code objects does: an ELF file, or a clang offload bundle.
pub fn is_container(file: &[u8]) -> bool {
    bundle::is_container(file)
}

/// Describes a code object, or each of those in a clang offload bundle or in a HIP program or library.
///
/// ```
/// use warpsmith::{Input, amd};
///
/// let object = amd::Assembler::new().target("gfx942".parse()?).assemble("end.s", "s_endpgm")?;
/// let descriptions = amd::describe(&Input::new("end.o", object))?;
/// assert!(descriptions[0].target.to_string() == "gfx942" && !descriptions[0].is_linked);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub fn describe(file: &Input) -> Result<Vec<Description>> {
    let read = || -> warpsmith_base::Result<_> {
        let objects = bundle::code_objects(file.contents())?;
        objects.iter().map(|bytes| CodeObject::read(bytes).map(|object| Description::new(&object))).collect()
    };
    read().map_err(|cause| cannot_use(file, &cause))
}

impl Description {
    fn new(object: &CodeObject) -> Description {
        let argument = |kernels::Argument { name, kind, type_name, offset, size, .. }| Argument {
            name,
            kind,
            type_name,
            offset,
            size,
        };
        let kernels = kernels::kernels(object).into_iter().map(|kernel| Kernel {
            name: kernel.name,
            arguments: kernel.arguments.into_iter().map(argument).collect(),
            kernarg_bytes: kernel.argument_bytes,
            vgprs: kernel.vgprs,
            agprs: kernel.agprs,
            sgprs: kernel.sgprs,
            vgpr_spills: kernel.vgpr_spills,
            sgpr_spills: kernel.sgpr_spills,
            max_workgroup_size: kernel.max_workgroup_size,
            lds_bytes: kernel.lds_bytes,
            scratch_bytes: kernel.scratch_bytes,
            has_dynamic_stack: kernel.has_dynamic_stack,
            wave_size: kernel.wave_size,
        });
        Description {
            target: Target(object.target),
            version: object.version,
            is_linked: object.was_linked,
            kernels: kernels.collect(),
        }
    }
}
