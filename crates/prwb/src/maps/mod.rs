//! Maps from measures onto their barycenter, and the barycenter as a distribution.
//!
//! A map has three steps, and each keeps only what is more than sampling noise. `column` moves each
//! column's quantiles, which keeps zeros and bounds. `linear` mends the covariances, as transport
//! between Gaussians would. `field` moves what still differs in shape, inside the subspace. The
//! `distribution` is the mixture of the mapped measures.

mod column;
mod distribution;
mod field;
mod fit;
mod gaussian;
mod linear;
mod map;
mod quantiles;

pub use distribution::Distribution;
pub(crate) use fit::{Detail, MapProblem};
pub(crate) use linear::Axes;
pub use map::Maps;
