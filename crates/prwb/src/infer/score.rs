//! How unusual a sample is, against samples of its size drawn from the reference's points.

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng as _;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::coupling::Coupling;
use super::line::{SlicedLine, gap};
use super::reference::Reference;
use crate::data::drawn_evenly;
use crate::exec::with_threads;
use crate::numeric::{dot, rng};
use crate::{Cloud, Matrix, Measure, Observer, Projection, Result};

/// A score from this up is worth a look.
pub const UNUSUAL: f64 = 4.0;
/// The null is simulated with this many draws at sizes that are powers of two, and interpolated.
const DRAWS: usize = 128;
/// Samples and the barycenter have up to 2 to this power of cells.
const LEVELS: usize = 8;
/// A sample is thinned to about this many coordinates, within these numbers of points.
const COORDINATES: usize = 32_768;
const POINTS: (usize, usize) = (64, 1_024);
/// Past this dimension, cells would lose most of a sample's shape.
const CELL_DIM: usize = 3;
/// A null with no spread gives this score, and not an infinite one.
const GREATEST_SCORE: f64 = 1e6;

/// A cost beside its chance level.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ZScore {
    pub cost: f64,
    /// The typical cost of a sample of this size.
    pub null_cost: f64,
    /// The standard deviations by which the cost exceeds that, on a cube-root scale.
    pub score: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    /// Against the barycenter, in its subspace.
    pub inside: ZScore,
    /// What lies outside the subspace against that of the reference's points, column by column.
    pub outside: ZScore,
    /// The sum of the two.
    pub full: ZScore,
    /// The column that adds most outside the subspace, if there is any outside.
    pub column: Option<usize>,
}

impl Score {
    /// The highest of the three scores.
    pub fn highest(&self) -> f64 {
        self.inside.score.max(self.outside.score).max(self.full.score)
    }
}

impl Reference {
    /// Scores samples that had no part in the barycenter.
    pub fn score(&self, clouds: &[Measure<'_>], observer: &dyn Observer) -> Result<Vec<Score>> {
        self.score_sharing(clouds, &vec![0; clouds.len()], observer)
    }

    /// Scores the clouds that the barycenter was computed from.
    pub fn score_own(&self, clouds: &[Measure<'_>], observer: &dyn Observer) -> Result<Vec<Score>> {
        self.score_sharing(clouds, &self.sizes, observer)
    }

    /// `shared` counts the points of each cloud that the reference holds.
    fn score_sharing(
        &self,
        clouds: &[Measure<'_>],
        shared: &[usize],
        observer: &dyn Observer,
    ) -> Result<Vec<Score>> {
        clouds.iter().try_for_each(|cloud| self.check_cloud(cloud))?;
        with_threads(None, || {
            let judge = Scorer::new(self, observer)?;
            let measure = |(cloud, &shared): (&Measure<'_>, &usize)| {
                let Cloud { points, mass } = drawn_evenly(cloud, judge.most, &mut rng(0, 0));
                // The reference is itself a sample. Its error adds to that of a new cloud, and
                // cancels a part of that of its own.
                let overlap = shared as f64 / cloud.size() as f64;
                let noise = dot(&mass, &mass) + (1.0 - 2.0 * overlap) / self.points.rows() as f64;
                let size = noise.clamp(0.5 / judge.most as f64, 1.0).recip();
                let costs = judge.costs(&Cloud { points: judge.frame.scale(points), mass })?;
                Ok((size.log2(), costs))
            };
            let measured: Vec<(f64, SampleCosts)> =
                clouds.par_iter().zip(shared).map(measure).collect::<Result<_>>()?;
            let powers = measured.iter().flat_map(|(power, _)| [power.floor(), power.ceil()]);
            let powers: BTreeSet<u32> = powers.map(|power| power as u32).collect();
            let nulls = powers.into_iter().map(|power| Ok((power, judge.null(1 << power)?)));
            let nulls: BTreeMap<u32, [Null; 3]> = nulls.collect::<Result<_>>()?;
            let score = |(power, costs): (f64, SampleCosts)| {
                let [below, above] = [power.floor(), power.ceil()].map(|end| nulls[&(end as u32)]);
                let [inside, outside, full] = [0, 1, 2].map(|part| {
                    below[part].toward(above[part], power.fract()).rate(costs.parts[part])
                });
                Score { inside, outside, full, column: costs.column }
            };
            Ok(measured.into_iter().map(score).collect())
        })
    }
}

/// The mean and deviation of a cost's cube root, which is close to normal.
#[derive(Clone, Copy)]
struct Null {
    mean: f64,
    deviation: f64,
}

impl Null {
    fn of(costs: impl Iterator<Item = f64>) -> Self {
        let roots: Vec<f64> = costs.map(f64::cbrt).collect();
        let mean = roots.iter().sum::<f64>() / roots.len() as f64;
        let squares: f64 = roots.iter().map(|root| (root - mean).powi(2)).sum();
        Self { mean, deviation: (squares / (roots.len() - 1) as f64).sqrt() }
    }

    fn toward(self, other: Self, share: f64) -> Self {
        let between = |from: f64, to: f64| from.powf(1.0 - share) * to.powf(share);
        Self {
            mean: between(self.mean, other.mean),
            deviation: between(self.deviation, other.deviation),
        }
    }

    fn rate(self, cost: f64) -> ZScore {
        let deviation = self.deviation.max(self.mean / GREATEST_SCORE).max(f64::MIN_POSITIVE);
        let score = ((cost.cbrt() - self.mean) / deviation).min(GREATEST_SCORE);
        ZScore { cost, null_cost: self.mean.powi(3), score }
    }
}

struct SampleCosts {
    /// Inside the subspace, outside it, and both together.
    parts: [f64; 3],
    column: Option<usize>,
}

/// A reference made ready for scoring. Clouds are in its frame.
struct Scorer<'a> {
    frame: Projection,
    target: Cloud,
    points: Matrix,
    /// The running total of the points' masses.
    totals: Vec<f64>,
    /// The quantiles of each column of the points, outside the subspace.
    outside: Vec<Vec<f64>>,
    /// The most points of a sample.
    most: usize,
    observer: &'a dyn Observer,
}

impl<'a> Scorer<'a> {
    fn new(reference: &'a Reference, observer: &'a dyn Observer) -> Result<Self> {
        let (frame, target) = reference.target(LEVELS)?;
        let (points, mass) = (frame.scale(reference.points.clone()), &reference.point_mass);
        let outside = outside(&points, mass, frame.basis());
        let totals = mass.iter().scan(0.0, |total, mass| {
            *total += mass;
            Some(*total)
        });
        let limit = if target.points.cols() > CELL_DIM { 1 << LEVELS } else { POINTS.1 };
        let most = (COORDINATES / points.cols()).clamp(POINTS.0, limit);
        Ok(Self { frame, target, points, totals: totals.collect(), outside, most, observer })
    }

    fn costs(&self, cloud: &Cloud) -> Result<SampleCosts> {
        let projected = cloud.onto(self.frame.basis());
        let inside = Coupling::new(&projected, &self.target, LEVELS, self.observer)?.cost;
        let own = outside(&cloud.points, &cloud.mass, self.frame.basis());
        let gaps: Vec<f64> = own.iter().zip(&self.outside).map(|(a, b)| gap(a, b)).collect();
        let column = (0..gaps.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]));
        let outside: f64 = gaps.iter().sum();
        Ok(SampleCosts { parts: [inside, outside, inside + outside], column })
    }

    fn null(&self, size: usize) -> Result<[Null; 3]> {
        let last = self.totals.len() - 1;
        let draw = |index: usize| {
            self.observer.check()?;
            let rng = &mut rng(size as u64, index as u64);
            let mut row = || {
                let position = rng.random::<f64>() * self.totals[last];
                self.totals.partition_point(|&total| total < position).min(last)
            };
            let points = self.points.select_rows(&Vec::from_iter((0..size).map(|_| row())));
            self.costs(&Cloud { points, mass: vec![1.0 / size as f64; size] })
        };
        let draws: Vec<SampleCosts> =
            (0..DRAWS).into_par_iter().map(draw).collect::<Result<_>>()?;
        Ok([0, 1, 2].map(|part| Null::of(draws.iter().map(|costs| costs.parts[part]))))
    }
}

/// The quantiles of each column, once the subspace is taken out. None are left if it is all.
fn outside(points: &Matrix, mass: &[f64], basis: Option<&Matrix>) -> Vec<Vec<f64>> {
    let Some(basis) = basis.filter(|basis| basis.cols() < basis.rows()) else { return Vec::new() };
    let (mut rest, owner) = (points.clone(), vec![0; mass.len()]);
    rest.replace_inside(basis, &Matrix::zeros(points.rows(), basis.cols()));
    let quantiles = |column: &[f64]| SlicedLine::new(column, mass).quantiles(&owner, 1).into_data();
    rest.transpose().iter_rows().map(quantiles).collect()
}
