//! From the sources to the nodes.

#![allow(clippy::needless_range_loop)] // Fixed index loops unroll into registers.

use std::array::from_fn;
use std::f64::consts::LOG2_E;
use std::ops::Range;

use fearless_simd::prelude::*;

use super::lanes::{LANES, group, larger, largest, load, store};
use super::lattice::SIDE;
use super::links::Block;
use super::transform::{Factors, Transform, tilt};
use crate::numeric::simd::{Aligned, Real, Vector, exp2, ln};

/// Points written at a time: few enough for the first cache and for sums in f32.
const RUN: usize = 1024;

pub struct Scratch<T> {
    wide: Aligned<f64>,
    narrow: Aligned<T>,
}

impl<T: Real> Default for Scratch<T> {
    fn default() -> Self {
        Self { wide: Aligned::zeros(RUN + 3 * SIDE.pow(3)), narrow: Aligned::zeros(2 * RUN) }
    }
}

impl<T: Real, const D: usize> Transform<'_, T, D> {
    /// Sums a block's sources at its nodes.
    #[inline(always)]
    pub fn write<S: Simd>(
        &self,
        simd: S,
        factors: Factors<'_, T>,
        block: &Block<D>,
        (logs, signs): (&mut [f64], &mut [i8]),
        scratch: &mut Scratch<T>,
    ) {
        let logs = &mut logs[..Self::NODES];
        let (totals, rest) = scratch.wide.split_at_mut(Self::NODES);
        let (sums, rest) = rest.split_at_mut(Self::NODES);
        let (scales, exponents) = rest.split_at_mut(Self::NODES);
        logs.fill(f64::MIN);
        totals.fill(0.0);

        for cell in block.sources.iter().map(|&cell| &self.sources.cells[cell as usize]) {
            for start in cell.points.clone().step_by(RUN) {
                let points = start..cell.points.end.min(start + RUN);
                let exponents = &mut exponents[..points.len().next_multiple_of(LANES)];
                let peak = self.exponents(simd, points, tilt(block, cell), exponents);
                self.sum_powers(simd, factors, start, (exponents, peak), &mut scratch.narrow, sums);

                // At each node, the smaller of the old sum and the new is scaled to the larger.
                scales.fill(peak);
                self.add_at_nodes((block, cell), |_, g| -2.0 * g * g, scales);
                for k in (0..Self::NODES).step_by(S::f64s::LEN) {
                    let (old, new) = (load(simd, logs, k), load(simd, scales, k));
                    let (total, sum) = (load(simd, totals, k), load(simd, sums, k));
                    let ratio = exp2::<f64, S>(simd, (old - new).abs() * -LOG2_E);
                    let (kept, replaced) = (sum.mul_add(ratio, total), total.mul_add(ratio, sum));
                    store::<f64, S>(old.simd_gt(new).select(kept, replaced), totals, k);
                    store::<f64, S>(old.max(new), logs, k);
                }
            }
        }
        for (sign, &total) in signs.iter_mut().zip(&*totals) {
            *sign = i8::from(total > 0.0) - i8::from(total < 0.0);
        }
        for k in (0..Self::NODES).step_by(S::f64s::LEN) {
            let log = ln(simd, load(simd, totals, k).abs().max(1e-300));
            store::<f64, S>(log + load(simd, logs, k), logs, k);
        }
    }

    /// Sets weight + tilt·x for some sources and −∞ past them, and returns the largest.
    #[inline(always)]
    fn exponents<S: Simd>(
        &self,
        simd: S,
        points: Range<usize>,
        tilt: [f64; D],
        exponents: &mut [f64],
    ) -> f64 {
        let mut peaks = [f64::MIN; LANES];
        let groups = exponents.as_chunks_mut::<LANES>().0;
        for (exponents, start) in groups.iter_mut().zip(points.clone().step_by(LANES)) {
            let mut sums = group(&self.weights, start);
            for a in 0..D {
                let offsets = group(&self.sources.offsets[a], start);
                sums = from_fn(|i| sums[i] + tilt[a] * offsets[i].into());
            }
            if start + LANES > points.end {
                sums =
                    from_fn(|i| if start + i < points.end { sums[i] } else { f64::NEG_INFINITY });
            }
            peaks = from_fn(|i| larger(peaks[i], sums[i]));
            *exponents = sums;
        }
        largest(simd, &peaks, |peak| peak)
    }

    /// Sets each node's sum of exp(exponent − peak + 4δ·x − 2‖x‖²) over the sources from `start`.
    #[inline(always)]
    fn sum_powers<S: Simd>(
        &self,
        simd: S,
        factors: Factors<'_, T>,
        start: usize,
        (exponents, peak): (&[f64], f64),
        scratch: &mut [T],
        sums: &mut [f64],
    ) {
        let count = exponents.len();
        let (line, plane) = scratch[..2 * count].split_at_mut(count);
        let lowest = exp2::<T, S>(simd, Vector::<T, S>::splat(simd, T::of(f64::NEG_INFINITY)));
        for first in (0..count).step_by(LANES) {
            let exponents = group(exponents, first);
            let exponents: [T; LANES] = from_fn(|i| T::of((exponents[i] - peak) * LOG2_E));
            for i in (0..LANES).step_by(Vector::<T, S>::LEN) {
                // What is under the floor of exp2 must be zero, for there may be very many.
                let mut weight = exp2::<T, S>(simd, load(simd, &exponents, i)) - lowest;
                weight *= load(simd, &self.sources.firsts, start + first + i);
                if let Some(factors) = factors {
                    weight *= load(simd, factors, start + first + i);
                }
                store::<T, S>(weight, line, first + i);
            }
        }

        let ratios = |axis: usize| &self.sources.ratios[axis % D][start..start + count];
        if D == 3 {
            plane.copy_from_slice(line);
        }
        for (l, sums) in sums.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
            if D == 3 && l > 0 && l % SIDE == 0 {
                for i in (0..count).step_by(Vector::<T, S>::LEN) {
                    let weight = load(simd, plane, i) * load(simd, ratios(2), i);
                    store::<T, S>(weight, plane, i);
                    store::<T, S>(weight, line, i);
                }
            }
            *sums = powers(simd, line, ratios(0), ratios(1));
        }
    }
}

/// Σ weight · ratio^k over the points, for each k. Then each weight is multiplied by its `next`.
#[inline(always)]
fn powers<T: Real, S: Simd>(simd: S, weights: &mut [T], ratios: &[T], next: &[T]) -> [f64; SIDE] {
    let lanes = Vector::<T, S>::LEN;
    let mut totals = [Vector::<T, S>::splat(simd, T::default()); SIDE];
    let factors = ratios.chunks_exact(lanes).zip(next.chunks_exact(lanes));
    for (weights, (ratios, next)) in weights.chunks_exact_mut(lanes).zip(factors) {
        let (mut term, ratio) = (load(simd, weights, 0), load(simd, ratios, 0));
        store::<T, S>(term * load(simd, next, 0), weights, 0);
        let square = ratio * ratio;
        for k in 0..SIDE / 2 {
            totals[2 * k] += term;
            totals[2 * k + 1] = term.mul_add(ratio, totals[2 * k + 1]);
            term *= square;
        }
    }
    // Each round halves the vectors and the lanes per total, which beats one sum at a time.
    let (mut vectors, mut per_total) = (SIDE, lanes);
    while vectors > 1 && per_total > 1 {
        (vectors, per_total) = (vectors / 2, per_total / 2);
        for k in 0..vectors {
            let (even, odd) = totals[2 * k].deinterleave(totals[2 * k + 1]);
            totals[k] = even + odd;
        }
    }
    if per_total == 2 {
        let (even, odd) = totals[0].deinterleave(totals[0]);
        totals[0] = even + odd;
    }
    let mut sums = [0.0; SIDE];
    for k in 0..SIDE {
        sums[k] = totals[k / lanes][k % lanes].into();
    }
    sums
}
