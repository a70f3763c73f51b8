//! Chooses the number of clusters by how well each partition survives resampling.

use serde::{Deserialize, Serialize};

use super::ami::adjusted_mutual_information;
use super::fit::prepared;
use super::model::Clustering;
use super::options::ClusterOptions;
use super::problem::ClusterProblem;
use crate::error::ensure;
use crate::exec::Quiet;
use crate::numeric::rng;
use crate::{Measures, Observer, Progress, Result};

const RESAMPLES: usize = 8;
/// A resample is half of the items, but no more than this, or 20 per cluster.
const MAX_RESAMPLE: usize = 2000;
/// Stabilities closer than this are taken as equal, and the finer partition then says more.
const TIE: f64 = 0.02;

/// How one number of clusters fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// That number.
    pub n_clusters: usize,
    /// The mean AMI between this partition and those of resamples, on each resample's items.
    pub stability: f64,
    /// The standard error of that mean.
    pub stability_error: f64,
    /// The items' mean margin.
    pub margin: f64,
    /// The number of members of the smallest cluster.
    pub smallest: usize,
}

/// Clusters with each of `counts`. Returns the clustering with the most clusters among the most
/// stable, and how each count fared.
pub fn choose_clusters(
    measures: &Measures<'_>,
    counts: &[usize],
    options: &ClusterOptions,
    observer: &dyn Observer,
) -> Result<(Clustering, Vec<Candidate>)> {
    let mut counts = counts.to_vec();
    counts.sort_unstable();
    counts.dedup();
    ensure!(!counts.is_empty(), "no number of clusters was given");
    ensure!(counts[0] >= 2, "a range of clusters must start at 2 or more: one is always stable");
    let most = counts[counts.len() - 1];
    ensure!(
        2 * most <= measures.len(),
        "judging {most} clusters by resampling needs {} items, but there are {}",
        2 * most,
        measures.len()
    );
    prepared(measures, most, options, &Quiet(observer), |problem, scaling| {
        let (mut best, mut candidates, mut steadiest) = (None, Vec::new(), f64::NEG_INFINITY);
        for (done, &count) in counts.iter().enumerate() {
            let total = Some(counts.len());
            observer.report(Progress::counting("cluster counts", done, total));
            let clustering = problem.fit(count, scaling.clone())?;
            let candidate = judge(problem, &clustering)?;
            steadiest = steadiest.max(candidate.stability);
            if candidate.stability >= steadiest - TIE {
                best = Some(clustering);
            }
            candidates.push(candidate);
        }
        Ok((best.expect("the first count is the steadiest so far"), candidates))
    })
}

fn judge(problem: ClusterProblem<'_>, clustering: &Clustering) -> Result<Candidate> {
    let (labels, count) = (&clustering.assignment.labels, clustering.model.centers.len());
    let all: Vec<usize> = (0..labels.len()).collect();
    // With one item per cluster, a resample would have no choice to make.
    let size = all.len().div_ceil(2).min(MAX_RESAMPLE.max(20 * count)).max(count + 1);
    let agreement = |resample: u64| {
        let seed = problem.options.seed.wrapping_add(1 + resample);
        let mut items = problem.draw(&all, size, count, &mut rng(seed, u64::MAX - 1));
        items.sort_unstable();
        let options = &ClusterOptions { seed, ..problem.options.clone() };
        let again = ClusterProblem { options, ..problem }.solve(&items, count)?.0.outcome.labels;
        Ok(adjusted_mutual_information(items.iter().map(|&l| labels[l]).zip(again)))
    };
    let scores: Vec<f64> = (0..RESAMPLES as u64).map(agreement).collect::<Result<_>>()?;
    let stability = scores.iter().sum::<f64>() / RESAMPLES as f64;
    let scatter: f64 = scores.iter().map(|score| (score - stability).powi(2)).sum();
    Ok(Candidate {
        n_clusters: count,
        stability,
        stability_error: (scatter / (RESAMPLES * (RESAMPLES - 1)) as f64).sqrt(),
        margin: clustering.assignment.margins.iter().sum::<f64>() / all.len() as f64,
        smallest: labels.iter().filter(|&&label| label == count - 1).count(),
    })
}
