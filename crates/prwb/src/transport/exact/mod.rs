//! Exact optimal transport by the network simplex.
//!
//! A [`Workspace`] solves one problem after another without allocating.

mod basis;
mod large;
pub mod line;
mod lopsided;
mod masses;
mod simplex;
#[cfg(test)]
mod tests;
mod workspace;

pub use masses::MAX_POINTS;
pub use workspace::Workspace;
pub(crate) use workspace::ensure_within_limit;
