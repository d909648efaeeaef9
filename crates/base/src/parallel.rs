//! Sharing a list of jobs among a few threads.

use std::sync::Mutex;
use std::thread;

use crate::spawn_apart;

/// As much as a program's main thread has, since readers and passes recurse to a bounded depth.
const STACK_BYTES: usize = 8 << 20;

/// Maps `items` on up to `jobs` threads, the caller's among them, and keeps their order. One job starts no thread.
pub fn parallel_map<T: Send, U: Send>(jobs: usize, items: Vec<T>, map: impl Fn(T) -> U + Sync) -> Vec<U> {
    let helpers = jobs.min(items.len()).saturating_sub(1);
    if helpers == 0 {
        return items.into_iter().map(map).collect();
    }
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let work = || std::iter::from_fn(next).map(|(position, item)| (position, map(item))).collect::<Vec<_>>();
    let mut results = thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let threads = spawn_apart(scope, || thread::Builder::new().stack_size(STACK_BYTES), vec![work; helpers]);
        let mut results = work();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_keep_their_order() {
        assert_eq!(super::parallel_map(4, (0..100).collect(), |n| 2 * n), (0..200).step_by(2).collect::<Vec<_>>());
    }
}
