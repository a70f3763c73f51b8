//! The directions that the measures' means and covariances suggest.

use serde::{Deserialize, Serialize};

use super::lines::Lines;
use crate::data::{Group, Job, Part, covariance, normalized};
use crate::exec::{both, ordered_sum};
use crate::numeric::random::normal;
use crate::numeric::{Rng, leading_span};
use crate::{Matrix, Observer, Result, thresholds};

/// The operations to spend on matrix roots. Past them, only some of the measures are used.
const ROOT_BUDGET: f64 = 3e6;
/// A sketch has this many directions of high variance, and half as many of unequal variance.
const SKETCH_WIDTH: usize = 32;
const DIFFERENCE_ROUNDS: usize = 3;

/// Orthonormal columns, each set with its leading direction first.
pub(super) struct MomentAxes {
    /// The top eigenvectors of Cov(means) + Σ ω_l (Σ_l^½ − mean Σ^½)², which is about V for
    /// Gaussian clouds, and ignores variance that they share.
    pub differences: Matrix,
    /// Those of the covariance within the clouds, and its eigenvalues.
    pub widest: Matrix,
    pub variances: Vec<f64>,
}

impl MomentAxes {
    /// Up to `count` of each. `sample` stands in for the measures where a sketch needs their points.
    pub fn new(
        group: Group<'_>,
        sample: &Lines<'_>,
        count: usize,
        rng: &mut Rng,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (d, weights) = (group.measures.dim(), group.weights);
        let mut means = group.spread.means.clone();
        means.shift_rows(-1.0, &group.spread.center);
        means.scale_rows(|l| weights[l].sqrt());
        let is_wide = d > thresholds::SKETCH_DIM.max(5 * count);
        let sketch = is_wide.then(|| sketch(sample, &means, count, rng, observer)).transpose()?;
        let means = means.onto(sketch.as_ref());

        let size = means.cols();
        let stride = weights
            .len()
            .div_ceil((ROOT_BUDGET / (size as f64).powi(3)).clamp(16.0, 256.0) as usize);
        let some = weights.iter().enumerate().map(|(l, &w)| if l % stride == 0 { w } else { 0.0 });
        let weights = normalized("weights", &Vec::from_iter(some), weights.len())?;
        let (mut within, mut root) = (Matrix::zeros(size, size), Matrix::zeros(size, size));
        let job = Roots { weights, sketch };
        for sums in group.measures.run(&job, observer)?.into_iter().flatten() {
            within.add_scaled(1.0, &sums.0);
            root.add_scaled(1.0, &sums.1);
        }
        // A trace of the covariance orders the directions in which nothing differs.
        let mut differences = means.t_times(&means);
        differences.add_scaled(1.0 + 1e-7, &within);
        differences.add_scaled(-1.0, &root.times(&root));
        let leading = |matrix: &Matrix| {
            let (mut values, vectors) = matrix.eigen();
            values.truncate(count);
            (
                vectors
                    .leading_columns(values.len())
                    .transpose()
                    .out_of(job.sketch.as_ref())
                    .transpose(),
                values,
            )
        };
        let ((differences, _), (widest, variances)) =
            both(size.pow(3), || leading(&differences), || leading(&within));
        Ok(Self { differences, widest, variances })
    }
}

/// A basis for the leading directions of the means, of the clouds' covariance, and of the
/// differences between their covariances.
fn sketch(
    sample: &Lines<'_>,
    means: &Matrix,
    count: usize,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Matrix> {
    let (d, width) = (means.cols(), SKETCH_WIDTH.max(2 * count));
    let measures = Vec::from_iter(sample.clouds.iter().map(|cloud| (cloud, cloud.mean())));
    // Σ_l times some vectors, for each cloud.
    let products = |vectors: &(dyn Fn(usize) -> Matrix + Sync)| {
        sample.each(measures.len(), d, |l| {
            let ((cloud, mean), vectors) = (&measures[l], vectors(l));
            let mut places = cloud.points.times(&vectors);
            places.shift_rows(-1.0, &vectors.weighted_sum(mean));
            places.scale_rows(|i| cloud.mass[i]);
            cloud.points.t_times(&places)
        })
    };
    let mean_of = |terms: &[Matrix]| {
        let mut sum = Matrix::zeros(d, terms[0].cols());
        terms.iter().zip(sample.weights).for_each(|(term, &w)| sum.add_scaled(w, term));
        sum
    };
    let widest = leading_span((d, width), 2, rng, |span| {
        observer.check().map(|()| mean_of(&products(&|_| span.clone())).orthonormalized())
    })?;
    // Σ ω_l (Σ_l − Σ)² v = Σ ω_l Σ_l (Σ_l v − Σ v).
    let unequal = leading_span((d, width / 2), DIFFERENCE_ROUNDS, rng, |span| {
        observer.check()?;
        let mut each = products(&|_| span.clone());
        let common = mean_of(&each);
        each.iter_mut().for_each(|own| own.add_scaled(-1.0, &common));
        Ok(mean_of(&products(&|l| each[l].clone())).orthonormalized())
    })?;
    let probe = normal(d, means.rows().min(count + 8), rng);
    Ok(means.t_times(&means.times(&probe)).beside(&widest).beside(&unequal).orthonormalized())
}

/// Σ ω_l Σ_l and Σ ω_l Σ_l^½.
#[derive(Serialize, Deserialize)]
pub(crate) struct Roots {
    weights: Vec<f64>,
    sketch: Option<Matrix>,
}

impl Job for Roots {
    type Output = Option<(Matrix, Matrix)>;
    const NAME: &'static str = "roots";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output> {
        let weights = &self.weights[part.first..];
        let used: Vec<usize> = (0..part.measures.len()).filter(|&l| weights[l] > 0.0).collect();
        let term = |index: usize| {
            observer.check()?;
            let (measure, weight) = (&part.measures[used[index]], weights[used[index]]);
            let mut covariance = covariance(measure, self.sketch.as_ref());
            let root = covariance.map_eigenvalues(|variance| weight * variance.sqrt());
            covariance.scale(weight);
            Ok((covariance, root))
        };
        ordered_sum(0..used.len(), &term, &|sum, term| {
            sum.0.add_scaled(1.0, &term.0);
            sum.1.add_scaled(1.0, &term.1);
        })
    }
}
