//! What a solver needs of the loop that moves a barycenter's support.

use super::evaluation::Evaluation;
use super::objective::SemiDual;
use super::problem::Stop;
use crate::Result;

/// What [`SupportLoop::update`] did.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Update {
    /// Nothing, since the support is settled as far as can be told at this residual.
    Settled,
    /// Nothing, since the plans are not yet good enough to move it by.
    Waiting,
    /// It moved, and no potential went further than `shift` to follow its atom.
    Moved { shift: f64 },
    /// The support and the basis exchanged turns.
    Switched,
}

/// The default methods are those of a support that never moves.
pub(crate) trait SupportLoop<'a> {
    /// May change the state, by what `at` shows of it. `tol` is that of the present advance.
    fn update(
        &mut self,
        _dual: &mut SemiDual<'a>,
        _at: &mut Evaluation,
        _tol: f64,
    ) -> Result<Update> {
        Ok(Update::Settled)
    }

    /// Starts as a support that settled at this residual on a close stand-in for the measures.
    fn resume(&mut self, _dual: &mut SemiDual<'a>, _residual: f64) {}

    /// The support's residual, as last measured.
    fn residual(&self) -> f64 {
        0.0
    }

    fn holds_basis(&self) -> bool {
        false
    }

    /// How a solve ends once its residuals are small.
    fn success(&self) -> Stop {
        Stop::Converged
    }
}

/// Makes the loop for a problem and its first state.
pub(crate) type MakeLoop = for<'a> fn(&SemiDual<'a>) -> Box<dyn SupportLoop<'a> + 'a>;

/// The loop of a distance, whose support is the other cloud.
pub(crate) fn given_support<'a>(_: &SemiDual<'a>) -> Box<dyn SupportLoop<'a> + 'a> {
    struct Given;
    impl SupportLoop<'_> for Given {}
    Box::new(Given)
}
