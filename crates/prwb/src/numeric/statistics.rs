//! Summaries of a few values, and Student's distribution.

use std::f64::consts::FRAC_2_PI;

/// A tail is a difference from one, so rounding hides any that is smaller.
const LEAST_TAIL: f64 = 1e-12;

/// The mean and the standard deviation of two or more values.
pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (values.len() - 1) as f64).sqrt())
}

/// The chance that Student's t with this many degrees of `freedom` exceeds `t`, by the finite
/// series in the powers of a cosine.
pub fn student_tail(t: f64, freedom: usize) -> f64 {
    let angle = (t / (freedom as f64).sqrt()).atan();
    let (sine, cosine) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut term, mut series) = (if is_odd { cosine } else { 1.0 }, 0.0);
    for power in (freedom % 2..freedom - 1).step_by(2) {
        series += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    let central = if is_odd { FRAC_2_PI * (angle + sine * series) } else { sine * series };
    ((1.0 - central) / 2.0).clamp(LEAST_TAIL, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_are_those_of_the_tables() {
        for (t, freedom) in
            [(12.7062, 1), (4.30265, 2), (2.57058, 5), (2.22814, 10), (1.98397, 100)]
        {
            assert!((student_tail(t, freedom) - 0.025).abs() < 1e-6);
            assert!((student_tail(-t, freedom) - 0.975).abs() < 1e-6);
        }
    }
}
