//! Equal masses on a line. The cost needs only the sorted values, so the plan waits until it is wanted.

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
