//! A sample's transport costs to a barycenter, beside those of the barycenter's own samples.
//!
//! A cost has two parts. Sampling gives one, which depends on the size and is simulated. The
//! samples' real differences give the other, which is estimated from them.

use rand::Rng as _;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::drawn_evenly;
use crate::data::{Job, Part};
use crate::error::ensure;
use crate::infer::coupling::{Coupling, coarsened};
use crate::infer::line::{SLICES, SlicedLine, gap};
use crate::numeric::random::locate;
use crate::numeric::{dot, mean_and_deviation, rng};
use crate::{Cloud, Matrix, Measure, Observer, Projection, Result};

/// Sampling is simulated with this many draws at sizes that are powers of two, and interpolated.
const DRAWS: usize = 64;
/// Samples and the barycenter have up to 2 to this power of cells.
const LEVELS: usize = 8;
/// A sample is thinned to about this many coordinates, within these numbers of points.
const COORDINATES: usize = 32_768;
const POINTS: (usize, usize) = (64, 1_024);
/// Past this dimension, cells would lose most of a sample's shape.
const CELL_DIM: usize = 3;
/// A null with no spread gives this score, and not an infinite one.
const GREATEST_SCORE: f64 = 1e6;

/// A cost beside its usual level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ZScore {
    /// The sample's own cost.
    pub cost: f64,
    /// The typical cost of a sample of this size from the reference's population.
    pub null_cost: f64,
    /// The standard deviations by which the cost exceeds that, on a cube-root scale.
    pub score: f64,
}

/// One sample's costs: inside the subspace, outside it, and both together.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Costs {
    pub(super) parts: [f64; 3],
    /// The column that adds most outside.
    pub(super) column: Option<usize>,
    /// One over the effective number of points behind them.
    pub(super) noise: f64,
}

/// The job that measures [`Costs`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CostMeter {
    projection: Projection,
    /// The barycenter's mean, in the data's units, and its atoms in the subspace about that.
    center: Vec<f64>,
    target: Cloud,
    /// The quantiles of each column of the pooled points, outside the subspace.
    outside: Vec<Vec<f64>>,
}

impl CostMeter {
    /// `atoms` and `pool` are in the data's units.
    pub(super) fn new(projection: &Projection, atoms: &Cloud, pool: &Cloud) -> Result<Self> {
        let (atoms, projection) = (atoms.measure()?, projection.clone());
        let center = atoms.mean();
        let frame = projection.about(&center);
        let outside = outside(&frame.scale(pool.points.clone()), &pool.mass, frame.basis());
        let target = coarsened(&frame.cloud(&atoms), LEVELS).atoms;
        Ok(Self { projection, center, target, outside })
    }

    /// The most points of a sample that are used.
    fn most(&self) -> usize {
        let limit = if self.target.dim() > CELL_DIM { 1 << LEVELS } else { POINTS.1 };
        (COORDINATES / self.center.len()).clamp(POINTS.0, limit)
    }

    /// The number of directions that were fitted to the samples.
    pub(super) fn fitted_directions(&self) -> usize {
        if self.outside.is_empty() { 0 } else { self.target.dim() }
    }

    fn costs(&self, Cloud { points, mass }: Cloud, observer: &dyn Observer) -> Result<Costs> {
        let frame = self.projection.about(&self.center);
        let cloud = Cloud { points: frame.scale(points), mass };
        let inside =
            Coupling::new(&cloud.onto(frame.basis()), &self.target, LEVELS, observer)?.cost;
        let own = outside(&cloud.points, &cloud.mass, frame.basis());
        let gaps: Vec<f64> = own.iter().zip(&self.outside).map(|(a, b)| gap(a, b)).collect();
        let column = (0..gaps.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]));
        let outside: f64 = gaps.iter().sum();
        Ok(Costs {
            parts: [inside, outside, inside + outside],
            column,
            noise: dot(&cloud.mass, &cloud.mass),
        })
    }

    pub(super) fn check(&self, dim: usize) -> Result<()> {
        self.projection.check(dim)?;
        self.target.measure()?;
        ensure!(
            self.center.len() == dim
                && self.target.dim() == self.projection.basis().map_or(dim, Matrix::cols)
                && self.outside.iter().all(|quantiles| quantiles.len() == SLICES),
            "its norms do not fit its support"
        );
        Ok(())
    }
}

impl Job for CostMeter {
    type Output = Vec<Costs>;
    const NAME: &'static str = "score-costs";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Vec<Costs>> {
        let thinned = |measure: &Measure<'_>| drawn_evenly(measure, self.most(), &mut rng(0, 0));
        part.each(observer, |_, measure| self.costs(thinned(measure), observer))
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

/// The mean and deviation of a cost's cube root, which is close to normal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Null {
    mean: f64,
    deviation: f64,
}

/// What sampling alone costs, for samples of 1, 2, 4, … points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sampling(pub Vec<[Null; 3]>);

impl Sampling {
    /// The masses of `pool` sum to one.
    pub fn simulate(meter: &CostMeter, pool: &Cloud, observer: &dyn Observer) -> Result<Self> {
        let at_size = |size: usize| {
            let draw = |index: usize| {
                observer.check()?;
                let rng = &mut rng(size as u64, index as u64);
                let mut positions = Vec::from_iter((0..size).map(|_| rng.random::<f64>()));
                positions.sort_unstable_by(f64::total_cmp);
                let rows = Vec::from_iter(locate(&pool.mass, &positions).map(|at| at.0));
                meter.costs(Cloud::uniform(pool.points.select_rows(&rows)), observer)
            };
            let draws: Vec<Costs> = (0..DRAWS).into_par_iter().map(draw).collect::<Result<_>>()?;
            Ok([0, 1, 2].map(|part| {
                let roots = Vec::from_iter(draws.iter().map(|costs| costs.parts[part].cbrt()));
                let (mean, deviation) = mean_and_deviation(&roots);
                Null { mean, deviation }
            }))
        };
        // The pool's own error adds to a sample's, so no sample is effectively larger than it.
        let largest = meter.most().min(pool.len()).max(2);
        let sizes = (0..).map(|power| 1 << power).take_while(|size| *size < 2 * largest);
        sizes.map(at_size).collect::<Result<_>>().map(Self)
    }

    /// The nulls of a sample whose effective size is one over `noise`.
    pub fn at(&self, noise: f64) -> [Null; 3] {
        let last = self.0.len() - 1;
        let place = (-noise.max(1e-9).log2()).clamp(0.0, last as f64);
        let [below, above] = [place.floor(), place.ceil()].map(|end| self.0[end as usize]);
        let between = |from: f64, to: f64| from.powf(1.0 - place.fract()) * to.powf(place.fract());
        [0, 1, 2].map(|part| Null {
            mean: between(below[part].mean, above[part].mean),
            deviation: between(below[part].deviation, above[part].deviation),
        })
    }
}

/// What the samples' real differences add to one part of the cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Variation {
    cost: f64,
    /// Of the cube root.
    variance: f64,
}

impl Variation {
    /// A random-effects estimate from samples' costs and nulls, in the manner of DerSimonian and
    /// Laird. `fitted` directions and the mean were fitted to these samples, which lowered their costs.
    pub fn of(samples: &[(f64, Null)], fitted: usize) -> Self {
        let count = samples.len() as f64;
        let weight = |null: &Null| null.floored().powi(-2);
        let total: f64 = samples.iter().map(|(_, null)| weight(null)).sum();
        if samples.len() < 3 || !total.is_normal() {
            return Self::default();
        }
        let mean = |of: &dyn Fn(f64, &Null) -> f64| {
            samples.iter().map(|(cost, null)| weight(null) / total * of(*cost, null)).sum::<f64>()
        };
        let cost = mean(&|cost, null| cost - null.mean.powi(3)).max(0.0);
        let residual = |own: f64, null: &Null| own.cbrt() - (null.mean.powi(3) + cost).cbrt();
        let variance = mean(&|own, null| residual(own, null).powi(2)) - (count - 1.0) / total;
        let widening = (count + 1.0) / (count - 1.0 - fitted as f64).max(count / 3.0);
        Self { cost: widening * cost, variance: widening * variance.max(0.0) }
    }

    pub fn rate(self, cost: f64, null: Null) -> ZScore {
        let null_cost = null.mean.powi(3) + self.cost;
        let deviation = null.floored().hypot(self.variance.sqrt());
        let score = ((cost.cbrt() - null_cost.cbrt()) / deviation).min(GREATEST_SCORE);
        ZScore { cost, null_cost, score }
    }
}

impl Null {
    fn floored(&self) -> f64 {
        self.deviation.max(self.mean / GREATEST_SCORE).max(f64::MIN_POSITIVE)
    }
}
