//! All that readers, passes and the interpreter know of a processor. A back end's crate has the row for its own.

use warpsmith_base::{Diagnostic, Result};

use crate::{Align, Builder, Space, Type, Value};

#[derive(Debug)]
pub struct Target {
    pub vendor: Vendor,
    /// As LLVM spells it.
    pub triple: &'static str,
    /// Refuses a module that is for another processor.
    pub check_triple: fn(&str) -> Result<()>,
    /// Where several hold the same kind of memory, the first is the usual one.
    pub spaces: &'static [SpaceInfo],
    /// How many threads run in step.
    pub warp_size: u32,
    /// In bytes.
    pub widest_access: u64,

    /// Whether a function of this name is one of the target's own intrinsics.
    pub has_intrinsic: fn(&str) -> bool,
    /// Appends what a call of one means, given its name, its arguments and the type of its result.
    pub call_intrinsic: fn(&str, &[Value], Type, &mut Builder) -> Result<Value>,
    /// The intrinsic behind each primitive that it has.
    pub primitives: &'static [(Primitive, &'static str)],
    /// Functions that are named like intrinsics, but stay calls until the module has been linked.
    pub link_time_functions: &'static [&'static str],
    /// Whether inline assembly with this text may end its thread.
    pub assembly_may_end_thread: fn(&str) -> bool,
}

/// Whose conventions LLVM IR for a target follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Host,
    Nvidia,
    Amd,
}

#[derive(Clone, Copy, Debug)]
pub struct SpaceInfo {
    pub space: Space,
    pub kind: MemoryKind,
    pub width: PointerWidth,
    /// An access is cheaper there than through a generic pointer.
    pub is_worth_inferring: bool,
}

/// What the pointers of an address space lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Any of the others.
    Generic,
    /// What the host's pointers lead to.
    Global,
    Shared,
    Constant,
    Stack,
    /// Where a parameter that is passed by value can be read in place.
    Parameter,
    /// What only the target's intrinsics reach, or a space that it does not have.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerWidth {
    /// 64 bits, unless the data layout says 32.
    ByLayout,
    /// The same, but the space is so small that addresses in it may always be worked out in 32 bits.
    Narrowable,
    /// Always 32 bits.
    Short,
}

/// An operation that GPUs have in common, though each vendor has its own intrinsic for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    /// Gives an `i32`. The axis is 0, 1 or 2.
    Dimension(Dimension, usize),
    /// The thread's number in its warp, as an `i32`.
    Lane,
    /// A bit for each lane that runs this together with the thread.
    ActiveLanes,
    /// For all threads of the block.
    Barrier,
    /// Takes the mask of the lanes, an `i32`, the lane or distance, and the last lane in range. Gives the other lane's
    /// `i32`, and whether that lane is in range.
    Shuffle(Shuffle),
    /// Whether a generic pointer leads to this kind of memory.
    PointsTo(MemoryKind),
    CycleCounter,
    SteadyCounter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    ThreadIndex,
    BlockSize,
    BlockIndex,
    GridSize,
    BlockIndexInCluster,
    ClusterSize,
    ClusterIndex,
    ClusterCount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Butterfly,
}

/// The processor that runs a program's host code. It has one address space, and no intrinsics of its own.
pub static HOST: Target = Target {
    vendor: Vendor::Host,
    triple: "",
    check_triple: |_| Ok(()),
    spaces: &[],
    warp_size: 1,
    widest_access: 16,
    has_intrinsic: |_| false,
    call_intrinsic: |name, _, _, _| Err(Diagnostic::new(format!("the host has no intrinsic `{name}`"))),
    primitives: &[],
    link_time_functions: &[],
    assembly_may_end_thread: |_| true,
};

impl Target {
    #[inline]
    pub fn info(&self, space: Space) -> Option<&SpaceInfo> {
        self.spaces.iter().find(|info| info.space == space)
    }

    #[inline]
    pub fn kind(&self, space: Space) -> MemoryKind {
        match space {
            Space::GENERIC => MemoryKind::Generic,
            _ => self.info(space).map_or(MemoryKind::Other, |info| info.kind),
        }
    }

    /// The usual space for this kind of memory. Where it has none of its own, that is the generic one.
    #[inline]
    pub fn space(&self, kind: MemoryKind) -> Space {
        self.spaces.iter().find(|info| info.kind == kind).map_or(Space::GENERIC, |info| info.space)
    }

    /// The most bytes that are worth accessing at once, at some alignment.
    pub fn widest_access_at(&self, kind: MemoryKind, align: Align) -> u64 {
        match (self.vendor, kind) {
            // The scalar unit loads that many.
            (Vendor::Amd, MemoryKind::Constant) if align.bytes() >= 4 => 64,
            (Vendor::Amd, MemoryKind::Global) => self.widest_access,
            (Vendor::Amd, MemoryKind::Stack) if align.bytes() >= 4 => self.widest_access,
            _ => align.bytes().min(self.widest_access),
        }
    }

    /// The bits that a generic null pointer has once it is cast to this space. Address 0 is in use where these are not 0.
    pub fn null_in(&self, space: Space) -> u64 {
        let starts_at_zero = matches!(self.kind(space), MemoryKind::Shared | MemoryKind::Stack);
        if self.vendor == Vendor::Amd && starts_at_zero { u32::MAX.into() } else { 0 }
    }

    pub fn build(&self, primitive: Primitive, args: &[Value], ty: Type, builder: &mut Builder) -> Result<Value> {
        let found = self.primitives.iter().find(|(known, _)| *known == primitive);
        let (_, name) = found.ok_or_else(|| Diagnostic::new("this operation does not exist on this processor"))?;
        (self.call_intrinsic)(name, args, ty, builder)
    }

    pub(crate) fn primitive_named(&self, name: &str) -> Option<Primitive> {
        self.primitives.iter().find(|(_, known)| *known == name).map(|&(primitive, _)| primitive)
    }
}
