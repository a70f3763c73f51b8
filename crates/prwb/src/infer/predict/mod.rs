//! Predicts a sample's class or outcome from its vector.

mod calibration;
mod drivers;
mod folds;
mod linear;
mod metrics;
mod predictor;
mod validation;

pub use drivers::{Driver, Drivers};
pub use metrics::{Estimate, Metric};
pub use predictor::Predictor;
pub use validation::{Validation, cross_validate};
