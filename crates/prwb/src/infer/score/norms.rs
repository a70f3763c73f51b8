//! All that scoring needs of a reference's samples, without any of their points.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::costs::{CostMeter, Costs, Null, Sampling, Variation, ZScore};
use super::ladder::{FEWEST_SAMPLES, Ladder, Verdict};
use crate::atlas::Pieces;
use crate::data::{Identify, positive, some_of};
use crate::error::ensure;
use crate::exec::with_threads;
use crate::infer::compare::LEVEL;
use crate::numeric::rng;
use crate::{Cloud, Measures, Observer, Projection, Result};

/// A cost's score from this up is worth a look.
pub const UNUSUAL: f64 = 4.0;
/// The norms come from at most this many samples.
const PANEL: usize = 128;
/// Their pool has about this many coordinates, within these numbers of points.
const COORDINATES: usize = 400_000;
const POINTS: (usize, usize) = (1_024, 16_384);

/// How unusual one sample is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// The chance that a sample like the reference's own lies as far from them, in any respect.
    pub p_value: f64,
    /// The standard deviations behind that. It orders samples whose p-values are equal.
    pub departure: f64,
    /// The column whose mean or quantiles depart most.
    pub cause: usize,
    /// The cost to the barycenter, in its subspace.
    pub inside: ZScore,
    /// What lies outside the subspace against that of the reference's points, column by column.
    pub outside: ZScore,
    /// The sum of the two.
    pub full: ZScore,
    /// The column that adds most outside the subspace, if there is any outside.
    pub column: Option<usize>,
}

impl Score {
    /// Whether the p-value is at most [`LEVEL`].
    pub fn is_unusual(&self) -> bool {
        self.p_value <= LEVEL
    }
}

/// The samples' indices, the most unusual first. Every summary and page ranks them so.
pub fn ranked(scores: &[Score]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..scores.len());
    order.sort_by(|&a, &b| {
        let (a, b) = (&scores[a], &scores[b]);
        a.p_value.total_cmp(&b.p_value).then(b.departure.total_cmp(&a.departure))
    });
    order
}

/// How the samples of a reference vary. It holds means and deviations, and no point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Norms {
    ladder: Ladder,
    meter: CostMeter,
    sampling: Sampling,
    variation: [Variation; 3],
    /// The numbers of samples and of pooled points behind these.
    samples: usize,
    points: usize,
    /// The reference's own samples are known by a hash, so that they score alike wherever they are met.
    fingerprints: Vec<u64>,
    own: Vec<Score>,
}

impl Norms {
    /// `atoms` are the barycenter of `measures`, in the data's units. A measure of no weight has no say.
    pub fn fit(
        measures: &Measures<'_>,
        weights: &[f64],
        projection: &Projection,
        atoms: &Cloud,
        observer: &dyn Observer,
    ) -> Result<Self> {
        with_threads(None, || {
            let (fingerprints, whole) = identified(measures, observer)?;
            let members = some_of(positive(weights), PANEL, &mut rng(0, 0));
            let panel = whole.only(|l| members.binary_search(&l).is_ok());
            let budget = (COORDINATES / measures.dim()).clamp(POINTS.0, POINTS.1);
            // Small samples fill the pool only if more of them than the panel give to it.
            let givers = some_of(positive(weights), PANEL.max(budget / 16), &mut rng(0, 0));
            let drawn = whole
                .only(|l| givers.binary_search(&l).is_ok())
                .drawn(measures, budget, observer)?;
            let pool = Cloud::joined(&drawn);
            let meter = CostMeter::new(projection, atoms, &pool)?;
            let sampling = Sampling::simulate(&meter, &pool, observer)?;
            let costs = measures.run(&meter, observer)?.concat();

            // The pool is itself a sample. Its error adds to that of a new cloud, and cancels a
            // part of that of its own.
            let mut overlaps = vec![0.0; costs.len()];
            givers
                .iter()
                .zip(&drawn)
                .for_each(|(&l, few)| overlaps[l] = few.len() as f64 / whole.cuts[l].size as f64);
            let null = |(costs, overlap): (&Costs, f64)| {
                sampling.at(costs.noise + (1.0 - 2.0 * overlap) / pool.len() as f64)
            };
            let nulls = Vec::from_iter(costs.iter().zip(overlaps).map(null));
            let variation = |left_out: Option<usize>| {
                [0, 1, 2].map(|part| {
                    let others = members.iter().filter(|&&l| Some(l) != left_out);
                    let others =
                        Vec::from_iter(others.map(|&l| (costs[l].parts[part], nulls[l][part])));
                    Variation::of(&others, if part == 1 { meter.fitted_directions() } else { 0 })
                })
            };
            let (ladder, verdicts) = Ladder::fit(measures, (&whole, &panel), observer)?;
            let own = verdicts
                .into_iter()
                .enumerate()
                .map(|(l, verdict)| score(verdict, &costs[l], nulls[l], variation(Some(l))));
            let (own, variation) = (own.collect(), variation(None));
            Ok(Self {
                ladder,
                meter,
                sampling,
                variation,
                samples: members.len(),
                points: pool.len(),
                fingerprints,
                own,
            })
        })
    }

    /// Scores any samples. One of the reference's own gets the score that it has in [`Self::own`].
    pub fn score(&self, measures: &Measures<'_>, observer: &dyn Observer) -> Result<Vec<Score>> {
        let (given, dim) = (measures.dim(), self.ladder.atlas.data_dim());
        ensure!(
            given == dim,
            "the cloud has dimension {given}, but the barycenter has dimension {dim}"
        );
        with_threads(None, || {
            let (fingerprints, whole) = identified(measures, observer)?;
            let known: HashMap<&u64, &Score> = self.fingerprints.iter().zip(&self.own).collect();
            let each = self.ladder.judge(measures, &whole, observer)?.into_iter();
            let each = each.zip(measures.run(&self.meter, observer)?.concat()).zip(&fingerprints);
            let one = |((verdict, costs), fingerprint): ((Verdict, Costs), &u64)| {
                let nulls = self.sampling.at(costs.noise + (self.points as f64).recip());
                known.get(fingerprint).map_or_else(
                    || score(verdict, &costs, nulls, self.variation),
                    |&own| own.clone(),
                )
            };
            Ok(each.map(one).collect())
        })
    }

    /// The score of each of the reference's own samples against the others.
    pub fn own(&self) -> &[Score] {
        &self.own
    }

    /// Whether there were enough samples to show how they vary. If not, a p-value only says
    /// whether a sample could be a part of those very samples.
    pub fn knows_variation(&self) -> bool {
        self.samples >= FEWEST_SAMPLES
    }

    /// Refuses norms that are not for points of `dim` coordinates, as a damaged file's may not be.
    pub fn check(&self, dim: usize) -> Result<()> {
        self.ladder.check()?;
        self.meter.check(dim)?;
        let fits =
            |score: &Score| score.cause < dim && score.column.is_none_or(|column| column < dim);
        ensure!(
            self.ladder.atlas.data_dim() == dim
                && !self.sampling.0.is_empty()
                && self.own.iter().all(fits),
            "its norms do not fit its support"
        );
        Ok(())
    }
}

/// Each measure's fingerprint, and each as one piece.
fn identified(measures: &Measures<'_>, observer: &dyn Observer) -> Result<(Vec<u64>, Pieces)> {
    let identities = measures.run(&Identify, observer)?.concat();
    let whole = Pieces::thinned(identities.iter().map(|identity| identity.size), 0);
    Ok((identities.iter().map(|identity| identity.fingerprint).collect(), whole))
}

fn score(verdict: Verdict, costs: &Costs, nulls: [Null; 3], variation: [Variation; 3]) -> Score {
    let [inside, outside, full] =
        [0, 1, 2].map(|part| variation[part].rate(costs.parts[part], nulls[part]));
    let Verdict { p_value, departure, column: cause } = verdict;
    Score { p_value, departure, cause, inside, outside, full, column: costs.column }
}
