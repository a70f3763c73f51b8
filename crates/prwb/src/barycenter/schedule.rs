//! When the support moves: the atoms of a free one, or the debiasing of a fixed one.
//!
//! The support is minimised over and the basis maximised, and moving both at once can circle for
//! ever. So they take turns. The support settles while the basis is held, and is then frozen while
//! the basis turns. If that unsettles it, another round begins.
//!
//! Atoms fit the sampling noise of their points, so a direction that holds only noise always seems
//! to gain by turning, and loses that gain once the atoms have moved. No gradient vanishes there.
//! Rounds that gain nothing shorten the next turn, and a few of them end the solve.

use super::support_update::{barycentric_step, debias_step};
use crate::numeric::manifold;
use crate::transport::entropic::{
    Evaluation, Problem, SemiDual, State, Stop, SupportLoop, Update, Want, given_support,
};
use crate::{Matrix, Result};

/// The support has flat directions, along which it would creep without end. So what counts as
/// settled grows from `tol` by these factors for each move and each round, up to `LOOSEST`.
const EASE_PER_MOVE: f64 = 1.05;
const EASE_PER_ROUND: f64 = 2.0;
const LOOSEST: f64 = 2e-3;
/// A round ends early if the basis turns this far, or the support's residual passes `RUNAWAY`.
const FIRST_REACH: f64 = 0.45;
const RUNAWAY: f64 = 0.015;
/// It also ends after this many iterations that add under this share of the cost to the objective.
const IDLE: (usize, f64) = (100, 1e-7);
/// A round that adds less than this share of the cost to the objective is a miss.
const LEAST_GAIN: f64 = 3e-3;
const MAX_MISSES: u32 = 3;
/// The support never moves on plans whose residual is above this. Each move of a round lowers that
/// by a factor, down to a share of it.
const MAX_RESIDUAL: f64 = 0.1;
const STRICTER_PER_MOVE: f64 = 0.94;
const STRICTEST: f64 = 0.05;
/// Plans are trusted while their residual is under this many times the root of the support's: to
/// move the support, to thaw it, and to measure a frozen one's residual at all.
const TRUST_TO_MOVE: f64 = 4.0;
const TRUST_TO_THAW: f64 = 0.5;
const TRUST_TO_MEASURE: f64 = 0.1;
/// Frozen atoms are measured again once the plans' residual has fallen by this factor.
const REMEASURE: f64 = 8.0;
/// Before the basis first turns, settling any better than this many times the goal would be wasted.
const FIRST_ROUND_EASE: f64 = 10.0;
/// After a miss, the basis may turn this share as far as it did.
const REACH_AFTER_MISS: f64 = 0.4;

struct SupportSchedule<'a> {
    /// The support's residual, as last measured.
    change: f64,
    /// The plans' residual at that measurement.
    measured_at: f64,
    frozen: bool,
    /// The moves of this round.
    moves: i32,
    /// The residual that a frozen support may have.
    allowed: f64,
    /// How far the basis may turn in one round, as the norm of its part outside the old span.
    reach: f64,
    frozen_at: Option<Matrix>,
    /// The residual that ended the last round, and whether that was under half the one before.
    last_round: (f64, bool),
    /// The objective at the last gain of this round, and the iterations since.
    idle: (f64, usize),
    /// The rounds that gained nothing.
    misses: u32,
    /// The settled state with the highest objective so far.
    best: Option<(f64, State<'a>)>,
}

/// The loop of a barycenter.
pub(super) fn support_schedule<'a>(dual: &SemiDual<'a>) -> Box<dyn SupportLoop<'a> + 'a> {
    let Problem { free_support, debias, .. } = *dual.problem;
    if !(free_support || debias && dual.state().mass.is_none()) {
        return given_support(dual);
    }
    Box::new(SupportSchedule {
        change: 1.0,
        measured_at: 1.0,
        frozen: false,
        moves: 0,
        allowed: 0.0,
        reach: if free_support { FIRST_REACH } else { f64::INFINITY },
        frozen_at: None,
        last_round: (f64::INFINITY, true),
        idle: (f64::MIN, 0),
        misses: 0,
        best: None,
    })
}

impl<'a> SupportLoop<'a> for SupportSchedule<'a> {
    fn update(&mut self, dual: &mut SemiDual<'a>, at: &mut Evaluation, tol: f64) -> Result<Update> {
        let idle = if self.frozen { Update::Settled } else { Update::Waiting };
        let (step, change) = if dual.problem.free_support {
            if at.want < Want::Moments && self.is_due(dual, at, tol) {
                *at = dual.evaluate(Want::Moments, at.basis_is_free, None)?;
            } else if at.want < Want::Moments {
                return Ok(Update::Waiting);
            }
            barycentric_step(dual, at)
        } else if !self.frozen || trusted(at, self.allowed, TRUST_TO_MEASURE, tol) {
            debias_step(dual, at)?
        } else {
            return Ok(idle);
        };
        (self.change, self.measured_at) = (change, at.residual());

        // A rough solve needs only a rough support.
        let (goal, rough) = (self.goal(dual), tol * tol);
        let first_round = self.will_turn(dual) && self.allowed == 0.0;
        if self.frozen {
            let runs_away = change > RUNAWAY || self.turned(dual) > self.reach;
            let unsettled = change >= self.allowed.max(2.0 * rough);
            let is_due = unsettled && (runs_away || trusted(at, change, TRUST_TO_THAW, tol));
            if !is_due && !self.is_stuck(at) {
                return Ok(idle);
            }
            self.thaw(dual);
        } else if !self.may_move(dual, at) {
            return Ok(idle);
        } else if change < rough.max(goal * if first_round { FIRST_ROUND_EASE } else { 1.0 }) {
            if !self.freeze(dual, at, goal)? {
                return Ok(Update::Moved { shift: 0.0 });
            }
        } else {
            self.moves += 1;
            return Ok(Update::Moved { shift: step.take(dual, at)? });
        }
        Ok(Update::Switched)
    }

    fn resume(&mut self, dual: &mut SemiDual<'a>, residual: f64) {
        self.allowed = (EASE_PER_ROUND * residual.max(dual.problem.options.tol)).min(LOOSEST);
        (self.change, self.frozen, self.frozen_at) = (residual, true, dual.state().basis.clone());
        if dual.problem.free_support && self.will_turn(dual) {
            dual.keep_lift();
        }
    }

    fn residual(&self) -> f64 {
        self.change
    }

    fn holds_basis(&self) -> bool {
        !self.frozen || self.on_plateau()
    }

    fn success(&self) -> Stop {
        if self.on_plateau() { Stop::Plateau } else { Stop::Converged }
    }
}

impl<'a> SupportSchedule<'a> {
    fn on_plateau(&self) -> bool {
        self.misses >= MAX_MISSES
    }

    fn will_turn(&self, dual: &SemiDual<'_>) -> bool {
        dual.state().basis.is_some() && !dual.problem.fix_basis && !self.on_plateau()
    }

    /// The residual that a moving support must get under.
    fn goal(&self, dual: &SemiDual<'_>) -> f64 {
        let first = 0.5 * dual.problem.options.tol.min(LOOSEST / 4.0);
        (first * EASE_PER_MOVE.powi(self.moves)).min(LOOSEST / 2.0)
    }

    /// Whether free atoms are worth a pass for their moments.
    fn is_due(&self, dual: &SemiDual<'_>, at: &Evaluation, tol: f64) -> bool {
        match self.frozen {
            true => at.residual() < tol.max(self.measured_at / REMEASURE),
            false => self.may_move(dual, at),
        }
    }

    /// Errors in the plans can throw the atoms as far as they had to go, again and again. So the
    /// plans must get better as the moves go on.
    fn may_move(&self, dual: &SemiDual<'_>, at: &Evaluation) -> bool {
        let tol = dual.problem.options.tol;
        let limit = MAX_RESIDUAL * STRICTER_PER_MOVE.powi(self.moves).max(STRICTEST);
        trusted(at, self.change.max(self.goal(dual)), TRUST_TO_MOVE, tol)
            && at.residual() < limit.max(tol)
    }

    /// Whether a free basis has long gained nothing, though its gradient says that it could.
    fn is_stuck(&mut self, at: &Evaluation) -> bool {
        let idles = at.gradient_norm > at.marginal_error
            && (at.objective - self.idle.0).abs() < IDLE.1 * at.scale;
        self.idle = if idles { (self.idle.0, self.idle.1 + 1) } else { (at.objective, 0) };
        self.idle.1 > IDLE.0
    }

    /// How far the basis has turned in this round.
    fn turned(&self, dual: &SemiDual<'_>) -> f64 {
        let bases = self.frozen_at.as_ref().zip(dual.state().basis.clone());
        bases.map_or(0.0, |(then, now)| manifold::tangent(then, now).norm())
    }

    /// Returns whether the basis now has its turn.
    fn freeze(&mut self, dual: &mut SemiDual<'a>, at: &Evaluation, goal: f64) -> Result<bool> {
        self.frozen = true;
        self.allowed = (EASE_PER_ROUND * self.allowed.max(goal)).min(LOOSEST);
        if !self.will_turn(dual) {
            return Ok(false);
        }
        let score = at.objective - dual.entropic_bias().map_or(0.0, |bias| bias.objective);
        let best = self.best.as_ref().filter(|(_, state)| state.reg == dual.state().reg);
        let gain = best.map_or(f64::INFINITY, |(best, _)| score - best);
        if gain > 0.0 {
            self.best = Some((score, dual.state().clone()));
        }
        if gain < LEAST_GAIN * at.scale && !self.last_round.1 {
            self.misses += 1;
            self.reach = REACH_AFTER_MISS * self.turned(dual);
        }
        self.frozen_at = dual.state().basis.clone();
        dual.forget_lift();
        if self.on_plateau()
            && let Some((_, state)) = self.best.take()
        {
            dual.restore(state)?;
            (self.frozen, self.frozen_at) = (false, None);
        }
        Ok(true)
    }

    fn thaw(&mut self, dual: &SemiDual<'_>) {
        self.last_round = (self.change, self.change < 0.5 * self.last_round.0);
        self.frozen = false;
        // With the basis held, the goal goes on easing, so that the rounds must end.
        if self.will_turn(dual) {
            self.moves = 0;
        }
    }
}

/// Whether plans are good enough to measure the support's `change` by. Their residual disturbs
/// that, which is a squared quantity.
fn trusted(at: &Evaluation, change: f64, factor: f64, tol: f64) -> bool {
    at.residual() < (factor * change.sqrt()).min(MAX_RESIDUAL).max(tol)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Group, Spread, Within};
    use crate::numeric::squared_distance;
    use crate::transport::entropic::sinkhorn_step;
    use crate::{Measure, Measures, Options, Silent};

    /// The loop alone, with plain Sinkhorn steps in place of the optimiser.
    #[test]
    fn free_atoms_settle_halfway_between_two_clouds() {
        let line =
            |points: [f64; 2]| Measure::owned(Matrix::new(2, 1, points.into()).unwrap()).unwrap();
        let measures = &Measures::from_vec(vec![line([-1.0, 1.0]), line([-3.0, 3.0])]).unwrap();
        let (weights, options) = (&[0.5; 2], &Options::default());
        let spread = &Spread::of(measures, weights, &Silent).unwrap();
        let groups = [Group { measures, weights, spread }];
        let problem = Problem {
            measures,
            weights,
            spread,
            options,
            within: &Within::new(&groups),
            trim: [0.0; 2],
            centered: true,
            free_support: true,
            fix_basis: true,
            excluded: None,
            debias: false,
            may_raise_reg: false,
            observer: &Silent,
        };
        let state = State {
            support: line([-0.5, 0.5]),
            mass: None,
            basis: None,
            potentials: Matrix::default(),
            reg: 0.1,
        };
        let dual = &mut SemiDual::new(&problem, state).unwrap();
        let mut schedule = support_schedule(dual);
        let settled = (0..20).any(|_| {
            let at = &mut dual.evaluate(Want::Marginals, false, None).unwrap();
            let step = sinkhorn_step(dual, at).0;
            dual.potentials_mut().add_scaled(1.0, &step);
            schedule.update(dual, at, 1e-4).unwrap() == Update::Settled
        });
        assert!(settled && schedule.residual() < 1e-4);
        assert!(squared_distance(dual.atoms().data(), &[-2.0, 2.0]) < 1e-10);
    }
}
