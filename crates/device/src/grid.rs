//! The three-dimensional extents of grids and blocks, and places in them.

use std::fmt;

pub fn volume(extent: [u32; 3]) -> u64 {
    extent.into_iter().fold(1, |volume, length| volume.saturating_mul(length.into()))
}

/// The place with this number, where x counts fastest.
pub fn coordinates(index: u64, extent: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extent.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|coordinate| coordinate as u32)
}

/// The reverse of [`coordinates`].
pub fn index_of(place: [u32; 3], extent: [u32; 3]) -> u64 {
    let [x, y, z] = place.map(u64::from);
    (z * u64::from(extent[1]) + y) * u64::from(extent[0]) + x
}

/// A grid of blocks, and the clusters that it divides into.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub blocks: [u32; 3],
    /// In blocks.
    pub cluster: [u32; 3],
}

impl Tiling {
    /// The grid, in clusters.
    pub fn clusters(self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.blocks[axis] / self.cluster[axis])
    }

    /// The index in the grid of a cluster's block.
    #[inline]
    pub fn block_of(self, cluster: u64, rank: usize) -> u64 {
        if self.cluster == [1; 3] {
            return cluster;
        }
        let outer = coordinates(cluster, self.clusters());
        let inner = coordinates(rank as u64, self.cluster);
        index_of([0, 1, 2].map(|axis| outer[axis] * self.cluster[axis] + inner[axis]), self.blocks)
    }

    /// The reverse of [`block_of`](Self::block_of): a block's cluster, and its rank there.
    pub fn cluster_of(self, block: u64) -> (u64, usize) {
        let place = coordinates(block, self.blocks);
        let rank = index_of([0, 1, 2].map(|axis| place[axis] % self.cluster[axis]), self.cluster);
        (index_of([0, 1, 2].map(|axis| place[axis] / self.cluster[axis]), self.clusters()), rank as usize)
    }
}

/// How every report names a thread.
pub fn thread_name([x, y, z]: [u32; 3], [bx, by, bz]: [u32; 3]) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "thread ({x},{y},{z}) of block ({bx},{by},{bz})"))
}
