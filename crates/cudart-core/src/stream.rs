//! Streams, events, and the host's functions in a stream.

use crate::prelude::*;

/// `cudaIpcEventHandle_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct SharedEvent([u8; 64]);

entry_points! {
    fn cudaStreamCreate(out: Pointer) {
        call!(cuStreamCreate(out, 0u32))
    }

    fn cudaEventCreate(out: Pointer) {
        call!(cuEventCreate(out, 0u32))
    }

    fn cudaStreamCopyAttributes / cudaStreamCopyAttributes_ptsz [default] (to: Stream, from: Stream) {
        call!(cuStreamCopyAttributes(to.or(default), from.or(default)))
    }
}

forward! {
    cudaStreamCreateWithFlags => cuStreamCreate(out: Pointer, flags: u32);
    cudaStreamCreateWithPriority => cuStreamCreateWithPriority(out: Pointer, flags: u32, priority: i32);
    cudaStreamDestroy => cuStreamDestroy_v2(stream: Stream);
    cudaStreamSynchronize / cudaStreamSynchronize_ptsz => cuStreamSynchronize(stream: Stream);
    cudaStreamQuery / cudaStreamQuery_ptsz => cuStreamQuery(stream: Stream);
    cudaStreamWaitEvent / cudaStreamWaitEvent_ptsz => cuStreamWaitEvent(stream: Stream, event: Handle, flags: u32);
    cudaStreamGetPriority / cudaStreamGetPriority_ptsz => cuStreamGetPriority(stream: Stream, out: Pointer);
    cudaStreamGetFlags / cudaStreamGetFlags_ptsz => cuStreamGetFlags(stream: Stream, out: Pointer);
    cudaStreamGetId / cudaStreamGetId_ptsz => cuStreamGetId(stream: Stream, out: Pointer);
    cudaStreamGetDevice / cudaStreamGetDevice_ptsz => cuStreamGetDevice(stream: Stream, out: Pointer);
    cudaStreamGetAttribute / cudaStreamGetAttribute_ptsz => cuStreamGetAttribute(
        stream: Stream, which: u32, out: Pointer,
    );
    cudaStreamSetAttribute / cudaStreamSetAttribute_ptsz => cuStreamSetAttribute(
        stream: Stream, which: u32, value: Pointer,
    );

    cudaLaunchHostFunc / cudaLaunchHostFunc_ptsz => cuLaunchHostFunc(stream: Stream, function: Pointer, data: Pointer);
    cudaLaunchHostFunc_v2 / cudaLaunchHostFunc_v2_ptsz => cuLaunchHostFunc_v2(
        stream: Stream, function: Pointer, data: Pointer, how_to_wait: u32,
    );
    cudaStreamAddCallback / cudaStreamAddCallback_ptsz => cuStreamAddCallback(
        stream: Stream, function: Pointer, data: Pointer, flags: u32,
    );

    cudaEventCreateWithFlags => cuEventCreate(out: Pointer, flags: u32);
    cudaEventDestroy => cuEventDestroy_v2(event: Handle);
    cudaEventRecord / cudaEventRecord_ptsz => cuEventRecord(event: Handle, stream: Stream);
    cudaEventRecordWithFlags / cudaEventRecordWithFlags_ptsz => cuEventRecordWithFlags(
        event: Handle, stream: Stream, flags: u32,
    );
    cudaEventQuery => cuEventQuery(event: Handle);
    cudaEventSynchronize => cuEventSynchronize(event: Handle);
    cudaEventElapsedTime => cuEventElapsedTime(out: Pointer, start: Handle, end: Handle);
    cudaIpcGetEventHandle => cuIpcGetEventHandle(out: Pointer, event: Handle);
    cudaIpcOpenEventHandle => cuIpcOpenEventHandle(out: Pointer, shared: SharedEvent);
}
