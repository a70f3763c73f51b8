//! Dense linear algebra on [`Matrix`]. This is the only file that names faer.
//!
//! Everything here runs on the calling thread, so results do not depend on the thread count.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par, Side};

use super::simd::with_simd;
use super::vector::{axpy, dot};
use crate::Matrix;

fn view(matrix: &Matrix) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(matrix.data(), matrix.rows(), matrix.cols())
}

fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Matrix {
    let (rows, cols) = (a.nrows(), b.ncols());
    let mut out = Matrix::zeros(rows, cols);
    let target = MatMut::from_row_major_slice_mut(out.data_mut(), rows, cols);
    matmul(target, Accum::Replace, a, b, 1.0, Par::Seq);
    out
}

#[doc(hidden)]
impl Matrix {
    /// `self · other`.
    pub fn times(&self, other: &Matrix) -> Matrix {
        product(view(self), view(other))
    }

    /// `selfᵀ · other`.
    pub fn t_times(&self, other: &Matrix) -> Matrix {
        product(view(self).transpose(), view(other))
    }

    /// Adds weight · row i to `target` for each (i, weight): a sparse vector times `self`.
    #[inline]
    pub fn add_rows_to(&self, target: &mut [f64], terms: impl Iterator<Item = (usize, f64)>) {
        with_simd(
            #[inline(always)]
            || {
                for (i, weight) in terms {
                    axpy(target, weight, self.row(i));
                }
            },
        );
    }

    /// `self · otherᵀ`.
    pub fn times_t(&self, other: &Matrix) -> Matrix {
        product(view(self), view(other).transpose())
    }

    /// The rows' coordinates in `basis`. No basis stands for the whole space.
    pub fn onto(self, basis: Option<&Matrix>) -> Matrix {
        if let Some(basis) = basis { self.times(basis) } else { self }
    }

    /// The points that have these coordinates in `basis`.
    pub fn out_of(self, basis: Option<&Matrix>) -> Matrix {
        if let Some(basis) = basis { self.times_t(basis) } else { self }
    }

    /// Moves each row within the span of `basis` until its coordinates there are those of `inside`.
    pub fn replace_inside(&mut self, basis: &Matrix, inside: &Matrix) {
        let mut moves = inside.clone();
        moves.add_scaled(-1.0, &self.times(basis));
        self.add_scaled(1.0, &moves.times_t(basis));
    }

    /// The Q of a thin QR factorisation whose R has no negative diagonal entry.
    /// The columns are orthonormal even when those of `self` are dependent.
    pub fn orthonormalized(&self) -> Matrix {
        let qr = view(self).qr();
        let (q, r) = (qr.compute_thin_Q(), qr.thin_R());
        Matrix::from_fn(q.nrows(), q.ncols(), |i, j| q[(i, j)] * 1f64.copysign(r[(j, j)]))
    }

    /// The eigenvalues, descending, and the eigenvectors (columns) of a symmetric matrix.
    pub fn eigen(&self) -> (Vec<f64>, Matrix) {
        let size = self.rows();
        let largest = self.data().iter().fold(f64::MIN_POSITIVE, |m, x| m.max(x.abs()));
        let scaled = faer::Mat::from_fn(size, size, |i, j| self[(i, j)] / largest);
        // Only a matrix that is not finite fails; its NaN then reaches the caller's own check.
        let Ok(eigen) = scaled.self_adjoint_eigen(Side::Lower) else {
            return (vec![f64::NAN; size], Matrix::identity(size));
        };
        let values = (0..size).rev().map(|i| eigen.S()[i] * largest).collect();
        (values, Matrix::from_fn(size, size, |i, j| eigen.U()[(i, size - 1 - j)]))
    }

    /// The lower triangular L with L·Lᵀ = `self`, which is positive semidefinite. A coordinate
    /// that those before it determine has a column of zeros.
    pub fn cholesky(&self) -> Matrix {
        let mut lower = Matrix::zeros(self.rows(), self.rows());
        for i in 0..self.rows() {
            for j in 0..=i {
                let left = self[(i, j)] - dot(&lower.row(i)[..j], &lower.row(j)[..j]);
                if j == i && left > 1e-11 * self[(i, i)] {
                    lower[(i, i)] = left.sqrt();
                } else if j < i && lower[(j, j)] > 0.0 {
                    lower[(i, j)] = left / lower[(j, j)];
                }
            }
        }
        lower
    }

    /// The inverse of a result of [`Self::cholesky`], with a row of zeros for each column of zeros.
    pub fn lower_inverse(&self) -> Matrix {
        let mut inverse = Matrix::zeros(self.rows(), self.rows());
        for i in (0..self.rows()).filter(|&i| self[(i, i)] > 0.0) {
            let mut row = vec![0.0; i + 1];
            row[i] = self[(i, i)].recip();
            inverse.add_rows_to(&mut row, (0..i).map(|j| (j, -self[(i, j)] / self[(i, i)])));
            inverse.row_mut(i)[..=i].copy_from_slice(&row);
        }
        inverse
    }

    /// Applies `function` to the eigenvalues of a positive semidefinite matrix.
    pub fn map_eigenvalues(&self, function: impl Fn(f64) -> f64) -> Matrix {
        let (values, vectors) = self.eigen();
        let mut scaled = vectors.transpose();
        scaled.scale_rows(|i| function(values[i].max(0.0)));
        vectors.times(&scaled)
    }
}

/// `out` = a · b in f32, for row-major slices. a has this `shape`, and is `transposed` first or not.
pub fn single_product(
    out: &mut [f32],
    a: &[f32],
    shape: (usize, usize),
    transposed: bool,
    b: &[f32],
) {
    let a = MatRef::from_row_major_slice(a, shape.0, shape.1);
    let a = if transposed { a.transpose() } else { a };
    let b = MatRef::from_row_major_slice(b, a.ncols(), b.len() / a.ncols());
    let out = MatMut::from_row_major_slice_mut(out, a.nrows(), b.ncols());
    matmul(out, Accum::Replace, a, b, 1.0, Par::Seq);
}
