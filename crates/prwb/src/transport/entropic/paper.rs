//! The paper's two solvers. RBCD takes one Bregman projection per step of the basis, and RGA-IBP
//! takes as many as the marginals need.

use super::evaluation::Evaluation;
use super::history::History;
use super::objective::SemiDual;
use super::pass::Want;
use super::precondition::sinkhorn_step;
use super::problem::Stop;
use super::support::{SupportLoop, Update};
use crate::numeric::dot;
use crate::{Matrix, Result, Solver};

const MAX_INNER_STEPS: usize = 1000;
/// Without a given step, it is 1/(2·cost) times a share. That share is halved if the cosine
/// between two gradients is under the first of these, and otherwise grows by the second.
const ADAPTATION: (f64, f64) = (-0.3, 1.01);

/// `share` is that of the basis's step, or `None` to hold the basis.
pub(super) fn alternate<'a>(
    dual: &mut SemiDual<'a>,
    support: &mut dyn SupportLoop<'a>,
    history: &mut History,
    mut share: Option<&mut f64>,
    tol: f64,
) -> Result<(Stop, Evaluation)> {
    let options = dual.problem.options;
    let inner_steps =
        if options.solver == Solver::Rga { options.max_iter.min(MAX_INNER_STEPS) } else { 1 };
    let want = if dual.problem.free_support { Want::Moments } else { Want::Marginals };
    // In f32 small column sums are cut off, and the iterates would not be the paper's.
    dual.promote_precision(0.0);
    let mut last_gradient: Option<Matrix> = None;
    loop {
        let share =
            share.as_deref_mut().filter(|_| dual.state().basis.is_some() && !support.holds_basis());
        let mut at = dual.evaluate(want, share.is_some(), None)?;
        for _ in 1..inner_steps {
            if at.marginal_error < tol {
                break;
            }
            let step = sinkhorn_step(dual, &at).0;
            dual.potentials_mut().add_scaled(1.0, &step);
            at = dual.evaluate(want, share.is_some(), None)?;
        }
        let ((step, mut target), mut basis_step) = (sinkhorn_step(dual, &at), None);
        if let Some(share) = share {
            let total: f64 = target.iter().sum();
            target.iter_mut().for_each(|mass| *mass /= total);
            let Evaluation { basis_gradient: gradient, gradient_norm, scale, cost, .. } =
                dual.evaluate(Want::Gradient, true, Some(&target))?;
            (at.gradient_norm, at.cost) = (gradient_norm, cost);
            if let Some(last) = &last_gradient {
                let swung = dot(last.data(), gradient.data())
                    < ADAPTATION.0 * last.norm() * gradient.norm();
                *share = if swung { 0.5 * *share } else { (ADAPTATION.1 * *share).min(1.0) };
            }
            basis_step = Some((options.step.unwrap_or(0.5 * *share / scale), gradient));
        }
        history.support_change = support.residual();
        history.record(dual, &at);
        match support.update(dual, &mut at, tol)? {
            Update::Settled if at.residual() < tol => return Ok((support.success(), at)),
            _ if history.is_full() => return Ok((Stop::IterationLimit, at)),
            Update::Moved { .. } | Update::Switched => continue,
            Update::Settled | Update::Waiting => dual.potentials_mut().add_scaled(1.0, &step),
        }
        if let Some(((size, gradient), origin)) = basis_step.zip(dual.line_search_origin()) {
            let mut step = gradient.clone();
            step.scale(size);
            dual.step_basis(&origin, step)?;
            last_gradient = Some(gradient);
        }
    }
}
