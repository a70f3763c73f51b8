//! Progress and cancellation.

use crate::{Error, Result};

/// Where a long computation stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, in a word or two.
    pub stage: &'static str,
    /// Iterations or items finished in this stage.
    pub done: usize,
    /// The number of items, where it is known in advance.
    pub total: Option<usize>,
    /// The residual that must fall below the tolerance, where there is one.
    pub residual: Option<f64>,
}

/// Receives progress and can stop a computation. Any thread may call it.
pub trait Observer: Sync {
    /// Called after each iteration or batch of items.
    fn report(&self, _progress: Progress) {}

    /// Polled often, inside sweeps too, so it must be cheap.
    fn cancelled(&self) -> bool {
        false
    }

    /// [`Error::Interrupted`] once cancelled.
    fn check(&self) -> Result<()> {
        if self.cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// The observer that ignores progress and never cancels.
pub struct Silent;

impl Observer for Silent {}

/// Passes on cancellation but not progress, for a computation inside another.
pub struct Quiet<'a>(pub &'a dyn Observer);

impl Observer for Quiet<'_> {
    fn cancelled(&self) -> bool {
        self.0.cancelled()
    }
}

#[doc(hidden)]
impl Progress {
    pub fn counting(stage: &'static str, done: usize, total: Option<usize>) -> Self {
        Self { stage, done, total, residual: None }
    }

    pub fn converging(stage: &'static str, done: usize, residual: Option<f64>) -> Self {
        Self { stage, done, total: None, residual }
    }
}
