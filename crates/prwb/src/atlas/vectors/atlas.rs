//! The atlas: common units for the columns, and cells that divide the pooled points.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::neighborhoods::regions;
use super::pieces::Pieces;
use crate::data::reduce::group_means;
use crate::data::reduce::kmeans;
use crate::data::some_of;
use crate::error::{ensure, ensure_option};
use crate::exec::with_threads;
use crate::numeric::principal;
use crate::numeric::rng;
use crate::numeric::with_simd;
use crate::numeric::{dot, squared_distance};
use crate::{Cloud, Matrix, Measures, Observer, Result};

const MOST_CELLS: usize = 1024;
/// A cell is the mean of at least this many points, so a saved atlas holds none of them.
const FEWEST_MEMBERS: usize = 5;
/// The pool has about this many coordinates, within these numbers of points.
const COORDINATES: usize = 1 << 20;
const POINTS: (usize, usize) = (4096, 32_768);
/// The cells are seeded on this many points, and then take Lloyd's steps on the whole pool.
const SEEDING_POINTS: usize = 8192;
const ROUNDS: usize = 5;
/// This share at each end of a column has no say in its unit.
const TRIMMED: f64 = 0.005;
/// Only the quantiles see how far beyond this many units a point lies.
const REACH: f64 = 10.0;
/// With more columns than the first number, correlations are between the second number of
/// principal axes.
const CORRELATED: (usize, usize) = (48, 32);
/// This many points at a time meet the cells, so that their products stay in the cache.
pub(super) const BLOCK: usize = 64;

/// The settings of an [`Atlas`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct VectorOptions {
    /// The most cells into which the pooled points are divided.
    pub cells: usize,
    /// The seed of every random choice.
    pub seed: u64,
    /// `None` is every core.
    pub threads: Option<usize>,
}

impl Default for VectorOptions {
    fn default() -> Self {
        Self { cells: 256, seed: 0, threads: None }
    }
}

/// What clouds are described against. It holds means over many points, and no point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Atlas {
    /// The settings that it was fitted with.
    pub options: VectorOptions,
    /// Each column's origin and unit.
    pub(crate) units: Vec<(f64, f64)>,
    /// The cells' centres in those units, and their shares of the pool.
    pub(crate) cells: Cloud,
    /// The origin and unit of a point's distance from its cell's centre.
    pub(super) remoteness: (f64, f64),
    /// The principal axes, scaled to unit variance, if there are too many columns to correlate.
    pub(super) axes: Option<Matrix>,
    /// The cells of each region: first each cell alone, then ever broader neighbourhoods.
    pub(crate) regions: Vec<Vec<usize>>,
    /// The regions from this one on are broad enough to have a state.
    pub(super) first_broad: usize,
}

impl Atlas {
    /// Fits an atlas to a subsample of the measures, in which each counts about equally.
    pub fn fit(
        measures: &Measures<'_>,
        options: &VectorOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        with_threads(options.threads, || {
            let pieces = Pieces::whole(measures, options.seed, observer)?;
            Self::of_pieces(measures, &pieces, options, observer)
        })
    }

    pub(crate) fn of_pieces(
        measures: &Measures<'_>,
        pieces: &Pieces,
        options: &VectorOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        ensure_option!(
            (1..=MOST_CELLS).contains(&options.cells),
            "cells",
            "must be from 1 to {MOST_CELLS}, but is {}",
            options.cells
        );
        let budget = (COORDINATES / measures.dim()).clamp(POINTS.0, POINTS.1);
        let mut pool = Cloud::joined(&pieces.drawn(measures, budget, observer)?);
        let unit = |j| robust_unit(pool.points.column(j), &pool.mass);
        let units: Vec<(f64, f64)> = (0..pool.dim()).into_par_iter().map(unit).collect();
        into_units(&mut pool.points, &units);
        confine(&mut pool.points);

        let cells = cells(&pool, options, observer)?;
        let remoteness = robust_unit(locate(&cells.points, &pool.points).1, &pool.mass);
        let axes = (pool.dim() > CORRELATED.0).then(|| principal_axes(pool));
        let (regions, first_broad) = regions(&cells);
        let options = VectorOptions { threads: None, ..options.clone() };
        Ok(Self { options, units, cells, remoteness, axes, regions, first_broad })
    }

    /// The number of coordinates of the data's points.
    pub fn data_dim(&self) -> usize {
        self.units.len()
    }

    /// The number of columns or principal axes that have a spread and correlations.
    pub(super) fn correlated(&self) -> usize {
        self.axes.as_ref().map_or(self.data_dim(), Matrix::cols)
    }

    /// Points in the atlas's units, and the cell of each.
    pub(crate) fn place(&self, mut points: Matrix) -> (Matrix, Vec<usize>) {
        into_units(&mut points, &self.units);
        confine(&mut points);
        let cells = locate(&self.cells.points, &points).0;
        (points, cells)
    }

    pub(crate) fn check_dim(&self, dim: usize) -> Result<()> {
        let own = self.data_dim();
        ensure!(
            dim == own,
            "the clouds have dimension {dim}, but the model was fitted to dimension {own}"
        );
        Ok(())
    }

    /// Refuses an atlas whose parts do not fit together, as those of a damaged file may not.
    pub fn check(&self) -> Result<()> {
        let (dim, count) = (self.data_dim(), self.cells.len());
        self.cells.measure()?;
        let is_region = |cells: &Vec<usize>| !cells.is_empty() && cells.iter().all(|&c| c < count);
        ensure!(
            self.cells.dim() == dim
                && self.cells.mass.iter().all(|&mass| mass > 0.0)
                && self.units.iter().chain([&self.remoteness]).all(|unit| unit.1 > 0.0)
                && self.axes.iter().all(|axes| axes.rows() == dim && axes.cols() == CORRELATED.1)
                && self.regions.iter().all(is_region)
                && self.first_broad <= self.regions.len(),
            "the parts of its atlas do not fit together"
        );
        Ok(())
    }
}

/// The mean and the standard deviation of values whose extremes are pulled in.
fn robust_unit(values: Vec<f64>, mass: &[f64]) -> (f64, f64) {
    let (mut ordered, last) = (values.clone(), values.len() - 1);
    let cut = ((TRIMMED * last as f64).ceil() as usize).min(last / 2);
    let [low, high] =
        [cut, last - cut].map(|at| *ordered.select_nth_unstable_by(at, f64::total_cmp).1);
    // Offsets from one of the values keep a constant column exactly constant.
    let offset = |x: &f64| if low < high { x.clamp(low, high) - low } else { x - low };
    let offsets = Vec::from_iter(values.iter().map(offset));
    let mean = dot(&offsets, mass);
    let variance: f64 = offsets.iter().zip(mass).map(|(x, p)| p * (x - mean).powi(2)).sum();
    (low + mean, if variance > 0.0 { variance.sqrt() } else { 1.0 })
}

pub(super) fn into_units(points: &mut Matrix, units: &[(f64, f64)]) {
    for point in points.iter_rows_mut() {
        point.iter_mut().zip(units).for_each(|(x, (origin, unit))| *x = (*x - origin) / unit);
    }
}

pub(super) fn confine(points: &mut Matrix) {
    points.data_mut().iter_mut().for_each(|x| *x = x.clamp(-REACH, REACH));
}

/// k-means, in which a cell with too few members gives them up to its neighbours.
fn cells(pool: &Cloud, options: &VectorOptions, observer: &dyn Observer) -> Result<Cloud> {
    let rng = &mut rng(options.seed, u64::MAX);
    let few = pool.select(&some_of((0..pool.len()).collect(), SEEDING_POINTS, rng));
    let count = options.cells.min(pool.len() / (2 * FEWEST_MEMBERS)).max(1);
    let mut cells = kmeans(&few.points, &few.mass, count, 0, rng, observer)?.atoms;
    for _ in 0..ROUNDS {
        observer.check()?;
        let (owner, mut members) = (locate(&cells.points, &pool.points).0, vec![0; cells.len()]);
        owner.iter().for_each(|&cell| members[cell] += 1);
        let least = FEWEST_MEMBERS.min(pool.len());
        let kept = Vec::from_iter((0..cells.len()).filter(|&cell| members[cell] >= least));
        cells = group_means(&pool.points, &pool.mass, &owner, cells.len()).select(&kept);
    }
    Ok(cells)
}

/// Each point's nearest centre, and its distance from that.
pub(super) fn locate(centers: &Matrix, points: &Matrix) -> (Vec<usize>, Vec<f64>) {
    let squares = centers.squared_norms();
    let block = |start: usize| {
        let rows = Vec::from_iter(start..points.rows().min(start + BLOCK));
        let products = centers.times_t(&points.select_rows(&rows));
        let (mut owner, mut least) = ([0; BLOCK], [f64::INFINITY; BLOCK]);
        with_simd(
            #[inline(always)]
            || {
                for (cell, (products, square)) in products.iter_rows().zip(&squares).enumerate() {
                    for ((owner, least), product) in owner.iter_mut().zip(&mut least).zip(products)
                    {
                        let cost = square - 2.0 * product;
                        (*owner, *least) =
                            if cost < *least { (cell, cost) } else { (*owner, *least) };
                    }
                }
            },
        );
        let distance = |i, cell| squared_distance(points.row(i), centers.row(cell)).sqrt();
        rows.into_iter().zip(owner).map(move |(i, cell)| (cell, distance(i, cell)))
    };
    match points.rows() {
        ..=BLOCK => block(0).unzip(),
        count => (0..count).into_par_iter().step_by(BLOCK).flat_map_iter(block).unzip(),
    }
}

fn principal_axes(mut pool: Cloud) -> Matrix {
    pool.points.scale_rows(|i| pool.mass[i].sqrt());
    let (variances, axes) = principal(&pool.points, CORRELATED.1);
    // Axes that a few points do not fill must not be stretched without bound.
    Matrix::from_fn(axes.rows(), axes.cols(), |j, k| axes[(j, k)] / variances[k].max(0.1).sqrt())
}
