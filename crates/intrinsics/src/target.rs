//! NVIDIA's GPUs, as the rest of the compiler sees them.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Dimension, MemoryKind, PointerWidth, Primitive, Shuffle, Space, SpaceInfo, Target, Vendor};

use crate::call::build_call;
use crate::inline::may_end_thread;
use crate::space;
use crate::table::{BUILTIN_PREFIX, PREFIX};

/// An ordinary function in clang's CUDA headers, though it is named like a builtin.
const DEFINED_BY_CLANG: &str = "__nvvm_get_smem_pointer";

pub static NVPTX: Target = Target {
    vendor: Vendor::Nvidia,
    triple: "nvptx64-nvidia-cuda",
    check_triple,
    spaces: &[
        inferred(space::GLOBAL, MemoryKind::Global, PointerWidth::ByLayout),
        inferred(space::SHARED, MemoryKind::Shared, PointerWidth::Narrowable),
        inferred(space::CONSTANT, MemoryKind::Constant, PointerWidth::ByLayout),
        inferred(space::LOCAL, MemoryKind::Stack, PointerWidth::ByLayout),
        explicit(space::TENSOR, MemoryKind::Other, PointerWidth::Short),
        explicit(space::CLUSTER, MemoryKind::Shared, PointerWidth::ByLayout),
        explicit(space::PARAM, MemoryKind::Parameter, PointerWidth::ByLayout),
    ],
    warp_size: 32,
    widest_access: 16,
    has_intrinsic: |name| name.starts_with(PREFIX) || (name.starts_with(BUILTIN_PREFIX) && name != DEFINED_BY_CLANG),
    call_intrinsic: build_call,
    primitives: PRIMITIVES,
    link_time_functions: &["__nvvm_reflect", "llvm.nvvm.reflect", "__nvvm_reflect_ocl"],
    assembly_may_end_thread: may_end_thread,
};

macro_rules! primitives {
    ($($dimension:ident = $register:literal,)* ; $($primitive:expr => $name:literal,)*) => {
        &[
            $(
                (Primitive::Dimension(Dimension::$dimension, 0), concat!("llvm.nvvm.read.ptx.sreg.", $register, ".x")),
                (Primitive::Dimension(Dimension::$dimension, 1), concat!("llvm.nvvm.read.ptx.sreg.", $register, ".y")),
                (Primitive::Dimension(Dimension::$dimension, 2), concat!("llvm.nvvm.read.ptx.sreg.", $register, ".z")),
            )*
            $(($primitive, concat!("llvm.nvvm.", $name)),)*
        ]
    };
}

const PRIMITIVES: &[(Primitive, &str)] = primitives! {
    ThreadIndex = "tid",
    BlockSize = "ntid",
    BlockIndex = "ctaid",
    GridSize = "nctaid",
    BlockIndexInCluster = "cluster.ctaid",
    ClusterSize = "cluster.nctaid",
    ClusterIndex = "clusterid",
    ClusterCount = "nclusterid",
    ;
    Primitive::Lane => "read.ptx.sreg.laneid",
    Primitive::ActiveLanes => "activemask",
    Primitive::Barrier => "barrier0",
    Primitive::Shuffle(Shuffle::Index) => "shfl.sync.idx.i32p",
    Primitive::Shuffle(Shuffle::Up) => "shfl.sync.up.i32p",
    Primitive::Shuffle(Shuffle::Down) => "shfl.sync.down.i32p",
    Primitive::Shuffle(Shuffle::Butterfly) => "shfl.sync.bfly.i32p",
    Primitive::PointsTo(MemoryKind::Global) => "isspacep.global",
    Primitive::PointsTo(MemoryKind::Shared) => "isspacep.shared",
    Primitive::PointsTo(MemoryKind::Constant) => "isspacep.const",
    Primitive::PointsTo(MemoryKind::Stack) => "isspacep.local",
    Primitive::CycleCounter => "read.ptx.sreg.clock64",
    Primitive::SteadyCounter => "read.ptx.sreg.globaltimer",
};

const fn inferred(space: Space, kind: MemoryKind, width: PointerWidth) -> SpaceInfo {
    SpaceInfo { space, kind, width, is_worth_inferring: true }
}

const fn explicit(space: Space, kind: MemoryKind, width: PointerWidth) -> SpaceInfo {
    SpaceInfo { space, kind, width, is_worth_inferring: false }
}

fn check_triple(triple: &str) -> Result<()> {
    match triple.split('-').next() {
        Some("nvptx64" | "" | "unknown") | None => Ok(()),
        Some("nvptx") => Err(Diagnostic::new("32-bit PTX is not supported").with_help("use nvptx64-nvidia-cuda")),
        Some(arch) if arch.starts_with("amdg") => {
            Err(Diagnostic::new(format!("this module is for an AMD GPU (`{triple}`), not for an NVIDIA GPU"))
                .with_help("compile it to a code object, with a processor such as `--arch gfx942`"))
        }
        Some(_) => Err(Diagnostic::new(format!("this module is for the target `{triple}`, not for an NVIDIA GPU"))
            .with_help("have the front end emit nvptx64-nvidia-cuda; for clang, add --cuda-device-only")),
    }
}
