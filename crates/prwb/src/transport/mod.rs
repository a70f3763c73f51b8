//! Optimal transport between measures and a support: exact or entropic, in a given or moving basis.

pub mod entropic;
pub mod exact;
pub mod kernel;
pub mod plan;
