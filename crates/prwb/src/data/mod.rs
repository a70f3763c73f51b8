//! Measures, here or on workers: their scaling, their moments, and smaller stand-ins for them.

pub mod cloud;
mod identity;
pub mod measure;
pub mod measures;
pub mod moments;
mod products;
pub mod projection;
pub mod reduce;
pub mod scaling;
mod scaling_gradient;
pub mod subsample;
pub mod trim;

pub(crate) use cloud::as_measures;
pub(crate) use identity::{Identify, Identity};
pub(crate) use measure::{normalized, positive};
pub(crate) use measures::{Job, Part};
pub(crate) use moments::{Group, Spread, Within, covariance, equal, within_covariance};
pub(crate) use subsample::{drawn_evenly, some_of, stand_in, stand_ins, stand_ins_of};
