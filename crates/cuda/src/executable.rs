//! Instantiating a graph, and launching and updating the executable.

use warpsmith_driver::graph::{Executable, Mismatch, MismatchKind};
use warpsmith_driver::process::{wait, with_driver, with_stream};
use warpsmith_driver::{Error, ExecutableId, GraphId, NodeId, Result, StreamId, ensure};
use warpsmith_ffi::Out;

const NO_NODE: NodeId = NodeId(0);

// `CUgraphInstantiateResult` and `CUgraphExecUpdateResult` start alike.
const SUCCEEDED: u32 = 0;
const FAILED: u32 = 1;
const TOPOLOGY_CHANGED: u32 = 2;
const NODE_TYPE_CHANGED: u32 = 3;
const PARAMETERS_CHANGED: u32 = 5;

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    flags: u64,
    upload_stream: StreamId,
    faulty_node: NodeId,
    result: u32,
}

/// `CUgraphExecUpdateResultInfo`
#[derive(Clone, Copy)]
#[repr(C)]
struct UpdateOutcome {
    result: u32,
    node: NodeId,
    dependency: NodeId,
}

fn instantiate(out: Out<ExecutableId>, graph: GraphId, flags: u64) -> Result {
    with_driver(|driver| out.required()?.write(driver.executables.instantiate(&driver.graphs, graph, flags)?))
}

fn update(id: ExecutableId, graph: GraphId, tell: impl FnOnce(UpdateOutcome)) -> Result {
    let result = with_driver(|driver| driver.executables.get(id)?.update(&driver.graphs, graph));
    let Ok(Some(Mismatch { kind, node, dependency })) = result else {
        tell(UpdateOutcome {
            result: if result.is_ok() { SUCCEEDED } else { FAILED },
            node: NO_NODE,
            dependency: NO_NODE,
        });
        return result.map(drop);
    };
    let result = match kind {
        MismatchKind::Topology => TOPOLOGY_CHANGED,
        MismatchKind::NodeKind => NODE_TYPE_CHANGED,
        MismatchKind::Parameters => PARAMETERS_CHANGED,
    };
    tell(UpdateOutcome { result, node: node.unwrap_or(NO_NODE), dependency: dependency.unwrap_or(NO_NODE) });
    Err(Error::GraphUpdateFailure)
}

fn with_executable(id: ExecutableId, body: impl FnOnce(&mut Executable) -> Result) -> Result {
    with_driver(|driver| body(driver.executables.get(id)?))
}

entry_points! {
    fn cuGraphInstantiateWithFlags(out: Out<ExecutableId>, graph: GraphId, flags: u64) {
        ensure(flags & Executable::UPLOADS == 0).and_then(|()| instantiate(out, graph, flags))
    }

    fn cuGraphInstantiate_v2 | cuGraphInstantiate(
        out: Out<ExecutableId>, graph: GraphId, faulty_node: Out<NodeId>, log: Out<u8>, capacity: usize,
    ) {
        faulty_node.offer(NO_NODE);
        let _ = log.write_text("", capacity);
        instantiate(out, graph, 0)
    }

    fn cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz(
        out: Out<ExecutableId>, graph: GraphId, parameters: Out<Instantiation>,
    ) {
        let given = parameters.input().read()?;
        let result = instantiate(out, graph, given.flags);
        let outcome = if result.is_ok() { SUCCEEDED } else { FAILED };
        parameters.offer(Instantiation { faulty_node: NO_NODE, result: outcome, ..given });
        result
    }

    fn cuGraphExecDestroy(id: ExecutableId) {
        with_driver(|driver| driver.destroy_executable(id))
    }

    fn cuGraphLaunch | cuGraphLaunch_ptsz(id: ExecutableId, stream: StreamId) {
        wait(with_stream(stream, |driver, queue| driver.launch_graph(queue, id).map(|()| driver.after_launch(queue)))?)
    }

    /// There is nowhere to upload it to.
    fn cuGraphUpload | cuGraphUpload_ptsz(id: ExecutableId, stream: StreamId) {
        with_stream(stream, |driver, queue| driver.check_uncaptured(queue).and(driver.executables.get(id).map(drop)))
    }

    fn cuGraphExecUpdate_v2(id: ExecutableId, graph: GraphId, out: Out<UpdateOutcome>) {
        out.required()?;
        update(id, graph, |outcome| out.offer(outcome))
    }

    fn cuGraphExecUpdate(id: ExecutableId, graph: GraphId, node: Out<NodeId>, result: Out<u32>) {
        update(id, graph, |outcome| {
            node.offer(outcome.node);
            result.offer(outcome.result);
        })
    }

    fn cuGraphExecGetFlags(id: ExecutableId, out: Out<u64>) {
        with_executable(id, |executable| out.write(executable.flags))
    }

    fn cuGraphExecGetId(id: ExecutableId, out: Out<u32>) {
        with_executable(id, |_| out.write(id.0 as u32))
    }

    fn cuGraphNodeGetEnabled(id: ExecutableId, node: NodeId, out: Out<u32>) {
        with_executable(id, |executable| out.write(executable.is_enabled(node)?.into()))
    }

    fn cuGraphNodeSetEnabled(id: ExecutableId, node: NodeId, is_enabled: u32) {
        with_executable(id, |executable| executable.set_enabled(node, is_enabled != 0))
    }
}
