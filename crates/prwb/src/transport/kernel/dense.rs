//! The kernel that visits every pair of points, a tile at a time.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::request::{Request, Sums};
use super::tile;
use super::tile::{AXES, ROWS};
use super::trim::Trim;
use crate::numeric::simd::{Aligned, Real, Vector};
use crate::numeric::{axpy, dot, exp_in_place, ln_in_place};
use crate::{Matrix, Method, Observer, Result, thresholds};

/// Stored entries serve while no potential has moved further than this. They have a floor of
/// 2^−64 of their row's largest, which must stay negligible after rescaling.
const MAX_DRIFT: f64 = 12.0;

/// The columns, packed for one precision and instruction set.
pub struct Dense<T> {
    level: Level,
    lanes: usize,
    dim: usize,
    reg: f64,
    /// Points times this have dot products of 2 s·z/η, in powers of two.
    unit: f64,
    packed: Aligned<T>,
    /// ‖z‖²/η for each column.
    norms: Vec<f64>,
}

/// Every kernel entry of one measure, as it was at some earlier potentials.
pub struct Stored<T> {
    potential: Vec<f64>,
    /// Each tile's entries.
    entries: Aligned<T>,
    /// The logarithm of the factor that each row's entries leave out.
    row_logs: Vec<f64>,
}

/// The part of the output that belongs to a range of rows.
struct Share<'a, T> {
    rows: Range<usize>,
    /// The logarithm of the factor left out of each row's entries, and the sum of those entries.
    logs: &'a mut [f64],
    totals: &'a mut [f64],
    moments: &'a mut [f64],
    /// Empty unless the entries are stored.
    entries: &'a mut [T],
}

/// Where a sweep's entries come from, with a value per column.
#[derive(Clone, Copy)]
enum Source<'a, T> {
    Computed { offsets: &'a [T], shift: f64 },
    Stored { factors: &'a [T] },
}

impl<T: Real> Dense<T> {
    pub fn new(level: Level, columns: &Matrix, reg: f64) -> Self {
        fn lanes<T: Real, S: Simd>(_: S) -> usize {
            Vector::<T, S>::LEN
        }
        let (lanes, dim) = (dispatch!(level, simd => lanes::<T, _>(simd)), columns.cols());
        let unit = (2.0 * LOG2_E / reg).sqrt();
        let mut packed = Aligned::zeros(columns.rows().next_multiple_of(lanes) * dim);
        let vectors = columns.data().chunks(lanes * dim).zip(packed.chunks_exact_mut(lanes * dim));
        for (points, vector) in vectors {
            for (lane, point) in points.chunks_exact(dim).enumerate() {
                for (axis, coordinate) in point.iter().enumerate() {
                    vector[axis * lanes + lane] = T::of(coordinate * unit);
                }
            }
        }
        let norms = columns.iter_rows().map(|z| dot(z, z) / reg).collect();
        Self { level, lanes, dim, reg, unit, packed, norms }
    }

    /// The number of columns, padded to whole vectors.
    fn width(&self) -> usize {
        self.norms.len().next_multiple_of(self.lanes)
    }

    fn padded(&self, values: impl Iterator<Item = f64>, padding: f64) -> Aligned<T> {
        let mut out = Aligned::zeros(self.width());
        out[self.norms.len()..].fill(T::of(padding));
        out.iter_mut().zip(values).for_each(|(target, value)| *target = T::of(value));
        out
    }

    /// One sweep. With a `store`, entries are kept there, and reused unless row moments are wanted.
    pub fn sweep(
        &self,
        request: &Request<'_>,
        store: Option<&mut Option<Stored<T>>>,
        observer: &dyn Observer,
    ) -> Result<Sums> {
        let count = request.rows.rows();
        if let Some(trim) = request.trim {
            return self.sweep_trimmed(request, trim, store, observer);
        }
        let Some(store) = store.filter(|_| !request.row_moment) else {
            return self.compute(request, &mut vec![0.0; count], &mut [], observer);
        };
        if let Some(stored) = store
            && let Some(sums) = self.reuse(request, stored, observer)
        {
            return sums;
        }
        let mut stored = store.take().unwrap_or_else(|| Stored {
            potential: request.potential.to_vec(),
            entries: Aligned::zeros(count.next_multiple_of(ROWS) * self.width()),
            row_logs: vec![0.0; count],
        });
        stored.potential.copy_from_slice(request.potential);
        let sums = self.compute(request, &mut stored.row_logs, &mut stored.entries, observer)?;
        *store = Some(stored);
        Ok(sums)
    }

    /// A sweep over stored entries, unless the potentials have moved too far. Its row moments are
    /// right only if they have not moved at all.
    fn reuse(
        &self,
        request: &Request<'_>,
        stored: &mut Stored<T>,
        observer: &dyn Observer,
    ) -> Option<Result<Sums>> {
        let factors = stored.factors(request.potential)?;
        let source = Source::Stored { factors: &self.padded(factors.iter().copied(), 0.0) };
        let sums = self.run(request, source, &mut stored.row_logs, &mut stored.entries, observer);
        Some(sums.map(|mut sums| {
            sums.column_mass.iter_mut().zip(&factors).for_each(|(sum, factor)| *sum *= factor);
            sums.column_moment.scale_rows(|j| factors[j]);
            sums
        }))
    }

    /// The row sums decide what is kept, so the entries are needed twice, and stored if they fit.
    fn sweep_trimmed(
        &self,
        request: &Request<'_>,
        trim: Trim<'_>,
        store: Option<&mut Option<Stored<T>>>,
        observer: &dyn Observer,
    ) -> Result<Sums> {
        let (count, mut own) = (request.rows.rows(), None);
        let fits = count * self.width() * size_of::<T>() <= thresholds::TRIMMED_SWEEP_BYTES;
        let mut store = store.filter(|_| !request.row_moment).or(fits.then_some(&mut own));
        let massless = vec![0.0; count];
        let first = Request::marginals(request.rows, &massless, request.potential);
        let logs = self.sweep(&first, store.as_deref_mut(), observer)?.row_log_sums;
        let kept = trim.keep(request.mass, &logs);
        let second = &Request { mass: &kept.mass, trim: None, ..*request };
        let reused = store.and_then(|store| self.reuse(second, store.as_mut()?, observer));
        let sums = reused.unwrap_or_else(|| self.sweep(second, None, observer))?;
        Ok(Sums { kept: Some(kept), ..sums })
    }

    /// The plan's cost, from the logarithms of stored entries: that needs no coordinates.
    pub fn stored_cost(&self, request: &Request<'_>, stored: &Stored<T>) -> Option<f64> {
        let (mut factors, mut potential) =
            (stored.factors(request.potential)?, stored.potential.clone());
        factors.resize(self.width(), 0.0);
        potential.resize(self.width(), 0.0);
        let cost = |tile: usize| {
            let entries = &stored.entries[tile * ROWS * self.width()..][..ROWS * self.width()];
            let means = dispatch!(self.level, simd => {
                tile::mean_logs(simd, entries, &factors, &potential)
            });
            let rows = request.mass[tile * ROWS..].iter().zip(&stored.row_logs[tile * ROWS..]);
            rows.zip(means).map(|((mass, log), mean)| -mass * (mean + log)).sum::<f64>()
        };
        let tiles = (0..request.mass.len().div_ceil(ROWS)).into_par_iter().with_min_len(8);
        Some(self.reg * tiles.map(cost).collect::<Vec<_>>().iter().sum::<f64>())
    }

    fn compute(
        &self,
        request: &Request<'_>,
        logs: &mut [f64],
        entries: &mut [T],
        observer: &dyn Observer,
    ) -> Result<Sums> {
        let offsets = || request.potential.iter().zip(&self.norms).map(|(v, norm)| v - norm);
        // Taking out the largest keeps the columns that matter small, and so precise.
        let shift = offsets().fold(f64::MIN, |a, b| if b > a { b } else { a });
        let offsets = self.padded(offsets().map(|w| (w - shift) * LOG2_E), f64::NEG_INFINITY);
        self.run(request, Source::Computed { offsets: &offsets, shift }, logs, entries, observer)
    }

    fn run(
        &self,
        request: &Request<'_>,
        source: Source<'_, T>,
        logs: &mut [f64],
        entries: &mut [T],
        observer: &dyn Observer,
    ) -> Result<Sums> {
        let (count, columns) = (request.rows.rows(), self.norms.len());
        let mut totals = vec![0.0; count];
        let mut row_moment = Matrix::zeros(if request.row_moment { count } else { 0 }, self.dim);
        let moments = row_moment.data_mut();
        let share = Share { rows: 0..count, logs, totals: &mut totals, moments, entries };
        let sums = self.divide(request, source, share, observer)?;
        ln_in_place(&mut totals);
        axpy(&mut totals, 1.0, logs);

        let carried = request.carry.map_or(0, Matrix::cols);
        let mut column_mass = Vec::with_capacity(self.width());
        let mut column_moment = Matrix::zeros(columns, carried);
        let mut targets = column_moment.iter_rows_mut();
        for vector in sums.chunks_exact((1 + carried) * self.lanes) {
            column_mass.extend_from_slice(&vector[..self.lanes]);
            for (lane, target) in (0..self.lanes).zip(&mut targets) {
                for (axis, value) in target.iter_mut().enumerate() {
                    *value = vector[(1 + axis) * self.lanes + lane];
                }
            }
        }
        column_mass.truncate(columns);
        Ok(Sums {
            row_log_sums: totals,
            column_mass,
            row_moment,
            column_moment,
            kept: None,
            method: Method::Dense,
        })
    }

    /// Halves the rows until they are few enough for one thread and for sums in f32.
    fn divide(
        &self,
        request: &Request<'_>,
        source: Source<'_, T>,
        share: Share<'_, T>,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        let Share { rows, logs, totals, moments, entries } = share;
        let work = self.width() * (8 + self.dim);
        if rows.len() <= ((1 << 21) / work).clamp(256, 1024).min(((1 << 30) / work).max(2 * ROWS)) {
            observer.check()?;
            let share = Share { rows, logs, totals, moments, entries };
            return Ok(dispatch!(self.level, simd => self.tiles(simd, request, source, share)));
        }
        let half = (rows.len() / 2).next_multiple_of(ROWS);
        let (logs, totals) = (logs.split_at_mut(half), totals.split_at_mut(half));
        let moments = moments.split_at_mut(moments.len().min(half * self.dim));
        let entries = entries.split_at_mut(entries.len().min(half * self.width()));
        let rows = (rows.start..rows.start + half, rows.start + half..rows.end);
        let first = Share {
            rows: rows.0,
            logs: logs.0,
            totals: totals.0,
            moments: moments.0,
            entries: entries.0,
        };
        let second = Share {
            rows: rows.1,
            logs: logs.1,
            totals: totals.1,
            moments: moments.1,
            entries: entries.1,
        };
        let (first, second) = rayon::join(
            || self.divide(request, source, first, observer),
            || self.divide(request, source, second, observer),
        );
        let mut sums = first?;
        axpy(&mut sums, 1.0, &second?);
        Ok(sums)
    }

    /// Sweeps some rows, and returns their column sums as \[vector\]\[mass, carried values\]\[lane\].
    #[inline(always)]
    fn tiles<S: Simd>(
        &self,
        simd: S,
        request: &Request<'_>,
        source: Source<'_, T>,
        share: Share<'_, T>,
    ) -> Vec<f64> {
        let (size, dim) = (ROWS * self.width(), self.dim);
        let carried = request.carry.map_or(0, Matrix::cols);
        let mut scratch = Aligned::zeros(if share.entries.is_empty() { size } else { 0 });
        let mut sums = Aligned::zeros((1 + carried) * self.width());
        let mut lines = vec![[T::default(); ROWS]; dim + 1 + carried];
        let (points, weights) = lines.split_at_mut(dim);
        let smallest_mass = (0.75 * T::LOWEST_EXPONENT).exp2().max(1e-60);

        for start in (0..share.rows.len()).step_by(ROWS) {
            let (first, count) = (share.rows.start + start, ROWS.min(share.rows.len() - start));
            let place = start * self.width();
            let tile = share.entries.get_mut(place..place + size).unwrap_or(&mut scratch);
            let totals = match source {
                Source::Stored { factors } => tile::row_products(simd, tile, factors, (0, 1)),
                Source::Computed { offsets, shift } => {
                    let logs = &mut share.logs[start..start + count];
                    for (r, log) in logs.iter_mut().enumerate() {
                        let row = request.rows.row(first + r);
                        points.iter_mut().zip(row).for_each(|(p, x)| p[r] = T::of(x * self.unit));
                        *log = shift - dot(row, row) / self.reg;
                    }
                    let peaks = tile::exponents(simd, tile, points, &self.packed, offsets);
                    logs.iter_mut().zip(peaks).for_each(|(log, peak)| *log += LN_2 * peak.into());
                    tile::exponentiate(simd, tile, &peaks)
                }
            };

            let mut scales = [0.0; ROWS];
            for (r, &mass) in request.mass[first..first + count].iter().enumerate() {
                share.totals[start + r] = totals[r].into();
                scales[r] = if mass < smallest_mass { 0.0 } else { mass / totals[r].into() };
            }
            if scales == [0.0; ROWS] {
                continue;
            }
            weights[0] = scales.map(T::of);
            if let Some(carry) = request.carry {
                for (r, scale) in scales.iter().enumerate() {
                    // Rows past the end have no mass, so any row can stand in for them.
                    let values = carry.row(first + r.min(count - 1));
                    weights[1..]
                        .iter_mut()
                        .zip(values)
                        .for_each(|(w, x)| w[r] = T::of(scale * self.unit * x));
                }
            }
            tile::add_columns(simd, tile, weights, &mut sums);

            let mut write = |axis: usize, products: [T; ROWS]| {
                for r in 0..count {
                    share.moments[(start + r) * dim + axis] =
                        scales[r] * products[r].into() * self.unit.recip();
                }
            };
            let axes = if request.row_moment { dim } else { 0 };
            for group in 0..axes / AXES {
                let products =
                    tile::row_products_of_axes(simd, tile, &self.packed, (group * AXES, dim));
                (0..AXES).for_each(|a| write(group * AXES + a, products[a]));
            }
            for axis in axes - axes % AXES..axes {
                write(axis, tile::row_products(simd, tile, &self.packed, (axis, dim)));
            }
        }
        let mut sums: Vec<f64> = sums.iter().map(|&sum| sum.into()).collect();
        for vector in sums.chunks_exact_mut((1 + carried) * self.lanes) {
            vector[self.lanes..].iter_mut().for_each(|sum| *sum *= self.unit.recip());
        }
        sums
    }
}

impl<T> Stored<T> {
    /// The factor on each column that brings the entries to `potential`, unless that is too far.
    fn factors(&self, potential: &[f64]) -> Option<Vec<f64>> {
        let mut drift = potential.to_vec();
        axpy(&mut drift, -1.0, &self.potential);
        drift.iter().all(|drift| drift.abs() <= MAX_DRIFT).then(|| {
            exp_in_place(&mut drift);
            drift
        })
    }
}
