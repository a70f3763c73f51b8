//! The choice of instruction set, and exp and log on vectors.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement, dispatch};

/// The instruction sets that this machine has, by name, widest first.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let found = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let found = [("native", Some(best))];
    let found = found.into_iter().filter_map(|(name, level)| Some((name, level?)));
    found.chain([("baseline", Level::baseline())]).collect()
}

/// The widest instruction set, or the one that `PRWB_SIMD` names if the machine has it.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let (levels, asked) = (levels(), std::env::var("PRWB_SIMD").unwrap_or_default());
        levels.iter().find(|(name, _)| *name == asked).unwrap_or(&levels[0]).1
    });
    *LEVEL
}

/// Compiles the plain loops of an `#[inline(always)]` closure for the widest instruction set.
#[inline(always)]
pub fn with_simd<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(level(), _simd => work())
}

/// The machine's vector of `T`.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// f32 or f64.
pub trait Real: SimdFloatElement + Into<f64> + Send + Sync + 'static {
    /// Stored bits of the significand.
    const SIGNIFICAND: u32;
    /// [`exp2`] raises its argument to this, which keeps products clear of slow subnormals.
    const LOWEST_EXPONENT: f64;
    /// A Chebyshev fit to 2^x on [−½, ½], highest power first.
    const EXP2: &'static [f64];

    fn of(value: f64) -> Self;
}

#[allow(clippy::approx_constant)]
impl Real for f32 {
    const SIGNIFICAND: u32 = 23;
    const LOWEST_EXPONENT: f64 = -64.0;
    const EXP2: &'static [f64] = &[
        0.0013390863364671234,
        0.009676031918322054,
        0.05550357114219078,
        0.2402210748530834,
        0.6931471880262288,
        1.0000000754548972,
    ];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

#[allow(clippy::approx_constant)]
impl Real for f64 {
    const SIGNIFICAND: u32 = 52;
    const LOWEST_EXPONENT: f64 = -800.0;
    const EXP2: &'static [f64] = &[
        7.072585949269223e-09,
        1.0208690299958306e-07,
        1.321544258792169e-06,
        1.5252657260200837e-05,
        0.0001540353044173605,
        0.0013333558230164974,
        0.009618129107606888,
        0.05550410866444772,
        0.24022650695910097,
        0.69314718055995,
        1.0,
    ];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

/// 2^max(x, `T::LOWEST_EXPONENT`), for a result that does not overflow.
#[inline(always)]
pub fn exp2<T: Real, S: Simd>(simd: S, x: Vector<T, S>) -> Vector<T, S> {
    let splat = |value: f64| Vector::<T, S>::splat(simd, T::of(value));
    let x = x.max(splat(T::LOWEST_EXPONENT));
    // Adding 1.5 · 2^SIGNIFICAND rounds to an integer and leaves it in the low bits.
    let rounder = splat((3u64 << (T::SIGNIFICAND - 1)) as f64);
    let rounded = x + rounder;
    let fraction = x - (rounded - rounder);
    let mut power = splat(T::EXP2[0]);
    for &coefficient in &T::EXP2[1..] {
        power = power.mul_add(fraction, splat(coefficient));
    }
    Vector::<T, S>::from_bits(power.to_bits() + (rounded.to_bits() << T::SIGNIFICAND))
}

/// The natural logarithm of positive normal numbers.
#[inline(always)]
pub fn ln<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const TWO_52: f64 = (1u64 << 52) as f64;
    let splat = |value: f64| S::f64s::splat(simd, value);
    // x = 2^exponent · m, with m between √½ and √2.
    let biased = (x * std::f64::consts::SQRT_2).to_bits() >> 52u32;
    let exponent = S::f64s::from_bits(biased | TWO_52.to_bits()) - (TWO_52 + 1023.0);
    let m = S::f64s::from_bits(x.to_bits() + 1f64.to_bits() - (biased << 52u32));
    // ln m = 2 artanh t.
    let t = (m - 1.0) / (m + 1.0);
    let mut series = splat(2.0 / 19.0);
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(t * t, splat(2.0 / odd));
    }
    exponent.mul_add(std::f64::consts::LN_2, series * t)
}

#[inline(always)]
fn map_in_place<S: Simd>(simd: S, values: &mut [f64], function: impl Fn(S::f64s) -> S::f64s) {
    let mut chunks = values.chunks_exact_mut(S::f64s::LEN);
    for chunk in &mut chunks {
        function(S::f64s::from_slice(simd, chunk)).store_slice(chunk);
    }
    let rest = chunks.into_remainder();
    if !rest.is_empty() {
        let last = function(S::f64s::from_fn(simd, |i| rest.get(i).copied().unwrap_or(1.0)));
        rest.copy_from_slice(&last.as_slice()[..rest.len()]);
    }
}

/// Replaces each value by its logarithm. Values under 1e-300 count as 1e-300.
pub fn ln_in_place(values: &mut [f64]) {
    dispatch!(level(), simd => map_in_place(simd, values, #[inline(always)] |x| ln(simd, x.max(1e-300))));
}

/// Replaces each value, at most 700, by its exponential. No result is under 2^−800.
pub fn exp_in_place(values: &mut [f64]) {
    dispatch!(level(), simd => map_in_place(simd, values, #[inline(always)] |x| {
        exp2::<f64, _>(simd, x * std::f64::consts::LOG2_E)
    }));
}

/// A zeroed buffer that starts on a cache line.
#[derive(Default)]
pub struct Aligned<T> {
    storage: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Real> Aligned<T> {
    pub fn zeros(len: usize) -> Self {
        let storage = vec![T::default(); len + 64 / size_of::<T>()];
        Self { start: storage.as_ptr().align_offset(64), storage, len }
    }
}

impl<T: Copy + Default> Aligned<T> {
    /// Sets the length and leaves the contents arbitrary. It allocates only to grow.
    pub fn set_len(&mut self, len: usize) {
        self.storage.resize(self.storage.len().max(len + 64 / size_of::<T>()), T::default());
        (self.start, self.len) = (self.storage.as_ptr().align_offset(64), len);
    }

    /// Becomes `len` copies of `value`.
    pub fn reset(&mut self, len: usize, value: T) {
        self.set_len(len);
        self.fill(value);
    }
}

impl<T> std::ops::Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..][..self.len]
    }
}

impl<T> std::ops::DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worst_exp2_error<T: Real, S: Simd>(simd: S) -> f64 {
        let error = |i: i32| {
            let x = T::of(T::LOWEST_EXPONENT * f64::from(i) / 9973.0);
            let ours: f64 = exp2::<T, S>(simd, Vector::<T, S>::splat(simd, x))[0].into();
            (ours / x.into().exp2() - 1.0).abs()
        };
        (-9973..=9973).map(error).fold(0.0, f64::max)
    }

    #[test]
    fn exp2_is_accurate_at_every_level() {
        for (name, level) in levels() {
            assert!(dispatch!(level, simd => worst_exp2_error::<f32, _>(simd)) < 3e-7, "{name}");
            assert!(dispatch!(level, simd => worst_exp2_error::<f64, _>(simd)) < 1e-15, "{name}");
        }
    }

    #[test]
    fn ln_is_accurate() {
        let numbers: Vec<f64> = (-5000..=5000).map(|i| 1.1371f64.powi(i)).collect();
        let mut logs = numbers.clone();
        ln_in_place(&mut logs);
        for (x, log) in numbers.iter().zip(logs) {
            assert!((log - x.ln()).abs() <= 5e-16 * x.ln().abs().max(1.0), "{x}");
        }
    }
}
