//! Reduces a small cloud by merging its atoms in pairs.

use crate::numeric::with_simd;
use crate::{Cloud, Matrix};

/// A key is a cost's bits with an index in place of the last few. Keys order as their costs do,
/// and the least of a row of integers is found a vector at a time.
const INDEX: u64 = (1 << 20) - 1;
const GONE: u64 = u64::MAX;

/// Merges the cheapest pair into its mean until at most `count` atoms remain. A pair costs
/// a_i·a_j·‖x_i − x_j‖²/(a_i + a_j), which is Ward's criterion. Masses must be positive.
///
/// Time and memory grow with the square of the number of points.
pub fn merge(Cloud { mut points, mut mass }: Cloud, count: usize) -> Cloud {
    if mass.len() <= count {
        return Cloud { points, mass };
    }
    let products = points.times_t(&points);
    let kept = with_simd(
        #[inline(always)]
        || merge_in_place(&mut points, &mut mass, products, count),
    );
    Cloud { points: points.select_rows(&kept), mass: kept.iter().map(|&i| mass[i]).collect() }
}

/// Returns the atoms that remain. `costs` come in as the points' products.
#[inline(always)]
fn merge_in_place(
    points: &mut Matrix,
    mass: &mut [f64],
    mut costs: Matrix,
    count: usize,
) -> Vec<usize> {
    let size = mass.len();
    let norms: Vec<f64> = (0..size).map(|i| costs[(i, i)]).collect();
    // Each atom's index, or GONE; and the key of its cheapest partner.
    let (mut tags, mut partner): (Vec<u64>, _) = ((0..size as u64).collect(), vec![GONE; size]);
    for (i, row) in costs.iter_rows_mut().enumerate() {
        let (own, a) = (norms[i], mass[i]);
        for ((cost, norm), b) in row.iter_mut().zip(&norms).zip(&*mass) {
            *cost = (own + norm - 2.0 * *cost) * (a * b / (a + b));
        }
        row[i] = f64::INFINITY;
        partner[i] = cheapest(row, &tags);
    }
    let (mut other, mut stale) = (vec![0.0; size], vec![0; size]);
    for _ in count..size {
        let i = (least(partner.iter().copied(), &tags) & INDEX) as usize;
        let j = (partner[i] & INDEX) as usize;
        let (a, b, paid) = (mass[i], mass[j], costs[(i, j)]);
        // The Lance-Williams update, which needs no coordinates.
        other.copy_from_slice(costs.row(j));
        for ((cost, other), c) in costs.row_mut(i).iter_mut().zip(&other).zip(&*mass) {
            *cost = ((a + c) * *cost + (b + c) * other - c * paid) / (a + b + c);
        }
        (tags[j], mass[i]) = (GONE, a + b);
        for axis in 0..points.cols() {
            points[(i, axis)] += b / (a + b) * (points[(j, axis)] - points[(i, axis)]);
        }
        // A merged atom is never cheaper than the cheaper of its parts, so other partners stand.
        let mut found = 0;
        for k in 0..size {
            costs[(k, i)] = costs[(i, k)];
            let chosen = (partner[k] & INDEX) as usize;
            stale[found] = k;
            found += usize::from((tags[k] != GONE) & ((chosen == i) | (chosen == j)));
        }
        for &k in &stale[..found] {
            partner[k] = cheapest(costs.row(k), &tags);
        }
    }
    (0..size).filter(|&i| tags[i] != GONE).collect()
}

#[inline(always)]
fn cheapest(costs: &[f64], tags: &[u64]) -> u64 {
    // Rounding can take a cost of zero below it.
    least(costs.iter().map(|cost| cost.abs().to_bits()), tags)
}

#[inline(always)]
fn least(keys: impl Iterator<Item = u64>, tags: &[u64]) -> u64 {
    let mut least = GONE;
    for (key, tag) in keys.zip(tags) {
        least = least.min((key & !INDEX) | tag);
    }
    least
}
