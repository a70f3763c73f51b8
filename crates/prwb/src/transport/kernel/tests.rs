//! Every instruction set and precision against the scalar plan.

use proptest::prelude::*;

use super::dense::Dense;
use super::request::{Precision, Request};
use crate::numeric::random::normal;
use crate::numeric::simd::{Real, levels};
use crate::numeric::{dot, rng, squared_distance};
use crate::transport::plan::Plan;
use crate::{Cloud, Matrix, Silent};

fn assert_close(ours: &[f64], truth: &[f64], tolerance: f64) {
    assert_eq!(ours.len(), truth.len());
    let scale = truth.iter().fold(1.0f64, |most, x| most.max(x.abs()));
    for (a, b) in ours.iter().zip(truth) {
        assert!((a - b).abs() <= tolerance * scale, "{a} is not {b}");
    }
}

fn check<T: Real>(request: &Request<'_>, columns: &Matrix, reg: f64, tolerance: f64) {
    let rows = Cloud { points: request.rows.clone(), mass: request.mass.to_vec() };
    let truth = Plan::Entropic { potential: request.potential.to_vec(), reg }
        .dense(&rows, columns)
        .unwrap();
    let column_mass = truth.weighted_sum(&vec![1.0; truth.rows()]);
    let log_sum = |i: usize| {
        let j = (0..truth.cols()).max_by(|&a, &b| truth[(i, a)].total_cmp(&truth[(i, b)])).unwrap();
        let cost = squared_distance(request.rows.row(i), columns.row(j));
        request.potential[j] - cost / reg - (truth[(i, j)] / request.mass[i]).ln()
    };
    let log_sums: Vec<f64> = (0..truth.rows()).map(log_sum).collect();
    let costs = Matrix::from_fn(truth.rows(), truth.cols(), |i, j| {
        squared_distance(request.rows.row(i), columns.row(j))
    });
    let cost = dot(costs.data(), truth.data());
    for (_, level) in levels() {
        let dense = Dense::<T>::new(level, columns, reg);
        let sums = dense.sweep(request, None, &Silent).unwrap();
        assert_close(&sums.row_log_sums, &log_sums, tolerance);
        assert_close(&sums.column_mass, &column_mass, tolerance);
        assert_close(sums.row_moment.data(), truth.times(columns).data(), tolerance);
        let carried = truth.t_times(request.carry.unwrap());
        assert_close(sums.column_moment.data(), carried.data(), tolerance);

        // Entries stored at other potentials, near and far, give the same sums.
        for drift in [3.0, 300.0] {
            let bare = Request { row_moment: false, carry: None, ..*request };
            let moved = |(j, v): (usize, &f64)| v + drift * (j as f64).sin();
            let earlier: Vec<f64> = request.potential.iter().enumerate().map(moved).collect();
            let mut store = None;
            dense
                .sweep(&Request { potential: &earlier, ..bare }, Some(&mut store), &Silent)
                .unwrap();
            let sums = dense.sweep(&bare, Some(&mut store), &Silent).unwrap();
            let read = dense.stored_cost(&bare, &store.unwrap()).unwrap();
            assert_close(&[read / reg], &[cost / reg], tolerance);
            assert_close(&sums.row_log_sums, &log_sums, tolerance);
            assert_close(&sums.column_mass, &column_mass, tolerance);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn sweeps_agree_with_the_scalar_plan(
        rows in 1usize..1300, columns in 1usize..70, dim in 1usize..12, log_reg in -4.0..2.0f64, seed: u64,
    ) {
        let rng = &mut rng(seed, 0);
        let (s, z, carry) = (normal(rows, dim, rng), normal(columns, dim, rng), normal(rows, 3, rng));
        let mass: Vec<f64> = normal(rows, 1, rng).data().iter().map(|x| x.exp() / rows as f64).collect();
        let potential = normal(columns, 1, rng).into_data();
        let request = Request { rows: &s, mass: &mass, potential: &potential, row_moment: true, carry: Some(&carry), trim: None };
        let reg = 10f64.powf(log_reg);
        let magnitude = 2.0 * dim as f64 / reg;
        check::<f64>(&request, &z, reg, 20.0 * Precision::Double.noise(magnitude));
        check::<f32>(&request, &z, reg, 20.0 * Precision::Single.noise(magnitude));
    }
}
