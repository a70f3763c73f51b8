//! The barycenter as a distribution, kept as summaries from which no point can be read.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::fit::{Detail, MapProblem};
use super::gaussian::Gaussian;
use super::map::Maps;
use super::quantiles::{Quantiles, levels};
use crate::data::reduce::kmeans;
use crate::data::{Spread, equal, normalized};
use crate::error::{ensure, ensure_fits, ensure_option};
use crate::exec::with_threads;
use crate::numeric::random::{locate, positions, shuffled_rows};
use crate::numeric::{Rng, rng};
use crate::{Cloud, Matrix, Observer, Result};

const LEVELS: usize = 257;
/// The factors of wide data's covariance, overall and in each component.
const FACTORS: (usize, usize) = (128, 16);
/// The mixture has up to this many components, and this many numbers. It is fitted to this many points.
const MOST_COMPONENTS: usize = 96;
const MOST_NUMBERS: usize = 100_000;
const MIXTURE_POINTS: usize = 20_000;
/// A component has this many points, and this many more for each factor. One of under a third of
/// that is dropped, since it would show too much of them.
const COMPONENT_POINTS: (usize, usize) = (30, 6);
/// Margins are imposed on at least this many draws.
const FEWEST_DRAWS: usize = 2048;

/// The barycenter as a distribution, in the data's units: the mixture of the mapped measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    overall: Gaussian,
    pub(crate) margins: Vec<Quantiles>,
    /// A mixture that gives the dependence between the columns.
    shares: Vec<f64>,
    components: Vec<Gaussian>,
}

impl Distribution {
    /// Summarises the `pool` of the mapped measures, whose mean is known to be `mean`.
    pub(crate) fn fit(
        pool: &Cloud,
        mean: &[f64],
        detail: Detail,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (d, rng, is_rough) = (pool.dim(), &mut rng(0, 0), detail == Detail::Rough);
        let levels = &levels(if is_rough { LEVELS / 2 } else { LEVELS });
        let few = pool.drawn(if is_rough { MIXTURE_POINTS / 8 } else { MIXTURE_POINTS }, rng);
        let source = if is_rough { &few } else { pool };
        let margin = |j: usize| {
            observer.check().map(|()| Quantiles::of(&source.points.column(j), &source.mass, levels))
        };
        let margins = (0..d).into_par_iter().map(margin).collect::<Result<Vec<_>>>()?;
        let overall = Gaussian::fit(pool, if is_rough { FACTORS.1 } else { FACTORS.0 });

        let rank = Gaussian::rank(d, FACTORS.1);
        let points = COMPONENT_POINTS.0 + COMPONENT_POINTS.1 * rank;
        let count = (few.len() / points)
            .min(MOST_NUMBERS / (rank * d))
            .min(MOST_COMPONENTS / if is_rough { 4 } else { 1 });
        let (mut shares, mut components) = (Vec::new(), Vec::new());
        if count > 1 {
            let widths = Vec::from_iter(
                margins.iter().map(|margin| (margin.at(0.98) - margin.at(0.02)).max(1e-100)),
            );
            let fences = Vec::from_iter(margins.iter().map(Quantiles::fences));
            let standard = Matrix::from_fn(few.len(), d, |i, j| {
                (few.points[(i, j)].min(fences[j][1]).max(fences[j][0]) - fences[j][0]) / widths[j]
            });
            let cells =
                kmeans(&standard, &few.mass, count, if is_rough { 2 } else { 8 }, rng, observer)?;
            let mut members = vec![Vec::new(); cells.atoms.len()];
            cells.owner.iter().enumerate().for_each(|(i, &cell)| members[cell].push(i));
            // Draws repeat a heavy point, so it is the different points that are counted.
            let is_large = |rows: &[usize]| {
                rows.chunk_by(|&a, &b| few.points.row(a) == few.points.row(b)).count() >= points / 3
            };
            let kept =
                members.into_par_iter().zip(cells.atoms.mass).filter(|(rows, _)| is_large(rows));
            (shares, components) = kept
                .map(|(rows, share)| (share, Gaussian::fit(&few.select(&rows), FACTORS.1)))
                .unzip();
        }
        if components.is_empty() {
            (shares, components) = (vec![1.0], vec![overall.clone()]);
        }
        let shares = normalized("shares", &shares, shares.len())?;
        Ok(Self { overall: Gaussian { mean: mean.into(), ..overall }, margins, shares, components })
    }

    /// The mean of each column.
    pub fn mean(&self) -> &[f64] {
        &self.overall.mean
    }

    /// The standard deviation of each column.
    pub fn deviations(&self) -> Vec<f64> {
        self.overall.deviations()
    }

    /// The covariance. Past 256 columns, its correlations are those of their 128 leading axes.
    pub fn covariance(&self) -> Result<Matrix> {
        ensure_fits("a covariance matrix", self.margins.len(), self.margins.len())?;
        Ok(self.overall.covariance())
    }

    /// A row for each of `levels`, with each column's quantile.
    pub fn quantiles(&self, levels: &[f64]) -> Result<Matrix> {
        ensure_option!(
            levels.iter().all(|level| (0.0..=1.0).contains(level)),
            "levels",
            "must be from 0 to 1"
        );
        Ok(Matrix::from_fn(levels.len(), self.margins.len(), |k, j| self.margins[j].at(levels[k])))
    }

    /// `count` new points. Each column's values are spread evenly over its quantiles.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Matrix> {
        ensure!(count > 0, "a sample must have at least 1 point");
        ensure_fits("a sample", count, 3 * self.margins.len())?;
        let (drawn, rng) = (count.max(FEWEST_DRAWS), &mut rng(seed, 0));
        let mut columns = self.draw(drawn, rng).transpose();
        let mass = &equal(drawn);
        let each = columns.data_mut().par_chunks_mut(drawn).zip(&self.margins);
        with_threads(None, || {
            each.for_each(|(values, margin)| margin.impose(values, mass, 1));
            Result::Ok(())
        })?;
        Ok(columns.transpose().select_rows(&shuffled_rows((0..drawn).collect(), rng)[..count]))
    }

    /// Draws from the mixture, one component after another.
    pub(crate) fn draw(&self, count: usize, rng: &mut Rng) -> Matrix {
        let mut counts = vec![0; self.shares.len()];
        locate(&self.shares, &positions(count, rng))
            .for_each(|(component, _)| counts[component] += 1);
        let each =
            self.components.iter().zip(counts).map(|(component, count)| component.draw(count, rng));
        Matrix::stack(self.margins.len(), &Vec::from_iter(each))
    }

    /// Refuses summaries that do not fit together, as those of a damaged file may not.
    pub(crate) fn check(&self, d: usize) -> Result<()> {
        normalized("shares", &self.shares, self.components.len())?;
        ensure!(
            self.margins.len() == d
                && self.margins.iter().all(|margin| margin.0.len() > 1)
                && self.components.iter().chain([&self.overall]).all(|one| one.is_sound(d)),
            "its distribution does not fit its support"
        );
        Ok(())
    }
}

impl MapProblem<'_> {
    /// The maps in full, and the distribution that they lead to.
    pub(crate) fn with_distribution(&self) -> Result<(Maps, Distribution)> {
        with_threads(None, || {
            let (maps, pool) = self.fit(Detail::Full)?;
            let mean = Spread::of(self.measures, self.weights, self.observer)?.center;
            Ok((maps, Distribution::fit(&pool, &mean, Detail::Full, self.observer)?))
        })
    }
}
