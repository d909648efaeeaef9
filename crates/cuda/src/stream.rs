//! Streams and events. All earlier work has ended by the time of any call, so there is never anything to wait for.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Instant;

use warpsmith_ffi::kernels::verdict;
use warpsmith_ffi::{Handle, In, Out, report};

use crate::memory::Kind;
use crate::state::{Driver, call_back, with_context, with_driver};
use crate::status::{Result, Status, ensure};

/// The lower, the more urgent.
pub const PRIORITIES: RangeInclusive<i32> = -5..=0;
/// The null stream, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
const LAST_DEFAULT_STREAM: Handle = Handle(2);
const STREAM_NON_BLOCKING: u32 = 1;
/// Of the attributes of a launch, those that a stream can have.
const STREAM_ATTRIBUTES: [u32; 6] = [1, 3, 8, 9, 10, 16];
const EVENT_DISABLE_TIMING: u32 = 2;
const EVENT_INTERPROCESS: u32 = 4;
const ALL_EVENT_FLAGS: u32 = 7;

#[derive(Clone, Default)]
pub struct Stream {
    pub context: Handle,
    flags: u32,
    priority: i32,
    /// Hints, which are only kept to be read back.
    attributes: BTreeMap<u32, [u8; 64]>,
}

pub struct Event {
    pub context: Handle,
    flags: u32,
    recorded: Option<Instant>,
}

impl Event {
    fn is_timed(&self) -> bool {
        self.flags & EVENT_DISABLE_TIMING == 0
    }

    /// Whether it is neither timed nor shared between processes.
    pub fn is_only_for_order(&self) -> bool {
        !self.is_timed() && self.flags & EVENT_INTERPROCESS == 0
    }
}

thread_local! {
    /// Only kept to be read back.
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(0) };
}

/// Whether it is the default stream that all of a context's threads share.
pub fn is_legacy(stream: Handle) -> bool {
    stream < LAST_DEFAULT_STREAM
}

/// What null means to a `_ptsz` entry point.
pub fn per_thread(stream: Handle) -> Handle {
    if stream == Handle::NULL { LAST_DEFAULT_STREAM } else { stream }
}

/// For work in a stream. It hands on the stream's context: for a default stream, the current one.
pub fn with_stream<T>(stream: Handle, body: impl FnOnce(&mut Driver, Handle) -> Result<T>) -> Result<T> {
    if stream <= LAST_DEFAULT_STREAM {
        return with_context(body);
    }
    with_driver(|driver| {
        let context = driver.streams.get(&stream).ok_or(Status::INVALID_HANDLE)?.context;
        driver.check_health(context)?;
        body(driver, context)
    })
}

/// What is set in a default stream is not kept.
fn with_properties<T>(stream: Handle, body: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
    with_stream(stream, |driver, context| {
        body(driver.streams.get_mut(&stream).unwrap_or(&mut Stream { context, ..Stream::default() }))
    })
}

fn create_stream(out: Out<Handle>, flags: u32, priority: i32) -> Result {
    with_context(|driver, context| {
        ensure(flags <= STREAM_NON_BLOCKING)?;
        let priority = priority.clamp(*PRIORITIES.start(), *PRIORITIES.end());
        out.required()?.write(driver.streams.add(Stream { context, flags, priority, ..Stream::default() }))
    })
}

impl Driver {
    pub fn event(&mut self, handle: Handle) -> Result<&mut Event> {
        self.check_health(self.events.get(&handle).ok_or(Status::INVALID_HANDLE)?.context)?;
        self.events.get_mut(&handle).ok_or(Status::INVALID_HANDLE)
    }

    pub fn record(&mut self, event: Handle, context: Handle) -> Result {
        let event = Some(self.event(event)?).filter(|event| event.context == context);
        event.map(|event| event.recorded = Some(Instant::now())).ok_or(Status::INVALID_HANDLE)
    }
}

/// A stream reads and writes only aligned values, and none in managed memory.
fn check_value(driver: &mut Driver, address: u64, size: usize) -> Result {
    let is_managed = driver.allocation_at(address).is_some_and(|(_, allocation)| allocation.kind == Kind::Managed);
    ensure(address.is_multiple_of(size as u64) && !is_managed)
}

fn launch_host_function(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) -> Result {
    let function = with_stream(stream, |_, _| function.ok_or(Status::INVALID_VALUE))?;
    call_back(|| function(data));
    Ok(())
}

fn write_value(stream: Handle, address: u64, value: &[u8]) -> Result {
    with_stream(stream, |driver, _| {
        check_value(driver, address, value.len())?;
        driver.cpu.memory().bytes_mut(address, value.len())?.copy_from_slice(value);
        Ok(())
    })
}

/// Later work cannot overtake a wait here, so only one that is over already can be served.
fn wait_for_value(stream: Handle, address: u64, wanted: u64, size: usize, flags: u32) -> Result {
    with_stream(stream, |driver, _| {
        check_value(driver, address, size)?;
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(driver.cpu.memory().bytes(address, size)?);
        let (found, unused_bits) = (u64::from_le_bytes(bytes), 64 - 8 * size);
        let is_over = match flags & 3 {
            0 => (found.wrapping_sub(wanted) << unused_bits).cast_signed() >= 0,
            1 => found == wanted,
            2 => found & wanted != 0,
            _ => !(found | wanted) << unused_bits != 0,
        };
        if !is_over {
            report("error: a stream waits for a value that later work has to write, but all work here runs in order");
        }
        if is_over { Ok(()) } else { Err(Status::NOT_SUPPORTED) }
    })
}

entry_points! {
    fn cuStreamCreate(out: Out<Handle>, flags: u32) {
        create_stream(out, flags, 0)
    }

    fn cuStreamCreateWithPriority(out: Out<Handle>, flags: u32, priority: i32) {
        create_stream(out, flags, priority)
    }

    fn cuStreamDestroy_v2 | cuStreamDestroy(stream: Handle) {
        with_driver(|driver| driver.streams.remove(&stream).map(drop).ok_or(Status::INVALID_HANDLE))
    }

    fn cuStreamSynchronize | cuStreamSynchronize_ptsz | cuStreamQuery | cuStreamQuery_ptsz(stream: Handle) {
        with_stream(stream, |_, _| Ok(()))
    }

    /// Its one flag is for a stream that is being captured.
    fn cuStreamWaitEvent | cuStreamWaitEvent_ptsz(stream: Handle, event: Handle, flags: u32) {
        with_stream(stream, |driver, _| driver.event(event).and(ensure(flags == 0)))
    }

    fn cuStreamGetFlags | cuStreamGetFlags_ptsz(stream: Handle, out: Out<u32>) {
        with_properties(stream, |stream| out.write(stream.flags))
    }

    fn cuStreamGetPriority | cuStreamGetPriority_ptsz(stream: Handle, out: Out<i32>) {
        with_properties(stream, |stream| out.write(stream.priority))
    }

    fn cuStreamGetId | cuStreamGetId_ptsz(stream: Handle, out: Out<u64>) {
        with_stream(stream, |_, _| out.write(stream.0.max(1) as u64))
    }

    fn cuStreamGetDevice | cuStreamGetDevice_ptsz(stream: Handle, out: Out<i32>) {
        with_stream(stream, |_, _| out.write(0))
    }

    fn cuStreamGetCtx | cuStreamGetCtx_ptsz(stream: Handle, out: Out<Handle>) {
        with_stream(stream, |_, context| out.write(context))
    }

    fn cuStreamGetCtx_v2 | cuStreamGetCtx_v2_ptsz(stream: Handle, out: Out<Handle>, green: Out<Handle>) {
        green.offer(Handle::NULL);
        with_stream(stream, |_, context| out.write(context))
    }

    fn cuStreamGetGreenCtx(stream: Handle, out: Out<Handle>) {
        with_stream(stream, |_, _| out.write(Handle::NULL))
    }

    fn cuStreamGetAttribute | cuStreamGetAttribute_ptsz(stream: Handle, which: u32, out: Out<[u8; 64]>) {
        ensure(STREAM_ATTRIBUTES.contains(&which))?;
        with_properties(stream, |stream| out.write(stream.attributes.get(&which).copied().unwrap_or([0; 64])))
    }

    fn cuStreamSetAttribute | cuStreamSetAttribute_ptsz(stream: Handle, which: u32, value: In<[u8; 64]>) {
        ensure(STREAM_ATTRIBUTES.contains(&which))?;
        with_properties(stream, |stream| Ok(value.read().map(|value| _ = stream.attributes.insert(which, value))?))
    }

    fn cuStreamCopyAttributes | cuStreamCopyAttributes_ptsz(to: Handle, from: Handle) {
        let from = with_properties(from, |from| Ok(from.clone()))?;
        with_properties(to, |to| {
            ensure(to.context == from.context)?;
            to.attributes = from.attributes;
            Ok(())
        })
    }

    /// No stream ever is. The later versions have more results, which are only for one that is.
    fn cuStreamIsCapturing | cuStreamIsCapturing_ptsz | cuStreamGetCaptureInfo | cuStreamGetCaptureInfo_ptsz
        | cuStreamGetCaptureInfo_v2 | cuStreamGetCaptureInfo_v2_ptsz
        | cuStreamGetCaptureInfo_v3 | cuStreamGetCaptureInfo_v3_ptsz(stream: Handle, out: Out<u32>) {
        with_stream(stream, |_, _| out.write(0))
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) {
        let new = mode.input().read()?;
        ensure(new <= 2).and_then(|()| mode.write(CAPTURE_MODE.replace(new)))
    }

    fn cuLaunchHostFunc | cuLaunchHostFunc_ptsz(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) {
        launch_host_function(stream, function, data)
    }

    fn cuLaunchHostFunc_v2 | cuLaunchHostFunc_v2_ptsz(
        stream: Handle, function: Option<extern "C" fn(usize)>, data: usize, _how_to_wait: u32,
    ) {
        launch_host_function(stream, function, data)
    }

    /// Unlike a host function, it is called after a fault too, and is told of it.
    fn cuStreamAddCallback | cuStreamAddCallback_ptsz(
        stream: Handle, function: Option<extern "C" fn(Handle, Status, usize)>, data: usize, flags: u32,
    ) {
        let status = match with_stream(stream, |_, _| Ok(())) {
            Err(status) if !status.is_fault() => return Err(status),
            result => result.err().unwrap_or(Status::SUCCESS),
        };
        let function = function.filter(|_| flags == 0).ok_or(Status::INVALID_VALUE)?;
        if status.is_fault() {
            verdict::note_reported();
        }
        call_back(|| function(stream, status, data));
        Ok(())
    }

    fn cuStreamWriteValue32_v2 | cuStreamWriteValue32_v2_ptsz(stream: Handle, address: u64, value: u32, _flags: u32) {
        write_value(stream, address, &value.to_le_bytes())
    }

    fn cuStreamWriteValue64_v2 | cuStreamWriteValue64_v2_ptsz(stream: Handle, address: u64, value: u64, _flags: u32) {
        write_value(stream, address, &value.to_le_bytes())
    }

    fn cuStreamWaitValue32_v2 | cuStreamWaitValue32_v2_ptsz(stream: Handle, address: u64, value: u32, flags: u32) {
        wait_for_value(stream, address, value.into(), 4, flags)
    }

    fn cuStreamWaitValue64_v2 | cuStreamWaitValue64_v2_ptsz(stream: Handle, address: u64, value: u64, flags: u32) {
        wait_for_value(stream, address, value, 8, flags)
    }

    fn cuEventCreate(out: Out<Handle>, flags: u32) {
        with_context(|driver, context| {
            let event = Event { context, flags, recorded: None };
            ensure(flags <= ALL_EVENT_FLAGS && !(event.is_timed() && flags & EVENT_INTERPROCESS != 0))?;
            out.required()?.write(driver.events.add(event))
        })
    }

    fn cuEventDestroy_v2 | cuEventDestroy(event: Handle) {
        with_driver(|driver| driver.events.remove(&event).map(drop).ok_or(Status::INVALID_HANDLE))
    }

    fn cuEventRecord | cuEventRecord_ptsz(event: Handle, stream: Handle) {
        with_stream(stream, |driver, context| driver.record(event, context))
    }

    /// Its one flag is for a stream that is being captured.
    fn cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(event: Handle, stream: Handle, flags: u32) {
        with_stream(stream, |driver, context| ensure(flags == 0).and_then(|()| driver.record(event, context)))
    }

    fn cuCtxRecordEvent(context: Handle, event: Handle) {
        with_driver(|driver| driver.context(context).map(drop).and_then(|()| driver.record(event, context)))
    }

    fn cuCtxWaitEvent(context: Handle, event: Handle) {
        with_driver(|driver| driver.context(context).map(drop).and_then(|()| driver.event(event).map(drop)))
    }

    fn cuEventSynchronize | cuEventQuery(event: Handle) {
        with_driver(|driver| driver.event(event).map(drop))
    }

    fn cuEventElapsedTime_v2 | cuEventElapsedTime(out: Out<f32>, start: Handle, end: Handle) {
        with_driver(|driver| {
            let mut time = |event| {
                let event = driver.event(event)?;
                event.recorded.filter(|_| event.is_timed()).ok_or(Status::INVALID_HANDLE)
            };
            let (start, end) = (time(start)?, time(end)?);
            out.write(1e3 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32()))
        })
    }
}
