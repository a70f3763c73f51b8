//! Preconditioned L-BFGS with a backtracking line search, for maximising a smooth function.

use super::lbfgs::{Memory, slope};
use crate::Result;

const MAX_BACKTRACKS: usize = 8;
/// A backtrack shortens the step to between these shares of it.
const BACKTRACK: (f64, f64) = (0.1, 0.5);
/// The preconditioner's own step is never too long, so the usual scaling may only lengthen it.
const SCALING: (f64, f64) = (1.0, 100.0);
/// Steps lengthen by this factor while the function is not concave along them.
const STRETCH: f64 = 3.0;

/// A function at one point.
pub(crate) trait Evaluated {
    fn value(&self) -> f64;
    fn gradient(&self) -> &[f32];
}

/// A first guess at the inverse of the negative Hessian.
pub(crate) trait Precondition {
    /// The product of a gradient with its step.
    fn energy(&self, gradient: &[f32]) -> f64;
    /// Turns a gradient into `scale` times its step.
    fn apply(&self, gradient: &mut [f32], scale: f64);
}

/// A function that holds its own argument, for one line search.
pub(crate) trait Line {
    type Evaluation: Evaluated;

    fn preconditioner<'s>(&'s self, at: &'s Self::Evaluation) -> impl Precondition;
    /// The longest multiple of `direction` that is worth trying.
    fn reach(&self, direction: &[f32]) -> f64;
    /// Puts the argument at `length` times `direction` from where the search began.
    fn go(&mut self, direction: &[f32], length: f64) -> Result<()>;
    fn evaluate(&mut self) -> Result<Self::Evaluation>;
    /// About the rounding error of a value.
    fn noise(&self) -> f64;
    /// Hears that a trial failed, and says whether there may be another.
    fn reject(&mut self) -> bool;
    /// Hears that the last trial was taken, and of how much the gradient fell along it.
    fn accept(&mut self, direction: &[f32], gradient_change: &[f32]);
}

pub(crate) struct Optimizer {
    memory: Memory,
    /// The first length to try.
    length: f64,
}

impl Optimizer {
    pub fn new() -> Self {
        Self { memory: Memory::default(), length: 1.0 }
    }

    /// Forgets the curvature, as the function has changed. Returns whether any was known.
    pub fn forget(&mut self) -> bool {
        !std::mem::take(&mut self.memory).is_empty()
    }

    /// Tries whole steps again.
    pub fn restart(&mut self) {
        self.length = 1.0;
    }

    /// Takes one step uphill and updates `at`, or changes nothing and returns false.
    pub fn step<L: Line>(&mut self, line: &mut L, at: &mut L::Evaluation) -> Result<bool> {
        let mut direction = self.direction(line, at);
        let first_slope = slope(at.gradient(), &direction);
        if !(first_slope > 0.0 && first_slope.is_finite()) {
            return Ok(false);
        }
        let mut length = self.length.min(line.reach(&direction));
        for _ in 0..MAX_BACKTRACKS {
            line.go(&direction, length)?;
            let trial = line.evaluate()?;
            let (gain, last_slope) =
                (trial.value() - at.value(), slope(trial.gradient(), &direction));
            // Near the top, gains drown in rounding, and only the slope can be trusted.
            let noise = line.noise() + 1e-14 * at.value().abs();
            if gain > noise || (gain > -noise && last_slope > -first_slope) {
                let changes = at.gradient().iter().zip(trial.gradient()).map(|(a, b)| a - b);
                let change = Vec::from_iter(changes);
                *at = trial;
                line.accept(&direction, &change);
                direction.iter_mut().for_each(|x| *x *= length as f32);
                self.length =
                    if self.memory.push(direction, change) { 1.0 } else { STRETCH * length };
                return Ok(true);
            } else if !line.reject() {
                break;
            }
            length *= (first_slope / (first_slope - last_slope)).clamp(BACKTRACK.0, BACKTRACK.1);
        }
        line.go(&direction, 0.0).map(|()| false)
    }

    fn direction<L: Line>(&self, line: &L, at: &L::Evaluation) -> Vec<f32> {
        let preconditioner = line.preconditioner(at);
        let scale = self.memory.latest().map_or(1.0, |(change, curvature)| {
            (curvature / preconditioner.energy(change)).clamp(SCALING.0, SCALING.1)
        });
        self.memory.direction(at.gradient(), |vector| preconditioner.apply(vector, scale))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rosenbrock's valley, upside down. Its top is at (1, 1).
    struct Ridge([[f64; 2]; 2]);

    impl Evaluated for (f64, [f32; 2]) {
        fn value(&self) -> f64 {
            self.0
        }
        fn gradient(&self) -> &[f32] {
            &self.1
        }
    }

    impl Precondition for f64 {
        fn energy(&self, gradient: &[f32]) -> f64 {
            self * slope(gradient, gradient)
        }
        fn apply(&self, gradient: &mut [f32], scale: f64) {
            gradient.iter_mut().for_each(|g| *g *= (self * scale) as f32);
        }
    }

    impl Line for Ridge {
        type Evaluation = (f64, [f32; 2]);

        fn preconditioner<'s>(&'s self, _: &'s Self::Evaluation) -> impl Precondition {
            1e-3
        }
        fn reach(&self, _: &[f32]) -> f64 {
            f64::INFINITY
        }
        fn go(&mut self, direction: &[f32], length: f64) -> Result<()> {
            self.0[1] = [0, 1].map(|i| self.0[0][i] + length * f64::from(direction[i]));
            Ok(())
        }
        fn evaluate(&mut self) -> Result<Self::Evaluation> {
            let [x, y] = self.0[1];
            let off = y - x * x;
            let gradient = [2.0 * (1.0 - x) + 400.0 * x * off, -200.0 * off];
            Ok((-(1.0 - x).powi(2) - 100.0 * off * off, gradient.map(|g| g as f32)))
        }
        fn noise(&self) -> f64 {
            0.0
        }
        fn reject(&mut self) -> bool {
            true
        }
        fn accept(&mut self, _: &[f32], _: &[f32]) {
            self.0[0] = self.0[1];
        }
    }

    #[test]
    fn the_top_of_a_curved_ridge_is_reached() {
        let (mut ridge, mut optimizer) = (Ridge([[-1.2, 1.0]; 2]), Optimizer::new());
        let mut at = ridge.evaluate().unwrap();
        for _ in 0..150 {
            let before = at.0;
            if !optimizer.step(&mut ridge, &mut at).unwrap() {
                optimizer.forget();
            }
            assert!(at.0 >= before - 1e-12);
        }
        assert!(ridge.0[0].iter().all(|x| (x - 1.0).abs() < 1e-6), "{:?}", ridge.0);
    }
}
