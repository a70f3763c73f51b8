//! From samples and their design to a comparison.

use super::arrangements::Arrangements;
use super::findings::Findings;
use super::options::CompareOptions;
use super::result::{Comparison, Unit};
use super::separation::Pooled;
use super::statistics::Features;
use super::units::{matched_samples, pseudo_samples};
use super::witness::Witness;
use crate::atlas::Pieces;
use crate::atlas::{Atlas, VectorOptions};
use crate::data::{Spread, equal};
use crate::error::{ensure, ensure_option};
use crate::exec::Quiet;
use crate::exec::with_threads;
use crate::infer::design::{Design, Variable};
use crate::{Matrix, Measures, Observer, Result};

const MOST_PERMUTATIONS: usize = 1_000_000;
/// Each group adds a contrast to every permutation.
const MOST_GROUPS: usize = 100;

/// Tests whether samples differ with their group or their outcome, and finds where.
pub fn compare(
    samples: &Measures<'_>,
    design: &Design,
    options: &CompareOptions,
    observer: &dyn Observer,
) -> Result<Comparison> {
    options.dim.resolve(samples.dim())?;
    ensure_option!(
        (1..=MOST_PERMUTATIONS).contains(&options.permutations),
        "permutations",
        "must be from 1 to {MOST_PERMUTATIONS}"
    );
    design.check(samples.len())?;
    with_threads(options.threads, || test(samples, design, options, observer))
}

fn test(
    samples: &Measures<'_>,
    design: &Design,
    options: &CompareOptions,
    observer: &dyn Observer,
) -> Result<Comparison> {
    let ((groups, membership), seed) = (design.target.groups(), options.seed);
    let (count, is_outcome) = (groups.len(), matches!(design.target, Variable::Numbers(_)));
    ensure!(
        count <= MOST_GROUPS,
        "there are {count} groups, and the limit is {MOST_GROUPS}; is it a numeric outcome?"
    );
    let unit = if count == samples.len() && !is_outcome { Unit::Points } else { Unit::Samples };
    let whole = Pieces::whole(samples, seed, observer)?;
    let (pieces, design) = units(unit, &whole.sizes(), design, seed)?;
    let arrangements = Arrangements::new(&design, options.permutations, seed)?;

    let settings = VectorOptions { seed, ..VectorOptions::default() };
    let atlas = Atlas::of_pieces(samples, &pieces, &settings, observer)?;
    let vectors = atlas.vectors_of(samples, &pieces, observer)?;
    let features = Features::new(&atlas, &vectors, &arrangements);
    let trials = features.trials(&arrangements, observer)?;

    let contrasts = arrangements.contrasts(0);
    let findings = Findings {
        atlas: &atlas,
        vectors: &vectors,
        owners: &pieces.owners(),
        membership: &membership,
        arrangements: &arrangements,
        features: &features,
        trials: &trials,
        contrasts: &contrasts,
        correlations: &features.correlations(&contrasts),
    };
    let (quiet, p_value) = (Quiet(observer), trials.p_value());
    let pooled =
        Pooled::new((samples, &whole), (&membership, unit, &arrangements), options, &quiet)?;
    let [used, all] = [&pieces, &whole].map(|pieces| pieces.sizes().iter().sum::<usize>());
    let populations = findings.populations();
    let regions = Vec::from_iter(populations.iter().map(|found| found.region));
    Ok(Comparison {
        clearest: findings.clearest(),
        populations,
        columns: findings.columns(&Spread::of(samples, &equal(samples.len()), observer)?.means),
        separation: pooled.separation(p_value)?,
        witness: Witness::new(
            atlas,
            &regions,
            &features,
            &sides(&design.target, &arrangements),
            arrangements.freedom,
        ),
        least_p_value: arrangements.least_p_value,
        permutations: arrangements.count() - 1,
        is_exhaustive: arrangements.is_complete(),
        matched_points: (used < all).then_some(used),
        groups,
        membership,
        is_outcome,
        unit,
        p_value,
    })
}

/// The pieces that are permuted, and their own design.
fn units(unit: Unit, sizes: &[usize], design: &Design, seed: u64) -> Result<(Pieces, Design)> {
    if unit == Unit::Samples {
        return Ok((matched_samples(sizes, design, seed), design.clone()));
    }
    ensure!(
        design.blocks.is_none() && design.covariates.is_empty(),
        "blocks and covariates need several samples in a group, but each group has one"
    );
    let pieces = pseudo_samples(sizes, seed);
    let design = Design::new(design.target.select(&pieces.owners()));
    Ok((pieces, design))
}

/// The contrast of each group with the others. An outcome has a low side and a high one.
fn sides(target: &Variable, arrangements: &Arrangements) -> Vec<Matrix> {
    let mut sides = target.encoded();
    if let Variable::Numbers(_) = target {
        sides = sides.select_rows(&[0, 0]);
        sides.scale_rows(|side| [-1.0, 1.0][side]);
    }
    let contrast = |group| arrangements.contrasts_of(sides.select_rows(&[group]));
    (0..sides.rows()).map(contrast).collect()
}
