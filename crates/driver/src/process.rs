//! The one driver of a process, behind one lock, and each thread's stack of contexts.
//!
//! CUDA's calls differ in what they need, and in whether a fault stops them. Each `with_` function serves one sort.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::driver::Driver;
use crate::error::{Error, Result};
use crate::ids::{ContextId, StreamId};
use crate::streams::Queue;

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);
/// The id of the process that has called `initialize`, or 0. A forked child may not use the driver, whose lock may
/// have been held by a thread that the child does not have.
static OWNER: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// It is never dropped, since a program's destructors call the driver after a thread's own have run.
    static STACK: ManuallyDrop<RefCell<Vec<ContextId>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// A call that panicked has returned its error, and the calls after it go on.
fn lock() -> MutexGuard<'static, Option<Driver>> {
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes the process's driver, unless it has one.
pub fn initialize(make: impl FnOnce() -> Result<Driver>) -> Result {
    let claim = OWNER.compare_exchange(0, std::process::id(), Ordering::Relaxed, Ordering::Relaxed);
    if claim.is_err_and(|owner| owner != std::process::id()) {
        return Err(Error::NotInitialized);
    }
    let mut driver = lock();
    if driver.is_none() {
        *driver = Some(make()?);
    }
    Ok(())
}

/// For a call that needs no context, and that still works after a fault.
pub fn with_driver<T>(body: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    if IS_IN_CALLBACK.get() {
        return Err(Error::NotPermitted);
    }
    if OWNER.load(Ordering::Relaxed) != std::process::id() {
        return Err(Error::NotInitialized);
    }
    body(lock().as_mut().ok_or(Error::NotInitialized)?)
}

/// The same, for a call that names a device by its number.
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
        let queue = driver.queue(stream, current())?;
        body(driver, queue)
    })
}

/// The same, for giving memory back. Garbage collectors do that with no context current, so its owner's serves.
pub fn with_owner_of<T>(address: u64, body: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    with_driver(|driver| {
        let owner = driver.allocation_starting_at(address).and_then(|allocation| allocation.context);
        let context = owner.filter(|owner| driver.contexts.get(*owner).is_ok()).or_else(current);
        driver.contexts.check_health(context.ok_or(Error::InvalidContext)?)?;
        body(driver)
    })
}

/// Runs a program's callback, which may not call the driver. The lock is not held.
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
