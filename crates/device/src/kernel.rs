//! What a host has to know of a kernel in order to launch it.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The largest block that it takes, of which only the product counts.
    pub max_block: Option<[u32; 3]>,
    /// The only block that it takes.
    pub required_block: Option<[u32; 3]>,
    pub clustering: Clustering,
    pub limits: &'static Limits,
}

/// The launches that a vendor's GPUs take.
#[derive(Debug, PartialEq, Eq)]
pub struct Limits {
    pub block: [u32; 3],
    pub grid: [u32; 3],
    /// What the vendor's code calls [`Kernel::max_block`] and [`Kernel::required_block`].
    pub max_block_name: &'static str,
    pub required_block_name: &'static str,
}

impl Limits {
    pub const NVIDIA: Limits = Limits {
        block: [1024, 1024, 64],
        grid: [i32::MAX as u32, 65535, 65535],
        max_block_name: ".maxntid",
        required_block_name: ".reqntid",
    };
    pub const AMD: Limits = Limits {
        block: [1024; 3],
        grid: [u32::MAX, 65536, 65536],
        max_block_name: ".max_flat_workgroup_size",
        required_block_name: ".reqd_workgroup_size",
    };
}

/// What a kernel demands of the clusters that its blocks are grouped in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clustering {
    /// In blocks.
    pub required: Option<[u32; 3]>,
    pub max_blocks: Option<u32>,
    /// Whether it or its launch has to give a size.
    pub is_explicit: bool,
    /// Whether the grid of a launch counts clusters, and not blocks.
    pub grid_counts_clusters: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// As its code spells it. For an aggregate, that of its elements. AMD's metadata often gives only a size, as
    /// in `untyped32`.
    pub ty: String,
    pub is_aggregate: bool,
    /// Whether it is marked as one. Many producers mark none.
    pub is_pointer: bool,
    /// Its place among the kernel's parameters, in bytes.
    pub offset: u64,
    pub size: u64,
    pub align: u32,
}

impl Kernel {
    /// The size of all the parameters together.
    pub fn parameter_bytes(&self) -> u64 {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}
