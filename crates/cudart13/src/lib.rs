//! `libwarpsmith_cudart13.so` and `.a`: the runtime API of CUDA 13. It has no Rust API.
//!
//! Here are the names whose parameters differ from CUDA 12's. The rest come from `warpsmith_cudart_core`.

// Every function here is a C entry point.
#![allow(unsafe_code)]

use warpsmith_cudart_core::prelude::*;
use warpsmith_cudart_core::{graph_nodes, library, properties};

const VERSION: i32 = 13000;

entry_points! {
    fn cudaRuntimeGetVersion(out: Out<i32>) {
        out.write(VERSION)
    }

    fn cudaGetDeviceProperties(out: Out<u8>, device: i32) {
        out.write_all(&properties::describe(device, properties::Layout::Cuda13)?)
    }

    fn cudaGraphAddNode(
        out: Pointer, graph: Handle, after: Pointer, data: Pointer, count: usize, node: Out<graph_nodes::Node>,
    ) {
        graph_nodes::add(out, graph, after, data, count, node)
    }

    fn cudaGetDriverEntryPoint / cudaGetDriverEntryPoint_ptsz [default] (
        name: Pointer, out: Pointer, flags: u64, outcome: Pointer,
    ) {
        library::driver_entry_point(name, out, VERSION, flags, outcome, default)
    }
}

forward! {
    cudaMemAdvise => cuMemAdvise_v2(address: Pointer, size: usize, advice: u32, location: Location);
    cudaMemPrefetchAsync / cudaMemPrefetchAsync_ptsz => cuMemPrefetchAsync_v2(
        address: Pointer, size: usize, location: Location, flags: u32, stream: Stream,
    );
    cudaMemcpyBatchAsync / cudaMemcpyBatchAsync_ptsz => cuMemcpyBatchAsync_v2(
        to: Pointer, from: Pointer, sizes: Pointer, count: usize, attributes: Pointer, starts: Pointer, runs: usize,
        stream: Stream,
    );

    cudaStreamGetCaptureInfo / cudaStreamGetCaptureInfo_ptsz => cuStreamGetCaptureInfo_v3(
        stream: Stream, status: Pointer, id: Pointer, graph: Pointer, nodes: Pointer, data: Pointer, count: Pointer,
    );
    cudaStreamUpdateCaptureDependencies / cudaStreamUpdateCaptureDependencies_ptsz
        => cuStreamUpdateCaptureDependencies_v2(
            stream: Stream, nodes: Pointer, data: Pointer, count: usize, flags: u32,
        );

    cudaGraphAddDependencies => cuGraphAddDependencies_v2(
        graph: Handle, from: Pointer, to: Pointer, data: Pointer, count: usize,
    );
    cudaGraphRemoveDependencies => cuGraphRemoveDependencies_v2(
        graph: Handle, from: Pointer, to: Pointer, data: Pointer, count: usize,
    );
    cudaGraphGetEdges => cuGraphGetEdges_v2(graph: Handle, from: Pointer, to: Pointer, data: Pointer, count: Pointer);
    cudaGraphNodeGetDependencies => cuGraphNodeGetDependencies_v2(
        node: Handle, nodes: Pointer, data: Pointer, count: Pointer,
    );
    cudaGraphNodeGetDependentNodes => cuGraphNodeGetDependentNodes_v2(
        node: Handle, nodes: Pointer, data: Pointer, count: Pointer,
    );
}
