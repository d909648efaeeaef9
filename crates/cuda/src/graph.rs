//! Graphs: their nodes and edges, their memory, and the objects of the program's that they own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use warpsmith_driver::graph::{Edge, EdgeData, Graphs, Node, NodeKind};
use warpsmith_driver::process::{with_device, with_driver};
use warpsmith_driver::{Error, GraphId, NodeId, Result, UserObjectId, ensure};
use warpsmith_ffi::{In, Out, Text};

use crate::stream::host_function;

const OBJECT_NO_DESTRUCTOR_SYNC: u32 = 1;
const OBJECT_MOVE: u32 = 1;

// `CUgraphMem_attribute`
const USED: u32 = 0;
const MOST_USED: u32 = 1;
const RESERVED: u32 = 2;
const MOST_RESERVED: u32 = 3;

/// Some nodes, and optionally the data of the edge from each.
pub fn read_edges(nodes: In<NodeId>, data: Option<In<EdgeData>>, count: usize) -> Result<Vec<Edge>> {
    let data_at = |index| data.and_then(|data| data.at(index).ok()).unwrap_or_default();
    Ok(nodes.slice(count)?.iter().enumerate().map(|(index, &node)| Edge { node, data: data_at(index) }).collect())
}

/// Refuses to give edges to a caller who would not see all that they say.
pub fn check_lossless(mut data: impl Iterator<Item = EdgeData>) -> Result {
    if data.all(|data| data == EdgeData::default()) { Ok(()) } else { Err(Error::LossyQuery) }
}

fn with_graphs(body: impl FnOnce(&mut Graphs) -> Result) -> Result {
    with_driver(|driver| body(&mut driver.graphs))
}

/// Answers a question about some edges, in lists of the same length: `ends`, and their data.
///
/// With null lists it gives their number. Otherwise `count` is the room in each list, and what is left over is cleared.
fn list<const N: usize>(
    edges: Vec<([NodeId; N], EdgeData)>,
    ends: [Out<NodeId>; N],
    data: Option<Out<EdgeData>>,
    count: Out<usize>,
) -> Result {
    let data = data.filter(|data| !data.is_null());
    if ends.iter().all(|list| list.is_null()) {
        return ensure(data.is_none()).and_then(|()| count.write(edges.len()));
    } else if data.is_none() {
        check_lossless(edges.iter().map(|(_, data)| *data))?;
    }
    let room = count.input().read()?;
    for index in 0..room {
        let (nodes, edge_data) = edges.get(index).copied().unwrap_or(([NodeId(0); N], EdgeData::default()));
        for (list, node) in ends.into_iter().zip(nodes) {
            list.required()?.element(index).offer(node);
        }
        data.inspect(|data| data.element(index).offer(edge_data));
    }
    count.write(room.min(edges.len()))
}

fn list_nodes(graph: GraphId, is_wanted: fn(&Node) -> bool, out: Out<NodeId>, count: Out<usize>) -> Result {
    with_graphs(|graphs| {
        let nodes = graphs.nodes_of(graph)?.filter(|(_, node)| is_wanted(node));
        list(nodes.map(|(id, _)| ([id], EdgeData::default())).collect(), [out], None, count)
    })
}

fn list_edges(graph: GraphId, ends: [Out<NodeId>; 2], data: Option<Out<EdgeData>>, count: Out<usize>) -> Result {
    with_graphs(|graphs| {
        let nodes = graphs.nodes_of(graph)?;
        let edges = nodes.flat_map(|(to, node)| node.dependencies.iter().map(move |from| ([from.node, to], from.data)));
        list(edges.collect(), ends, data, count)
    })
}

fn list_neighbours(
    node: NodeId,
    side: fn(&Node) -> &[Edge],
    out: Out<NodeId>,
    data: Option<Out<EdgeData>>,
    count: Out<usize>,
) -> Result {
    with_graphs(|graphs| {
        list(side(graphs.node(node)?).iter().map(|edge| ([edge.node], edge.data)).collect(), [out], data, count)
    })
}

fn change_edges(
    change: fn(&mut Graphs, GraphId, &[(Edge, NodeId)]) -> Result,
    graph: GraphId,
    [from, to]: [In<NodeId>; 2],
    data: Option<In<EdgeData>>,
    count: usize,
) -> Result {
    let edges: Vec<_> = read_edges(from, data, count)?.into_iter().zip(to.slice(count)?.iter().copied()).collect();
    with_graphs(|graphs| change(graphs, graph, &edges))
}

fn check_count(count: u32) -> Result {
    ensure((1..=i32::MAX as u32).contains(&count))
}

entry_points! {
    fn cuGraphCreate(out: Out<GraphId>, flags: u32) {
        with_graphs(|graphs| ensure(flags == 0).and_then(|()| out.required()?.write(graphs.create())))
    }

    fn cuGraphClone(out: Out<GraphId>, graph: GraphId) {
        with_graphs(|graphs| out.required()?.write(graphs.clone_graph(graph)?))
    }

    fn cuGraphDestroy(graph: GraphId) {
        with_driver(|driver| driver.destroy_graph(graph))
    }

    fn cuGraphGetId(graph: GraphId, out: Out<u32>) {
        with_graphs(|graphs| graphs.get(graph).and_then(|_| out.write(graph.0 as u32)))
    }

    /// The flags choose which details are shown. The few that there are here always are.
    fn cuGraphDebugDotPrint(graph: GraphId, path: Text, _flags: u32) {
        let text = with_driver(|driver| driver.draw_graph(graph))?;
        std::fs::write(OsStr::from_bytes(path.bytes()?), text).map_err(|_| Error::OperatingSystem)
    }

    fn cuGraphGetNodes(graph: GraphId, out: Out<NodeId>, count: Out<usize>) {
        list_nodes(graph, |_| true, out, count)
    }

    fn cuGraphGetRootNodes(graph: GraphId, out: Out<NodeId>, count: Out<usize>) {
        list_nodes(graph, |node| node.dependencies.is_empty(), out, count)
    }

    fn cuGraphGetEdges(graph: GraphId, from: Out<NodeId>, to: Out<NodeId>, count: Out<usize>) {
        list_edges(graph, [from, to], None, count)
    }

    fn cuGraphGetEdges_v2(graph: GraphId, from: Out<NodeId>, to: Out<NodeId>, data: Out<EdgeData>, count: Out<usize>) {
        list_edges(graph, [from, to], Some(data), count)
    }

    fn cuGraphNodeGetDependencies(node: NodeId, out: Out<NodeId>, count: Out<usize>) {
        list_neighbours(node, |node| &node.dependencies, out, None, count)
    }

    fn cuGraphNodeGetDependencies_v2(node: NodeId, out: Out<NodeId>, data: Out<EdgeData>, count: Out<usize>) {
        list_neighbours(node, |node| &node.dependencies, out, Some(data), count)
    }

    fn cuGraphNodeGetDependentNodes(node: NodeId, out: Out<NodeId>, count: Out<usize>) {
        list_neighbours(node, |node| &node.dependents, out, None, count)
    }

    fn cuGraphNodeGetDependentNodes_v2(node: NodeId, out: Out<NodeId>, data: Out<EdgeData>, count: Out<usize>) {
        list_neighbours(node, |node| &node.dependents, out, Some(data), count)
    }

    fn cuGraphAddDependencies(graph: GraphId, from: In<NodeId>, to: In<NodeId>, count: usize) {
        change_edges(Graphs::add_edges, graph, [from, to], None, count)
    }

    fn cuGraphAddDependencies_v2(graph: GraphId, from: In<NodeId>, to: In<NodeId>, data: In<EdgeData>, count: usize) {
        change_edges(Graphs::add_edges, graph, [from, to], Some(data), count)
    }

    fn cuGraphRemoveDependencies(graph: GraphId, from: In<NodeId>, to: In<NodeId>, count: usize) {
        change_edges(Graphs::remove_edges, graph, [from, to], None, count)
    }

    fn cuGraphRemoveDependencies_v2(
        graph: GraphId, from: In<NodeId>, to: In<NodeId>, data: In<EdgeData>, count: usize,
    ) {
        change_edges(Graphs::remove_edges, graph, [from, to], Some(data), count)
    }

    fn cuGraphDestroyNode(node: NodeId) {
        with_graphs(|graphs| graphs.destroy_node(node))
    }

    fn cuGraphNodeFindInClone(out: Out<NodeId>, original: NodeId, clone: GraphId) {
        with_graphs(|graphs| out.write(graphs.find_in_clone(original, clone)?))
    }

    fn cuGraphNodeGetType(node: NodeId, out: Out<NodeKind>) {
        with_graphs(|graphs| out.write(graphs.node(node)?.action.kind()))
    }

    fn cuGraphNodeGetContainingGraph(node: NodeId, out: Out<GraphId>) {
        with_graphs(|graphs| out.write(graphs.node(node)?.graph))
    }

    fn cuGraphNodeGetLocalId(node: NodeId, out: Out<u32>) {
        with_graphs(|graphs| out.write(graphs.node(node)?.number))
    }

    fn cuGraphNodeGetToolsId(node: NodeId, out: Out<u64>) {
        with_graphs(|graphs| {
            let node = graphs.node(node)?;
            out.write((node.graph.0 as u64) << 32 | u64::from(node.number))
        })
    }

    /// No memory is held back for later launches.
    fn cuDeviceGraphMemTrim(device: i32) {
        with_device(device, |_| Ok(()))
    }

    fn cuDeviceGetGraphMemAttribute(device: i32, which: u32, out: Out<u64>) {
        with_device(device, |driver| match which {
            USED | RESERVED => out.write(driver.used_graph_memory()),
            MOST_USED => out.write(driver.graph_memory.most_used),
            MOST_RESERVED => out.write(driver.graph_memory.most_reserved),
            _ => Err(Error::InvalidValue),
        })
    }

    fn cuDeviceSetGraphMemAttribute(device: i32, which: u32, value: In<u64>) {
        with_device(device, |driver| {
            match (which, value.read()?) {
                (MOST_USED, 0) => driver.graph_memory.most_used = driver.used_graph_memory(),
                (MOST_RESERVED, 0) => driver.graph_memory.most_reserved = driver.used_graph_memory(),
                _ => return Err(Error::InvalidValue),
            }
            Ok(())
        })
    }

    fn cuUserObjectCreate(
        out: Out<UserObjectId>, data: usize, destroy: Option<extern "C" fn(usize)>, count: u32, flags: u32,
    ) {
        check_count(count).and(ensure(flags == OBJECT_NO_DESTRUCTOR_SYNC))?;
        with_graphs(|graphs| out.required()?.write(graphs.create_object(host_function(destroy, data)?, count)))
    }

    fn cuUserObjectRetain(object: UserObjectId, count: u32) {
        check_count(count)?;
        with_graphs(|graphs| graphs.retain_object(None, object, count))
    }

    fn cuUserObjectRelease(object: UserObjectId, count: u32) {
        with_graphs(|graphs| graphs.objects.release(object, count))
    }

    fn cuGraphRetainUserObject(graph: GraphId, object: UserObjectId, count: u32, flags: u32) {
        check_count(count)?;
        with_graphs(|graphs| match flags {
            0 => graphs.retain_object(Some(graph), object, count),
            OBJECT_MOVE => graphs.move_object(graph, object, count),
            _ => Err(Error::InvalidValue),
        })
    }

    fn cuGraphReleaseUserObject(graph: GraphId, object: UserObjectId, count: u32) {
        with_graphs(|graphs| graphs.get_mut(graph)?.objects.release(object, count))
    }
}
