//! `libwarpsmith_cudart.so` and `.a`: the runtime API of CUDA 12. It has no Rust API.
//!
//! Here are the names that CUDA 13 dropped, or gave other parameters. The rest come from `warpsmith_cudart_core`.

// Every function here is a C entry point.
#![allow(unsafe_code)]

use warpsmith_cudart_core::prelude::*;
use warpsmith_cudart_core::{device, graph_nodes, library, properties};

const VERSION: i32 = 12090;

entry_points! {
    fn cudaRuntimeGetVersion(out: Out<i32>) {
        out.write(VERSION)
    }

    fn cudaGetDeviceProperties | cudaGetDeviceProperties_v2(out: Out<u8>, device: i32) {
        out.write_all(&properties::describe(device, properties::Layout::Cuda12)?)
    }

    fn cudaGraphAddNode(out: Pointer, graph: Handle, after: Pointer, count: usize, node: Out<graph_nodes::Node>) {
        graph_nodes::add(out, graph, after, NULL, count, node)
    }

    fn cudaGraphAddNode_v2(
        out: Pointer, graph: Handle, after: Pointer, data: Pointer, count: usize, node: Out<graph_nodes::Node>,
    ) {
        graph_nodes::add(out, graph, after, data, count, node)
    }

    fn cudaGetDriverEntryPoint / cudaGetDriverEntryPoint_ptsz [default] (
        name: Pointer, out: Pointer, flags: u64, outcome: Pointer,
    ) {
        library::driver_entry_point(name, out, VERSION, flags, outcome, default)
    }

    fn cudaThreadExit() {
        device::reset()
    }

    /// Every device has `f64`, so there is nothing to convert.
    fn cudaSetDoubleForDevice | cudaSetDoubleForHost(_value: Pointer) {
        Ok(())
    }
}

forward! {
    cudaThreadSynchronize => cuCtxSynchronize();
    cudaThreadGetLimit => cuCtxGetLimit(out: Pointer, limit: u32);
    cudaThreadSetLimit => cuCtxSetLimit(limit: u32, value: usize);
    cudaThreadGetCacheConfig => cuCtxGetCacheConfig(out: Pointer);
    cudaThreadSetCacheConfig => cuCtxSetCacheConfig(preference: u32);
    cudaEventElapsedTime_v2 => cuEventElapsedTime(out: Pointer, start: Handle, end: Handle);

    cudaMemAdvise => cuMemAdvise(address: Pointer, size: usize, advice: u32, device: i32);
    cudaMemAdvise_v2 => cuMemAdvise_v2(address: Pointer, size: usize, advice: u32, location: Location);
    cudaMemPrefetchAsync / cudaMemPrefetchAsync_ptsz => cuMemPrefetchAsync(
        address: Pointer, size: usize, device: i32, stream: Stream,
    );
    cudaMemPrefetchAsync_v2 / cudaMemPrefetchAsync_v2_ptsz => cuMemPrefetchAsync_v2(
        address: Pointer, size: usize, location: Location, flags: u32, stream: Stream,
    );
    cudaMemcpyBatchAsync / cudaMemcpyBatchAsync_ptsz => cuMemcpyBatchAsync(
        to: Pointer, from: Pointer, sizes: Pointer, count: usize, attributes: Pointer, starts: Pointer, runs: usize,
        failed: Pointer, stream: Stream,
    );

    cudaStreamGetCaptureInfo / cudaStreamGetCaptureInfo_ptsz => cuStreamGetCaptureInfo(
        stream: Stream, status: Pointer, id: Pointer,
    );
    cudaStreamGetCaptureInfo_v2 / cudaStreamGetCaptureInfo_v2_ptsz => cuStreamGetCaptureInfo_v2(
        stream: Stream, status: Pointer, id: Pointer, graph: Pointer, nodes: Pointer, count: Pointer,
    );
    cudaStreamGetCaptureInfo_v3 / cudaStreamGetCaptureInfo_v3_ptsz => cuStreamGetCaptureInfo_v3(
        stream: Stream, status: Pointer, id: Pointer, graph: Pointer, nodes: Pointer, data: Pointer, count: Pointer,
    );
    cudaStreamUpdateCaptureDependencies / cudaStreamUpdateCaptureDependencies_ptsz
        => cuStreamUpdateCaptureDependencies(stream: Stream, nodes: Pointer, count: usize, flags: u32);
    cudaStreamUpdateCaptureDependencies_v2 / cudaStreamUpdateCaptureDependencies_v2_ptsz
        => cuStreamUpdateCaptureDependencies_v2(
            stream: Stream, nodes: Pointer, data: Pointer, count: usize, flags: u32,
        );

    cudaGraphAddDependencies => cuGraphAddDependencies(graph: Handle, from: Pointer, to: Pointer, count: usize);
    cudaGraphAddDependencies_v2 => cuGraphAddDependencies_v2(
        graph: Handle, from: Pointer, to: Pointer, data: Pointer, count: usize,
    );
    cudaGraphRemoveDependencies => cuGraphRemoveDependencies(graph: Handle, from: Pointer, to: Pointer, count: usize);
    cudaGraphRemoveDependencies_v2 => cuGraphRemoveDependencies_v2(
        graph: Handle, from: Pointer, to: Pointer, data: Pointer, count: usize,
    );
    cudaGraphGetEdges => cuGraphGetEdges(graph: Handle, from: Pointer, to: Pointer, count: Pointer);
    cudaGraphGetEdges_v2 => cuGraphGetEdges_v2(
        graph: Handle, from: Pointer, to: Pointer, data: Pointer, count: Pointer,
    );
    cudaGraphNodeGetDependencies => cuGraphNodeGetDependencies(node: Handle, nodes: Pointer, count: Pointer);
    cudaGraphNodeGetDependencies_v2 => cuGraphNodeGetDependencies_v2(
        node: Handle, nodes: Pointer, data: Pointer, count: Pointer,
    );
    cudaGraphNodeGetDependentNodes => cuGraphNodeGetDependentNodes(node: Handle, nodes: Pointer, count: Pointer);
    cudaGraphNodeGetDependentNodes_v2 => cuGraphNodeGetDependentNodes_v2(
        node: Handle, nodes: Pointer, data: Pointer, count: Pointer,
    );
}
