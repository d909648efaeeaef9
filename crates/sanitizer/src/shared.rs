//! What is known of the memory that a block has to itself, and that the others of its cluster can reach.

use rustc_hash::FxHashMap;
use warpsmith_device::{Pointer, SHARED_START, Written, in_block};

use crate::clock::Time;
use crate::shadow::Shadow;
use crate::site::SiteId;
use crate::tensor_memory::Cell;

/// Of one block's shared memory, and its tensor memory.
pub struct SharedRecord {
    pub shadow: Option<Shadow>,
    pub written: Written,
    /// Empty until it is used.
    pub tensor_memory: Vec<Cell>,
    /// The last access by each thread of another block.
    pub visits: FxHashMap<(u64, usize), Visit>,
}

pub struct Visit {
    pub time: Time,
    pub site: SiteId,
    pub pointer: Pointer,
}

impl SharedRecord {
    pub fn new(rank: usize, shared_bytes: u64) -> SharedRecord {
        SharedRecord {
            shadow: None,
            written: Written::none(in_block(SHARED_START, rank), shared_bytes),
            tensor_memory: Vec::new(),
            visits: FxHashMap::default(),
        }
    }
}
