//! Events.

use warpsmith_driver::graph::Action;
use warpsmith_driver::process::{wait, with_context, with_driver, with_stream};
use warpsmith_driver::{Command, ContextId, Error, EventId, Result, StreamId};
use warpsmith_ffi::Out;

/// In a capture, it makes a node of the call. Otherwise events only give the graph its edges.
const EXTERNAL: u32 = 1;

fn submit(stream: StreamId, command: Command, flags: u32) -> Result {
    with_stream(stream, |driver, queue| match flags {
        0 => driver.submit(queue, command),
        EXTERNAL if driver.is_capturing(queue)? => driver.capture_node(queue, Action::Command(command)),
        _ => Err(Error::InvalidValue),
    })
}

entry_points! {
    fn cuEventCreate(out: Out<EventId>, flags: u32) {
        with_context(|driver, context| out.required()?.write(driver.create_event(context, flags)?))
    }

    fn cuEventDestroy_v2 | cuEventDestroy(event: EventId) {
        with_driver(|driver| driver.destroy_event(event))
    }

    fn cuEventRecord | cuEventRecord_ptsz(event: EventId, stream: StreamId) {
        submit(stream, Command::Record(event), 0)
    }

    fn cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(event: EventId, stream: StreamId, flags: u32) {
        submit(stream, Command::Record(event), flags)
    }

    fn cuStreamWaitEvent | cuStreamWaitEvent_ptsz(stream: StreamId, event: EventId, flags: u32) {
        submit(stream, Command::WaitForEvent(event), flags)
    }

    fn cuCtxRecordEvent(context: ContextId, event: EventId) {
        with_driver(|driver| driver.contexts.get(context).map(drop).and_then(|()| driver.record_context(context, event)))
    }

    fn cuCtxWaitEvent(context: ContextId, event: EventId) {
        with_driver(|driver| driver.contexts.get(context).map(drop).and_then(|()| driver.hold_context(context, event)))
    }

    fn cuEventSynchronize(event: EventId) {
        wait(with_driver(|driver| driver.work_before(event))?)
    }

    fn cuEventQuery(event: EventId) {
        with_driver(|driver| driver.work_before(event).and_then(|wait| driver.query(&wait)))
    }

    fn cuEventElapsedTime_v2 | cuEventElapsedTime(out: Out<f32>, start: EventId, end: EventId) {
        with_driver(|driver| out.write(driver.elapsed_milliseconds(start, end)?))
    }
}
