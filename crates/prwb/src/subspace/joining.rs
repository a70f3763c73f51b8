//! Joins directions at right angles into bases.

use super::lines::{Direction, Lines, reject};
use crate::numeric::{dot, manifold, normalize};
use crate::{Matrix, Observer, Result};

/// Each step of the joining looks at this many directions.
const SHORTLIST: usize = 10;
/// A direction is a rival at this share of the best one's cost before polishing, and after it.
const RIVAL: (f64, f64) = (0.25, 0.6);
/// Spans within this many degrees of each other are one.
pub(super) const SAME_SPAN: f64 = 25.0;

/// A basis, and the cost along each of its columns.
#[derive(Clone)]
pub(crate) struct Start {
    pub basis: Matrix,
    pub costs: Vec<f64>,
}

impl Start {
    /// A lower bound on the barycenter's cost in the span. A pair's distance has four times that.
    pub fn bound(&self) -> f64 {
        self.costs.iter().sum()
    }
}

/// The best of those in each span, the greatest bound first.
pub(super) fn distinct(mut starts: Vec<Start>) -> Vec<Start> {
    starts.sort_by(|a, b| b.bound().total_cmp(&a.bound()));
    let mut kept = Vec::<Start>::new();
    for start in starts {
        if kept.iter().all(|known| manifold::angle(&known.basis, &start.basis) > SAME_SPAN) {
            kept.push(start);
        }
    }
    kept
}

pub(super) struct Joining<'a> {
    pub lines: &'a Lines<'a>,
    pub excluded: &'a Matrix,
    pub observer: &'a dyn Observer,
}

impl Joining<'_> {
    /// A beam search of this `width`, one direction at a time.
    pub fn greedily(
        &self,
        pool: &[Direction],
        dim: usize,
        width: usize,
        polished_steps: usize,
    ) -> Result<Vec<Start>> {
        let d = self.excluded.rows();
        let mut beam = vec![Start { basis: Matrix::zeros(d, 0), costs: Vec::new() }];
        for step in 0..dim {
            let mut longer = Vec::<Start>::new();
            for start in &beam {
                // Another order of the same directions would lead to the same place.
                let is_inside =
                    |other: &Start| manifold::angle(&other.basis, &start.basis) < SAME_SPAN;
                if !longer.iter().any(is_inside) {
                    let width = if longer.is_empty() { width } else { 1 };
                    longer.extend(self.extended(start, pool, width, step < polished_steps)?);
                }
            }
            beam = distinct(longer);
            beam.truncate(width);
        }
        Ok(beam)
    }

    /// `start` with each of the best few directions at right angles to it.
    fn extended(
        &self,
        start: &Start,
        pool: &[Direction],
        width: usize,
        polishes: bool,
    ) -> Result<Vec<Start>> {
        let known = self.excluded.beside(&start.basis);
        let mut left = Vec::from_iter(pool.iter().filter_map(|Direction { along, cost }| {
            let (along, length) = remainder(along.clone(), &known)?;
            Some(Direction { along, cost: cost * length * length })
        }));
        left.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        left.truncate(SHORTLIST);
        if left.is_empty() {
            let completed = known.beside(&Matrix::zeros(known.rows(), 1)).orthonormalized();
            left.push(Direction { along: completed.column(known.cols()), cost: 0.0 });
        }
        if known.cols() > 0 {
            left = self.lines.ranked(left.into_iter().map(|direction| direction.along).collect());
        }
        let mut chosen = Vec::<Direction>::new();
        for direction in &left {
            let is_new = chosen.iter().all(|other| dot(&other.along, &direction.along).abs() < 0.8);
            if chosen.len() < width && direction.cost >= RIVAL.0 * left[0].cost && is_new {
                chosen.push(direction.clone());
            }
        }
        if polishes {
            let polish = |k: usize| self.lines.polished(&chosen[k].along, &known, self.observer);
            chosen =
                self.lines.each(chosen.len(), 16, polish).into_iter().collect::<Result<_>>()?;
        }
        let best = chosen.iter().map(|direction| direction.cost).fold(0.0, f64::max);
        chosen.retain(|direction| direction.cost >= RIVAL.1 * best);
        let with = |Direction { along, cost }| Start {
            basis: start.basis.beside(&Matrix::from_rows(1, <[f64]>::chunks(&along, 1))),
            costs: [&start.costs[..], &[cost]].concat(),
        };
        Ok(chosen.into_iter().map(with).collect())
    }

    /// The first `dim` of some directions that are independent, if there are so many.
    pub fn in_order(&self, directions: Vec<Vec<f64>>, dim: usize) -> Option<Start> {
        let (mut known, mut chosen) = (self.excluded.clone(), Vec::new());
        for direction in directions {
            if let Some((along, _)) = remainder(direction, &known).filter(|_| chosen.len() < dim) {
                known = known.beside(&Matrix::from_rows(1, along.chunks(1)));
                chosen.push(along);
            }
        }
        let ranked = (chosen.len() == dim).then(|| self.lines.ranked(chosen))?;
        let basis = Matrix::from_fn(known.rows(), dim, |i, k| ranked[k].along[i]);
        Some(Start { basis, costs: ranked.iter().map(|direction| direction.cost).collect() })
    }
}

/// The unit vector along what `known` leaves of a direction, and its length, unless that is little.
fn remainder(mut direction: Vec<f64>, known: &Matrix) -> Option<(Vec<f64>, f64)> {
    reject(&mut direction, known);
    let length = normalize(&mut direction);
    (length > 0.3).then_some((direction, length))
}
