//! `prwb barycenter`

use std::path::PathBuf;

use prwb::infer::{Diagnostics, Norms, NullModel, Posed, Reference};
use prwb::{Barycenter, Dim, Inputs, Matrix, Measures, Observer, Options, Support};
use prwb_io::saved::{Fitted, Preprocessing, Saved};
use prwb_io::view;
use prwb_io::{DataSet, OutputFolder, Result, invalid, report, summary};
use serde_json::json;

use super::cluster::MODEL_FILE;
use crate::console;
use crate::input::InputArgs;
use crate::options::{self, Outcome, RunArgs, ScalingArgs, SolverArgs, SweepArgs};
use crate::review::{
    ALIGNED_FILE, CHANCE_FILE, DISTRIBUTION_FILE, ReferenceArgs, SAMPLE_FILE, SCORES_FILE,
    SHARES_FILE, write_distribution,
};
use crate::tables::{self, BASIS_FILE};

const BARYCENTER_FILE: &str = "barycenter.csv";
const BASES_FILE: &str = "bases.csv";
const COSTS_FILE: &str = "costs.csv";
const HISTORY_FILE: &str = "history.csv";
pub const FILES: [&str; 5] = [BARYCENTER_FILE, BASIS_FILE, BASES_FILE, COSTS_FILE, HISTORY_FILE];
const CHECK_FILES: &[&str] = &[
    DISTRIBUTION_FILE,
    tables::LEFT_OUT_FILE,
    SCORES_FILE,
    SHARES_FILE,
    CHANCE_FILE,
    MODEL_FILE,
    ALIGNED_FILE,
    SAMPLE_FILE,
];

/// clap would take a field that is spelt `Vec` for an option that repeats.
type Dims = Vec<usize>;

/// Average point clouds, and find the directions in which they differ most
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  prwb barycenter a.npy b.npy c.npy --dim 3 --out results
  prwb barycenter cells.csv --group sample --standardize
  prwb barycenter samples/ --compensate --arcsinh 150 --json
  prwb barycenter healthy/ --save healthy.prwb && prwb apply healthy.prwb new/
  prwb barycenter a.csv b.csv --dim full --weights 0.75,0.25 --support grid.csv")]
pub struct Args {
    /// The dimension of the subspace, or full for no projection [default: 2, or full up to 3
    /// columns]
    #[arg(long, value_name = "K", value_parser = options::dim)]
    dim: Option<Dim>,
    /// One subspace for all the measures, or one for each [default: shared]
    #[arg(long, value_parser = ["shared", "per-measure"])]
    subspace: Option<String>,
    /// A number of free atoms, or a file of fixed ones [default: free, counted from the data]
    #[arg(long, value_name = "N|FILE")]
    support: Option<PathBuf>,
    /// Let the atoms of the support file move
    #[arg(long, requires = "support", hide_short_help = true)]
    move_support: bool,
    /// The column of the support file that fixes the atoms' masses
    #[arg(long, value_name = "COLUMN", requires = "support", hide_short_help = true)]
    support_mass: Option<String>,
    /// A weight for each measure, in the order of the input [default: equal]
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_negative_numbers = true)]
    weights: Option<Vec<f64>>,
    /// Also compute a value that the objective of no basis exceeds on this support
    #[arg(long, hide_short_help = true)]
    upper_bound: bool,
    /// Skip the chance level, the held-out checks, the outlier scores and the points' shares
    #[arg(long)]
    no_chance: bool,
    /// Also give the cost at these dimensions, such as 1-6, beside chance and held-out points
    #[arg(long, value_name = "RANGE", value_parser = options::dim_list)]
    by_dim: Option<Dims>,
    /// Save the barycenter and its preprocessing for `prwb apply`. --out does so too
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    scaling: ScalingArgs,
    #[command(flatten)]
    solver: SolverArgs,
    #[command(flatten)]
    sweep: SweepArgs,
    #[command(flatten)]
    reference: ReferenceArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<String> {
        self.run.run(|observer| self.solve(observer))
    }

    fn solve(&self, observer: &dyn Observer) -> Result<Outcome> {
        let own = json!({ "dim": self.dim });
        let options: Options = options::settle([json!(self.solver), json!(self.scaling), own])?;
        let mut data = self.input.read(observer)?;
        let options = self.sweep.apply(options, &mut data)?;
        let (support, support_mass) = self.support(&mut data)?;
        for &dim in self.by_dim.iter().flatten() {
            Dim::Exactly(dim).resolve(data.columns.len()).map_err(|error| error.at("--by-dim"))?;
        }
        let files = self.run.folder(&data.paths, &[&FILES[..], CHECK_FILES].concat())?;
        self.save.iter().try_for_each(|path| Saved::destination(path, &data.paths).map(drop))?;

        let mut inputs = Inputs::new(support);
        (inputs.weights, inputs.support_mass) = (self.weights.as_deref(), support_mass.as_deref());
        if self.subspace.as_deref() == Some("per-measure") {
            inputs.subspace = prwb::Subspace::PerMeasure;
        }
        let result =
            prwb::barycenter_of(&Measures::new(&data.measures)?, &inputs, &options, observer)?;
        let mut outcome = outcome(&result, &data, files, observer)?;
        if self.upper_bound {
            let bound = result.upper_bound(&data.measures, observer)?;
            let [objective, most] = [result.objective, bound].map(prwb_io::wording::rounded);
            outcome.summary.fact("objective", format!("{objective}; no basis exceeds {most}"));
            outcome.show(view! { ; upper_bound: bound });
        }
        self.put_to_work(&result, &data, (&inputs, &options), &mut outcome, observer)?;
        if data.measures.len() == 1 {
            let note = "The input is one measure. --group names a column that splits a table.";
            outcome.summary.notes.push(note.into());
        }
        outcome.summary.notes.extend(self.scaling.hint(&data, observer)?);
        Ok(outcome)
    }

    /// Sets the result against chance, and writes what uses it as a reference.
    fn put_to_work(
        &self,
        result: &Barycenter,
        data: &DataSet,
        (inputs, options): (&Inputs<'_>, &Options),
        outcome: &mut Outcome,
        observer: &dyn Observer,
    ) -> Result<()> {
        let measures = &data.measures;
        if let Some(dims) = &self.by_dim {
            let study = NullModel { measures, problem: Posed::Barycenter(inputs), options };
            outcome.add_curves(&study.curves(dims, observer)?)?;
        }
        let is_saved = outcome.files.is_some() || self.save.is_some();
        if self.no_chance && !is_saved {
            return Ok(());
        }
        let all = &Measures::new(measures)?;
        let norms = Norms::of(result, all, observer)?;
        if !self.no_chance {
            let review =
                Diagnostics::of_barycenter((result, &norms), measures, inputs, options, observer)?;
            outcome.add_review(&review, result.cost, data)?;
        }
        if !is_saved {
            return Ok(());
        }
        let mut reference = Box::new(Reference::new(result, all, norms, observer)?);
        (reference.names, reference.labels) =
            (data.names.clone(), data.labels.clone().unwrap_or_default());
        outcome.show(view::distribution(&reference.distribution));
        if let Some(files) = &mut outcome.files {
            write_distribution(files, &reference.distribution, &data.columns)?;
            outcome.panels.push(report::distribution(&reference.distribution, &data.columns)?);
            self.reference.write(files, &reference, data, options.seed, observer)?;
        }
        let preprocessing = Preprocessing::of(data, &self.input.options());
        let saved = Saved { preprocessing, model: Fitted::Barycenter(reference) };
        if let Some(files) = &mut outcome.files {
            files.file(MODEL_FILE, |file| saved.write(file))?;
        }
        self.save.iter().try_for_each(|path| saved.save(path, &data.paths))
    }

    /// The support and its fixed masses. Its file joins the inputs of `data`.
    fn support(&self, data: &mut DataSet) -> Result<(Support<'static>, Option<Vec<f64>>)> {
        let Some(path) = &self.support else { return Ok((Support::Auto, None)) };
        if let Some(count) = path.to_str().and_then(|text| text.parse().ok()) {
            if self.support_mass.is_some() {
                return Err(invalid("--support-mass needs a file for --support"));
            }
            return Ok((Support::Free(count), None));
        }
        let points = tables::read_points(path, self.support_mass.clone(), data)?;
        data.paths.push(path.clone());
        let mass = self.support_mass.as_ref().map(|_| points.mass().into_owned());
        Ok((if self.move_support { Support::Start(points) } else { Support::Fixed(points) }, mass))
    }
}

/// Describes a barycenter of `data`, and stages [`FILES`].
pub fn outcome(
    result: &Barycenter,
    data: &DataSet,
    mut files: Option<OutputFolder>,
    observer: &dyn Observer,
) -> Result<Outcome> {
    let mut summary = summary::barycenter(result, &data.names, &data.sizes(), &data.columns);
    summary.notes.extend(console::notes(&data.notes));
    let mut panels = Vec::new();
    if let Some(files) = &mut files {
        write(files, result, data)?;
        panels =
            report::barycenter(result, &Measures::new(&data.measures)?, data.naming(), observer)?;
    }
    let view = view::barycenter(result).and(data.view());
    let warnings = Vec::from_iter(summary::barycenter_warning(result, options::flag));
    Ok(Outcome { summary, view, files, panels, warnings })
}

fn write(files: &mut OutputFolder, result: &Barycenter, data: &DataSet) -> Result<()> {
    tables::write_measure(files, BARYCENTER_FILE, (&result.support, &result.mass), &data.columns)?;
    if let Some(basis) = &result.projection.basis {
        tables::write_basis(files, basis, &data.columns)?;
    }
    tables::write_left_out(files, result.trimmed.as_ref(), &data.names)?;
    if let Some((each, shared)) = result.per_measure.as_ref().zip(result.projection.basis()) {
        files.csv(BASES_FILE, |table| {
            table.texts(&["name", "column"])?.texts(&tables::direction_names(shared))?.end_row()?;
            for (name, one) in data.names.iter().zip(&each.distances) {
                for (column, row) in
                    data.columns.iter().zip(one.projection.basis.iter().flat_map(Matrix::iter_rows))
                {
                    table.text(name)?.text(column)?.numbers(row)?.end_row()?;
                }
            }
            Ok(())
        })?;
    }
    files.csv(COSTS_FILE, |table| {
        table.texts(&["name", "points", "weight", "cost", "distance"])?;
        table.texts(data.labels.as_ref().map(|_| "label").as_slice())?.end_row()?;
        for (l, &cost) in result.costs.iter().enumerate() {
            let numbers =
                [data.measures[l].len() as f64, result.weights[l], cost, cost.max(0.0).sqrt()];
            table.text(&data.names[l])?.numbers(&numbers)?;
            table.texts(data.labels.as_ref().map(|labels| &labels[l]).as_slice())?.end_row()?;
        }
        Ok(())
    })?;
    files.csv(HISTORY_FILE, |table| {
        table.texts(&["iteration", "objective", "reg"])?;
        table.texts(&["marginal_error", "gradient_norm", "support_change"])?.end_row()?;
        result.history.iter().zip(1..).try_for_each(|(record, iteration)| {
            table.numbers(&[f64::from(iteration), record.objective, record.reg])?;
            table
                .numbers(&[record.marginal_error, record.gradient_norm, record.support_change])?
                .end_row()
        })
    })
}
