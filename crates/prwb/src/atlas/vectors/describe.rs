//! One pass over all the points of a cloud, which gives its vector.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::atlas::{Atlas, BLOCK, confine, into_units, locate};
use super::features::{SLICE_EDGES, SLICES};
use super::pieces::Pieces;
use crate::data::{Job, Part};
use crate::error::ensure_fits;
use crate::exec::{ordered_sum, with_threads};
use crate::numeric::axpy;
use crate::{Matrix, Measure, Measures, Observer, Result};

/// Quantiles come from this many bins to a unit, up to this many units from the origin. The two
/// outer bins take the rest. Each bin keeps its points' true sum, so far points count in full.
const BINS_PER_UNIT: usize = 24;
const BINNED_UNITS: usize = 8;
const BINS: usize = 2 * BINS_PER_UNIT * BINNED_UNITS;
/// States and covariances are shrunk toward the atlas's as if by this many points.
const PRIOR_POINTS: f64 = 10.0;
/// This is added to each variance before the covariance is inverted.
const RIDGE: f64 = 0.1;
/// A thread takes this many points at a time.
const CHUNK: usize = 16_384;

impl Atlas {
    /// A row for each measure, which depends on that measure alone. [`Self::features`] names the
    /// columns.
    pub fn vectors(
        &self,
        measures: &Measures<'_>,
        threads: Option<usize>,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        with_threads(threads, || {
            self.vectors_of(measures, &Pieces::whole(measures, 0, observer)?, observer)
        })
    }

    /// A row for each piece.
    pub(crate) fn vectors_of(
        &self,
        measures: &Measures<'_>,
        pieces: &Pieces,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        self.check_dim(measures.dim())?;
        let count = pieces.owners().len();
        ensure_fits("a table of clouds and features", count, 4 * self.width())?;
        let job = Describe { atlas: self.clone(), pieces: pieces.clone() };
        Matrix::new(count, self.width(), measures.run(&job, observer)?.concat())
    }

    fn vector(&self, sums: &Sums) -> Vec<f64> {
        let prior = PRIOR_POINTS * sums.squared_mass;
        let mean = sums.cell_sums.weighted_sum(&vec![1.0; self.cells.len()]);
        let mut vector = Vec::with_capacity(self.width());
        vector.extend(&mean);
        for (bins, mean) in sums.bins.chunks(BINS).zip(mean.iter().chain(&[0.0])) {
            vector.extend(slice_means(bins).map(|slice| slice - mean));
        }

        let precision = self.precision(&sums.products, mean, prior);
        let root = |a: usize| precision[(a, a)].sqrt();
        vector.extend((0..precision.rows()).map(|a| -precision[(a, a)].ln()));
        for b in 0..precision.rows() {
            vector.extend((0..b).map(|a| (-precision[(a, b)] / (root(a) * root(b))).atanh()));
        }

        let share =
            |cells: &Vec<usize>| cells.iter().map(|&cell| sums.cell_mass[cell]).sum::<f64>();
        // Near a share of one, the arcsine would turn rounding into a feature.
        let rounded = |share: f64| if share > 1.0 - 1e-12 { 1.0 } else { share };
        vector.extend(self.regions.iter().map(|cells| rounded(share(cells)).sqrt().asin()));
        for (region, cells) in self.regions.iter().enumerate().skip(self.first_broad) {
            let (mut state, share) = (vec![0.0; self.data_dim()], share(cells));
            sums.cell_sums.add_rows_to(&mut state, cells.iter().map(|&cell| (cell, 1.0)));
            axpy(&mut state, -share, &self.region_offsets(region));
            vector.extend(state.iter().map(|offset| offset / (share + prior)));
        }
        vector
    }

    /// The inverse of a cloud's covariance, once that is shrunk toward the identity.
    fn precision(&self, products: &Matrix, mean: Vec<f64>, prior: f64) -> Matrix {
        let mean = Matrix::from_fn(1, mean.len(), |_, j| mean[j]).onto(self.axes.as_ref());
        let mut covariance = products.clone();
        covariance.add_scaled(-1.0, &mean.t_times(&mean));
        covariance.map_eigenvalues(|variance| ((variance + prior) / (1.0 + prior) + RIDGE).recip())
    }
}

/// Sums over points in the atlas's units, each weighted by its mass.
struct Sums {
    /// The mass and the sum in each bin of each column, and then of remoteness.
    bins: Vec<[f64; 2]>,
    cell_mass: Vec<f64>,
    cell_sums: Matrix,
    /// Σ mass · x xᵀ, in the coordinates that are correlated.
    products: Matrix,
    /// One over the effective number of points.
    squared_mass: f64,
}

impl Sums {
    fn new(atlas: &Atlas) -> Self {
        let (dim, cells, axes) = (atlas.data_dim(), atlas.cells.len(), atlas.correlated());
        Self {
            bins: vec![[0.0; 2]; (dim + 1) * BINS],
            cell_mass: vec![0.0; cells],
            cell_sums: Matrix::zeros(cells, dim),
            products: Matrix::zeros(axes, axes),
            squared_mass: 0.0,
        }
    }

    fn add_points(&mut self, atlas: &Atlas, mut points: Matrix, mass: &[f64]) {
        into_units(&mut points, &atlas.units);
        for (point, &mass) in points.iter_rows().zip(mass) {
            self.bins.chunks_exact_mut(BINS).zip(point).for_each(|(bins, &x)| bin(bins, x, mass));
        }
        confine(&mut points);
        let (cells, distances) = locate(&atlas.cells.points, &points);
        let (remoteness, (origin, unit)) =
            (&mut self.bins[points.cols() * BINS..], atlas.remoteness);
        for (i, (&cell, &mass)) in cells.iter().zip(mass).enumerate() {
            bin(remoteness, (distances[i] - origin) / unit, mass);
            axpy(self.cell_sums.row_mut(cell), mass, points.row(i));
            self.cell_mass[cell] += mass;
            self.squared_mass += mass * mass;
        }
        let mut weighted = points.onto(atlas.axes.as_ref());
        weighted.scale_rows(|i| mass[i].sqrt());
        self.products.add_scaled(1.0, &weighted.t_times(&weighted));
    }

    fn add(&mut self, other: Self) {
        axpy(self.bins.as_flattened_mut(), 1.0, other.bins.as_flattened());
        axpy(&mut self.cell_mass, 1.0, &other.cell_mass);
        self.cell_sums.add_scaled(1.0, &other.cell_sums);
        self.products.add_scaled(1.0, &other.products);
        self.squared_mass += other.squared_mass;
    }
}

#[inline]
fn bin(bins: &mut [[f64; 2]], value: f64, mass: f64) {
    let place = (value + BINNED_UNITS as f64) * BINS_PER_UNIT as f64;
    let [held, sum] = &mut bins[(place as u32 as usize).min(BINS - 1)];
    (*held, *sum) = (*held + mass, *sum + mass * value);
}

/// The mean of the quantile function over each slice.
fn slice_means(bins: &[[f64; 2]]) -> [f64; SLICES] {
    let (mut means, mut slice, mut level) = ([0.0; SLICES], 0, 0.0);
    for &[mass, sum] in bins.iter().filter(|bin| bin[0] > 0.0) {
        let (value, end) = (sum / mass, level + mass);
        while slice + 1 < SLICES && end > SLICE_EDGES[slice + 1] {
            means[slice] += (SLICE_EDGES[slice + 1] - level) * value;
            slice += 1;
            level = SLICE_EDGES[slice];
        }
        means[slice] += (end - level) * value;
        level = end;
    }
    std::array::from_fn(|slice| means[slice] / (SLICE_EDGES[slice + 1] - SLICE_EDGES[slice]))
}

/// The vectors of the pieces, one after another.
#[derive(Serialize, Deserialize)]
pub(crate) struct Describe {
    atlas: Atlas,
    pieces: Pieces,
}

impl Describe {
    fn piece(
        &self,
        measure: &Measure<'_>,
        rows: &[usize],
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        let mass = |i: usize| if measure.is_uniform() { 1.0 } else { measure.mass_of(i..i + 1)[0] };
        let total: f64 = rows.iter().map(|&i| mass(i)).sum();
        let chunk = |index: usize| {
            let mut sums = Sums::new(&self.atlas);
            for rows in rows[index * CHUNK..rows.len().min((index + 1) * CHUNK)].chunks(BLOCK) {
                observer.check()?;
                let shares = Vec::from_iter(rows.iter().map(|&i| mass(i) / total));
                sums.add_points(&self.atlas, measure.select(rows.iter().copied()), &shares);
            }
            Ok(sums)
        };
        let sums = ordered_sum(0..rows.len().div_ceil(CHUNK), &chunk, &Sums::add)?;
        Ok(self.atlas.vector(&sums.expect("a piece has a point")))
    }
}

impl Job for Describe {
    type Output = Vec<f64>;
    const NAME: &'static str = "describe";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Vec<f64>> {
        let each = part.each(observer, |l, measure| {
            let pieces = self.pieces.rows(l, measure, usize::MAX);
            let vectors = pieces.par_iter().map(|rows| self.piece(measure, rows, observer));
            Ok(vectors.collect::<Result<Vec<_>>>()?.concat())
        })?;
        Ok(each.concat())
    }
}
