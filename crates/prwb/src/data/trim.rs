//! What trimming leaves of a measure: before a solve its core, and after one its kept masses.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::numeric::{median, quantile};
use crate::{Measure, Result};

/// A cloud's middle is each coordinate's median over this many of its points.
const MIDDLE_DRAWS: usize = 63;

/// What a positive `trim` left out. A trimmed result is the plain one for the masses that it kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trimmed {
    /// The share of its mass that each cloud could leave out.
    pub trim: f64,
    /// For each cloud and each of its points, the share of the point's mass that was left out.
    pub left_out: Vec<Vec<f64>>,
}

impl Trimmed {
    pub(crate) fn new(trim: f64, left_out: Vec<Vec<f64>>) -> Option<Self> {
        (trim > 0.0).then_some(Self { trim, left_out })
    }

    /// The points of cloud `l` that were left out by more than half.
    pub fn points(&self, l: usize) -> Vec<usize> {
        (0..self.left_out[l].len()).filter(|&i| self.left_out[l][i] > 0.5).collect()
    }

    /// `measure`, which was cloud `l`, with the masses that it kept.
    pub(crate) fn kept<'m>(
        trimmed: Option<&Self>,
        l: usize,
        measure: &'m Measure<'_>,
    ) -> Result<Measure<'m>> {
        let Some(Self { left_out, .. }) = trimmed else { return Ok(measure.view()) };
        ensure!(
            left_out.get(l).is_some_and(|shares| shares.len() == measure.len()),
            "the cloud is not one that this result was computed from"
        );
        measure.without(&left_out[l])
    }
}

/// The share of each `mass` that is missing from `kept`, which is scaled up by 1/(1 − `trim`).
pub(crate) fn left_out(mass: &[f64], kept: &[f64], trim: f64) -> Vec<f64> {
    let share = |(p, kept): (&f64, &f64)| {
        let share = if *p > 0.0 { 1.0 - (1.0 - trim) * kept / p } else { 0.0 };
        // The simplex rounds masses, which must not make a whole point look trimmed.
        if share < 1e-9 { 0.0 } else { share }
    };
    mass.iter().zip(kept).map(share).collect()
}

impl Measure<'_> {
    /// A view in which each point has lost a share of its mass, and the rest is scaled to one.
    pub(crate) fn without(&self, left_out: &[f64]) -> Result<Measure<'_>> {
        let mass = self.mass();
        let kept = mass.iter().zip(left_out).map(|(p, share)| p * (1.0 - share));
        self.view().with_mass(&kept.collect::<Vec<_>>())
    }

    /// A view that gives no mass to the share `trim` that lies farthest from the middle.
    ///
    /// Transport decides what is left out. But what it starts from, such as origins, scales and
    /// first bases, must not be thrown by junk either, and so comes from the core.
    pub(crate) fn core(&self, trim: f64) -> Measure<'_> {
        if trim == 0.0 {
            return self.view();
        }
        let (mass, mut passed) = (self.mass(), 0.0);
        // The points at which the mass so far passes each of some even steps.
        let steps = |passed: f64| (passed * MIDDLE_DRAWS as f64 + 0.5) as usize;
        let mut rows = Vec::with_capacity(MIDDLE_DRAWS);
        for (i, p) in mass.iter().enumerate() {
            passed += p;
            rows.resize(steps(passed), i);
        }
        let draws = self.select(rows.into_iter());
        let middle: Vec<f64> = (0..self.dim()).map(|axis| median(draws.column(axis))).collect();
        let mut nearness = Vec::with_capacity(self.len());
        for rows in self.block_ranges(0..self.len()) {
            nearness.extend(self.select_from(&middle, rows).squared_norms().iter().map(|x| -x));
        }
        let edge = quantile(&nearness, &mass, trim.min(0.5));
        let beyond: f64 = nearness.iter().zip(&*mass).filter(|p| *p.0 < edge).map(|p| p.1).sum();
        let on_edge: f64 = nearness.iter().zip(&*mass).filter(|p| *p.0 == edge).map(|p| p.1).sum();
        // Points on the edge go whole, since a part of a far point would do the harm of all of it.
        let drops_edge = beyond < trim * (1.0 - 1e-9) && beyond + on_edge <= (2.0 * trim).min(0.6);
        let is_out = |&x: &f64| f64::from(x < edge || x == edge && drops_edge);
        self.without(&nearness.iter().map(is_out).collect::<Vec<_>>())
            .expect("the points near the middle have mass")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;

    #[test]
    fn the_core_drops_the_farthest_share() {
        let value = |i: usize, _| if i % 50 == 7 { 1e9 } else { (i as f64).sin() };
        let measure = Measure::owned(Matrix::from_fn(100, 1, value)).unwrap();
        let dropped = |trim| 100 - measure.core(trim).size();
        assert_eq!([0.0, 0.02, 0.025, 0.9].map(dropped), [0, 2, 3, 51]);
        assert!(measure.core(0.02).mean()[0].abs() < 0.1);
    }
}
