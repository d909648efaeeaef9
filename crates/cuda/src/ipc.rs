//! Sharing memory and events with other processes.

use warpsmith_driver::process::{wait_for_all_work, with_context};
use warpsmith_driver::{EventId, IpcHandle, ensure};
use warpsmith_ffi::Out;

const LAZY_PEER_ACCESS: u32 = 1;

entry_points! {
    fn cuIpcGetMemHandle(out: Out<IpcHandle>, address: u64) {
        let out = out.required()?;
        loop {
            match with_context(|driver, _| driver.export_memory(address))? {
                Some(handle) => return out.write(handle),
                None => wait_for_all_work().map(|()| std::thread::yield_now())?,
            }
        }
    }

    fn cuIpcOpenMemHandle_v2 | cuIpcOpenMemHandle(out: Out<u64>, handle: IpcHandle, flags: u32) {
        with_context(|driver, context| {
            ensure(flags <= LAZY_PEER_ACCESS)?;
            out.required()?.write(driver.import_memory(context, handle)?)
        })
    }

    fn cuIpcCloseMemHandle(address: u64) {
        wait_for_all_work()?;
        with_context(|driver, _| driver.close_memory(address))
    }

    fn cuIpcGetEventHandle(out: Out<IpcHandle>, event: EventId) {
        with_context(|driver, _| out.write(driver.export_event(event)?))
    }

    fn cuIpcOpenEventHandle(out: Out<EventId>, handle: IpcHandle) {
        with_context(|driver, context| out.required()?.write(driver.import_event(context, handle)?))
    }
}
