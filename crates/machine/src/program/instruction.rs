//! An instruction: what it does, under which guard, and all that it reads and writes.

use std::sync::atomic::Ordering;

use warpsmith_device::Origin;
use warpsmith_sanitizer::SiteId;

use super::cluster::{AsyncStore, CancelCluster};
use super::collective::Collective;
use super::common::{Common, Kind};
use super::lanewise::{Lanewise, Meaning};
use super::matrix::{FragmentTransfer, MatrixTransfer, Product, WarpgroupProduct};
use super::memory::{Atomic, BulkCopy, Mbarrier, SmallCopy, StackChange, SystemCall, Transfer, WordTransfer};
use super::tensor::{MapChange, TensorCopy};
use super::tensor_memory::TensorMemoryOperation;
use super::texture::{SurfaceAccess, SurfaceData, TextureAction, TextureOperation};
use super::watch::{AccessNote, Event, Spread, Watcher};
use crate::operand::{Address, Destination, Operand, Part, Predicate, Slot, Visitor};

/// Something that the active lanes of a warp do together. One line of PTX may become several.
pub struct Instruction {
    /// Only the lanes in which this holds do it.
    pub guard: Option<Predicate>,
    pub operation: Operation,
    pub origin: Origin,
    /// Of an access in a sanitized kernel, until the pass that adds watches takes it.
    pub note: Option<Box<AccessNote>>,
}

#[repr(u8)]
pub enum Operation {
    Common(Common),
    Word(WordTransfer),
    Lanewise(Lanewise),
    AddWithCarry(AddWithCarry),
    Collective(Collective),
    Product(Box<Product>),

    Transfer(Box<Transfer>),
    Atomic(Box<Atomic>),
    Mbarrier(Mbarrier),
    SmallCopy(SmallCopy),
    BulkCopy(Box<BulkCopy>),
    TensorCopy(Box<TensorCopy>),
    MapChange(Box<MapChange>),
    AsyncStore(Box<AsyncStore>),
    CancelCluster(Box<CancelCluster>),
    /// Stores zeros in so many bytes.
    Clear {
        address: Address,
        size: Slot,
    },
    /// Faults if an address is in the shared memory of another block.
    RequireOwnBlock(Address),
    FragmentTransfer(Box<FragmentTransfer>),
    MatrixTransfer(MatrixTransfer),
    WarpgroupProduct(Box<WarpgroupProduct>),
    TensorMemory(Box<TensorMemoryOperation>),
    Texture(Box<TextureOperation>),
    Stack(StackChange),
    SystemCall(SystemCall),
    Fence(Ordering),

    /// Tells the scheduler that the warp may be waiting for another.
    Poll,
    /// Nanoseconds since the launch, shifted right.
    Clock {
        destination: Destination,
        shift: u32,
    },
    /// Ends the launch. It holds the instruction's name.
    Trap(&'static str),

    /// An access to a word that stands in for one to a part of it.
    Narrowed {
        access: Box<Operation>,
        part: Part,
    },
    Watched {
        access: Box<Operation>,
        watcher: Watcher,
    },
    Notify {
        site: SiteId,
        event: Event,
    },
    Spread(Box<Spread>),
}

/// A link in a chain of additions or subtractions, which passes its carry on in [`Slot::CARRY`].
#[derive(Clone, Copy)]
pub struct AddWithCarry {
    pub destination: Destination,
    pub sources: [Slot; 2],
    pub subtracts: bool,
    pub carry_in: bool,
    pub carry_out: bool,
}

impl Instruction {
    pub fn new(operation: Operation, origin: Origin) -> Instruction {
        Instruction { guard: None, operation, origin, note: None }
    }

    /// Shows all that it reads before anything that it writes.
    pub fn for_each_operand(&mut self, mut visit: impl FnMut(Operand<'_>)) {
        let visitor = &mut Visitor(&mut visit);
        visitor.tests(&mut self.guard);
        self.operation.visit(visitor);
    }
}

impl Operation {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        match self {
            Operation::Common(common) => common.visit(visitor),
            Operation::Word(transfer) => transfer.visit(visitor),
            Operation::Lanewise(lanewise) => lanewise.visit(visitor),
            Operation::AddWithCarry(sum) => {
                visitor.reads(&mut sum.sources);
                if sum.carry_in {
                    visitor.reads_reserved(Slot::CARRY);
                }
                visitor.writes([&mut sum.destination]);
                if sum.carry_out {
                    visitor.writes_reserved(Slot::CARRY);
                }
            }
            Operation::Collective(collective) => collective.visit(visitor),
            Operation::Product(product) => product.visit(visitor),
            Operation::Transfer(transfer) => transfer.visit(visitor),
            Operation::Atomic(atomic) => atomic.visit(visitor),
            Operation::Mbarrier(mbarrier) => mbarrier.visit(visitor),
            Operation::SmallCopy(copy) => copy.visit(visitor),
            Operation::BulkCopy(copy) => copy.visit(visitor),
            Operation::TensorCopy(copy) => copy.visit(visitor),
            Operation::MapChange(change) => change.visit(visitor),
            Operation::AsyncStore(store) => store.visit(visitor),
            Operation::CancelCluster(request) => request.visit(visitor),
            Operation::Clear { address, size } => visitor.reads([&mut address.base, size]),
            Operation::RequireOwnBlock(address) => visitor.reads([&mut address.base]),
            Operation::FragmentTransfer(transfer) => transfer.visit(visitor),
            Operation::MatrixTransfer(transfer) => transfer.visit(visitor),
            Operation::WarpgroupProduct(product) => product.visit(visitor),
            Operation::TensorMemory(operation) => operation.visit(visitor),
            Operation::Texture(operation) => operation.visit(visitor),
            Operation::Stack(change) => change.visit(visitor),
            Operation::SystemCall(_) => visitor.reads_reserved(Slot::FRAME),
            Operation::Fence(_) | Operation::Poll | Operation::Trap(_) => {}
            Operation::Clock { destination, .. } => visitor.writes([destination]),
            Operation::Narrowed { access, part } => {
                visitor.reads([&mut part.address]);
                access.visit(visitor);
            }
            Operation::Watched { access, .. } => access.visit(visitor),
            Operation::Notify { event, .. } => event.visit(visitor),
            Operation::Spread(spread) => spread.visit(visitor),
        }
    }

    /// Whether the order in which warps do it shows even without a race, or a warp may be waiting in it.
    pub fn takes_turns(&self) -> bool {
        match self {
            Operation::Narrowed { access, .. } | Operation::Watched { access, .. } => access.takes_turns(),
            Operation::Word(_) | Operation::Transfer(_) => false,
            Operation::Texture(operation) => {
                matches!(operation.action, TextureAction::Surface(SurfaceAccess { data: SurfaceData::Reduce(..), .. }))
            }
            other => other.is_access() || matches!(other, Operation::Poll),
        }
    }

    /// Whether it may be looking for a change that somebody outside its cluster makes.
    pub fn may_poll(&self) -> bool {
        matches!(self, Operation::Poll) || matches!(self, Operation::Atomic(atomic) if !atomic.results.is_empty())
    }

    pub fn is_access(&self) -> bool {
        use Operation::*;
        matches!(self, Word(_) | Transfer(_) | Atomic(_) | Mbarrier(_) | SmallCopy(_) | BulkCopy(_))
            || matches!(self, FragmentTransfer(_) | MatrixTransfer(_) | Texture(_) | Stack(_) | SystemCall(_))
            || matches!(self, TensorCopy(_) | MapChange(_) | AsyncStore(_) | CancelCluster(_) | Clear { .. })
            || matches!(self, WarpgroupProduct(_) | TensorMemory(_) | Narrowed { .. } | Watched { .. })
    }

    /// Of a plain load or store: its address, and whether it stores.
    pub fn transfer(&self) -> Option<(Address, bool)> {
        match self {
            Operation::Word(transfer) => Some((transfer.address, transfer.stores)),
            Operation::Transfer(transfer) => Some((transfer.address, transfer.stores)),
            Operation::Narrowed { access, .. } => access.transfer(),
            _ => None,
        }
    }

    /// Notes what a [`Lanewise`] does.
    pub fn meaning(mut self, meaning: impl Into<Option<Meaning>>) -> Operation {
        if let Operation::Lanewise(lanewise) = &mut self {
            lanewise.meaning = meaning.into();
        }
        self
    }

    /// Makes it a part of another operation.
    pub fn wrap(&mut self, outer: impl FnOnce(Box<Operation>) -> Operation) {
        *self = outer(Box::new(std::mem::replace(self, Operation::Poll)));
    }
}

impl From<Transfer> for Operation {
    fn from(transfer: Transfer) -> Operation {
        let Transfer { address, index, size, stores, trail, .. } = transfer;
        match transfer.registers[..] {
            [word] if transfer.has_runs() => {
                Operation::Word(Transfer { address, index, size, stores, trail, registers: [word] })
            }
            _ => Operation::Transfer(Box::new(transfer)),
        }
    }
}

impl Kind {
    pub fn of<const N: usize>(self, destination: Destination, sources: [Slot; N]) -> Operation {
        Operation::Common(Common::new(self, destination, sources))
    }

    pub fn scaling(self, destination: Destination, source: Slot, shift: u32) -> Operation {
        Operation::Common(Common { shift: shift as u8, ..Common::new(self, destination, [source]) })
    }

    pub fn choosing(self, destination: Destination, sources: [Slot; 2], condition: Predicate) -> Operation {
        let flags = [condition, Predicate::FALSE, Predicate::FALSE];
        Operation::Common(Common { flags, ..Common::new(self, destination, sources) })
    }

    pub fn comparing(self, result: Predicate, sources: [Slot; 2]) -> Operation {
        self.choosing(Slot::UNUSED.into(), sources, result)
    }

    pub fn connecting(self, result: Predicate, [a, b]: [Predicate; 2]) -> Operation {
        Operation::Common(Common { flags: [result, a, b], ..Common::new(self, Slot::UNUSED.into(), []) })
    }
}
