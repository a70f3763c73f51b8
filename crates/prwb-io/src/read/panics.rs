//! Other crates' decoders assert some things that a damaged file makes false.

use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::Result;

/// While `decode` runs, a panic prints nothing, and is an error about `what` it reads.
pub fn without_panics<T>(what: &str, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static DECODING: AtomicUsize = AtomicUsize::new(0);
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = take_hook();
        set_hook(Box::new(move |panic| {
            if DECODING.load(SeqCst) == 0 {
                report(panic);
            }
        }));
    });
    DECODING.fetch_add(1, SeqCst);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    DECODING.fetch_sub(1, SeqCst);
    outcome.unwrap_or_else(|_| refuse!("{what} is damaged"))
}
