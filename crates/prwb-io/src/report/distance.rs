//! The panels of a distance, of its growth with the dimension, and of a matrix of distances.

use prwb::{Distance, Matrix, Measure, Measures, Observer, Result};

use super::chart::{Color, Coloring, HeatMap, Plot};
use super::clouds::{Scene, directions};
use super::{Naming, Panel, some_of};
use crate::wording::counted;

pub(super) const BY_DIM: &str = "Cost against dim";
const MOST_LINKS: usize = 60;
const MOST_ROWS: usize = 120;

pub fn distance(
    result: &Distance,
    [x, y]: [&Measure<'_>; 2],
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let (measures, basis) =
        (Measures::from_vec(vec![x.view(), y.view()])?, result.projection.basis());
    let scene = Scene::new(&measures, naming, result.projection.scaling.as_ref(), basis, observer)?;
    let (mut plot, mut caption) = (scene.plot(true), scene.caption());
    if let Some(plan) = result.sparse_plan()?.filter(|_| !scene.view.is_line()) {
        let mass: Vec<f64> = plan.iter().map(|entry| entry.2).collect();
        let positions =
            prwb::numeric::random::positions(MOST_LINKS, &mut prwb::numeric::random::rng(0, 0));
        let mut moves: Vec<_> =
            prwb::numeric::random::locate(&mass, &positions).map(|(at, _)| plan[at]).collect();
        moves.dedup();
        let from = scene.view.place(x.select(moves.iter().map(|entry| entry.0)));
        let to = scene.view.place(y.select(moves.iter().map(|entry| entry.1)));
        plot.links(Color::Ink, from.into_iter().zip(to).map(Into::into));
        caption += &format!(" Lines show {} of the plan.", counted(moves.len(), "move"));
    }
    let clouds = Panel::new("The two clouds", caption, plot.figure());
    Ok([clouds]
        .into_iter()
        .chain(basis.map(|basis| directions(basis, naming.columns, &[])))
        .collect())
}

/// The cost at each of `dims`.
pub fn by_dim(dims: &[usize], costs: &[f64]) -> Panel {
    let mut plot = Plot::new("dim", "cost");
    plot.line(Color::Series(0), dims.iter().zip(costs).map(|(&dim, &cost)| [dim as f64, cost]));
    plot.include([dims[0] as f64, 0.0]).whole[0] = true;
    let caption = "The greatest transport cost in a subspace of each dimension.";
    Panel::new(BY_DIM, caption, plot.figure())
        .replacing(dims.iter().map(|dim| format!("cost at dim {dim}")))
}

/// A symmetric matrix of distances.
pub fn pairwise(distances: &Matrix, naming: Naming<'_>) -> Vec<Panel> {
    let order = ordered(distances, &some_of(distances.rows(), MOST_ROWS));
    let pick = |all: &[String]| order.iter().map(|&l| all[l].clone()).collect::<Vec<_>>();
    let values = Matrix::from_fn(order.len(), order.len(), |i, j| distances[(order[i], order[j])]);
    let (names, coloring) =
        (pick(naming.names), naming.classes.and_then(|all| Coloring::by(&pick(all))));
    let map = HeatMap {
        values: &values,
        rows: &names,
        columns: &names,
        coloring: coloring.as_ref(),
        counts: false,
        wide: true,
    };
    let mut caption =
        String::from("Ordered by average linkage, so that similar measures are neighbours.");
    if order.len() < distances.rows() {
        let all = counted(distances.rows(), "measure");
        caption += &format!(" A random {} of the {all} are shown.", order.len());
    }
    // The summary of a few measures prints their matrix, with a fact for each row.
    let rows = naming.names.iter().take(Color::COUNT).map(|name| crate::wording::shown(name));
    vec![
        Panel::new("The distances", caption, map.figure())
            .wide()
            .replacing(rows.chain([String::new()])),
    ]
}

/// `items` as the leaves of their average-linkage tree. Branches turn so that near ends meet.
fn ordered(distances: &Matrix, items: &[usize]) -> Vec<usize> {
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
    fn points_on_a_line_come_out_in_order() {
        let places: [f64; 7] = [9.0, 0.0, 4.2, 1.0, 10.5, 5.0, 2.4];
        let distances = Matrix::from_fn(7, 7, |i, j| (places[i] - places[j]).abs());
        let order = ordered(&distances, &Vec::from_iter(0..7));
        assert!(order == [1, 3, 6, 2, 5, 0, 4] || order == [4, 0, 5, 2, 6, 3, 1], "{order:?}");
    }
}
