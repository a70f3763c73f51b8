//! From measures to a clustering: scaling, the start, the rounds and the result.

use std::collections::HashSet;

use rand::seq::SliceRandom;

use super::cohort::Cohort;
use super::jobs::SampleShapes;
use super::model::{Center, Clustering, Model, Round};
use super::options::{ClusterOptions, Init};
use super::problem::ClusterProblem;
use super::rounds::{FinishedRun, Rounds};
use super::start::{FirstPartition, start};
use crate::data::Identify;
use crate::data::equal;
use crate::error::{ensure, ensure_fits};
use crate::exec::with_threads;
use crate::numeric::{Rng, rng};
use crate::{Error, Measures, Observer, Progress, Projection, Result, Scaling};

/// Barycenter steps that turn one member into a starting centre, and into a final one.
const WARM_UP_STEPS: (usize, usize) = (2, 6);
/// The start sees this many items, or [`SAMPLE_PER_CLUSTER`] per cluster if that is more.
const SAMPLE_ITEMS: usize = 4000;
const SAMPLE_PER_CLUSTER: usize = 20;
/// It sees between these many points of a large cloud.
const SAMPLE_POINTS: (usize, usize) = (32, 512);
/// Fewer points, and then fewer items, keep the sample to this many coordinates.
const SAMPLE_COORDINATES: usize = 1 << 23;

/// [`crate::cluster()`] with masses or measures on workers, and with an observer.
pub fn cluster_of(
    measures: &Measures<'_>,
    count: usize,
    options: &ClusterOptions,
    observer: &dyn Observer,
) -> Result<Clustering> {
    prepared(measures, count, options, observer, |problem, scaling| problem.fit(count, scaling))
}

/// Scales and surveys the measures, checks that they can fill `count` clusters, and runs `work`.
pub(super) fn prepared<T: Send>(
    measures: &Measures<'_>,
    count: usize,
    options: &ClusterOptions,
    observer: &dyn Observer,
    work: impl FnOnce(ClusterProblem<'_>, Option<Scaling>) -> Result<T> + Send,
) -> Result<T> {
    options.check(measures.dim())?;
    ensure!(count > 0, "the number of clusters must be at least 1");
    with_threads(options.threads, || {
        let identities = measures.run(&Identify, observer)?.concat();
        let distinct = identities.iter().map(|id| id.fingerprint).collect::<HashSet<_>>().len();
        ensure!(
            count <= distinct,
            "{count} clusters were asked for, but the number of distinct measures is {distinct}"
        );
        ensure_fits("a table of items and clusters", measures.len(), 4 * count)?;
        let weights = equal(measures.len());
        let scaling =
            Scaling::fit(measures, &weights, options.standardize, options.whiten, observer)?;
        let measures = &measures.scaled(scaling.as_ref());
        let atoms = identities.iter().map(|id| id.size).fold(1, usize::max).min(options.atoms);
        work(
            ClusterProblem { measures, identities: &identities, options, atoms, observer },
            scaling,
        )
    })
}

/// The label that the start gave to each item of its sample, or to each item that it drew.
type StartLabels = Vec<(usize, usize)>;

impl ClusterProblem<'_> {
    /// `size` of the `items` in random order, the first `count` of them distinct.
    pub fn draw(&self, items: &[usize], size: usize, count: usize, rng: &mut Rng) -> Vec<usize> {
        let mut shuffled = items.to_vec();
        shuffled.shuffle(rng);
        let mut seen = HashSet::new();
        let (mut drawn, rest): (Vec<usize>, Vec<usize>) = shuffled
            .iter()
            .partition(|&&l| seen.len() < count && seen.insert(self.identities[l].fingerprint));
        drawn.extend(rest);
        drawn.truncate(size.max(count));
        drawn
    }

    /// Clusters the sorted `items`, among which at least `count` are distinct.
    pub fn solve(&self, items: &[usize], count: usize) -> Result<(FinishedRun, StartLabels)> {
        self.observer.report(Progress::counting("start", 0, None));
        if self.options.init == Init::Linear {
            return self.solve_linear(items, count);
        }
        let projects = self.options.projects();
        let subspace = if projects { self.linear_start(items, count)?.1.subspace } else { None };
        let run = |attempt: usize| {
            let seeds = self.draw(items, count, count, &mut rng(self.options.seed, attempt as u64));
            let rounds = Rounds::new(*self, subspace.clone(), &seeds, items)?;
            // Costs in different subspaces cannot be compared, so several starts share one.
            let rounds = if self.options.starts() > 1 { rounds.holding_basis() } else { rounds };
            Ok::<_, Error>((rounds.run()?, seeds.into_iter().zip(0..).collect()))
        };
        let mut best = run(0)?;
        for attempt in 1..self.options.starts() {
            let next = run(attempt)?;
            if next.0.outcome.mean_cost() < best.0.outcome.mean_cost() {
                best = next;
            }
        }
        Ok(best)
    }

    fn solve_linear(&self, items: &[usize], count: usize) -> Result<(FinishedRun, StartLabels)> {
        let (sample, start) = self.linear_start(items, count)?;
        let seeds: Vec<usize> = start.seeds.iter().map(|&at| sample[at]).collect();
        let mut rounds = Rounds::new(*self, start.subspace, &seeds, items)?;
        let mut labelled: StartLabels = sample.into_iter().zip(start.labels).collect();
        labelled.sort_unstable();
        let (sample, labels): (Vec<usize>, Vec<usize>) = labelled.iter().copied().unzip();
        if !start.is_final {
            rounds.warm_up(&sample, &labels, WARM_UP_STEPS.0)?;
            return Ok((rounds.run()?, labelled));
        }
        // The centres are the barycenters of the start's clusters, in the subspace where the most
        // items are nearest their own.
        let others = start.alternatives.into_iter().map(|basis| rounds.in_basis(basis, &seeds));
        let (others, mut best) = (others.collect::<Result<Vec<_>>>()?, None);
        for mut rounds in std::iter::once(rounds).chain(others) {
            rounds.warm_up(&sample, &labels, WARM_UP_STEPS.1)?;
            let run = rounds.conclude(Vec::new(), true)?;
            let stays = |(item, label): &&(usize, usize)| {
                run.outcome.labels[items.partition_point(|l| l < item)] == *label
            };
            let kept = labelled.iter().filter(stays).count();
            if best.as_ref().is_none_or(|(most, _)| kept > *most) {
                best = Some((kept, run));
            }
            if kept == labelled.len() {
                break;
            }
        }
        Ok((best.expect("the start has a subspace").1, labelled))
    }

    /// A sample of the items, in random order, and the start on it.
    fn linear_start(&self, items: &[usize], count: usize) -> Result<(Vec<usize>, FirstPartition)> {
        let (seed, (fewest, most)) = (self.options.seed, SAMPLE_POINTS);
        let points = SAMPLE_COORDINATES / self.measures.dim();
        let largest = self.identities.iter().map(|id| id.size).fold(1, usize::max);
        let size = SAMPLE_ITEMS.min(points / fewest.min(largest)).max(SAMPLE_PER_CLUSTER * count);
        let sample = self.draw(items, size, count, &mut rng(seed, u64::MAX));
        let mut sorted = sample.clone();
        sorted.sort_unstable();
        let job = SampleShapes {
            items: sorted,
            points: (points / sample.len()).clamp(fewest, most),
            seed,
        };
        let clouds: Vec<_> =
            self.measures.run(&job, self.observer)?.into_iter().flatten().collect();
        let clouds: Vec<_> =
            sample.iter().map(|item| &clouds[job.items.partition_point(|l| l < item)]).collect();
        let sizes = Vec::from_iter(sample.iter().map(|&l| self.identities[l].size));
        let are_draws = largest > 1 && sample.iter().all(|&l| self.identities[l].is_even);
        let cohort =
            are_draws.then_some(Cohort { measures: self.measures, items: &sample, sizes, seed });
        let first = start(&clouds, cohort, count, self.atoms, self.options, self.observer)?;
        Ok((sample, first))
    }

    /// Clusters all the items.
    pub fn fit(&self, count: usize, scaling: Option<Scaling>) -> Result<Clustering> {
        let items: Vec<usize> = (0..self.measures.len()).collect();
        let (run, start) = self.solve(&items, count)?;
        // Clusters are numbered from the largest, and then by their first member.
        let mut order: Vec<usize> = (0..count).collect();
        let sizes = run.outcome.sizes(count);
        let first = |c: usize| run.outcome.labels.iter().position(|&label| label == c);
        order.sort_by_cached_key(|&c| (std::cmp::Reverse(sizes[c]), first(c)));
        let mut rank = vec![0; count];
        order.iter().enumerate().for_each(|(place, &c)| rank[c] = place);
        let renumber = |labels: &[usize]| labels.iter().map(|&c| rank[c]).collect();

        let center = |&c: &usize| {
            let mut center: Center = run.centers[c].clone();
            if let Some(scaling) = &scaling {
                center.support = scaling.undo(center.support);
            }
            center
        };
        let centers = order.iter().map(center).collect();
        let mut outcome = run.outcome;
        outcome.labels = renumber(&outcome.labels);
        let round = |Round { labels, cost }: Round| Round { labels: renumber(&labels), cost };
        Ok(Clustering {
            model: Model {
                projection: Projection::new(scaling, run.view.basis),
                atoms: run.view.atoms,
                assign_reg: self.options.assign_reg,
                options: Some(ClusterOptions { threads: None, ..self.options.clone() }),
                centers,
            },
            cost: outcome.mean_cost(),
            assignment: outcome.into(),
            iterations: run.history.len() - 1,
            converged: run.converged,
            start: start.into_iter().map(|(item, c)| (item, rank[c])).collect(),
            history: run.history.into_iter().map(round).collect(),
            transports: run.transports,
        })
    }
}
