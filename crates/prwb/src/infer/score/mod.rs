//! How unusual a sample is, against how a reference's own samples vary.

mod costs;
mod ladder;
mod norms;

pub(crate) use costs::CostMeter;
pub use costs::ZScore;
pub use norms::{Norms, Score, UNUSUAL, ranked};
