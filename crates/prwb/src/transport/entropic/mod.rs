//! Entropic transport from measures to one support, in a shared subspace.
//!
//! The solvers maximise the semi-dual F(v, U) = η Σ_l ω_l (Σ_i p_i log(p_i / R_i) + ⟨q, v^l⟩), in which
//! each row already has its mass. Where q is free, Σ ω_l v^l is held fixed instead. A distance is
//! the case of one measure with q given, and a plain problem has no basis.
//!
//! The default solver has three parts. `objective` evaluates F, `crate::numeric::optimizer` climbs
//! it through `step`, and `ascent` lowers η and lets a support move between steps.

mod annealing;
pub(crate) mod ascent;
pub(crate) mod defaults;
pub(crate) mod evaluation;
mod geometry;
mod history;
pub(crate) mod jacobian;
mod job;
pub(crate) mod objective;
mod paper;
pub(crate) mod pass;
pub(crate) mod precondition;
pub(crate) mod problem;
pub(crate) mod sinkhorn;
mod step;
mod sums;
pub(crate) mod support;
#[cfg(test)]
mod tests;
pub(crate) mod trim;

pub(crate) use ascent::{Ascent, Solution};
pub(crate) use evaluation::Evaluation;
pub(crate) use objective::SemiDual;
pub(crate) use pass::Want;
pub(crate) use precondition::sinkhorn_step;
pub(crate) use problem::{Problem, Record, State, Stop};
pub(crate) use support::{MakeLoop, SupportLoop, Update, given_support};
