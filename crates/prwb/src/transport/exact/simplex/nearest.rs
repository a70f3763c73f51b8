//! Each point's cheapest partners, found without storing the costs.
//!
//! An f32 matrix product bounds every cost from below. Only the few pairs that the bounds cannot
//! rule out are then measured in f64, so the answer is exact.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, f64x8};
use rayon::prelude::*;

use super::tree::Edge;
use crate::numeric::simd::{Aligned, level};
use crate::numeric::{dot, vector};
use crate::{Matrix, Observer, Result};

/// The rows whose sums stay in registers, and those that share a pass over the targets.
const TILE_ROWS: usize = 6;
const BLOCK_ROWS: usize = 24;
/// Targets are padded to a multiple of two of the widest vectors.
const PADDED: usize = 32;
const LANES: usize = 16;
/// Fewer multiplications than this are not worth handing to another thread.
const TASK_WORK: usize = 1 << 22;

/// For each point of `from` in turn, the `count` points j of `to` with the least squared distance
/// plus `potential[j]`, best first. `count` is under 16, and at most the number of points of `to`.
pub fn nearest(
    from: &Matrix,
    to: &Matrix,
    potential: &[f64],
    count: usize,
    observer: &dyn Observer,
) -> Result<Vec<Edge>> {
    assert!(count < LANES && count <= to.rows());
    let screen = Screen::new(from, to, potential);
    let mut found = vec![Edge::default(); from.rows() * count];
    let blocks = found.par_chunks_mut(BLOCK_ROWS * count).enumerate();
    let per_task = TASK_WORK / (BLOCK_ROWS * to.rows() * (to.cols() + 8)) + 1;
    blocks.with_min_len(per_task).try_for_each_init(Scratch::default, |scratch, (block, found)| {
        dispatch!(level(), simd => screen.search(simd, block * BLOCK_ROWS, count, found, scratch));
        observer.check()
    })?;
    Ok(found)
}

/// With x and y centred apart by `gap` and divided by `scale`, a cost plus its potential is
/// scale² · (‖x + gap‖² + bias − 2 x·y), where the bias depends on y alone.
struct Screen<'a> {
    from: &'a Matrix,
    to: &'a Matrix,
    potential: &'a [f64],
    center: Vec<f64>,
    gap: Vec<f64>,
    scale: f64,
    /// A bound on the relative error of the product.
    error: f64,
    /// The bias that was taken out of all, to keep them small.
    common_bias: f64,
    /// For each group of targets, their biases and then each of their coordinates.
    packed: Aligned<f32>,
    width: usize,
}

#[derive(Default)]
struct Scratch {
    points: Vec<f32>,
    bounds: Aligned<f32>,
    measured: Vec<(f64, Edge)>,
}

/// A middle that outliers do not move: each coordinate's median over a few of the points.
fn middle(points: &Matrix) -> Vec<f64> {
    let every = points.rows().div_ceil(15);
    (0..points.cols()).map(|a| median(points.iter_rows().step_by(every).map(|x| x[a]))).collect()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let half = values.len() / 2;
    *values.select_nth_unstable_by(half, f64::total_cmp).1
}

#[inline(always)]
fn squared_distance<S: Simd>(simd: S, x: &[f64], y: &[f64]) -> f64 {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<8>(), y.as_chunks::<8>());
    let rest = vector::squared_distance(x_rest, y_rest);
    if x.is_empty() {
        return rest;
    }
    let mut sum = f64x8::splat(simd, 0.0);
    for (x, y) in x.iter().zip(y) {
        let gap = f64x8::load_array_ref(simd, x) - f64x8::load_array_ref(simd, y);
        sum = gap.mul_add(gap, sum);
    }
    rest + sum.reduce_sum()
}

impl<'a> Screen<'a> {
    fn new(from: &'a Matrix, to: &'a Matrix, potential: &'a [f64]) -> Self {
        let (dim, center, to_center) = (to.cols(), middle(from), middle(to));
        let (reach, width) =
            dispatch!(level(), simd => Self::measure(simd, [(from, &center), (to, &to_center)]));
        // The floor keeps everything finite where each cloud is a single spot.
        let apart = vector::squared_distance(&center, &to_center);
        let largest =
            potential.iter().fold(apart, |largest, potential| potential.abs().max(largest));
        let scale = reach.max(1e-30 * largest).max(1e-300).sqrt();
        let gap: Vec<f64> = center.iter().zip(&to_center).map(|(x, y)| (x - y) / scale).collect();
        let error = (dim + 8) as f64 * f64::from(f32::EPSILON);
        let mut packed = Aligned::zeros(to.rows().next_multiple_of(PADDED) * (dim + 1));
        let place = |j: usize| j / width * width * (dim + 1) + j % width;
        let (mut y, mut biases) = (vec![0.0; dim], Vec::with_capacity(to.rows()));
        let values = &mut *packed;
        for (j, point) in to.iter_rows().enumerate() {
            let centered =
                point.iter().zip(&to_center).map(|(y, center)| (y - center) * scale.recip());
            y.iter_mut().zip(centered).for_each(|(y, value)| *y = value);
            let lane = values[place(j) + width..].iter_mut().step_by(width);
            lane.zip(&y).for_each(|(packed, &y)| *packed = y as f32);
            biases.push(
                (1.0 - error) * dot(&y, &y) - 2.0 * dot(&gap, &y) + potential[j] / (scale * scale),
            );
        }
        let common_bias = median(biases.iter().copied());
        for j in 0..to.rows().next_multiple_of(PADDED) {
            let bias = biases.get(j).map(|bias| bias - common_bias);
            values[place(j)] = bias.map_or(f32::INFINITY, |b| (b - error * b.abs()) as f32);
        }
        Self { from, to, potential, center, gap, scale, error, common_bias, packed, width }
    }

    /// The largest squared distance of a point from its centre, and the targets in a group.
    #[inline(always)]
    fn measure<S: Simd>(simd: S, clouds: [(&Matrix, &Vec<f64>); 2]) -> (f64, usize) {
        let mut reach = 0.0;
        for (points, center) in clouds {
            for point in points.iter_rows() {
                reach = squared_distance(simd, point, center).max(reach);
            }
        }
        (reach, 2 * S::f32s::LEN)
    }

    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        first: usize,
        count: usize,
        found: &mut [Edge],
        scratch: &mut Scratch,
    ) {
        let (dim, stride) = (self.to.cols(), self.to.rows().next_multiple_of(PADDED));
        let Scratch { points, bounds, measured } = scratch;
        points.resize(BLOCK_ROWS * dim, 0.0);
        bounds.set_len(BLOCK_ROWS * stride);
        // What a row adds to all its bounds.
        let mut own = [0.0; BLOCK_ROWS];
        for r in 0..found.len() / count {
            let tile = &mut points[r / TILE_ROWS * TILE_ROWS * dim..];
            let (mut norm, mut moved) = (0.0, 0.0);
            for (a, coordinate) in self.from.row(first + r).iter().enumerate() {
                let x = (coordinate - self.center[a]) * self.scale.recip();
                tile[a * TILE_ROWS + r % TILE_ROWS] = -2.0 * x as f32;
                (norm, moved) = (norm + x * x, moved + (x + self.gap[a]).powi(2));
            }
            // The last term covers underflow in f32.
            own[r] = moved - self.error * norm + self.common_bias - 1e-36;
        }
        self.multiply(simd, points, bounds);

        for (r, found) in found.chunks_exact_mut(count).enumerate() {
            let bounds = bounds[r * stride..][..stride].as_chunks::<LANES>().0;
            measured.clear();
            let guess = ceiling(simd, bounds, count);
            self.measure_between(simd, first + r, bounds, (f32::NEG_INFINITY, guess), measured);
            let worst = keep_best(measured, count) / (self.scale * self.scale) - own[r];
            if worst > f64::from(guess) {
                let range = (guess, (worst as f32).next_up().min(f32::MAX));
                self.measure_between(simd, first + r, bounds, range, measured);
                keep_best(measured, count);
            }
            found.iter_mut().zip(&*measured).for_each(|(found, best)| *found = best.1);
        }
    }

    #[inline(always)]
    fn multiply<S: Simd>(&self, simd: S, points: &[f32], bounds: &mut [f32]) {
        let (dim, stride, lanes) = (self.to.cols(), bounds.len() / BLOCK_ROWS, S::f32s::LEN);
        debug_assert_eq!(self.width, 2 * lanes);
        for (g, group) in self.packed.chunks_exact(2 * lanes * (dim + 1)).enumerate() {
            let (bias, coordinates) = group.split_at(2 * lanes);
            let bias = [
                S::f32s::from_slice(simd, &bias[..lanes]),
                S::f32s::from_slice(simd, &bias[lanes..]),
            ];
            for (t, tile) in points.as_chunks::<TILE_ROWS>().0.chunks_exact(dim).enumerate() {
                let mut sums = [bias; TILE_ROWS];
                for (x, y) in tile.iter().zip(coordinates.chunks_exact(2 * lanes)) {
                    let y = [
                        S::f32s::from_slice(simd, &y[..lanes]),
                        S::f32s::from_slice(simd, &y[lanes..]),
                    ];
                    for r in 0..TILE_ROWS {
                        sums[r] = [y[0].mul_add(x[r], sums[r][0]), y[1].mul_add(x[r], sums[r][1])];
                    }
                }
                for (r, sums) in sums.iter().enumerate() {
                    let out =
                        &mut bounds[(t * TILE_ROWS + r) * stride + 2 * lanes * g..][..2 * lanes];
                    sums[0].store_slice(&mut out[..lanes]);
                    sums[1].store_slice(&mut out[lanes..]);
                }
            }
        }
    }

    /// Measures the pairs whose bound is above `range.0` and at most `range.1`.
    #[inline(always)]
    fn measure_between<S: Simd>(
        &self,
        simd: S,
        row: usize,
        bounds: &[[f32; LANES]],
        range: (f32, f32),
        measured: &mut Vec<(f64, Edge)>,
    ) {
        for (c, chunk) in bounds.chunks(4).enumerate() {
            let mut chosen = 0;
            for (v, bounds) in chunk.iter().enumerate() {
                let bounds = f32x16::load_array_ref(simd, bounds);
                chosen |=
                    (bounds.simd_gt(range.0) & bounds.simd_le(range.1)).to_bitmask() << (LANES * v);
            }
            while chosen != 0 {
                let column = 4 * LANES * c + chosen.trailing_zeros() as usize;
                chosen &= chosen - 1;
                let cost = squared_distance(simd, self.from.row(row), self.to.row(column));
                let edge = Edge { row: row as u32, column: column as u32, cost };
                measured.push((cost + self.potential[column], edge));
            }
        }
    }
}

/// A value that at least `count` of the bounds do not exceed, and usually few more.
#[inline(always)]
fn ceiling<S: Simd>(simd: S, bounds: &[[f32; LANES]], count: usize) -> f32 {
    let mut least = [f32x16::splat(simd, f32::MAX); 2];
    for [even, odd] in bounds.as_chunks::<2>().0 {
        least = [
            least[0].min(f32x16::load_array_ref(simd, even)),
            least[1].min(f32x16::load_array_ref(simd, odd)),
        ];
    }
    let least = least[0].min(least[1]);
    // The largest lane that has at most `count` lanes below it.
    let mut below = f32x16::splat(simd, 0.0);
    for lane in least.to_array() {
        below = least.simd_gt(lane).select(below + 1.0, below);
    }
    below.simd_le(count as f32).select(least, f32x16::splat(simd, f32::MIN)).reduce_max()
}

/// Keeps the `count` best, in order, and returns the last one's value.
fn keep_best(measured: &mut Vec<(f64, Edge)>, count: usize) -> f64 {
    // Each row breaks ties in its own way, so that equal points do not all want the same partners.
    let shuffled =
        |e: &Edge| (e.column ^ e.row.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x9e37_79b1);
    let order = |p: &(f64, Edge), q: &(f64, Edge)| {
        p.0.total_cmp(&q.0).then_with(|| shuffled(&p.1).cmp(&shuffled(&q.1)))
    };
    if measured.len() > 2 * LANES {
        measured.select_nth_unstable_by(count, order);
        measured.truncate(count);
    }
    measured.sort_unstable_by(order);
    measured.truncate(count);
    measured[count - 1].0
}
