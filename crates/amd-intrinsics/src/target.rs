//! AMD's GPUs, as the rest of the compiler sees them.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Dimension, MemoryKind, PointerWidth, Primitive, Space, SpaceInfo, Target, Vendor};

use crate::call::build_call;
use crate::{PREFIX, space};

pub static AMDGPU: Target = Target {
    vendor: Vendor::Amd,
    triple: "amdgcn-amd-amdhsa",
    check_triple,
    spaces: &[
        inferred(space::GLOBAL, MemoryKind::Global, PointerWidth::ByLayout),
        inferred(space::LDS, MemoryKind::Shared, PointerWidth::Short),
        inferred(space::CONSTANT, MemoryKind::Constant, PointerWidth::ByLayout),
        inferred(space::PRIVATE, MemoryKind::Stack, PointerWidth::Short),
        explicit(space::REGION, MemoryKind::Other),
        explicit(space::SHORT_CONSTANT, MemoryKind::Constant),
    ],
    warp_size: 64,
    widest_access: 16,
    has_intrinsic: |name| name.starts_with(PREFIX),
    call_intrinsic: build_call,
    primitives: &[
        (Primitive::Dimension(Dimension::ThreadIndex, 0), "llvm.amdgcn.workitem.id.x"),
        (Primitive::Dimension(Dimension::ThreadIndex, 1), "llvm.amdgcn.workitem.id.y"),
        (Primitive::Dimension(Dimension::ThreadIndex, 2), "llvm.amdgcn.workitem.id.z"),
        (Primitive::Dimension(Dimension::BlockIndex, 0), "llvm.amdgcn.workgroup.id.x"),
        (Primitive::Dimension(Dimension::BlockIndex, 1), "llvm.amdgcn.workgroup.id.y"),
        (Primitive::Dimension(Dimension::BlockIndex, 2), "llvm.amdgcn.workgroup.id.z"),
        (Primitive::PointsTo(MemoryKind::Shared), "llvm.amdgcn.is.shared"),
        (Primitive::PointsTo(MemoryKind::Stack), "llvm.amdgcn.is.private"),
        (Primitive::CycleCounter, "llvm.readcyclecounter"),
        (Primitive::SteadyCounter, "llvm.readsteadycounter"),
    ],
    link_time_functions: &[],
    assembly_may_end_thread: |text| text.contains("s_endpgm") || text.contains("s_trap"),
};

const fn inferred(space: Space, kind: MemoryKind, width: PointerWidth) -> SpaceInfo {
    SpaceInfo { space, kind, width, is_worth_inferring: true }
}

const fn explicit(space: Space, kind: MemoryKind) -> SpaceInfo {
    SpaceInfo { space, kind, width: PointerWidth::Short, is_worth_inferring: false }
}

fn check_triple(triple: &str) -> Result<()> {
    match triple.split('-').next() {
        Some(arch) if arch == "amdgcn" || arch.starts_with("amdgpu") => Ok(()),
        Some("" | "unknown") | None => Ok(()),
        Some("nvptx64" | "nvptx") => {
            Err(Diagnostic::new(format!("this module is for an NVIDIA GPU (`{triple}`), not for an AMD GPU"))
                .with_help("compile it to PTX, or have the front end emit amdgcn-amd-amdhsa"))
        }
        Some(_) => Err(Diagnostic::new(format!("this module is for the target `{triple}`, not for an AMD GPU"))
            .with_help("have the front end emit amdgcn-amd-amdhsa; for clang, add --offload-device-only")),
    }
}
