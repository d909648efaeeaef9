//! Making and changing nodes, which are checked as the commands that they will become, and the memory of graphs.

use std::sync::Arc;

use warpsmith_device::Written;

use super::action::{Action, Branching, Conditional, Edge};
use super::resources::{Condition, Reservation};
use crate::allocations::AllocationKind;
use crate::command::Command;
use crate::driver::Driver;
use crate::error::{Error, Result, ensure};
use crate::ids::{ContextId, ExecutableId, GraphId, NodeId, PoolId};

/// No pool has this id. Memory from it is freed as any pool's is, and outlives its context.
const GRAPH_POOL: AllocationKind = AllocationKind::Pooled(PoolId(0));
/// More bodies than any program means to have.
const MAX_BODIES: u32 = 1 << 16;

/// Nodes.
impl Driver {
    /// The node gets a clone of a child graph.
    pub fn add_node(&mut self, context: ContextId, graph: GraphId, after: &[Edge], action: Action) -> Result<NodeId> {
        self.graphs.check_dependencies(graph, after)?;
        self.check_action(context, &action)?;
        if let Action::Command(Command::Free(address)) = action {
            let frees_it =
                |action: &Action| matches!(action, Action::Command(Command::Free(other)) if *other == address);
            ensure(!self.graphs.nodes_of(graph)?.any(|(_, node)| frees_it(&node.action)))?;
        }
        let action = action.map(|child| self.graphs.clone_graph(*child))?;
        self.graphs.add(graph, after, action)
    }

    /// The node gets the child graph itself.
    pub fn adopt_child(&mut self, graph: GraphId, after: &[Edge], child: GraphId) -> Result<NodeId> {
        ensure(!self.graphs.get(child)?.is_inner && !self.graphs.encloses(child, graph))?;
        self.graphs.add(graph, after, Action::Child(child))
    }

    /// Its bodies start empty.
    pub fn add_conditional(
        &mut self,
        graph: GraphId,
        after: &[Edge],
        condition: u64,
        branching: Branching,
        bodies: u32,
    ) -> Result<NodeId> {
        let most_bodies = match branching {
            Branching::If => 2,
            Branching::While => 1,
            Branching::Switch => MAX_BODIES,
        };
        ensure((1..=most_bodies).contains(&bodies) && self.graph_memory.reservations.contains_key(&condition))?;
        self.graphs.check_dependencies(graph, after)?;
        let bodies = (0..bodies).map(|_| self.graphs.create()).collect();
        self.graphs.add(graph, after, Action::Conditional(Conditional { condition, branching, bodies }))
    }

    /// Gives the address of a word that kernels can set.
    pub fn create_condition(&mut self, graph: GraphId, default: Option<u32>) -> Result<u64> {
        self.graphs.get(graph)?;
        let word = self.reserve(size_of::<u32>() as u64)?;
        self.memory.mark_written(word.address, word.size);
        let address = word.address;
        self.graphs.get_mut(graph)?.conditions.push(Condition { word, default });
        Ok(address)
    }

    pub fn set_node(&mut self, context: ContextId, node: NodeId, mut action: Action) -> Result {
        let old = &self.graphs.node(node)?.action;
        ensure(old.kind() == action.kind() && !action.kind().is_unique())?;
        keep_attributes(&mut action, old);
        self.check_action(context, &action)?;
        let action = action.map(|child| self.graphs.clone_graph(*child))?;
        self.graphs.replace_action(node, action)
    }

    /// Changes a node for the later launches of one executable.
    pub fn update_node(&mut self, context: ContextId, id: ExecutableId, node: NodeId, mut action: Action) -> Result {
        keep_attributes(&mut action, self.executables.get(id)?.action(node).ok_or(Error::InvalidValue)?);
        self.check_action(context, &action)?;
        self.executables.get(id)?.set_action(&self.graphs, node, &action)
    }

    fn check_action(&mut self, context: ContextId, action: &Action) -> Result {
        action.commands().iter().try_for_each(|command| match *command {
            Command::Free(address) => ensure(self.graph_memory.reservations.contains_key(&address)),
            Command::Record(event) | Command::WaitForEvent(event) => self.event(event).map(drop),
            _ => self.prepare(context, command.clone()).map(drop),
        })
    }

    pub fn destroy_graph(&mut self, graph: GraphId) -> Result {
        ensure(!self.graphs.get(graph)?.is_inner)?;
        if self.captures.records_into(graph) {
            return Err(Error::IllegalState);
        }
        self.graphs.remove(graph);
        self.free_unused_reservations();
        Ok(())
    }

    /// Its launches still run.
    pub fn destroy_executable(&mut self, id: ExecutableId) -> Result {
        self.executables.remove(id).map(|()| self.free_unused_reservations())
    }
}

/// Setting a kernel's parameters leaves its attributes as they were.
fn keep_attributes<G>(new: &mut Action, old: &Action<G>) {
    if let (Action::Command(Command::Launch(new)), Action::Command(Command::Launch(old))) = (new, old) {
        new.is_cooperative = old.is_cooperative;
        new.cluster = old.cluster;
    }
}

/// Memory.
impl Driver {
    pub fn reserve(&mut self, size: u64) -> Result<Arc<Reservation>> {
        ensure(size > 0)?;
        let address = self.allocate(ContextId::NULL, size, GRAPH_POOL)?;
        self.allocations.holding_mut(address)?.is_given_back = true;
        let reservation = Arc::new(Reservation { address, size });
        self.graph_memory.reservations.insert(address, Arc::clone(&reservation));
        Ok(reservation)
    }

    /// The bytes that launches have allocated, and that nothing has freed since.
    pub fn used_graph_memory(&self) -> u64 {
        let reserved = self.graph_memory.reservations.values();
        reserved.filter(|it| self.is_allocated(it.address)).map(|it| it.size).sum()
    }

    fn is_allocated(&self, start: u64) -> bool {
        self.allocation_starting_at(start).is_some_and(|allocation| !allocation.is_given_back)
    }

    pub(super) fn note_allocated(&mut self, reservation: &Reservation, frees_first: bool) -> Result {
        let allocation = self.allocations.holding_mut(reservation.address)?;
        ensure(allocation.is_given_back || frees_first)?;
        allocation.is_given_back = false;
        let used = self.used_graph_memory();
        self.graph_memory.most_reserved = self.graph_memory.most_reserved.max(used);
        self.graph_memory.most_used = self.graph_memory.most_used.max(used);
        Ok(())
    }

    /// Of memory that has been freed: gives whether a graph may allocate it again, so that it has to stay.
    pub(crate) fn keep_reserved(&mut self, start: u64) -> bool {
        let Some(size) = self.graph_memory.note_freed(start) else { return false };
        if self.settings.sanitizes {
            self.memory.written().insert(start, Written::none(start, size));
        }
        true
    }

    pub(super) fn free_unused_reservations(&mut self) {
        let unused = self.graph_memory.reservations.values().filter(|it| Arc::strong_count(it) == 1);
        let starts: Vec<u64> = unused.map(|it| it.address).filter(|start| !self.is_allocated(*start)).collect();
        starts.into_iter().for_each(|start| _ = self.release(start));
    }
}
