//! The exact cost on a line, which needs only the sorted values.

use crate::exec::both;

/// The cost between two sorted lists, of which `x` is not the longer.
pub fn cost(x: &[f64], y: &[f64]) -> f64 {
    let (n, m) = (x.len() as i64, y.len() as i64);
    // A point of x holds m units of mass, and one of y holds n. The first has the fewer points, so
    // a point of y takes from at most two of them.
    let (mut i, mut left, mut sum) = (0, m, 0.0);
    for to in y {
        let taken = left.min(n);
        let gaps = [x[i] - to, x[(i + 1).min(x.len() - 1)] - to];
        sum += taken as f64 * gaps[0] * gaps[0] + (n - taken) as f64 * gaps[1] * gaps[1];
        (i, left) = if left > n { (i, left - n) } else { (i + 1, left + m - n) };
    }
    sum / (n as f64 * m as f64)
}

pub fn sorted(values: Vec<f64>) -> Vec<f64> {
    // Integers sort faster. This turns a float's bits into one of the same order, and back.
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let mut keys: Vec<i64> = values.into_iter().map(|x| flip(x.to_bits() as i64)).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(flip(key) as u64)).collect()
}

/// The cost between any two measures on a line. Masses of `None` are equal.
pub fn cost_between(sides: [(Vec<f64>, Option<&[f64]>); 2]) -> f64 {
    if let [(x, None), (y, None)] = sides {
        let (x, y) = both(x.len(), || sorted(x), || sorted(y));
        return if x.len() <= y.len() { cost(&x, &y) } else { cost(&y, &x) };
    }
    let [x, y] = sides.map(|(places, mass)| {
        let share = |i: usize| mass.map_or(1.0 / places.len() as f64, |mass| mass[i]);
        let mut points = Vec::from_iter((0..places.len()).map(|i| (places[i], share(i))));
        points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        points
    });
    let (mut x, mut y, mut sum) = (x.into_iter().peekable(), y.into_iter().peekable(), 0.0);
    while let (Some(from), Some(to)) = (x.peek_mut(), y.peek_mut()) {
        let moved = from.1.min(to.1);
        sum += moved * (from.0 - to.0).powi(2);
        (from.1, to.1) = (from.1 - moved, to.1 - moved);
        _ = if from.1 <= 0.0 { x.next() } else { y.next() };
    }
    sum
}
