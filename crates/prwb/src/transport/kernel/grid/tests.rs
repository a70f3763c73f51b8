//! The grid against the dense kernel in f64.

use proptest::prelude::*;
use rand::Rng as _;
use rand_distr::StudentT;

use std::sync::Arc;

use fearless_simd::Level;

use super::lattice::Lattice;
use super::sweep::prepare_grid;
use crate::exec::with_threads;
use crate::numeric::random::normal;
use crate::numeric::simd::{Real, level, levels};
use crate::numeric::{dot, rng};
use crate::transport::kernel::choice::Kernel;
use crate::transport::kernel::request::{Precision, Request, Sums};
use crate::{Matrix, Method, Observer, Silent};

const ACCURACY: f64 = 1e-6;

#[derive(Clone, Copy, Debug)]
enum Shape {
    Normal,
    HeavyTails,
    Outlier,
    /// Two modes whose shares differ between the clouds, so that the map jumps.
    Modes,
    /// Many copies of a few points.
    Lattice,
    Line,
}

const SHAPES: [Shape; 6] =
    [Shape::Normal, Shape::HeavyTails, Shape::Outlier, Shape::Modes, Shape::Lattice, Shape::Line];

fn cloud(shape: Shape, (count, dim): (usize, usize), seed: u64, side: u64) -> Matrix {
    let rng = &mut rng(seed, side);
    let (x, stretch) = (normal(count, dim, rng), 1.0 + 0.7 * side as f64);
    Matrix::from_fn(count, dim, |i, a| match shape {
        Shape::Normal => x[(i, a)] * if a == 0 { stretch } else { 1.0 },
        Shape::HeavyTails => rng.sample(StudentT::new(2.0).unwrap()),
        Shape::Outlier if i == 0 && side == seed % 2 => 1000.0 - 900.0 * a as f64,
        Shape::Outlier => x[(i, a)],
        Shape::Modes => 0.3 * x[(i, a)] + if i % (2 + 3 * side as usize) == 0 { 4.0 } else { -4.0 },
        Shape::Lattice => (x[(i, a)] * stretch).round(),
        Shape::Line => x[(i, 0)] * (1.0 + a as f64 * stretch) + 1e-4 * x[(i, a)],
    })
}

struct Problem {
    rows: Matrix,
    mass: Vec<f64>,
    columns: Matrix,
    potential: Vec<f64>,
    reg: f64,
}

impl Problem {
    fn new(shape: Shape, (rows, columns): (usize, usize), dim: usize, reg: f64, seed: u64) -> Self {
        let mass = normal(rows, 1, &mut rng(seed, 2)).into_data();
        Self {
            rows: cloud(shape, (rows, dim), seed, 0),
            mass: mass.iter().map(|x| 0.6 * x.exp() / rows as f64).collect(),
            columns: cloud(shape, (columns, dim), seed, 1),
            potential: vec![0.0; columns],
            reg,
        }
    }

    fn request(&self) -> Request<'_> {
        let Self { rows, mass, potential, .. } = self;
        Request { rows, mass, potential, row_moment: true, carry: Some(rows), trim: None }
    }

    fn kernel(&self, reg: f64) -> Kernel {
        Kernel::new(&self.columns, reg, Precision::Double).with_accuracy(ACCURACY)
    }

    /// Sinkhorn's iterations toward equal column masses, while η falls to `reg`.
    fn iterate(&mut self, rounds: usize) {
        let share = self.mass.iter().sum::<f64>() / self.potential.len() as f64;
        for round in (0..rounds).rev() {
            let kernel = self.kernel(self.reg * 2f64.powi(round as i32));
            self.potential.iter_mut().for_each(|v| *v *= 2.0);
            for _ in 0..3 {
                let bare = Request { row_moment: false, carry: None, ..self.request() };
                let masses = kernel.sweep(&bare, &Silent).unwrap().column_mass;
                for (v, mass) in self.potential.iter_mut().zip(masses) {
                    *v += (share / mass.max(1e-15)).ln();
                }
            }
        }
    }

    fn sweep<T: Real>(&self, request: &Request<'_>, level: Level, accuracy: f64) -> Sums {
        let lattice = Lattice::new(level, &self.columns, self.reg, accuracy);
        let grid = prepare_grid::<T>(&Arc::new(self.columns.clone()), lattice).unwrap();
        grid.sweep(request, f64::INFINITY, &Silent).unwrap().unwrap()
    }

    fn dense(&self, request: &Request<'_>) -> Sums {
        self.kernel(self.reg).with_method(Method::Dense).sweep(request, &Silent).unwrap()
    }

    /// Every single sum is held to a relative `tolerance`, or to `rounding` times the distance in
    /// √η that its point's mass travels, which is what moving that point by `rounding` does.
    fn compare(&self, ours: &Sums, truth: &Sums, tolerance: f64, rounding: f64) {
        let (root, length) = (self.reg.sqrt(), |x: &[f64]| dot(x, x).sqrt());
        let farthest = |points: &Matrix| points.iter_rows().map(length).fold(0.0, f64::max) / root;
        let span = farthest(&self.rows) + farthest(&self.columns);
        let allowed = tolerance + rounding * span + 1e-15 * span * span;
        let close = |a: &[f64], b: &[f64], scale: f64, what: &str| {
            let agree = a.iter().zip(b).all(|(a, b)| (a - b).abs() <= allowed * scale);
            assert!(agree, "{what}: {a:?} is not {b:?} within {allowed} of {scale}");
        };
        for (i, mass) in self.mass.iter().enumerate() {
            close(&ours.row_log_sums[i..=i], &truth.row_log_sums[i..=i], 1.0, "row sum");
            close(
                ours.row_moment.row(i),
                truth.row_moment.row(i),
                mass * root * (8.0 + span),
                "row moment",
            );
        }
        for (j, &mass) in truth.column_mass.iter().enumerate() {
            let scale = mass.max(1e-40);
            close(&ours.column_mass[j..=j], &[mass], 2.0 * scale, "column mass");
            let (ours, truth) = (ours.column_moment.row(j), truth.column_moment.row(j));
            close(ours, truth, 2.0 * scale * root * (8.0 + span), "column moment");
        }
    }

    fn check(&self) {
        let (request, copy) = (self.request(), self.rows.clone());
        let truth = self.dense(&request);
        let kernel = self.kernel(self.reg).with_method(Method::Grid);
        let row_log_sums = kernel.row_log_sums(&self.rows, &self.potential, &Silent).unwrap();
        self.compare(&Sums { row_log_sums, ..truth.clone() }, &truth, 1.5 * ACCURACY, 0.0);
        for request in [request, Request { carry: Some(&copy), ..request }] {
            self.compare(
                &self.sweep::<f64>(&request, level(), ACCURACY),
                &truth,
                1.5 * ACCURACY,
                0.0,
            );
            self.compare(
                &self.sweep::<f32>(&request, level(), ACCURACY),
                &truth,
                4.0 * ACCURACY,
                2e-7,
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, max_shrink_iters: 0, failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn sweeps_agree_with_the_dense_kernel(
        shape in 0..SHAPES.len(), rows in 1usize..3000, columns in 1usize..2000, dim in 1usize..4,
        log_reg in -3.0..1.0f64, rounds in 0usize..12, seed: u64,
    ) {
        let mut problem = Problem::new(SHAPES[shape], (rows, columns), dim, 10f64.powf(log_reg), seed);
        problem.iterate(rounds);
        problem.check();
    }
}

#[test]
fn every_shape_agrees_at_the_usual_reg() {
    for (seed, shape) in SHAPES.into_iter().enumerate() {
        let mut problem = Problem::new(shape, (6000, 3000), 2, 0.035, seed as u64);
        problem.check();
        problem.iterate(8);
        problem.check();
    }
}

#[test]
fn wild_potentials_and_empty_points_are_handled() {
    for (dim, size) in [(1, 3000.0), (2, 5.0), (2, 100.0), (2, 3000.0), (3, 30.0)] {
        let mut problem = Problem::new(Shape::Normal, (6000, 1500), dim, 0.2, 3);
        problem.potential = normal(1500, 1, &mut rng(3, 3)).into_data();
        problem.potential.iter_mut().for_each(|v| *v *= size);
        problem.check();
        problem.potential.fill(0.0);
        problem.potential.iter_mut().step_by(3).for_each(|v| *v = -1e6);
        problem.potential.iter_mut().step_by(7).for_each(|v| *v = f64::NEG_INFINITY);
        problem.mass.iter_mut().step_by(2).for_each(|mass| *mass = 0.0);
        problem.check();
    }
}

#[test]
fn every_instruction_set_reaches_a_tight_accuracy() {
    for dim in 1..=3 {
        let mut problem = Problem::new(Shape::Normal, (5000, 1500), dim, 0.5, 4);
        problem.iterate(4);
        let (request, truth) = (problem.request(), problem.dense(&problem.request()));
        for (_, level) in levels() {
            problem.compare(&problem.sweep::<f64>(&request, level, 1e-11), &truth, 1.5e-11, 0.0);
            problem.compare(&problem.sweep::<f32>(&request, level, ACCURACY), &truth, 4e-6, 2e-7);
        }
    }
}

#[test]
fn threads_do_not_change_the_sums() {
    let problem = Problem::new(Shape::HeavyTails, (30_000, 20_000), 2, 0.3, 5);
    let on = |threads| {
        let sweep = || problem.kernel(problem.reg).sweep(&problem.request(), &Silent);
        format!("{:?}", with_threads(Some(threads), sweep).unwrap())
    };
    assert!(on(1) == on(3));
}

#[test]
fn the_cheaper_method_is_chosen() {
    let method = |shape, counts, dim, reg| {
        let mut problem = Problem::new(shape, counts, dim, reg, 6);
        problem.iterate(if dim < 3 { 4 } else { 0 });
        problem.kernel(reg).sweep(&problem.request(), &Silent).unwrap().method
    };
    assert_eq!(method(Shape::Normal, (200, 200), 2, 0.035), Method::Dense);
    assert_eq!(method(Shape::Normal, (20_000, 20), 2, 0.035), Method::Dense);
    assert_eq!(method(Shape::Normal, (5000, 5000), 4, 0.035), Method::Dense);
    for shape in SHAPES {
        assert_eq!(method(shape, (30_000, 30_000), 2, 0.035), Method::Grid, "{shape:?}");
    }
    assert_eq!(method(Shape::Normal, (30_000, 30_000), 2, 1e-4), Method::Grid);
}

#[test]
fn a_sweep_can_be_cancelled() {
    struct Cancelled;
    impl Observer for Cancelled {
        fn cancelled(&self) -> bool {
            true
        }
    }
    let problem = Problem::new(Shape::Normal, (500, 500), 2, 0.1, 7);
    let kernel = problem.kernel(problem.reg).with_method(Method::Grid);
    assert!(matches!(kernel.sweep(&problem.request(), &Cancelled), Err(crate::Error::Interrupted)));
}
