//! What a sanitized kernel tells the sanitizer, and how a watched access is reviewed.

use warpsmith_base::Span;
use warpsmith_sanitizer::{Cause, Data, Flow, RegisterId, RegisterUse, Role, SiteId};

use crate::operand::{Predicate, Slot, Visitor};

/// Describes an instruction's access to the sanitizer.
pub struct AccessNote {
    pub site: SiteId,
    pub data: Data,
}

/// Who is shown what an access did.
pub enum Watcher {
    /// The record of each byte's last store, which keeps this place in the PTX.
    Stores(Span),
    /// `is_plain` says that it is a load or a store that may try the sanitizer's short way.
    Sanitizer { note: AccessNote, is_plain: bool },
}

/// Something other than an access that the sanitizer has to know of.
pub enum Event {
    /// Lanes come to a barrier, or to a meeting with these members.
    Approach {
        members: Option<Slot>,
    },
    Fence,
    CommitCopies {
        is_bulk: bool,
    },
    /// Waits for all groups but the `spared` latest.
    AwaitCopies {
        is_bulk: bool,
        spared: u64,
    },
    /// A warpgroup's product starts, with these registers for its sums and for A.
    StartProduct(Box<[Vec<RegisterId>; 2]>),
    CommitProducts,
    /// Waits for all groups but the `spared` latest. The second comes when the whole warpgroup has.
    AwaitProducts {
        spared: u64,
    },
    LeaveProductWait,
    UseRegisters(Box<RegisterUse>),
    /// Waits for the loads from tensor memory, or for the stores.
    AwaitTensorTransfers(Role),
    /// A register gets an undefined value.
    Spoil {
        register: RegisterId,
        cause: Cause,
        is_padding: bool,
    },
    /// A register gets a quotient, which is undefined where the divisor is zero.
    Divide {
        register: RegisterId,
        divisor: Slot,
    },
    /// The scope of a local variable starts or ends.
    ChangeScope {
        address: Slot,
        starts: bool,
    },
    /// A register gets the values of the lanes that `from` names.
    Shuffle {
        register: RegisterId,
        from: Slot,
    },
}

impl Event {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        match self {
            Event::Approach { members } => visitor.reads(members),
            Event::Divide { divisor: slot, .. } | Event::ChangeScope { address: slot, .. } => visitor.reads([slot]),
            Event::Shuffle { from, .. } => {
                visitor.reads([from]);
                visitor.reads_reserved(Slot::MEMBERS);
            }
            Event::Fence | Event::CommitCopies { .. } | Event::AwaitCopies { .. } | Event::Spoil { .. } => {}
            Event::StartProduct(_) | Event::CommitProducts | Event::AwaitProducts { .. } | Event::LeaveProductWait => {}
            Event::UseRegisters(_) | Event::AwaitTensorTransfers(_) => {}
        }
    }
}

/// Passes the taint of an instruction's sources on to its results.
pub struct Spread {
    pub flow: Flow,
    pub conditions: Conditions,
}

/// What a [`Rule`](warpsmith_sanitizer::Rule) asks about the values of an instruction's sources.
#[derive(Clone, Copy)]
pub enum Conditions {
    None,
    Hold([Predicate; 2]),
    AreZero([Slot; 2]),
}

impl Spread {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        match &mut self.conditions {
            Conditions::None => {}
            Conditions::Hold(predicates) => visitor.tests(predicates),
            Conditions::AreZero(slots) => visitor.reads(slots),
        }
    }
}
