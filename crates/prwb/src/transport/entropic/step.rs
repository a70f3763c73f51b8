//! The semi-dual along one line, as the optimiser sees it.

use super::evaluation::Evaluation;
use super::geometry::LineSearchOrigin;
use super::history::History;
use super::objective::SemiDual;
use super::pass::Want;
use super::precondition::{Preconditioner, StepSizes};
use crate::numeric::optimizer::{Line, Precondition};
use crate::numeric::{largest, slope, with_simd};
use crate::{Matrix, Result};

/// The longest step in a potential that is tried at first.
pub(super) const FIRST_RADIUS: f64 = 20.0;
/// That radius becomes this many times a step that succeeds at once, or one that needed shortening.
const RADIUS_AFTER: (f64, f64) = (3.0, 2.0);
const LEAST_RADIUS: f64 = 2.0;
/// The longest step of the basis.
const MAX_BASIS_STEP: f64 = 0.5;
/// A column's floor is this many times its latest change, or this share of the floor before.
const FLOOR: (f64, f32) = (1.5, 0.7);

pub(super) struct LineSearch<'s, 'a> {
    pub dual: &'s mut SemiDual<'a>,
    pub sizes: &'s mut StepSizes,
    pub history: &'s mut History,
    pub want: Want,
    /// Present if the basis is free.
    pub origin: Option<LineSearchOrigin>,
    /// How far along the direction the potentials are now.
    pub length: f64,
    pub backtracked: bool,
}

impl Line for LineSearch<'_, '_> {
    type Evaluation = Evaluation;

    fn preconditioner<'s>(&'s self, at: &'s Evaluation) -> impl Precondition {
        Preconditioner::new(self.dual, at, self.sizes)
    }

    fn reach(&self, direction: &[f32]) -> f64 {
        let (shift, turn) = direction.split_at(self.sizes.floors.len());
        (self.sizes.radius / largest(shift)).min(MAX_BASIS_STEP / slope(turn, turn).sqrt())
    }

    fn go(&mut self, direction: &[f32], length: f64) -> Result<()> {
        let (weights, learnt) = (self.dual.problem.weights, self.dual.state().mass.is_none());
        let further = length - std::mem::replace(&mut self.length, length);
        let potentials = self.dual.potentials_mut();
        let (shift, turn) = direction.split_at(potentials.data().len());
        let mut drift = vec![0.0; potentials.cols()];
        with_simd(
            #[inline(always)]
            || {
                // The direction keeps Σ ω_l v^l only to f32's precision.
                for (shift, weight) in shift.chunks(drift.len()).zip(weights).filter(|_| learnt) {
                    drift.iter_mut().zip(shift).for_each(|(sum, &x)| *sum += weight * f64::from(x));
                }
                for (row, shift) in potentials.iter_rows_mut().zip(shift.chunks(drift.len())) {
                    for ((v, &x), drift) in row.iter_mut().zip(shift).zip(&drift) {
                        *v += further * (f64::from(x) - drift);
                    }
                }
            },
        );
        let Some(origin) = &self.origin else { return Ok(()) };
        let (d, dim) = (origin.basis.rows(), origin.basis.cols());
        self.dual.step_basis(
            origin,
            Matrix::from_fn(d, dim, |i, j| length * f64::from(turn[i * dim + j])),
        )
    }

    fn evaluate(&mut self) -> Result<Evaluation> {
        let at = self.dual.evaluate(self.want, self.origin.is_some(), None)?;
        self.history.record(self.dual, &at);
        Ok(at)
    }

    fn noise(&self) -> f64 {
        self.dual.noise()
    }

    fn reject(&mut self) -> bool {
        self.backtracked = true;
        if self.sizes.basis_dominates.get() {
            self.sizes.basis_step *= 0.5;
        }
        !self.history.is_full()
    }

    fn accept(&mut self, direction: &[f32], gradient_change: &[f32]) {
        let StepSizes { floors, radius, .. } = self.sizes;
        let (longest, count) =
            (self.length * largest(&direction[..floors.len()]), self.dual.atoms().rows());
        *radius = match self.backtracked {
            false => radius.max(RADIUS_AFTER.0 * longest),
            true => LEAST_RADIUS.max(RADIUS_AFTER.1 * longest),
        };
        with_simd(
            #[inline(always)]
            || {
                let rows = floors.chunks_mut(count).zip(gradient_change.chunks(count));
                for ((floors, changes), weight) in rows.zip(self.dual.problem.weights) {
                    let unweigh = (FLOOR.0 / weight.max(1e-30)) as f32;
                    for (floor, change) in floors.iter_mut().zip(changes) {
                        *floor = (FLOOR.1 * *floor).max(unweigh * change.abs()).max(1e-30);
                    }
                }
            },
        );
    }
}
