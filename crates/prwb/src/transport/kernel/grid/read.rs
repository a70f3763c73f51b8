//! From the nodes to the targets.

#![allow(clippy::needless_range_loop)] // Fixed index loops unroll into registers.

use std::array::from_fn;
use std::f64::consts::{LOG2_E, PI};

use fearless_simd::prelude::*;

use super::cells::Cell;
use super::lanes::{LANES, group, larger, largest, load, store};
use super::lattice::{MIDDLE, SIDE, inner};
use super::transform::{Field, Task, Transform, Value, tilt};
use crate::numeric::simd::{Real, Vector, exp2};

/// The blocks of one cell, each as exp(scale + tilt·x) times a polynomial in a point's ratios.
#[derive(Default)]
pub struct Polynomials<T, const D: usize> {
    scales: Vec<(f64, [f64; D])>,
    coefficients: Vec<T>,
    /// For every candidate block, the logarithms of its terms at the cell's centre, and the largest.
    logs: Vec<f64>,
    peaks: Vec<f64>,
}

impl<T: Real, const D: usize> Transform<'_, T, D> {
    /// Turns into polynomials those `blocks` that matter to the cell, now that their sums are known.
    #[inline(always)]
    pub fn expand<S: Simd>(
        &self,
        simd: S,
        field: &Field,
        blocks: &[u32],
        cell: &Cell<D>,
        Polynomials { scales, coefficients, logs, peaks }: &mut Polynomials<T, D>,
    ) {
        let nodes = |number: usize| number * Self::NODES..(number + 1) * Self::NODES;
        let block = |number: usize| &self.links.blocks[blocks[number] as usize];
        let mut best = 0;
        logs.clear();
        peaks.clear();
        for b in 0..blocks.len() {
            logs.extend_from_slice(&field.logs[nodes(blocks[b] as usize)]);
            self.add_at_nodes((block(b), cell), |_, g| -2.0 * g * g, &mut logs[nodes(b)]);
            peaks.push(largest(simd, &logs[nodes(b)], |log| log));
            best = if peaks[b] > peaks[best] { b } else { best };
        }
        let k = logs[nodes(best)].iter().position(|&log| log == peaks[best]).unwrap_or(0);
        let node =
            |a: usize| ((k / SIDE.pow(a as u32) % SIDE) as f64 - MIDDLE) * self.lattice.spacing;
        let witness: [f64; D] = from_fn(|a| block(best).middle[a] - cell.centre[a] + node(a));
        // The most that a node can gain on the best one, anywhere among the cell's points.
        let gain = |a: usize, g: f64| {
            let (slope, extent) = (4.0 * (g - witness[a]), &cell.extent);
            slope * (extent.middle[a] - cell.centre[a]) + slope.abs() * extent.half[a]
        };

        scales.clear();
        coefficients.resize(logs.len() + LANES, T::default());
        for b in 0..blocks.len() {
            let (logs, signs) = (&mut logs[nodes(b)], &field.signs[nodes(blocks[b] as usize)]);
            let coefficients = &mut coefficients[scales.len() * Self::NODES..];
            for k in 0..Self::NODES {
                coefficients[k] = T::of((logs[k] - peaks[b]) * LOG2_E);
            }
            self.add_at_nodes((block(b), cell), gain, logs);
            if largest(simd, logs, |log| log) >= peaks[best] - self.lattice.depth || b == best {
                for k in (0..Self::NODES).step_by(Vector::<T, S>::LEN) {
                    store::<T, S>(exp2::<T, S>(simd, load(simd, coefficients, k)), coefficients, k);
                }
                for k in 0..Self::NODES {
                    coefficients[k] *= T::of(signs[k].into());
                }
                scales.push((peaks[b], tilt(block(b), cell)));
            }
        }
    }

    /// Sums the polynomials at some targets.
    #[inline(always)]
    pub fn read<S: Simd, const SHIFTS: bool>(
        &self,
        simd: S,
        Polynomials { scales, coefficients, .. }: &Polynomials<T, D>,
        task: Task<'_, T, D>,
    ) {
        let (targets, spacing) = (self.targets, self.lattice.spacing);
        let constant = D as f64 * (2.0 * spacing / PI.sqrt()).ln();
        let splat = |value: f64| Vector::<T, S>::splat(simd, T::of(value));

        for (values, start) in task.values.chunks_mut(LANES).zip((task.start..).step_by(LANES)) {
            let (mut offsets, mut ratios) = ([[0.0; LANES]; D], [[T::default(); LANES]; D]);
            for a in 0..D {
                let narrow = group(&targets.offsets[a], start);
                offsets[a] = from_fn(|i| narrow[i].into());
                ratios[a] = group(&targets.ratios[a], start);
            }
            let mut peaks = [f64::MIN; LANES];
            for scale in scales {
                let exponents = exponents(scale, &offsets);
                peaks = from_fn(|i| larger(peaks[i], exponents[i]));
            }
            // The sum of the terms, and of the terms times their nodes less the cell's centre.
            let (mut totals, mut moments) = ([T::default(); LANES], [[T::default(); LANES]; D]);
            for (scale, coefficients) in scales.iter().zip(coefficients.chunks_exact(Self::NODES)) {
                let exponents = exponents(scale, &offsets);
                let exponents: [T; LANES] = from_fn(|i| T::of((exponents[i] - peaks[i]) * LOG2_E));
                for i in (0..LANES).step_by(Vector::<T, S>::LEN) {
                    let mut variables = [splat(0.0); D];
                    for a in 0..D {
                        variables[a] = load(simd, &ratios[a], i);
                    }
                    let weight = exp2::<T, S>(simd, load(simd, &exponents, i));
                    let sums = polynomial::<T, S, D, SHIFTS>(simd, coefficients, &variables);
                    store::<T, S>(sums[0].mul_add(weight, load(simd, &totals, i)), &mut totals, i);
                    for a in 0..if SHIFTS { D } else { 0 } {
                        let first_node = sums[0] * splat(0.25 * scale.1[a] - MIDDLE * spacing);
                        let moment = sums[1 + a].mul_add(variables[a] * splat(spacing), first_node);
                        let moment = moment.mul_add(weight, load(simd, &moments[a], i));
                        store::<T, S>(moment, &mut moments[a], i);
                    }
                }
            }
            for a in 0..if SHIFTS { D } else { 0 } {
                // A pair's nodes lie evenly about its midpoint.
                let midpoint = |i: usize| (moments[a][i] / totals[i]).into();
                moments[a] = from_fn(|i| T::of(2.0 * (midpoint(i) - offsets[a][i])));
            }
            let firsts = group(&targets.firsts, start);
            for (value, i) in values.iter_mut().zip(0..LANES) {
                let (scale, total) = (peaks[i] + constant, totals[i] * firsts[i]);
                *value = Value { scale, total, shift: from_fn(|a| moments[a][i]) };
            }
        }
    }
}

#[inline(always)]
fn exponents<const D: usize>(
    &(scale, tilt): &(f64, [f64; D]),
    offsets: &[[f64; LANES]; D],
) -> [f64; LANES] {
    let mut exponents = [scale; LANES];
    for i in 0..LANES {
        exponents[i] += inner(tilt, from_fn(|a| offsets[a][i]));
    }
    exponents
}

/// A polynomial's value, then its derivative in each variable if `SLOPES`, by Horner's rule. The
/// first variable's power changes fastest along `coefficients`.
#[inline(always)]
pub fn polynomial<T: Real, S: Simd, const D: usize, const SLOPES: bool>(
    simd: S,
    coefficients: &[T],
    variables: &[Vector<T, S>; D],
) -> [Vector<T, S>; 4] {
    let zero = Vector::<T, S>::splat(simd, T::default());
    let count = |axis: usize| if axis < D { SIDE } else { 1 };
    let coefficients = &coefficients[..SIDE.pow(D as u32)];
    let mut block = [zero; 4];
    for m in (0..count(2)).rev() {
        let mut plane = [zero; 4];
        for l in (0..count(1)).rev() {
            let mut line = [zero; 4];
            for k in (0..SIDE).rev() {
                let coefficient = coefficients[(m * SIDE + l) * SIDE + k];
                let term = [Vector::<T, S>::splat(simd, coefficient), zero, zero, zero];
                horner::<T, S, SLOPES>(&mut line, k + 1 == SIDE, 0, variables[0], term);
            }
            horner::<T, S, SLOPES>(&mut plane, l + 1 == count(1), 1, variables[1 % D], line);
        }
        horner::<T, S, SLOPES>(&mut block, m + 1 == count(2), 2, variables[2 % D], plane);
    }
    block
}

/// sum ← sum · x + term, where x is the variable of `axis` and `term` has only earlier variables.
#[inline(always)]
fn horner<T: Real, S: Simd, const SLOPES: bool>(
    sum: &mut [Vector<T, S>; 4],
    first: bool,
    axis: usize,
    x: Vector<T, S>,
    term: [Vector<T, S>; 4],
) {
    if first {
        *sum = term;
        return;
    }
    if SLOPES {
        sum[1 + axis] = sum[1 + axis].mul_add(x, sum[0]);
        for earlier in 1..1 + axis {
            sum[earlier] = sum[earlier].mul_add(x, term[earlier]);
        }
    }
    sum[0] = sum[0].mul_add(x, term[0]);
}
