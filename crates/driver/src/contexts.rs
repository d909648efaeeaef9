//! The contexts, and the faults that keep them from taking work.

use warpsmith_base::Handles;

use crate::error::{Error, Fault, Result, ensure};
use crate::ids::ContextId;
use crate::limits::Limits;

const ALL_FLAGS: u32 = 0xff;
const SCHEDULING_FLAGS: u32 = 7;

/// Only its limits and its fault have any effect. The rest is kept to be read back.
pub struct Context {
    flags: u32,
    pub cache_preference: u32,
    pub bank_size: u32,
    pub(crate) limits: Limits,
    pub(crate) has_used_printf: bool,
    /// A failed assertion lasts only as long as its context.
    has_failed_assertion: bool,
}

pub struct Contexts {
    all: Handles<Context, ContextId>,
    /// The device's own context. Its id stays the same, and is of use while anybody retains it.
    primary: ContextId,
    primary_retains: u64,
    is_primary_active: bool,
    /// Any fault but a failed assertion spoils every context, for good.
    fault: Option<Fault>,
}

impl Context {
    fn new() -> Context {
        Context {
            flags: 0,
            cache_preference: 0,
            bank_size: 1,
            limits: Limits::default(),
            has_used_printf: false,
            has_failed_assertion: false,
        }
    }

    pub fn flags(&self) -> u32 {
        self.flags
    }

    /// At most one way of scheduling may be chosen.
    pub fn set_flags(&mut self, flags: u32) -> Result {
        ensure(flags <= ALL_FLAGS && (flags & SCHEDULING_FLAGS).count_ones() <= 1)?;
        self.flags = flags;
        Ok(())
    }
}

impl Contexts {
    pub(crate) fn new() -> Contexts {
        let mut all = Handles::new();
        let primary = all.add(Context::new());
        Contexts { all, primary, primary_retains: 0, is_primary_active: false, fault: None }
    }

    pub fn create(&mut self, flags: u32) -> Result<ContextId> {
        let mut context = Context::new();
        context.set_flags(flags)?;
        self.fault.map_or_else(|| Ok(self.all.add(context)), |fault| Err(Error::Fault(fault)))
    }

    pub(crate) fn remove(&mut self, id: ContextId) -> Result {
        if id != self.primary && self.all.remove(&id).is_some() { Ok(()) } else { Err(Error::InvalidContext) }
    }

    pub fn get(&mut self, id: ContextId) -> Result<&mut Context> {
        self.all.get_mut(&id).ok_or(Error::InvalidContext)
    }

    /// As `get`, for a context that is put to use. That wakes the primary one after a reset.
    pub fn activate(&mut self, id: ContextId) -> Result<&mut Context> {
        if id == self.primary {
            if self.primary_retains == 0 {
                return Err(Error::ContextIsDestroyed);
            }
            self.is_primary_active = true;
        }
        self.all.get_mut(&id).ok_or(Error::ContextIsDestroyed)
    }

    /// Whether a context can take work.
    pub fn check_health(&mut self, id: ContextId) -> Result {
        self.activate(id)?;
        self.fault_of(id).map_or(Ok(()), |fault| Err(Error::Fault(fault)))
    }

    pub(crate) fn fault_of(&self, id: ContextId) -> Option<Fault> {
        self.fault.or(self.all.get(&id).filter(|context| context.has_failed_assertion).map(|_| Fault::Assertion))
    }

    /// The first one stays.
    pub(crate) fn record_fault(&mut self, id: ContextId, fault: Fault) {
        match fault {
            Fault::Assertion => self.get(id).into_iter().for_each(|context| context.has_failed_assertion = true),
            _ => self.fault = self.fault.or(Some(fault)),
        }
    }

    pub(crate) fn forget_faults(&mut self) {
        self.fault = None;
        self.all.values_mut().for_each(|context| context.has_failed_assertion = false);
    }

    /// Whether releasing the primary context would reset it.
    pub fn is_primary_retained_once(&self) -> bool {
        self.primary_retains == 1
    }

    pub fn primary(&mut self) -> &mut Context {
        self.all.get_mut(&self.primary).expect("the primary context is never removed")
    }

    /// Whether there is any but the primary one.
    pub(crate) fn has_created(&self) -> bool {
        self.all.len() > 1
    }

    pub fn is_primary_active(&self) -> bool {
        self.is_primary_active
    }

    pub fn retain_primary(&mut self) -> ContextId {
        self.primary_retains += 1;
        self.is_primary_active = true;
        self.primary
    }

    /// Gives how many still retain it.
    pub(crate) fn release_primary(&mut self) -> Result<u64> {
        self.primary_retains = self.primary_retains.checked_sub(1).ok_or(Error::InvalidContext)?;
        Ok(self.primary_retains)
    }

    pub(crate) fn reset_primary(&mut self) -> ContextId {
        self.is_primary_active = false;
        *self.primary() = Context::new();
        self.primary
    }
}
