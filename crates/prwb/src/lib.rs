//! Averages, compares and clusters point clouds by optimal transport, in the few directions where
//! they differ most (Huang, Ma and Lai, "Projection Robust Wasserstein Barycenters", ICML 2021).
//!
//! A cloud is an [`ndarray`] view of f32 or f64 with a row per point, and is read in place.
//!
//! ```
//! use prwb::ndarray::Array2;
//! use prwb::{Dim, Options};
//!
//! // Two clouds of 50 points in 5 dimensions. The second is the first, moved by 4 along axis 2.
//! let x = Array2::from_shape_fn((50, 5), |(i, j)| ((i * (j + 1)) as f64).sin());
//! let mut y = x.clone();
//! y.column_mut(2).mapv_inplace(|value| value + 4.0);
//!
//! let found = prwb::distance(x.view(), y.view(), &Options::default())?;
//! assert!((found.distance() - 4.0).abs() < 1e-6);
//!
//! // The barycenter lies halfway, at a distance of 2 from each.
//! let average = prwb::barycenter([x.view(), y.view()], &Options::default().dim(Dim::Exactly(1)))?;
//! assert!((average.cost - 4.0).abs() < 0.1);
//! assert!(average.projection.basis.unwrap().view()[[2, 0]] > 0.99);
//! # Ok::<(), prwb::Error>(())
//! ```
//!
//! The functions that end in `_of` also take masses, weights, a support and an [`Observer`].

#![warn(missing_docs)]

// The hidden layers serve prwb's other crates, and change without notice.
#[doc(hidden)]
pub mod atlas;
mod barycenter;
mod cluster;
#[doc(hidden)]
pub mod data;
mod distance;
mod error;
#[doc(hidden)]
pub mod exec;
#[doc(hidden)]
pub mod infer;
#[cfg(test)]
mod loopback;
mod maps;
#[doc(hidden)]
pub mod numeric;
mod options;
mod simple;
mod subspace;
mod thresholds;
#[doc(hidden)]
pub mod transport;
mod worker;

pub use barycenter::{Barycenter, Inputs, PerMeasure, Subspace, barycenter_of};
pub use cluster::{
    Assignment, Candidate, Center, ClusterOptions, ClusterSubspace, Clustering, Init, Model, Round,
    adjusted_mutual_information, choose_clusters, cluster_of,
};
#[doc(hidden)]
pub use data::cloud::Cloud;
pub use data::measure::{Measure, Values};
pub use data::measures::Measures;
pub use data::projection::Projection;
pub use data::scaling::Scaling;
pub use data::trim::Trimmed;
pub use distance::{
    Distance, Kind, Pairwise, distance_by_dim, distance_of, distances_between, pairwise_distances,
};
pub use error::{Error, Result};
pub use exec::observer::{Observer, Progress, Silent};
pub use maps::{Distribution, Maps};
pub use ndarray;
pub use numeric::matrix::Matrix;
pub use numeric::skinny::Layout;
pub use options::{Dim, Method, Options, Solver};
pub use simple::{barycenter, cluster, distance};
pub use subspace::restarts::Starts;
pub use subspace::task::Support;
pub use transport::entropic::problem::{Record, Stop};

#[doc(hidden)]
pub use worker::Server;
