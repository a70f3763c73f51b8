//! Finds the cells of weighted points that matter to a place, without visiting the others.
//!
//! With heights w_j = v_j − ‖z_j‖², the term of z_j at a point s is exp(w_j + 2s·z_j), and at a
//! node g it is exp(w_j − ‖z_j‖² + 4g·z_j), up to factors that all terms share. A plane over the
//! heights in a box bounds their sum from above, and Jensen's inequality bounds one cell's sum
//! from below. Any plane gives true bounds; a good one only makes them tight.

use std::array::from_fn;
use std::f64::consts::LOG2_E;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::cells::{Cell, Cells, Extent};
use super::lanes::{LANES, group, largest, load, widen};
use super::lattice::inner;
use crate::numeric::simd::{Real, exp2};

/// A plane is fitted to at most about this many heights.
const SAMPLES: usize = 24;

/// Σ exp(w_j − slope·(z_j − middle)) ≤ exp(level), over the points of a subtree.
#[derive(Clone, Copy)]
struct Roof<const D: usize> {
    extent: Extent<D>,
    slope: [f64; D],
    level: f64,
}

/// Σ exp(w_j + pull·z_j) ≥ exp(level + pull·mean), over the points of a cell.
#[derive(Clone, Copy)]
struct Floor<const D: usize> {
    level: f64,
    mean: [f64; D],
    /// The mean of ‖z_j‖², under the same weights.
    square: f64,
}

pub struct Bounds<const D: usize> {
    cells: Vec<(Roof<D>, Floor<D>)>,
    /// For each subtree of several cells, at the index of the last cell of its first half.
    subtrees: Vec<Roof<D>>,
}

impl<const D: usize> Bounds<D> {
    pub fn new<T: Real>(sources: &Cells<T, D>, weights: &[f64], level: Level) -> Self {
        let summary = |scratch: &mut _, cell| dispatch!(level, simd => summarise(simd, sources, cell, weights, scratch));
        let cells: Vec<_> =
            sources.cells.par_iter().with_min_len(16).map_init(Vec::new, summary).collect();
        let mut subtrees: Vec<_> = cells[1..].iter().map(|cell| cell.0).collect();
        cover(&cells, &mut subtrees);
        Self { cells, subtrees }
    }

    /// Lists the cells that may give over e^−`depth` of the sum somewhere in `place`, each with
    /// the logarithm of a bound on that share. The place holds points, or else `NODES`.
    pub fn search<const NODES: bool>(
        &self,
        place: &Extent<D>,
        depth: f64,
        found: &mut Vec<(u32, f64)>,
    ) {
        found.clear();
        let mut search = Search::<D, NODES> { place, depth, witness: &self.cells[0].1, found };
        search.visit(self, 0..self.cells.len(), f64::INFINITY);
        // The last witness is the best, and rules out some of the cells that were met before it.
        let mut found = std::mem::take(search.found);
        found.retain_mut(|(cell, share)| {
            *share = share.min(search.share(&self.cells[*cell as usize].0));
            *share > -depth
        });
        *search.found = found;
    }

    fn roof(&self, cells: &Range<usize>) -> &Roof<D> {
        match cells.len() {
            1 => &self.cells[cells.start].0,
            count => &self.subtrees[cells.start + count / 2 - 1],
        }
    }
}

struct Search<'a, const D: usize, const NODES: bool> {
    place: &'a Extent<D>,
    depth: f64,
    /// The cell with the largest sum so far at the middle of the place.
    witness: &'a Floor<D>,
    found: &'a mut Vec<(u32, f64)>,
}

impl<'a, const D: usize, const NODES: bool> Search<'a, D, NODES> {
    const PULL: f64 = if NODES { 4.0 } else { 2.0 };

    fn visit(&mut self, bounds: &'a Bounds<D>, cells: Range<usize>, share: f64) {
        if cells.len() == 1 {
            let at_middle = |floor: &Floor<D>| {
                Self::level(floor) + Self::PULL * inner(self.place.middle, floor.mean)
            };
            let floor = &bounds.cells[cells.start].1;
            if at_middle(floor) > at_middle(self.witness) {
                self.witness = floor;
            }
            return self.found.push((cells.start as u32, share));
        }
        let middle = cells.start + cells.len() / 2;
        let mut halves = [cells.start..middle, middle..cells.end]
            .map(|half| (self.share(bounds.roof(&half)), half));
        if halves[1].0 > halves[0].0 {
            halves.swap(0, 1);
        }
        for (share, half) in halves {
            if share > -self.depth {
                self.visit(bounds, half, share);
            }
        }
    }

    fn level(floor: &Floor<D>) -> f64 {
        if NODES { floor.level - floor.square } else { floor.level }
    }

    /// The most that log(sum under the roof / sum of the witness) can be in the place. It is convex
    /// there and a sum over the axes, so the two ends of each axis decide.
    #[inline(always)]
    fn share(&self, roof: &Roof<D>) -> f64 {
        let mut share = roof.level - Self::level(self.witness);
        for a in 0..D {
            let (middle, half) = (roof.extent.middle[a], roof.extent.half[a]);
            let [low, high] = [-self.place.half[a], self.place.half[a]].map(|end| {
                let pull = Self::PULL * (self.place.middle[a] + end);
                let slope = roof.slope[a] + pull;
                let rise = if NODES {
                    let y = (0.5 * slope - middle).max(-half).min(half);
                    slope * y - (middle + y) * (middle + y)
                } else {
                    slope.abs() * half
                };
                rise + pull * (middle - self.witness.mean[a])
            });
            share += if low > high { low } else { high };
        }
        share
    }
}

#[inline(always)]
fn summarise<T: Real, S: Simd, const D: usize>(
    simd: S,
    sources: &Cells<T, D>,
    cell: &Cell<D>,
    weights: &[f64],
    scratch: &mut Vec<f64>,
) -> (Roof<D>, Floor<D>) {
    let (count, centre, extent) = (cell.points.len(), cell.centre, cell.extent);
    // Heights are taken about the centre first, where they are precise.
    let slope = fit(count, |i| {
        let x = sources.offset(cell.points.start + i);
        (x, weights[cell.points.start + i] - inner(x, x))
    });
    scratch.clear();
    for start in cell.points.clone().step_by(LANES) {
        let mut terms = group(weights, start);
        for (offsets, slope) in sources.offsets.iter().zip(slope) {
            let x = group(offsets, start);
            terms = from_fn(|i| terms[i] - x[i].into() * (x[i].into() + slope));
        }
        scratch.extend(terms);
    }
    scratch[count..].fill(f64::NEG_INFINITY);
    let peak = largest(simd, scratch, |term| term);
    let zero = S::f64s::splat(simd, 0.0);
    let (mut total, mut square, mut moments) = (zero, zero, [zero; D]);
    for i in (0..count).step_by(S::f64s::LEN) {
        let term = exp2::<f64, S>(simd, (load(simd, scratch, i) - peak.max(f64::MIN)) * LOG2_E);
        total += term;
        for (offsets, moment) in sources.offsets.iter().zip(&mut moments) {
            let x = widen(simd, &offsets[cell.points.start + i..]);
            *moment = term.mul_add(x, *moment);
            square = (term * x).mul_add(x, square);
        }
    }
    let total = total.reduce_sum();
    let (mut mean, square) = ([0.0; D], square.reduce_sum() / total);
    for a in 0..D {
        mean[a] = moments[a].reduce_sum() / total;
    }
    let level = peak + total.ln() - inner(centre, centre);
    let slope = from_fn(|a| slope[a] - 2.0 * centre[a]);
    let to_middle = from_fn(|a| extent.middle[a] - centre[a]);
    let floor = Floor {
        level: level + inner(slope, mean),
        mean: from_fn(|a| centre[a] + mean[a]),
        square: square + inner(centre, centre) + 2.0 * inner(centre, mean),
    };
    (Roof::new(extent, slope, level + inner(slope, to_middle)), floor)
}

impl<const D: usize> Roof<D> {
    /// Raises the level past the rounding errors of far points.
    fn new(extent: Extent<D>, slope: [f64; D], level: f64) -> Self {
        let reach: [f64; D] = from_fn(|a| extent.middle[a].abs() + extent.half[a]);
        let size = level.abs().min(f64::MAX) + inner(reach, from_fn(|a| reach[a] + slope[a].abs()));
        Self { extent, slope, level: level + 1e-14 * size }
    }
}

/// Fills in the roofs of all the subtrees over `cells`, and returns the extent of the whole.
fn cover<const D: usize>(cells: &[(Roof<D>, Floor<D>)], subtrees: &mut [Roof<D>]) -> Extent<D> {
    if let [(roof, _)] = cells {
        return roof.extent;
    }
    let halves = cells.split_at(cells.len() / 2);
    let (first, rest) = subtrees.split_at_mut(halves.0.len() - 1);
    let (whole, second) = rest.split_at_mut(1);
    let (first, second) = if cells.len() > 256 {
        rayon::join(|| cover(halves.0, first), || cover(halves.1, second))
    } else {
        (cover(halves.0, first), cover(halves.1, second))
    };
    let extent = first.union(&second);
    let slope = fit(cells.len(), |i| (cells[i].1.mean, cells[i].1.level));
    let level = |(roof, _): &(Roof<D>, _)| {
        let Extent { middle, half } = roof.extent;
        roof.level + inner(half, from_fn(|a| (roof.slope[a] - slope[a]).abs()))
            - inner(slope, from_fn(|a| middle[a] - extent.middle[a]))
    };
    let highest = cells.iter().map(level).fold(f64::NEG_INFINITY, f64::max);
    whole[0] = Roof::new(extent, slope, highest + (cells.len() as f64).ln());
    extent
}

/// The slope of a plane through some of `count` (point, height) pairs, leaving out deep pits.
fn fit<const D: usize>(count: usize, pair: impl Fn(usize) -> ([f64; D], f64)) -> [f64; D] {
    let mut slope = [0.0; D];
    if count < 2 {
        return slope;
    }
    let (mut samples, mut kept) = ([([0.0; D], 0.0); SAMPLES], 0);
    for sample in (0..count).step_by(count.div_ceil(SAMPLES)).map(pair) {
        samples[kept] = sample;
        kept += usize::from(sample.1.is_finite());
    }
    while kept > 1 {
        let samples = &mut samples[..kept];
        let mean: [f64; D] = from_fn(|a| samples.iter().map(|s| s.0[a]).sum::<f64>() / kept as f64);
        let mean_height = samples.iter().map(|s| s.1).sum::<f64>() / kept as f64;
        let (mut spread, mut rise) = ([[0.0; D]; D], [0.0; D]);
        for (point, height) in samples.iter_mut() {
            (*point, *height) = (from_fn(|a| point[a] - mean[a]), *height - mean_height);
            for a in 0..D {
                rise[a] += point[a] * *height;
                (0..D).for_each(|b| spread[a][b] += point[a] * point[b]);
            }
        }
        // A few Gauss–Seidel steps, unlike an exact solve, stay tame when the points are in line.
        for a in (0..4 * D).map(|step| step % D) {
            slope[a] += (rise[a] - inner(spread[a], slope)) / (spread[a][a] + 1e-9);
        }
        let above = |sample: &([f64; D], f64)| sample.1 - inner(slope, sample.0);
        if kept < 4 * D || samples.iter().all(|sample| above(sample) > -10.0) {
            break;
        }
        let all = std::mem::take(&mut kept);
        for i in 0..all {
            samples[kept] = samples[i];
            kept += usize::from(above(&samples[i]) > -5.0);
        }
    }
    if slope.iter().all(|slope| slope.is_finite()) { slope } else { [0.0; D] }
}
