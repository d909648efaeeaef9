//! Another thread can end a launch.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use warpsmith_base::Sources;
use warpsmith_device::{ErrorKind, Launch, Memory, Observer, Watch};
use warpsmith_machine::Module;

const PTX: &str = "
.version 8.0 .target sm_90 .address_size 64
.entry count() { .reg .b64 %n; mov.u64 %n, 0; AGAIN: add.s64 %n, %n, 1; bra AGAIN; }
.entry nothing() { ret; }";

/// Cancels as soon as the kernel is known to be running.
struct Impatient(Arc<AtomicBool>);

impl Observer for Impatient {
    fn progress(&self, _done: u64, _blocks: u64) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_cancelled_launch_ends_and_the_machine_goes_on_working() {
    let mut sources = Sources::default();
    let mut memory = Memory::default();
    let syntax = warpsmith_ptx::parse(sources.add("endless.ptx", PTX).unwrap()).unwrap();
    let module = Module::load(syntax, &mut memory).unwrap();
    for (kernel, grid) in [("count", [8, 1, 1]), ("nothing", [i32::MAX as u32, 65535, 1])] {
        for (watch, threads) in [(Watch::Nothing, 1), (Watch::Nothing, 2), (Watch::Sanitize, 1), (Watch::Sanitize, 2)] {
            let flag = Arc::new(AtomicBool::new(false));
            let launch = Launch { grid, block: [64, 1, 1], watch, cancel: Some(flag.clone()), ..Launch::default() };
            let ending = module.launch(&mut memory, kernel, &launch, NonZero::new(threads), &Impatient(flag));
            assert_eq!(ending.unwrap_err().kind, ErrorKind::Cancelled);
        }
    }
    assert_eq!(module.launch(&mut memory, "nothing", &Launch::default(), None, &()), Ok(()));
    let too_late = Launch { cancel: Some(Arc::new(true.into())), ..Launch::default() };
    assert_eq!(module.launch(&mut memory, "nothing", &too_late, None, &()).unwrap_err().kind, ErrorKind::Cancelled);
}
