//! Points sorted into the occupied cells of a square lattice.

use std::array::from_fn;
use std::f64::consts::LOG2_E;
use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::lanes::{LANES, largest, narrow, widen};
use super::lattice::{Lattice, MIDDLE};
use crate::Matrix;
use crate::numeric::simd::{Real, exp2};

/// Further out than this, in units of √η, f64 cannot tell nodes apart well enough.
const MAX_COORDINATE: f64 = 1e12;

/// A box with sides along the axes.
#[derive(Clone, Copy)]
pub struct Extent<const D: usize> {
    pub middle: [f64; D],
    pub half: [f64; D],
}

impl<const D: usize> Extent<D> {
    pub fn between(low: [f64; D], high: [f64; D]) -> Self {
        Self {
            middle: from_fn(|a| 0.5 * (low[a] + high[a])),
            half: from_fn(|a| 0.5 * (high[a] - low[a])),
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::between(
            from_fn(|a| (self.middle[a] - self.half[a]).min(other.middle[a] - other.half[a])),
            from_fn(|a| (self.middle[a] + self.half[a]).max(other.middle[a] + other.half[a])),
        )
    }
}

pub struct Cell<const D: usize> {
    /// The places of its points in the sorted order.
    pub points: Range<usize>,
    pub centre: [f64; D],
    /// The smallest box around its points.
    pub extent: Extent<D>,
}

/// Sorted points, in units of √η. Each array per point has [`LANES`] spare values at its end.
pub struct Cells<T, const D: usize> {
    /// In the order of a k-d tree: each half of a range is a subtree.
    pub cells: Vec<Cell<D>>,
    /// Where each of the caller's points went.
    pub places: Vec<u32>,
    /// x, the point less its cell's centre.
    pub offsets: [Vec<T>; D],
    /// exp(4hx), which takes a point's factor from one node to the next.
    pub ratios: [Vec<T>; D],
    /// exp(−2‖x‖²), moved by those ratios from the middle of a block to its first node.
    pub firsts: Vec<T>,
}

impl<T: Real, const D: usize> Cells<T, D> {
    /// `None` if the points are none, too many, too far out or not finite.
    pub fn new(points: &Matrix, lattice: &Lattice) -> Option<Self> {
        u32::try_from(points.rows()).ok().filter(|&count| count > 0)?;
        let (width, points) = (lattice.cell_width(D), points.data().as_chunks::<D>().0);
        let scale = lattice.unit / width;

        let mut numbers = FxHashMap::<[u64; D], u32>::default();
        let mut found = Vec::<Found<D>>::new();
        let mut places = Vec::with_capacity(points.len());
        for point in points {
            // Adding this rounds to a whole number.
            const ROUNDER: f64 = (3u64 << 51) as f64;
            let key = point.map(|x| (x * scale + ROUNDER).to_bits());
            let number = *numbers.entry(key).or_insert_with(|| {
                let centre = key.map(|bits| (f64::from_bits(bits) - ROUNDER) * width);
                found.push(Found { centre, number: found.len(), count: 0 });
                found.len() as u32 - 1
            });
            found[number as usize].count += 1;
            places.push(number);
        }
        if !found.iter().flat_map(|cell| cell.centre).all(|x| x.abs() < MAX_COORDINATE) {
            return None;
        }

        arrange(&mut found);
        let (mut cursors, mut start) = (vec![(0, [0.0; D]); found.len()], 0);
        for cell in &found {
            cursors[cell.number] = (start, cell.centre);
            start += cell.count;
        }
        let mut offsets = from_fn(|_| vec![T::default(); points.len() + LANES]);
        for (point, place) in points.iter().zip(&mut places) {
            let (cursor, centre) = &mut cursors[*place as usize];
            for a in 0..D {
                offsets[a][*cursor] = T::of(point[a] * lattice.unit - centre[a]);
            }
            *place = *cursor as u32;
            *cursor += 1;
        }
        let ends = found.iter().map(|cell| (cell, cursors[cell.number].0));
        Some(dispatch!(lattice.level, simd => Self::finish(simd, ends, places, offsets, lattice)))
    }

    #[inline(always)]
    fn finish<'a, S: Simd>(
        simd: S,
        ends: impl ExactSizeIterator<Item = (&'a Found<D>, usize)>,
        places: Vec<u32>,
        offsets: [Vec<T>; D],
        lattice: &Lattice,
    ) -> Self {
        let mut cells = Vec::with_capacity(ends.len());
        for (&Found { centre, count, .. }, end) in ends {
            let (mut low, mut high) = (centre, centre);
            for a in 0..D {
                low[a] -= largest(simd, &offsets[a][end - count..end], |x| -x.into());
                high[a] += largest(simd, &offsets[a][end - count..end], Into::into);
            }
            cells.push(Cell {
                points: end - count..end,
                centre,
                extent: Extent::between(low, high),
            });
        }
        let step = 4.0 * lattice.spacing * LOG2_E;
        let zeros = || vec![T::default(); offsets[0].len()];
        let (mut ratios, mut firsts): ([_; D], _) = (from_fn(|_| zeros()), zeros());
        // In f64, since powers would multiply the slight bias of exp2 in f32.
        let lanes = S::f64s::LEN;
        for start in (0..places.len()).step_by(lanes) {
            let mut first = S::f64s::splat(simd, 0.0);
            for (offsets, ratios) in offsets.iter().zip(&mut ratios) {
                let x = widen(simd, &offsets[start..]);
                first -= x * x.mul_add(2.0 * LOG2_E, step * MIDDLE);
                narrow::<T, S>(exp2::<f64, S>(simd, x * step), &mut ratios[start..]);
            }
            narrow::<T, S>(exp2::<f64, S>(simd, first), &mut firsts[start..]);
        }
        Self { cells, places, offsets, ratios, firsts }
    }

    /// Puts a value for each of the caller's points in the sorted order.
    pub fn sort<V: Copy + Default>(&self, values: impl Iterator<Item = V>) -> Vec<V> {
        let mut sorted = vec![V::default(); self.places.len() + LANES];
        self.places.iter().zip(values).for_each(|(&place, value)| sorted[place as usize] = value);
        sorted
    }

    /// A number for each of the caller's points. `convert` gets the `sorted` values of a run of
    /// them, after the index of the first.
    pub fn unsort<V: Copy + Sync>(
        &self,
        sorted: &[V],
        convert: impl Fn(usize, &[V], &mut [f64]) + Sync,
    ) -> Vec<f64> {
        const RUN: usize = 1024;
        let mut numbers = vec![0.0; self.places.len()];
        let runs = numbers.par_chunks_mut(RUN).zip(self.places.par_chunks(RUN)).enumerate();
        runs.with_min_len(4).for_each(|(run, (numbers, places))| {
            let values: Vec<V> = places.iter().map(|&place| sorted[place as usize]).collect();
            convert(run * RUN, &values, numbers);
        });
        numbers
    }

    #[inline(always)]
    pub fn offset(&self, place: usize) -> [f64; D] {
        from_fn(|a| self.offsets[a][place].into())
    }
}

/// A cell, numbered in the order of discovery.
struct Found<const D: usize> {
    centre: [f64; D],
    number: usize,
    count: usize,
}

/// Halves the cells across their longest side, again and again.
fn arrange<const D: usize>(cells: &mut [Found<D>]) {
    if cells.len() < 2 {
        return;
    }
    let sides: [f64; D] = from_fn(|a| {
        let ends = (f64::MAX, f64::MIN);
        let (low, high) = cells
            .iter()
            .fold(ends, |(low, high), cell| (low.min(cell.centre[a]), high.max(cell.centre[a])));
        high - low
    });
    let axis = (0..D).fold(0, |best, a| if sides[a] > sides[best] { a } else { best });
    let half = cells.len() / 2;
    cells.select_nth_unstable_by(half, |a, b| a.centre[axis].total_cmp(&b.centre[axis]));
    let (first, second) = cells.split_at_mut(half);
    arrange(first);
    arrange(second);
}
