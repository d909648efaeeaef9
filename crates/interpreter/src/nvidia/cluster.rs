//! What the intrinsics for clusters mean. As on a GPU, a shared address holds the rank of its block.

use warpsmith_device::{in_block, rank_of};
use warpsmith_ir::MemoryKind;

use crate::kernel::{Position, Reply, Wait};
use crate::memory::kind_at;
use crate::{Call, Datum};

#[derive(Clone, Copy)]
pub enum ClusterCall {
    Arrive,
    Wait,
    MapAddress,
    RankOfAddress,
    IsOwnShared,
    IsExplicit,
}

impl ClusterCall {
    /// By the parts of an intrinsic's name.
    pub fn named(parts: &[&str]) -> Option<ClusterCall> {
        Some(match parts {
            ["barrier", "cluster", "arrive", ..] => ClusterCall::Arrive,
            ["barrier", "cluster", "wait", ..] => ClusterCall::Wait,
            ["mapa", ..] => ClusterCall::MapAddress,
            ["getctarank", ..] => ClusterCall::RankOfAddress,
            ["isspacep", "shared"] => ClusterCall::IsOwnShared,
            ["is_explicit_cluster"] => ClusterCall::IsExplicit,
            _ => return None,
        })
    }

    /// Inline PTX that is one step of the barrier, and nothing else.
    pub fn inline(text: &str) -> Option<ClusterCall> {
        let statement = text.trim_matches(|letter: char| letter.is_whitespace() || "{};".contains(letter));
        let is_barrier = statement.starts_with("barrier.") && !statement.contains(';');
        ClusterCall::named(&statement.split('.').collect::<Vec<_>>()).filter(|_| is_barrier)
    }

    pub fn reply(self, call: &Call<'_>, place: Position) -> Reply {
        let argument = |position: usize| call.arguments[position].bits();
        let bits = match self {
            ClusterCall::Arrive => return Reply::Wait(Wait::ClusterArrival),
            ClusterCall::Wait => return Reply::Wait(Wait::Cluster),
            ClusterCall::MapAddress => in_block(argument(0), argument(1).min(0xff) as usize),
            ClusterCall::RankOfAddress => rank_of(argument(0)) as u64,
            ClusterCall::IsOwnShared => {
                let is_in_other = place.cluster.is_some() && rank_of(argument(0)) != place.rank();
                (kind_at(argument(0)) == MemoryKind::Shared && !is_in_other).into()
            }
            ClusterCall::IsExplicit => place.cluster.is_some().into(),
        };
        Reply::Result(Datum::scalar(call.result, bits).spoiled(call.arguments.iter().find_map(Datum::flaw)))
    }
}
