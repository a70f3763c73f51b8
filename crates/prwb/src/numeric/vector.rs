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

/// The indices of `values`, from that of the greatest down.
pub fn descending(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}

/// Scales a vector to length one, unless it is zero. Returns the length that it had.
pub fn normalize(vector: &mut [f64]) -> f64 {
    let length = dot(vector, vector).sqrt();
    let factor = if length > 0.0 { length.recip() } else { 0.0 };
    vector.iter_mut().for_each(|x| *x *= factor);
    length
}

/// The indices of `values` in rising order, as far as f32 tells them apart.
pub fn rising(values: &[f64]) -> impl ExactSizeIterator<Item = usize> + Clone + use<> {
    // Integers sort faster. This turns a float's bits into one of the same order.
    let key = |(&x, i): (&f64, u32)| {
        let bits = (x as f32).to_bits() as i32;
        i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 32 | i64::from(i)
    };
    let mut keys = Vec::from_iter(values.iter().zip(0..).map(key));
    keys.sort_unstable();
    keys.into_iter().map(|key| key as u32 as usize)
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
