//! Starting threads where they can run at once.
//!
//! Linux may start a thread on its parent's CPU, and leave both there for many milliseconds while another is idle.
//! That is as long as most of our work lasts.

use std::thread::{self, Builder, Scope, ScopedJoinHandle};

#[cfg(target_os = "linux")]
use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Starts a thread for each piece of work, until the system has none to give. One that finds itself on the caller's CPU
/// moves off it, and is bound to no CPU afterwards.
pub fn spawn_apart<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    builder: impl Fn() -> Builder,
    pieces: impl IntoIterator<Item = impl FnOnce() -> T + Send + 'scope>,
) -> Vec<ScopedJoinHandle<'scope, T>> {
    let spawn = |work| {
        #[cfg(target_os = "linux")]
        let work = away_from(sched_getcpu(), work);
        builder().spawn_scoped(scope, work).ok()
    };
    let threads: Vec<_> = pieces.into_iter().map_while(spawn).collect();
    // A new thread on the caller's CPU can move away only once it runs, so the caller yields. On a busy machine each
    // yield costs a time slice.
    if !threads.is_empty() {
        thread::yield_now();
    }
    threads
}

#[cfg(target_os = "linux")]
fn away_from<T>(cpu: usize, work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    move || {
        // This fails where the thread may use no other CPU, and then it works where it is.
        let _ = leave(cpu);
        work()
    }
}

#[cfg(target_os = "linux")]
fn leave(cpu: usize) -> rustix::io::Result<()> {
    if sched_getcpu() != cpu {
        return Ok(());
    }
    let allowed = sched_getaffinity(None)?;
    let mut others = allowed;
    others.unset(cpu);
    sched_setaffinity(None, &others)?;
    sched_setaffinity(None, &allowed)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::thread::CpuSet;

    use super::*;

    #[test]
    fn a_thread_that_has_moved_may_use_the_same_cpus() {
        let allowed = sched_getaffinity(None).unwrap();
        let _ = leave(sched_getcpu());
        assert_eq!(sched_getaffinity(None).unwrap(), allowed);
    }

    #[test]
    fn a_thread_stays_on_the_only_cpu_that_its_parent_may_use() {
        let confined = || {
            let cpu = sched_getcpu();
            let mut only = CpuSet::new();
            only.set(cpu);
            sched_setaffinity(None, &only).unwrap();
            let place = || (sched_getcpu(), sched_getaffinity(None).unwrap());
            let found = thread::scope(|scope| spawn_apart(scope, Builder::new, [place]).remove(0).join().unwrap());
            assert_eq!(found, (cpu, only));
        };
        thread::spawn(confined).join().unwrap();
    }
}
