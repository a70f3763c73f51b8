use rand::Rng as _;

use super::masses::MAX_POINTS;
use super::workspace::Workspace;
use crate::numeric::random::normal;
use crate::numeric::{Rng, dot, rng, squared_distance};
use crate::{Matrix, Result, Silent};

fn uniform(len: usize) -> Vec<f64> {
    vec![1.0 / len as f64; len]
}

/// Random masses, a fifth of them zero.
fn uneven(len: usize, rng: &mut Rng) -> Vec<f64> {
    let draw = |i| if i > 0 && rng.random_bool(0.2) { 0.0 } else { rng.random::<f64>() + 1e-3 };
    let mass: Vec<f64> = (0..len).map(draw).collect();
    let total: f64 = mass.iter().sum();
    mass.iter().map(|p| p / total).collect()
}

struct Transport {
    cost: f64,
    plan: Vec<(usize, usize, f64)>,
    row_potential: Vec<f64>,
    column_potential: Vec<f64>,
}

impl From<&Workspace> for Transport {
    fn from(solved: &Workspace) -> Self {
        let (row_potential, column_potential) =
            (solved.row_potential().to_vec(), solved.column_potential().to_vec());
        Self { cost: solved.cost(), plan: solved.plan().collect(), row_potential, column_potential }
    }
}

fn transport(x: &Matrix, a: &[f64], y: &Matrix, b: &[f64]) -> Result<Transport> {
    let mut workspace = Workspace::new();
    workspace.solve(x, a, y, b, &Silent).map(|_| Transport::from(&workspace))
}

/// Checks feasibility on both sides and a zero duality gap, which together prove optimality.
fn assert_optimal(found: &Transport, a: &[f64], b: &[f64], cost: impl Fn(usize, usize) -> f64) {
    let (u, v) = (&found.row_potential, &found.column_potential);
    let (mut rows, mut columns, mut total) = (a.to_vec(), b.to_vec(), 0.0);
    for &(i, j, mass) in &found.plan {
        assert!(mass > 0.0);
        rows[i] -= mass;
        columns[j] -= mass;
        total += mass * cost(i, j);
    }
    assert!(found.plan.len() < a.len() + b.len());
    assert!(rows.iter().chain(&columns).all(|left| left.abs() < 1e-12));
    let slack = 1e-10 * total.abs() + 1e-13 * u.iter().fold(0.0, |m, u| u.abs().max(m));
    assert!((total - found.cost).abs() <= 1e-12 * total.abs(), "{total} {}", found.cost);
    assert!((dot(u, a) + dot(v, b) - total).abs() <= slack);
    for (i, u) in u.iter().enumerate() {
        for (j, v) in v.iter().enumerate() {
            assert!(u + v <= cost(i, j) + slack + 1e-14 * cost(i, j).abs(), "pair {i}, {j}");
        }
    }
}

fn solved(x: &Matrix, a: &[f64], y: &Matrix, b: &[f64]) -> Transport {
    let found = transport(x, a, y, b).unwrap();
    assert_optimal(&found, a, b, |i, j| squared_distance(x.row(i), y.row(j)));
    found
}

#[test]
fn one_workspace_solves_random_and_tied_problems() {
    let (mut rng, mut workspace) = (rng(0, 0), Workspace::new());
    for case in 0..3000 {
        let (n, m, d) = (rng.random_range(1..40), rng.random_range(1..40), 1 + case % 5);
        let m = if case % 7 == 0 { n } else { m };
        let (mut x, mut y) = (normal(n, d, &mut rng), normal(m, d, &mut rng));
        if case % 3 == 0 {
            x.data_mut().iter_mut().chain(y.data_mut()).for_each(|x| *x = x.round());
        }
        let (a, b) = match case % 2 {
            0 => (uniform(n), uniform(m)),
            _ => (uneven(n, &mut rng), uneven(m, &mut rng)),
        };
        workspace.solve(&x, &a, &y, &b, &Silent).unwrap();
        assert_optimal(&(&workspace).into(), &a, &b, |i, j| squared_distance(x.row(i), y.row(j)));

        let costs = Matrix::from_fn(n, m, |_, _| f64::from(rng.random_range(-3..4)));
        workspace.solve_costs(&costs, &a, &b, &Silent).unwrap();
        assert_optimal(&(&workspace).into(), &a, &b, |i, j| costs[(i, j)]);
    }
}

#[test]
fn larger_and_lopsided_problems_are_optimal() {
    let mut rng = rng(1, 0);
    let shapes = [(5, 960, 3), (960, 5, 3), (700, 700, 2), (600, 900, 30), (3000, 150, 2)];
    let more = [(2, 2000, 2), (20_000, 7, 3), (30, 4000, 12), (450, 500, 520)];
    for (n, m, d) in shapes.into_iter().chain(more) {
        let (mut x, mut y) = (normal(n, d, &mut rng), normal(m, d, &mut rng));
        solved(&x, &uniform(n), &y, &uniform(m));
        solved(&x, &uneven(n, &mut rng), &y, &uneven(m, &mut rng));
        x.data_mut().iter_mut().chain(y.data_mut()).for_each(|x| *x = x.round());
        solved(&x, &uniform(n), &y, &uniform(m));
    }
}

#[test]
fn the_cost_follows_scaling_and_ignores_moving() {
    let mut rng = rng(2, 0);
    for (n, m, d) in [(30, 41, 3), (500, 610, 2), (500, 610, 20), (12, 2500, 3)] {
        let (x, y) = (normal(n, d, &mut rng), normal(m, d, &mut rng));
        let (a, b) = (uniform(n), uniform(m));
        let expected = solved(&x, &a, &y, &b).cost;
        for (factor, shift) in [(1e16, 0.0), (1e-16, 0.0), (1e45, 0.0), (1e-60, 0.0), (1.0, 1e6)] {
            let moved =
                |x: &Matrix| Matrix::from_fn(x.rows(), d, |i, j| x[(i, j)] * factor + shift);
            let cost = solved(&moved(&x), &a, &moved(&y), &b).cost;
            assert!((cost / (factor * factor) / expected - 1.0).abs() < 1e-9);
        }
    }
}

#[test]
fn groups_far_apart_cost_what_they_cost_alone() {
    let mut rng = rng(3, 0);
    for (n, m, d) in [(20, 30, 2), (100, 130, 2), (400, 300, 2), (300, 300, 20), (2000, 10, 3)] {
        let (a, b) = (uniform(n), uniform(m));
        let (mut x, mut y) = (normal(n, d, &mut rng), normal(m, d, &mut rng));
        // Multiples of 2⁻¹⁶ move without rounding.
        let coordinates = x.data_mut().iter_mut().chain(y.data_mut());
        coordinates.for_each(|x| *x = (*x * 65536.0).round() / 65536.0);
        let twice = |x: &Matrix| {
            let n = x.rows();
            Matrix::from_fn(2 * n, d, |i, j| x[(i % n, j)] + if i < n { 0.0 } else { 1e9 })
        };
        let both = solved(&twice(&x), &uniform(2 * n), &twice(&y), &uniform(2 * m));
        assert!((both.cost / solved(&x, &a, &y, &b).cost - 1.0).abs() < 1e-9);
    }
}

#[test]
fn a_cloud_against_itself_costs_nothing() {
    let mut rng = rng(4, 0);
    for (n, d) in [(1, 2), (50, 1), (50, 4), (800, 2), (800, 20)] {
        let (x, a) = (normal(n, d, &mut rng), uneven(n, &mut rng));
        assert_eq!(solved(&x, &a, &x, &a).cost, 0.0);
    }
}

#[test]
fn warm_starts_follow_the_points_through_any_dimension() {
    let (mut rng, mut workspace) = (rng(6, 0), Workspace::new());
    assert!(workspace.solve_again(&Matrix::zeros(2, 2), &Matrix::zeros(2, 2), &Silent).is_err());
    for (n, m) in [(12, 17), (600, 700), (3000, 9), (9, 3000)] {
        let (x, y) = (normal(n, 4, &mut rng), normal(m, 4, &mut rng));
        let (a, b) = (uneven(n, &mut rng), uneven(m, &mut rng));
        workspace.solve(&x, &a, &y, &b, &Silent).unwrap();
        for dim in [2, 2, 1, 1, 3, 2, 2, 2] {
            let map = normal(4, dim, &mut rng);
            let (x, y) = (x.times(&map), y.times(&map));
            workspace.solve_again(&x, &y, &Silent).unwrap();
            let cost = |i, j| squared_distance(x.row(i), y.row(j));
            assert_optimal(&(&workspace).into(), &a, &b, cost);
        }
    }
}

#[test]
fn only_points_on_a_line_may_pass_the_size_limit() {
    // Each point of the finer grid is 1 away from its target.
    let n = MAX_POINTS;
    let x = Matrix::from_fn(2 * n, 1, |i, _| 2.0 * i as f64 - 1.0);
    let y = Matrix::from_fn(n, 1, |j, _| 4.0 * (n - 1 - j) as f64);
    let (a, b) = (uniform(2 * n), uniform(n));
    assert!((transport(&x, &a, &y, &b).unwrap().cost - 1.0).abs() < 1e-10);
    let refusal = transport(&x.beside(&x), &a, &y.beside(&y), &b).err().unwrap();
    assert!(refusal.to_string().contains("at most 100000 points"));
}

#[test]
fn unusable_input_is_refused() {
    for n in [3, 700] {
        let (x, a) = (normal(n, 2, &mut rng(5, 0)), uniform(n));
        for bad in [f64::NAN, f64::INFINITY, -1e200] {
            let (mut y, mut b) = (x.clone(), a.clone());
            (y[(1, 1)], b[1]) = (bad, bad);
            assert!(transport(&x, &a, &y, &a).is_err());
            assert!(transport(&x, &a, &x, &b).is_err());
        }
        assert!(transport(&x, &a, &x, &vec![0.0; n]).is_err());
        assert!(transport(&x, &a, &x, &a[1..]).is_err());
    }
}
