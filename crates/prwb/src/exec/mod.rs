//! Threads, progress and cancellation.

pub mod observer;
pub mod threads;

pub(crate) use observer::Quiet;
pub(crate) use threads::{both, in_pool, ordered_sum, with_threads};
