//! What a node of a graph does, and the edges between nodes.

use std::sync::Arc;

use super::resources::Reservation;
use crate::command::Command;
use crate::error::Result;
use crate::ids::{GraphId, NodeId};

/// `G` stands for a graph within this one.
#[derive(Clone, Debug)]
pub enum Action<G = GraphId> {
    Command(Command),
    /// Writes of values and waits for them, in order.
    Values(Vec<Command>),
    Allocate(Arc<Reservation>),
    Child(G),
    Conditional(Conditional<G>),
}

#[derive(Clone, Debug)]
pub struct Conditional<G = GraphId> {
    /// The address of the word that chooses a body. It is also the program's handle.
    pub condition: u64,
    pub branching: Branching,
    pub bodies: Vec<G>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branching {
    /// A second body is the `else`.
    If,
    While,
    Switch,
}

/// Both of CUDA's APIs number the kinds alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum NodeKind {
    Kernel = 0,
    Copy = 1,
    Fill = 2,
    Host = 3,
    Child = 4,
    Empty = 5,
    WaitForEvent = 6,
    RecordEvent = 7,
    Allocate = 10,
    Free = 11,
    Values = 12,
    Conditional = 13,
}

/// Lets a kernel start before the one that it depends on has ended. Here none does, so it is only kept to be read back.
pub type EdgeData = [u8; 8];

/// The far end of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub node: NodeId,
    pub data: EdgeData,
}

impl From<NodeId> for Edge {
    fn from(node: NodeId) -> Edge {
        Edge { node, data: EdgeData::default() }
    }
}

impl<G> Action<G> {
    pub fn kind(&self) -> NodeKind {
        match self {
            Action::Command(Command::Launch(_)) => NodeKind::Kernel,
            Action::Command(Command::Copy { .. } | Command::CopyBox { .. }) => NodeKind::Copy,
            Action::Command(Command::Fill { .. }) => NodeKind::Fill,
            Action::Command(Command::Call(_)) => NodeKind::Host,
            Action::Command(Command::Nothing) => NodeKind::Empty,
            Action::Command(Command::WaitForEvent(_)) => NodeKind::WaitForEvent,
            Action::Command(Command::Record(_)) => NodeKind::RecordEvent,
            Action::Command(Command::Free(_)) => NodeKind::Free,
            Action::Command(Command::WriteValue { .. } | Command::WaitForValue { .. }) | Action::Values(_) => {
                NodeKind::Values
            }
            Action::Allocate(_) => NodeKind::Allocate,
            Action::Child(_) => NodeKind::Child,
            Action::Conditional(_) => NodeKind::Conditional,
        }
    }

    /// The commands that it is made of, not counting those of its inner graphs.
    pub fn commands(&self) -> &[Command] {
        match self {
            Action::Command(command) => std::slice::from_ref(command),
            Action::Values(commands) => commands,
            _ => &[],
        }
    }

    pub(crate) fn inner_graphs(&self) -> &[G] {
        match self {
            Action::Child(child) => std::slice::from_ref(child),
            Action::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }

    pub(crate) fn inner_graphs_mut(&mut self) -> &mut [G] {
        match self {
            Action::Child(child) => std::slice::from_mut(child),
            Action::Conditional(conditional) => &mut conditional.bodies,
            _ => &mut [],
        }
    }

    /// The same, with something else for each inner graph.
    pub(crate) fn map<H>(&self, mut convert: impl FnMut(&G) -> Result<H>) -> Result<Action<H>> {
        Ok(match self {
            Action::Command(command) => Action::Command(command.clone()),
            Action::Values(commands) => Action::Values(commands.clone()),
            Action::Allocate(reservation) => Action::Allocate(Arc::clone(reservation)),
            Action::Child(child) => Action::Child(convert(child)?),
            &Action::Conditional(Conditional { condition, branching, ref bodies }) => {
                let bodies = bodies.iter().map(convert).collect::<Result<_>>()?;
                Action::Conditional(Conditional { condition, branching, bodies })
            }
        })
    }
}

impl NodeKind {
    /// Such a node stands for one piece of memory. So it cannot be changed or cloned, and has one executable at a time.
    pub(crate) fn is_unique(self) -> bool {
        self.is_about_memory() || self == NodeKind::Conditional
    }

    pub(crate) fn is_about_memory(self) -> bool {
        matches!(self, NodeKind::Allocate | NodeKind::Free)
    }
}

impl<G> Conditional<G> {
    /// The body that a value of the condition chooses.
    pub(crate) fn body_for(&self, value: u32) -> Option<&G> {
        match self.branching {
            Branching::If | Branching::While => self.bodies.get(usize::from(value == 0)),
            Branching::Switch => self.bodies.get(value as usize),
        }
    }
}
