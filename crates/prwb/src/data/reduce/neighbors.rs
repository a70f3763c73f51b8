//! Merges the points of a cloud in small groups of neighbours, by a k-d tree.

use crate::numeric::axpy;
use crate::{Cloud, Matrix};

/// The most points that are merged into one.
const GROUP: usize = 4;

/// Merges neighbours into their centres of mass.
pub fn coarsen(points: &Matrix, mass: &[i64]) -> Cloud {
    let groups = points.rows().div_ceil(GROUP);
    let mut order: Vec<usize> = (0..points.rows()).collect();
    arrange(points, &mut order);
    let mut centers = Matrix::zeros(groups, points.cols());
    let merge = |(center, members): (&mut [f64], &[usize])| {
        let total = members.iter().map(|&i| mass[i] as f64).sum();
        members.iter().for_each(|&i| axpy(center, mass[i] as f64 / total, points.row(i)));
        total
    };
    let mass = centers.iter_rows_mut().zip(order.chunks(GROUP)).map(merge).collect();
    Cloud { points: centers, mass }
}

/// Orders the points as the leaves of a k-d tree that holds a group in each.
fn arrange(points: &Matrix, order: &mut [usize]) {
    if order.len() <= GROUP {
        return;
    }
    let sample = || order.iter().step_by(order.len().div_ceil(16)).map(|&i| points.row(i));
    let (mut low, mut high) = (points.row(order[0]).to_vec(), points.row(order[0]).to_vec());
    for point in sample() {
        for ((low, high), &x) in low.iter_mut().zip(&mut high).zip(point) {
            (*low, *high) = (low.min(x), high.max(x));
        }
    }
    let width = |a: &usize| high[*a] - low[*a];
    let axis = (0..points.cols()).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0);
    let half = order.len().div_ceil(2 * GROUP) * GROUP;
    order.select_nth_unstable_by(half, |&i, &j| points[(i, axis)].total_cmp(&points[(j, axis)]));
    let (left, right) = order.split_at_mut(half);
    arrange(points, left);
    arrange(points, right);
}
