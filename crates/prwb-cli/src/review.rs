//! The options and files by which commands set a result against chance, and use a reference.

use clap::Args;
use prwb::Observer;
use prwb::infer::{Curves, Diagnostics, Reference, Score};
use prwb::{Distribution, Matrix};
use prwb_io::{DataSet, OutputFolder, Result, report};
use prwb_io::{View, view};

use crate::options::Outcome;

pub const SCORES_FILE: &str = "scores.csv";
pub const SHARES_FILE: &str = "shares.csv";
pub const CHANCE_FILE: &str = "chance.csv";
pub const ALIGNED_FILE: &str = "aligned.csv";
pub const DISTRIBUTION_FILE: &str = "distribution.csv";
const LEVELS: [f64; 7] = [0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975];
pub const SAMPLE_FILE: &str = "sample.csv";
/// The file of shares lists this many points.
const MOST_SHARES: usize = 10_000;

#[derive(Args)]
#[command(next_help_heading = "Barycenter as a reference")]
pub struct ReferenceArgs {
    /// Write aligned.csv: every point, moved onto the barycenter inside the subspace only
    #[arg(long, requires = "out")]
    align: bool,
    /// Write sample.csv: this many new points, drawn from the barycenter
    #[arg(long, value_name = "N", requires = "out")]
    sample: Option<usize>,
}

impl ReferenceArgs {
    pub fn is_used(&self) -> bool {
        self.align || self.sample.is_some()
    }

    pub fn write(
        &self,
        files: &mut OutputFolder,
        reference: &Reference,
        data: &DataSet,
        seed: u64,
        observer: &dyn Observer,
    ) -> Result<()> {
        if let Some(count) = self.sample {
            let points = reference.distribution.sample(count, seed)?;
            files.csv(SAMPLE_FILE, |table| {
                table.texts(&data.columns)?.end_row()?;
                points.iter_rows().try_for_each(|point| table.numbers(point)?.end_row())
            })?;
        }
        if !self.align {
            return Ok(());
        }
        let aligned = reference.align(&data.measures, observer)?;
        let [name, mass] = ["name", "mass"].map(|heading| {
            let mut heading = String::from(heading);
            while data.columns.contains(&heading) {
                heading.push('_');
            }
            heading
        });
        let weighted = data.measures.iter().any(|measure| !measure.is_uniform());
        files.csv(ALIGNED_FILE, |table| {
            table
                .text(&name)?
                .texts(&data.columns)?
                .texts(weighted.then_some(&mass).as_slice())?
                .end_row()?;
            for ((name, points), measure) in data.names.iter().zip(&aligned).zip(&data.measures) {
                for (point, &mass) in points.iter_rows().zip(&*measure.mass()) {
                    table
                        .text(name)?
                        .numbers(point)?
                        .numbers(weighted.then_some(mass).as_slice())?
                        .end_row()?;
                }
            }
            Ok(())
        })
    }
}

impl Outcome {
    /// Adds fields to the JSON.
    pub fn show(&mut self, fields: View) {
        self.view = std::mem::take(&mut self.view).and(fields);
    }

    /// Adds the review of a result that has this `cost`.
    pub fn add_review(&mut self, review: &Diagnostics, cost: f64, data: &DataSet) -> Result<()> {
        self.summary.review(review, cost, &data.names);
        self.show(view::diagnostics(review));
        let Some(files) = &mut self.files else { return Ok(()) };
        report::add_review(&mut self.panels, (review, cost), data.naming(), &data.sizes());
        review.scores.iter().try_for_each(|scores| write_scores(files, scores, data))?;
        files.csv(SHARES_FILE, |table| {
            table.texts(&["name", "point", "share"])?.end_row()?;
            review.shares.heaviest(MOST_SHARES).iter().try_for_each(|point| {
                table.text(&data.names[point.cloud])?;
                table.numbers(&[point.point as f64 + 1.0, point.share])?.end_row()
            })
        })
    }

    pub fn add_curves(&mut self, curves: &Curves) -> Result<()> {
        self.summary.curves(curves);
        self.show(view! { ; by_dim: view::curves(curves) });
        let Some(files) = &mut self.files else { return Ok(()) };
        report::add_curves(&mut self.panels, curves);
        let Curves { dims, costs, null_costs, held_out_costs, held_out_null_costs, .. } = curves;
        files.csv(CHANCE_FILE, |table| {
            table
                .texts(&["dim", "cost", "null_cost", "held_out_cost", "held_out_null_cost"])?
                .end_row()?;
            dims.iter().enumerate().try_for_each(|(at, &dim)| {
                let row =
                    [costs, null_costs, held_out_costs, held_out_null_costs].map(|curve| curve[at]);
                table.number(dim as f64)?.numbers(&row)?.end_row()
            })
        })
    }
}

pub fn write_scores(files: &mut OutputFolder, scores: &[Score], data: &DataSet) -> Result<()> {
    files.csv(SCORES_FILE, |table| {
        table.texts(&["name", "points", "score", "cost", "null_cost"])?;
        table.texts(&[
            "full_score",
            "full_cost",
            "full_null_cost",
            "outside_score",
            "outside_column",
            "p_value",
            "cause",
        ])?;
        table.texts(data.labels.as_ref().map(|_| "label").as_slice())?.end_row()?;
        for (l, Score { inside, outside, full, column, p_value, cause, .. }) in
            scores.iter().enumerate()
        {
            table.text(&data.names[l])?.number(data.measures[l].len() as f64)?;
            for part in [inside, full] {
                table.numbers(&[part.score, part.cost, part.null_cost])?;
            }
            table.number(outside.score)?.text(column.map_or("", |j| &data.columns[j]))?;
            table.number(*p_value)?.text(&data.columns[*cause])?;
            table.texts(data.labels.as_ref().map(|labels| &labels[l]).as_slice())?.end_row()?;
        }
        Ok(())
    })
}

/// Each column's mean, standard deviation and quantiles.
pub fn write_distribution(
    files: &mut OutputFolder,
    found: &Distribution,
    columns: &[String],
) -> Result<()> {
    let moments = Matrix::from_rows(columns.len(), [found.mean(), &found.deviations()]);
    let table = Matrix::stack(columns.len(), [&moments, &found.quantiles(&LEVELS)?]).transpose();
    let levels = LEVELS.iter().map(|level| format!("q{}", 100.0 * level));
    let headings = Vec::from_iter(["mean".into(), "sd".into()].into_iter().chain(levels));
    files.matrix(DISTRIBUTION_FILE, "column", columns, &headings, &table)
}
