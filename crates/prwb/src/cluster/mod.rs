//! D2 clustering: k-means on measures, whose centres are Wasserstein barycenters.
//!
//! [`cluster_of`] finds a start on a sample (`start`), then runs `rounds` over all the measures.
//! Each round is one `pass`, a job that runs wherever the measures live.

mod ami;
mod choose;
mod cohort;
mod directions;
mod dual_bounds;
mod estimator;
mod fit;
pub(crate) mod jobs;
mod linearized;
mod model;
mod options;
mod paper;
mod partition;
pub(crate) mod pass;
mod problem;
mod rounds;
mod sampling;
mod shape;
mod start;
#[cfg(test)]
mod tests;

pub use ami::adjusted_mutual_information;
pub use choose::{Candidate, choose_clusters};
pub use fit::cluster_of;
pub use model::{Assignment, Center, Clustering, Model, Round};
pub use options::{ClusterOptions, ClusterSubspace, Init};
