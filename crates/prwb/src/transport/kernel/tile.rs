//! The inner loops of the dense kernel, on a tile of eight rows by all the columns.
//!
//! Columns are cut into vectors. A tile is stored as \[vector\]\[row\]\[lane\], and values per column
//! as \[vector\]\[axis\]\[lane\], so that every loop reads memory in order.

#![allow(clippy::needless_range_loop)] // Fixed index loops unroll into registers.

use fearless_simd::prelude::*;

use crate::numeric::simd::{Real, Vector, exp2, ln};

/// Eight independent sums keep two multiply-add units busy.
pub const ROWS: usize = 8;
pub const AXES: usize = 3;

#[inline(always)]
fn load<T: Real, S: Simd>(simd: S, values: &[T], index: usize) -> Vector<T, S> {
    let lanes = Vector::<T, S>::LEN;
    Vector::<T, S>::from_slice(simd, &values[index * lanes..][..lanes])
}

#[inline(always)]
fn store<T: Real, S: Simd>(vector: Vector<T, S>, values: &mut [T], index: usize) {
    let lanes = Vector::<T, S>::LEN;
    vector.store_slice(&mut values[index * lanes..][..lanes]);
}

#[inline(always)]
fn totals<T: Real, S: Simd>(sums: [Vector<T, S>; ROWS]) -> [T; ROWS] {
    let mut totals = [T::default(); ROWS];
    for r in 0..ROWS {
        totals[r] = sums[r].reduce_sum();
    }
    totals
}

/// Fills the tile with offset_j + row_i · column_j, and returns the largest of each row.
#[inline(always)]
pub fn exponents<T: Real, S: Simd>(
    simd: S,
    tile: &mut [T],
    rows: &[[T; ROWS]],
    columns: &[T],
    offsets: &[T],
) -> [T; ROWS] {
    let lanes = Vector::<T, S>::LEN;
    let mut largest = [Vector::<T, S>::splat(simd, T::of(f64::NEG_INFINITY)); ROWS];
    let columns = columns.chunks_exact(rows.len() * lanes).zip(offsets.chunks_exact(lanes));
    for (entries, (axes, offset)) in tile.chunks_exact_mut(ROWS * lanes).zip(columns) {
        let mut sums = [load(simd, offset, 0); ROWS];
        for (axis, row) in axes.chunks_exact(lanes).zip(rows) {
            let axis = load(simd, axis, 0);
            for r in 0..ROWS {
                sums[r] = axis.mul_add(Vector::<T, S>::splat(simd, row[r]), sums[r]);
            }
        }
        for r in 0..ROWS {
            largest[r] = largest[r].max(sums[r]);
            store::<T, S>(sums[r], entries, r);
        }
    }
    let mut peaks = [T::default(); ROWS];
    for r in 0..ROWS {
        peaks[r] = largest[r].reduce_max();
    }
    peaks
}

/// Replaces each entry by 2^(entry − its row's peak), and returns the row sums.
#[inline(always)]
pub fn exponentiate<T: Real, S: Simd>(simd: S, tile: &mut [T], peaks: &[T; ROWS]) -> [T; ROWS] {
    let mut sums = [Vector::<T, S>::splat(simd, T::default()); ROWS];
    for entries in tile.chunks_exact_mut(ROWS * Vector::<T, S>::LEN) {
        for r in 0..ROWS {
            let entry = exp2::<T, S>(simd, load(simd, entries, r) - peaks[r]);
            sums[r] += entry;
            store::<T, S>(entry, entries, r);
        }
    }
    totals::<T, S>(sums)
}

/// The product of each row of the tile with one `axis` of `axes` values per column.
#[inline(always)]
pub fn row_products<T: Real, S: Simd>(
    simd: S,
    tile: &[T],
    values: &[T],
    (axis, axes): (usize, usize),
) -> [T; ROWS] {
    let lanes = Vector::<T, S>::LEN;
    let mut sums = [Vector::<T, S>::splat(simd, T::default()); ROWS];
    for (entries, values) in tile.chunks_exact(ROWS * lanes).zip(values.chunks_exact(axes * lanes))
    {
        let value = load(simd, values, axis);
        for r in 0..ROWS {
            sums[r] = load(simd, entries, r).mul_add(value, sums[r]);
        }
    }
    totals::<T, S>(sums)
}

/// [`row_products`] for [`AXES`] axes from `first` on. Half the rows at a time fill the registers,
/// and each entry that is loaded then serves several sums.
#[inline(always)]
pub fn row_products_of_axes<T: Real, S: Simd>(
    simd: S,
    tile: &[T],
    values: &[T],
    (first, axes): (usize, usize),
) -> [[T; ROWS]; AXES] {
    const HALF: usize = ROWS / 2;
    let lanes = Vector::<T, S>::LEN;
    let mut products = [[T::default(); ROWS]; AXES];
    for start in [0, HALF] {
        let mut sums = [[Vector::<T, S>::splat(simd, T::default()); HALF]; AXES];
        for (entries, values) in
            tile.chunks_exact(ROWS * lanes).zip(values.chunks_exact(axes * lanes))
        {
            let (entries, values) = (
                &entries[start * lanes..][..HALF * lanes],
                &values[first * lanes..][..AXES * lanes],
            );
            let values = [load(simd, values, 0), load(simd, values, 1), load(simd, values, 2)];
            for r in 0..HALF {
                let entry = load(simd, entries, r);
                for a in 0..AXES {
                    sums[a][r] = entry.mul_add(values[a], sums[a][r]);
                }
            }
        }
        for a in 0..AXES {
            for r in 0..HALF {
                products[a][start + r] = sums[a][r].reduce_sum();
            }
        }
    }
    products
}

/// Each row's mean of ln(entry) − offset, weighted by entry × factor.
#[inline(always)]
pub fn mean_logs<T: Real, S: Simd>(
    simd: S,
    tile: &[T],
    factors: &[f64],
    offsets: &[f64],
) -> [f64; ROWS] {
    let lanes = Vector::<T, S>::LEN;
    let [mut sums, mut weights] = [[S::f64s::splat(simd, 0.0); ROWS]; 2];
    for j in (0..factors.len()).step_by(S::f64s::LEN) {
        let (factor, offset) = (load(simd, &factors[j..], 0), load(simd, &offsets[j..], 0));
        for r in 0..ROWS {
            let entries = &tile[(j - j % lanes) * ROWS + r * lanes + j % lanes..][..S::f64s::LEN];
            let entry = S::f64s::from_fn(
                simd,
                #[inline(always)]
                |i| entries[i].into(),
            );
            sums[r] = (entry * factor).mul_add(ln(simd, entry) - offset, sums[r]);
            weights[r] = entry.mul_add(factor, weights[r]);
        }
    }
    let (sums, weights) = (totals::<f64, S>(sums), totals::<f64, S>(weights));
    std::array::from_fn(|r| sums[r] / weights[r])
}

/// Adds, for each set of `weights`, the weighted sum of the tile's rows to an axis of `sums`.
#[inline(always)]
pub fn add_columns<T: Real, S: Simd>(simd: S, tile: &[T], weights: &[[T; ROWS]], sums: &mut [T]) {
    let lanes = Vector::<T, S>::LEN;
    let sums = sums.chunks_exact_mut(weights.len() * lanes);
    for (entries, sums) in tile.chunks_exact(ROWS * lanes).zip(sums) {
        let mut rows = [load(simd, entries, 0); ROWS];
        for r in 1..ROWS {
            rows[r] = load(simd, entries, r);
        }
        for (target, weight) in sums.chunks_exact_mut(lanes).zip(weights) {
            let mut sum = load(simd, target, 0);
            for r in 0..ROWS {
                sum = rows[r].mul_add(Vector::<T, S>::splat(simd, weight[r]), sum);
            }
            store::<T, S>(sum, target, 0);
        }
    }
}
