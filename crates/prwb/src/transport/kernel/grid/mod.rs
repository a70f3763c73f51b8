//! The kernel that takes time linear in the points, in one to three dimensions.
//!
//! In units of √η, exp(−‖s − z‖²) is very nearly a constant times Σ_g exp(−2‖s − g‖² − 2‖z − g‖²)
//! over the nodes g of a lattice. So sources are summed at nodes, and nodes at targets. A sweep is
//! two such transforms: from the columns to the rows, and back. `docs/algorithms.md` bounds the error.
//!
//! Points are sorted into [`cells`] and nodes are cut into blocks. [`bounds`] finds which matter to
//! which, [`links`] lists them, and [`transform`] does the sums.

mod bounds;
mod cells;
mod costs;
mod direct;
mod lanes;
mod lattice;
mod links;
mod read;
mod run;
mod sweep;
#[cfg(test)]
mod tests;
mod transform;
mod write;

pub use costs::PredictedTimes;
pub use lattice::Lattice;
pub use sweep::{Grid, prepare_grid};
