//! The course of an entropic solve: on fewer points first, or else from the best of several bases.

use super::joining::SAME_SPAN;
use super::levels::{Level, WarmStart, level_size};
use super::task::Task;
use crate::data::reduce::bins::binned;
use crate::data::{Group, Within, stand_ins};
use crate::numeric::{manifold, rng};
use crate::transport::entropic::{Ascent, Problem, Solution, State};
use crate::{Matrix, Measures, Result, Solver, thresholds};

/// Starts are compared at this tolerance, and a later one must win by this share.
const ROUGH_TOL: f64 = 3e-2;
const MARGIN: f64 = 1e-2;
/// Climbs that are within this share of each other there go on to the second tolerance.
const CLOSE: f64 = 0.03;
const CLOSE_TOL: f64 = 5e-3;
/// Masses that were held for a start are released at this residual.
const RELEASE_TOL: f64 = 0.1;
/// A default η is chosen again if the basis has turned to a scale whose logarithm is this far off.
const REG_DRIFT: f64 = 0.3;
/// A subsample is solved to the first tolerance, or to the second if merged points should follow.
const SUBSAMPLE_TOL: f64 = 1e-3;
const COARSE_TOL: f64 = 1e-2;

/// Solves a task. The support of the solution is the task's own if that is fixed.
pub(crate) fn solve_entropic<'a>(task: &Task<'a>) -> Result<Solution<'a>> {
    solve_level(task, true)
}

fn solve_level<'a>(task: &Task<'a>, is_final: bool) -> Result<Solution<'a>> {
    let task = &Task { count: Some(task.atom_count()?), ..*task };
    solve_from(task, coarse_start(task)?, is_final)
}

/// Solves a subsample, and then merged points. `None` if the clouds are too small to gain by that.
fn coarse_start<'a>(task: &Task<'a>) -> Result<Option<WarmStart<'a>>> {
    let Some(size) = level_size(task)? else { return Ok(None) };
    let rng = &mut rng(task.options.seed, u64::MAX);
    let draw = &mut |all: &Measures<'_>| stand_ins(all, size, rng, task.observer).map(Some);
    let in_plane = task.dim().unwrap_or(task.group.measures.dim()) <= 2;
    let tol = if in_plane { COARSE_TOL } else { SUBSAMPLE_TOL };
    let Some(mut first) = Level::new(task, size, tol, draw)? else { return Ok(None) };
    // A subsample would lose a faint direction in its own noise.
    let strongest =
        task.screening.starts.first().map(|start| start.costs.iter().copied().fold(0.0, f64::max));
    if strongest.is_some_and(|cost| !task.screening.stands_out(cost, size))
        && task.options.basis.is_none()
    {
        first.hold(task.bases().swap_remove(0));
    }
    let drawn = first.task(task);
    let found = solve_level(&drawn, false)?;

    let along = (found.state.basis.as_ref(), found.state.reg);
    let merge = &mut |all: &Measures<'_>| binned(all, along, size, task.observer);
    let Some(second) = Level::new(task, size, 0.0, merge)? else {
        return WarmStart::new(task, &drawn, &found, None).map(Some);
    };
    let merged = second.task(task);
    let found = solve_from(&merged, Some(WarmStart::new(&merged, &drawn, &found, None)?), false)?;
    let settled = found.history.last().map(|last| last.support_change);
    WarmStart::new(task, &merged, &found, settled).map(Some)
}

fn solve_from<'a>(
    task: &Task<'a>,
    warm: Option<WarmStart<'a>>,
    is_final: bool,
) -> Result<Solution<'a>> {
    let Task { group: Group { measures, weights, spread }, options, observer, .. } = *task;
    let free_support = task.fixed_support().is_none();
    task.with_groups(|groups| {
        let problem = Problem {
            measures,
            weights,
            spread,
            within: &Within::new(groups),
            // With a given step on a fixed support, the paper's solvers run exactly as published.
            centered: (options.step.is_none() || free_support || task.mass.is_some())
                && task.trim[1] == 0.0,
            trim: task.trim,
            free_support,
            fix_basis: options.fix_basis || task.dim() == Some(measures.dim()),
            excluded: task.screening.excluded.as_ref(),
            debias: options.reg.is_none(),
            may_raise_reg: options.reg.is_none() && !free_support && task.mass.is_some(),
            options,
            observer,
        };
        let ascent = match warm {
            None => best_start(task, &problem)?,
            Some(WarmStart { state, settled }) => {
                let mut ascent = Ascent::new(&problem, state, task.support_loop)?;
                ascent.release_basis();
                settled.into_iter().for_each(|residual| ascent.resume(residual));
                ascent
            }
        };
        let Solution { state, at, stop, history, origin, left_out } = ascent.finish(is_final)?;
        Ok(Solution {
            state: task.adopt(&state.support, state.basis, state.potentials, state.reg)?,
            at,
            stop,
            history,
            origin,
            left_out,
        })
    })
}

/// Solves from each basis until it is clear which is best. A barycenter's are compared where they
/// stand. A distance's maxima can lie a few tenths of a percent apart, so its bases climb.
fn best_start<'a>(task: &Task<'a>, problem: &'a Problem<'a>) -> Result<Ascent<'a>> {
    let (bases, rough) = (task.bases(), task.options.tol.max(ROUGH_TOL));
    let (several, climbs) = (bases.len() > 1, !problem.free_support && task.mass.is_some());
    let score = |ascent: &mut Ascent<'a>, tol: f64| {
        let (_, last) = ascent.advance(tol)?;
        let at = ascent.complete(last)?;
        Result::Ok(if problem.debias { at.cost - at.entropic_bias } else { at.objective })
    };
    let mut best: Option<(f64, Ascent<'a>)> = None;
    for (index, basis) in bases.into_iter().enumerate() {
        let mut ascent = cold_start(task, problem, basis, index)?;
        if climbs {
            ascent.release_basis();
        }
        let mut value = if several { score(&mut ascent, rough)? } else { 0.0 };
        if let Some((highest, known)) = best.as_mut().filter(|_| climbs) {
            let [own, other] =
                [&ascent, known].map(|one| one.state().basis.clone().unwrap_or_default());
            if manifold::angle(&own, &other) < SAME_SPAN {
                continue;
            } else if (value - *highest).abs() < CLOSE * highest.abs() {
                let close = task.options.tol.max(CLOSE_TOL);
                (value, *highest) = (score(&mut ascent, close)?, score(known, close)?);
            }
        }
        let margin = if climbs { 0.0 } else { MARGIN };
        if best.as_ref().is_none_or(|(best, _)| value > best + margin * best.abs()) {
            best = Some((value, ascent));
        }
    }
    let (_, mut ascent) = best.expect("there is at least one basis");
    ascent.release_basis();
    if problem.debias && !problem.fix_basis && ascent.state().basis.is_some() {
        ascent.advance(rough)?;
        let State { basis, support, reg, .. } = ascent.state();
        let fitting = task.reg(basis.as_ref(), support)?;
        if (fitting / reg).ln().abs() > REG_DRIFT {
            ascent.aim_at(fitting);
        }
    }
    Ok(ascent)
}

fn cold_start<'a>(
    task: &Task<'a>,
    problem: &'a Problem<'a>,
    basis: Option<Matrix>,
    index: usize,
) -> Result<Ascent<'a>> {
    let (support, first_mass) = task.first_atoms(basis.as_ref(), task.atom_count()?, index)?;
    let reg = task.reg(basis.as_ref(), &support)?;
    // In many dimensions, masses learnt from the outset would starve most atoms.
    let many = basis.as_ref().map_or(support.dim(), Matrix::cols) > thresholds::HELD_MASS_DIM;
    let held =
        first_mass.filter(|_| many && task.mass.is_none() && task.options.solver == Solver::Auto);
    let (holds, mass) = (held.is_some(), task.mass.map(Into::into).or(held.map(Into::into)));
    let state = State { support, mass, basis, potentials: Matrix::default(), reg };
    let mut ascent = Ascent::new(problem, state, task.support_loop)?;
    if holds {
        ascent.advance(RELEASE_TOL)?;
        ascent.release_mass(task.support_loop);
    }
    Ok(ascent)
}
