//! Contexts, and each thread's stack of them.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use warpsmith_ffi::{Handle, In, Out};

use crate::device::with_device;
use crate::limit;
use crate::state::{Driver, with_context, with_driver};
use crate::status::{Result, Status, ensure};
use crate::stream::PRIORITIES;

/// That of the `_v2` entry points, which every context has had since CUDA 3.2.
const API_VERSION: u32 = 3020;
const ALL_FLAGS: u32 = 0xff;
const SCHEDULING_FLAGS: u32 = 7;

thread_local! {
    /// It is never dropped, since a program's destructors call the driver after a thread's own have run.
    static STACK: ManuallyDrop<RefCell<Vec<Handle>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Only its limits and its fault have any effect. The rest is kept to be read back.
pub struct Context {
    flags: u32,
    /// By `CUlimit`.
    pub limits: [u64; 7],
    pub has_used_printf: bool,
    cache_preference: u32,
    bank_size: u32,
    /// A failed assertion, which lasts as long as the context.
    pub fault: Option<Status>,
}

/// The device's own context. Its handle stays the same, and is of use while anybody retains it.
pub struct Primary {
    handle: Handle,
    retains: u64,
    is_active: bool,
}

impl Context {
    pub fn new(flags: u32) -> Context {
        Context {
            flags,
            limits: limit::DEFAULTS,
            has_used_printf: false,
            cache_preference: 0,
            bank_size: 1,
            fault: None,
        }
    }
}

impl Primary {
    pub fn new(handle: Handle) -> Primary {
        Primary { handle, retains: 0, is_active: false }
    }
}

impl Driver {
    pub fn context(&mut self, handle: Handle) -> Result<&mut Context> {
        self.contexts.get_mut(&handle).ok_or(Status::INVALID_CONTEXT)
    }

    /// Whether a context that is current can take work.
    pub fn check_health(&mut self, handle: Handle) -> Result {
        let fault = self.live_context(handle)?.fault;
        self.fault.or(fault).map_or(Ok(()), Err)
    }

    fn live_context(&mut self, handle: Handle) -> Result<&mut Context> {
        let is_primary = handle == self.primary.handle;
        let is_released = is_primary && self.primary.retains == 0;
        self.primary.is_active |= is_primary && !is_released;
        self.contexts.get_mut(&handle).filter(|_| !is_released).ok_or(Status::CONTEXT_IS_DESTROYED)
    }

    /// Frees all that a context owns.
    fn empty_context(&mut self, context: Handle) -> Result {
        self.cpu.memory().free_heap(context.0 as u64)?;
        self.streams.retain(|_, stream| stream.context != context);
        self.events.retain(|_, event| event.context != context);
        let modules = self.modules.iter().filter(|(_, module)| module.context == Some(context));
        modules.map(|(handle, _)| *handle).collect::<Vec<_>>().into_iter().try_for_each(|it| self.unload(it))?;
        let owned = self.allocations.iter().filter(|(_, allocation)| allocation.dies_with(context));
        owned.map(|(address, _)| *address).collect::<Vec<_>>().into_iter().try_for_each(|it| self.release(it))
    }

    fn reset_primary(&mut self) -> Result {
        self.primary.is_active = false;
        *self.context(self.primary.handle)? = Context::new(0);
        self.empty_context(self.primary.handle)
    }
}

fn with_stack<T>(body: impl FnOnce(&mut Vec<Handle>) -> T) -> T {
    STACK.with(|stack| body(&mut stack.borrow_mut()))
}

pub fn current() -> Option<Handle> {
    with_stack(|stack| stack.last().copied())
}

/// For what is asked or set of the current context, which is no work for the device.
pub fn with_current(body: impl FnOnce(&mut Driver, Handle) -> Result) -> Result {
    with_driver(|driver| {
        let handle = current().ok_or(Status::INVALID_CONTEXT)?;
        driver.live_context(handle)?;
        body(driver, handle)
    })
}

fn with_settings(body: impl FnOnce(&mut Context) -> Result) -> Result {
    with_current(|driver, handle| body(driver.context(handle)?))
}

/// For a call that takes a context, where null is the current one.
fn with_given(handle: Handle, body: impl FnOnce(&mut Driver, Handle) -> Result) -> Result {
    with_driver(|driver| {
        let handle = if handle == Handle::NULL { current().unwrap_or_default() } else { handle };
        driver.context(handle)?;
        body(driver, handle)
    })
}

fn create(out: Out<Handle>, flags: u32, device: i32) -> Result {
    with_device(device, |driver| {
        check_flags(flags).and(ensure(!out.is_null()))?;
        driver.fault.map_or(Ok(()), Err)?;
        let handle = driver.contexts.add(Context::new(flags));
        with_stack(|stack| stack.push(handle));
        out.write(handle)
    })
}

fn destroy(driver: &mut Driver, handle: Handle) -> Result {
    ensure(handle != Handle::NULL)?;
    if handle == driver.primary.handle || driver.contexts.remove(&handle).is_none() {
        return Err(Status::INVALID_CONTEXT);
    }
    with_stack(|stack| stack.pop_if(|top| *top == handle));
    driver.empty_context(handle)
}

fn refuse_affinities(count: i32) -> Result {
    if count > 0 { Err(Status::UNSUPPORTED_EXEC_AFFINITY) } else { Ok(()) }
}

/// At most one way of scheduling may be chosen.
fn check_flags(flags: u32) -> Result {
    ensure(flags <= ALL_FLAGS && (flags & SCHEDULING_FLAGS).count_ones() <= 1)
}

entry_points! {
    fn cuDevicePrimaryCtxRetain(out: Out<Handle>, device: i32) {
        with_device(device, |driver| {
            out.write::<Status>(driver.primary.handle)?;
            driver.primary.retains += 1;
            driver.primary.is_active = true;
            Ok(())
        })
    }

    fn cuDevicePrimaryCtxRelease_v2 | cuDevicePrimaryCtxRelease(device: i32) {
        with_device(device, |driver| {
            driver.primary.retains = driver.primary.retains.checked_sub(1).ok_or(Status::INVALID_CONTEXT)?;
            if driver.primary.retains == 0 { driver.reset_primary() } else { Ok(()) }
        })
    }

    fn cuDevicePrimaryCtxReset_v2 | cuDevicePrimaryCtxReset(device: i32) {
        with_device(device, Driver::reset_primary)
    }

    fn cuDevicePrimaryCtxSetFlags_v2 | cuDevicePrimaryCtxSetFlags(device: i32, flags: u32) {
        with_device(device, |driver| {
            check_flags(flags)?;
            driver.context(driver.primary.handle).map(|context| context.flags = flags)
        })
    }

    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, is_active: Out<i32>) {
        with_device(device, |driver| {
            flags.write::<Status>(driver.context(driver.primary.handle)?.flags)?;
            is_active.write(driver.primary.is_active.into())
        })
    }

    fn cuCtxCreate_v2 | cuCtxCreate(out: Out<Handle>, flags: u32, device: i32) {
        create(out, flags, device)
    }

    fn cuCtxCreate_v3(out: Out<Handle>, _affinities: usize, count: i32, flags: u32, device: i32) {
        refuse_affinities(count).and_then(|()| create(out, flags, device))
    }

    /// The parameters start with the address of some affinities, and then count them. The third word is for graphics.
    fn cuCtxCreate_v4(out: Out<Handle>, parameters: In<i32>, flags: u32, device: i32) {
        if parameters.cast::<usize>().at(2).is_ok_and(|graphics| graphics != 0) {
            return Err(Status::NOT_SUPPORTED);
        }
        refuse_affinities(parameters.at(2).unwrap_or(0)).and_then(|()| create(out, flags, device))
    }

    fn cuCtxDestroy_v2 | cuCtxDestroy(handle: Handle) {
        with_driver(|driver| destroy(driver, handle))
    }

    fn cuCtxDetach(handle: Handle) {
        with_current(|driver, current| if handle == current { destroy(driver, handle) } else { Err(Status::INVALID_CONTEXT) })
    }

    fn cuCtxPushCurrent_v2 | cuCtxPushCurrent(handle: Handle) {
        with_driver(|driver| {
            ensure(handle != Handle::NULL)?;
            driver.context(handle).map(|_| with_stack(|stack| stack.push(handle)))
        })
    }

    fn cuCtxPopCurrent_v2 | cuCtxPopCurrent(out: Out<Handle>) {
        with_driver(|_| with_stack(Vec::pop).map(|handle| out.offer(handle)).ok_or(Status::INVALID_CONTEXT))
    }

    fn cuCtxSetCurrent(handle: Handle) {
        with_driver(|driver| {
            let new = (handle != Handle::NULL).then(|| driver.context(handle).map(|_| handle)).transpose()?;
            with_stack(|stack| {
                stack.pop();
                stack.extend(new);
            });
            Ok(())
        })
    }

    fn cuCtxGetCurrent(out: Out<Handle>) {
        with_driver(|_| out.write(current().unwrap_or_default()))
    }

    fn cuCtxGetDevice(out: Out<i32>) {
        with_settings(|_| out.write(0))
    }

    fn cuCtxGetDevice_v2(out: Out<i32>, context: Handle) {
        with_given(context, |_, _| out.write(0))
    }

    fn cuCtxGetId(context: Handle, out: Out<u64>) {
        with_given(context, |_, context| out.write(context.0 as u64))
    }

    fn cuCtxGetApiVersion(context: Handle, out: Out<u32>) {
        with_given(context, |_, _| out.write(API_VERSION))
    }

    fn cuCtxSynchronize | cuCtxResetPersistingL2Cache | cuProfilerStart | cuProfilerStop() {
        with_context(|_, _| Ok(()))
    }

    fn cuCtxSynchronize_v2(context: Handle) {
        with_given(context, Driver::check_health)
    }

    fn cuCtxGetFlags(out: Out<u32>) {
        with_settings(|context| out.write(context.flags))
    }

    fn cuCtxSetFlags(flags: u32) {
        with_settings(|context| check_flags(flags).map(|()| context.flags = flags))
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
            least.offer(*PRIORITIES.end());
            greatest.offer(*PRIORITIES.start());
            Ok(())
        })
    }

    /// Every context is on the one device, which is no peer of itself.
    fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) {
        with_context(|driver, context| {
            driver.context(peer)?;
            ensure(flags == 0)?;
            Err(if peer == context { Status::INVALID_CONTEXT } else { Status::PEER_ACCESS_UNSUPPORTED })
        })
    }

    fn cuCtxDisablePeerAccess(peer: Handle) {
        with_current(|driver, _| driver.context(peer).and(Err(Status::PEER_ACCESS_NOT_ENABLED)))
    }
}
