//! Adding the nodes of a graph, and reading and changing their parameters, in a graph or in an executable.

use warpsmith_driver::graph::{Action, EdgeData, Node};
use warpsmith_driver::process::{current, with_driver};
use warpsmith_driver::{
    Command, ContextId, Driver, Error, ExecutableId, GraphId, KernelLaunch, NodeId, Result, ensure,
};
use warpsmith_ffi::{In, Out};

use crate::copy::Copy3d;
use crate::graph::read_edges;
use crate::launch::{ATTRIBUTE_CLUSTER_SIZE, ATTRIBUTE_COOPERATIVE};
use crate::node_parameters::{
    Allocation, Empty, Fill, Free, Function, HostCall, Kernel, Parameters, Place, Record, Tagged, Values, WaitForEvent,
};

/// Of the attributes of a launch, the hints that a kernel's node can have.
const HINTS: [u32; 7] = [1, 5, 8, 9, 10, 11, 14];
const CONDITION_HAS_DEFAULT: u32 = 1;

/// A graph belongs to no context. The current one serves to check a kernel's launch.
fn context() -> ContextId {
    current().unwrap_or(ContextId::NULL)
}

/// The dependencies of a new node.
#[derive(Clone, Copy)]
struct After(In<NodeId>, Option<In<EdgeData>>, usize);

fn add_with(
    out: Out<NodeId>,
    graph: GraphId,
    After(nodes, data, count): After,
    add: impl FnOnce(&mut Driver, Place<'_>) -> Result<NodeId>,
) -> Result {
    let after = &read_edges(nodes, data, count)?;
    with_driver(|driver| out.required()?.write(add(driver, Place { context: context(), graph, after })?))
}

fn add(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, parameters: impl Parameters) -> Result {
    add_with(out, graph, After(after, None, count), |driver, place| parameters.add(driver, place))
}

fn get<P: Parameters>(node: NodeId, out: Out<P>) -> Result {
    with_driver(|driver| out.write(P::of(driver, node)?))
}

fn set(node: NodeId, parameters: impl Parameters) -> Result {
    with_driver(|driver| parameters.action(driver).and_then(|action| driver.set_node(context(), node, action)))
}

fn update(id: ExecutableId, node: NodeId, parameters: impl Parameters) -> Result {
    with_driver(|driver| parameters.action(driver).and_then(|action| driver.update_node(context(), id, node, action)))
}

type Hints = std::collections::BTreeMap<u32, [u8; 64]>;

/// The body gets a kernel's launch, and its hints.
fn with_attributes<T>(node: NodeId, body: impl FnOnce(&mut KernelLaunch, &mut Hints) -> Result<T>) -> Result<T> {
    with_driver(|driver| match driver.graphs.node_mut(node)? {
        Node { action: Action::Command(Command::Launch(launch)), attributes, .. } => body(launch, attributes),
        _ => Err(Error::InvalidValue),
    })
}

entry_points! {
    fn cuGraphAddNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, parameters: Tagged) {
        add_with(out, graph, After(after, None, count), |driver, place| parameters.add(driver, place))
    }

    fn cuGraphAddNode_v2 | cuGraphAddNode_v3(
        out: Out<NodeId>, graph: GraphId, after: In<NodeId>, data: In<EdgeData>, count: usize, parameters: Tagged,
    ) {
        add_with(out, graph, After(after, Some(data), count), |driver, place| parameters.add(driver, place))
    }

    fn cuGraphNodeGetParams(node: NodeId, out: Tagged) {
        with_driver(|driver| out.describe(driver, node))
    }

    fn cuGraphNodeSetParams | cuGraphNodeSetParams_v2(node: NodeId, parameters: Tagged) {
        with_driver(|driver| parameters.action(driver).and_then(|action| driver.set_node(context(), node, action)))
    }

    fn cuGraphExecNodeSetParams(id: ExecutableId, node: NodeId, parameters: Tagged) {
        with_driver(|driver| {
            let action = parameters.action(driver)?;
            driver.update_node(context(), id, node, action)
        })
    }

    fn cuGraphAddEmptyNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize) {
        add(out, graph, after, count, Empty)
    }

    fn cuGraphAddKernelNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, kernel: In<Function>) {
        add(out, graph, after, count, kernel.read()?)
    }

    fn cuGraphKernelNodeGetParams(node: NodeId, out: Out<Function>) {
        get(node, out)
    }

    fn cuGraphKernelNodeSetParams(node: NodeId, kernel: In<Function>) {
        set(node, kernel.read()?)
    }

    fn cuGraphExecKernelNodeSetParams(id: ExecutableId, node: NodeId, kernel: In<Function>) {
        update(id, node, kernel.read()?)
    }

    fn cuGraphAddKernelNode_v2(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, kernel: In<Kernel>) {
        add(out, graph, after, count, kernel.read()?)
    }

    fn cuGraphKernelNodeGetParams_v2(node: NodeId, out: Out<Kernel>) {
        get(node, out)
    }

    fn cuGraphKernelNodeSetParams_v2(node: NodeId, kernel: In<Kernel>) {
        set(node, kernel.read()?)
    }

    fn cuGraphExecKernelNodeSetParams_v2(id: ExecutableId, node: NodeId, kernel: In<Kernel>) {
        update(id, node, kernel.read()?)
    }

    /// The calls for copies and fills also take a context, last. It changes nothing, since contexts share their memory.
    fn cuGraphAddMemcpyNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, copy: In<Copy3d>) {
        add(out, graph, after, count, copy.read()?)
    }

    fn cuGraphMemcpyNodeGetParams(node: NodeId, out: Out<Copy3d>) {
        get(node, out)
    }

    fn cuGraphMemcpyNodeSetParams(node: NodeId, copy: In<Copy3d>) {
        set(node, copy.read()?)
    }

    fn cuGraphExecMemcpyNodeSetParams(id: ExecutableId, node: NodeId, copy: In<Copy3d>) {
        update(id, node, copy.read()?)
    }

    fn cuGraphAddMemsetNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, fill: In<Fill>) {
        add(out, graph, after, count, fill.read()?)
    }

    fn cuGraphMemsetNodeGetParams(node: NodeId, out: Out<Fill>) {
        get(node, out)
    }

    fn cuGraphMemsetNodeSetParams(node: NodeId, fill: In<Fill>) {
        set(node, fill.read()?)
    }

    fn cuGraphExecMemsetNodeSetParams(id: ExecutableId, node: NodeId, fill: In<Fill>) {
        update(id, node, fill.read()?)
    }

    fn cuGraphAddHostNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, call: In<HostCall>) {
        add(out, graph, after, count, call.read()?)
    }

    fn cuGraphHostNodeGetParams(node: NodeId, out: Out<HostCall>) {
        get(node, out)
    }

    fn cuGraphHostNodeSetParams(node: NodeId, call: In<HostCall>) {
        set(node, call.read()?)
    }

    fn cuGraphExecHostNodeSetParams(id: ExecutableId, node: NodeId, call: In<HostCall>) {
        update(id, node, call.read()?)
    }

    fn cuGraphAddBatchMemOpNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, batch: In<Values>) {
        add(out, graph, after, count, batch.read()?)
    }

    fn cuGraphBatchMemOpNodeGetParams(node: NodeId, out: Out<Values>) {
        get(node, out)
    }

    fn cuGraphBatchMemOpNodeSetParams(node: NodeId, batch: In<Values>) {
        set(node, batch.read()?)
    }

    fn cuGraphExecBatchMemOpNodeSetParams(id: ExecutableId, node: NodeId, batch: In<Values>) {
        update(id, node, batch.read()?)
    }

    fn cuGraphAddEventRecordNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, event: Record) {
        add(out, graph, after, count, event)
    }

    fn cuGraphEventRecordNodeGetEvent(node: NodeId, out: Out<Record>) {
        get(node, out)
    }

    fn cuGraphEventRecordNodeSetEvent(node: NodeId, event: Record) {
        set(node, event)
    }

    fn cuGraphExecEventRecordNodeSetEvent(id: ExecutableId, node: NodeId, event: Record) {
        update(id, node, event)
    }

    fn cuGraphAddEventWaitNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, event: WaitForEvent) {
        add(out, graph, after, count, event)
    }

    fn cuGraphEventWaitNodeGetEvent(node: NodeId, out: Out<WaitForEvent>) {
        get(node, out)
    }

    fn cuGraphEventWaitNodeSetEvent(node: NodeId, event: WaitForEvent) {
        set(node, event)
    }

    fn cuGraphExecEventWaitNodeSetEvent(id: ExecutableId, node: NodeId, event: WaitForEvent) {
        update(id, node, event)
    }

    fn cuGraphAddChildGraphNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, child: GraphId) {
        add(out, graph, after, count, child)
    }

    fn cuGraphChildGraphNodeGetGraph(node: NodeId, out: Out<GraphId>) {
        get(node, out)
    }

    fn cuGraphExecChildGraphNodeSetParams(id: ExecutableId, node: NodeId, child: GraphId) {
        update(id, node, child)
    }

    fn cuGraphAddMemAllocNode(
        out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, given: Out<Allocation>,
    ) {
        add_with(out, graph, After(after, None, count), |driver, place| {
            let node = given.input().read()?.add(driver, place)?;
            Allocation::answer(driver, node, given).map(|()| node)
        })
    }

    fn cuGraphMemAllocNodeGetParams(node: NodeId, out: Out<Allocation>) {
        get(node, out)
    }

    fn cuGraphAddMemFreeNode(out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, address: Free) {
        add(out, graph, after, count, address)
    }

    fn cuGraphMemFreeNodeGetParams(node: NodeId, out: Out<Free>) {
        get(node, out)
    }

    fn cuGraphConditionalHandleCreate(out: Out<u64>, graph: GraphId, context: ContextId, default: u32, flags: u32) {
        with_driver(|driver| {
            driver.contexts.get(context)?;
            ensure(flags <= CONDITION_HAS_DEFAULT)?;
            out.required()?.write(driver.create_condition(graph, (flags == CONDITION_HAS_DEFAULT).then_some(default))?)
        })
    }

    fn cuGraphKernelNodeGetAttribute(node: NodeId, which: u32, out: Out<[u8; 64]>) {
        with_attributes(node, |launch, hints| match which {
            ATTRIBUTE_COOPERATIVE => out.cast().write(i32::from(launch.is_cooperative)),
            ATTRIBUTE_CLUSTER_SIZE => out.cast().write(launch.cluster.unwrap_or_default()),
            _ => ensure(HINTS.contains(&which)).and_then(|()| out.write(hints.get(&which).copied().unwrap_or([0; 64]))),
        })
    }

    fn cuGraphKernelNodeSetAttribute(node: NodeId, which: u32, value: In<[u8; 64]>) {
        with_attributes(node, |launch, hints| {
            match which {
                ATTRIBUTE_COOPERATIVE => launch.is_cooperative = value.cast::<i32>().read()? != 0,
                ATTRIBUTE_CLUSTER_SIZE => launch.cluster = Some(value.cast().read()?).filter(|size| *size != [0; 3]),
                _ if HINTS.contains(&which) => _ = hints.insert(which, value.read()?),
                _ => return Err(Error::InvalidValue),
            }
            Ok(())
        })
    }

    fn cuGraphKernelNodeCopyAttributes(to: NodeId, from: NodeId) {
        let attributes = with_attributes(from, |launch, hints| Ok((launch.is_cooperative, launch.cluster, hints.clone())))?;
        with_attributes(to, |launch, hints| {
            (launch.is_cooperative, launch.cluster, *hints) = attributes;
            Ok(())
        })
    }
}
