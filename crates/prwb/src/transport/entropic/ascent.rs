//! A solve in progress, which can be advanced to one tolerance and then to a tighter one.

use crate::numeric::optimizer::Line as _;

use super::annealing::{COOLING, STAGE_TOL, first_reg, stage, stage_tol};
use super::evaluation::Evaluation;
use super::history::History;
use super::objective::SemiDual;
use super::paper::alternate;
use super::pass::Want;
use super::precondition::StepSizes;
use super::problem::{Problem, Record, State, Stop};
use super::step::{FIRST_RADIUS, LineSearch};
use super::support::{MakeLoop, SupportLoop, Update};
use crate::numeric::optimizer::Optimizer;
use crate::{Result, Solver, thresholds};

/// A slow solve raises a default η this often, up to this share of the cost.
const PATIENCE: usize = 60;
const MAX_REG_PER_COST: f64 = 0.05;
/// However often its steps failed, the basis starts a round with this share of a whole one.
const LEAST_BASIS_STEP: f64 = 1e-3;
/// After a move of the support, a marginal error above this means that the potentials are lost.
const LOST: f64 = 0.4;
/// A cost's rounding error is about this many times under the bound on a residual's.
const RESOLVED: f64 = 8.0;

pub(crate) struct Ascent<'a> {
    dual: SemiDual<'a>,
    optimizer: Optimizer,
    support: Box<dyn SupportLoop<'a> + 'a>,
    sizes: StepSizes,
    history: History,
    /// The final η. The state's is lowered to it in stages.
    reg: f64,
    basis_is_held: bool,
}

/// The end of a solve.
pub(crate) struct Solution<'a> {
    pub state: State<'a>,
    pub at: Evaluation,
    pub stop: Stop,
    pub history: Vec<Record>,
    /// The potentials are for each measure less its mean, against the support less this point.
    pub origin: Vec<f64>,
    /// Empty unless something is trimmed. See [`SemiDual::settle_trim`].
    pub left_out: Vec<Vec<f64>>,
}

impl<'a> Ascent<'a> {
    /// A state without potentials is a cold start. The basis is held until it is released.
    pub fn new(problem: &'a Problem<'a>, state: State<'a>, support: MakeLoop) -> Result<Self> {
        let (reg, cold) = (state.reg, state.potentials.rows() == 0);
        let mut dual = SemiDual::new(problem, state)?;
        if cold && problem.options.solver == Solver::Auto {
            dual.set_reg(first_reg(reg, dual.atoms(), dual.magnitude()));
        }
        Ok(Self {
            optimizer: Optimizer::new(),
            support: support(&dual),
            sizes: StepSizes {
                floors: Vec::new(),
                radius: 0.0,
                basis_step: 1.0,
                basis_dominates: false.into(),
            },
            history: History {
                records: Vec::new(),
                support_change: 0.0,
                max_iter: problem.options.max_iter,
            },
            basis_is_held: true,
            dual,
            reg,
        })
    }

    pub fn state(&self) -> &State<'a> {
        self.dual.state()
    }

    /// Starts with a frozen support: a needless move would undo all that the potentials gained.
    pub fn resume(&mut self, support_residual: f64) {
        self.support.resume(&mut self.dual, support_residual);
    }

    pub fn release_basis(&mut self) {
        self.basis_is_held = false;
        self.optimizer.forget();
    }

    pub fn release_mass(&mut self, support: MakeLoop) {
        self.dual.release_mass();
        self.support = support(&self.dual);
        self.optimizer.forget();
    }

    /// Continues with another final η.
    pub fn aim_at(&mut self, reg: f64) {
        self.reg = reg;
        if reg > self.state().reg || self.dual.problem.options.solver != Solver::Auto {
            self.set_reg(reg);
        }
    }

    /// Iterates until the residuals are under `tol`, or no iterations are left.
    pub fn advance(&mut self, tol: f64) -> Result<(Stop, Evaluation)> {
        if self.dual.problem.options.solver != Solver::Auto {
            let held = self.basis_is_held || self.dual.problem.fix_basis;
            let Self { dual, support, history, sizes, .. } = self;
            return alternate(
                dual,
                &mut **support,
                history,
                (!held).then_some(&mut sizes.basis_step),
                tol,
            );
        }
        self.sizes.floors = vec![0.0; self.state().potentials.data().len()];
        self.sizes.radius = FIRST_RADIUS;
        self.optimizer.restart();
        self.dual.promote_precision(STAGE_TOL);
        let mut slow_from = self.history.records.len() + 2 * PATIENCE;
        let mut at = self.observe()?;
        loop {
            let update = match self.is_annealing() {
                true => Update::Waiting,
                false => self.support.update(&mut self.dual, &mut at, tol)?,
            };
            if update == Update::Settled && at.residual() < tol {
                return Ok((self.support.success(), at));
            } else if self.history.is_full() {
                return Ok((Stop::IterationLimit, at));
            }
            if !matches!(update, Update::Settled | Update::Waiting) {
                at = self.follow(update)?;
            } else if self.adjust_reg(&at, &mut slow_from)
                || self.dual.promote_precision(at.residual().max(tol))
            {
                at = self.observe()?;
            } else if update == Update::Settled && !self.dual.resolves(at.residual()) {
                return Ok((Stop::Stalled, at));
            } else if self.step(&mut at)? || self.history.is_full() || self.optimizer.forget() {
                continue;
            } else if self.dual.promote_precision(0.0) {
                at = self.observe()?;
            } else {
                return Ok((Stop::Stalled, at));
            }
        }
    }

    /// Evaluates the present state in full, unless `last` already has everything.
    pub fn complete(&mut self, last: Evaluation) -> Result<Evaluation> {
        let problem = self.dual.problem;
        // Stored entries give each cost to a rounding error of η, which must not dwarf it.
        let readable = self.dual.atoms().cols() >= thresholds::READ_COSTS_DIM
            && self.reg < self.dual.magnitude();
        let want = match self.state().basis {
            Some(_) => Want::Gradient,
            None if readable && !problem.free_support => Want::Costs,
            None => Want::Moments,
        };
        let annealing = self.is_annealing();
        if annealing {
            self.set_reg(self.reg);
        }
        let is_complete = !annealing && last.want >= want && problem.options.solver == Solver::Auto;
        let mut at = if is_complete {
            last
        } else {
            self.dual.evaluate(want, self.basis_is_free(), None)?
        };
        // Between nearly equal clouds, the cost is a small difference of large sums.
        if self.dual.promote_precision(RESOLVED * problem.options.tol * at.cost / self.reg) {
            at = self.dual.evaluate(want, self.basis_is_free(), None)?;
        }
        Ok(at)
    }

    /// Advances to the problem's own tolerance, and lifts a free support. Unless it `is_final`, the
    /// potentials of a trimmed problem are left as another solve can start from them.
    pub fn finish(mut self, is_final: bool) -> Result<Solution<'a>> {
        let problem = self.dual.problem;
        let (stop, last) = self.advance(problem.options.tol)?;
        let at = self.complete(last)?;
        if problem.free_support {
            self.dual.lift()?;
        }
        self.record_final_residuals(&at)?;
        let trimmed = problem.trim != [0.0; 2];
        let left_out = if trimmed && is_final { self.dual.settle_trim(&at)? } else { Vec::new() };
        let origin = self.dual.origin().to_vec();
        let mut state = self.dual.into_state();
        if !problem.centered && !trimmed {
            let mut offsets = problem.spread.means.clone();
            offsets.shift_rows(-1.0, &origin);
            let atoms = state.support.project(&origin, state.basis.as_ref());
            state
                .potentials
                .add_scaled(2.0 / state.reg, &offsets.onto(state.basis.as_ref()).times_t(&atoms));
        }
        Ok(Solution { state, at, stop, history: self.history.records, origin, left_out })
    }

    /// The last iteration may have been a failed trial, or have held a basis that was free to move.
    fn record_final_residuals(&mut self, at: &Evaluation) -> Result<()> {
        let mut gradient_norm = at.gradient_norm;
        if self.state().basis.is_some() && !self.dual.problem.fix_basis && !at.basis_is_free {
            let lifted = self.dual.evaluate(Want::Gradient, false, None)?;
            gradient_norm = lifted.basis_gradient.norm() / lifted.scale;
        }
        let (&Evaluation { objective, marginal_error, .. }, reg) = (at, self.reg);
        let support_change = self.support.residual();
        if let Some(last) = self.history.records.last_mut() {
            *last = Record { objective, reg, marginal_error, gradient_norm, support_change };
        }
        Ok(())
    }

    fn is_annealing(&self) -> bool {
        self.state().reg > self.reg
    }

    /// At a large η the basis would only drift toward the largest variance.
    fn basis_is_free(&self) -> bool {
        let held = self.dual.problem.fix_basis || self.basis_is_held || self.support.holds_basis();
        self.state().basis.is_some() && !held && !self.is_annealing()
    }

    fn set_reg(&mut self, reg: f64) {
        self.dual.set_reg(reg);
        self.optimizer.forget();
    }

    /// Moves η to its next stage if that is due, and says whether it was. Heavy tails make the cost
    /// large and a small η slow, so a solve that drags on may raise it.
    fn adjust_reg(&mut self, at: &Evaluation, slow_from: &mut usize) -> bool {
        let (done, raised) = (self.history.records.len(), COOLING * self.reg);
        if self.dual.problem.may_raise_reg
            && done >= *slow_from
            && raised < MAX_REG_PER_COST * at.cost
        {
            *slow_from = done + PATIENCE;
            self.aim_at(raised);
        } else if self.is_annealing() && at.residual() < stage_tol(self.dual.problem.trim[1]) {
            self.set_reg(self.reg.max(self.state().reg / COOLING));
        } else {
            return false;
        }
        true
    }

    /// Evaluates the state that the support's loop left.
    fn follow(&mut self, update: Update) -> Result<Evaluation> {
        let at = self.observe()?;
        let Update::Moved { shift } = update else {
            self.optimizer.forget();
            self.sizes.basis_step = self.sizes.basis_step.max(LEAST_BASIS_STEP);
            return Ok(at);
        };
        if at.marginal_error <= LOST || shift <= FIRST_RADIUS || self.history.is_full() {
            return Ok(at);
        }
        // Potentials cannot follow an atom that leaps after a far point. Heat helps.
        self.set_reg(stage(self.reg, COOLING * shift / FIRST_RADIUS));
        self.sizes.radius = FIRST_RADIUS;
        self.observe()
    }

    /// One iteration's pass.
    fn observe(&mut self) -> Result<Evaluation> {
        self.line_search().0.evaluate()
    }

    fn step(&mut self, at: &mut Evaluation) -> Result<bool> {
        let (mut line, optimizer) = self.line_search();
        optimizer.step(&mut line, at)
    }

    fn line_search(&mut self) -> (LineSearch<'_, 'a>, &mut Optimizer) {
        let moments_are_cheap = self.dual.atoms().cols() < thresholds::DEAR_MOMENTS_DIM;
        let (want, origin) = if self.basis_is_free() {
            (Want::Gradient, self.dual.line_search_origin())
        } else if self.dual.problem.free_support && !self.is_annealing() && moments_are_cheap {
            (Want::Moments, None)
        } else {
            (Want::Marginals, None)
        };
        let Self { dual, optimizer, support, sizes, history, .. } = self;
        history.support_change = support.residual();
        (
            LineSearch { dual, sizes, history, want, origin, length: 0.0, backtracked: false },
            optimizer,
        )
    }
}
