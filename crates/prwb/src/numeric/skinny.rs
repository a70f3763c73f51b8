//! Products of raw coordinates with a few columns, which copy nothing. General matrix products
//! would first need the points centred, in f64.

#![allow(clippy::needless_range_loop)] // Fixed index loops unroll into registers.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::simd::level;
use super::vector::{axpy, dot};
use crate::Matrix;

/// Rows are taken this many at a time, so that going over them again is cheap.
const BLOCK: usize = 128;

/// How the coordinates are ordered in memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Layout {
    /// One point after another.
    RowMajor,
    /// One coordinate after another.
    ColumnMajor,
}

/// A range of finite points, less `origin`.
pub struct CenteredRows<'a, T> {
    pub values: &'a [T],
    pub layout: Layout,
    pub origin: &'a [f64],
    pub rows: Range<usize>,
}

impl<T: Copy + Default + Into<f64>> CenteredRows<'_, T> {
    /// Adds points · `basis` to `out`.
    pub fn times(&self, basis: &Matrix, out: &mut [f64]) {
        dispatch!(level(), simd => match self.layout {
            Layout::RowMajor => self.rows_times(simd, basis, out),
            Layout::ColumnMajor => self.columns_times(basis, out),
        });
    }

    /// pointsᵀ · `values`, which has a row for every point of the cloud.
    pub fn t_times(&self, values: &Matrix) -> Matrix {
        dispatch!(level(), simd => match self.layout {
            Layout::RowMajor => self.rows_t_times(simd, values),
            Layout::ColumnMajor => self.columns_t_times(values),
        })
    }

    #[inline(always)]
    fn blocks(&self, size: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
        let end = self.rows.end;
        self.rows.clone().step_by(size).map(move |start| start..end.min(start + size))
    }

    /// Some rows and `extra` more numbers, so that a row can be read as whole vectors.
    #[inline(always)]
    fn overrun<'b>(&'b self, rows: &Range<usize>, extra: usize, spare: &'b mut Vec<T>) -> &'b [T] {
        let (start, end) = (rows.start * self.origin.len(), rows.end * self.origin.len());
        self.values.get(start..end + extra).unwrap_or_else(|| {
            *spare = [&self.values[start..end], &vec![T::default(); extra]].concat();
            spare
        })
    }

    #[inline(always)]
    fn rows_times<S: Simd>(&self, simd: S, basis: &Matrix, out: &mut [f64]) {
        let (lanes, dim, width) = (S::f64s::LEN, self.origin.len(), basis.cols());
        // For each two columns and each vector of axes: the origin, and the two columns.
        let mut packed = Vec::new();
        for k in (0..width).step_by(2) {
            for first in (0..dim).step_by(lanes) {
                let entry = |a: usize, k| if a < dim && k < width { basis[(a, k)] } else { 0.0 };
                packed.push([
                    S::f64s::from_fn(simd, |i| *self.origin.get(first + i).unwrap_or(&0.0)),
                    S::f64s::from_fn(simd, |i| entry(first + i, k)),
                    S::f64s::from_fn(simd, |i| entry(first + i, k + 1)),
                ]);
            }
        }
        let mut spare = Vec::new();
        for (rows, out) in self.blocks(BLOCK).zip(out.chunks_mut(BLOCK * width)) {
            let values = self.overrun(&rows, lanes, &mut spare);
            for (i, out) in out.chunks_exact_mut(width).enumerate() {
                for (out, packed) in out.chunks_mut(2).zip(packed.chunks(dim.div_ceil(lanes))) {
                    let mut sums = [S::f64s::splat(simd, 0.0); 2];
                    for (x, packed) in values[i * dim..].chunks_exact(lanes).zip(packed) {
                        let x = S::f64s::from_fn(simd, |lane| x[lane].into()) - packed[0];
                        sums = [x.mul_add(packed[1], sums[0]), x.mul_add(packed[2], sums[1])];
                    }
                    out[0] += sums[0].reduce_sum();
                    if let Some(second) = out.get_mut(1) {
                        *second += sums[1].reduce_sum();
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn rows_t_times<S: Simd>(&self, simd: S, values: &Matrix) -> Matrix {
        let (lanes, dim, width) = (S::f64s::LEN, self.origin.len(), values.cols());
        let mut totals = Matrix::zeros(width.next_multiple_of(4), dim.next_multiple_of(lanes));
        let mut origin = self.origin.to_vec();
        origin.resize(totals.cols(), 0.0);
        let (mut spare, mut weights) = (Vec::new(), Vec::<[f64; 4]>::new());
        for rows in self.blocks(BLOCK) {
            let points = self.overrun(&rows, lanes, &mut spare);
            for first in (0..width).step_by(4) {
                let four =
                    |i| std::array::from_fn(|k| *values.row(i).get(first + k).unwrap_or(&0.0));
                weights.clear();
                weights.extend(rows.clone().map(four));
                for axis in (0..dim).step_by(lanes) {
                    let origin = S::f64s::from_slice(simd, &origin[axis..axis + lanes]);
                    let mut sums = [S::f64s::splat(simd, 0.0); 4];
                    for (i, weights) in weights.iter().enumerate() {
                        let x = &points[i * dim + axis..][..lanes];
                        let x = S::f64s::from_fn(simd, |lane| x[lane].into()) - origin;
                        for k in 0..4 {
                            sums[k] = x.mul_add(weights[k], sums[k]);
                        }
                    }
                    for k in 0..4 {
                        axpy(&mut totals.row_mut(first + k)[axis..], 1.0, sums[k].as_slice());
                    }
                }
            }
        }
        Matrix::from_fn(dim, width, |axis, k| totals[(k, axis)])
    }

    #[inline(always)]
    fn column(&self, axis: usize, rows: &Range<usize>, out: &mut [f64]) {
        let values = &self.values[axis * (self.values.len() / self.origin.len())..][rows.clone()];
        out.iter_mut().zip(values).for_each(|(out, &x)| *out = x.into() - self.origin[axis]);
    }

    #[inline(always)]
    fn columns_times(&self, basis: &Matrix, out: &mut [f64]) {
        for (rows, out) in self.blocks(8 * BLOCK).zip(out.chunks_mut(8 * BLOCK * basis.cols())) {
            let (mut column, mut sums) =
                (vec![0.0; rows.len()], Matrix::zeros(basis.cols(), rows.len()));
            for (axis, factors) in basis.iter_rows().enumerate() {
                self.column(axis, &rows, &mut column);
                sums.iter_rows_mut().zip(factors).for_each(|(sums, &u)| axpy(sums, u, &column));
            }
            axpy(out, 1.0, sums.transpose().data());
        }
    }

    #[inline(always)]
    fn columns_t_times(&self, values: &Matrix) -> Matrix {
        let mut totals = Matrix::zeros(self.origin.len(), values.cols());
        for rows in self.blocks(8 * BLOCK) {
            let weights =
                Matrix::from_fn(values.cols(), rows.len(), |k, i| values[(rows.start + i, k)]);
            let mut column = vec![0.0; rows.len()];
            for (axis, totals) in totals.iter_rows_mut().enumerate() {
                self.column(axis, &rows, &mut column);
                for (total, weights) in totals.iter_mut().zip(weights.iter_rows()) {
                    *total += dot(weights, &column);
                }
            }
        }
        totals
    }
}
