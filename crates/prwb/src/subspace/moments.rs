//! Bases to start from.

use serde::{Deserialize, Serialize};

use crate::data::{Group, Job, Part, covariance};
use crate::exec::ordered_sum;
use crate::numeric::{Rng, leading_span, random};
use crate::{Matrix, Observer, Result};

/// Past this dimension, covariances are taken in a sketch of the data.
const SKETCH_FROM: usize = 160;
const SKETCH_DIM: usize = 48;
/// The operations to spend on matrix roots. Past them, only some of the measures are used.
const ROOT_BUDGET: f64 = 3e6;
/// The first start is in doubt unless its last eigenvalue is this many times the next.
const CLEAR_GAP: f64 = 2.0;

/// `count` bases of `dim` columns, best guess first, or as many as seem worthwhile.
///
/// The first spans the top eigenvectors of Cov(means) + Σ ω_l (Σ_l^½ − mean Σ^½)², which is about
/// V for Gaussian clouds, and ignores variance that they share. The second is the pooled PCA.
/// The rest are random, weighted toward the first. The `groups` count equally.
pub fn moment_bases(
    groups: &[Group<'_>],
    dim: usize,
    count: Option<usize>,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Vec<Matrix>> {
    let (d, share) = (groups[0].measures.dim(), 1.0 / groups.len() as f64);
    let mut means = Matrix::stack(d, groups.iter().map(|group| &group.spread.means));
    let weights: Vec<f64> = groups.iter().flat_map(|g| g.weights).map(|w| w * share).collect();
    groups.iter().for_each(|group| means.shift_rows(-share, &group.spread.center));
    means.scale_rows(|l| weights[l].sqrt());

    let sketch = (d > SKETCH_FROM.max(3 * dim))
        .then(|| sketch(groups, &means, dim, rng, observer))
        .transpose()?;
    let means = means.onto(sketch.as_ref());
    let size = means.cols();
    let (mut within, mut root) = (Matrix::zeros(size, size), Matrix::zeros(size, size));
    for group in groups {
        let stride = group
            .weights
            .len()
            .div_ceil((ROOT_BUDGET / (size as f64).powi(3)).clamp(16.0, 256.0) as usize);
        let mut weights: Vec<f64> = group
            .weights
            .iter()
            .enumerate()
            .map(|(l, &w)| if l % stride == 0 { w } else { 0.0 })
            .collect();
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight *= share / total);
        for sums in group
            .measures
            .run(&Roots { weights, sketch: sketch.clone() }, observer)?
            .into_iter()
            .flatten()
        {
            within.add_scaled(1.0, &sums.0);
            root.add_scaled(1.0, &sums.1);
        }
    }
    let mut pooled = means.t_times(&means);
    pooled.add_scaled(1.0, &within);
    // A trace of the pooled covariance orders the directions in which nothing differs.
    let mut differences = root.times(&root);
    differences.scale(-1.0);
    differences.add_scaled(1.0 + 1e-7, &pooled);

    let (values, vectors) = differences.eigen();
    let clear = values.get(dim).is_none_or(|next| values[dim - 1] >= CLEAR_GAP * next);
    let start = |index: usize| {
        let inside = match index {
            0 => vectors.leading_columns(dim),
            1 => pooled.eigen().1.leading_columns(dim),
            _ => {
                let mut mix = random::normal(size, dim, rng);
                mix.scale_rows(|axis| (values[axis] / values[0].max(f64::MIN_POSITIVE)).max(1e-9));
                vectors.times(&mix).orthonormalized()
            }
        };
        if let Some(sketch) = &sketch { sketch.times(&inside) } else { inside }
    };
    Ok((0..count.unwrap_or(if clear { 1 } else { 2 })).map(start).collect())
}

/// An orthonormal basis for the leading directions of the means and of the clouds' covariance.
fn sketch(
    groups: &[Group<'_>],
    means: &Matrix,
    dim: usize,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Matrix> {
    let (d, width) = (means.cols(), SKETCH_DIM.max(2 * dim));
    let range = leading_span((d, width), 2, rng, |range| {
        let mut product = Matrix::zeros(d, width);
        for group in groups {
            product.add_scaled(1.0, &group.scatter(range, observer)?);
        }
        Ok(product.orthonormalized())
    })?;
    let probe = random::normal(d, means.rows().min(dim + 16).min(d - width), rng);
    Ok(means.t_times(&means.times(&probe)).beside(&range).orthonormalized())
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
