//! Bases with orthonormal columns, taken up to a rotation inside their span.

use crate::Matrix;

/// The part of `direction` that turns the span of `basis`.
pub fn tangent(basis: &Matrix, mut direction: Matrix) -> Matrix {
    let inside = basis.times(&basis.t_times(&direction));
    direction.add_scaled(-1.0, &inside);
    direction
}

/// The same for a basis that must stay at right angles to the `excluded` columns.
pub fn tangent_beside(basis: &Matrix, excluded: Option<&Matrix>, direction: Matrix) -> Matrix {
    tangent(basis, excluded.into_iter().fold(direction, |direction, of| tangent(of, direction)))
}

/// The basis reached by moving `step` along `direction`.
pub fn retract(basis: &Matrix, step: f64, direction: &Matrix) -> Matrix {
    let mut moved = basis.clone();
    moved.add_scaled(step, direction);
    moved.orthonormalized()
}

/// The rotation of `basis` that makes `displacement` (UᵀVU) diagonal and descending, with the
/// largest entry of each column positive. Also returns that diagonal.
pub fn canonical(basis: &Matrix, displacement: &Matrix) -> (Matrix, Vec<f64>) {
    let (values, rotation) = displacement.eigen();
    (
        basis.times(&rotation).with_positive_peaks(),
        values.iter().map(|value| value.max(0.0)).collect(),
    )
}

/// The largest principal angle between two spans of one dimension, in degrees.
pub fn angle(first: &Matrix, second: &Matrix) -> f64 {
    let outside = tangent(first, second.clone());
    outside.t_times(&outside).eigen().0[0].clamp(0.0, 1.0).sqrt().asin().to_degrees()
}
