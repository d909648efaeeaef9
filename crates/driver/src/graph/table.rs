//! The graphs that a program edits: their nodes, their edges, and the objects that they own.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_base::Handles;

use super::action::{Action, Edge, NodeKind};
use super::resources::{Condition, KnownObjects, UserObjects};
use crate::command::HostFunction;
use crate::error::{Error, Result, ensure};
use crate::ids::{GraphId, NodeId, UserObjectId};

#[derive(Default)]
pub struct Graph {
    /// A later node has a greater id.
    pub nodes: BTreeSet<NodeId>,
    pub objects: UserObjects,
    pub(super) conditions: Vec<Condition>,
    /// Whether it is a node's child or body, and goes with that node.
    pub(super) is_inner: bool,
    has_memory_nodes: bool,
    /// In a clone, the node for each of the original's.
    clones: BTreeMap<NodeId, NodeId>,
    nodes_made: u32,
}

pub struct Node {
    pub graph: GraphId,
    /// How many nodes its graph had made before it.
    pub number: u32,
    pub action: Action,
    pub dependencies: Vec<Edge>,
    pub dependents: Vec<Edge>,
    /// A kernel's hints, by their number. They are only kept to be read back.
    pub attributes: BTreeMap<u32, [u8; 64]>,
    /// Room for a list that the program is given the address of.
    pub lent: Vec<u64>,
}

#[derive(Default)]
pub struct Graphs {
    graphs: Handles<Graph, GraphId>,
    nodes: Handles<Node, NodeId>,
    known_objects: KnownObjects,
    /// The program's own references.
    pub objects: UserObjects,
}

impl Graphs {
    pub fn create(&mut self) -> GraphId {
        self.graphs.add(Graph::default())
    }

    pub fn get(&self, id: GraphId) -> Result<&Graph> {
        self.graphs.get(&id).ok_or(Error::InvalidValue)
    }

    pub fn get_mut(&mut self, id: GraphId) -> Result<&mut Graph> {
        self.graphs.get_mut(&id).ok_or(Error::InvalidValue)
    }

    pub fn node(&self, id: NodeId) -> Result<&Node> {
        self.nodes.get(&id).ok_or(Error::InvalidValue)
    }

    pub fn node_mut(&mut self, id: NodeId) -> Result<&mut Node> {
        self.nodes.get_mut(&id).ok_or(Error::InvalidValue)
    }

    /// From the oldest.
    pub fn nodes_of(&self, graph: GraphId) -> Result<impl DoubleEndedIterator<Item = (NodeId, &Node)>> {
        Ok(self.get(graph)?.nodes.iter().map(|id| (*id, &self.nodes[id])))
    }

    /// Whether it, or any graph within it, has a node of such a kind.
    pub(super) fn holds(&self, graph: GraphId, is_wanted: fn(NodeKind) -> bool) -> bool {
        self.nodes_of(graph).into_iter().flatten().any(|(_, Node { action, .. })| {
            is_wanted(action.kind()) || action.inner_graphs().iter().any(|inner| self.holds(*inner, is_wanted))
        })
    }

    /// Whether `inner` is `outer`, or lies within it.
    pub(super) fn encloses(&self, outer: GraphId, inner: GraphId) -> bool {
        let mut within = self.nodes_of(outer).into_iter().flatten().flat_map(|(_, node)| node.action.inner_graphs());
        outer == inner || within.any(|graph| self.encloses(*graph, inner))
    }

    /// Refuses nodes that are not the graph's, or that come twice.
    pub(super) fn check_dependencies(&self, graph: GraphId, dependencies: &[Edge]) -> Result {
        let nodes = &self.get(graph)?.nodes;
        let mut seen = BTreeSet::new();
        ensure(dependencies.iter().all(|edge| nodes.contains(&edge.node) && seen.insert(edge.node)))
    }

    /// The action's inner graphs become the node's.
    pub(super) fn add(&mut self, id: GraphId, dependencies: &[Edge], action: Action) -> Result<NodeId> {
        self.check_dependencies(id, dependencies)?;
        for inner in action.inner_graphs() {
            self.get_mut(*inner)?.is_inner = true;
        }
        let graph = self.graphs.get_mut(&id).ok_or(Error::InvalidValue)?;
        graph.has_memory_nodes |= action.kind().is_about_memory();
        let node = self.nodes.add(Node {
            graph: id,
            number: graph.nodes_made,
            action,
            dependencies: Vec::new(),
            dependents: Vec::new(),
            attributes: BTreeMap::new(),
            lent: Vec::new(),
        });
        graph.nodes_made += 1;
        graph.nodes.insert(node);
        dependencies.iter().try_for_each(|edge| self.connect(*edge, node)).map(|()| node)
    }

    pub(super) fn replace_action(&mut self, node: NodeId, action: Action) -> Result {
        for inner in action.inner_graphs() {
            self.get_mut(*inner)?.is_inner = true;
        }
        let old = std::mem::replace(&mut self.node_mut(node)?.action, action);
        old.inner_graphs().iter().for_each(|inner| self.remove(*inner));
        Ok(())
    }

    fn connect(&mut self, from: Edge, to: NodeId) -> Result {
        self.node_mut(from.node)?.dependents.push(Edge { node: to, ..from });
        self.node_mut(to)?.dependencies.push(from);
        Ok(())
    }

    fn disconnect(&mut self, from: NodeId, to: NodeId) -> Result {
        self.node_mut(from)?.dependents.retain(|edge| edge.node != to);
        self.node_mut(to)?.dependencies.retain(|edge| edge.node != from);
        Ok(())
    }

    /// Adds all of the edges, or none. A cycle is refused only when the graph is instantiated.
    pub fn add_edges(&mut self, graph: GraphId, edges: &[(Edge, NodeId)]) -> Result {
        self.check_edges(graph, edges, |from, existing| existing.iter().all(|edge| edge.node != from.node))?;
        edges.iter().try_for_each(|(from, to)| self.connect(*from, *to))
    }

    pub fn remove_edges(&mut self, graph: GraphId, edges: &[(Edge, NodeId)]) -> Result {
        self.check_removable(graph)?;
        self.check_edges(graph, edges, |from, existing| existing.contains(from))?;
        edges.iter().try_for_each(|(from, to)| self.disconnect(from.node, *to))
    }

    fn check_edges(&self, graph: GraphId, edges: &[(Edge, NodeId)], suits: fn(&Edge, &[Edge]) -> bool) -> Result {
        let nodes = &self.get(graph)?.nodes;
        let mut seen = BTreeSet::new();
        ensure(edges.iter().all(|(from, to)| {
            let has_ends = from.node != *to && nodes.contains(&from.node) && nodes.contains(to);
            has_ends && seen.insert((from.node, *to)) && suits(from, &self.nodes[to].dependencies)
        }))
    }

    /// The order of a graph's allocations and frees may not be undone.
    fn check_removable(&self, graph: GraphId) -> Result {
        if self.get(graph)?.has_memory_nodes { Err(Error::NotSupported) } else { Ok(()) }
    }

    pub fn destroy_node(&mut self, id: NodeId) -> Result {
        let node = self.node(id)?;
        let graph = node.graph;
        self.check_removable(graph)?;
        let incoming = node.dependencies.iter().map(|edge| (edge.node, id));
        let edges: Vec<_> = incoming.chain(node.dependents.iter().map(|edge| (id, edge.node))).collect();
        edges.into_iter().try_for_each(|(from, to)| self.disconnect(from, to))?;
        self.get_mut(graph)?.nodes.remove(&id);
        self.remove_node(id);
        Ok(())
    }

    fn remove_node(&mut self, id: NodeId) {
        if let Some(node) = self.nodes.remove(&id) {
            node.action.inner_graphs().iter().for_each(|inner| self.remove(*inner));
        }
    }

    pub(super) fn remove(&mut self, id: GraphId) {
        if let Some(graph) = self.graphs.remove(&id) {
            graph.nodes.iter().for_each(|node| self.remove_node(*node));
        }
    }

    pub fn clone_graph(&mut self, original: GraphId) -> Result<GraphId> {
        if self.holds(original, NodeKind::is_unique) {
            return Err(Error::NotSupported);
        }
        let Graph { nodes, objects, .. } = self.get(original)?;
        let nodes = nodes.clone();
        let clone = Graph { objects: objects.clone(), ..Graph::default() };
        let clone = self.graphs.add(clone);
        let mut clones = BTreeMap::new();
        for id in &nodes {
            let action = self.node(*id)?.action.clone().map(|inner| self.clone_graph(*inner))?;
            let node = self.add(clone, &[], action)?;
            self.node_mut(node)?.attributes = self.node(*id)?.attributes.clone();
            clones.insert(*id, node);
        }
        for id in &nodes {
            for edge in self.node(*id)?.dependencies.clone() {
                self.connect(Edge { node: clones[&edge.node], ..edge }, clones[id])?;
            }
        }
        self.get_mut(clone)?.clones = clones;
        Ok(clone)
    }

    pub fn find_in_clone(&self, original: NodeId, clone: GraphId) -> Result<NodeId> {
        let found = self.get(clone)?.clones.get(&original).copied();
        found
            .filter(|node| self.nodes.contains_key(node) && self.nodes.contains_key(&original))
            .ok_or(Error::InvalidValue)
    }

    /// Some nodes, and all that they depend on.
    pub(super) fn ancestors(&self, nodes: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        let mut found = BTreeSet::new();
        let mut pending = Vec::from_iter(nodes);
        while let Some(id) = pending.pop() {
            if let Some(node) = self.nodes.get(&id).filter(|_| found.insert(id)) {
                pending.extend(node.dependencies.iter().map(|edge| edge.node));
            }
        }
        found
    }
}

/// Objects of the program's.
impl Graphs {
    pub fn create_object(&mut self, destructor: HostFunction, count: u32) -> UserObjectId {
        let (id, destructor) = self.known_objects.create(destructor);
        self.objects.retain(id, destructor, count);
        id
    }

    /// The new references are a graph's, or else the program's.
    pub fn retain_object(&mut self, owner: Option<GraphId>, id: UserObjectId, count: u32) -> Result {
        let destructor = self.known_objects.get(id)?;
        match owner {
            Some(graph) => self.get_mut(graph)?.objects.retain(id, destructor, count),
            None => self.objects.retain(id, destructor, count),
        }
        Ok(())
    }

    /// Gives some of the program's references to a graph.
    pub fn move_object(&mut self, graph: GraphId, id: UserObjectId, count: u32) -> Result {
        let destructor = self.known_objects.get(id)?;
        self.get(graph)?;
        self.objects.release(id, count)?;
        self.get_mut(graph).map(|graph| graph.objects.retain(id, destructor, count))
    }
}
