//! Small helpers for loops with one point in each lane.

use std::array::from_fn;

use fearless_simd::prelude::*;

use crate::numeric::simd::{Real, Vector};

/// Points are taken in groups of this many, a multiple of every vector's length. The compiler
/// vectorises work on such arrays, which may mix f32 and f64.
pub const LANES: usize = 16;

#[inline(always)]
pub fn group<V: Copy>(values: &[V], start: usize) -> [V; LANES] {
    let values = &values[start..start + LANES];
    from_fn(|i| values[i])
}

#[inline(always)]
pub fn load<T: Real, S: Simd>(simd: S, values: &[T], start: usize) -> Vector<T, S> {
    Vector::<T, S>::from_slice(simd, &values[start..start + Vector::<T, S>::LEN])
}

#[inline(always)]
pub fn store<T: Real, S: Simd>(vector: Vector<T, S>, values: &mut [T], start: usize) {
    vector.store_slice(&mut values[start..start + Vector::<T, S>::LEN]);
}

/// A vector of f64 from the first of `values`.
#[inline(always)]
pub fn widen<T: Real, S: Simd>(simd: S, values: &[T]) -> S::f64s {
    let values = &values[..S::f64s::LEN];
    S::f64s::from_fn(simd, |i| values[i].into())
}

#[inline(always)]
pub fn narrow<T: Real, S: Simd>(vector: S::f64s, values: &mut [T]) {
    values[..S::f64s::LEN].iter_mut().zip(vector.as_slice()).for_each(|(out, &x)| *out = T::of(x));
}

/// One instruction, unlike `f64::max`.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// The largest `value` of the items, or −∞.
#[inline(always)]
pub fn largest<S: Simd, V: Copy>(simd: S, items: &[V], value: impl Fn(V) -> f64) -> f64 {
    let mut peaks = S::f64s::splat(simd, f64::NEG_INFINITY);
    let chunks = items.chunks_exact(S::f64s::LEN);
    let rest = chunks.remainder().iter().map(|&item| value(item));
    for chunk in chunks {
        peaks = peaks.max(S::f64s::from_fn(simd, |i| value(chunk[i])));
    }
    rest.fold(peaks.reduce_max(), larger)
}
