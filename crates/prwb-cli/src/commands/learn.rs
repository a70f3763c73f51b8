//! `prwb learn`

use std::path::PathBuf;

use prwb::atlas::VectorOptions;
use prwb::infer::{Predictor, cross_validate};
use prwb::{Measures, Observer};
use prwb_io::saved::{Fitted, Preprocessing, Saved};
use prwb_io::{Result, cohort, invalid, report, summary, view};
use serde_json::json;

use super::cluster::MODEL_FILE;
use crate::console;
use crate::design::DesignArgs;
use crate::input::InputArgs;
use crate::options::{self, Outcome, RunArgs};
use crate::predictions::{PREDICTIONS_FILE, write_predictions};

const COLUMNS_FILE: &str = "columns.csv";

/// Learn to predict a sample's class or outcome, and say how well that works on unseen samples
#[derive(clap::Args)]
#[command(after_help = "\
The samples of one --block are always held out together. Columns need no scaling.

Examples:
  prwb learn samples/ --label-file design.csv --label response --block patient --out results
  prwb learn cells.csv --group sample --outcome dose --save dose.prwb
  prwb apply results/model.prwb new/")]
pub struct Args {
    /// Save the model to this file, for `prwb apply`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// The most cells into which the points are divided [default: 256]
    #[arg(long, value_name = "N", hide_short_help = true)]
    cells: Option<usize>,
    /// The seed of every random choice
    #[arg(long)]
    seed: Option<u64>,
    /// Changes nothing, since a predictor always gives each column a unit of its own
    #[arg(long, hide_short_help = true)]
    standardize: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    design: DesignArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<String> {
        self.run.run(|observer| self.learn(observer))
    }

    fn learn(&self, observer: &dyn Observer) -> Result<Outcome> {
        let options: VectorOptions =
            options::settle([json!({ "cells": self.cells, "seed": self.seed })])?;
        let (data, reading, design) = self.design.read(&self.input, &[], observer)?;
        if data.labels.is_none() {
            return Err(invalid(
                "there is nothing to predict; give --label, --label-file or --outcome",
            ));
        }
        let mut files =
            self.run.folder(&data.paths, &[PREDICTIONS_FILE, COLUMNS_FILE, MODEL_FILE])?;
        self.save.iter().try_for_each(|path| Saved::destination(path, &data.paths).map(drop))?;
        let measures = Measures::new(&data.measures)?;
        let found = cross_validate(&measures, &design, &options, observer)?;
        let model = Predictor::fit(&measures, &design, &options, observer)?;

        let mut summary = summary::learning(&model, &found, &data.sizes(), &data.columns);
        summary.notes.extend(console::notes(&data.notes));
        let view = cohort::validation(&found)
            .and(cohort::predictor(&model, &data.columns))
            .and(cohort::predictions(&model.classes, &found.predictions))
            .and(data.view())
            .and(view! { ; labels: data.labels });
        let mut panels = Vec::new();
        if let Some(files) = &mut files {
            write_predictions(files, &model.classes, &found.predictions, &data)?;
            files.csv(COLUMNS_FILE, |table| {
                table.texts(&["column", "importance"])?.end_row()?;
                let mut each = data.columns.iter().zip(&model.drivers.columns);
                each.try_for_each(|(name, &importance)| {
                    table.text(name)?.number(importance)?.end_row()
                })
            })?;
            panels =
                report::learning((&model, &found), &design, &measures, data.naming(), observer)?;
        }
        let saved = Saved {
            preprocessing: Preprocessing::of(&data, &reading),
            model: Fitted::Predictor(model),
        };
        if let Some(files) = &mut files {
            files.file(MODEL_FILE, |file| saved.write(file))?;
        }
        self.save.iter().try_for_each(|path| saved.save(path, &data.paths))?;
        Ok(Outcome { summary, view, files, panels, warnings: Vec::new() })
    }
}
