//! A barycenter from start to end: the checks, the scaling and the solve.

use super::inputs::{Inputs, Subspace};
use super::per_measure::solve_per_measure;
use super::result::Barycenter;
use super::shared::solve_shared;
use crate::data::normalized;
use crate::error::{ensure, ensure_option};
use crate::exec::with_threads;
use crate::subspace::task::Support;
use crate::{Measures, Observer, Options, Result, Scaling};

/// Free atoms may number this many, or this many for each point if that is more.
const MOST_ATOMS: (usize, usize) = (10_000, 4);

/// [`crate::barycenter()`] with all that it can be given: masses, weights, a support, measures on
/// workers, and an observer for progress and cancellation.
pub fn barycenter_of(
    measures: &Measures<'_>,
    inputs: &Inputs<'_>,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Barycenter> {
    with_threads(options.threads, || {
        let weights = check(measures, inputs, options)?;
        let scaling = Scaling::for_options(measures, &weights, options, observer)?;
        let support = match &inputs.support {
            Support::Start(points) => Support::Start(points.scaled(scaling.as_ref())),
            Support::Fixed(points) => Support::Fixed(points.scaled(scaling.as_ref())),
            other => other.clone(),
        };
        let solve =
            if inputs.subspace == Subspace::Shared { solve_shared } else { solve_per_measure };
        let mut result = solve(
            &measures.scaled(scaling.as_ref()),
            &Inputs { support, ..*inputs },
            options,
            observer,
        )?;
        result.projection.scaling = scaling;
        result.support = match &inputs.support {
            Support::Fixed(points) => points.points(),
            _ => result.projection.unscale(result.support),
        };
        if result.per_measure.is_none() {
            result.spread_atoms(measures, &inputs.support, options.seed, observer)?;
        }
        Ok(result)
    })
}

/// Refuses what no solver can take, and returns the weights.
fn check(measures: &Measures<'_>, inputs: &Inputs<'_>, options: &Options) -> Result<Vec<f64>> {
    let (count, d) = (measures.len(), measures.dim());
    options.check(d)?;
    if let Support::Start(points) | Support::Fixed(points) = &inputs.support {
        ensure_option!(
            points.dim() == d,
            "support",
            "has dimension {}, but the clouds have dimension {d}",
            points.dim()
        );
    }
    ensure_option!(
        !matches!(inputs.support, Support::Free(0)),
        "support",
        "must be at least 1 atom"
    );
    let most = MOST_ATOMS.0.max(MOST_ATOMS.1 * measures.sizes().iter().sum::<usize>());
    ensure_option!(
        !matches!(inputs.support, Support::Free(count) if count > most),
        "support",
        "must be at most {most} atoms for so few points"
    );
    ensure!(
        options.reg != Some(0.0)
            || inputs.support_mass.is_some()
            || !matches!(inputs.support, Support::Fixed(_)),
        "reg=0 is not supported for learning the masses on a fixed support; \
         give support_mass, use a free support, or leave reg unset for an unblurred answer"
    );
    normalized("weights", inputs.weights.unwrap_or(&vec![1.0; count]), count)
}
