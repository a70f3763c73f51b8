//! Reduces a cloud to cells in a few passes, by splitting every cell at its mean.
//!
//! Clouds that are split along the same axes have cells that correspond, so that the reduction
//! adds little to the cost between them. Independent k-means atoms would add their own spacing.

use super::groups::Reduction;
use crate::Cloud;
use crate::numeric::axpy;

/// The axis of each of `levels` splits: always the one along which the cells are widest.
pub fn axes<'a>(clouds: impl IntoIterator<Item = &'a Cloud>, levels: usize) -> Vec<usize> {
    let mut widths = Vec::new();
    for Cloud { points, mass } in clouds {
        let mut squares = points.clone();
        squares.shift_rows(-1.0, &points.weighted_sum(mass));
        squares.data_mut().iter_mut().for_each(|x| *x *= *x);
        widths.resize(points.cols(), 0.0);
        axpy(&mut widths, 1.0, &squares.weighted_sum(mass));
    }
    let widest = |_| {
        let axis = (0..widths.len()).max_by(|&a, &b| widths[a].total_cmp(&widths[b])).unwrap_or(0);
        widths[axis] /= 3.0;
        axis
    };
    (0..levels).map(widest).collect()
}

/// The means of `cloud` in the cells of `projected`, which is the same cloud in other coordinates.
/// A cloud with no more points than there are cells keeps them all.
pub fn reduce(cloud: &Cloud, projected: &Cloud, axes: &[usize]) -> Reduction {
    let (count, cells) = (cloud.mass.len(), 1 << axes.len());
    if count <= cells {
        return Reduction::new(&cloud.points, &cloud.mass, &Vec::from_iter(0..count), count);
    }
    let mut owner = vec![0; count];
    for (level, &axis) in axes.iter().enumerate() {
        let mut sums = vec![(0.0, 0.0); 1 << level];
        for ((point, mass), &cell) in projected.points.iter_rows().zip(&projected.mass).zip(&owner)
        {
            let (moment, total) = &mut sums[cell];
            (*moment, *total) = (*moment + mass * point[axis], *total + mass);
        }
        for (point, cell) in projected.points.iter_rows().zip(&mut owner) {
            let (moment, total) = sums[*cell];
            *cell = 2 * *cell + usize::from(point[axis] * total > moment);
        }
    }
    Reduction::new(&cloud.points, &cloud.mass, &owner, cells)
}
