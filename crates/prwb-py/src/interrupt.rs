//! Runs a computation without the GIL, and stops it on Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use prwb::{Error, Observer};
use pyo3::prelude::*;

use crate::convert::raise;

pub const POLL: Duration = Duration::from_millis(50);
/// Waking a sleeping thread takes longer than a tiny solve, so the caller first waits awake.
const SPIN: Duration = Duration::from_micros(200);

#[derive(Default)]
pub struct Flag(pub AtomicBool);

impl Observer for Flag {
    fn cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Runs `work` in the pool for `threads`. Python handles signals only on its main thread, so the
/// calling thread stays free to ask for them.
pub fn interruptible<T: Send, E: Into<prwb_io::Error> + Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&dyn Observer) -> Result<T, E> + Send,
) -> PyResult<T> {
    let pool = prwb::exec::threads::pool(threads).map_err(raise)?;
    py.detach(|| {
        let flag = Flag::default();
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let flag = &flag;
            scope.spawn(move |_| drop(sender.send(work(flag))));
            let start = Instant::now();
            while start.elapsed() < SPIN {
                if let Ok(result) = receiver.try_recv() {
                    return result.map_err(raise);
                }
                std::thread::yield_now();
            }
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(result) => return result.map_err(raise),
                    // The work panicked, and the scope passes that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(raise(Error::Interrupted)),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                        .inspect_err(|_| flag.0.store(true, Ordering::Relaxed))?,
                }
            }
        })
    })
}
