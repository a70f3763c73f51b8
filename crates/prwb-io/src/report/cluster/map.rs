//! Where items stand among the centres of the clusters.

use std::f64::consts::TAU;

use prwb::Matrix;

use crate::report::chart::{Color, Dot, Plot, Point};
use crate::report::matrix::ordered;
use crate::report::panel::Section;

/// The most clusters that are numbered on the map.
const MOST_TAGS: usize = 40;

/// `distances` has a row for each item that is drawn, and `dot` places the item of a row.
pub fn map(distances: &Matrix, labels: &[usize], dot: impl Fn(usize, Point) -> Dot) -> Section {
    let count = distances.cols();
    let (mut plot, places, caption) = if count == 2 {
        let mut plot = Plot::new("distance to centre 0", "distance to centre 1");
        let all = || distances.data().iter().copied();
        let ends = [all().fold(f64::INFINITY, f64::min), all().fold(0.0, f64::max)];
        plot.dashes(Color::Grey, ends.map(|end| [end; 2]));
        plot.key("cluster 0", Color::Series(0)).key("cluster 1", Color::Series(1));
        let places = distances.iter_rows().map(|row| [row[0], row[1]]).collect();
        (plot, places, "Items on the dashed line are as near to one centre as to the other.")
    } else {
        let (mut plot, corners) = (Plot::default(), corners(distances, labels));
        for (c, &[x, y]) in corners.iter().enumerate().take(MOST_TAGS) {
            plot.links(Color::Grey, [[[0.0, 0.0], [x, y]]]).tag([1.1 * x, 1.1 * y], &c.to_string());
        }
        plot.bare = true;
        let caption = "Each cluster has a numbered corner, and pulls an item the more strongly, the \
                       nearer its centre is. Borderline items lie between corners.";
        (plot, pulled(distances, &corners), caption)
    };
    plot.dots(places.into_iter().enumerate().map(|(row, at)| dot(row, at))).equal = true;
    Section::new("A map of the items", caption, [plot.figure()])
}

/// A place on a circle for each cluster, with similar ones side by side.
fn corners(distances: &Matrix, labels: &[usize]) -> Vec<Point> {
    let count = distances.cols();
    let (mut sums, mut sizes) = (Matrix::zeros(count, count), vec![0.0f64; count]);
    for (row, &label) in distances.iter_rows().zip(labels) {
        sums.row_mut(label).iter_mut().zip(row).for_each(|(sum, d)| *sum += d - row[label]);
        sizes[label] += 1.0;
    }
    let gaps = Matrix::from_fn(count, count, |a, b| {
        (sums[(a, b)] + sums[(b, a)]) / (sizes[a] + sizes[b]).max(1.0)
    });
    let all = Vec::from_iter(0..count);
    let order = if count <= MOST_TAGS { ordered(&gaps, &all) } else { all };
    let mut corners = vec![[0.0; 2]; count];
    for (place, c) in order.into_iter().enumerate() {
        corners[c] = (TAU * place as f64 / count as f64).sin_cos().into();
    }
    corners
}

/// Each item as a mean of the corners, weighted by a softmax of its distances. A projection would
/// lay some clusters on top of others, since a plane cannot keep more than three apart.
fn pulled(distances: &Matrix, corners: &[Point]) -> Vec<Point> {
    let excesses = |row: &[f64]| {
        let least = row.iter().copied().fold(f64::INFINITY, f64::min);
        Vec::from_iter(row.iter().map(|d| d - least))
    };
    let lead = |row: &[f64]| *excesses(row).select_nth_unstable_by(1, f64::total_cmp).1;
    let mut leads = Vec::from_iter(distances.iter_rows().map(lead));
    let typical = *leads.select_nth_unstable_by(distances.rows() / 2, f64::total_cmp).1;
    // At this softness, a typical item keeps about two thirds of the weight for its own corner.
    let softness = (typical / (1.5 * corners.len() as f64).ln()).max(f64::MIN_POSITIVE);
    let place = |row: &[f64]| {
        let weights = Vec::from_iter(excesses(row).iter().map(|excess| (-excess / softness).exp()));
        let sum =
            |axis: usize| weights.iter().zip(corners).map(|(w, at)| w * at[axis]).sum::<f64>();
        [0, 1].map(|axis| sum(axis) / weights.iter().sum::<f64>())
    };
    distances.iter_rows().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_that_are_all_equally_far_apart_keep_their_own_corners() {
        let labels = Vec::from_iter((0..60).map(|l| l % 6));
        let distances = Matrix::from_fn(60, 6, |l, c| {
            5.0 + 0.01 * ((l * c) % 7) as f64 - f64::from(c == labels[l])
        });
        let corners = corners(&distances, &labels);
        for ([x, y], &label) in pulled(&distances, &corners).into_iter().zip(&labels) {
            let gap = |c: usize| (x - corners[c][0]).hypot(y - corners[c][1]);
            assert!((0..6).all(|c| c == label || gap(c) > gap(label)));
        }
    }
}
