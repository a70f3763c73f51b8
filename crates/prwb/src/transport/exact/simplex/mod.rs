//! The vectorised steps of the network simplex.

mod dense;
mod nearest;
mod sparse;
mod tree;

pub use dense::CostMatrix;
pub use nearest::nearest;
pub use sparse::improve_among;
pub use tree::{Edge, Tree};
