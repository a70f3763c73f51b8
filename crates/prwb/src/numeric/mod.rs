//! Linear algebra, SIMD and optimisation. Nothing here knows of measures or transport.

pub mod lbfgs;
pub mod linalg;
pub mod manifold;
pub mod matrix;
pub mod nonsmooth;
pub mod optimizer;
pub mod random;
pub mod simd;
pub mod skinny;
mod statistics;
pub mod svd;
pub mod vector;

pub(crate) use lbfgs::{largest, slope};
pub(crate) use nonsmooth::{Limits, Maximum, Probe, maximize_nonsmooth};
pub(crate) use random::{Rng, rng, weighted_index};
pub(crate) use simd::{exp_in_place, ln_in_place, with_simd};
pub(crate) use statistics::{mean_and_deviation, student_tail};
pub(crate) use svd::{centered, compressed, leading_span, principal};
pub(crate) use vector::{
    axpy, descending, dot, median, normalize, quantile, rising, squared_distance,
};
