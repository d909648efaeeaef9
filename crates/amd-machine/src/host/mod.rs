//! What the host does for a kernel that runs: printing, failed assertions and memory for `malloc`.
//!
//! ROCm's device library takes a packet from a buffer, fills in each lane's request, adds to a signal, and waits for the
//! answers. Here each wave has a buffer of its own, with one packet, and gets its answers as it adds to the signal. So
//! no wave waits for another, and printing orders nothing between them.

mod heap;
mod message;

use rustc_hash::FxHashMap;
use warpsmith_device::{ErrorKind, Outcome, Region, fault};

use crate::layout::HOST_CALLS;
use crate::row::{MAX_LANES, lanes_of};
pub use heap::Heap;

/// Where the parts of a buffer lie, in words of 8 bytes. It starts with the addresses of these three.
const HEADER: usize = 8;
const SIGNAL: usize = 16;
const PAYLOADS: usize = 32;
/// The packets that wait for the host.
const READY: usize = 4;
const WORDS_PER_LANE: usize = 8;

pub const DOORBELL: u64 = address_of(SIGNAL + 1);

const PRINT: u32 = 2;
const MEMORY: u32 = 3;

const fn address_of(word: usize) -> u64 {
    HOST_CALLS + 8 * word as u64
}

pub struct CallBuffer {
    words: Vec<u64>,
    /// Those that take several packets, by their numbers.
    messages: FxHashMap<u64, Vec<u64>>,
    begun: u64,
}

/// What a packet has done.
#[derive(Default)]
pub struct Served {
    pub printed: Vec<u8>,
    /// The lane, the address and the size of each.
    pub allocations: Vec<(usize, u64, u64)>,
}

impl Default for CallBuffer {
    fn default() -> CallBuffer {
        let mut words = vec![0; PAYLOADS + MAX_LANES * WORDS_PER_LANE];
        words[..3].copy_from_slice(&[HEADER, PAYLOADS, SIGNAL].map(address_of));
        CallBuffer { words, messages: FxHashMap::default(), begun: 0 }
    }
}

impl CallBuffer {
    pub fn region(&mut self) -> Region {
        let size = size_of_val(&self.words[..]) as u64;
        Region { host: self.words.as_mut_ptr().cast(), base: HOST_CALLS, size, writable: true }
    }

    pub fn serve(&mut self, heap: Option<&Heap>) -> Outcome<Served> {
        let lanes = self.words[HEADER + 1];
        let service = self.words[HEADER + 2] as u32;
        let mut served = Served::default();
        for lane in lanes_of(lanes) {
            let first = PAYLOADS + lane * WORDS_PER_LANE;
            let request: [u64; WORDS_PER_LANE] = std::array::from_fn(|index| self.words[first + index]);
            self.words[first] = match (service, request, heap) {
                (PRINT, ..) => self.add_to_message(request, lane, &mut served.printed)?,
                (MEMORY, [0, size, ..], Some(heap)) => {
                    let address = heap.allocate(size);
                    served.allocations.extend(address.map(|address| (lane, address, size)));
                    address.unwrap_or(0)
                }
                (MEMORY, [address, ..], Some(heap)) if heap.free(address) => 0,
                (MEMORY, _, Some(_)) => {
                    return fault(ErrorKind::Trap, lane, "frees what malloc did not give, or what is free already");
                }
                _ => {
                    return fault(
                        ErrorKind::Trap,
                        lane,
                        format!("asks the host for service {service}, which it lacks"),
                    );
                }
            };
        }
        // The upper half of this word says that the packet is waiting.
        self.words[HEADER + 2] = service.into();
        self.words[READY] = 0;
        Ok(served)
    }
}
