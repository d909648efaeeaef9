//! The one driver of a process, behind one lock, and each thread's stack of contexts.
//!
//! CUDA's calls differ in what they need, and in whether a fault stops them. Each `with_` function serves one sort.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::driver::Driver;
use crate::error::{Error, Result};
use crate::ids::{ContextId, StreamId};
use crate::shared::SharedDriver;
use crate::streams::Queue;
use crate::work::Wait;

static DRIVER: OnceLock<SharedDriver> = OnceLock::new();
/// The id of the process that has called `initialize`, or 0. A forked child may not use the driver, whose lock may
/// have been held by a thread that the child does not have.
static OWNER: AtomicU32 = AtomicU32::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// It is never dropped, since a program's destructors call the driver after a thread's own have run.
    static STACK: ManuallyDrop<RefCell<Vec<ContextId>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static NULL_STREAM: Cell<StreamId> = const { Cell::new(StreamId::LEGACY) };
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Makes the process's driver, unless it has one.
pub fn initialize(make: impl FnOnce() -> Result<Driver>) -> Result {
    let claim = OWNER.compare_exchange(0, std::process::id(), Ordering::Relaxed, Ordering::Relaxed);
    if claim.is_err_and(|owner| owner != std::process::id()) {
        return Err(Error::NotInitialized);
    }
    if DRIVER.get().is_none() {
        let driver = make()?;
        DRIVER.get_or_init(|| SharedDriver::new(driver));
    }
    Ok(())
}

fn shared() -> Result<&'static SharedDriver> {
    if IS_IN_CALLBACK.get() {
        return Err(Error::NotPermitted);
    }
    DRIVER.get().filter(|_| OWNER.load(Ordering::Relaxed) == std::process::id()).ok_or(Error::NotInitialized)
}

/// For a call that needs no context, and that still works after a fault.
pub fn with_driver<T>(body: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    shared()?.with(body)
}

/// Waits for what one of the `with_` functions gave. Other threads can make calls meanwhile.
pub fn wait(wait: Wait) -> Result {
    if wait.is_nothing() { Ok(()) } else { shared()?.wait(&wait) }
}

/// For a call that takes away something that work may still be using.
pub fn wait_for_all_work() -> Result {
    wait(with_driver(|driver| Ok(driver.all_work()))?)
}

/// For a program that ends. See [`SharedDriver::finish`].
pub fn finish() {
    IS_EXITING.store(true, Ordering::Relaxed);
    shared().into_iter().for_each(SharedDriver::finish);
}

/// For a test harness: lets all work end that needs nothing more of the host, and makes the device usable again.
///
/// At the end of a test it also ends what is being captured, and orders the next test after this one's work.
pub fn recover(ends_test: bool) {
    let Ok(shared) = shared() else { return };
    shared.finish();
    shared.with(|driver| {
        driver.contexts.forget_faults();
        driver.watch.iter().for_each(|watch| watch.forget_reports());
        if ends_test {
            driver.abandon_captures(|_| true);
            // It fails only for work that still waits for the host.
            let _ = driver.query(&driver.all_work());
        }
    });
}

pub fn is_exiting() -> bool {
    IS_EXITING.load(Ordering::Relaxed)
}

/// As `with_driver`, for a call that names a device by its number.
pub fn with_device<T>(device: i32, body: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    with_driver(|driver| if device == 0 { body(driver) } else { Err(Error::InvalidDevice) })
}

/// For a call that asks or sets something of the current context, and that still works after a fault.
pub fn with_current<T>(body: impl FnOnce(&mut Driver, ContextId) -> Result<T>) -> Result<T> {
    with_driver(|driver| {
        let context = current().ok_or(Error::InvalidContext)?;
        driver.contexts.activate(context)?;
        body(driver, context)
    })
}

/// For a call that needs a current context, and that gives the error of any kernel that has faulted.
pub fn with_context<T>(body: impl FnOnce(&mut Driver, ContextId) -> Result<T>) -> Result<T> {
    with_current(|driver, context| {
        driver.contexts.check_health(context)?;
        body(driver, context)
    })
}

/// The same, for work in a stream. Only a default stream needs a current context.
pub fn with_stream<T>(stream: StreamId, body: impl FnOnce(&mut Driver, Queue) -> Result<T>) -> Result<T> {
    with_driver(|driver| {
        let queue = driver.queue(meant_stream(stream), current())?;
        body(driver, queue)
    })
}

/// The same, for giving memory back, which first waits for all work. Garbage collectors do that with no context
/// current, so its owner's serves.
pub fn with_owner_of<T>(address: u64, body: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    if address != 0 {
        wait_for_all_work()?;
    }
    with_driver(|driver| {
        let owner = driver.allocation_starting_at(address).and_then(|allocation| allocation.context);
        let context = owner.filter(|owner| driver.contexts.get(*owner).is_ok()).or_else(current);
        driver.contexts.check_health(context.ok_or(Error::InvalidContext)?)?;
        body(driver)
    })
}

/// Makes a call on behalf of code that was built for per-thread default streams.
pub fn with_per_thread_default<T>(call: impl FnOnce() -> T) -> T {
    let outer = NULL_STREAM.replace(StreamId::PER_THREAD);
    let result = call();
    NULL_STREAM.set(outer);
    result
}

/// Replaces the null stream with the default stream that the caller means.
pub fn meant_stream(stream: StreamId) -> StreamId {
    if stream == StreamId::NULL { NULL_STREAM.get() } else { stream }
}

/// Runs a program's callback, which may not call the driver.
pub fn call_back(callback: impl FnOnce()) {
    IS_IN_CALLBACK.set(true);
    callback();
    IS_IN_CALLBACK.set(false);
}

/// The top of this thread's stack of contexts.
pub fn current() -> Option<ContextId> {
    STACK.with(|stack| stack.borrow().last().copied())
}

pub fn push_current(context: ContextId) {
    STACK.with(|stack| stack.borrow_mut().push(context));
}

pub fn pop_current() -> Option<ContextId> {
    STACK.with(|stack| stack.borrow_mut().pop())
}
