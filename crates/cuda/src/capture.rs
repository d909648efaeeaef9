//! Capturing a stream's work into a graph.

use warpsmith_driver::graph::{CaptureInfo, CaptureMode, EdgeData};
use warpsmith_driver::process::with_stream;
use warpsmith_driver::{Error, GraphId, NodeId, Result, StreamId, ensure};
use warpsmith_ffi::{In, Out};

use crate::graph::{check_lossless, read_edges};

/// By `CUstreamCaptureMode`.
const MODES: [CaptureMode; 3] = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

// `CUstreamCaptureStatus`
const NONE: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;

const SET_DEPENDENCIES: u32 = 1;

fn mode_numbered(number: u32) -> Result<CaptureMode> {
    MODES.get(number as usize).copied().ok_or(Error::InvalidValue)
}

/// `tell_more` is only for a capture that is active.
fn describe(stream: StreamId, status: Out<u32>, tell_more: impl FnOnce(CaptureInfo<'_>) -> Result) -> Result {
    with_stream(stream, |driver, queue| match driver.capture_info(queue)? {
        None => status.write(NONE),
        Some(info) if info.is_invalid => status.write(INVALIDATED),
        Some(info) => status.write(ACTIVE).and_then(|()| tell_more(info)),
    })
}

/// Each of them may be null.
#[derive(Clone, Copy)]
struct Answers {
    id: Out<u64>,
    graph: Out<GraphId>,
    nodes: Out<*const NodeId>,
    data: Option<Out<*const EdgeData>>,
    count: Out<usize>,
}

impl Answers {
    fn give(self, info: CaptureInfo<'_>) -> Result {
        match self.data.filter(|data| !data.is_null()) {
            Some(data) => ensure(!self.nodes.is_null()).map(|()| data.offer(info.data.as_ptr()))?,
            None if !self.nodes.is_null() => check_lossless(info.data.iter().copied())?,
            None => {}
        }
        self.id.offer(info.id.0 as u64);
        self.graph.offer(info.graph);
        self.nodes.offer(info.nodes.as_ptr());
        self.count.offer(info.nodes.len());
        Ok(())
    }
}

fn update(stream: StreamId, nodes: In<NodeId>, data: Option<In<EdgeData>>, count: usize, flags: u32) -> Result {
    ensure(flags <= SET_DEPENDENCIES)?;
    let edges = read_edges(nodes, data, count)?;
    with_stream(stream, |driver, queue| driver.update_capture(queue, &edges, flags == SET_DEPENDENCIES))
}

entry_points! {
    fn cuStreamBeginCapture | cuStreamBeginCapture_ptsz(stream: StreamId) {
        with_stream(stream, |driver, queue| driver.begin_capture(queue, CaptureMode::Global, None))
    }

    fn cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz(stream: StreamId, mode: u32) {
        with_stream(stream, |driver, queue| driver.begin_capture(queue, mode_numbered(mode)?, None))
    }

    fn cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz(
        stream: StreamId, graph: GraphId, after: In<NodeId>, data: In<EdgeData>, count: usize, mode: u32,
    ) {
        let after = read_edges(after, Some(data), count)?;
        with_stream(stream, |driver, queue| driver.begin_capture(queue, mode_numbered(mode)?, Some((graph, &after))))
    }

    /// A program that captures into a graph of its own need not ask for it.
    fn cuStreamEndCapture | cuStreamEndCapture_ptsz(stream: StreamId, out: Out<GraphId>) {
        let graph = with_stream(stream, |driver, queue| driver.end_capture(queue));
        out.offer(graph.unwrap_or(GraphId(0)));
        graph.map(drop)
    }

    fn cuStreamIsCapturing | cuStreamIsCapturing_ptsz(stream: StreamId, status: Out<u32>) {
        describe(stream, status, |_| Ok(()))
    }

    fn cuStreamGetCaptureInfo | cuStreamGetCaptureInfo_ptsz(stream: StreamId, status: Out<u32>, id: Out<u64>) {
        describe(stream, status, |info| {
            id.offer(info.id.0 as u64);
            Ok(())
        })
    }

    fn cuStreamGetCaptureInfo_v2 | cuStreamGetCaptureInfo_v2_ptsz(
        stream: StreamId, status: Out<u32>, id: Out<u64>, graph: Out<GraphId>, nodes: Out<*const NodeId>,
        count: Out<usize>,
    ) {
        describe(stream, status, |info| Answers { id, graph, nodes, data: None, count }.give(info))
    }

    fn cuStreamGetCaptureInfo_v3 | cuStreamGetCaptureInfo_v3_ptsz(
        stream: StreamId, status: Out<u32>, id: Out<u64>, graph: Out<GraphId>, nodes: Out<*const NodeId>,
        data: Out<*const EdgeData>, count: Out<usize>,
    ) {
        describe(stream, status, |info| Answers { id, graph, nodes, data: Some(data), count }.give(info))
    }

    fn cuStreamUpdateCaptureDependencies | cuStreamUpdateCaptureDependencies_ptsz(
        stream: StreamId, nodes: In<NodeId>, count: usize, flags: u32,
    ) {
        update(stream, nodes, None, count, flags)
    }

    fn cuStreamUpdateCaptureDependencies_v2 | cuStreamUpdateCaptureDependencies_v2_ptsz(
        stream: StreamId, nodes: In<NodeId>, data: In<EdgeData>, count: usize, flags: u32,
    ) {
        update(stream, nodes, Some(data), count, flags)
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) {
        let old = mode_numbered(mode.input().read()?)?.exchange();
        mode.write(MODES.iter().take_while(|mode| **mode != old).count() as u32)
    }
}
