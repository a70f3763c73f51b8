//! Wasserstein barycenters, in a shared subspace or without projection.

mod atoms;
mod bound;
mod exact;
mod fit;
mod inputs;
mod per_measure;
mod result;
mod schedule;
mod shared;
mod support_update;

pub use fit::barycenter_of;
pub use inputs::{Inputs, Subspace};
pub use result::{Barycenter, PerMeasure};
pub(crate) use shared::solve_shared;
