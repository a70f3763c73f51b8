//! Smoothed densities of weighted points: curves on a line, and contours in a plane.

use std::collections::BTreeMap;

use super::Point;
use super::axis::Span;

const CURVE_NODES: usize = 120;
const GRID_NODES: usize = 64;

/// Evenly spaced nodes along an axis, and the width of the Gaussian that smooths onto them.
struct Nodes {
    span: Span,
    count: usize,
    /// In steps between nodes.
    blur: f64,
}

impl Nodes {
    /// The width follows Silverman's rule in `dim` dimensions, from the quartiles.
    fn new(mut values: Vec<f64>, span: Span, count: usize, dim: f64) -> Self {
        values.sort_by(f64::total_cmp);
        let quartile = |k: usize| values.get(k * values.len() / 4).copied().unwrap_or(0.0);
        let width =
            (quartile(3) - quartile(1)) / 1.35 * (values.len() as f64).powf(-1.0 / (4.0 + dim));
        let blur = (0.8 * width / span.width() * count as f64).clamp(1.0, count as f64 / 20.0);
        Self { span, count, blur }
    }

    fn at(&self, node: f64) -> f64 {
        self.span.low + self.span.width() * node / (self.count - 1) as f64
    }

    /// The nodes near `value`, each with its share of a unit mass there.
    fn spread(&self, value: f64) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (center, blur) = (self.span.share(value) * (self.count - 1) as f64, self.blur);
        let [first, end] = [center - 3.0 * blur, center + 3.0 * blur + 1.0];
        let total = blur * std::f64::consts::TAU.sqrt();
        (first as usize..(end as usize).min(self.count))
            .map(move |node| (node, (-0.5 * ((node as f64 - center) / blur).powi(2)).exp() / total))
    }
}

/// The density of the first coordinates of `points`, over `span`.
pub fn curve(points: &[Point], mass: &[f64], span: Span) -> Vec<Point> {
    let nodes = Nodes::new(points.iter().map(|at| at[0]).collect(), span, CURVE_NODES, 1.0);
    let total = mass.iter().sum::<f64>() * span.width() / (CURVE_NODES - 1) as f64;
    let mut curve: Vec<Point> = (0..CURVE_NODES).map(|node| [nodes.at(node as f64), 0.0]).collect();
    for (point, p) in points.iter().zip(mass) {
        nodes.spread(point[0]).for_each(|(node, share)| curve[node][1] += p * share / total);
    }
    curve
}

/// For each of `shares`, the loops around the densest region that holds that share of the mass.
pub fn contours(
    points: &[Point],
    mass: &[f64],
    spans: [Span; 2],
    shares: &[f64],
) -> Vec<Vec<Vec<Point>>> {
    let [xs, ys] = [0, 1].map(|axis| {
        Nodes::new(points.iter().map(|at| at[axis]).collect(), spans[axis], GRID_NODES, 2.0)
    });
    let mut grid = vec![[0.0; GRID_NODES]; GRID_NODES];
    for (&[x, y], p) in points.iter().zip(mass) {
        let up = Vec::from_iter(ys.spread(y));
        for (i, across) in xs.spread(x) {
            up.iter().for_each(|&(j, up)| grid[i][j] += p * across * up);
        }
    }
    let mut heights = grid.concat();
    heights.sort_by(|a, b| b.total_cmp(a));
    let total: f64 = heights.iter().sum();
    let around = |&share: &f64| {
        let mut held = 0.0;
        let level = heights.iter().find(|&height| {
            held += height;
            held >= share * total
        });
        let placed = |nodes: Vec<Point>| nodes.iter().map(|&[i, j]| [xs.at(i), ys.at(j)]).collect();
        loops(&grid, level.copied().unwrap_or(0.0)).into_iter().map(placed).collect()
    };
    shares.iter().map(around).collect()
}

/// The closed curves at which `grid` crosses `level`, by marching squares, in units of nodes.
fn loops(grid: &[[f64; GRID_NODES]], level: f64) -> Vec<Vec<Point>> {
    type Node = [usize; 2];
    // The border counts as empty, so that every curve closes.
    let height =
        |[i, j]: Node| if i.min(j) == 0 || i.max(j) == GRID_NODES - 1 { 0.0 } else { grid[i][j] };
    let is_inside = |node: Node| height(node) > level;
    // A crossed edge is named by its inner and its outer node, and leads to the next one.
    let mut next: BTreeMap<[Node; 2], [Node; 2]> = BTreeMap::new();
    for (i, j) in (1..GRID_NODES).flat_map(|i| (1..GRID_NODES).map(move |j| (i, j))) {
        let corner = |k: usize| [[i - 1, j - 1], [i, j - 1], [i, j], [i - 1, j]][k % 4];
        for out in (0..4).filter(|&k| is_inside(corner(k)) && !is_inside(corner(k + 1))) {
            let back = (out + 2..out + 4).find(|&k| is_inside(corner(k))).unwrap_or(out + 4);
            next.insert([corner(out), corner(out + 1)], [corner(back), corner(back - 1)]);
        }
    }
    let crossing = |[inner, outer]: [Node; 2]| {
        let along = (height(inner) - level) / (height(inner) - height(outer));
        [0, 1].map(|axis| inner[axis] as f64 + along * (outer[axis] as f64 - inner[axis] as f64))
    };
    let mut found = Vec::new();
    while let Some(&start) = next.keys().next() {
        found.push(
            std::iter::successors(Some(start), |edge| next.remove(edge)).map(crossing).collect(),
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use prwb::numeric::random;

    use super::*;

    fn normal() -> Vec<Point> {
        random::normal(20_000, 2, &mut random::rng(0, 0))
            .iter_rows()
            .map(|row| [row[0], row[1]])
            .collect()
    }

    #[test]
    fn the_contours_of_a_gaussian_are_its_circles() {
        let (points, span) = (normal(), Span::of([-4.0, 4.0]));
        let found = contours(&points, &vec![1.0; points.len()], [span; 2], &[0.5, 0.9]);
        for (loops, share) in found.iter().zip([0.5, 0.9]) {
            let radius = (-2.0 * f64::ln(1.0 - share)).sqrt();
            assert_eq!(loops.len(), 1);
            assert_eq!(loops[0].first(), loops[0].last());
            assert!(loops[0].iter().all(|[x, y]| (x.hypot(*y) / radius - 1.0).abs() < 0.12));
        }
    }

    #[test]
    fn the_curve_of_a_gaussian_is_its_density() {
        let points = normal();
        for [x, y] in curve(&points, &vec![3.0; points.len()], Span::of([-4.0, 4.0])) {
            assert!((y - (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt()).abs() < 0.02);
        }
    }
}
