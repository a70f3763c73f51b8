//! The transport cost between the groups, in the subspace where it is greatest, beside its chance
//! level. One function of the labels gives the observed cost and each permuted one.

use rayon::prelude::*;

use super::arrangements::Arrangements;
use super::options::CompareOptions;
use super::result::{HeldOut, LEVEL, Separation, Unit};
use super::statistics::share_reaching;
use crate::atlas::Pieces;
use crate::data::as_measures;
use crate::data::equal;
use crate::infer::contrast::{Contrast, Fit};
use crate::infer::design::{members, numbered};
use crate::infer::pool::{Pool, halves, shuffled};
use crate::numeric::rng;
use crate::{Cloud, Measures, Observer, Projection, Result, Scaling};

/// The samples are thinned to about this many coordinates in all, within these numbers of points.
const COORDINATES: usize = 500_000;
const POINTS: (usize, usize) = (2_000, 50_000);
/// The fewest permutations that can show a finding, and those of the held-out cost.
const PERMUTATIONS: usize = 19;
const HELD_OUT_PERMUTATIONS: usize = 4;
/// Costs this close, relatively, differ only by rounding.
const TIE: f64 = 1e-9;

/// A subsample of the points, to be dealt into groups.
pub(super) struct Pooled<'a> {
    /// Centred and scaled. Its masses sum to the same for each unit that is a sample.
    pool: Pool,
    /// Each point's unit.
    units: Vec<usize>,
    /// Each unit's group: truly, and then under each permutation.
    labellings: Vec<Vec<usize>>,
    count: usize,
    dim: Option<usize>,
    scaling: Option<Scaling>,
    is_whole: bool,
    seed: u64,
    observer: &'a dyn Observer,
}

impl<'a> Pooled<'a> {
    /// `membership` has each sample's group, and `whole` each sample as one piece.
    pub fn new(
        (samples, whole): (&Measures<'_>, &Pieces),
        (membership, unit, arrangements): (&[usize], Unit, &Arrangements),
        options: &CompareOptions,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let budget = (COORDINATES / samples.dim()).clamp(POINTS.0, POINTS.1);
        let mut pool = Pool::of(&whole.drawn(samples, budget, observer)?);
        let (units, labels, permuted): (_, _, Box<dyn Iterator<Item = Vec<usize>>>) = match unit {
            Unit::Points => {
                let owner = &pool.owner;
                let shuffle = move |index| shuffled(owner, &mut rng(options.seed, index));
                ((0..owner.len()).collect(), owner.clone(), Box::new((1..).map(shuffle)))
            }
            Unit::Samples => {
                let each = pool.all.mass.iter_mut().zip(&pool.owner);
                each.for_each(|(mass, &l)| *mass /= pool.sizes[l] as f64);
                let relabel =
                    |i| Vec::from_iter(arrangements.order(i).iter().map(|&l| membership[l]));
                (
                    pool.owner.clone(),
                    membership.to_vec(),
                    Box::new((1..arrangements.count()).map(relabel)),
                )
            }
        };
        let labellings = labellings(labels, permuted.take(options.permutations));

        // Where points are permuted, the clouds are the labels, which the scaling must not see.
        let all = pool.deal(1, |_| Some(0));
        let one = as_measures(&all)?;
        let fit = |blind: &Measures<'_>| {
            Scaling::fit(blind, &equal(blind.len()), options.standardize, options.whiten, observer)
        };
        let scaling = if unit == Unit::Points { fit(&one) } else { fit(samples) }?;
        let projection = Projection::new(scaling.clone(), None).about(&all[0].measure()?.mean());
        pool.all.points = projection.scale(pool.all.points);
        let is_whole = pool.all.len() == whole.sizes().iter().sum::<usize>();
        let (count, dim) = (members(membership).len(), options.dim.resolve(samples.dim())?);
        Ok(Self {
            pool,
            units,
            labellings,
            count,
            dim,
            scaling,
            is_whole,
            seed: options.seed,
            observer,
        })
    }

    /// `p_value` is that of the whole test, without which no direction is a finding.
    pub fn separation(self, p_value: f64) -> Result<Separation> {
        let fit = |labels: &Vec<usize>| {
            self.contrast(&self.pool.deal(self.count, |i| Some(labels[self.units[i]]))).fit()
        };
        let mut fits: Vec<Fit> = self.labellings.par_iter().map(fit).collect::<Result<_>>()?;
        Ok(Separation {
            cost: fits[0].cost,
            null_costs: fits[1..].iter().map(|fit| fit.cost).collect(),
            held_out: self.held_out()?,
            findings: findings(&fits, p_value),
            subsample: (!self.is_whole).then_some(self.pool.all.len()),
            projection: Projection::new(self.scaling, fits[0].basis.take()),
        })
    }

    fn contrast<'b>(&'b self, groups: &'b [Cloud]) -> Contrast<'b> {
        Contrast { groups, dim: self.dim, observer: self.observer }
    }

    fn held_out(&self) -> Result<Option<HeldOut>> {
        if members(&self.labellings[0]).iter().any(|group| group.len() == 1) {
            return Ok(None);
        }
        let both_ways = |(trial, labels): (usize, &Vec<usize>)| {
            let half = halves(labels, self.count, &mut rng(self.seed, u64::MAX - trial as u64));
            let [first, second] = [0, 1].map(|side| {
                let place = |unit: usize| (half[unit] == side).then_some(labels[unit]);
                self.pool.deal(self.count, |i| place(self.units[i]))
            });
            let [first, second] = [&first, &second].map(|half| self.contrast(half));
            let there = first.cost(second.fit()?.basis.as_ref())?;
            Ok((there + second.cost(first.fit()?.basis.as_ref())?) / 2.0)
        };
        let trials = self.labellings.par_iter().take(1 + HELD_OUT_PERMUTATIONS).enumerate();
        let costs: Vec<f64> = trials.map(both_ways).collect::<Result<_>>()?;
        let null_cost = costs[1..].iter().sum::<f64>() / (costs.len() - 1) as f64;
        Ok(Some(HeldOut { cost: costs[0], null_cost }))
    }
}

/// The true labels, and then a few permutations that split the units in another way if any does.
/// Numbering by appearance gives one cost for all the namings of one split.
fn labellings(labels: Vec<usize>, permuted: impl Iterator<Item = Vec<usize>>) -> Vec<Vec<usize>> {
    let labels = numbered(labels).1;
    let others = permuted.map(|other| numbered(other).1).filter(|other| *other != labels);
    let mut all = Vec::from_iter([labels.clone()].into_iter().chain(others.take(PERMUTATIONS)));
    all.resize(all.len().max(2), labels);
    all
}

/// The first direction stands if the whole cost beats every permutation's. A later one must beat
/// their first direction: the strongest noise, which a real difference pushes into second place.
fn findings(fits: &[Fit], p_value: f64) -> Vec<bool> {
    let beats = |cost: f64, of: fn(&Fit) -> f64| {
        share_reaching(fits[1..].iter().map(of), cost * (1.0 - TIE)) == 0.0
    };
    let holds = |(k, &cost): (usize, &f64)| {
        p_value <= LEVEL
            && beats(fits[0].cost, |fit| fit.cost)
            && (k == 0 || beats(cost, |fit| fit.direction_costs[0]))
    };
    fits[0].direction_costs.iter().enumerate().map(holds).collect()
}
