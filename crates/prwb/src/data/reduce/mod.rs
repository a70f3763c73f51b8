//! Ways to reduce a cloud to the means of groups of its points. Each has its own contract.

pub mod bins;
pub mod cells;
pub mod groups;
pub mod kmeans;
pub mod neighbors;
pub mod ward;

pub(crate) use groups::{Reduction, closest, group_means, spacings};
pub(crate) use kmeans::{kmeans, lloyd};
