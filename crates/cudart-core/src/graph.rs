//! The calls on graphs and captures that are the driver's under another name. `graph_nodes` has the others.

use crate::driver::context;
use crate::prelude::*;

/// `cudaGraphInstantiateParams`
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    flags: u64,
    upload_stream: Stream,
    results: [usize; 2],
}

entry_points! {
    fn cudaGraphInstantiateWithParams / cudaGraphInstantiateWithParams_ptsz [default] (
        out: Pointer, graph: Handle, parameters: Out<Instantiation>,
    ) {
        let given = parameters.input().read()?;
        let mut resolved = Instantiation { upload_stream: given.upload_stream.or(default), ..given };
        let result = call!(cuGraphInstantiateWithParams(out, graph, &raw mut resolved));
        parameters.write(Instantiation { results: resolved.results, ..given }).and(result)
    }

    fn cudaGraphConditionalHandleCreate(out: Pointer, graph: Handle, default_value: u32, flags: u32) {
        call!(cuGraphConditionalHandleCreate(out, graph, context()?, default_value, flags))
    }

    fn cudaGraphConditionalHandleCreate_v2(
        out: Pointer, graph: Handle, _context: Handle, default_value: u32, flags: u32,
    ) {
        call!(cuGraphConditionalHandleCreate(out, graph, context()?, default_value, flags))
    }
}

forward! {
    cudaStreamBeginCapture / cudaStreamBeginCapture_ptsz => cuStreamBeginCapture_v2(stream: Stream, mode: u32);
    cudaStreamBeginCaptureToGraph / cudaStreamBeginCaptureToGraph_ptsz => cuStreamBeginCaptureToGraph(
        stream: Stream, graph: Handle, after: Pointer, data: Pointer, count: usize, mode: u32,
    );
    cudaStreamEndCapture / cudaStreamEndCapture_ptsz => cuStreamEndCapture(stream: Stream, out: Pointer);
    cudaStreamIsCapturing / cudaStreamIsCapturing_ptsz => cuStreamIsCapturing(stream: Stream, out: Pointer);
    cudaThreadExchangeStreamCaptureMode => cuThreadExchangeStreamCaptureMode(mode: Pointer);

    cudaGraphCreate => cuGraphCreate(out: Pointer, flags: u32);
    cudaGraphClone => cuGraphClone(out: Pointer, graph: Handle);
    cudaGraphDestroy => cuGraphDestroy(graph: Handle);
    cudaGraphGetId => cuGraphGetId(graph: Handle, out: Pointer);
    cudaGraphGetNodes => cuGraphGetNodes(graph: Handle, nodes: Pointer, count: Pointer);
    cudaGraphGetRootNodes => cuGraphGetRootNodes(graph: Handle, nodes: Pointer, count: Pointer);
    cudaGraphDebugDotPrint => cuGraphDebugDotPrint(graph: Handle, path: Pointer, flags: u32);

    cudaGraphDestroyNode => cuGraphDestroyNode(node: Handle);
    cudaGraphNodeFindInClone => cuGraphNodeFindInClone(out: Pointer, original: Handle, clone: Handle);
    cudaGraphNodeGetType => cuGraphNodeGetType(node: Handle, out: Pointer);
    cudaGraphNodeGetContainingGraph => cuGraphNodeGetContainingGraph(node: Handle, out: Pointer);
    cudaGraphNodeGetLocalId => cuGraphNodeGetLocalId(node: Handle, out: Pointer);
    cudaGraphNodeGetToolsId => cuGraphNodeGetToolsId(node: Handle, out: Pointer);
    cudaGraphKernelNodeGetAttribute => cuGraphKernelNodeGetAttribute(node: Handle, which: u32, out: Pointer);
    cudaGraphKernelNodeSetAttribute => cuGraphKernelNodeSetAttribute(node: Handle, which: u32, value: Pointer);
    cudaGraphKernelNodeCopyAttributes => cuGraphKernelNodeCopyAttributes(to: Handle, from: Handle);

    cudaGraphAddEmptyNode => cuGraphAddEmptyNode(out: Pointer, graph: Handle, after: Pointer, count: usize);

    cudaGraphMemsetNodeGetParams => cuGraphMemsetNodeGetParams(node: Handle, out: Pointer);
    cudaGraphMemsetNodeSetParams => cuGraphMemsetNodeSetParams(node: Handle, fill: Pointer);

    cudaGraphAddHostNode => cuGraphAddHostNode(
        out: Pointer, graph: Handle, after: Pointer, count: usize, call: Pointer,
    );
    cudaGraphHostNodeGetParams => cuGraphHostNodeGetParams(node: Handle, out: Pointer);
    cudaGraphHostNodeSetParams => cuGraphHostNodeSetParams(node: Handle, call: Pointer);
    cudaGraphExecHostNodeSetParams => cuGraphExecHostNodeSetParams(executable: Handle, node: Handle, call: Pointer);

    cudaGraphAddChildGraphNode => cuGraphAddChildGraphNode(
        out: Pointer, graph: Handle, after: Pointer, count: usize, child: Handle,
    );
    cudaGraphChildGraphNodeGetGraph => cuGraphChildGraphNodeGetGraph(node: Handle, out: Pointer);
    cudaGraphExecChildGraphNodeSetParams => cuGraphExecChildGraphNodeSetParams(
        executable: Handle, node: Handle, child: Handle,
    );

    cudaGraphAddEventRecordNode => cuGraphAddEventRecordNode(
        out: Pointer, graph: Handle, after: Pointer, count: usize, event: Handle,
    );
    cudaGraphEventRecordNodeGetEvent => cuGraphEventRecordNodeGetEvent(node: Handle, out: Pointer);
    cudaGraphEventRecordNodeSetEvent => cuGraphEventRecordNodeSetEvent(node: Handle, event: Handle);
    cudaGraphExecEventRecordNodeSetEvent => cuGraphExecEventRecordNodeSetEvent(
        executable: Handle, node: Handle, event: Handle,
    );
    cudaGraphAddEventWaitNode => cuGraphAddEventWaitNode(
        out: Pointer, graph: Handle, after: Pointer, count: usize, event: Handle,
    );
    cudaGraphEventWaitNodeGetEvent => cuGraphEventWaitNodeGetEvent(node: Handle, out: Pointer);
    cudaGraphEventWaitNodeSetEvent => cuGraphEventWaitNodeSetEvent(node: Handle, event: Handle);
    cudaGraphExecEventWaitNodeSetEvent => cuGraphExecEventWaitNodeSetEvent(
        executable: Handle, node: Handle, event: Handle,
    );

    cudaGraphAddMemAllocNode => cuGraphAddMemAllocNode(
        out: Pointer, graph: Handle, after: Pointer, count: usize, allocation: Pointer,
    );
    cudaGraphMemAllocNodeGetParams => cuGraphMemAllocNodeGetParams(node: Handle, out: Pointer);
    cudaGraphAddMemFreeNode => cuGraphAddMemFreeNode(
        out: Pointer, graph: Handle, after: Pointer, count: usize, address: Pointer,
    );
    cudaGraphMemFreeNodeGetParams => cuGraphMemFreeNodeGetParams(node: Handle, out: Pointer);
    cudaDeviceGraphMemTrim => cuDeviceGraphMemTrim(device: i32);
    cudaDeviceGetGraphMemAttribute => cuDeviceGetGraphMemAttribute(device: i32, which: u32, out: Pointer);
    cudaDeviceSetGraphMemAttribute => cuDeviceSetGraphMemAttribute(device: i32, which: u32, value: Pointer);

    cudaGraphInstantiate => cuGraphInstantiateWithFlags(out: Pointer, graph: Handle, flags: u64);
    cudaGraphInstantiateWithFlags => cuGraphInstantiateWithFlags(out: Pointer, graph: Handle, flags: u64);
    cudaGraphExecDestroy => cuGraphExecDestroy(executable: Handle);
    cudaGraphExecGetFlags => cuGraphExecGetFlags(executable: Handle, out: Pointer);
    cudaGraphExecGetId => cuGraphExecGetId(executable: Handle, out: Pointer);
    cudaGraphExecUpdate => cuGraphExecUpdate_v2(executable: Handle, graph: Handle, outcome: Pointer);
    cudaGraphNodeGetEnabled => cuGraphNodeGetEnabled(executable: Handle, node: Handle, out: Pointer);
    cudaGraphNodeSetEnabled => cuGraphNodeSetEnabled(executable: Handle, node: Handle, is_enabled: u32);
    cudaGraphUpload / cudaGraphUpload_ptsz => cuGraphUpload(executable: Handle, stream: Stream);
    cudaGraphLaunch / cudaGraphLaunch_ptsz => cuGraphLaunch(executable: Handle, stream: Stream);

    cudaUserObjectCreate => cuUserObjectCreate(out: Pointer, data: Pointer, destroy: Pointer, count: u32, flags: u32);
    cudaUserObjectRetain => cuUserObjectRetain(object: Handle, count: u32);
    cudaUserObjectRelease => cuUserObjectRelease(object: Handle, count: u32);
    cudaGraphRetainUserObject => cuGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32);
    cudaGraphReleaseUserObject => cuGraphReleaseUserObject(graph: Handle, object: Handle, count: u32);
}
