//! The start: k-means on vectors whose distances approximate those between the measures.
//!
//! A measure's vector is its mean, followed by its linearised shape in some subspace: the places
//! to which transport sends the atoms of one reference. The variance between the clusters of such
//! vectors is a part of the full transport cost, so it can be compared across subspaces.

use super::cohort::Cohort;
use super::directions::Pooled;
use super::estimator::SubspaceEstimator;
use super::linearized::Linearized;
use super::options::ClusterOptions;
use super::partition::{Partition, best_partition};
use super::sampling::exceeds_sampling;
use super::shape::Shape;
use crate::Cloud;
use crate::numeric::{centered, compressed, squared_distance};
use crate::subspace::search::tune;
use crate::{Dim, Matrix, Observer, Result};

/// Partitions that explain at least this share as much variance as each other are rivals.
const RIVAL: f64 = 0.9;
/// A partition that explains this share of the variance needs no second opinion.
const CLEAR: f64 = 0.7;
const SCREENED_CLOUDS: usize = 256;

/// A partition of the sample, and the subspace that it suggests.
pub(super) struct FirstPartition {
    pub labels: Vec<usize>,
    /// For each cluster, the position of its most central member, or of any item if it has none.
    pub seeds: Vec<usize>,
    pub subspace: Option<(Matrix, SubspaceEstimator)>,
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
        exceeds_sampling(means.times(&pooled.whitening()), &cohort.sizes)
            || pooled.variances.len() < dim.min(256)
    });
    let with_means = |shapes: &Matrix| {
        let shapes = compressed(shapes, (2 * count).max(16));
        if means_differ { short_means.beside(&shapes) } else { shapes }
    };
    let mut best = Attempt { shapes: None, vectors: short_means.clone(), partition: by_means? };
    // Shapes that vary less than this cannot pay for a cluster of their own.
    let (price, mut most) = if means_differ {
        (best.partition.weakest_split(), best.partition.explained())
    } else {
        (0.0, 0.0)
    };
    if atoms > 1 && pooled.reach(count) > price {
        for round in 0..tune("ROUNDS", 1.0) as usize {
            let bases = if round == 0 {
                pooled.candidates(sample, count, observer)?
            } else if best.shapes.is_some() && pooled.variances.len() > 3 {
                let pool = |c: usize| {
                    Vec::from_iter(
                        sample
                            .iter()
                            .zip(&best.partition.labels)
                            .filter(|(_, l)| **l == c)
                            .take(64)
                            .map(|(s, _)| s.centered.clone()),
                    )
                };
                let pools = Vec::from_iter(
                    (0..count).map(pool).filter(|p| !p.is_empty()).map(|p| Cloud::joined(&p)),
                );
                pooled.searched(&pools, true, observer)?
            } else {
                vec![]
            };
            for basis in bases {
                // A few clouds suffice to see that a subspace is not worth the rest.
                let few = &sample[..sample.len().min(SCREENED_CLOUDS)];
                let mut shapes = Linearized::new(few, basis, atoms, observer)?;
                if shapes.reach(count) <= price
                    || (cohort.is_some() && !shapes.differ && tune("GATE", 1.0) > 0.0)
                {
                    continue;
                }
                if few.len() < sample.len() {
                    shapes = Linearized::new(sample, shapes.basis, atoms, observer)?;
                }
                let vectors = with_means(&shapes.places);
                let partition = split(&vectors)?;
                // A noisy subspace explains much by chance alone.
                let real =
                    partition.explained() - (count - 1) as f64 * partition.chance(&shapes.places);
                if real > most {
                    most = real;
                    best = Attempt { shapes: Some(shapes), vectors, partition };
                }
            }
        }
    }
    if let Some(shapes) = &best.shapes {
        best.challenge(split(&with_means(&shapes.histograms))?.labels);
    }
    let is_clear = best.partition.explained() * sample.len() as f64
        >= tune("CLEAR", CLEAR) * best.vectors.norm().powi(2);
    if let Some(cohort) = cohort.filter(|_| count > 1 && !is_clear)
        && let Some(vectors) = cohort.vectors(&best.vectors, &best.partition, observer)?
    {
        best.partition = Partition::new(&best.vectors, split(&vectors)?.labels, count);
    }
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
    Ok(FirstPartition { seeds: best.seeds(), labels: best.partition.labels, subspace })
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
