//! A weighted point cloud that borrows its points.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Error, Layout, Matrix, Result, Scaling};

/// Coordinates past this size would overflow once squared and multiplied.
const MAX_COORDINATE: f64 = 1e50;
/// Blocks of this many coordinates stay in the first-level cache.
const BLOCK_COORDINATES: usize = 4096;

/// Coordinates in either precision, borrowed or owned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Values<'a> {
    /// Single precision.
    F32(Cow<'a, [f32]>),
    /// Double precision.
    F64(Cow<'a, [f64]>),
}

/// Points with masses. It is never empty, its numbers are finite and its masses sum to one.
///
/// `try_from` borrows an `ndarray` view of f32 or f64 that has a row per point.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measure<'a> {
    pub(super) values: Values<'a>,
    pub(super) layout: Layout,
    pub(super) len: usize,
    pub(super) dim: usize,
    mass: Option<Cow<'a, [f64]>>,
    /// Applied on reading, so that scaling copies no points.
    pub(super) scaling: Option<Scaling>,
}

/// Checks masses or weights, and scales them to sum to one. `what` names them in an error.
pub(crate) fn normalized(what: &str, mass: &[f64], len: usize) -> Result<Vec<f64>> {
    ensure!(mass.len() == len, "{what} has {} entries, but {len} are needed", mass.len());
    for (i, &value) in mass.iter().enumerate() {
        ensure!(value.is_finite(), "{what} must be finite, but entry {i} is {value}");
        ensure!(value >= 0.0, "{what} must not be negative, but entry {i} is {value}");
    }
    let largest = mass.iter().copied().fold(0.0, f64::max);
    ensure!(largest > 0.0, "every entry of {what} is zero");
    let total: f64 = mass.iter().map(|value| value / largest).sum();
    Ok(mass.iter().map(|value| value / largest / total).collect())
}

/// The indices of the positive values.
pub(crate) fn positive(values: &[f64]) -> Vec<usize> {
    (0..values.len()).filter(|&i| values[i] > 0.0).collect()
}

fn first_unusable<T: Copy + Into<f64>>(values: &[T]) -> Option<(usize, f64)> {
    let usable = |value: T| value.into().abs() <= MAX_COORDINATE;
    // A fold without an early exit vectorises.
    let chunk = values.chunks(1024).position(|c| !c.iter().fold(true, |ok, &x| ok & usable(x)))?;
    (chunk * 1024..values.len()).find(|&i| !usable(values[i])).map(|i| (i, values[i].into()))
}

macro_rules! from_view {
    ($number:ty, $variant:ident) => {
        impl<'a> TryFrom<ArrayView2<'a, $number>> for Measure<'a> {
            type Error = Error;

            fn try_from(view: ArrayView2<'a, $number>) -> Result<Self> {
                let (values, layout) = match (view.to_slice(), view.reversed_axes().to_slice()) {
                    (Some(values), _) => (values.into(), Layout::RowMajor),
                    (_, Some(values)) => (values.into(), Layout::ColumnMajor),
                    _ => (view.iter().copied().collect(), Layout::RowMajor),
                };
                Self::new(Values::$variant(values), view.nrows(), view.ncols(), layout)
            }
        }
    };
}
from_view!(f32, F32);
from_view!(f64, F64);

impl Measure<'_> {
    /// The same points with these masses, which are scaled to sum to one.
    pub fn with_mass(mut self, mass: &[f64]) -> Result<Self> {
        self.mass = Some(Cow::Owned(normalized("mass", mass, self.len)?));
        Ok(self)
    }
}

#[doc(hidden)]
impl<'a> Measure<'a> {
    /// Equal masses on `len` points of `dim` coordinates each.
    pub fn new(values: Values<'a>, len: usize, dim: usize, layout: Layout) -> Result<Self> {
        ensure!(len > 0, "the cloud is empty");
        ensure!(dim > 0, "the points have no coordinates");
        let (count, unusable) = match &values {
            Values::F32(values) => (values.len(), first_unusable(values)),
            Values::F64(values) => (values.len(), first_unusable(values)),
        };
        ensure!(len.checked_mul(dim) == Some(count), "{count} numbers are not {len} × {dim}");
        if let Some((at, value)) = unusable {
            let (row, column) = match layout {
                Layout::RowMajor => (at / dim, at % dim),
                Layout::ColumnMajor => (at % len, at / len),
            };
            let place = format!("row {row}, column {column} (counted from 0)");
            ensure!(!value.is_nan(), "{place} is NaN");
            ensure!(value.is_finite(), "{place} is infinite");
            ensure!(false, "{place} is {value:e}, past the limit of {MAX_COORDINATE:e}");
        }
        Ok(Self { values, layout, len, dim, mass: None, scaling: None })
    }

    /// Equal masses on the rows of a borrowed matrix.
    pub fn borrowed(points: &'a Matrix) -> Result<Self> {
        let values = Values::F64(Cow::Borrowed(points.data()));
        Self::new(values, points.rows(), points.cols(), Layout::RowMajor)
    }

    /// Equal masses on the rows of a matrix.
    pub fn owned(points: Matrix) -> Result<Self> {
        let (len, dim) = (points.rows(), points.cols());
        Self::new(Values::F64(Cow::Owned(points.into_data())), len, dim, Layout::RowMajor)
    }

    /// The same measure, copying nothing.
    pub fn view(&self) -> Measure<'_> {
        Measure {
            values: match &self.values {
                Values::F32(values) => Values::F32(Cow::Borrowed(values)),
                Values::F64(values) => Values::F64(Cow::Borrowed(values)),
            },
            mass: self.mass.as_deref().map(Cow::Borrowed),
            scaling: self.scaling.clone(),
            ..*self
        }
    }

    /// A view whose points are read through `scaling`. `self` must be in the data's own units.
    pub fn scaled(&self, scaling: Option<&Scaling>) -> Measure<'_> {
        assert!(self.scaling.is_none(), "a measure is scaled once");
        Measure { scaling: scaling.cloned(), ..self.view() }
    }

    /// The number of points, at least one.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The number of coordinates of each point.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The coordinates as they were given.
    pub fn values(&self) -> (&Values<'a>, Layout) {
        (&self.values, self.layout)
    }

    /// Gives up the coordinates, as [`Self::values`] shows them.
    pub fn into_values(self) -> Values<'a> {
        self.values
    }

    /// The points that have mass.
    pub fn rows_with_mass(&self) -> Vec<usize> {
        positive(&self.mass())
    }

    /// The number of those.
    pub fn size(&self) -> usize {
        self.mass.as_ref().map_or(self.len, |mass| mass.iter().filter(|&&p| p > 0.0).count())
    }

    /// Whether no masses were given.
    pub fn is_uniform(&self) -> bool {
        self.mass.is_none()
    }

    /// The masses of all the points. Some may be zero.
    pub fn mass(&self) -> Cow<'_, [f64]> {
        self.mass_of(0..self.len)
    }

    /// The masses of a range of points.
    pub fn mass_of(&self, range: Range<usize>) -> Cow<'_, [f64]> {
        match &self.mass {
            Some(mass) => Cow::Borrowed(&mass[range]),
            None => Cow::Owned(vec![1.0 / self.len as f64; range.len()]),
        }
    }

    /// A copy of all the points.
    pub fn points(&self) -> Matrix {
        self.select(0..self.len)
    }

    /// A copy of the chosen points.
    pub fn select(&self, rows: impl ExactSizeIterator<Item = usize>) -> Matrix {
        let points = self.stored(&vec![0.0; self.dim], rows);
        match &self.scaling {
            Some(scaling) => scaling.apply(points),
            None => points,
        }
    }

    /// A copy of the chosen points, less `origin`.
    pub fn select_from(
        &self,
        origin: &[f64],
        rows: impl ExactSizeIterator<Item = usize>,
    ) -> Matrix {
        if self.scaling.is_none() {
            return self.stored(origin, rows);
        }
        let mut points = self.select(rows);
        points.shift_rows(-1.0, origin);
        points
    }

    /// The chosen points before any scaling, less `origin`.
    pub(super) fn stored(
        &self,
        origin: &[f64],
        rows: impl ExactSizeIterator<Item = usize>,
    ) -> Matrix {
        match &self.values {
            Values::F32(values) => self.copy(values, origin, rows),
            Values::F64(values) => self.copy(values, origin, rows),
        }
    }

    /// A measure of points that come from this one, in its precision. Scaled points are centred,
    /// so they lose no more to that than the points did when they were stored.
    pub(crate) fn in_own_precision(
        &self,
        values: impl Iterator<Item = f64>,
        mass: &[f64],
    ) -> Result<Measure<'static>> {
        fn gather<T>(size: usize, values: impl Iterator<Item = T>) -> Vec<T> {
            let mut all = Vec::with_capacity(size);
            values.for_each(|x| all.push(x));
            all
        }
        let count = mass.len();
        let values = match self.values {
            Values::F32(_) => {
                Values::F32(gather(count * self.dim, values.map(|x| x as f32)).into())
            }
            Values::F64(_) => Values::F64(gather(count * self.dim, values).into()),
        };
        Measure::new(values, count, self.dim, Layout::RowMajor)?.with_mass(mass)
    }

    fn copy<T: Copy + Into<f64>>(
        &self,
        values: &[T],
        origin: &[f64],
        rows: impl ExactSizeIterator<Item = usize>,
    ) -> Matrix {
        let (count, less) = (rows.len(), |(&x, from): (&T, &f64)| x.into() - from);
        let mut out = Vec::with_capacity(count * self.dim);
        for i in rows {
            match self.layout {
                Layout::RowMajor => out.extend(values[i * self.dim..].iter().zip(origin).map(less)),
                Layout::ColumnMajor => {
                    out.extend(values[i..].iter().step_by(self.len).zip(origin).map(less))
                }
            }
        }
        Matrix::new(count, self.dim, out).expect("the origin has an entry for each coordinate")
    }

    /// The points of `range` in cache-sized blocks, each with the rows that it holds.
    pub fn blocks(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, Matrix)> {
        self.block_ranges(range).map(|rows| (rows.clone(), self.select(rows)))
    }

    /// The rows of each of [`Self::blocks`].
    pub(crate) fn block_ranges(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let size = (BLOCK_COORDINATES / self.dim).max(64);
        range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
    }

    /// Whether `other` has the same points, in the same order.
    pub fn has_points_of(&self, other: &Measure<'_>) -> bool {
        (self.len, self.dim) == (other.len, other.dim)
            && self.blocks(0..self.len).eq(other.blocks(0..self.len))
    }
}
