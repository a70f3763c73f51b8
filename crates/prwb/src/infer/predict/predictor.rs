//! A fitted predictor, which can be saved and applied to new samples.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::drivers::Drivers;
use super::folds::{Fold, folds, inseparable};
use super::linear::Linear;
use crate::atlas::{Atlas, VectorOptions};
use crate::error::ensure;
use crate::exec::with_threads;
use crate::infer::design::{Design, Variable};
use crate::{Matrix, Measures, Observer, Result};

/// With fewer samples, a saved model's means and deviations would give each one away.
const FEWEST_SAMPLES: usize = 4;
const MOST_CLASSES: usize = 100;

/// Predicts a class or an amount from a cloud. It holds no point, and no sample's vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predictor {
    /// What clouds are described against.
    pub atlas: Atlas,
    /// The classes, sorted. There are none for an outcome.
    pub classes: Vec<String>,
    /// What the predictions rest on.
    pub drivers: Drivers,
    rule: Rule,
}

/// The way from vectors to predictions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Rule {
    linear: Linear,
    calibration: Calibration,
}

impl Predictor {
    /// Fits the design's target. Its blocks stay whole while the predictions are calibrated.
    pub fn fit(
        samples: &Measures<'_>,
        design: &Design,
        options: &VectorOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (classes, targets) = targets(design, samples.len())?;
        with_threads(options.threads, || {
            let atlas = Atlas::fit(samples, options, observer)?;
            let vectors = atlas.vectors(samples, None, observer)?;
            let rule = Rule::fit(
                (&vectors, &atlas.spans()),
                &targets,
                &folds(design, options.seed),
                observer,
            )?;
            Ok(Self { drivers: Drivers::of(&atlas, &rule.linear, &vectors), atlas, classes, rule })
        })
    }

    /// A row per sample: the probability of each class, or the one predicted amount.
    pub fn predict(
        &self,
        samples: &Measures<'_>,
        threads: Option<usize>,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        Ok(self.rule.apply(&self.atlas.vectors(samples, threads, observer)?))
    }

    /// Refuses a predictor whose parts do not fit together, as those of a damaged file may not.
    pub fn check(&self) -> Result<()> {
        self.atlas.check()?;
        let outputs = self.classes.len().max(1);
        ensure!(
            self.classes.len() != 1
                && self.rule.linear.has_shape(outputs, self.atlas.width())
                && self.rule.calibration.offsets.len() == outputs
                && self.drivers.fit_within(&self.atlas, outputs.max(2)),
            "its weights do not fit its atlas"
        );
        Ok(())
    }
}

/// The sorted classes, and a row per sample: an indicator for each class, or its one amount.
pub(super) fn targets(design: &Design, count: usize) -> Result<(Vec<String>, Matrix)> {
    ensure!(
        count >= FEWEST_SAMPLES,
        "a predictor needs {FEWEST_SAMPLES} samples, but has {count} sample(s)"
    );
    design.check(count)?;
    ensure!(design.covariates.is_empty(), "a predictor takes no covariates");
    ensure!(
        inseparable(design, count).len() > 1,
        "every sample is in one block, so none can be held out"
    );
    match &design.target {
        Variable::Numbers(values) => Ok((Vec::new(), Matrix::new(count, 1, values.clone())?)),
        Variable::Classes(names) => {
            let mut classes = design.target.groups().0;
            let found = classes.len();
            ensure!(
                found <= MOST_CLASSES,
                "there are {found} classes, and the limit is {MOST_CLASSES}; is it a numeric outcome?"
            );
            classes.sort();
            let indicators =
                Matrix::from_fn(count, found, |l, c| f64::from(names[l] == classes[c]));
            Ok((classes, indicators))
        }
    }
}

impl Rule {
    /// `folds` divide the rows of `vectors` and `targets`. Only the features in `spans` are used.
    pub fn fit(
        (vectors, spans): (&Matrix, &[Range<usize>]),
        targets: &Matrix,
        folds: &[Fold],
        observer: &dyn Observer,
    ) -> Result<Self> {
        let tried = |Fold { fitted, held_out }: &Fold| {
            observer.check()?;
            let linear =
                Linear::fit(&vectors.select_rows(fitted), &targets.select_rows(fitted), spans);
            Ok(linear.outputs(&vectors.select_rows(held_out)))
        };
        let (outputs, linear) = rayon::join(
            || folds.par_iter().map(tried).collect::<Result<Vec<Matrix>>>(),
            || Linear::fit(vectors, targets, spans),
        );
        let order = Vec::from_iter(folds.iter().flat_map(|fold| fold.held_out.iter().copied()));
        let repeats = order.len() as f64 / targets.rows() as f64;
        let outputs = Matrix::stack(targets.cols(), &outputs?);
        Ok(Self {
            linear,
            calibration: Calibration::fit(&outputs, &targets.select_rows(&order), repeats),
        })
    }

    pub fn apply(&self, vectors: &Matrix) -> Matrix {
        self.calibration.apply(self.linear.outputs(vectors))
    }
}
