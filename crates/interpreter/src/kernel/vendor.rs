//! What the scheduler of a kernel needs from whoever knows a vendor's intrinsics and assembly.

use std::rc::Rc;

use warpsmith_ir::{Context, Loc, Types};

use super::Failure;
use super::barrier::Arrival;
use super::position::Position;
use super::view::Spaces;
use crate::referee::Referee;
use crate::thread::Thread;
use crate::{Arena, Call, Datum, Flaw, Memory};

pub trait Vendor {
    fn warp_size(&self) -> usize;

    /// Whether the lanes of a warp that have parted always meet again as soon as they can.
    fn runs_in_step(&self) -> bool {
        false
    }

    /// Whether it answers the calls of a function even where the module defines that.
    fn replaces(&self, _function: &str) -> bool {
        false
    }

    /// Answers a call of an intrinsic, of inline assembly, or of a function that the module only declares.
    fn reply(&mut self, call: &Call<'_>, caller: Caller<'_>) -> Result<Reply, Failure>;
}

/// A thread that has made a call, and what it can reach.
pub struct Caller<'a> {
    pub context: &'a Context,
    pub thread: &'a Thread<'a>,
    pub place: Position,
    pub memory: &'a mut dyn Memory,
    pub referee: &'a mut Referee,
}

/// What becomes of a thread that has made a call.
pub enum Reply {
    Result(Datum),
    Wait(Wait),
    Exit,
}

#[derive(Clone)]
pub enum Wait {
    /// For the lanes of the mask. They meet if they have the same `Rc` and mask, though perhaps at different calls.
    Warp(Rc<dyn WarpAction>, u64),
    /// For the rest of its warp, and then, once that is counted, for the other warps.
    Barrier(Arrival),
    Counted(Arrival),
    /// Until its arrival at the cluster's barrier has been counted.
    ClusterArrival,
    /// For all the threads of the cluster to have arrived there.
    Cluster,
    /// For whichever lanes come to the same call.
    ActiveMask,
    /// The same, and then they run this together.
    Code(Rc<dyn MachineCode>),
}

/// The lanes that take part in an action, each with its call.
pub type Party<'a> = &'a [(usize, &'a Call<'a>)];

/// What the lanes of a warp do together, such as a shuffle or a vote.
pub trait WarpAction {
    /// What `lane` gets for its `call`, once all of `party` have made theirs. `absent` is the flaw of a missing lane.
    fn result(&self, lane: usize, call: &Call<'_>, party: Party, absent: Flaw) -> Datum;
}

/// What the lanes of a warp that are at one call do together, such as instructions that the vendor's machine runs.
pub trait MachineCode {
    /// Whether it looks at memory that another thread may be changing, and needs no other lane for that.
    fn polls_alone(&self) -> bool;

    /// `None` if the lanes cannot go on yet.
    fn run(
        &self,
        types: &Types,
        at: Loc,
        lanes: &[Lane<'_>],
        around: Surroundings<'_, '_>,
    ) -> Result<Option<Vec<Outcome>>, Failure>;
}

/// One lane of the warp.
pub enum Lane<'a> {
    Ended,
    Elsewhere,
    /// With its call, and the carry flag that its last fragment left.
    Here(&'a Call<'a>, bool),
}

impl<'a> Lane<'a> {
    pub fn call(&self) -> Option<&'a Call<'a>> {
        if let Lane::Here(call, _) = self { Some(call) } else { None }
    }
}

/// What a lane that was here has after the fragment: its result and its carry flag, unless it has exited.
pub type Outcome = (usize, Option<(Datum, bool)>);

/// All that a warp's fragment can reach.
pub struct Surroundings<'a, 'g> {
    pub spaces: &'a mut Spaces<'g>,
    pub shared: &'a mut Arena,
    /// Of each lane.
    pub stacks: &'a mut [Arena],
    pub referee: &'a mut Referee,
    /// Of the first lane.
    pub place: Position,
}
