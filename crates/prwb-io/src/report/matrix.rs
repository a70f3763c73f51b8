//! The panels of a matrix of distances.

use prwb::Matrix;
use prwb::numeric::svd::principal;
use prwb::numeric::vector::descending;

use super::chart::{Coloring, HeatMap, Plot, brief};
use super::panel::{Panel, Section, in_words};
use super::samples::{Naming, Samples, roster, some_of};
use crate::wording::counted;

const MOST_ROWS: usize = 120;
/// The most measures that are named on the map.
const MOST_NAMED: usize = 12;

/// A symmetric matrix of distances.
pub fn pairwise(distances: &Matrix, naming: Naming<'_>) -> Vec<Panel> {
    let (samples, count) = (Samples::new(naming), distances.rows());
    let others = |l: usize| (0..count).filter(move |&other| other != l || count == 1);
    let nearest =
        |l: usize| others(l).min_by(|&a, &b| distances[(l, a)].total_cmp(&distances[(l, b)]));
    let nearest = Vec::from_iter((0..count).filter_map(nearest));
    let gaps = Vec::from_iter((0..count).map(|l| distances[(l, nearest[l])]));
    let mean = |l: usize| {
        others(l).map(|other| distances[(l, other)]).sum::<f64>() / (count - 1).max(1) as f64
    };
    let means = Vec::from_iter((0..count).map(mean));
    let remote = descending(&means);

    let mut table = samples.table();
    table.numbers("mean distance to the others", means.iter().copied().map(brief));
    table.texts("nearest", nearest.iter().map(|&l| &naming.names[l]));
    table.numbers("distance to the nearest", gaps.iter().copied().map(brief));
    let mut panels = answers(&samples, &nearest, &gaps, (remote[0], means[remote[0]]));
    table.ordered(remote.clone());
    let chosen = some_of(count, MOST_ROWS);
    panels.push(heat_map(distances, &samples, &ordered(distances, &chosen)).into());
    panels.extend((count > 2).then(|| map(distances, &samples, &chosen, &remote).into()));
    panels.push(roster("measure", "Those that lie farthest from the others come first.", table));
    let units = "Distances are in the units of the input, or in standard deviations if the options scale it.";
    panels.push(Panel::Units(units.into()));
    panels
}

fn answers(
    samples: &Samples<'_>,
    nearest: &[usize],
    gaps: &[f64],
    (remote, mean): (usize, f64),
) -> Vec<Panel> {
    let names = samples.naming.names;
    if mean == 0.0 {
        return vec![Panel::Answer("Every distance is zero.".into())];
    }
    let closest = (0..gaps.len()).min_by(|&a, &b| gaps[a].total_cmp(&gaps[b])).unwrap_or(0);
    let mut answers = vec![format!(
        "The most alike are {}, at a distance of {}. The farthest from the others is {}, at {} on average.",
        in_words([&names[closest], &names[nearest[closest]]]),
        brief(gaps[closest]),
        in_words([&names[remote]]),
        brief(mean)
    )];
    let known = Vec::from_iter((0..gaps.len()).filter(|&l| !samples.class(l).is_empty()));
    if !known.is_empty() {
        let alike =
            known.iter().filter(|&&l| samples.class(l) == samples.class(nearest[l])).count();
        let all = counted(known.len(), "measure");
        answers.push(format!(
            "For {alike} of {all} with a known class, the nearest one has the same class."
        ));
    }
    answers.into_iter().map(Panel::Answer).collect()
}

fn heat_map(distances: &Matrix, samples: &Samples<'_>, order: &[usize]) -> Section {
    let names = Vec::from_iter(order.iter().map(|&l| samples.naming.names[l].clone()));
    let values = Matrix::from_fn(order.len(), order.len(), |i, j| distances[(order[i], order[j])]);
    let coloring = Coloring {
        colors: order.iter().map(|&l| samples.coloring.colors[l]).collect(),
        legend: samples.classes_legend().into(),
    };
    let map = HeatMap {
        values: &values,
        rows: &names,
        columns: &names,
        unit: "distance",
        coloring: Some(&coloring).filter(|_| !samples.coloring.legend.is_empty()),
        measures: order,
    };
    let mut caption =
        String::from("Ordered so that similar measures are neighbours. White is zero.");
    if order.len() < distances.rows() {
        let all = counted(distances.rows(), "measure");
        caption += &format!(" A random {} of the {all} are shown.", order.len());
    }
    Section::new("The distances", caption, [map.figure()])
}

fn map(distances: &Matrix, samples: &Samples<'_>, pivots: &[usize], remote: &[usize]) -> Section {
    let places = scaled(distances, pivots);
    let at = |l: usize| [places[(l, 0)], places[(l, 1)]];
    let mut plot = Plot::new("map axis 1", "map axis 2");
    let dot =
        |l: usize| samples.dot(l, at(l), &format!("at {}, {}", brief(at(l)[0]), brief(at(l)[1])));
    plot.dots(samples.drawn().into_iter().map(dot)).keys(samples.classes_legend()).equal = true;
    for &l in remote.iter().take(if remote.len() <= MOST_NAMED { MOST_NAMED } else { 3 }) {
        plot.name(at(l), &samples.naming.names[l]);
    }
    let caption = "Each measure is a dot, placed to keep the distances as well as a plane can.";
    Section::new("A map of the measures", caption, [plot.figure()])
}

/// Classical multidimensional scaling in a plane, from the distances to the `pivots` alone.
fn scaled(distances: &Matrix, pivots: &[usize]) -> Matrix {
    let (rows, cols) = (distances.rows(), pivots.len());
    let mut products = Matrix::from_fn(rows, cols, |i, j| -0.5 * distances[(i, pivots[j])].powi(2));
    for row in products.iter_rows_mut() {
        let mean = row.iter().sum::<f64>() / cols as f64;
        row.iter_mut().for_each(|value| *value -= mean);
    }
    products.shift_rows(-1.0, &products.weighted_sum(&vec![1.0 / rows as f64; rows]));
    let mut axes = products.times(&principal(&products, 2).1).transpose();
    let lengths = axes.squared_norms();
    let factor = |k: usize| (rows as f64 / cols as f64 / lengths[k]).powf(0.25);
    axes.scale_rows(|k| if lengths[k] > 0.0 { factor(k) } else { 0.0 });
    axes.transpose()
}

/// `items` as the leaves of their average-linkage tree. Branches turn so that near ends meet.
pub(super) fn ordered(distances: &Matrix, items: &[usize]) -> Vec<usize> {
    let mut runs: Vec<Vec<usize>> = items.iter().map(|&item| vec![item]).collect();
    loop {
        let mean = |(a, b): (usize, usize)| {
            let sum = runs[a].iter().flat_map(|&i| runs[b].iter().map(move |&j| distances[(i, j)]));
            (sum.sum::<f64>() / (runs[a].len() * runs[b].len()) as f64, a, b)
        };
        let pairs = (0..runs.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let Some((_, a, b)) = pairs.map(mean).min_by(|p, q| p.0.total_cmp(&q.0)) else {
            return runs.concat();
        };
        let mut second = runs.remove(b);
        let first = &mut runs[a];
        let gap = |i: usize, run: &[usize]| {
            distances[(i, run[0])].min(distances[(i, run[run.len() - 1])])
        };
        if gap(first[0], &second) < gap(first[first.len() - 1], &second) {
            first.reverse();
        }
        let end = first[first.len() - 1];
        if distances[(end, second[second.len() - 1])] < distances[(end, second[0])] {
            second.reverse();
        }
        first.extend(second);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_map_keeps_the_distances_of_points_in_a_plane() {
        let places: [[f64; 2]; 4] = [[0.0, 0.0], [3.0, 0.0], [0.0, 4.0], [7.0, 1.0]];
        let gap = |a: &[f64], b: &[f64]| (a[0] - b[0]).hypot(a[1] - b[1]);
        let distances = Matrix::from_fn(4, 4, |i, j| gap(&places[i], &places[j]));
        let map = scaled(&distances, &[0, 1, 2, 3]);
        let mut errors = Matrix::from_fn(4, 4, |i, j| gap(map.row(i), map.row(j)));
        errors.add_scaled(-1.0, &distances);
        assert!(errors.norm() < 1e-6, "{errors:?}");
    }

    #[test]
    fn points_on_a_line_come_out_in_order() {
        let places: [f64; 7] = [9.0, 0.0, 4.2, 1.0, 10.5, 5.0, 2.4];
        let distances = Matrix::from_fn(7, 7, |i, j| (places[i] - places[j]).abs());
        let order = ordered(&distances, &Vec::from_iter(0..7));
        assert!(order == [1, 3, 6, 2, 5, 0, 4] || order == [4, 0, 5, 2, 6, 3, 1], "{order:?}");
    }
}
