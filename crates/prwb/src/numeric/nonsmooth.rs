//! Maximises a function that has kinks, such as an exact transport cost, by L-BFGS.
//!
//! A step that fails still joins the memory. The jump of the gradient across a kink looks like high
//! curvature, and turns the next step along the ridge.

use super::lbfgs::{Memory, slope};
use crate::Result;

/// The search stops after this many steps in a row that neither promise nor gain enough.
const QUIET_STEPS: usize = 3;

/// What is known of the function at one point.
pub(crate) struct Probe<T> {
    /// The point, whose coordinates are of order one.
    pub at: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// A first guess at each coordinate's step per unit of gradient.
    pub gain: Vec<f64>,
    pub detail: T,
}

pub(crate) struct Limits {
    /// The least gain worth a step, as a share of the value or of `floor`, whichever is more.
    pub tol: f64,
    pub floor: f64,
    pub max_steps: usize,
    /// The most that one step changes a coordinate.
    pub longest: f64,
}

/// The best point that was seen.
pub(crate) struct Maximum<T> {
    pub best: Probe<T>,
    pub converged: bool,
    pub steps: usize,
}

/// Climbs from `best`. `probe` gets a point and the best so far, and may adjust the point.
pub(crate) fn maximize_nonsmooth<T>(
    mut best: Probe<T>,
    limits: &Limits,
    mut probe: impl FnMut(Vec<f64>, &Probe<T>) -> Result<Probe<T>>,
) -> Result<Maximum<T>> {
    // The memory holds f32, so values are measured against the first.
    let unit = best.value.abs().max(limits.floor).max(f64::MIN_POSITIVE);
    let scaled = |gradient: &[f64]| gradient.iter().map(|g| (g / unit) as f32).collect::<Vec<_>>();
    let (mut memory, mut stretch, mut quiet) = (Memory::default(), 1.0f64, 0);
    for steps in 0..limits.max_steps {
        let gradient = scaled(&best.gradient);
        let direction =
            memory.direction(&gradient, |vector| precondition(vector, &best.gain, unit, &memory));
        let promised = slope(&gradient, &direction);
        if quiet == QUIET_STEPS
            || !(promised > 1e-3 * limits.tol * limits.tol && promised.is_finite())
        {
            return Ok(Maximum { best, converged: true, steps });
        }
        let largest = direction.iter().fold(0.0f32, |largest, x| largest.max(x.abs()));
        let length = stretch.min(limits.longest / f64::from(largest));
        let at = best.at.iter().zip(&direction).map(|(x, &d)| x + length * f64::from(d));
        let trial = probe(at.collect(), &best)?;

        let step = direction.iter().map(|d| d * length as f32).collect();
        let gradient_change =
            gradient.iter().zip(scaled(&trial.gradient)).map(|(old, new)| old - new).collect();
        let concave = memory.push(step, gradient_change);
        let gained = trial.value - best.value;
        let enough = limits.tol * best.value.abs().max(limits.floor);
        quiet = if gained.max(length * promised * unit) < enough { quiet + 1 } else { 0 };
        stretch = match (gained > 0.0, concave) {
            (true, true) => (2.0 * length).min(1.0),
            (true, false) => 3.0 * length,
            (false, _) => 0.5 * length,
        };
        if gained > 0.0 {
            best = trial;
        }
    }
    Ok(Maximum { best, converged: quiet == QUIET_STEPS, steps: limits.max_steps })
}

/// Applies the gains, scaled to fit the curvature of the latest step.
fn precondition(vector: &mut [f32], gain: &[f64], unit: f64, memory: &Memory) {
    let fitted = memory.latest().map_or(unit, |(gradient_change, curvature)| {
        let expected: f64 =
            gradient_change.iter().zip(gain).map(|(&y, gain)| f64::from(y * y) * gain).sum();
        (curvature / expected).clamp(1e-6 * unit, 1e3 * unit)
    });
    vector.iter_mut().zip(gain).for_each(|(x, gain)| *x *= (gain * fitted) as f32);
}
