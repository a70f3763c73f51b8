//! The start: k-means on vectors whose distances approximate those between the measures.
//!
//! A measure's vector is its mean, followed by its linearised shape in some subspace: the places
//! to which transport sends the atoms of one reference. The variance between the clusters of such
//! vectors is a part of the full transport cost, so it can be compared across subspaces. Where
//! transport is a poor guide, the shares of the points in cells overrule it.

use super::cohort::Cohort;
use super::directions::{Pooled, nested, searched};
use super::estimator::SubspaceEstimator;
use super::linearized::Linearized;
use super::options::ClusterOptions;
use super::partition::{Partition, best_partition};
use super::sampling::exceeds_sampling;
use super::shape::Shape;
use crate::numeric::{centered, compressed, squared_distance};

use crate::{Cloud, Dim, Matrix, Observer, Result};

/// Partitions that explain at least this share as much variance as each other are rivals.
const RIVAL: f64 = 0.8;
/// A later subspace is no smaller, so it must add this many times as much to what the means explain.
const BETTER: f64 = 1.05;
/// A partition that explains this share of the variance needs no second opinion.
const CLEAR: f64 = 0.7;
const SCREENED_CLOUDS: usize = 256;
/// A cluster is pooled from this many members.
const POOLED_MEMBERS: usize = 32;

/// A partition of the sample, and the subspace that it suggests.
pub(super) struct FirstPartition {
    pub labels: Vec<usize>,
    /// For each cluster, the position of its most central member, or of any item if it has none.
    pub seeds: Vec<usize>,
    pub subspace: Option<(Matrix, SubspaceEstimator)>,
    /// Whether shares overruled transport, which further rounds would only undo.
    pub is_final: bool,
    /// Other subspaces in which transport may come nearer to a final partition.
    pub alternatives: Vec<Matrix>,
}

/// One way to turn the sample into vectors, and its best partition.
struct Attempt {
    shapes: Option<Linearized>,
    vectors: Matrix,
    partition: Partition,
}

/// `sample` is in random order, and `atoms` is the size of the centres.
pub(super) fn start(
    sample: &[&Shape],
    cohort: Option<Cohort<'_>>,
    count: usize,
    atoms: usize,
    options: &ClusterOptions,
    observer: &dyn Observer,
) -> Result<FirstPartition> {
    let dim = sample[0].mean.len();
    let means = centered(Matrix::from_fn(sample.len(), dim, |l, axis| sample[l].mean[axis]));
    let short_means = compressed(&means, (2 * count).max(64));
    let split =
        |vectors: &Matrix| best_partition(vectors, count, options.starts(), options.seed, observer);
    let (by_means, pooled) = rayon::join(|| split(&short_means), || Pooled::of(sample));
    // In many columns, the noise of means that do not differ would drown the shapes.
    let means_differ = cohort.as_ref().is_none_or(|cohort| {
        !pooled.fills_space() || exceeds_sampling(means.times(&pooled.whitening()), &cohort.sizes)
    });
    let with_means = |shapes: &Matrix| {
        let shapes = compressed(shapes, (2 * count).max(16));
        if means_differ { short_means.beside(&shapes) } else { shapes }
    };
    let by_means = Attempt { shapes: None, vectors: short_means.clone(), partition: by_means? };
    let attempt = |shapes: Linearized| {
        let vectors = with_means(&shapes.places);
        Ok(Attempt { partition: split(&vectors)?, shapes: Some(shapes), vectors })
    };
    let search = ShapeSearch {
        sample,
        pooled: &pooled,
        atoms,
        are_draws: cohort.is_some(),
        means_differ,
        observer,
    };
    let mut best = search.best(by_means, attempt)?;

    let by_transport = best.partition.explained();
    if let Some(shapes) = &best.shapes {
        best.challenge(split(&with_means(&shapes.histograms))?.labels);
    }
    let mut alternatives = Vec::new();
    let is_clear =
        best.partition.explained() * sample.len() as f64 >= CLEAR * best.vectors.norm().powi(2);
    if let Some(cohort) = cohort.as_ref().filter(|_| count > 1 && !is_clear)
        && let Some(vectors) = cohort.vectors(&best.vectors, &best.partition, observer)?
    {
        best.partition = Partition::new(&best.vectors, split(&vectors)?.labels, count);
        if options.projects() && options.dim == Dim::Auto {
            alternatives.extend(nested(&searched(&pools(sample, &best.partition), observer)?));
        }
    }
    let is_overruled = (best.partition.explained() - by_transport).abs() > 1e-9 * by_transport;
    let projects = options.projects() && (count > 1 || options.dim != Dim::Auto);
    let subspace = projects.then(|| {
        SubspaceEstimator::learn(
            &means,
            best.shapes.as_ref(),
            &best.partition,
            &pooled,
            options.dim,
        )
    });
    let is_final = is_overruled && cohort.is_some() && options.projects();
    Ok(FirstPartition {
        seeds: best.seeds(),
        labels: best.partition.labels,
        subspace,
        is_final,
        alternatives,
    })
}

/// The choice of a subspace in which to compare shapes.
struct ShapeSearch<'a> {
    sample: &'a [&'a Shape],
    pooled: &'a Pooled,
    atoms: usize,
    are_draws: bool,
    means_differ: bool,
    observer: &'a dyn Observer,
}

impl ShapeSearch<'_> {
    /// The attempt that explains the most variance, starting from `best`, which has the means alone.
    fn best(
        self,
        mut best: Attempt,
        attempt: impl Fn(Linearized) -> Result<Attempt>,
    ) -> Result<Attempt> {
        let Self { sample, pooled, atoms, are_draws, means_differ, observer } = self;
        let count = best.partition.shares.len();
        // Shapes that vary less than this cannot pay for a cluster of their own.
        let (price, mut most) = match means_differ {
            true => (best.partition.weakest_split(), best.partition.explained()),
            false => (0.0, 0.0),
        };
        let (can_pay, by_means) = (atoms > 1 && pooled.reach() > price, most);
        for basis in if can_pay { pooled.candidates(sample, observer)? } else { Vec::new() } {
            // A few clouds suffice to see that a subspace is not worth the rest.
            let few = &sample[..sample.len().min(SCREENED_CLOUDS)];
            let mut shapes = Linearized::new(few, basis, atoms, observer)?;
            if shapes.reach(count) <= price || (are_draws && !shapes.differ) {
                continue;
            }
            if few.len() < sample.len() {
                shapes = Linearized::new(sample, shapes.basis, atoms, observer)?;
            }
            let places = shapes.places.clone();
            let tried = attempt(shapes)?;
            // A noisy subspace explains much by chance alone.
            let real =
                tried.partition.explained() - (count - 1) as f64 * tried.partition.chance(&places);
            if real - by_means > BETTER * (most - by_means) {
                most = real;
                best = tried;
            }
        }
        Ok(best)
    }
}

/// The points of each cluster that has members.
fn pools(sample: &[&Shape], partition: &Partition) -> Vec<Cloud> {
    let pool = |cluster: usize| {
        let members = sample.iter().zip(&partition.labels).filter(|(_, label)| **label == cluster);
        let whole = |(shape, _): (&&Shape, _)| Cloud {
            points: shape.points(),
            mass: shape.centered.mass.clone(),
        };
        let members = Vec::from_iter(members.take(POOLED_MEMBERS).map(whole));
        (!members.is_empty()).then(|| Cloud::joined(&members))
    };
    (0..partition.shares.len()).filter_map(pool).collect()
}

impl Attempt {
    fn seeds(&self) -> Vec<usize> {
        let mut seeds = vec![(f64::INFINITY, 0); self.partition.shares.len()];
        for (at, (row, &label)) in self.vectors.iter_rows().zip(&self.partition.labels).enumerate()
        {
            let cost = squared_distance(row, self.partition.centers.row(label));
            if cost < seeds[label].0 {
                seeds[label] = (cost, at);
            }
        }
        seeds.into_iter().map(|(_, at)| at).collect()
    }

    /// A few points more or fewer in one mode of a cloud must travel far, so sampling alone can
    /// cost as much as a change of shape. Histograms do not have that bias. Their partition
    /// replaces this one if it explains about as much, and its clusters fill less volume.
    fn challenge(&mut self, rival: Vec<usize>) {
        let rival = Partition::new(&self.vectors, rival, self.partition.shares.len());
        if rival.explained() >= RIVAL * self.partition.explained()
            && rival.log_volume(&self.vectors) < self.partition.log_volume(&self.vectors)
        {
            self.partition = rival;
        }
    }
}
