//! Means, variances and covariances of many measures.

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::measures::{Job, Part};
use crate::error::ensure_fits;
use crate::exec::ordered_sum;
use crate::{Matrix, Measure, Measures, Observer, Options, Result, Scaling, thresholds};

/// Within-cloud variances are raised to this share of the pooled variance before whitening, so
/// that a direction in which only the means differ is not stretched without bound.
pub(super) const WHITENING_FLOOR: f64 = 1e-6;

/// The first moments of the measures, and the variance of each column.
#[derive(Clone, Debug)]
pub struct Spread {
    /// A row per measure.
    pub means: Matrix,
    /// Each column's standard deviation, with a row per measure.
    pub deviations: Matrix,
    /// The weighted mean of the means.
    pub center: Vec<f64>,
    /// Each column's variance within the clouds, averaged over them.
    pub within: Vec<f64>,
    /// Each column's variance about `center`.
    pub pooled: Vec<f64>,
}

impl Spread {
    /// `weights` sum to one.
    pub fn of(measures: &Measures<'_>, weights: &[f64], observer: &dyn Observer) -> Result<Self> {
        Self::from_moments(&measures.run(&Variances, observer)?.concat(), weights)
    }

    /// From each measure's mean and variances.
    pub fn from_moments(each: &[(Vec<f64>, Vec<f64>)], weights: &[f64]) -> Result<Self> {
        let dim = each[0].0.len();
        let means = Matrix::from_fn(each.len(), dim, |l, a| each[l].0[a]);
        let center = Measure::borrowed(&means)?.with_mass(weights)?.mean();
        let (mut within, mut pooled) = (vec![0.0; dim], vec![0.0; dim]);
        for ((mean, variance), &weight) in each.iter().zip(weights) {
            for a in 0..dim {
                within[a] += weight * variance[a];
                pooled[a] += weight * (variance[a] + (mean[a] - center[a]).powi(2));
            }
        }
        let deviations = Matrix::from_fn(each.len(), dim, |l, a| each[l].1[a].sqrt());
        Ok(Self { means, deviations, center, within, pooled })
    }
}

/// Each measure's mean and column variances.
#[derive(Serialize, Deserialize)]
pub(crate) struct Variances;

impl Job for Variances {
    type Output = Vec<(Vec<f64>, Vec<f64>)>;
    const NAME: &'static str = "variances";

    fn run(&self, part: &Part<'_>, _: &dyn Observer) -> Result<Self::Output> {
        let one = |measure: &Measure<'_>| {
            let mean = measure.mean();
            let variance = measure.average(&measure.mass(), &mean, |offset| offset * offset);
            (mean, variance)
        };
        Ok(part.measures.par_iter().map(one).collect())
    }
}

/// The covariance of one measure, or of its projection on `basis`.
pub fn covariance(measure: &Measure<'_>, basis: Option<&Matrix>) -> Matrix {
    let mean = measure.mean();
    let size = basis.map_or(measure.dim(), Matrix::cols);
    let mut sum = Matrix::zeros(size, size);
    for rows in measure.block_ranges(0..measure.len()) {
        let mut block = measure.select_from(&mean, rows.clone()).onto(basis);
        let mass = measure.mass_of(rows);
        block.scale_rows(|i| mass[i].sqrt());
        sum.add_scaled(1.0, &block.t_times(&block));
    }
    sum
}

/// The weighted mean of the measures' covariances, after projecting on `basis` if there is one.
pub fn within_covariance(
    measures: &Measures<'_>,
    weights: &[f64],
    basis: Option<&Matrix>,
    observer: &dyn Observer,
) -> Result<Matrix> {
    let size = basis.map_or(measures.dim(), Matrix::cols);
    ensure_fits("a covariance matrix", size, size)?;
    let job = Covariance { weights: weights.to_vec(), basis: basis.cloned(), size };
    let mut sum = Matrix::zeros(size, size);
    measures.run(&job, observer)?.iter().for_each(|part| sum.add_scaled(1.0, part));
    Ok(sum)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Covariance {
    weights: Vec<f64>,
    basis: Option<Matrix>,
    size: usize,
}

impl Job for Covariance {
    type Output = Matrix;
    const NAME: &'static str = "covariance";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Matrix> {
        let term = |l: usize| {
            observer.check()?;
            let mut term = covariance(&part.measures[l], self.basis.as_ref());
            term.scale(self.weights[part.first + l]);
            Ok(term)
        };
        let sum = ordered_sum(0..part.measures.len(), &term, &|a, b| a.add_scaled(1.0, &b))?;
        Ok(sum.unwrap_or_else(|| Matrix::zeros(self.size, self.size)))
    }
}

/// Measures with their weights and first moments.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub measures: &'a Measures<'a>,
    pub weights: &'a [f64],
    pub spread: &'a Spread,
}

impl Group<'_> {
    /// The cost that each column would have between Gaussians.
    pub fn column_differences(&self) -> Vec<f64> {
        let usual = self.spread.deviations.weighted_sum(self.weights);
        self.spread.pooled.iter().zip(usual).map(|(pooled, usual)| pooled - usual * usual).collect()
    }
}

impl Group<'_> {
    /// The pooled within-cloud covariance times `vectors`, without forming it.
    pub fn scatter(&self, vectors: &Matrix, observer: &dyn Observer) -> Result<Matrix> {
        let job = Scatter {
            weights: self.weights.into(),
            means: Cow::Borrowed(&self.spread.means),
            vectors: Cow::Borrowed(vectors),
        };
        let mut product = Matrix::zeros(vectors.rows(), vectors.cols());
        self.measures
            .run(&job, observer)?
            .iter()
            .flatten()
            .for_each(|sum| product.add_scaled(1.0, sum));
        Ok(product)
    }
}

/// Σ, the within-cloud covariances of some groups added up, as something to multiply by.
pub struct Within<'a> {
    groups: &'a [Group<'a>],
    matrix: OnceLock<Matrix>,
}

impl<'a> Within<'a> {
    pub fn new(groups: &'a [Group<'a>]) -> Self {
        Self { groups, matrix: OnceLock::new() }
    }

    pub fn times(&self, vectors: &Matrix, observer: &dyn Observer) -> Result<Matrix> {
        if let Some(matrix) = self.matrix.get() {
            return Ok(matrix.times(vectors));
        }
        let d = vectors.rows();
        let formed = d <= thresholds::COVARIANCE_MATRIX_DIM;
        let mut sum = Matrix::zeros(d, if formed { d } else { vectors.cols() });
        for group in self.groups {
            let term = if formed {
                within_covariance(group.measures, group.weights, None, observer)
            } else {
                group.scatter(vectors, observer)
            };
            sum.add_scaled(1.0, &term?);
        }
        Ok(if formed { self.matrix.get_or_init(|| sum).times(vectors) } else { sum })
    }
}

/// Σ ω_l Σ_l · vectors.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scatter<'a> {
    weights: Cow<'a, [f64]>,
    means: Cow<'a, Matrix>,
    vectors: Cow<'a, Matrix>,
}

impl Job for Scatter<'_> {
    type Output = Option<Matrix>;
    const NAME: &'static str = "scatter";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output> {
        let term = |l: usize| {
            observer.check()?;
            let measure = &part.measures[l];
            let (mean, mass) = (self.means.row(part.first + l), measure.mass());
            let mut projected = measure.project(mean, Some(&self.vectors));
            projected.scale_rows(|i| self.weights[part.first + l] * mass[i]);
            Ok(measure.pull_back(mean, &projected))
        };
        ordered_sum(0..part.measures.len(), &term, &|sum, term| sum.add_scaled(1.0, &term))
    }
}

#[doc(hidden)]
impl Scaling {
    /// Fits the map, or returns `None` if neither step is asked for. `weights` sum to one.
    ///
    /// `standardize` gives each column a pooled variance of one. `whiten` goes on to make the
    /// pooled within-cloud covariance the identity.
    pub fn fit(
        measures: &Measures<'_>,
        weights: &[f64],
        standardize: bool,
        whiten: bool,
        observer: &dyn Observer,
    ) -> Result<Option<Self>> {
        if !standardize && !whiten {
            return Ok(None);
        }
        let spread = Spread::of(measures, weights, observer)?;
        let deviation = |&variance: &f64| if variance > 0.0 { variance.sqrt() } else { 1.0 };
        let scale: Vec<f64> = spread.pooled.iter().map(deviation).collect();
        let whitening = if whiten {
            let within = within_covariance(measures, weights, None, observer)?;
            let size = scale.len();
            let within = Matrix::from_fn(size, size, |i, j| within[(i, j)] / (scale[i] * scale[j]));
            let power = |power| within.map_eigenvalues(|x| x.max(WHITENING_FLOOR).powf(power));
            Some((power(-0.5), power(0.5)).into())
        } else {
            None
        };
        Ok(Some(Self { center: spread.center.into(), scale: scale.into(), whitening }))
    }

    /// The map that `options` ask for. Junk must not set the scale, so with `trim` it is fitted to
    /// the cores, which are found in standardised units.
    pub(crate) fn for_options(
        measures: &Measures<'_>,
        weights: &[f64],
        &Options { standardize, whiten, trim, .. }: &Options,
        observer: &dyn Observer,
    ) -> Result<Option<Self>> {
        if trim == 0.0 {
            return Self::fit(measures, weights, standardize, whiten, observer);
        }
        let Some(rough) = Self::fit(measures, weights, standardize || whiten, false, observer)?
        else {
            return Ok(None);
        };
        let scaled = measures.scaled(Some(&rough));
        let fine = Self::fit(&scaled.core(trim), weights, true, whiten, observer)?;
        Ok(fine.map(|fine| Self {
            center: (0..measures.dim())
                .map(|a| rough.center[a] + rough.scale[a] * fine.center[a])
                .collect(),
            scale: rough.scale.iter().zip(&*fine.scale).map(|(a, b)| a * b).collect(),
            ..fine
        }))
    }
}

/// `count` equal weights.
pub fn equal(count: usize) -> Vec<f64> {
    vec![1.0 / count as f64; count]
}
