//! The record of a solve's iterations.

use super::evaluation::Evaluation;
use super::objective::SemiDual;
use super::problem::Record;
use crate::Progress;

pub(super) struct History {
    pub records: Vec<Record>,
    /// The support's residual, as last measured.
    pub support_change: f64,
    pub max_iter: usize,
}

impl History {
    pub fn is_full(&self) -> bool {
        self.records.len() >= self.max_iter
    }

    pub fn record(&mut self, dual: &SemiDual<'_>, at: &Evaluation) {
        if self.is_full() {
            return;
        }
        let Evaluation { objective, marginal_error, gradient_norm, .. } = *at;
        let (reg, support_change) = (dual.state().reg, self.support_change);
        self.records.push(Record { objective, reg, marginal_error, gradient_norm, support_change });
        let residual = Some(at.residual().max(support_change));
        dual.problem.observer.report(Progress::converging("solving", self.records.len(), residual));
    }
}
