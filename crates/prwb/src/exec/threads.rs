//! Thread pools, and sums whose rounding does not depend on them.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::ensure_option;
use crate::{Error, Result};

const MAX_THREADS: usize = 1024;

/// Outside our pools rayon would start its global one, which does not survive a fork.
pub(crate) fn in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// Runs `work` with rayon on `threads` threads, or on all cores for `None`.
///
/// Every public entry point goes through this. A call from inside a pool stays in that pool.
pub fn with_threads<T: Send, E: From<Error> + Send>(
    threads: Option<usize>,
    work: impl FnOnce() -> std::result::Result<T, E> + Send,
) -> std::result::Result<T, E> {
    if in_pool() {
        return work();
    }
    pool(threads)?.install(work)
}

/// The pool for a thread count. Threads do not survive a fork, so pools belong to a process id.
pub fn pool(threads: Option<usize>) -> Result<Arc<ThreadPool>> {
    type Key = (u32, Option<usize>);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

    ensure_option!(
        threads.is_none_or(|count| (1..=MAX_THREADS).contains(&count)),
        "threads",
        "must be between 1 and {MAX_THREADS}"
    );
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(0))
        .build()
        .map_err(|cause| Error::Threads(cause.to_string()))?;
    pools.push((key, Arc::new(pool)));
    Ok(Arc::clone(&pools[pools.len() - 1].1))
}

/// Runs two tasks, side by side if each handles enough `numbers` to repay waking a thread.
pub(crate) fn both<T: Send>(
    numbers: usize,
    first: impl FnOnce() -> T + Send,
    second: impl FnOnce() -> T + Send,
) -> (T, T) {
    if numbers >= 1 << 14 && in_pool() { rayon::join(first, second) } else { (first(), second()) }
}

/// Adds up `term(i)` over `range` in parallel, or returns `None` for an empty range.
///
/// The order of the additions depends only on the range, so rounding is the same on any threads.
pub fn ordered_sum<T: Send>(
    range: std::ops::Range<usize>,
    term: &(impl Fn(usize) -> Result<T> + Sync),
    add: &(impl Fn(&mut T, T) + Sync),
) -> Result<Option<T>> {
    if range.len() < 2 {
        return range.map(term).next().transpose();
    }
    let middle = range.start + range.len() / 2;
    let (left, right) = rayon::join(
        || ordered_sum(range.start..middle, term, add),
        || ordered_sum(middle..range.end, term, add),
    );
    Ok(left?.zip(right?).map(|(mut left, right)| {
        add(&mut left, right);
        left
    }))
}
