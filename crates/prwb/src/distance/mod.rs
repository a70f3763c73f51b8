//! The Wasserstein distance and the projection robust distance.
//!
//! With a positive `reg` the cost is that of the entropic plan, as in the paper. Otherwise it has
//! no blur: it is the exact cost at the best basis found or, for large clouds, a debiased estimate.

mod ascent;
mod entropic;
mod estimate;
mod fit;
mod floor;
mod gradients;
mod map;
pub(crate) mod pairwise;
mod result;
mod route;
#[cfg(test)]
mod tests;

pub use estimate::Kind;
pub(crate) use fit::{between_prepared, for_pairs};
pub use fit::{distance_by_dim, distance_of};
pub use pairwise::{Pairwise, distances_between, pairwise_distances};
pub use result::Distance;
