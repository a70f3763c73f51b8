//! Sums over vectors.

#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Separate partial sums let the compiler vectorise without reordering.
    let ((a8, a_rest), (b8, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(x, y)| x * y).sum();
    if a8.is_empty() {
        return rest;
    }
    let mut lanes = [0.0; 8];
    for (x, y) in a8.iter().zip(b8) {
        for lane in 0..8 {
            lanes[lane] += x[lane] * y[lane];
        }
    }
    rest + lanes.iter().sum::<f64>()
}

/// `target += factor · source`.
#[inline]
pub fn axpy(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(t, s)| *t += factor * s);
}

#[inline]
pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(x, y)| (x - y) * (x - y)).sum()
}

/// The middle value, or the upper of the two. There must be one.
pub fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The least of `values` at which the `mass` up to and with it passes `share` by more than
/// rounding, or else the greatest. It takes time linear in their number, which is at least one.
pub fn quantile(values: &[f64], mass: &[f64], share: f64) -> f64 {
    let mut pairs: Vec<(f64, f64)> = values.iter().copied().zip(mass.iter().copied()).collect();
    let (mut rest, mut wanted) = (&mut pairs[..], share * (1.0 + 1e-12));
    // Equal masses need no other cut than this first one.
    let mut place = (wanted * rest.len() as f64) as usize;
    loop {
        let (below, &mut (value, own), above) =
            rest.select_nth_unstable_by(place.min(rest.len() - 1), |p, q| p.0.total_cmp(&q.0));
        let under: f64 = below.iter().map(|pair| pair.1).sum();
        if under > wanted {
            rest = below;
        } else if under + own > wanted || above.is_empty() {
            return value;
        } else {
            (rest, wanted) = (above, wanted - (under + own));
        }
        place = rest.len() / 2;
    }
}
