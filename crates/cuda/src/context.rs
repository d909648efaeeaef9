//! Contexts, their settings and their limits.

use warpsmith_driver::process::{
    current, pop_current, push_current, wait, wait_for_all_work, with_context, with_current, with_device, with_driver,
};
use warpsmith_driver::{Context, ContextId, Driver, Error, Limit, Result, Stream, Wait, ensure};
use warpsmith_ffi::{In, Out};

/// That of the `_v2` entry points, which every context has had since CUDA 3.2.
const API_VERSION: u32 = 3020;

fn with_settings(body: impl FnOnce(&mut Context) -> Result) -> Result {
    with_current(|driver, context| body(driver.contexts.get(context)?))
}

/// For a call that takes a context, where null is the current one.
fn with_given<T>(context: ContextId, body: impl FnOnce(&mut Driver, ContextId) -> Result<T>) -> Result<T> {
    with_driver(|driver| {
        let context = current().filter(|_| context == ContextId::NULL).unwrap_or(context);
        driver.contexts.get(context)?;
        body(driver, context)
    })
}

fn create(out: Out<ContextId>, flags: u32, device: i32) -> Result {
    with_device(device, |driver| {
        let out = out.required()?;
        let context = driver.contexts.create(flags)?;
        push_current(context);
        out.write(context)
    })
}

fn destroy(driver: &mut Driver, context: ContextId) -> Result {
    ensure(context != ContextId::NULL)?;
    driver.destroy_context(context)?;
    if current() == Some(context) {
        pop_current();
    }
    Ok(())
}

fn all_work_of(driver: &mut Driver, context: ContextId) -> Result<Wait> {
    driver.check_context_uncaptured(context).map(|()| driver.work_of(context))
}

fn refuse_affinities(count: i32) -> Result {
    if count > 0 { Err(Error::UnsupportedExecAffinity) } else { Ok(()) }
}

entry_points! {
    fn cuDevicePrimaryCtxRetain(out: Out<ContextId>, device: i32) {
        with_device(device, |driver| out.required()?.write(driver.contexts.retain_primary()))
    }

    fn cuDevicePrimaryCtxRelease_v2 | cuDevicePrimaryCtxRelease(device: i32) {
        if with_device(device, |driver| Ok(driver.contexts.is_primary_retained_once()))? {
            wait_for_all_work()?;
        }
        with_device(device, Driver::release_primary)
    }

    fn cuDevicePrimaryCtxReset_v2 | cuDevicePrimaryCtxReset(device: i32) {
        wait_for_all_work()?;
        with_device(device, Driver::reset_primary)
    }

    fn cuDevicePrimaryCtxSetFlags_v2 | cuDevicePrimaryCtxSetFlags(device: i32, flags: u32) {
        with_device(device, |driver| driver.contexts.primary().set_flags(flags))
    }

    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, is_active: Out<i32>) {
        with_device(device, |driver| {
            flags.write::<Error>(driver.contexts.primary().flags())?;
            is_active.write(driver.contexts.is_primary_active().into())
        })
    }

    fn cuCtxCreate_v2 | cuCtxCreate(out: Out<ContextId>, flags: u32, device: i32) {
        create(out, flags, device)
    }

    fn cuCtxCreate_v3(out: Out<ContextId>, _affinities: usize, count: i32, flags: u32, device: i32) {
        refuse_affinities(count).and_then(|()| create(out, flags, device))
    }

    /// The parameters start with the address of some affinities, and then count them. The third word is for graphics.
    fn cuCtxCreate_v4(out: Out<ContextId>, parameters: In<i32>, flags: u32, device: i32) {
        if parameters.cast::<usize>().at(2).is_ok_and(|graphics| graphics != 0) {
            return Err(Error::NotSupported);
        }
        refuse_affinities(parameters.at(2).unwrap_or(0)).and_then(|()| create(out, flags, device))
    }

    fn cuCtxDestroy_v2 | cuCtxDestroy(context: ContextId) {
        wait_for_all_work()?;
        with_driver(|driver| destroy(driver, context))
    }

    fn cuCtxDetach(context: ContextId) {
        wait_for_all_work()?;
        with_current(|driver, current| {
            if context == current { destroy(driver, context) } else { Err(Error::InvalidContext) }
        })
    }

    fn cuCtxPushCurrent_v2 | cuCtxPushCurrent(context: ContextId) {
        with_driver(|driver| {
            ensure(context != ContextId::NULL)?;
            driver.contexts.get(context).map(|_| push_current(context))
        })
    }

    fn cuCtxPopCurrent_v2 | cuCtxPopCurrent(out: Out<ContextId>) {
        with_driver(|_| pop_current().map(|context| out.offer(context)).ok_or(Error::InvalidContext))
    }

    fn cuCtxSetCurrent(context: ContextId) {
        with_driver(|driver| {
            if context == ContextId::NULL {
                pop_current();
            } else {
                driver.contexts.get(context)?;
                pop_current();
                push_current(context);
            }
            Ok(())
        })
    }

    fn cuCtxGetCurrent(out: Out<ContextId>) {
        with_driver(|_| out.write(current().unwrap_or(ContextId::NULL)))
    }

    fn cuCtxGetDevice(out: Out<i32>) {
        with_settings(|_| out.write(0))
    }

    fn cuCtxGetDevice_v2(out: Out<i32>, context: ContextId) {
        with_given(context, |_, _| out.write(0))
    }

    fn cuCtxGetId(context: ContextId, out: Out<u64>) {
        with_given(context, |_, context| out.write(context.0 as u64))
    }

    fn cuCtxGetApiVersion(context: ContextId, out: Out<u32>) {
        with_given(context, |_, _| out.write(API_VERSION))
    }

    fn cuCtxSynchronize() {
        wait(with_context(all_work_of)?)
    }

    fn cuCtxResetPersistingL2Cache | cuProfilerStart | cuProfilerStop() {
        with_context(|_, _| Ok(()))
    }

    fn cuCtxSynchronize_v2(context: ContextId) {
        wait(with_given(context, all_work_of)?)
    }

    fn cuCtxGetFlags(out: Out<u32>) {
        with_settings(|context| out.write(context.flags()))
    }

    fn cuCtxSetFlags(flags: u32) {
        with_settings(|context| context.set_flags(flags))
    }

    fn cuCtxGetLimit(out: Out<u64>, which: u32) {
        with_current(|driver, context| out.write(driver.limit(context, Limit::numbered(which)?)?))
    }

    fn cuCtxSetLimit(which: u32, value: u64) {
        with_current(|driver, context| driver.set_limit(context, Limit::numbered(which)?, value))
    }

    fn cuCtxGetCacheConfig(out: Out<u32>) {
        with_settings(|context| out.write(context.cache_preference))
    }

    fn cuCtxSetCacheConfig(preference: u32) {
        with_settings(|context| ensure(preference <= 3).map(|()| context.cache_preference = preference))
    }

    fn cuCtxGetSharedMemConfig(out: Out<u32>) {
        with_settings(|context| out.write(context.bank_size))
    }

    fn cuCtxSetSharedMemConfig(bank_size: u32) {
        with_settings(|context| ensure(bank_size <= 2).map(|()| context.bank_size = bank_size.max(1)))
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) {
        with_settings(|_| {
            least.offer(*Stream::PRIORITIES.end());
            greatest.offer(*Stream::PRIORITIES.start());
            Ok(())
        })
    }

    /// Every context is on the one device, which is no peer of itself.
    fn cuCtxEnablePeerAccess(peer: ContextId, flags: u32) {
        with_context(|driver, context| {
            driver.contexts.get(peer)?;
            ensure(flags == 0)?;
            Err(if peer == context { Error::InvalidContext } else { Error::PeerAccessUnsupported })
        })
    }

    fn cuCtxDisablePeerAccess(peer: ContextId) {
        with_current(|driver, _| driver.contexts.get(peer).and(Err(Error::PeerAccessNotEnabled)))
    }
}
