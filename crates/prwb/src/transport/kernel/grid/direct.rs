//! From the sources straight to the targets, where they are too few to pay for nodes.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;

use super::lanes::{load, store};
use super::transform::{Factors, Task, Transform, Value};
use crate::numeric::simd::{Real, exp2};

impl<T: Real, const D: usize> Transform<'_, T, D> {
    /// Sums the sources of `cells` at some targets.
    #[inline(always)]
    pub fn direct<S: Simd>(
        &self,
        simd: S,
        factors: Factors<'_, T>,
        cells: &[u32],
        task: Task<'_, T, D>,
        scratch: &mut Vec<f64>,
    ) {
        let (lanes, splat) = (S::f64s::LEN, |value: f64| S::f64s::splat(simd, value));
        let cells = cells.iter().map(|&cell| &self.sources.cells[cell as usize]);
        let count = cells.clone().map(|cell| cell.points.len()).sum::<usize>();
        // Each vector of sources has its terms, weights, factors and coordinates in a row.
        let (weight, factor, axis) = (lanes, 2 * lanes, |a: usize| (3 + a) * lanes);
        scratch.clear();
        scratch.resize(count.div_ceil(lanes) * axis(D), 0.0);
        let mut j = 0;
        for cell in cells {
            for place in cell.points.clone() {
                let source = &mut scratch[j / lanes * axis(D) + j % lanes..];
                source[weight] = self.weights[place];
                source[factor] = factors.map_or(1.0, |factors| factors[place].into());
                for (a, x) in self.sources.offset(place).into_iter().enumerate() {
                    source[axis(a)] = cell.centre[a] - task.cell.centre[a] + x;
                }
                j += 1;
            }
        }
        for j in count..count.next_multiple_of(lanes) {
            scratch[j / lanes * axis(D) + j % lanes + weight] = f64::NEG_INFINITY;
        }

        for (value, place) in task.values.iter_mut().zip(task.start..) {
            let (target, mut peaks) = (self.targets.offset(place), splat(f64::MIN));
            for sources in scratch.chunks_exact_mut(axis(D)) {
                let mut exponent = load(simd, sources, weight);
                for (a, &x) in target.iter().enumerate() {
                    let gap = load(simd, sources, axis(a)) - x;
                    exponent = gap.mul_add(-gap, exponent);
                }
                store::<f64, S>(exponent, sources, 0);
                peaks = peaks.max(exponent);
            }
            let (scale, mut totals, mut moments) =
                (peaks.reduce_max(), splat(0.0), [splat(0.0); D]);
            for sources in scratch.chunks_exact(axis(D)) {
                let term = exp2::<f64, S>(simd, (load(simd, sources, 0) - scale) * LOG2_E);
                totals = term.mul_add(load(simd, sources, factor), totals);
                for (a, moment) in moments.iter_mut().enumerate() {
                    *moment = term.mul_add(load(simd, sources, axis(a)), *moment);
                }
            }
            let (total, mut shift) = (totals.reduce_sum(), [T::default(); D]);
            for a in 0..D {
                shift[a] = T::of(moments[a].reduce_sum() / total - target[a]);
            }
            *value = Value { scale, total: T::of(total), shift };
        }
    }
}
