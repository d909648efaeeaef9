//! Events.

use warpsmith_driver::process::{wait, with_context, with_driver, with_stream};
use warpsmith_driver::{Command, ContextId, EventId, Result, StreamId, ensure};
use warpsmith_ffi::Out;

/// The one flag of recording an event, and of waiting for one, is for a stream that is being captured.
fn record(event: EventId, stream: StreamId, flags: u32) -> Result {
    with_stream(stream, |driver, queue| ensure(flags == 0).and_then(|()| driver.submit(queue, Command::Record(event))))
}

entry_points! {
    fn cuEventCreate(out: Out<EventId>, flags: u32) {
        with_context(|driver, context| out.required()?.write(driver.create_event(context, flags)?))
    }

    fn cuEventDestroy_v2 | cuEventDestroy(event: EventId) {
        with_driver(|driver| driver.destroy_event(event))
    }

    fn cuEventRecord | cuEventRecord_ptsz(event: EventId, stream: StreamId) {
        record(event, stream, 0)
    }

    fn cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(event: EventId, stream: StreamId, flags: u32) {
        record(event, stream, flags)
    }

    fn cuStreamWaitEvent | cuStreamWaitEvent_ptsz(stream: StreamId, event: EventId, flags: u32) {
        with_stream(stream, |driver, queue| {
            driver.event(event).and(ensure(flags == 0))?;
            driver.submit(queue, Command::WaitForEvent(event))
        })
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
