//! The last step of a map: what transport still moves in a few dimensions, once margins and
//! covariances agree.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::reduce::{kmeans, spacings};
use crate::data::{normalized, some_of};
use crate::numeric::random::shuffled_rows;
use crate::numeric::{dot, median, rng, with_simd};
use crate::transport::exact::Workspace;
use crate::transport::plan::add_barycentric;
use crate::{Cloud, Matrix, Observer, Result};

const MOST_ANCHORS: usize = 128;
/// An anchor stands for this many points of a typical cloud, and for at least the second number.
const POINTS_PER_ANCHOR: (usize, f64) = (8, 4.0);
/// A cloud needs this many points to have a shape. At most twice the second number are used.
const POINTS: (usize, usize) = (64, 1500);
/// A field is dropped if its mean square is under this many times its sampling variance.
const SIGNIFICANT: f64 = 2.5;

/// Moves that are known at anchors, and weighted by inverse distance elsewhere. Far from all the
/// anchors they average out, so a population that the fit never saw keeps its shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Field {
    /// Both have a row per axis and a column per anchor.
    anchors: Matrix,
    moves: Matrix,
    /// The squared distance within which weights level off.
    softness: f64,
}

impl Field {
    /// The move of each of some points.
    pub fn moves_at(&self, points: &Matrix) -> Matrix {
        let (mut moves, mut weights) = (points.clone(), vec![0.0; self.anchors.cols()]);
        with_simd(
            #[inline(always)]
            || {
                for point in moves.iter_rows_mut() {
                    weights.fill(1.0);
                    for (axis, x) in self.anchors.iter_rows().zip(&*point) {
                        let unit = self.softness.recip();
                        weights
                            .iter_mut()
                            .zip(axis)
                            .for_each(|(w, a)| *w += unit * (a - x) * (a - x));
                    }
                    weights.iter_mut().for_each(|w| *w = (*w * *w * *w * *w).recip());
                    let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                    for (x, axis) in point.iter_mut().zip(self.moves.iter_rows()) {
                        *x = dot(axis, &weights) / total;
                    }
                }
            },
        );
        moves
    }

    pub fn is_sound(&self, dim: usize) -> bool {
        let shape = |matrix: &Matrix| (matrix.rows(), matrix.cols());
        self.anchors.rows() == dim
            && shape(&self.moves) == shape(&self.anchors)
            && self.softness > 0.0
    }
}

/// The field of each cloud that needs one. Each is coupled to a few atoms of `guide`, which has
/// about the barycenter's shape, and an atom's points go to their mean over all the clouds.
pub(super) fn fit_fields(
    clouds: &[Cloud],
    weights: &[f64],
    guide: &Cloud,
    observer: &dyn Observer,
) -> Result<Vec<Option<Field>>> {
    let shaped = Vec::from_iter((0..clouds.len()).filter(|&l| clouds[l].len() >= POINTS.0));
    let mut fields = vec![None; clouds.len()];
    let Ok(weights) =
        normalized("weights", &Vec::from_iter(shaped.iter().map(|&l| weights[l])), shaped.len())
    else {
        return Ok(fields);
    };
    let typical = median(shaped.iter().map(|&l| clouds[l].len() as f64).collect()) as usize;
    let count = MOST_ANCHORS.min(typical / POINTS_PER_ANCHOR.0);
    let atoms = kmeans(&guide.points, &guide.mass, count, 5, &mut rng(0, 0), observer)?.atoms;
    let inertia = |moves: &Matrix| dot(&moves.squared_norms(), &atoms.mass);

    // Each atom's mean in each cloud, and its sampling variance, which two halves show.
    let origins = |&l: &usize| {
        let rows = some_of((0..clouds[l].len()).collect(), 2 * POINTS.1, &mut rng(0, l as u64));
        let rows = shuffled_rows(rows, &mut rng(1, l as u64));
        let half = |rows: &[usize]| {
            let (half, mut plan) = (clouds[l].select(rows), Workspace::new());
            plan.couple(&half, &atoms, observer)?;
            let mut means = Matrix::zeros(atoms.len(), atoms.dim());
            add_barycentric(&mut means, plan.plan(), &half.points, |j| atoms.mass[j].recip());
            Result::Ok(means)
        };
        let (mut mean, mut gap) = (half(&rows[..rows.len() / 2])?, half(&rows[rows.len() / 2..])?);
        gap.add_scaled(-1.0, &mean);
        mean.add_scaled(0.5, &gap);
        Ok((mean, inertia(&gap) / 4.0))
    };
    let each: Vec<(Matrix, f64)> = shaped.par_iter().map(origins).collect::<Result<_>>()?;
    let (mut goals, mut goal_noise) = (Matrix::zeros(atoms.len(), atoms.dim()), 0.0);
    for ((means, noise), &weight) in each.iter().zip(&weights) {
        goals.add_scaled(weight, means);
        goal_noise += weight * weight * noise;
    }
    for ((&l, (means, noise)), weight) in shaped.iter().zip(each).zip(weights) {
        let mut moves = goals.clone();
        moves.add_scaled(-1.0, &means);
        let noise = ((1.0 - 2.0 * weight) * noise + goal_noise) / inertia(&moves);
        // An anchor of one point would be a copy of it.
        let size = clouds[l].len().min(2 * POINTS.1) as f64;
        let kept = Vec::from_iter(
            (0..atoms.len()).filter(|&j| atoms.mass[j] * size >= POINTS_PER_ANCHOR.1),
        );
        let anchors = means.select_rows(&kept);
        if SIGNIFICANT * noise < 1.0 && kept.len() > 1 {
            moves.scale(1.0 - noise);
            let softness = 0.5 * median(spacings(&anchors)).powi(2);
            fields[l] = (softness > 0.0).then(|| Field {
                anchors: anchors.transpose(),
                moves: moves.select_rows(&kept).transpose(),
                softness,
            });
        }
    }
    Ok(fields)
}
