//! Each cloud as a vector of named features, taken against an atlas of the pooled points.
//!
//! Tests, scores, predictors and the start of clustering all work on these vectors. Nothing here
//! sees a label.

mod atlas;
mod describe;
mod features;
mod neighborhoods;
mod pieces;
mod regions;
mod standard;

pub use atlas::{Atlas, VectorOptions};
pub(crate) use describe::Describe;
pub(crate) use features::SLICE_EDGES;
pub use features::{Feature, FeatureKind};
pub(crate) use pieces::{Cut, DrawPieces, Pieces, common_limit};
pub use regions::Marker;
pub(crate) use standard::{Background, Standard};
