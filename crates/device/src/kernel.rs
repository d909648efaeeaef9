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
    /// As its code spells it. For an aggregate, that of its elements.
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
