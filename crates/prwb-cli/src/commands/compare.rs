//! `prwb compare`

use prwb::infer::{CompareOptions, Comparison, compare};
use prwb::{Dim, Measures, Observer};
use prwb_io::cohort::{self, change, population_name};
use prwb_io::{DataSet, OutputFolder, Result, invalid, report, summary};
use serde_json::json;

use crate::console;
use crate::design::DesignArgs;
use crate::input::InputArgs;
use crate::options::{self, Outcome, RunArgs, ScalingArgs};
use crate::tables::{self, BASIS_FILE};

/// More measures than this, with no labels, are taken for a mistake.
const MOST_UNLABELLED: usize = 7;
const COLUMNS_FILE: &str = "columns.csv";
const PERMUTATIONS_FILE: &str = "permutations.csv";
const POPULATIONS_FILE: &str = "populations.csv";
const SAMPLES_FILE: &str = "samples.csv";
const POINTS_FILE: &str = "points.csv";

/// Test whether groups of samples differ, and find the populations and columns in which they do
#[derive(clap::Args)]
#[command(after_help = "\
The groups come from --label or --label-file. Without either, each of up to 7 measures is its own
group.

Examples:
  prwb compare cells.csv --group sample --label status --standardize
  prwb compare cells.csv --group sample --label status --only treated,control
  prwb compare samples/ --label-file design.csv --label arm --block donor --out results
  prwb compare samples/ --label-file design.csv --outcome dose --covariate age")]
pub struct Args {
    /// The dimension of the subspace, or full for no projection [default: 2, or full up to 3
    /// columns]
    #[arg(long, value_name = "K", value_parser = options::dim)]
    dim: Option<Dim>,
    /// Columns of the label file whose effect is taken out, such as age or sex
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    covariate: Vec<String>,
    /// Write points.csv: each point's population, and how strongly its region belongs to one group
    #[arg(long, requires = "out")]
    point_scores: bool,
    /// The number of permutations; the least p-value is 1 / (N + 1) [default: 999]
    #[arg(long, value_name = "N")]
    permutations: Option<usize>,
    /// The seed of every random choice
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    design: DesignArgs,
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
        let (data, _, design) = self.design.read(&self.input, &self.covariate, observer)?;
        if data.labels.is_none() && data.names.len() > MOST_UNLABELLED {
            let advice = "give --label or --label-file to put the measures into groups";
            return Err(invalid(format!(
                "there are over {MOST_UNLABELLED} measures and no groups; {advice}"
            )));
        }
        let names = [
            BASIS_FILE,
            COLUMNS_FILE,
            PERMUTATIONS_FILE,
            POPULATIONS_FILE,
            SAMPLES_FILE,
            POINTS_FILE,
        ];
        let (mut files, measures) =
            (self.run.folder(&data.paths, &names)?, Measures::new(&data.measures)?);
        let result = compare(&measures, &design, &options, observer)?;

        let mut summary = summary::comparison(&result, &data.sizes(), &data.columns);
        summary.notes.extend(console::notes(&data.notes));
        summary.notes.extend(self.scaling.hint(&data, observer)?);
        let mut panels = Vec::new();
        if let Some(files) = &mut files {
            write(files, &result, &data.columns)?;
            write_populations(files, &result, &data)?;
            if self.point_scores {
                write_points(files, &result, &data, observer)?;
            }
            panels = report::comparison((&result, &design), &measures, data.naming(), observer)?;
        }
        let view = cohort::comparison(&result, &data.columns).and(data.view());
        Ok(Outcome { summary, view, files, panels, warnings: Vec::new() })
    }
}

fn write(files: &mut OutputFolder, result: &Comparison, columns: &[String]) -> Result<()> {
    if let Some(basis) = result.separation.projection.basis() {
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
        result.separation.null_costs.iter().try_for_each(|&cost| table.number(cost)?.end_row())
    })
}

fn write_populations(files: &mut OutputFolder, result: &Comparison, data: &DataSet) -> Result<()> {
    files.csv(POPULATIONS_FILE, |table| {
        let shares = Vec::from_iter(result.groups.iter().map(|name| format!("share {name}")));
        table
            .texts(&["population", "name", "changed", "state_columns", "p_value", "share_p_value"])?
            .texts(&shares)?
            .end_row()?;
        result.populations.iter().zip(1..).try_for_each(|(found, number)| {
            let states =
                Vec::from_iter(found.states.iter().map(|state| &*data.columns[state.column]));
            table
                .number(f64::from(number))?
                .text(&population_name(&found.markers, &data.columns))?;
            table.text(change(found))?.text(&states.join(", "))?;
            table.numbers(&[found.p_value, found.share_p_value])?.numbers(&found.shares)?.end_row()
        })
    })?;
    files.csv(SAMPLES_FILE, |table| {
        let shares = Vec::from_iter((1..=result.populations.len()).map(|k| format!("share {k}")));
        let means = Vec::from_iter(data.columns.iter().map(|name| format!("mean {name}")));
        table.texts(&["name", "group"])?.texts(&shares)?.texts(&means)?.end_row()?;
        data.names.iter().zip(result.labels()).enumerate().try_for_each(|(l, (name, group))| {
            let shares = result.populations.iter().map(|found| found.sample_shares[l]);
            let row = Vec::from_iter(
                shares.chain(result.columns.iter().map(|column| column.sample_means[l])),
            );
            table.text(name)?.text(&group)?.numbers(&row)?.end_row()
        })
    })
}

/// Points count from 1. With two groups one score says all, and with more each group has its own.
fn write_points(
    files: &mut OutputFolder,
    result: &Comparison,
    data: &DataSet,
    observer: &dyn Observer,
) -> Result<()> {
    let groups = match result.groups.len() {
        2 => vec![result.scored_group()],
        count => (0..count).collect(),
    };
    let mark = |measure| {
        let scores = groups.iter().map(|&group| result.witness.scores(measure, group, observer));
        Ok((
            result.witness.populations(measure, observer)?,
            scores.collect::<prwb::Result<Vec<_>>>()?,
        ))
    };
    let marks: Vec<_> = data.measures.iter().map(mark).collect::<Result<_>>()?;
    files.csv(POINTS_FILE, |table| {
        let scores =
            Vec::from_iter(groups.iter().map(|&group| format!("score {}", result.groups[group])));
        table.texts(&["name", "point", "population"])?.texts(&scores)?.end_row()?;
        for (name, (populations, scores)) in data.names.iter().zip(&marks) {
            for (i, population) in populations.iter().enumerate() {
                table
                    .text(name)?
                    .numbers(&[i + 1, population.map_or(0, |k| k + 1)].map(|x| x as f64))?;
                table.numbers(&Vec::from_iter(scores.iter().map(|each| each[i])))?.end_row()?;
            }
        }
        Ok(())
    })
}
