//! Tells real differences from noise, and uses a barycenter as a reference for samples.
//!
//! docs/inference.md describes the methods. No solver calls any of this, so it costs nothing
//! until it is asked for.

mod compare;
mod contrast;
mod coupling;
mod diagnostics;
mod directions;
mod line;
mod null_model;
mod pool;
mod reference;
mod score;
mod shares;

pub use compare::{Column, CompareOptions, Comparison, HeldOut, LEVEL, Unit, compare};
pub use diagnostics::Diagnostics;
pub use directions::MOST_DIRECTIONS;
pub use null_model::{Curves, NullLevel, NullModel, Obstacle, Posed};
pub use reference::Reference;
pub use score::{Score, UNUSUAL, ZScore};
pub use shares::{PointShare, Shares};
