//! Sums and products over a measure's points, which read them in place where they can.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use crate::exec::in_pool;
use crate::numeric::axpy;
use crate::numeric::skinny::CenteredRows;
use crate::{Layout, Matrix, Measure, Values, thresholds};

/// The coordinates in one thread's task.
const TASK_COORDINATES: usize = 1 << 18;

#[doc(hidden)]
impl Measure<'_> {
    /// `(points − origin) · basis`, or `points − origin` with no basis.
    pub fn project(&self, origin: &[f64], basis: Option<&Matrix>) -> Matrix {
        let Some(basis) = basis else { return self.select_from(origin, 0..self.len) };
        let (origin, mut basis) = (self.unscaled(origin), Cow::Borrowed(basis));
        if let Some(scaling) = &self.scaling {
            if let Some((whiten, _)) = scaling.whitening.as_deref() {
                basis = Cow::Owned(whiten.times(&basis));
            }
            basis.to_mut().scale_rows(|axis| scaling.scale[axis].recip());
        }
        let (size, width) = (self.task_size(), basis.cols());
        let mut out = Matrix::zeros(self.len, width);
        let task = |(task, out): (usize, &mut [f64])| {
            let rows = task * size..task * size + out.len() / width;
            match &self.values {
                _ if width > thresholds::SKINNY_COLUMNS => {
                    self.copies(&origin, rows.clone(), |start, block| {
                        let out = &mut out[(start - rows.start) * width..][..block.rows() * width];
                        out.copy_from_slice(block.times(&basis).data());
                    })
                }
                Values::F32(values) => self.centred(values, &origin, rows).times(&basis, out),
                Values::F64(values) => self.centred(values, &origin, rows).times(&basis, out),
            }
        };
        if self.len > size && in_pool() {
            out.data_mut().par_chunks_mut(size * width.max(1)).enumerate().for_each(task);
        } else {
            out.data_mut().chunks_mut(size * width.max(1)).enumerate().for_each(task);
        }
        out
    }

    /// `(points − origin)ᵀ · values`, for a row of `values` per point.
    pub fn pull_back(&self, origin: &[f64], values: &Matrix) -> Matrix {
        let (origin, size) = (self.unscaled(origin), self.task_size().max(self.len / 64));
        let task = |task: usize| {
            let rows = task * size..self.len.min((task + 1) * size);
            match &self.values {
                _ if values.cols() > thresholds::SKINNY_COLUMNS => {
                    let mut sum = Matrix::zeros(self.dim, values.cols());
                    self.copies(&origin, rows, |start, block| {
                        let entry = |i, j| values[(start + i, j)];
                        let part = Matrix::from_fn(block.rows(), values.cols(), entry);
                        sum.add_scaled(1.0, &block.t_times(&part));
                    });
                    sum
                }
                Values::F32(points) => self.centred(points, &origin, rows).t_times(values),
                Values::F64(points) => self.centred(points, &origin, rows).t_times(values),
            }
        };
        let tasks = 0..self.len.div_ceil(size);
        let mut terms: Vec<_> = if self.len > size && in_pool() {
            tasks.into_par_iter().map(task).collect()
        } else {
            tasks.map(task).collect()
        };
        let mut sum = terms.swap_remove(0);
        terms.iter().for_each(|term| sum.add_scaled(1.0, term));
        if let Some(scaling) = &self.scaling {
            sum.scale_rows(|axis| scaling.scale[axis].recip());
            if let Some((whiten, _)) = scaling.whitening.as_deref() {
                sum = whiten.times(&sum);
            }
        }
        sum
    }

    /// One coordinate of every point.
    pub fn column(&self, j: usize) -> Vec<f64> {
        if self.scaling.as_ref().is_some_and(|scaling| scaling.whitening.is_some()) {
            let unit = Matrix::from_fn(self.dim, 1, |i, _| f64::from(i == j));
            return self.project(&vec![0.0; self.dim], Some(&unit)).into_data();
        }
        let (center, scale) =
            self.scaling.as_ref().map_or((0.0, 1.0), |by| (by.center[j], by.scale[j].recip()));
        let (first, step) =
            if self.layout == Layout::RowMajor { (j, self.dim) } else { (j * self.len, 1) };
        let places = (0..self.len).map(|i| first + i * step);
        match &self.values {
            Values::F32(values) => {
                places.map(|at| (f64::from(values[at]) - center) * scale).collect()
            }
            Values::F64(values) => places.map(|at| (values[at] - center) * scale).collect(),
        }
    }

    /// The mean point.
    pub fn mean(&self) -> Vec<f64> {
        self.mean_with(&self.mass())
    }

    /// The mean point under other masses, which sum to one.
    pub fn mean_with(&self, mass: &[f64]) -> Vec<f64> {
        // Summing offsets from a point of the cloud keeps a constant column exactly constant.
        let first = mass.iter().position(|&p| p > 0.0).unwrap_or(0);
        let origin = self.select(std::iter::once(first)).into_data();
        let mut mean = self.average(mass, &origin, |offset| offset);
        axpy(&mut mean, 1.0, &origin);
        mean
    }

    /// Σ mass_i · `term`(x_i − origin), for each coordinate.
    pub(crate) fn average(
        &self,
        mass: &[f64],
        origin: &[f64],
        term: impl Fn(f64) -> f64 + Copy,
    ) -> Vec<f64> {
        let mut sums = vec![0.0; self.dim];
        match (&self.values, self.layout, &self.scaling) {
            (Values::F32(x), Layout::RowMajor, None) => add_terms(&mut sums, x, mass, origin, term),
            (Values::F64(x), Layout::RowMajor, None) => add_terms(&mut sums, x, mass, origin, term),
            _ => self.blocks(0..self.len).for_each(|(rows, block)| {
                add_terms(&mut sums, block.data(), &mass[rows], origin, term)
            }),
        }
        sums
    }

    fn task_size(&self) -> usize {
        (TASK_COORDINATES / self.dim).max(1024)
    }

    /// `origin` in the data's own units. A scaling is affine, so it can act on the few other
    /// numbers of a product, and spare the points.
    fn unscaled<'o>(&self, origin: &'o [f64]) -> Cow<'o, [f64]> {
        match &self.scaling {
            Some(scaling) => {
                scaling.undo(Matrix::from_fn(1, self.dim, |_, a| origin[a])).into_data().into()
            }
            None => origin.into(),
        }
    }

    fn centred<'v, T>(
        &self,
        values: &'v [T],
        origin: &'v [f64],
        rows: Range<usize>,
    ) -> CenteredRows<'v, T> {
        CenteredRows { values, layout: self.layout, origin, rows }
    }

    /// Shows `visit` each block of unscaled points less `origin`, after the index of its first.
    fn copies(&self, origin: &[f64], rows: Range<usize>, mut visit: impl FnMut(usize, Matrix)) {
        self.block_ranges(rows).for_each(|rows| visit(rows.start, self.stored(origin, rows)));
    }
}

fn add_terms<T: Copy + Into<f64>>(
    sums: &mut [f64],
    points: &[T],
    mass: &[f64],
    origin: &[f64],
    term: impl Fn(f64) -> f64,
) {
    for (point, p) in points.chunks_exact(sums.len()).zip(mass) {
        for (sum, (&x, from)) in sums.iter_mut().zip(point.iter().zip(origin)) {
            *sum += p * term(x.into() - from);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::numeric::random::normal;
    use crate::numeric::rng;
    use crate::{Measures, Scaling, Silent};

    use super::*;

    #[test]
    fn products_agree_with_those_of_a_copy() {
        let rng = &mut rng(1, 0);
        for (len, dim, width) in
            [(1, 1, 1), (9, 3, 2), (300, 8, 5), (20_000, 30, 2), (3000, 201, 11)]
        {
            let (points, origin) = (normal(len, dim, rng), normal(1, dim, rng).into_data());
            let (basis, values) = (normal(dim, width, rng), normal(len, width, rng));
            let narrow = points.data().iter().map(|&x| 100.0 + x as f32).collect();
            for stored in [Values::F32(narrow), Values::F64(points.data().into())] {
                for layout in [Layout::RowMajor, Layout::ColumnMajor] {
                    let plain = [Measure::new(stored.clone(), len, dim, layout).unwrap()];
                    let scaling = Scaling::fit(
                        &Measures::new(&plain).unwrap(),
                        &[1.0],
                        true,
                        dim < 10,
                        &Silent,
                    );
                    for measure in [plain[0].view(), plain[0].scaled(scaling.unwrap().as_ref())] {
                        let copy = measure.project(&origin, None);
                        for (mut ours, truth) in [
                            (measure.project(&origin, Some(&basis)), copy.times(&basis)),
                            (measure.pull_back(&origin, &values), copy.t_times(&values)),
                        ] {
                            ours.add_scaled(-1.0, &truth);
                            assert!(
                                ours.norm() < 1e-10 * truth.norm(),
                                "{len} × {dim}, {layout:?}"
                            );
                        }
                    }
                }
            }
        }
    }
}
