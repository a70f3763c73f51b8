//! The limited-memory BFGS update, for maximising.

use std::collections::VecDeque;

use super::simd::with_simd;

/// More than this gained nothing, since the curvature changes along the way.
const PAIRS: usize = 8;

/// One step, and how much the gradient fell along it. f32 is enough to shape a direction, and
/// halves the memory traffic.
struct Pair {
    step: Vec<f32>,
    gradient_change: Vec<f32>,
    curvature: f64,
}

#[derive(Default)]
pub(crate) struct Memory(VecDeque<Pair>);

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut lanes = [0.0; 32];
    for (x, y) in a_blocks.iter().zip(b_blocks) {
        lanes.iter_mut().zip(x.iter().zip(y)).for_each(|(sum, (x, y))| *sum += x * y);
    }
    let rest = a_rest.iter().zip(b_rest).map(|(x, y)| x * y);
    lanes.into_iter().chain(rest).map(f64::from).sum()
}

#[inline(always)]
fn axpy(target: &mut [f32], factor: f64, source: &[f32]) {
    target.iter_mut().zip(source).for_each(|(t, s)| *t += factor as f32 * s);
}

impl Memory {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How much the gradient fell in the latest step, and its product with that step.
    pub fn latest(&self) -> Option<(&[f32], f64)> {
        self.0.back().map(|pair| (&pair.gradient_change[..], pair.curvature))
    }

    /// Remembers a step if the function was concave along it, and says whether it was.
    pub fn push(&mut self, step: Vec<f32>, gradient_change: Vec<f32>) -> bool {
        let curvature = with_simd(
            #[inline(always)]
            || dot(&step, &gradient_change),
        );
        let concave = curvature > 0.0 && curvature.is_finite();
        if concave {
            if self.0.len() >= PAIRS {
                self.0.pop_front();
            }
            self.0.push_back(Pair { step, gradient_change, curvature });
        }
        concave
    }

    /// The quasi-Newton direction, where `precondition` is the first guess at the inverse Hessian.
    pub fn direction(&self, gradient: &[f32], precondition: impl FnOnce(&mut [f32])) -> Vec<f32> {
        let mut direction = gradient.to_vec();
        let mut shares = Vec::with_capacity(self.0.len());
        with_simd(
            #[inline(always)]
            || {
                for pair in self.0.iter().rev() {
                    let share = dot(&pair.step, &direction) / pair.curvature;
                    axpy(&mut direction, -share, &pair.gradient_change);
                    shares.push(share);
                }
            },
        );
        precondition(&mut direction);
        with_simd(
            #[inline(always)]
            || {
                for (pair, share) in self.0.iter().zip(shares.iter().rev()) {
                    let correction =
                        share - dot(&pair.gradient_change, &direction) / pair.curvature;
                    axpy(&mut direction, correction, &pair.step);
                }
            },
        );
        direction
    }
}

/// The rate at which a function with this `gradient` rises along `direction`.
pub(crate) fn slope(gradient: &[f32], direction: &[f32]) -> f64 {
    with_simd(
        #[inline(always)]
        || dot(gradient, direction),
    )
}

/// The largest magnitude in a vector.
pub(crate) fn largest(values: &[f32]) -> f64 {
    // Magnitudes order as their bits do, and an integer maximum vectorises.
    let bits = with_simd(
        #[inline(always)]
        || values.iter().fold(0, |most, x| x.abs().to_bits().max(most)),
    );
    f32::from_bits(bits).into()
}
