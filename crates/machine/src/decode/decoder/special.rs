//! The special registers, such as `%tid.x`.

use super::Decoder;
use crate::operand::Slot;
use crate::program::{Operation, Preset};

impl Decoder<'_> {
    /// The machine has one multiprocessor.
    pub(super) fn special_register(&mut self, name: &str, bits: u32) -> Option<Slot> {
        let (name, axis) = name.strip_prefix('%').map(|name| name.split_once('.').unwrap_or((name, "")))?;
        let preset = match (name, ["x", "y", "z"].iter().position(|known| *known == axis)) {
            ("tid", Some(axis)) => Preset::Thread(axis),
            ("ntid", Some(axis)) => Preset::BlockSize(axis),
            ("ctaid", Some(axis)) => Preset::Block(axis),
            ("nctaid", Some(axis)) => Preset::GridSize(axis),
            ("clusterid", Some(axis)) => Preset::Cluster(axis),
            ("nclusterid", Some(axis)) => Preset::ClusterCount(axis),
            ("cluster_ctaid", Some(axis)) => Preset::BlockInCluster(axis),
            ("cluster_nctaid", Some(axis)) => Preset::ClusterSize(axis),
            ("cluster_ctarank", None) => Preset::Rank,
            ("cluster_nctarank", None) => Preset::BlocksPerCluster,
            ("tid" | "ntid" | "ctaid" | "nctaid", None) if axis == "w" => Preset::Constant(0),
            ("smid" | "current_graph_exec", None) => Preset::Constant(0),
            ("nsmid" | "gridid", None) => Preset::Constant(1),
            ("laneid", None) => Preset::Lane,
            ("warpid", None) => Preset::Warp,
            ("nwarpid", None) => Preset::Constant(64),
            ("lanemask_lt", None) => Preset::LaneMask(0b001),
            ("lanemask_le", None) => Preset::LaneMask(0b011),
            ("lanemask_eq", None) => Preset::LaneMask(0b010),
            ("lanemask_ge", None) => Preset::LaneMask(0b110),
            ("lanemask_gt", None) => Preset::LaneMask(0b100),
            ("dynamic_smem_size", None) => Preset::DynamicSharedSize,
            ("total_smem_size" | "aggr_smem_size", None) => Preset::TotalSharedSize,
            ("clock" | "clock64" | "globaltimer" | "globaltimer_lo", None) => return Some(self.clock(bits, 0)),
            ("clock_hi" | "globaltimer_hi", None) => return Some(self.clock(bits, 32)),
            ("envreg1", None) => Preset::GridWorkspace(32),
            ("envreg2", None) => Preset::GridWorkspace(0),
            _ if is_numbered(name.trim_end_matches("_64"), "pm") || is_numbered(name, "envreg") => Preset::Constant(0),
            _ if name.starts_with("reserved_smem_offset_") => Preset::Constant(0),
            _ => return None,
        };
        Some(self.preset(preset, bits))
    }

    /// Every clock counts nanoseconds from the launch.
    fn clock(&mut self, bits: u32, shift: u32) -> Slot {
        let destination = self.scratch(bits);
        self.emit(Operation::Clock { destination, shift });
        destination.slot
    }
}

fn is_numbered(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|number| number.parse::<u8>().is_ok_and(|number| number < 32))
}
