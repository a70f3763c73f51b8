//! The panels of a clustering: its items, and the model that sorted them.

mod items;
mod map;
mod model;

pub use items::{Clusters, clusters};
pub use model::{add_fit, centers};
