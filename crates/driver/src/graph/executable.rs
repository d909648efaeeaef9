//! Graphs that are ready to launch, and the changes that they allow.

use std::sync::Arc;

use warpsmith_base::Handles;

use super::action::{Action, NodeKind};
use super::plan::{Plan, Step};
use super::table::Graphs;
use crate::error::{Error, Result, ensure};
use crate::ids::{ExecutableId, GraphId, NodeId};
use crate::work::Point;

pub struct Executable {
    /// Both of CUDA's APIs have the same ones.
    pub flags: u64,
    pub(super) plan: Arc<Plan>,
    /// Its launches never overlap.
    pub(super) last_launch: Option<Point>,
    source: GraphId,
}

#[derive(Default)]
pub struct Executables(Handles<Executable, ExecutableId>);

/// Why a graph cannot update an executable. The nodes are the graph's.
#[derive(Clone, Copy, Debug)]
pub struct Mismatch {
    pub kind: MismatchKind,
    pub node: Option<NodeId>,
    /// The other end of an edge that differs.
    pub dependency: Option<NodeId>,
}

#[derive(Clone, Copy, Debug)]
pub enum MismatchKind {
    Topology,
    NodeKind,
    Parameters,
}

impl Executable {
    /// A launch first frees what the launch before it left allocated.
    pub const FREES_ON_LAUNCH: u64 = 1;
    pub const UPLOADS: u64 = 2;
    const ALL_FLAGS: u64 = 15;
}

impl Executables {
    pub fn instantiate(&mut self, graphs: &Graphs, source: GraphId, flags: u64) -> Result<ExecutableId> {
        ensure(flags <= Executable::ALL_FLAGS)?;
        let plan = Plan::of(graphs, source)?;
        if graphs.holds(source, NodeKind::is_unique) && self.0.values().any(|other| other.source == source) {
            return Err(Error::NotSupported);
        }
        Ok(self.0.add(Executable { flags: flags & !Executable::UPLOADS, plan, last_launch: None, source }))
    }

    pub fn get(&mut self, id: ExecutableId) -> Result<&mut Executable> {
        self.0.get_mut(&id).ok_or(Error::InvalidValue)
    }

    pub(super) fn remove(&mut self, id: ExecutableId) -> Result {
        self.0.remove(&id).map(drop).ok_or(Error::InvalidValue)
    }
}

impl Executable {
    /// Takes the parameters of another graph of the same shape. If there is a mismatch, nothing changes.
    pub fn update(&mut self, graphs: &Graphs, graph: GraphId) -> Result<Option<Mismatch>> {
        let mut plan = Plan::of(graphs, graph)?;
        Ok(take_over(&mut plan, &self.plan).map(|()| self.plan = plan).err())
    }

    pub(super) fn set_action(&mut self, graphs: &Graphs, node: NodeId, action: &Action) -> Result {
        let mut action = action.map(|inner| Plan::of(graphs, *inner))?;
        let step = self.plan.step_mut(node).ok_or(Error::InvalidValue)?;
        ensure(step.action.kind() == action.kind() && !action.kind().is_unique())?;
        take_over_inner(&mut action, &step.action).map_err(|_| Error::InvalidValue)?;
        step.action = action;
        Ok(())
    }

    pub(super) fn action(&self, node: NodeId) -> Option<&Action<Arc<Plan>>> {
        self.plan.step(node).map(|step| &step.action)
    }

    pub fn is_enabled(&self, node: NodeId) -> Result<bool> {
        let can_be_off =
            |step: &&Step| matches!(step.action.kind(), NodeKind::Kernel | NodeKind::Copy | NodeKind::Fill);
        self.plan.step(node).filter(can_be_off).map(|step| step.is_enabled).ok_or(Error::InvalidValue)
    }

    pub fn set_enabled(&mut self, node: NodeId, is_enabled: bool) -> Result {
        self.is_enabled(node)?;
        self.plan.step_mut(node).map(|step| step.is_enabled = is_enabled).ok_or(Error::InvalidValue)
    }
}

/// Has a new plan stand in for an old one: the program goes on naming the old nodes, and they stay disabled.
fn take_over(new: &mut Arc<Plan>, old: &Plan) -> Result<(), Mismatch> {
    if new.steps.len() != old.steps.len() {
        return Err(Mismatch { kind: MismatchKind::Topology, node: None, dependency: None });
    }
    for (step, old) in new.steps.iter().zip(&old.steps) {
        if step.after != old.after {
            let differing = step.after.iter().zip(&old.after).find(|(new, old)| new != old);
            let dependency = differing.map(|(place, _)| new.steps[*place].node);
            return Err(Mismatch { kind: MismatchKind::Topology, node: Some(step.node), dependency });
        }
    }
    let new = Arc::make_mut(new);
    for (step, old) in new.steps.iter_mut().zip(&old.steps) {
        let at_node = |mismatch: Mismatch| Mismatch { node: mismatch.node.or(Some(step.node)), ..mismatch };
        take_over_inner(&mut step.action, &old.action).map_err(at_node)?;
        step.node = old.node;
        step.is_enabled = old.is_enabled;
    }
    new.places.clone_from(&old.places);
    Ok(())
}

fn take_over_inner(new: &mut Action<Arc<Plan>>, old: &Action<Arc<Plan>>) -> Result<(), Mismatch> {
    let kind = match (&*new, old) {
        _ if new.kind() != old.kind() => MismatchKind::NodeKind,
        (Action::Conditional(new), Action::Conditional(old))
            if new.branching != old.branching || new.bodies.len() != old.bodies.len() =>
        {
            MismatchKind::Parameters
        }
        _ => {
            return new
                .inner_graphs_mut()
                .iter_mut()
                .zip(old.inner_graphs())
                .try_for_each(|(new, old)| take_over(new, old));
        }
    };
    Err(Mismatch { kind, node: None, dependency: None })
}
