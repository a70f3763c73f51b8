//! The shared subspace: the principal directions of the transport between the clusters.
//!
//! That transport is a shift of the means, plus a change of shape. The first part is known in the
//! full space, and follows the labels. The second is known only where the start looked for it.
//! Lifting it to the full space would be a regression, which leans toward mere variance.

use super::directions::Pooled;
use super::linearized::Linearized;
use super::partition::Partition;
use crate::numeric::principal;
use crate::{Dim, Matrix};

/// What the start learnt, from which any partition's subspace follows.
#[derive(Clone)]
pub(super) struct SubspaceEstimator {
    /// Where shapes were compared, and the displacements between the clusters' shapes there.
    shapes: Option<(Matrix, Matrix)>,
    /// The least variance of a real direction, and of a real shift of the means outside `shapes`.
    chance: f64,
    chance_outside: f64,
    /// Faint rows along the data's own spread. They fill a `dim` that the clusters do not.
    filler: Matrix,
}

impl SubspaceEstimator {
    /// The estimator and the first basis, from a partition of a sample with these centred `means`.
    pub fn learn(
        means: &Matrix,
        shapes: Option<&Linearized>,
        partition: &Partition,
        pooled: &Pooled,
        dim: Dim,
    ) -> (Matrix, Self) {
        let of = |rows| Partition::new(rows, partition.labels.clone(), partition.shares.len());
        let chance = |rows: &Matrix| partition.chance(rows);
        let filler = match dim {
            Dim::Exactly(dim) => filler(means, pooled, dim),
            _ => Matrix::zeros(0, means.cols()),
        };
        let mut estimator =
            Self { shapes: None, chance: chance(means), chance_outside: 0.0, filler };
        if let Some(Linearized { basis, places, .. }) = shapes {
            let (flat, width) = (of(places).shifts().into_data(), basis.cols());
            let moves = Matrix::from_fn(flat.len() / width, width, |i, j| flat[i * width + j]);
            estimator.shapes = Some((basis.clone(), moves));
            estimator.chance_outside = estimator.chance - chance(&means.times(basis));
            estimator.chance += chance(places);
        }
        (estimator.basis(&of(means).shifts(), dim), estimator)
    }

    /// `shifts` has a row per cluster: its mean less everyone's, times the root of its share.
    pub fn basis(&self, shifts: &Matrix, dim: Dim) -> Matrix {
        let rows = match &self.shapes {
            None => shifts.clone(),
            Some((basis, moves)) => {
                // Noise in the means would tilt the shapes' subspace, so it is all but removed.
                let mut kept = shifts.times(basis).times_t(basis);
                let mut outside = shifts.clone();
                outside.add_scaled(-1.0, &kept);
                let gain = |variance: f64| if variance > self.chance_outside { 1.0 } else { 1e-3 };
                kept.add_scaled(
                    1.0,
                    &outside.times_t(&outside).map_eigenvalues(gain).times(&outside),
                );
                let root = moves.t_times(moves).map_eigenvalues(f64::sqrt);
                Matrix::stack(shifts.cols(), [&kept, &root.times_t(basis)])
            }
        };
        if let Dim::Exactly(dim) = dim {
            return principal(&Matrix::stack(rows.cols(), [&rows, &self.filler]), dim).1;
        }
        let (variances, axes) = principal(&rows, rows.rows().min(rows.cols()));
        let least = self.chance.max(1e-14 * variances[0]);
        axes.leading_columns(variances.iter().filter(|&&v| v > least).count().max(1))
    }
}

/// The `dim` principal axes of the means and of the clouds' spread, too short to outweigh a shift.
fn filler(means: &Matrix, pooled: &Pooled, dim: usize) -> Matrix {
    let (variances, axes) = principal(means, dim);
    let mut between = axes.transpose();
    between.scale_rows(|k| 1e-4 * (variances[k].max(0.0) / means.rows() as f64).sqrt());
    let mut within = pooled.axes.leading_columns(dim.min(pooled.variances.len())).transpose();
    within.scale_rows(|k| 1e-5 * pooled.variances[k].sqrt());
    Matrix::stack(means.cols(), [&between, &within])
}
