//! A graph as it was at one time, with its nodes in an order in which they can be submitted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::action::{Action, Conditional};
use super::resources::{Condition, Destructor};
use super::table::Graphs;
use crate::error::{Result, ensure};
use crate::ids::{GraphId, NodeId};
use crate::streams::Queue;
use crate::work::WorkId;

#[derive(Clone)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    /// Where each node's step is.
    pub places: BTreeMap<NodeId, usize>,
    /// Those of its inner graphs too.
    pub conditions: Vec<Condition>,
    _objects: Vec<Arc<Destructor>>,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub node: NodeId,
    pub action: Action<Arc<Plan>>,
    /// The places of the steps that it depends on.
    pub after: Vec<usize>,
    pub is_last: bool,
    pub is_enabled: bool,
}

/// What the driver does itself in the course of a launch.
pub(crate) enum Turn {
    /// Submits the body that the condition chooses, and has `join` wait for it.
    Decide { conditional: Conditional<Arc<Plan>>, queue: Queue, join: WorkId },
    /// Until here, the plan keeps its memory and its objects alive.
    End(Arc<Plan>),
}

impl Plan {
    pub fn of(graphs: &Graphs, id: GraphId) -> Result<Arc<Plan>> {
        let graph = graphs.get(id)?;
        let order = order_of(graphs, id)?;
        let places: BTreeMap<NodeId, usize> = order.iter().copied().zip(0..).collect();
        let mut conditions = graph.conditions.clone();
        let mut steps = Vec::with_capacity(order.len());
        for id in order {
            let node = graphs.node(id)?;
            let action = node.action.map(|inner| Plan::of(graphs, *inner))?;
            conditions.extend(action.inner_graphs().iter().flat_map(|inner| inner.conditions.iter().cloned()));
            let after = node.dependencies.iter().map(|edge| places[&edge.node]).collect();
            steps.push(Step { node: id, action, after, is_last: node.dependents.is_empty(), is_enabled: true });
        }
        Ok(Arc::new(Plan { steps, places, conditions, _objects: graph.objects.destructors().collect() }))
    }

    /// A node's step, here or in an inner plan.
    pub fn step(&self, node: NodeId) -> Option<&Step> {
        let inner = || self.steps.iter().flat_map(|step| step.action.inner_graphs()).find_map(|plan| plan.step(node));
        self.places.get(&node).map(|place| &self.steps[*place]).or_else(inner)
    }

    /// A plan that a launch still uses is copied first.
    pub fn step_mut(self: &mut Arc<Plan>, node: NodeId) -> Option<&mut Step> {
        let plan = Arc::make_mut(self);
        match plan.places.get(&node) {
            Some(place) => Some(&mut plan.steps[*place]),
            None => {
                let mut inner = plan.steps.iter_mut().flat_map(|step| step.action.inner_graphs_mut());
                inner.find(|plan| plan.step(node).is_some())?.step_mut(node)
            }
        }
    }
}

/// Walks back from the nodes with no dependents, oldest first, and through each node's dependencies as they were given.
/// That is how CUDA pairs the nodes of two graphs for an update, so paired nodes get the same places.
fn order_of(graphs: &Graphs, graph: GraphId) -> Result<Vec<NodeId>> {
    let last = graphs.nodes_of(graph)?.rev().filter(|(_, node)| node.dependents.is_empty());
    let mut pending: Vec<(NodeId, usize)> = last.map(|(id, _)| (id, 0)).collect();
    let mut entered = BTreeSet::new();
    let mut placed = BTreeSet::new();
    let mut order = Vec::new();
    while let Some((id, next)) = pending.pop() {
        let Some(edge) = graphs.node(id)?.dependencies.get(next) else {
            placed.insert(id);
            order.push(id);
            continue;
        };
        pending.push((id, next + 1));
        if !placed.contains(&edge.node) {
            // Only a cycle leads back to a node that is not placed yet.
            ensure(entered.insert(edge.node))?;
            pending.push((edge.node, 0));
        }
    }
    ensure(order.len() == graphs.get(graph)?.nodes.len()).map(|()| order)
}
