//! A plain row-major matrix.

use std::ops::{Index, IndexMut};

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::vector::{axpy, dot};
use crate::error::ensure;
use crate::{Error, Result};

/// A dense row-major matrix of f64. [`Self::view`] and `into()` give it as an `ndarray`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Matrix {
    rows: usize,
    cols: usize,
    data: Vec<f64>,
}

#[derive(Deserialize)]
struct Unchecked {
    rows: usize,
    cols: usize,
    data: Vec<f64>,
}

impl TryFrom<Unchecked> for Matrix {
    type Error = Error;

    fn try_from(raw: Unchecked) -> Result<Self> {
        Self::new(raw.rows, raw.cols, raw.data)
    }
}

impl Matrix {
    /// The entries, as an `ndarray` view.
    pub fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.rows, self.cols), &self.data).expect("the shape fits")
    }
}

impl From<Matrix> for Array2<f64> {
    fn from(matrix: Matrix) -> Self {
        Self::from_shape_vec((matrix.rows, matrix.cols), matrix.data).expect("the shape fits")
    }
}

impl From<ArrayView2<'_, f64>> for Matrix {
    fn from(view: ArrayView2<'_, f64>) -> Self {
        Self::from_fn(view.nrows(), view.ncols(), |i, j| view[(i, j)])
    }
}

#[doc(hidden)]
impl Matrix {
    /// Wraps `data`, which holds one row after another.
    pub fn new(rows: usize, cols: usize, data: Vec<f64>) -> Result<Self> {
        ensure!(
            rows.checked_mul(cols) == Some(data.len()),
            "{} numbers do not fill a {rows} × {cols} matrix",
            data.len()
        );
        Ok(Self { rows, cols, data })
    }

    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self { rows, cols, data: vec![0.0; rows * cols] }
    }

    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |i, j| f64::from(i == j))
    }

    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut data = Vec::with_capacity(rows * cols);
        for i in 0..rows {
            data.extend((0..cols).map(|j| entry(i, j)));
        }
        Self { rows, cols, data }
    }

    /// The rows of all `parts`, which have `cols` columns each.
    pub fn stack<'a>(cols: usize, parts: impl IntoIterator<Item = &'a Matrix>) -> Self {
        let mut all = Self::zeros(0, cols);
        for part in parts {
            assert_eq!(part.cols, cols);
            all.rows += part.rows;
            all.data.extend_from_slice(&part.data);
        }
        all
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub fn cols(&self) -> usize {
        self.cols
    }

    #[inline]
    pub fn data(&self) -> &[f64] {
        &self.data
    }

    #[inline]
    pub fn data_mut(&mut self) -> &mut [f64] {
        &mut self.data
    }

    /// The same numbers, cut into rows of another length.
    pub fn reshaped(self, rows: usize, cols: usize) -> Self {
        assert_eq!(rows * cols, self.data.len());
        Self { rows, cols, data: self.data }
    }

    pub fn into_data(self) -> Vec<f64> {
        self.data
    }

    #[inline]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.data[i * self.cols..][..self.cols]
    }

    #[inline]
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.data[i * self.cols..][..self.cols]
    }

    #[inline]
    pub fn iter_rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.data.chunks_exact(self.cols.max(1))
    }

    #[inline]
    pub fn iter_rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        self.data.chunks_exact_mut(self.cols.max(1))
    }

    pub fn column(&self, j: usize) -> Vec<f64> {
        self.iter_rows().map(|row| row[j]).collect()
    }

    pub fn select_rows(&self, indices: &[usize]) -> Self {
        let mut data = Vec::with_capacity(indices.len() * self.cols);
        match self.cols {
            1 => data.extend(indices.iter().map(|&i| self.data[i])),
            _ => indices.iter().for_each(|&i| data.extend_from_slice(self.row(i))),
        }
        Self { rows: indices.len(), cols: self.cols, data }
    }

    pub fn from_rows(cols: usize, rows: impl IntoIterator<Item: AsRef<[f64]>>) -> Self {
        let mut data = Vec::new();
        rows.into_iter().for_each(|row| data.extend_from_slice(row.as_ref()));
        Self { rows: data.len() / cols.max(1), cols, data }
    }

    /// The first `count` columns.
    pub fn leading_columns(&self, count: usize) -> Self {
        Self::from_fn(self.rows, count, |i, j| self[(i, j)])
    }

    /// The columns of `self`, then those of `other`.
    pub fn beside(&self, other: &Matrix) -> Self {
        Self::from_fn(self.rows, self.cols + other.cols, |i, j| {
            if j < self.cols { self[(i, j)] } else { other[(i, j - self.cols)] }
        })
    }

    pub fn transpose(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| self[(j, i)])
    }

    pub fn scale(&mut self, factor: f64) {
        self.data.iter_mut().for_each(|x| *x *= factor);
    }

    /// Multiplies row `i` by `factor(i)`.
    pub fn scale_rows(&mut self, factor: impl Fn(usize) -> f64) {
        for (i, row) in self.iter_rows_mut().enumerate() {
            let factor = factor(i);
            row.iter_mut().for_each(|x| *x *= factor);
        }
    }

    /// `self += factor · other`.
    pub fn add_scaled(&mut self, factor: f64, other: &Matrix) {
        assert_eq!((self.rows, self.cols), (other.rows, other.cols));
        axpy(&mut self.data, factor, &other.data);
    }

    /// Adds `factor · shift` to every row.
    pub fn shift_rows(&mut self, factor: f64, shift: &[f64]) {
        self.iter_rows_mut().for_each(|row| axpy(row, factor, shift));
    }

    /// Σ weights\[i\] · row i.
    pub fn weighted_sum(&self, weights: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.cols];
        for (row, &weight) in self.iter_rows().zip(weights) {
            axpy(&mut sum, weight, row);
        }
        sum
    }

    /// The squared length of each row.
    pub fn squared_norms(&self) -> Vec<f64> {
        self.iter_rows().map(|row| dot(row, row)).collect()
    }

    /// The same columns, each with its largest entry positive.
    pub fn with_positive_peaks(&self) -> Self {
        let mut columns = self.transpose();
        for column in columns.iter_rows_mut() {
            let peak = column.iter().fold(0.0, |a: f64, &b| if b.abs() > a.abs() { b } else { a });
            column.iter_mut().for_each(|x| *x *= peak.signum());
        }
        columns.transpose()
    }

    /// The Frobenius norm.
    pub fn norm(&self) -> f64 {
        dot(&self.data, &self.data).sqrt()
    }

    pub fn trace(&self) -> f64 {
        (0..self.rows.min(self.cols)).map(|i| self[(i, i)]).sum()
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.data[i * self.cols + j]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.data[i * self.cols + j]
    }
}
