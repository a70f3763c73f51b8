//! The statistics of the vectors under every arrangement of the labels.
//!
//! The vectors never see the labels, so a batch of arrangements is one matrix product. A feature's
//! statistic is r², the share of its variance between samples that the labels explain.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::arrangements::{Arrangements, orthonormalize};
use crate::atlas::{Atlas, Background, FeatureKind, Standard};
use crate::numeric::{axpy, dot};
use crate::{Matrix, Observer, Progress, Result};

/// See [`Standard::of`].
const FLOOR: f64 = 0.3;
/// This many shared patterns are damped, against noise of this variance.
const PATTERNS: usize = 48;
const NOISE: f64 = 0.5;
/// The weight of the evidence from all the features of a kind, where that from its clearest has one.
const BROAD_WEIGHT: f64 = 2.0;
/// Evidence grows by e to this power for each standard deviation above the permutations.
const SHARPNESS: f64 = 1.5;
/// Statistics this close differ only by rounding.
const TIE: f64 = 1e-9;
/// About this many contrasts meet the features at a time.
const BATCH: usize = 32;

/// The features of one kind. Each matrix has a row per feature and a column per sample.
struct Block {
    kind: FeatureKind,
    span: Range<usize>,
    /// Without the blocks and covariates, and of length at most one.
    plain: Matrix,
    /// The same with the background damped.
    damped: Matrix,
    background: Background,
}

/// The vectors, made ready to meet contrasts.
pub(super) struct Features {
    blocks: Vec<Block>,
    /// The length by which each feature was divided.
    pub lengths: Vec<f64>,
}

/// What one arrangement gives for one kind of feature.
#[derive(Clone, Copy, Default)]
struct Summary {
    greatest: f64,
    mean: f64,
    damped_greatest: f64,
}

/// The statistics of all the arrangements. The first is the true one.
pub(super) struct Trials {
    kinds: Vec<FeatureKind>,
    summaries: Vec<Vec<Summary>>,
    /// The logarithm of each arrangement's summed evidence.
    totals: Vec<f64>,
    /// The logarithm of the true arrangement's evidence from each kind.
    observed: Vec<f64>,
}

impl Features {
    pub fn new(atlas: &Atlas, vectors: &Matrix, arrangements: &Arrangements) -> Self {
        let mut adjusted = vectors.transpose();
        arrangements.adjust(&mut adjusted);
        let (adjusted, root) = (adjusted.transpose(), (vectors.rows() as f64).sqrt());
        let standard = Standard::of(&adjusted, &atlas.spans(), FLOOR);
        let mut scores = standard.by_feature(&adjusted);
        scores.scale(root.recip());
        let block = |kind: FeatureKind| {
            let span = Some(atlas.span(kind)).filter(|span| !span.is_empty())?;
            let plain = scores.select_rows(&Vec::from_iter(span.clone()));
            let background = Background::of(&plain, PATTERNS);
            let mut damped = background.damped(&plain, NOISE);
            let (before, after) = (plain.squared_norms(), damped.squared_norms());
            damped.scale_rows(|f| if after[f] > 0.0 { (before[f] / after[f]).sqrt() } else { 0.0 });
            Some(Block { kind, span, plain, damped, background })
        };
        Self {
            blocks: FeatureKind::ALL.into_par_iter().filter_map(block).collect(),
            lengths: standard.deviations.iter().map(|deviation| deviation * root).collect(),
        }
    }

    /// A feature's value in each sample, as the contrasts meet it.
    pub fn values(&self, feature: usize) -> &[f64] {
        let block = self.blocks.iter().find(|block| block.span.contains(&feature));
        let block = block.expect("the blocks cover the vector");
        block.plain.row(feature - block.span.start)
    }

    /// The correlation of each feature with each of one arrangement's `contrasts`, as it is and
    /// with the background damped. Both have a row per feature.
    pub fn correlations(&self, contrasts: &Matrix) -> [Matrix; 2] {
        let each = self.blocks.iter().map(|block| block.correlations(contrasts, contrasts.rows()));
        let each = Vec::from_iter(each.map(|pair| pair.map(|matrix| matrix.transpose())));
        [0, 1].map(|side| Matrix::stack(contrasts.rows(), each.iter().map(|pair| &pair[side])))
    }

    pub fn trials(&self, arrangements: &Arrangements, observer: &dyn Observer) -> Result<Trials> {
        let (count, width) = (arrangements.count(), arrangements.width());
        let (size, finished) = (BATCH.div_ceil(width), AtomicUsize::new(0));
        let batch = |start: usize| {
            let each =
                Vec::from_iter((start..count.min(start + size)).map(|i| arrangements.contrasts(i)));
            let contrasts = Matrix::stack(each[0].cols(), &each);
            let mut summaries = vec![Vec::new(); each.len()];
            for block in &self.blocks {
                observer.check()?;
                let found = block.summaries(&contrasts, width);
                summaries.iter_mut().zip(found).for_each(|(all, one)| all.push(one));
            }
            let done = finished.fetch_add(each.len(), Ordering::Relaxed) + each.len();
            observer.report(Progress {
                stage: "permuting",
                done,
                total: Some(count),
                residual: None,
            });
            Ok(summaries)
        };
        let batches: Result<Vec<_>> = (0..count).into_par_iter().step_by(size).map(batch).collect();
        Ok(Trials::new(self.blocks.iter().map(|block| block.kind).collect(), batches?.concat()))
    }
}

impl Block {
    /// `contrasts` has `width` rows for each arrangement, and so has each result.
    fn correlations(&self, contrasts: &Matrix, width: usize) -> [Matrix; 2] {
        let mut damped = self.background.damped(contrasts, NOISE);
        orthonormalize(&mut damped, width);
        [contrasts.times_t(&self.plain), damped.times_t(&self.damped)]
    }

    fn summaries(&self, contrasts: &Matrix, width: usize) -> Vec<Summary> {
        let length = self.span.len();
        let reduce = |correlations: &[f64]| {
            let mut squares = vec![0.0; length];
            for row in correlations.chunks(length) {
                squares.iter_mut().zip(row).for_each(|(square, r)| *square += r * r);
            }
            let greatest = squares.into_iter().fold(0.0, f64::max);
            (greatest, dot(correlations, correlations) / length as f64)
        };
        let [plain, damped] = self.correlations(contrasts, width);
        let summary = |(plain, damped)| {
            let [(greatest, mean), (damped_greatest, _)] = [plain, damped].map(reduce);
            Summary { greatest, mean, damped_greatest }
        };
        plain
            .data()
            .chunks(width * length)
            .zip(damped.data().chunks(width * length))
            .map(summary)
            .collect()
    }
}

impl Trials {
    /// Each statistic is set against its own values under all the arrangements, the true one among
    /// them. So the total is one function of the labels, and its p-value is exact.
    fn new(kinds: Vec<FeatureKind>, summaries: Vec<Vec<Summary>>) -> Self {
        let evidence = |weight: f64, statistic: &dyn Fn(&[Summary]) -> f64| {
            log_evidence(summaries.iter().map(|each| statistic(each)).collect(), weight)
        };
        let (mut totals, mut observed) = (vec![f64::NEG_INFINITY; summaries.len()], Vec::new());
        for b in 0..kinds.len() {
            let clearest = evidence(1.0, &|each| log_likelihood(each[b].damped_greatest));
            let all = evidence(BROAD_WEIGHT, &|each| each[b].mean);
            let own = Vec::from_iter(clearest.iter().zip(all).map(|(&a, b)| log_add(a, b)));
            totals.iter_mut().zip(&own).for_each(|(total, &own)| *total = log_add(*total, own));
            observed.push(own[0]);
        }
        Self { kinds, summaries, totals, observed }
    }

    pub fn p_value(&self) -> f64 {
        share_reaching(self.totals.iter().copied(), self.totals[0] - 100.0 * TIE)
    }

    /// The kind whose evidence is strongest.
    pub fn strongest(&self) -> FeatureKind {
        let best =
            (0..self.kinds.len()).max_by(|&a, &b| self.observed[a].total_cmp(&self.observed[b]));
        self.kinds[best.expect("there are means")]
    }

    /// Turns an r² into a p-value that allows for testing every feature of these `kinds`, by
    /// Westfall and Young's method. It is never below that of the whole test.
    pub fn adjustment(&self, kinds: [FeatureKind; 2]) -> impl Fn(f64) -> f64 {
        let greatest = |each: &Vec<Summary>| {
            let own = each.iter().zip(&self.kinds).filter(|(_, kind)| kinds.contains(kind));
            own.map(|(summary, _)| summary.greatest).fold(0.0, f64::max)
        };
        let (mut rising, least) =
            (Vec::from_iter(self.summaries.iter().map(greatest)), self.p_value());
        rising.sort_by(f64::total_cmp);
        move |square| {
            let reaching = rising.len() - rising.partition_point(|&value| value < square - TIE);
            least.max(reaching as f64 / rising.len() as f64)
        }
    }
}

/// Twice the log likelihood ratio of an r², per degree of freedom. It stays finite at one.
pub(super) fn log_likelihood(square: f64) -> f64 {
    -(-0.999 * square).ln_1p()
}

fn log_evidence(mut values: Vec<f64>, weight: f64) -> Vec<f64> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    values.iter_mut().for_each(|value| *value -= mean);
    let (deviation, mut logs) =
        ((dot(&values, &values) / count).sqrt(), vec![weight.ln(); values.len()]);
    if deviation > 100.0 * TIE {
        axpy(&mut logs, SHARPNESS / deviation, &values);
    }
    logs
}

fn log_add(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

pub(super) fn share_reaching(values: impl ExactSizeIterator<Item = f64>, level: f64) -> f64 {
    let count = values.len();
    values.filter(|&value| value >= level).count() as f64 / count as f64
}
