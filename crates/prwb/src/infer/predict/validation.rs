//! Cross-validation, with the atlas and all else fitted inside each fold.

use rand::Rng as _;
use rayon::prelude::*;

use super::folds::{Fold, folds, inseparable};
use super::metrics::{Estimate, Metric, Predicted};
use super::predictor::{Rule, targets};
use crate::atlas::Pieces;
use crate::atlas::{Atlas, FeatureKind, VectorOptions};
use crate::data::reduce::group_means;
use crate::error::ensure;
use crate::exec::with_threads;
use crate::infer::design::Design;
use crate::numeric::rng;
use crate::{Matrix, Measures, Observer, Progress, Result};

const RESAMPLES: u64 = 1000;

/// How well a [`super::Predictor`] does on samples that it has not seen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// The scale of the scores. Their intervals come from resampling the blocks.
    pub metric: Metric,
    /// The predictor's score.
    pub score: Estimate,
    /// That of the same model on the columns' means alone.
    pub means_score: Estimate,
    /// The first less the second.
    pub gain: Estimate,
    /// The number of folds in a split.
    pub folds: usize,
    /// The number of splits.
    pub splits: usize,
    /// Each sample's prediction while it was held out, averaged over the splits.
    pub predictions: Matrix,
}

/// Holds out each block in turn, or each sample if there are no blocks, in up to five folds.
pub fn cross_validate(
    samples: &Measures<'_>,
    design: &Design,
    options: &VectorOptions,
    observer: &dyn Observer,
) -> Result<Validation> {
    let (count, (classes, targets)) = (samples.len(), targets(design, samples.len())?);
    let (blocks, all) = (inseparable(design, count), folds(design, options.seed));
    ensure!(blocks.len() > 2, "cross-validation needs 3 blocks, but there are {}", blocks.len());
    for (c, class) in classes.iter().enumerate() {
        let homes = blocks.iter().filter(|block| block.iter().any(|&l| targets[(l, c)] > 0.0));
        let home = if design.blocks.is_some() { "block" } else { "sample" };
        ensure!(
            homes.count() > 1,
            "class {class:?} is in only one {home}, so it cannot be both learnt and tested"
        );
    }
    with_threads(options.threads, || {
        let whole = Pieces::whole(samples, options.seed, observer)?;
        let (mut full, mut means) = (Vec::new(), Vec::new());
        for (done, Fold { fitted, held_out }) in all.iter().enumerate() {
            observer.report(Progress {
                stage: "folds",
                done,
                total: Some(all.len()),
                residual: None,
            });
            let seen = whole.only(|l| fitted.binary_search(&l).is_ok());
            let atlas = Atlas::of_pieces(samples, &seen, options, observer)?;
            let vectors = atlas.vectors_of(samples, &whole, observer)?;
            let (inner, known) =
                (folds(&design.select(fitted), options.seed), targets.select_rows(fitted));
            let predict = |vectors: &Matrix, spans: &[_]| {
                let rule =
                    Rule::fit((&vectors.select_rows(fitted), spans), &known, &inner, observer);
                rule.map(|rule| Predicted {
                    samples: held_out,
                    values: rule.apply(&vectors.select_rows(held_out)),
                })
            };
            full.push(predict(&vectors, &atlas.spans())?);
            means.push(predict(
                &vectors.leading_columns(samples.dim()),
                &[atlas.span(FeatureKind::Mean)],
            )?);
        }

        let metric = if classes.is_empty() { Metric::R2 } else { Metric::Auc };
        let scores =
            |weights: &[f64]| [&full, &means].map(|folds| metric.score(folds, &targets, weights));
        let own = scores(&vec![1.0; count]);
        ensure!(
            own[0].is_finite(),
            "no fold holds two classes, so there is no score; more blocks are needed"
        );
        let resample = |index| {
            observer.check().map(|()| scores(&resampled(&blocks, count, options.seed, index)))
        };
        let resampled: Vec<[f64; 2]> =
            (0..RESAMPLES).into_par_iter().map(resample).collect::<Result<_>>()?;
        let estimate = |of: fn(&[f64; 2]) -> f64| Estimate::new(of(&own), resampled.iter().map(of));

        let order = Vec::from_iter(all.iter().flat_map(|fold| fold.held_out.iter().copied()));
        let values = Matrix::stack(targets.cols(), full.iter().map(|fold| &fold.values));
        let splits = order.len() / count;
        Ok(Validation {
            metric,
            score: estimate(|scores| scores[0]),
            means_score: estimate(|scores| scores[1]),
            gain: estimate(|scores| scores[0] - scores[1]),
            folds: all.len() / splits,
            splits,
            predictions: group_means(&values, &vec![1.0; order.len()], &order, count).points,
        })
    })
}

/// How often each of `count` samples is drawn, when blocks are drawn with replacement.
fn resampled(blocks: &[Vec<usize>], count: usize, seed: u64, index: u64) -> Vec<f64> {
    let (mut weights, rng) = (vec![0.0; count], &mut rng(seed, index));
    for _ in blocks {
        blocks[rng.random_range(0..blocks.len())].iter().for_each(|&l| weights[l] += 1.0);
    }
    weights
}
