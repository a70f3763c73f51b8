//! The options that several commands share. Their defaults and their checks live in the core.

use std::path::PathBuf;

use clap::Args;
use prwb::data::moments::Spread;
use prwb::{Dim, Measures, Observer, Options};
use prwb_io::output::SUMMARY_FILE;
use prwb_io::report::{self, Panel};
use prwb_io::{DataSet, OutputFolder, Result, Summary, invalid, summary};
use prwb_io::{View, view};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::console::Bar;
use crate::{page, tables};

/// Parses `--dim`.
pub fn dim(text: &str) -> std::result::Result<Dim, String> {
    match text {
        "auto" => Ok(Dim::Auto),
        "full" => Ok(Dim::Full),
        _ => text.parse().map(Dim::Exactly).map_err(|_| "give a number, auto or full".into()),
    }
}

/// Parses several dimensions, as ranges and lists.
pub fn dim_list(text: &str) -> std::result::Result<Vec<usize>, &'static str> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let [first, last] = [first, last].map(|end| end.parse::<u16>().ok().map(usize::from));
        Some(first?..=last?).filter(|range| !range.is_empty())
    };
    let ranges = text.split(',').map(range).collect::<Option<Vec<_>>>();
    let ranges = ranges.ok_or("give a range such as 1-10 or a list such as 2,4,8")?;
    Ok(ranges.into_iter().flatten().collect())
}

/// An option of the core as the command line spells it.
pub fn flag(name: &str) -> String {
    format!("--{}", name.replace('_', "-"))
}

/// Parses a number. JSON, by which options reach the core, has no NaN or infinity.
pub fn finite(text: &str) -> std::result::Result<f64, String> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or("give a finite number".into())
}

/// The core's options, from JSON objects of their fields. What is null or absent keeps its default.
pub fn settle<T: DeserializeOwned>(parts: impl IntoIterator<Item = Value>) -> Result<T> {
    let mut given = Map::new();
    for part in parts {
        if let Value::Object(fields) = part {
            given.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
        }
    }
    serde_path_to_error::deserialize(Value::Object(given)).map_err(invalid)
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Solver")]
pub struct SolverArgs {
    /// The entropic regularisation, in the data's squared units; 0 is exact transport [default:
    /// chosen from the data]
    #[arg(long, value_parser = finite, allow_negative_numbers = true)]
    pub reg: Option<f64>,
    /// auto needs no tuning; rbcd and rga are the paper's, and take --step
    #[arg(long, value_parser = ["auto", "rbcd", "rga"], hide_short_help = true)]
    pub solver: Option<String>,
    /// The step size of rbcd and rga
    #[arg(long, value_parser = finite, allow_negative_numbers = true, hide_short_help = true)]
    pub step: Option<f64>,
    /// Stop when the residuals are below this
    #[arg(long, value_parser = finite, allow_negative_numbers = true)]
    pub tol: Option<f64>,
    /// Stop after this many iterations
    #[arg(long, value_name = "N")]
    pub max_iter: Option<usize>,
    /// The number of starts, of which the best is kept
    #[arg(long, value_name = "N")]
    pub n_init: Option<usize>,
    /// The seed of every random choice
    #[arg(long)]
    pub seed: Option<u64>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Scaling")]
pub struct ScalingArgs {
    /// Give each column a variance of 1
    #[arg(long)]
    pub standardize: bool,
    /// Make the covariance within the clouds the identity, so that noisy directions lose their pull
    #[arg(long)]
    pub whiten: bool,
}

impl ScalingArgs {
    /// Suggests `--standardize` if the data are not scaled and a few columns dwarf the rest.
    pub fn hint(&self, data: &DataSet, observer: &dyn Observer) -> Result<Option<String>> {
        if self.standardize || self.whiten {
            return Ok(None);
        }
        let weights = vec![1.0 / data.measures.len() as f64; data.measures.len()];
        let spread = Spread::of(&Measures::new(&data.measures)?, &weights, observer)?;
        Ok(summary::scale_hint(&spread.pooled, &data.columns, "--standardize"))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Solver")]
pub struct SweepArgs {
    /// Let each cloud leave out this share of its mass as junk, such as 0.02
    #[arg(long, value_name = "SHARE", value_parser = finite, allow_negative_numbers = true)]
    trim: Option<f64>,
    /// A basis to start from, such as an earlier basis.csv: a row for each column of the data
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    basis: Option<PathBuf>,
    /// Hold that basis
    #[arg(long, requires = "basis", hide_short_help = true)]
    fix_basis: bool,
    /// How sweeps are computed; the grid needs a --dim up to 3 [default: whichever is faster]
    #[arg(long, value_parser = ["dense", "grid"], hide_short_help = true)]
    kernel: Option<String>,
}

impl SweepArgs {
    /// `options` with these too. The basis's file joins the inputs of `data`.
    pub fn apply(&self, options: Options, data: &mut DataSet) -> Result<Options> {
        data.paths.extend(self.basis.clone());
        let basis = self.basis.as_ref().map(|path| tables::read_basis(path, &data.columns));
        let mut options = options.fix_basis(self.fix_basis).trim(self.trim.unwrap_or_default());
        (options.basis, options.kernel) =
            (basis.transpose()?, settle::<Options>([json!({ "kernel": self.kernel })])?.kernel);
        Ok(options)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct RunArgs {
    /// Write the result files into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// The number of threads, which does not change the result [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

/// What a command found.
pub struct Outcome {
    pub summary: Summary,
    /// The summary's notes are added to it.
    pub view: View,
    /// The staged result files, if `--out` was given.
    pub files: Option<OutputFolder>,
    /// What the report shows under the summary. With no panels there is no report.
    pub panels: Vec<Panel>,
    /// For standard error, such as that a solver did not converge.
    pub warnings: Vec<String>,
}

impl RunArgs {
    /// The folder of `--out`. Call it before solving, with the `files` that will be written, so
    /// that no work is lost to a folder that cannot take them.
    pub fn folder(&self, inputs: &[PathBuf], files: &[&str]) -> Result<Option<OutputFolder>> {
        let Some(path) = &self.out else { return Ok(None) };
        let folder = OutputFolder::create(path, inputs)?;
        for name in files.iter().chain(&[SUMMARY_FILE, report::FILE]) {
            folder.check(name)?;
        }
        folder.check(format!("{}/any.svg", report::FIGURES))?;
        Ok(Some(folder))
    }

    /// Runs `work` on the chosen threads under a progress bar. Then writes its files, with
    /// summary.json and the report, and returns the text to print.
    pub fn run(
        &self,
        work: impl FnOnce(&dyn Observer) -> Result<Outcome> + Send,
    ) -> Result<String> {
        let outcome = prwb::exec::threads::with_threads(self.threads, || work(&Bar::new()))?;
        let Outcome { mut summary, view, files, panels, warnings } = outcome;
        let mut json = json!(view.and(view! { ; notes: summary.notes }));
        if let Some(mut files) = files {
            if !panels.is_empty() {
                page::write(&mut files, &summary, &panels, &warnings)?;
            }
            let paths = files.commit_run(&mut json)?;
            let folder = self.out.clone().unwrap_or_default();
            let names = page::names(&folder, &paths);
            summary.notes.push(format!("Wrote {} to {}.", names.join(", "), folder.display()));
        }
        warnings.iter().for_each(|warning| crate::console::tell("warning", warning));
        Ok(if self.json { json.to_string() } else { summary.to_string() })
    }
}
