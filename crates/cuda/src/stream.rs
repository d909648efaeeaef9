//! Streams, and the callbacks in them.

use warpsmith_driver::process::{call_back, current, meant_stream, wait, with_context, with_driver, with_stream};
use warpsmith_driver::{Command, ContextId, Error, HostFunction, Result, Stream, StreamId, ensure};
use warpsmith_ffi::{In, Out};

use crate::entry::tell;
use crate::status::Status;

const STREAM_NON_BLOCKING: u32 = 1;
/// Of the attributes of a launch, those that a stream can have.
const STREAM_ATTRIBUTES: [u32; 6] = [1, 3, 8, 9, 10, 16];

fn with_properties<T>(stream: StreamId, body: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
    with_stream(stream, |driver, queue| body(driver.properties(queue)?))
}

fn create_stream(out: Out<StreamId>, flags: u32, priority: i32) -> Result {
    with_context(|driver, context| {
        ensure(flags <= STREAM_NON_BLOCKING)?;
        out.required()?.write(driver.create_stream(context, flags == STREAM_NON_BLOCKING, priority))
    })
}

/// The function is skipped after a fault.
pub fn host_function(function: Option<extern "C" fn(usize)>, data: usize) -> Result<HostFunction> {
    let function = function.ok_or(Error::InvalidValue)?;
    let mut call = HostFunction::new(move |health| health.into_iter().for_each(|()| call_back(|| function(data))));
    call.origin = Some((function, data));
    Ok(call)
}

fn launch_host_function(stream: StreamId, function: Option<extern "C" fn(usize)>, data: usize) -> Result {
    with_stream(stream, |driver, queue| driver.submit(queue, Command::Call(host_function(function, data)?)))
}

entry_points! {
    fn cuStreamCreate(out: Out<StreamId>, flags: u32) {
        create_stream(out, flags, 0)
    }

    fn cuStreamCreateWithPriority(out: Out<StreamId>, flags: u32, priority: i32) {
        create_stream(out, flags, priority)
    }

    fn cuStreamDestroy_v2 | cuStreamDestroy(stream: StreamId) {
        with_driver(|driver| driver.destroy_stream(stream))
    }

    fn cuStreamSynchronize | cuStreamSynchronize_ptsz(stream: StreamId) {
        wait(with_stream(stream, |driver, queue| driver.check_uncaptured(queue).map(|()| driver.work_in(queue)))?)
    }

    fn cuStreamQuery | cuStreamQuery_ptsz(stream: StreamId) {
        with_stream(stream, |driver, queue| {
            driver.check_uncaptured(queue)?;
            driver.query(&driver.work_in(queue))
        })
    }

    fn cuStreamGetFlags | cuStreamGetFlags_ptsz(stream: StreamId, out: Out<u32>) {
        with_properties(stream, |stream| out.write(stream.is_non_blocking.into()))
    }

    fn cuStreamGetPriority | cuStreamGetPriority_ptsz(stream: StreamId, out: Out<i32>) {
        with_properties(stream, |stream| out.write(stream.priority))
    }

    fn cuStreamGetId | cuStreamGetId_ptsz(stream: StreamId, out: Out<u64>) {
        with_stream(stream, |_, queue| out.write(queue.stream.0 as u64))
    }

    fn cuStreamGetDevice | cuStreamGetDevice_ptsz(stream: StreamId, out: Out<i32>) {
        with_stream(stream, |_, _| out.write(0))
    }

    fn cuStreamGetCtx | cuStreamGetCtx_ptsz(stream: StreamId, out: Out<ContextId>) {
        with_stream(stream, |_, queue| out.write(queue.context))
    }

    fn cuStreamGetCtx_v2 | cuStreamGetCtx_v2_ptsz(stream: StreamId, out: Out<ContextId>, green: Out<ContextId>) {
        green.offer(ContextId::NULL);
        with_stream(stream, |_, queue| out.write(queue.context))
    }

    fn cuStreamGetGreenCtx(stream: StreamId, out: Out<ContextId>) {
        with_stream(stream, |_, _| out.write(ContextId::NULL))
    }

    fn cuStreamGetAttribute | cuStreamGetAttribute_ptsz(stream: StreamId, which: u32, out: Out<[u8; 64]>) {
        ensure(STREAM_ATTRIBUTES.contains(&which))?;
        with_properties(stream, |stream| out.write(stream.attributes.get(&which).copied().unwrap_or([0; 64])))
    }

    fn cuStreamSetAttribute | cuStreamSetAttribute_ptsz(stream: StreamId, which: u32, value: In<[u8; 64]>) {
        ensure(STREAM_ATTRIBUTES.contains(&which))?;
        with_properties(stream, |stream| Ok(value.read().map(|value| _ = stream.attributes.insert(which, value))?))
    }

    fn cuStreamCopyAttributes | cuStreamCopyAttributes_ptsz(to: StreamId, from: StreamId) {
        let from = with_properties(from, |from| Ok(from.clone()))?;
        with_properties(to, |to| {
            ensure(to.context == from.context)?;
            to.attributes = from.attributes;
            Ok(())
        })
    }

    fn cuLaunchHostFunc | cuLaunchHostFunc_ptsz(stream: StreamId, function: Option<extern "C" fn(usize)>, data: usize) {
        launch_host_function(stream, function, data)
    }

    fn cuLaunchHostFunc_v2 | cuLaunchHostFunc_v2_ptsz(
        stream: StreamId, function: Option<extern "C" fn(usize)>, data: usize, _how_to_wait: u32,
    ) {
        launch_host_function(stream, function, data)
    }

    /// Unlike a host function, it is called after a fault too, and is told of it.
    fn cuStreamAddCallback | cuStreamAddCallback_ptsz(
        stream: StreamId, function: Option<extern "C" fn(StreamId, Status, usize)>, data: usize, flags: u32,
    ) {
        with_driver(|driver| {
            let queue = driver.queue_despite_faults(meant_stream(stream), current())?;
            let function = function.filter(|_| flags == 0).ok_or(Error::InvalidValue)?;
            let call = move |health| call_back(|| function(stream, tell(health), data));
            driver.submit(queue, Command::Call(HostFunction::new(call)))
        })
    }
}
