//! A reference for clouds: each cloud as a vector against it.

mod vectors;

pub use vectors::{Atlas, Feature, FeatureKind, Marker, VectorOptions};
pub(crate) use vectors::{
    Background, Cut, Describe, DrawPieces, Pieces, SLICE_EDGES, Standard, common_limit,
};
