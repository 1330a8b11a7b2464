//! Spreads work over threads, and gives the results in the order of the items.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// At most this many threads work at once.
const MAX_THREADS: usize = 8;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS));

/// Does `work` for several items at once. It is for work that mostly waits, such as a fetch.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    on_threads(items.len().min(MAX_THREADS), items, work)
}

/// Does `work` for each item, on all cores if there are enough items. It is for work of the size of
/// reading and parsing a file.
pub fn for_each_file<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    on_threads(threads_for(items.len(), 8), items, work)
}

/// Splits many small items into one run for each core, and does `work` for each run. It is for work
/// in which neighbours share something, such as their directory.
pub fn in_runs<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    let length = items.len().div_ceil(threads_for(items.len(), 64));
    let runs: Vec<_> = items.chunks(length.max(1)).collect();
    in_parallel(&runs, |run| work(run))
}

/// Does two things at once, and gives both results.
pub fn both<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (aside, here) = (scope.spawn(aside), here());
        (aside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), here)
    })
}

/// Chooses how many threads to use, so that each has at least `least` items. A thread costs about
/// as much as a few dozen system calls.
fn threads_for(items: usize, least: usize) -> usize {
    if items < 2 * least { 1 } else { (items / least).min(*CORES) }
}

/// Has this thread and some others each take the next item until none is left, so that a thread
/// which starts late holds nobody up.
fn on_threads<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    if threads <= 1 {
        return items.iter().map(work).collect();
    }
    let taken = AtomicUsize::new(0);
    let next = || {
        let at = taken.fetch_add(1, Ordering::Relaxed);
        Some((at, work(items.get(at)?)))
    };
    let drain = || std::iter::from_fn(next).collect::<Vec<_>>();
    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(drain)).collect();
        let mut results = drain();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
