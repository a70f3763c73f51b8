"""Every way in which the solver stops, and the residuals that it then reports."""

import numpy as np
import pytest

import problems
import prwb
import reference


def residuals(clouds, result):
    """The marginal error and the relative gradient, from the dense plans."""
    plans = [result.plan(index) for index in range(len(clouds))]
    error = result.weights @ [np.abs(plan.sum(0) - result.mass).sum() for plan in plans]
    problem = clouds, result.weights, result.support, plans
    moved = reference.displacement_times(*problem, result.basis)
    gradient = 2 * (moved - result.basis @ (result.basis.T @ moved))
    return error, np.linalg.norm(gradient) / result.cost


def assert_history_ends_truly(clouds, result):
    last = result.history[-1]
    reported = last["marginal_error"], last["gradient_norm"]
    np.testing.assert_allclose(reported, residuals(clouds, result), rtol=0.02, atol=1e-5)
    assert last["objective"] == result.objective and last["reg"] == result.reg


def fixed_problem():
    # The solver centres the clouds, which changes the gradient of plans that are not yet feasible.
    clouds = [x - x.mean(0) for x in problems.planted(3, 60, 6, 2)[0]]
    return clouds, {"support": problems.pooled_support(clouds, 30), "reg": 0.5}


def test_converged():
    clouds, options = fixed_problem()
    result = prwb.barycenter(clouds, **options)
    assert result.stop == "converged" and max(residuals(clouds, result)) < 1.1e-4
    assert_history_ends_truly(clouds, result)


@pytest.mark.parametrize("limit", [1, 4, 9, 16])
def test_the_iteration_limit(limit):
    clouds, options = fixed_problem()
    with pytest.warns(prwb.ConvergenceWarning, match="max_iter"):
        result = prwb.barycenter(clouds, max_iter=limit, **options)
    assert (result.stop, result.converged, result.iterations) == ("iteration-limit", False, limit)
    assert_history_ends_truly(clouds, result)


def test_a_tolerance_under_rounding_stalls():
    clouds, options = fixed_problem()
    with pytest.warns(prwb.ConvergenceWarning, match="stalled"):
        result = prwb.barycenter(clouds, tol=1e-300, **options)
    assert (result.stop, result.converged) == ("stalled", False)
    assert max(residuals(clouds, result)) < 1e-10


def test_pure_noise_ends_on_a_plateau_and_reports_its_gradient():
    stops = []
    for seed in range(4):
        clouds = list(np.random.default_rng(seed).normal(size=(3, 200, 20)))
        result = prwb.barycenter(clouds, reg=0.04)
        stops.append(result.stop)
        if result.stop == "plateau":
            assert result.converged and result.history[-1]["gradient_norm"] > 1e-4
            assert result.history[-1]["marginal_error"] < 1e-4
    assert "plateau" in stops
