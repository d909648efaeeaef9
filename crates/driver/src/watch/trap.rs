//! Catches the host's accesses to guarded pages, and lets them through one instruction at a time.
//!
//! The handlers take locks and allocate. They may, since the signals come only from a thread's own loads and stores, and
//! no guarded page holds anything of ours or of the allocator's.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{mem, ptr};

use libc::{SA_NODEFER, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGSEGV, SIGTRAP, sigaction, siginfo_t, ucontext_t};

#[derive(Clone, Copy)]
pub struct HostAccess {
    pub address: u64,
    pub writes: bool,
    pub is_atomic: bool,
    pub instruction: usize,
    /// Whether the thread can be stopped again after this instruction.
    pub can_step: bool,
}

pub enum Verdict {
    /// The page is open for this one instruction.
    Step,
    GoOn,
    /// The page is not guarded. It may have been just now, if `changes` has counted up.
    NotOurs {
        changes: u64,
    },
}

pub trait Trapper: Send + Sync {
    fn judge(&self, access: HostAccess) -> Verdict;

    fn guard_again(&self, address: u64);
}

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

static TRAPPERS: Mutex<Vec<Weak<dyn Trapper>>> = Mutex::new(Vec::new());
/// What handled `SIGSEGV` and `SIGTRAP` before.
static EARLIER: Mutex<[Option<sigaction>; 2]> = Mutex::new([None; 2]);
/// One instruction may use two buffers, and cross into a second page of each.
const MAX_OPEN_PAGES: usize = 4;

thread_local! {
    /// The addresses whose pages are open for this thread's next instruction.
    static STEPPING: Cell<[u64; MAX_OPEN_PAGES]> = const { Cell::new([0; MAX_OPEN_PAGES]) };
    static CHANGES_SEEN: Cell<u64> = const { Cell::new(0) };
}

pub fn add(trapper: Weak<dyn Trapper>) {
    TRAPPERS.lock().unwrap_or_else(PoisonError::into_inner).push(trapper);
}

fn trappers() -> Vec<Arc<dyn Trapper>> {
    TRAPPERS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).collect()
}

/// The program may have put in handlers of its own since the last time, as Python's `faulthandler` does.
pub fn install() {
    let handlers: [(c_int, Handler); 2] = [(SIGSEGV, on_fault), (SIGTRAP, on_step)];
    let mut all_earlier = EARLIER.lock().unwrap_or_else(PoisonError::into_inner);
    for (earlier, (signal, handler)) in all_earlier.iter_mut().zip(handlers) {
        // SAFETY: all zeros is a valid action, and the handler has the signature that its flag asks for.
        let replaced = unsafe {
            let mut ours: sigaction = mem::zeroed();
            ours.sa_sigaction = handler as usize;
            ours.sa_flags = SA_SIGINFO | SA_NODEFER;
            let mut replaced = mem::zeroed();
            sigaction(signal, &ours, &mut replaced);
            replaced
        };
        if replaced.sa_sigaction != handler as usize {
            *earlier = Some(replaced);
        }
    }
}

extern "C" fn on_fault(signal: c_int, information: *mut siginfo_t, context: *mut c_void) {
    let _errno = KeptErrno::new();
    // SAFETY: the system gives both.
    let (address, registers) = unsafe { ((*information).si_addr() as u64, &mut *context.cast::<ucontext_t>()) };
    let access = processor::access(address, registers);
    let mut all_changes = 0;
    for trapper in trappers() {
        match trapper.judge(access) {
            Verdict::GoOn => return,
            Verdict::Step => {
                let [first, second, third, _] = STEPPING.get();
                STEPPING.set([address, first, second, third]);
                return processor::set_stepping(registers, true);
            }
            Verdict::NotOurs { changes } => all_changes += changes,
        }
    }
    // Another thread may have opened the page since the fault, so the access gets a second try.
    // SAFETY: as above.
    if CHANGES_SEEN.replace(all_changes) == all_changes || unsafe { (*information).si_code } <= 0 {
        pass_on(0, signal, information, context);
    }
}

extern "C" fn on_step(signal: c_int, information: *mut siginfo_t, context: *mut c_void) {
    let _errno = KeptErrno::new();
    let opened = STEPPING.take();
    if opened[0] == 0 {
        return pass_on(1, signal, information, context);
    }
    for trapper in trappers() {
        opened.into_iter().filter(|address| *address != 0).for_each(|address| trapper.guard_again(address));
    }
    // SAFETY: the system gives it.
    processor::set_stepping(unsafe { &mut *context.cast() }, false);
}

/// Does what would have happened to a signal with no watch.
fn pass_on(which: usize, signal: c_int, information: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the system gives it.
    let is_raised = unsafe { (*information).si_code } <= 0;
    // A handler that reports a crash puts ours back and raises the signal again, and must not be called twice.
    let earlier = EARLIER.lock().unwrap_or_else(PoisonError::into_inner)[which].filter(|_| !is_raised);
    // SAFETY: the flag of an action tells the signature of its handler.
    unsafe {
        match earlier.filter(|action| ![SIG_DFL, SIG_IGN].contains(&action.sa_sigaction)) {
            Some(action) if action.sa_flags & SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(action.sa_sigaction)(signal, information, context);
            }
            Some(action) => mem::transmute::<usize, extern "C" fn(c_int)>(action.sa_sigaction)(signal),
            None => {
                sigaction(signal, &mem::zeroed(), ptr::null_mut());
                libc::raise(signal);
            }
        }
    }
}

/// The interrupted code may be about to read `errno`.
struct KeptErrno(c_int);

impl KeptErrno {
    fn new() -> KeptErrno {
        // SAFETY: each thread has one.
        KeptErrno(unsafe { *libc::__errno_location() })
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: the same.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use libc::{REG_EFL, REG_ERR, REG_RIP, ucontext_t};

    use super::HostAccess;

    const WRITE_FAULT: i64 = 2;
    const FETCH_FAULT: i64 = 16;
    const TRAP_FLAG: i64 = 0x100;
    const LOCK_PREFIX: u8 = 0xf0;
    const OPERAND_SIZE_PREFIX: u8 = 0x66;

    pub fn access(address: u64, context: &ucontext_t) -> HostAccess {
        let registers = &context.uc_mcontext.gregs;
        let instruction = registers[REG_RIP as usize] as usize;
        let cause = registers[REG_ERR as usize];
        // SAFETY: the processor has just fetched the instruction, and none ends with a prefix.
        let mut bytes = (0..).map(|offset| unsafe { *(instruction as *const u8).add(offset) });
        let is_atomic =
            cause & FETCH_FAULT == 0 && bytes.find(|byte| *byte != OPERAND_SIZE_PREFIX) == Some(LOCK_PREFIX);
        HostAccess { address, writes: cause & WRITE_FAULT != 0, is_atomic, instruction, can_step: true }
    }

    pub fn set_stepping(context: &mut ucontext_t, steps: bool) {
        let flags = &mut context.uc_mcontext.gregs[REG_EFL as usize];
        *flags = if steps { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
    }
}

/// Elsewhere only the first access to each page is judged, and as a load.
#[cfg(not(target_arch = "x86_64"))]
mod processor {
    use libc::ucontext_t;

    use super::HostAccess;

    pub fn access(address: u64, _: &ucontext_t) -> HostAccess {
        HostAccess { address, writes: false, is_atomic: false, instruction: 0, can_step: false }
    }

    pub fn set_stepping(_: &mut ucontext_t, _: bool) {}
}
