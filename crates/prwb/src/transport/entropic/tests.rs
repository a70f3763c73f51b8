//! The gradient against finite differences of the value that the solver climbs.

use super::objective::SemiDual;
use super::pass::Want;
use super::problem::{Problem, State};
use crate::data::{Group, Spread, Within};
use crate::numeric::random::normal;
use crate::numeric::{dot, manifold, rng};
use crate::{Measure, Measures, Options, Silent};

#[test]
fn the_gradient_matches_finite_differences() {
    let rng = &mut rng(0, 0);
    let cloud = |size: usize| {
        let mut points = normal(size, 5, rng).times(&normal(5, 5, rng));
        points.shift_rows(1.0, normal(1, 5, rng).data());
        Measure::owned(points).unwrap()
    };
    let [a, b, c, support] = [30, 17, 40, 12].map(cloud);
    let (measures, weights) = (&Measures::from_vec(vec![a, b, c]).unwrap(), &[0.6, 0.3, 0.1]);
    let spread = &Spread::of(measures, weights, &Silent).unwrap();
    let groups = [Group { measures, weights, spread }];

    for flags in 0..32 {
        let [centered, free_support, debias, given, trimmed] =
            [1, 2, 4, 8, 16].map(|bit| flags & bit != 0);
        let problem = Problem {
            measures,
            weights,
            spread,
            within: &Within::new(&groups),
            trim: [if trimmed { 0.2 } else { 0.0 }, 0.0],
            centered,
            free_support,
            fix_basis: false,
            excluded: None,
            debias,
            may_raise_reg: false,
            options: &Options { tol: 1e-12, ..Options::default() },
            observer: &Silent,
        };
        let state = State {
            support: support.view(),
            mass: given.then(|| support.mass()),
            basis: Some(normal(5, 2, rng).orthonormalized()),
            potentials: normal(3, 12, rng),
            reg: 2.0,
        };
        let mut dual = SemiDual::new(&problem, state).unwrap();
        dual.promote_precision(0.0);
        let at = dual.evaluate(Want::Gradient, true, None).unwrap();
        let (origin, potentials) =
            (dual.line_search_origin().unwrap(), dual.state().potentials.clone());

        let (turn, mut shift) =
            (manifold::tangent(&origin.basis, normal(5, 2, rng)), normal(3, 12, rng));
        shift.shift_rows(-1.0, &shift.weighted_sum(weights));
        let mut value_at = |length: f64| {
            let mut step = turn.clone();
            step.scale(length);
            dual.step_basis(&origin, step).unwrap();
            *dual.potentials_mut() = potentials.clone();
            dual.potentials_mut().add_scaled(length, &shift);
            dual.evaluate(Want::Gradient, true, None).unwrap().value
        };
        let measured = (value_at(1e-5) - value_at(-1e-5)) / 2e-5;
        let slopes: Vec<f64> = at.gradient.iter().map(|&slope| slope.into()).collect();
        let predicted = dot(&slopes, &[shift.data(), turn.data()].concat());
        assert!(
            (measured - predicted).abs() < 1e-5 * (1.0 + measured.abs()),
            "{flags}: {measured} {predicted}"
        );
    }
}
