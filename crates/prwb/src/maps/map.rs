//! Fitted maps, and their use on new points.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::column::ColumnMap;
use super::field::Field;
use super::linear::Axes;
use crate::error::{ensure, ensure_option};
use crate::exec::with_threads;
use crate::{Error, Matrix, Measure, Observer, Result};

/// Points are moved in blocks of this many.
const BLOCK: usize = 512;

/// One measure's map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Map {
    pub columns: Vec<ColumnMap>,
    /// Between the shared axes.
    pub linear: Option<Matrix>,
    pub field: Option<Field>,
    /// Whether the measure is one point, which its map would give away.
    pub is_a_point: bool,
}

/// Each measure's map onto a common distribution, in the data's units. A map takes any point, and
/// its image does not depend on the other points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Maps {
    pub(super) each: Vec<Option<Map>>,
    /// The target's mean within its `fences`.
    pub(super) center: Vec<f64>,
    pub(super) fences: Vec<[f64; 2]>,
    pub(super) axes: Axes,
    /// The coordinates of the fields.
    pub(super) field_axes: Axes,
}

impl Maps {
    /// The number of measures.
    pub fn count(&self) -> usize {
        self.each.len()
    }

    /// The number of columns.
    pub fn dim(&self) -> usize {
        self.center.len()
    }

    /// The images of `points` under the map of measure `source`.
    pub fn transport(
        &self,
        points: &Measure<'_>,
        source: usize,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        let (own, d, count) = (points.dim(), self.dim(), self.count());
        ensure!(own == d, "the points have dimension {own}, but the clouds had dimension {d}");
        ensure_option!(source < count, "source", "must be under {count}, but is {source}");
        let Some(map) = &self.each[source] else {
            return Err(Error::Data(format!(
                "measure {source} has no map: a saved barycenter keeps none that would give away a point"
            )));
        };
        let (mut images, mixing) = (Matrix::zeros(points.len(), d), self.mixing(map));
        let block = |(index, out): (usize, &mut [f64])| {
            let rows = index * BLOCK..index * BLOCK + out.len() / d;
            out.copy_from_slice(self.apply(map, mixing.as_ref(), &points.select(rows)).data());
            observer.check()
        };
        with_threads(None, || {
            images.data_mut().par_chunks_mut(BLOCK * d).enumerate().try_for_each(block)
        })?;
        Ok(images)
    }

    /// From a point's place after the columns' maps to its linear move, along the axes. Those maps
    /// have stretched each column, which is undone first.
    pub(super) fn mixing(&self, map: &Map) -> Option<Matrix> {
        let mut mixing = self.unstretched(map).times(map.linear.as_ref()?);
        mixing.add_scaled(-1.0, &self.axes.into);
        Some(mixing)
    }

    pub(super) fn unstretched(&self, map: &Map) -> Matrix {
        let mut into = self.axes.into.clone();
        into.scale_rows(|j| {
            Some(map.columns[j].slope).filter(|&slope| slope > 0.0).map_or(0.0, f64::recip)
        });
        into
    }

    /// Points within the fences, about the centre.
    pub(super) fn fenced(&self, points: &Matrix) -> Matrix {
        let mut points = points.clone();
        for point in points.iter_rows_mut() {
            for ((x, [low, high]), center) in point.iter_mut().zip(&self.fences).zip(&self.center) {
                *x = x.max(*low).min(*high) - center;
            }
        }
        points
    }

    pub(super) fn apply(&self, map: &Map, mixing: Option<&Matrix>, points: &Matrix) -> Matrix {
        self.complete(map, mixing, points, map.by_columns(points))
    }

    /// The later steps, for points that the columns' maps have sent to `images`.
    pub(super) fn complete(
        &self,
        map: &Map,
        mixing: Option<&Matrix>,
        points: &Matrix,
        mut images: Matrix,
    ) -> Matrix {
        if let Some(mixing) = mixing {
            images.add_scaled(1.0, &self.fenced(&images).times(mixing).times(&self.axes.back));
        }
        if let Some(field) = &map.field {
            let moves = field.moves_at(&self.fenced(&images).times(&self.field_axes.into));
            images.add_scaled(1.0, &moves.times(&self.field_axes.back));
        }
        for (image, point) in images.iter_rows_mut().zip(points.iter_rows()) {
            for ((image, &x), column) in image.iter_mut().zip(point).zip(&map.columns) {
                *image = column.finish(x, *image);
            }
        }
        images
    }

    /// Drops the maps from which a row of the input could be worked out.
    pub(crate) fn forget_points(&mut self) {
        self.each.iter_mut().for_each(|map| drop(map.take_if(|map| map.is_a_point)));
    }

    /// Puts the maps at the positions `kept` among `count` measures, and gives the others none.
    pub(crate) fn spread_over(&mut self, kept: &[usize], count: usize) {
        let mut each = vec![None; count];
        kept.iter().zip(self.each.drain(..)).for_each(|(&l, map)| each[l] = map);
        self.each = each;
    }

    /// Refuses maps whose parts do not fit together, as those of a damaged file may not.
    pub(crate) fn check(&self, d: usize) -> Result<()> {
        let fit = |Axes { into, back }: &Axes| {
            (into.rows(), back.cols(), back.rows()) == (d, d, into.cols())
        };
        let (dim, field_dim) = (self.axes.into.cols(), self.field_axes.into.cols());
        let is_sound = |map: &Map| {
            map.columns.len() == d
                && map.columns.iter().all(ColumnMap::is_sound)
                && map.linear.iter().all(|linear| (linear.rows(), linear.cols()) == (dim, dim))
                && map.field.iter().all(|field| field.is_sound(field_dim))
        };
        ensure!(
            (self.center.len(), self.fences.len()) == (d, d)
                && fit(&self.axes)
                && fit(&self.field_axes)
                && self.each.iter().flatten().all(is_sound),
            "its maps do not fit its support"
        );
        Ok(())
    }
}

impl Map {
    pub fn by_columns(&self, points: &Matrix) -> Matrix {
        let mut images = points.clone();
        for image in images.iter_rows_mut() {
            image.iter_mut().zip(&self.columns).for_each(|(x, column)| *x = column.apply(*x));
        }
        images
    }
}
