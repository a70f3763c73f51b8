//! The permutation test between groups of samples, and the populations in which they differ.
//!
//! Its p-value is exact because one function of the labels gives the observed statistic and each
//! permuted one.

mod arrangements;
mod findings;
mod fit;
mod options;
mod result;
mod separation;
mod statistics;
mod units;
mod witness;

pub use fit::compare;
pub use options::CompareOptions;
pub use result::{Column, Comparison, HeldOut, LEVEL, Population, Separation, State, Unit};
pub use witness::Witness;
