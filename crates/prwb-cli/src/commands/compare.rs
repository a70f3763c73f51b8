//! `prwb compare`

use prwb::infer::{CompareOptions, Comparison, compare};
use prwb::{Dim, Measures, Observer};
use prwb_io::view;
use prwb_io::wording::{listed, shown};
use prwb_io::{DataSet, OutputFolder, Result, invalid, report, summary};
use serde_json::json;

use crate::console;
use crate::input::InputArgs;
use crate::options::{self, Outcome, RunArgs, ScalingArgs};
use crate::tables::{self, BASIS_FILE};

/// More measures than this, with no labels, are taken for a mistake.
const MOST_UNLABELLED: usize = 7;
const COLUMNS_FILE: &str = "columns.csv";
const PERMUTATIONS_FILE: &str = "permutations.csv";

/// Test whether groups of samples differ, and find the columns in which they do
#[derive(clap::Args)]
#[command(after_help = "\
The groups come from --label or --label-file. Without either, each of up to 7 measures is its own
group.

Examples:
  prwb compare cells.csv --group sample --label status --standardize
  prwb compare cells.csv --group sample --label status --only treated,control
  prwb compare samples/ --label-file labels.csv --permutations 999 --out results")]
pub struct Args {
    /// The dimension of the subspace, or full for no projection [default: 2]
    #[arg(long, value_name = "K", value_parser = options::dim)]
    dim: Option<Dim>,
    /// The groups to compare [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    only: Vec<String>,
    /// The number of permutations; the least p-value is 1 / (N + 1) [default: 199]
    #[arg(long, value_name = "N")]
    permutations: Option<usize>,
    /// The seed of every random choice
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    scaling: ScalingArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<String> {
        self.run.run(|observer| self.test(observer))
    }

    fn test(&self, observer: &dyn Observer) -> Result<Outcome> {
        let own = json!({ "dim": self.dim, "permutations": self.permutations, "seed": self.seed });
        let options: CompareOptions = options::settle([json!(self.scaling), own])?;
        let mut data = self.input.read(observer)?;
        let labels = self.choose(&mut data)?;
        let mut files =
            self.run.folder(&data.paths, &[BASIS_FILE, COLUMNS_FILE, PERMUTATIONS_FILE])?;
        let result = compare(&data.measures, &labels, &options, observer)?;

        let mut summary = summary::comparison(&result, &data.sizes(), &data.columns);
        summary.notes.extend(console::notes(&data.notes));
        summary.notes.extend(self.scaling.hint(&data, observer)?);
        let mut panels = Vec::new();
        if let Some(files) = &mut files {
            write(files, &result, &data.columns)?;
            let naming = report::Naming { classes: Some(&labels), ..data.naming() };
            panels =
                report::comparison(&result, &Measures::new(&data.measures)?, naming, observer)?;
        }
        let view = view::comparison(&result, &data.columns)
            .and(data.view())
            .and(view! { ; labels: labels });
        Ok(Outcome { summary, view, files, panels, warnings: Vec::new() })
    }

    /// Keeps the measures of the groups that `--only` names, and returns their labels.
    fn choose(&self, data: &mut DataSet) -> Result<Vec<String>> {
        let labels = data.labels.clone().unwrap_or_else(|| data.names.clone());
        if let Some(unknown) = self.only.iter().find(|name| !labels.contains(name)) {
            let known = Vec::from_iter(std::collections::BTreeSet::from_iter(&labels));
            let (unknown, known) = (shown(unknown), listed(&known));
            return Err(invalid(format!("--only: \"{unknown}\" is not among {known}")));
        }
        let kept: Vec<bool> =
            labels.iter().map(|label| self.only.is_empty() || self.only.contains(label)).collect();
        if data.labels.is_none() && kept.iter().filter(|&&kept| kept).count() > MOST_UNLABELLED {
            let advice = "give --label or --label-file to put the measures into groups";
            return Err(invalid(format!(
                "there are over {MOST_UNLABELLED} measures and no groups; {advice}"
            )));
        }
        data.measures = those(std::mem::take(&mut data.measures), &kept);
        data.names = those(std::mem::take(&mut data.names), &kept);
        data.labels = data.labels.take().map(|labels| those(labels, &kept));
        Ok(those(labels, &kept))
    }
}

fn those<T>(items: Vec<T>, kept: &[bool]) -> Vec<T> {
    items.into_iter().zip(kept).filter_map(|(item, &kept)| kept.then_some(item)).collect()
}

fn write(files: &mut OutputFolder, result: &Comparison, columns: &[String]) -> Result<()> {
    if let Some(basis) = &result.projection.basis {
        tables::write_basis(files, basis, columns)?;
    }
    files.csv(COLUMNS_FILE, |table| {
        let means: Vec<String> = result.groups.iter().map(|name| format!("mean {name}")).collect();
        table.texts(&["column", "p_value", "ratio"])?.texts(&means)?.end_row()?;
        columns.iter().zip(&result.columns).try_for_each(|(name, column)| {
            table.text(name)?.numbers(&[column.p_value, column.ratio])?;
            table.numbers(&column.means)?.end_row()
        })
    })?;
    files.csv(PERMUTATIONS_FILE, |table| {
        table.text("cost")?.end_row()?;
        result.null_costs.iter().try_for_each(|&cost| table.number(cost)?.end_row())
    })
}
