//! A result as one page that loads nothing, and reads without its script.
//!
//! Each kind of result has a function that returns its [`Panel`]s, and [`page`] lays those out.
//! Text is escaped where it enters markup, in `chart` and `page`, so the functions for results
//! handle plain strings only.

mod barycenter;
mod chart;
mod clouds;
mod cluster;
mod compare;
mod correction;
mod directions;
mod distance;
mod glossary;
mod matrix;
mod page;
mod panel;
mod populations;
mod predict;
mod review;
mod samples;
mod scores;
mod study;
mod trimmed;
mod vectors;
mod view;

pub use barycenter::{barycenter, distribution};
pub use cluster::{Clusters, add_fit, centers, clusters};
pub use compare::comparison;
pub use correction::correction;
pub use distance::{by_dim, distance};
pub use matrix::pairwise;
pub use page::{FIGURES, FILE, Provenance, figures, page, stage_figures};
pub use panel::Panel;
pub use predict::{learning, predictions};
pub use review::{add_curves, add_review};
pub use samples::Naming;
pub use scores::scores;
pub use vectors::vectors;
