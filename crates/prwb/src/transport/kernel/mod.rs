//! Sums over the entropic plan between two sets of points, without forming it.
//!
//! Rows are points s_i with masses p_i. Columns are points z_j with potentials v_j. The plan is
//!
//! π_ij = p_i · exp(v_j − ‖s_i − z_j‖²/η) / R_i,
//!
//! where R_i makes row i sum to p_i. Both sets should be centred, since squares are expanded.

mod choice;
mod dense;
mod grid;
mod request;
pub mod shared;
#[cfg(test)]
mod tests;
mod tile;
mod trim;

pub use choice::{Cache, Kernel};

pub use request::{Precision, Request, Sums};
pub use trim::{Kept, Trim};
