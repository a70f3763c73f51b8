//! A sweep as two transforms: from the columns to the rows, and back.

use std::array::from_fn;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::cells::Cells;
use super::costs::{Budget, PredictedTimes};
use super::lattice::Lattice;
use super::transform::{Transform, Value};
use crate::numeric::simd::Real;
use crate::numeric::{exp_in_place, ln_in_place};
use crate::transport::kernel::request::{Request, Sums};
use crate::{Matrix, Method, Observer, Result};

/// Columns sorted for one precision and dimension.
pub trait Grid: Send + Sync {
    /// `None` if the points are beyond the grid, or if it is predicted to take over `limit`
    /// nanoseconds.
    fn sweep(
        &self,
        request: &Request<'_>,
        limit: f64,
        observer: &dyn Observer,
    ) -> Result<Option<Sums>>;
}

/// `None` past [`MAX_GRID_DIM`].
pub fn prepare_grid<T: Real>(columns: &Arc<Matrix>, lattice: Lattice) -> Option<Box<dyn Grid>> {
    let points = Arc::clone(columns);
    Some(match columns.cols() {
        1 => Box::new(Columns::<T, 1> { points, lattice, cells: OnceLock::new() }),
        2 => Box::new(Columns::<T, 2> { points, lattice, cells: OnceLock::new() }),
        3 => Box::new(Columns::<T, 3> { points, lattice, cells: OnceLock::new() }),
        _ => return None,
    })
}

struct Columns<T, const D: usize> {
    points: Arc<Matrix>,
    lattice: Lattice,
    /// Sorted during the first sweep, beside its rows.
    cells: OnceLock<Option<Cells<T, D>>>,
}

impl<T: Real, const D: usize> Grid for Columns<T, D> {
    fn sweep(
        &self,
        request: &Request<'_>,
        limit: f64,
        observer: &dyn Observer,
    ) -> Result<Option<Sums>> {
        let lattice = &self.lattice;
        let (rows, columns) = rayon::join(
            || Cells::new(request.rows, lattice),
            || {
                let cells =
                    self.cells.get_or_init(|| Cells::new(&self.points, lattice)).as_ref()?;
                Some((cells, cells.sort(request.potential.iter().copied())))
            },
        );
        let (Some(rows), Some((columns, weights))) = (&rows, columns) else { return Ok(None) };
        let budget = |limit, runs| Budget::new(PredictedTimes::of::<T>(D), limit, runs, observer);

        let Some(forward) =
            Transform::new((columns, weights), rows, lattice, &budget(limit / 2.0, 1))
        else {
            return observer.check().map(|()| None);
        };
        let values = forward.run(None, request.row_moment, observer)?;
        let row_log_sums = rows.unsort(&values, |_, values, logs| {
            logs.iter_mut().zip(values).for_each(|(log, value)| *log = value.total.into());
            ln_in_place(logs);
            logs.iter_mut().zip(values).for_each(|(log, value)| *log += value.scale);
        });
        let kept = request.trim.map(|trim| trim.keep(request.mass, &row_log_sums));
        let request =
            &Request { mass: kept.as_ref().map_or(request.mass, |kept| &kept.mass), ..*request };
        let mut row_moment = Matrix::zeros(0, D);
        if request.row_moment {
            row_moment = self.moment(request.rows, request.mass, rows, &values);
        }
        drop((forward, values));
        let (count, total) = (self.points.rows(), request.mass.iter().sum::<f64>());
        let mut sums = Sums {
            row_log_sums,
            column_mass: Vec::new(),
            row_moment,
            column_moment: Matrix::zeros(count, 0),
            kept: None,
            method: Method::Grid,
        };
        if total == 0.0 {
            sums.column_mass = vec![0.0; count];
            sums.column_moment = Matrix::zeros(count, request.carry.map_or(0, Matrix::cols));
            return Ok(Some(sums));
        }

        let mut log_mass = request.mass.to_vec();
        ln_in_place(&mut log_mass);
        let weights = rows.sort(log_mass.into_iter().zip(&sums.row_log_sums).map(|(p, r)| p - r));
        let budget = budget(limit, 1 + request.extra_coordinates());
        let Some(backward) = Transform::new((rows, weights), columns, lattice, &budget) else {
            return observer.check().map(|()| None);
        };
        let carries_rows = request.carries_rows();
        let values = backward.run(None, carries_rows, observer)?;
        sums.column_mass = column_sums(columns, request, &values);
        // Rounding in f32 is slightly biased, and a cost would feel that.
        let correction = total / sums.column_mass.iter().sum::<f64>();
        sums.column_mass.iter_mut().for_each(|mass| *mass *= correction);
        if carries_rows {
            sums.column_moment = self.moment(&self.points, &sums.column_mass, columns, &values);
        } else if let Some(carry) = request.carry {
            sums.column_moment = self.carry(request, carry, &backward, observer)?;
        }
        Ok(Some(Sums { kept, ..sums }))
    }
}

fn column_sums<T: Real, const D: usize>(
    columns: &Cells<T, D>,
    request: &Request<'_>,
    values: &[Value<T, D>],
) -> Vec<f64> {
    columns.unsort(values, |first, values, sums| {
        for ((sum, value), v) in sums.iter_mut().zip(values).zip(&request.potential[first..]) {
            *sum = value.scale + v;
        }
        exp_in_place(sums);
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum *= value.total.into());
    })
}

impl<T: Real, const D: usize> Columns<T, D> {
    /// Each point's mass times the mean of its partners.
    fn moment(
        &self,
        points: &Matrix,
        mass: &[f64],
        cells: &Cells<T, D>,
        values: &[Value<T, D>],
    ) -> Matrix {
        let (mut moment, length) = (Matrix::zeros(points.rows(), D), self.lattice.unit.recip());
        let points = points.data().as_chunks::<D>().0.par_iter().zip(mass).zip(&cells.places);
        let moments = moment.data_mut().as_chunks_mut::<D>().0.par_iter_mut();
        moments.zip(points).with_min_len(4096).for_each(|(moment, ((point, mass), &place))| {
            let shift = values[place as usize].shift;
            *moment = from_fn(|a| mass * (point[a] + length * shift[a].into()));
        });
        moment
    }

    /// Sends each coordinate of `carry` along the links that the masses took.
    fn carry(
        &self,
        request: &Request<'_>,
        carry: &Matrix,
        backward: &Transform<'_, T, D>,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        let mut moment = Matrix::zeros(self.points.rows(), carry.cols());
        for axis in 0..carry.cols() {
            let values = carry.column(axis);
            let size = values.iter().fold(f64::MIN_POSITIVE, |size, x| size.max(x.abs()));
            let factors = backward.sources.sort(values.into_iter().map(|x| T::of(x / size)));
            let sums = column_sums(
                backward.targets,
                request,
                &backward.run(Some(&factors), false, observer)?,
            );
            moment.iter_rows_mut().zip(sums).for_each(|(row, sum)| row[axis] = size * sum);
        }
        Ok(moment)
    }
}
