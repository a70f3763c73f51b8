//! The means of groups of points.

use crate::data::measure::positive;
use crate::numeric::{axpy, squared_distance, with_simd};
use crate::{Cloud, Matrix};

/// Atoms that stand for a cloud.
pub struct Reduction {
    pub atoms: Cloud,
    /// The atom of each of the cloud's points.
    pub owner: Vec<usize>,
}

/// The mean and the mass of each of `count` groups. One with no mass stays at the origin.
pub fn group_means(points: &Matrix, mass: &[f64], owner: &[usize], count: usize) -> Cloud {
    let (mut sums, mut totals) = (Matrix::zeros(count, points.cols()), vec![0.0; count]);
    with_simd(
        #[inline(always)]
        || {
            for ((point, &mass), &owner) in points.iter_rows().zip(mass).zip(owner) {
                axpy(sums.row_mut(owner), mass, point);
                totals[owner] += mass;
            }
        },
    );
    sums.scale_rows(|j| if totals[j] > 0.0 { totals[j].recip() } else { 0.0 });
    Cloud { points: sums, mass: totals }
}

impl Reduction {
    /// The [`group_means`] that have mass.
    pub fn new(points: &Matrix, mass: &[f64], owner: &[usize], count: usize) -> Self {
        let all = group_means(points, mass, owner, count);
        let kept = positive(&all.mass);
        let atoms = all.points.select_rows(&kept);
        // Only a point with no mass can have lost its owner.
        let renumber =
            |(point, owner)| kept.binary_search(owner).unwrap_or_else(|_| closest(&atoms, point));
        let owner = points.iter_rows().zip(owner).map(renumber).collect();
        Self {
            atoms: Cloud { points: atoms, mass: kept.iter().map(|&j| all.mass[j]).collect() },
            owner,
        }
    }
}

/// The row of `atoms` that is closest to `point`.
pub fn closest(atoms: &Matrix, point: &[f64]) -> usize {
    let costs = atoms.iter_rows().map(|atom| squared_distance(point, atom));
    costs.zip(0..).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, j)| j)
}

/// The distance from each atom to the nearest that is elsewhere, or zero if none is.
pub fn spacings(atoms: &Matrix) -> Vec<f64> {
    let nearest = |atom: &[f64]| {
        let squares = atoms.iter_rows().map(|other| squared_distance(atom, other));
        squares.filter(|&square| square > 0.0).reduce(f64::min).map_or(0.0, f64::sqrt)
    };
    atoms.iter_rows().map(nearest).collect()
}
