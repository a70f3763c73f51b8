//! What sets each cluster apart: its words or its columns, and its most typical members.

use prwb::data::moments::Spread;
use prwb::numeric::vector::axpy;
use prwb::{Assignment, Measures, Observer, Result};
use serde::Serialize;

use crate::Summary;
use crate::text::{Documents, Vectorizer};
use crate::wording::{counted, shown};

/// An item with a smaller margin is almost as near to a second centre.
pub const BORDERLINE: f64 = 0.05;
const TOP_FEATURES: usize = 10;
const TYPICAL_MEMBERS: usize = 5;
/// A column whose mean is within this many pooled standard deviations of the rest is not listed.
const LEAST_SHIFT: f64 = 0.1;

/// One cluster.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Description {
    pub size: usize,
    /// The members' mean distance to the centre, and their mean margin. Zero with no members.
    pub distance: f64,
    pub margin: f64,
    /// The most telling first. It is empty for a cluster that differs only in shape.
    pub top: Vec<Feature>,
    /// The positions of the measures nearest the centre, the nearest first.
    pub typical: Vec<usize>,
}

/// A word or a column.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Feature {
    pub name: String,
    /// For a word, p·ln(p/q), of its shares p of the cluster's mass and q of everyone's. For a
    /// column, the cluster's mean less everyone's, in pooled standard deviations.
    pub score: f64,
}

/// Adds a line for each of the first clusters. With `signed`, features show their scores.
pub fn add_facts(summary: &mut Summary, clusters: &[Description], signed: bool) {
    const MOST_CLUSTERS: usize = 40;
    let term = |Feature { name, score }: &Feature| match signed {
        true => format!("{} {score:+.1} sd", shown(name)),
        false => shown(name),
    };
    for (c, cluster) in clusters.iter().enumerate().take(MOST_CLUSTERS) {
        let top: Vec<String> =
            cluster.top.iter().take(if signed { 4 } else { 8 }).map(term).collect();
        let mut line = counted(cluster.size, "item");
        if !top.is_empty() {
            line = format!("{line}: {}", top.join(", "));
        }
        summary.fact(format!("cluster {c}"), line);
    }
}

/// Describes `count` clusters of documents.
pub fn by_words(
    assignment: &Assignment,
    count: usize,
    documents: &Documents,
    vocabulary: &Vectorizer,
) -> Vec<Description> {
    let shares = |members: &[usize]| {
        let mut shares = vec![0.0; vocabulary.words.len()];
        for (word, mass) in members.iter().flat_map(|&at| documents.word_masses(at)) {
            shares[word] += mass / members.len() as f64;
        }
        shares
    };
    let overall = shares(&Vec::from_iter(0..assignment.labels.len()));
    describe(assignment, count, &vocabulary.words, |members| {
        // A lone cluster has nothing to differ from, so its commonest words describe it.
        let lift = |p: f64, q: f64| if count == 1 { 1.0 } else { (p / q).ln() };
        let pairs = shares(members).into_iter().zip(&overall).enumerate();
        pairs.map(|(word, (p, &q))| (word, p * lift(p, q))).filter(|pair| pair.1 > 0.0).collect()
    })
}

/// Describes `count` clusters of point clouds, whose coordinates are named by `columns`.
pub fn by_columns(
    assignment: &Assignment,
    count: usize,
    measures: &Measures<'_>,
    columns: &[String],
    observer: &dyn Observer,
) -> Result<Vec<Description>> {
    let weights = vec![1.0 / measures.len() as f64; measures.len()];
    let spread =
        prwb::exec::threads::with_threads(None, || Spread::of(measures, &weights, observer))?;
    Ok(describe(assignment, count, columns, |members| {
        let mut mean = vec![0.0; columns.len()];
        members
            .iter()
            .for_each(|&l| axpy(&mut mean, 1.0 / members.len() as f64, spread.means.row(l)));
        let shift = |j: usize| (j, (mean[j] - spread.center[j]) / spread.pooled[j].sqrt());
        let varying = (0..columns.len()).filter(|&j| spread.pooled[j] > 0.0);
        varying.map(shift).filter(|(_, shift)| shift.abs() >= LEAST_SHIFT).collect()
    }))
}

/// `score` gives the features worth listing, by position in `names`, for a cluster's members.
fn describe(
    assignment: &Assignment,
    count: usize,
    names: &[String],
    score: impl Fn(&[usize]) -> Vec<(usize, f64)>,
) -> Vec<Description> {
    let mut clusters = vec![Vec::new(); count];
    assignment.labels.iter().enumerate().for_each(|(at, &label)| clusters[label].push(at));
    let one = |mut members: Vec<usize>| {
        let mean = |values: &[f64]| {
            members.iter().fold(0.0, |sum, &at| sum + values[at]) / members.len().max(1) as f64
        };
        let (distance, margin) = (mean(&assignment.distances), mean(&assignment.margins));
        let mut scores = if members.is_empty() { Vec::new() } else { score(&members) };
        scores.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let feature = |&(j, score): &(usize, f64)| Feature { name: names[j].clone(), score };
        let top = scores.iter().take(TOP_FEATURES).map(feature).collect();
        members.sort_by(|&a, &b| assignment.distances[a].total_cmp(&assignment.distances[b]));
        let typical = members.iter().copied().take(TYPICAL_MEMBERS).collect();
        Description { size: members.len(), distance, margin, top, typical }
    };
    clusters.into_iter().map(one).collect()
}
