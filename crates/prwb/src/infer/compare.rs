//! The permutation test between groups of samples.
//!
//! Its p-value is exact because one function of the labels gives the observed cost and each
//! permuted one. Nothing else, from the scaling to the thinning, sees the labels.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::contrast::{Contrast, Fit};
use super::line::SlicedLine;
use super::pool::{Pool, halves, shuffled};
use crate::data::as_measures;
use crate::error::{ensure, ensure_fits, ensure_option};
use crate::exec::{Quiet, with_threads};
use crate::numeric::{Rng, axpy, rng};
use crate::{
    Cloud, Dim, Matrix, Measure, Measures, Observer, Progress, Projection, Result, Scaling,
};

/// A p-value up to this counts as a finding.
pub const LEVEL: f64 = 0.05;
const MOST_PERMUTATIONS: usize = 1_000_000;
/// The samples are thinned to about this many coordinates in all, within these numbers of points.
const COORDINATES: usize = 1_000_000;
const POINTS: (usize, usize) = (2_000, 100_000);
/// The held-out cost's own chance level comes from this many permutations.
const HELD_OUT_PERMUTATIONS: usize = 8;
/// Costs this close, relatively, differ only by rounding.
const TIE: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompareOptions {
    pub dim: Dim,
    pub permutations: usize,
    pub standardize: bool,
    pub whiten: bool,
    pub seed: u64,
    pub threads: Option<usize>,
}

impl Default for CompareOptions {
    fn default() -> Self {
        let (standardize, whiten) = (false, false);
        Self { dim: Dim::Auto, permutations: 199, standardize, whiten, seed: 0, threads: None }
    }
}

/// What is permuted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Samples,
    /// Each group is one sample, so the test is about those samples only.
    Points,
}

/// The cost on half of the units, at the basis that the other half gave.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct HeldOut {
    pub cost: f64,
    /// The same for permuted labels.
    pub null_cost: f64,
}

/// How the groups differ in one column alone.
#[derive(Clone, Debug, Serialize)]
pub struct Column {
    /// The cost along the column, over its mean under permutation.
    pub ratio: f64,
    /// Adjusted for testing every column.
    pub p_value: f64,
    /// The mean in each group, in the data's units.
    pub means: Vec<f64>,
}

/// The result of [`compare`]. SampleCosts and the basis are in the units that `projection` leads to.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The groups' labels, in the order in which they first appear.
    pub groups: Vec<String>,
    /// The number of samples in each.
    pub counts: Vec<usize>,
    pub unit: Unit,
    pub p_value: f64,
    /// The least p-value that so few samples or permutations allow.
    pub least_p_value: f64,
    /// The mean, over pairs of groups, of the cost between their pooled samples.
    pub cost: f64,
    /// The cost after each permutation.
    pub null_costs: Vec<f64>,
    /// `None` if a group cannot be halved.
    pub held_out: Option<HeldOut>,
    pub projection: Projection,
    /// For each column of the basis, whether chance fails to explain it.
    pub findings: Vec<bool>,
    pub columns: Vec<Column>,
    /// The number of points that were used, if that was not all of them.
    pub subsample: Option<usize>,
}

impl Comparison {
    /// The cost expected by chance.
    pub fn null_cost(&self) -> f64 {
        self.null_costs.iter().sum::<f64>() / self.null_costs.len() as f64
    }

    /// The columns that differ at [`LEVEL`], the clearest first.
    pub fn differing(&self) -> Vec<usize> {
        let mut found = Vec::from_iter(0..self.columns.len());
        found.retain(|&j| self.columns[j].p_value <= LEVEL);
        found.sort_by(|&a, &b| self.columns[b].ratio.total_cmp(&self.columns[a].ratio));
        found
    }
}

/// Tests whether groups of samples differ. `labels` names the group of each sample.
pub fn compare(
    samples: &[Measure<'_>],
    labels: &[String],
    options: &CompareOptions,
    observer: &dyn Observer,
) -> Result<Comparison> {
    let dim = options.dim.resolve(Measures::new(samples)?.dim())?;
    let (given, needed) = (labels.len(), samples.len());
    ensure!(given == needed, "groups has {given} entries, but there are {needed} clouds");
    ensure_option!(
        (1..=MOST_PERMUTATIONS).contains(&options.permutations),
        "permutations",
        "must be from 1 to {MOST_PERMUTATIONS}"
    );
    ensure_fits("the costs by column", options.permutations, samples[0].dim())?;
    let (groups, labels) = numbered(labels);
    ensure!(
        groups.len() > 1,
        "a comparison needs two groups, but every cloud is in {:?}",
        groups[0]
    );
    let counts: Vec<usize> =
        (0..groups.len()).map(|g| labels.iter().filter(|&&label| label == g).count()).collect();
    with_threads(options.threads, || {
        let test = Test::new(samples, &labels, groups.len(), dim, options, &Quiet(observer))?;
        let trials = test.trials(options, observer)?;
        let costs: Vec<f64> = trials.iter().map(|trial| trial.cost).collect();
        let columns = column_tests(&trials, &group_means(samples, &labels, &counts));
        let sizes = if test.unit == Unit::Points { &test.pool.sizes } else { &counts };
        let p_value = share_reaching(&costs, costs[0]);
        Ok(Comparison {
            groups: groups.into_iter().cloned().collect(),
            unit: test.unit,
            p_value,
            findings: findings(&trials, p_value),
            least_p_value: arrangements(sizes).min(costs.len() as f64).recip(),
            cost: costs[0],
            null_costs: costs[1..].to_vec(),
            held_out: test.held_out(sizes, options.seed, &Quiet(observer))?,
            projection: Projection::new(test.scaling.clone(), trials[0].basis.clone()),
            columns,
            subsample: test.pool.thinned.then_some(test.pool.all.mass.len()),

            counts,
        })
    })
}

/// The distinct labels in order of appearance, and each label's place among them.
fn numbered<T: PartialEq>(labels: &[T]) -> (Vec<&T>, Vec<usize>) {
    let mut distinct = Vec::new();
    let number = |label| {
        distinct.iter().position(|&known| known == label).unwrap_or_else(|| {
            distinct.push(label);
            distinct.len() - 1
        })
    };
    let numbers = labels.iter().map(number).collect();
    (distinct, numbers)
}

struct Test {
    /// CenteredRows and scaled. Its masses sum to the same for each unit that is a sample.
    pool: Pool,
    unit: Unit,
    /// Each point's unit, and each unit's group.
    units: Vec<usize>,
    labels: Vec<usize>,
    count: usize,
    dim: Option<usize>,
    scaling: Option<Scaling>,
    columns: Vec<SlicedLine>,
}

struct Trial {
    cost: f64,
    basis: Option<Matrix>,
    direction_costs: Vec<f64>,
    column_costs: Vec<f64>,
}

impl Test {
    fn new(
        samples: &[Measure<'_>],
        labels: &[usize],
        count: usize,
        dim: Option<usize>,
        options: &CompareOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let d = samples[0].dim();
        let budget = (COORDINATES / d).clamp(POINTS.0, POINTS.1);
        let mut pool = Pool::new(samples, budget, &mut rng(options.seed, 0));
        let unit = if count == samples.len() { Unit::Points } else { Unit::Samples };
        let (units, labels) = match unit {
            Unit::Points => (Vec::from_iter(0..pool.all.mass.len()), pool.owner.clone()),
            Unit::Samples => {
                let each = pool.all.mass.iter_mut().zip(&pool.owner);
                each.for_each(|(mass, &l)| *mass /= pool.sizes[l] as f64);
                (pool.owner.clone(), labels.to_vec())
            }
        };
        // Where points are permuted, the clouds are the labels, which the scaling must not see.
        let whole = pool.deal(1, |_| Some(0));
        let blind = match unit {
            Unit::Points => as_measures(&whole)?,
            Unit::Samples => Measures::new(samples)?,
        };
        let weights = vec![1.0 / blind.len() as f64; blind.len()];
        let scaling =
            Scaling::fit(&blind, &weights, options.standardize, options.whiten, observer)?;
        pool.all.points.shift_rows(-1.0, &whole[0].measure()?.mean());
        let line = |j| SlicedLine::new(&pool.all.points.column(j), &pool.all.mass);
        let columns = (0..d).into_par_iter().map(line).collect();
        if let Some(scaling) = &scaling {
            pool.all.points = scaling.apply(whole[0].points.clone());
        }
        Ok(Self { pool, unit, units, labels, count, dim, scaling, columns })
    }

    /// The true labels for trial 0, and otherwise a permutation of them.
    fn labels(&self, trial: usize, rng: &mut Rng) -> Vec<usize> {
        // Numbering by appearance gives one cost for all the namings of one split.
        if trial == 0 { self.labels.clone() } else { numbered(&shuffled(&self.labels, rng)).1 }
    }

    fn contrast<'a>(&self, groups: &'a [Cloud], observer: &'a dyn Observer) -> Contrast<'a> {
        Contrast { groups, dim: self.dim, observer }
    }

    fn trials(&self, options: &CompareOptions, observer: &dyn Observer) -> Result<Vec<Trial>> {
        let (finished, total) = (AtomicUsize::new(0), Some(options.permutations + 1));
        let weights = vec![1.0 / self.count as f64; self.count];
        let trial = |index: usize| {
            observer.check()?;
            let labels = self.labels(index, &mut rng(options.seed, index as u64));
            let owner: Vec<usize> = self.units.iter().map(|&unit| labels[unit]).collect();
            let groups = self.pool.deal(self.count, |i| Some(owner[i]));
            let Fit { cost, basis, direction_costs } =
                self.contrast(&groups, &Quiet(observer)).fit()?;
            let column_costs = self.columns.iter().map(|c| c.cost(&owner, &weights)).collect();
            let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
            observer.report(Progress::counting("permuting", done, total));
            Ok(Trial { cost, basis: basis.filter(|_| index == 0), direction_costs, column_costs })
        };
        (0..=options.permutations).into_par_iter().map(trial).collect()
    }

    /// `sizes` are the numbers of units in the groups.
    fn held_out(
        &self,
        sizes: &[usize],
        seed: u64,
        observer: &dyn Observer,
    ) -> Result<Option<HeldOut>> {
        if sizes.contains(&1) {
            return Ok(None);
        }
        let both_ways = |trial: usize| {
            let rng = &mut rng(seed, u64::MAX - trial as u64);
            let labels = self.labels(trial, rng);
            let half = halves(&labels, self.count, rng);
            let [first, second] = [0, 1].map(|side| {
                let place = |unit: usize| (half[unit] == side).then_some(labels[unit]);
                self.pool.deal(self.count, |i| place(self.units[i]))
            });
            let [first, second] = [&first, &second].map(|half| self.contrast(half, observer));
            Ok((first.cost(second.fit()?.basis.as_ref())?
                + second.cost(first.fit()?.basis.as_ref())?)
                / 2.0)
        };
        let costs: Vec<f64> =
            (0..=HELD_OUT_PERMUTATIONS).into_par_iter().map(both_ways).collect::<Result<_>>()?;
        let null_cost = costs[1..].iter().sum::<f64>() / HELD_OUT_PERMUTATIONS as f64;
        Ok(Some(HeldOut { cost: costs[0], null_cost }))
    }
}

fn share_reaching(values: &[f64], observed: f64) -> f64 {
    let reaching = values.iter().filter(|&&value| value >= observed * (1.0 - TIE));
    reaching.count() as f64 / values.len() as f64
}

/// The first direction stands with the whole test. A later one must also cost more than the
/// permutations' first: the strongest noise, which a real difference pushes into second place.
fn findings(trials: &[Trial], p_value: f64) -> Vec<bool> {
    let firsts: Vec<f64> =
        trials.iter().flat_map(|trial| trial.direction_costs.first()).copied().collect();
    let holds = |(k, &cost): (usize, &f64)| {
        p_value <= LEVEL && (k == 0 || share_reaching(&firsts, cost) <= LEVEL)
    };
    trials[0].direction_costs.iter().enumerate().map(holds).collect()
}

/// Sets each column against the greatest of each trial (Westfall and Young's adjustment).
fn column_tests(trials: &[Trial], means: &Matrix) -> Vec<Column> {
    let d = means.cols();
    let typical: Vec<f64> = (0..d)
        .map(|j| {
            trials.iter().map(|trial| trial.column_costs[j]).sum::<f64>() / trials.len() as f64
        })
        .collect();
    let ratio = |trial: &Trial, j: usize| trial.column_costs[j] / typical[j].max(f64::MIN_POSITIVE);
    let greatest: Vec<f64> =
        trials.iter().map(|trial| (0..d).map(|j| ratio(trial, j)).fold(0.0, f64::max)).collect();
    let column = |j: usize| {
        let permuted = trials[1..].iter().map(|trial| trial.column_costs[j]).sum::<f64>();
        let chance = (permuted / (trials.len() - 1) as f64).max(TIE * typical[j]);
        Column {
            ratio: trials[0].column_costs[j] / chance.max(f64::MIN_POSITIVE),
            p_value: share_reaching(&greatest, ratio(&trials[0], j)),
            means: means.column(j),
        }
    };
    (0..d).map(column).collect()
}

fn group_means(samples: &[Measure<'_>], labels: &[usize], counts: &[usize]) -> Matrix {
    let mut means = Matrix::zeros(counts.len(), samples[0].dim());
    for (sample, &group) in samples.iter().zip(labels) {
        axpy(means.row_mut(group), 1.0 / counts[group] as f64, &sample.mean());
    }
    means
}

/// The number of ways to split units into unnamed groups of these sizes.
fn arrangements(sizes: &[usize]) -> f64 {
    let log_factorial = |n: usize| (2..=n).map(|i| (i as f64).ln()).sum::<f64>();
    let equal_before = |g: usize| sizes[..=g].iter().filter(|&&size| size == sizes[g]).count();
    let repeats = (0..sizes.len()).map(|g| log_factorial(sizes[g]) + (equal_before(g) as f64).ln());
    (log_factorial(sizes.iter().sum()) - repeats.sum::<f64>()).exp().round()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_are_counted_without_their_names() {
        assert_eq!([&[3, 3][..], &[2, 4], &[2, 2, 2]].map(arrangements), [10.0, 15.0, 15.0]);
    }
}
