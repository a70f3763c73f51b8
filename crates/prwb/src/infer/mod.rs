//! Tells real differences from noise, and uses a barycenter as a reference for samples.
//!
//! docs/inference.md describes the methods. No solver calls any of this, so it costs nothing
//! until it is asked for.

mod compare;
mod contrast;
mod coupling;
mod design;
mod diagnostics;
mod directions;
mod line;
mod migration;
mod null_model;
mod pool;
mod predict;
mod reference;
mod score;
mod shares;

pub use compare::{
    Column, CompareOptions, Comparison, HeldOut, LEVEL, Population, Separation, State, Unit,
    Witness, compare,
};
pub use design::{Design, Variable};
pub use diagnostics::Diagnostics;
pub use directions::MOST_DIRECTIONS;
pub use migration::ReferenceV1;
pub use null_model::{Curves, NullLevel, NullModel, Obstacle, Posed};
pub use predict::{Driver, Drivers, Estimate, Metric, Predictor, Validation, cross_validate};
pub use reference::Reference;
pub(crate) use score::CostMeter;
pub use score::{Norms, Score, UNUSUAL, ZScore, ranked};
pub use shares::{PointShare, Shares};
