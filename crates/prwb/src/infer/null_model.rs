//! Sets a barycenter or a distance against what shuffling the points among the clouds would give.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::directions::Halves;
use super::pool::{Pool, halves, shuffled};
use crate::barycenter::{Inputs, Subspace, barycenter_of};
use crate::data::{as_measures, normalized, positive, some_of};
use crate::distance::distance_of;
use crate::error::ensure;
use crate::exec::{Quiet, with_threads};
use crate::numeric::{Rng, dot, manifold, principal, rng};
use crate::{
    Cloud, Dim, Error, Matrix, Measure, Measures, Method, Observer, Options, Progress, Projection,
    Result, Scaling, Solver,
};

/// The chance level is the mean of this many shuffles, each solved to these limits.
const SHUFFLES: u64 = 3;
const TOL: f64 = 1e-2;
const MAX_ITER: usize = 300;
/// The clouds are thinned to about this many coordinates, within these numbers of points.
const COORDINATES: usize = 1_500_000;
const POINTS: (usize, usize) = (3_000, 40_000);
/// The chance level hardly depends on the number of clouds, so they are left out before their
/// points are, down to this many.
const FEWEST_CLOUDS: usize = 32;
/// A direction of the result is a finding if this share of it lies among the confirmed ones.
const OVERLAP: f64 = 0.5;

/// What was solved, beside the measures and the options.
#[derive(Clone, Copy)]
pub enum Posed<'a> {
    Barycenter(&'a Inputs<'a>),
    /// Between two measures.
    Distance,
}

/// A problem as it was posed.
#[derive(Clone, Copy)]
pub struct NullModel<'a> {
    pub measures: &'a [Measure<'a>],
    pub problem: Posed<'a>,
    pub options: &'a Options,
}

/// Why a problem has no chance level.
#[derive(Clone, Copy, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Obstacle {
    #[error("it needs two clouds that each have two points or more")]
    TooFewPoints,
    #[error("the clouds share their points, as histograms do, so those are not draws")]
    SharedPoints,
}

/// How much of a result chance explains.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NullLevel {
    /// The cost after shuffling the points among the clouds.
    pub null_cost: f64,
    /// The points that `null_cost` comes from, if clouds were thinned. It is then too high.
    pub subsample: Option<usize>,
    /// The largest angle between the subspace and that of plain PCA, in degrees.
    pub pca_angle: Option<f64>,
    /// The number of directions in which held-out points confirm that the clouds differ.
    pub suggested_dim: usize,
    /// For each column of the basis, whether it lies among those directions.
    pub findings: Vec<bool>,
}

/// SampleCosts at each of `dims`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Curves {
    pub dims: Vec<usize>,
    pub costs: Vec<f64>,
    /// After shuffling the points among the clouds.
    pub null_costs: Vec<f64>,
    /// On half of each cloud's points, at the basis that the other half gave.
    pub held_out_costs: Vec<f64>,
    /// On that half after shuffling it, at the same basis.
    pub held_out_null_costs: Vec<f64>,
    pub suggested_dim: usize,
    /// The points that the curves come from, if clouds were thinned.
    pub subsample: Option<usize>,
}

/// Some of the points of some of the clouds.
struct Draws {
    pool: Pool,
    weights: Vec<f64>,
}

impl Draws {
    fn clouds(&self) -> Vec<Cloud> {
        self.pool.deal(self.weights.len(), |i| Some(self.pool.owner[i]))
    }

    fn shuffled(&self, rng: &mut Rng) -> Vec<Cloud> {
        let owner = shuffled(&self.pool.owner, rng);
        self.pool.deal(self.weights.len(), |i| Some(owner[i]))
    }

    fn subsample(&self) -> Option<usize> {
        self.pool.thinned.then_some(self.pool.all.mass.len())
    }

    /// Two halves of the clouds that have two points or more.
    fn halves(&self, rng: &mut Rng) -> Result<[Self; 2]> {
        let Pool { owner, sizes, .. } = &self.pool;
        let half = halves(owner, sizes.len(), rng);
        let kept: Vec<usize> = (0..sizes.len()).filter(|&l| sizes[l] > 1).collect();
        let weights: Vec<f64> = kept.iter().map(|&l| self.weights[l]).collect();
        let weights = normalized("weights", &weights, kept.len())?;
        Ok([0, 1].map(|side| {
            let place = |i: usize| kept.binary_search(&owner[i]).ok().filter(|_| half[i] == side);
            Self { pool: Pool::of(&self.pool.deal(kept.len(), place)), weights: weights.clone() }
        }))
    }
}

impl NullModel<'_> {
    /// Why the points cannot be taken for draws from their clouds, if they cannot.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let weights = self.weights();
        let mut counted = self.measures.iter().zip(&weights).filter(|(_, weight)| **weight > 0.0);
        let first = counted.clone().next()?.0;
        if counted.clone().filter(|(measure, _)| measure.size() > 1).nth(1).is_none() {
            return Some(Obstacle::TooFewPoints);
        }
        counted.all(|(measure, _)| measure.has_points_of(first)).then_some(Obstacle::SharedPoints)
    }

    /// `projection` is that of the result.
    pub fn chance(&self, projection: &Projection, observer: &dyn Observer) -> Result<NullLevel> {
        let basis = projection.basis();
        self.run(|| {
            observer.report(Progress::counting("shuffling", 0, None));
            let observer = &Quiet(observer);
            let (few, many) = (
                self.sample(self.solver_budget(), 0.0)?,
                self.sample(self.budget(), self.options.trim)?,
            );
            let subspace = if let Posed::Barycenter(inputs) = self.problem {
                inputs.subspace
            } else {
                Subspace::Shared
            };
            let shuffle = |index| {
                let clouds = few.shuffled(&mut rng(self.options.seed, index));
                Ok(self.solve(&clouds, &few.weights, subspace, &self.rough(), observer)?.0)
            };
            let costs: Vec<f64> =
                (1..=SHUFFLES).into_par_iter().map(shuffle).collect::<Result<_>>()?;
            let (suggested_dim, findings) = self.with_halves(&many, observer, |halves| {
                let confirmed = halves.confirmed()?;
                let findings = match basis {
                    None => Vec::new(),
                    Some(basis) if self.options.fix_basis => halves.confirm_given(basis),
                    Some(basis) => overlapping(basis, &confirmed),
                };
                Ok((confirmed.cols(), findings))
            })?;
            let projecting = basis.filter(|basis| basis.cols() < basis.rows());
            Ok(NullLevel {
                null_cost: costs.iter().sum::<f64>() / costs.len() as f64,
                subsample: few.subsample(),
                pca_angle: projecting.map(|basis| pca_angle(&many, basis, projection)),
                suggested_dim,
                findings,
            })
        })
    }

    /// The cost against the dimension, with what chance and held-out points give.
    pub fn curves(&self, dims: &[usize], observer: &dyn Observer) -> Result<Curves> {
        ensure!(!dims.is_empty(), "no dimensions were given");
        for &dim in dims {
            Dim::Exactly(dim).resolve(self.measures[0].dim())?;
        }
        self.run(|| {
            let (all, rng) =
                (self.sample(self.solver_budget(), 0.0)?, &mut rng(self.options.seed, 1));
            let [fitting, held_out] = all.halves(rng)?;
            let (clouds, mixed) = (all.clouds(), all.shuffled(rng));
            let (half, rest, mixed_rest) =
                (fitting.clouds(), held_out.clouds(), held_out.shuffled(rng));
            let at = |&dim: &usize| {
                let stage = "trying dimensions";
                observer.report(Progress::counting(stage, dim, None));
                let solve = |clouds: &[Cloud], of: &Draws, options: &Options| {
                    self.solve(clouds, &of.weights, Subspace::Shared, options, &Quiet(observer))
                };
                let dim = Dim::Exactly(dim);
                let free = Options { dim, basis: None, fix_basis: false, ..self.rough() };
                let basis = solve(&half, &fitting, &free)?.1;
                let held = free.holding(basis);
                Ok([
                    solve(&clouds, &all, &free)?.0,
                    solve(&mixed, &all, &free)?.0,
                    solve(&rest, &held_out, &held)?.0,
                    solve(&mixed_rest, &held_out, &held)?.0,
                ])
            };
            let rows: Vec<[f64; 4]> = dims.par_iter().map(at).collect::<Result<_>>()?;
            let [costs, null_costs, held_out_costs, held_out_null_costs] =
                [0, 1, 2, 3].map(|curve| rows.iter().map(|row| row[curve]).collect());
            let many = self.sample(self.budget(), self.options.trim)?;
            Ok(Curves {
                dims: dims.to_vec(),
                costs,
                null_costs,
                held_out_costs,
                held_out_null_costs,
                suggested_dim: self
                    .with_halves(&many, observer, |halves| halves.confirmed())?
                    .cols(),
                subsample: all.subsample(),
            })
        })
    }

    fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        Measures::new(self.measures)?;
        let count = self.measures.len();
        normalized("weights", &self.weights(), count)?;
        ensure!(
            count == 2 || !matches!(self.problem, Posed::Distance),
            "a distance has two clouds"
        );
        if let Some(obstacle) = self.obstacle() {
            return Err(Error::Data(format!("there is no chance level: {obstacle}")));
        }
        with_threads(self.options.threads, work)
    }

    fn weights(&self) -> Vec<f64> {
        match self.problem {
            Posed::Barycenter(Inputs { weights: Some(weights), .. }) => weights.to_vec(),
            _ => vec![1.0; self.measures.len()],
        }
    }

    fn budget(&self) -> usize {
        (COORDINATES / self.measures[0].dim()).clamp(POINTS.0, POINTS.1)
    }

    /// A distance's work grows faster than its points do.
    fn solver_budget(&self) -> usize {
        if let Posed::Distance = self.problem { POINTS.0 } else { self.budget() }
    }

    /// Draws from the cores at `trim`. A solver trims for itself, but a check of directions cannot.
    fn sample(&self, budget: usize, trim: f64) -> Result<Draws> {
        let (weights, rng) = (self.weights(), &mut rng(self.options.seed, 0));
        let points: usize = self.measures.iter().map(Measure::len).sum();
        let most = (budget * self.measures.len() / points).max(FEWEST_CLOUDS);
        let kept = some_of(positive(&weights), most, rng);
        let views: Vec<Measure<'_>> = kept.iter().map(|&l| self.measures[l].core(trim)).collect();
        let weights: Vec<f64> = kept.iter().map(|&l| weights[l]).collect();
        let weights = normalized("weights", &weights, kept.len())?;
        // The clouds that are kept may be larger than the mean, which is no reason to thin them.
        let spare = if kept.len() < self.measures.len() { budget / 4 } else { 0 };
        Ok(Draws { pool: Pool::new(&views, budget + spare, rng), weights })
    }

    /// The options for a quick solve. A start that was given may have seen the true clouds.
    fn rough(&self) -> Options {
        let options = self.options;
        Options {
            tol: options.tol.max(TOL),
            max_iter: MAX_ITER,
            solver: Solver::Auto,
            step: None,
            kernel: Method::Auto,
            n_init: None,
            basis: options.basis.clone().filter(|_| options.fix_basis),
            dim: options.basis.as_ref().map_or(options.dim, |basis| Dim::Exactly(basis.cols())),
            ..options.clone()
        }
    }

    /// The cost and the basis.
    fn solve(
        &self,
        clouds: &[Cloud],
        weights: &[f64],
        subspace: Subspace,
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<(f64, Option<Matrix>)> {
        let Posed::Barycenter(inputs) = self.problem else {
            let found =
                distance_of(&clouds[0].measure()?, &clouds[1].measure()?, options, observer)?;
            return Ok((found.cost, found.projection.basis));
        };
        let inputs = Inputs { weights: Some(weights), subspace, ..inputs.clone() };
        let found = barycenter_of(&as_measures(clouds)?, &inputs, options, observer)?;
        Ok((found.cost, found.projection.basis))
    }

    /// Calls `work` with two halves of `sample`, under a scaling that saw only the first.
    fn with_halves<T>(
        &self,
        sample: &Draws,
        observer: &dyn Observer,
        work: impl FnOnce(&Halves<'_>) -> Result<T>,
    ) -> Result<T> {
        let Options { standardize, whiten, seed, .. } = *self.options;
        let both = sample.halves(&mut rng(seed, u64::MAX))?;
        let (first, weights) = (both[0].clouds(), &both[0].weights);
        let measures = as_measures(&first)?;
        let scaling = Scaling::fit(&measures, weights, standardize, whiten, observer)?;
        let frame = Projection::new(scaling, None).about(&first[0].measure()?.mean());
        let [fitting, held_out] = both.each_ref().map(|half| {
            let enter = |Cloud { points, mass }| Cloud { points: frame.scale(points), mass };
            Vec::from_iter(half.clouds().into_iter().map(enter))
        });
        // A cloud's noise falls with its size. Otherwise a few tiny clouds would drown the rest.
        let precise =
            weights.iter().zip(&both[1].pool.sizes).map(|(weight, &size)| weight * size as f64);
        let weights = &normalized("weights", &Vec::from_iter(precise), weights.len())?;
        work(&Halves { fitting: &fitting, held_out: &held_out, weights, seed, observer })
    }
}

fn overlapping(basis: &Matrix, confirmed: &Matrix) -> Vec<bool> {
    let overlap = |direction: &[f64]| {
        let inside = confirmed.weighted_sum(direction);
        dot(&inside, &inside) > OVERLAP
    };
    basis.transpose().iter_rows().map(overlap).collect()
}

fn pca_angle(Draws { pool, weights }: &Draws, basis: &Matrix, projection: &Projection) -> f64 {
    let points = projection.scale(pool.all.points.clone());
    let mass =
        pool.all.mass.iter().zip(&pool.owner).map(|(p, &l)| p * weights[l] / pool.sizes[l] as f64);
    let mut pooled = Cloud { points, mass: mass.collect() };
    pooled.center();
    pooled.points.scale_rows(|i| pooled.mass[i].sqrt());
    manifold::angle(basis, &principal(&pooled.points, basis.cols()).1)
}
