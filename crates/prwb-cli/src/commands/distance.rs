//! `prwb distance`

use prwb::infer::{Diagnostics, NullModel, Posed};
use prwb::{Dim, Distance, Matrix, Measure, Measures, Observer, Options};
use prwb_io::view;
use prwb_io::wording::counted;
use prwb_io::{DataSet, OutputFolder, Result, invalid, report, summary};
use serde_json::json;

use crate::console;
use crate::input::InputArgs;
use crate::options::{self, Outcome, RunArgs, ScalingArgs, SolverArgs, SweepArgs};
use crate::review::{CHANCE_FILE, SHARES_FILE};
use crate::tables::{self, BASIS_FILE, LEFT_OUT_FILE};

const DISTANCES_FILE: &str = "distances.csv";
const PLAN_FILE: &str = "plan.csv";
const DIMS_FILE: &str = "dims.csv";
const ADVICE: &str = "raise --max-iter, --tol or --reg";

/// Measure how far apart point clouds are: two give a value, and more give a matrix
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  prwb distance before.csv after.csv
  prwb distance before.npy after.npy --dim 1-10
  prwb distance cells.csv --group sample --standardize --dim full --out results")]
pub struct Args {
    /// The dimension of the subspace; full for no projection; or, for two measures, a range such
    /// as 1-10 or a list such as 2,4,8 [default: 2, or full up to 3
    /// columns]
    #[arg(long, value_name = "K", value_parser = dims)]
    dim: Option<Dims>,
    /// For two measures, skip the chance level, the held-out checks and the points' shares
    #[arg(long)]
    no_chance: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    scaling: ScalingArgs,
    #[command(flatten)]
    solver: SolverArgs,
    #[command(flatten)]
    sweep: SweepArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone)]
enum Dims {
    One(Dim),
    Several(Vec<usize>),
}

fn dims(text: &str) -> std::result::Result<Dims, &'static str> {
    options::dim(text).map(Dims::One).or_else(|_| {
        options::dim_list(text)
            .map(Dims::Several)
            .map_err(|_| "give a number, full, a range such as 1-10 or a list such as 2,4,8")
    })
}

impl Args {
    pub fn run(self) -> Result<String> {
        self.run.run(|observer| self.solve(observer))
    }

    fn solve(&self, observer: &dyn Observer) -> Result<Outcome> {
        let (dim, dims) = match &self.dim {
            None => (None, None),
            Some(Dims::One(dim)) => (Some(dim), None),
            Some(Dims::Several(dims)) => (None, Some(dims.as_slice())),
        };
        let options =
            options::settle([json!(self.solver), json!(self.scaling), json!({ "dim": dim })])?;
        let mut data = self.input.read(observer)?;
        let options = self.sweep.apply(options, &mut data)?;
        let mut outcome = match (data.measures.as_slice(), dims) {
            ([x, y], _) => self.of_two([x, y], dims, &data, &options, observer),
            ([_], _) => Err(invalid(
                "the input is one measure; give two files, or split a table with --group",
            )),
            (all, Some(_)) => Err(invalid(format!(
                "several values of --dim need exactly two measures, but there are {}",
                all.len()
            ))),
            (_, None) => self.of_many(&data, &options, observer),
        }?;
        outcome.show(data.view());
        outcome.summary.notes.extend(console::notes(&data.notes));
        outcome.summary.notes.extend(self.scaling.hint(&data, observer)?);
        Ok(outcome)
    }

    fn of_two(
        &self,
        [x, y]: [&Measure<'_>; 2],
        dims: Option<&[usize]>,
        data: &DataSet,
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<Outcome> {
        let mut files = self.run.folder(
            &data.paths,
            &[
                DISTANCES_FILE,
                BASIS_FILE,
                PLAN_FILE,
                DIMS_FILE,
                LEFT_OUT_FILE,
                SHARES_FILE,
                CHANCE_FILE,
            ],
        )?;
        let results = match dims {
            Some(dims) => prwb::distance_by_dim(x, y, dims, options, observer)?,
            None => vec![prwb::distance_of(x, y, options, observer)?],
        };
        let result = &results[results.len() - 1];
        let converged = results.iter().all(|result| result.converged);
        let mut view = view::distance(result).and(view! { ; converged: converged });
        let summary = match dims {
            Some(dims) => {
                view = view.and(
                    view! { costs: Vec::from_iter(results.iter().map(|one| one.cost)); dims: dims },
                );
                summary::by_dim(&results, dims, &data.names, &data.sizes(), &data.columns)
            }
            None => summary::distance(result, &data.names, &data.sizes(), &data.columns),
        };
        let mut panels = Vec::new();
        if let Some(files) = &mut files {
            let costs: Vec<f64> = results.iter().map(|result| result.cost).collect();
            panels.extend(dims.map(|dims| report::by_dim(dims, &costs)));
            panels.extend(report::distance(result, [x, y], data.naming(), observer)?);
            write_pair(files, result, data)?;
            dims.map(|dims| write_dims(files, dims, &results)).transpose()?;
        }
        let warning = (!converged).then(|| format!("the distance did not converge; {ADVICE}"));
        let mut outcome =
            Outcome { summary, view, files, panels, warnings: Vec::from_iter(warning) };
        if !self.no_chance {
            let dim = dims.map_or(options.dim, |dims| Dim::Exactly(dims[dims.len() - 1]));
            let (measures, options) = (&[x.view(), y.view()], &options.clone().dim(dim));
            let review = Diagnostics::of_distance(result, measures, options, observer)?;
            outcome.add_review(&review, result.cost, data)?;
            if let Some(dims) = dims.filter(|_| review.chance.is_ok()) {
                let study = NullModel { measures, problem: Posed::Distance, options };
                outcome.add_curves(&study.curves(dims, observer)?)?;
            }
        }
        Ok(outcome)
    }

    fn of_many(
        &self,
        data: &DataSet,
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<Outcome> {
        let mut files = self.run.folder(&data.paths, &[DISTANCES_FILE])?;
        let result = prwb::pairwise_distances(&Measures::new(&data.measures)?, options, observer)?;
        let mut summary =
            summary::pairwise(&result, &data.names, &data.sizes(), data.columns.len());
        summary.notes.push(
            match options.check(data.columns.len())?.map(|k| counted(k, "dimension")) {
                None => "There is no projection.".into(),
                Some(dim) if options.fix_basis => {
                    format!("All pairs share the given subspace of {dim}.")
                }
                Some(dim) => format!("Each pair has its own subspace of {dim}."),
            },
        );
        match &mut files {
            Some(files) => {
                files.matrix(DISTANCES_FILE, "name", &data.names, &data.names, &result.distances)?
            }
            None => summary.notes.push("--out DIR writes the matrix to a file.".into()),
        }
        let view = view::pairwise(&result).and(view! { ; labels: data.labels });
        let pairs = counted(result.unconverged, "pair");
        let warning =
            (result.unconverged > 0).then(|| format!("{pairs} did not converge; {ADVICE}"));
        let panels =
            files.iter().flat_map(|_| report::pairwise(&result.distances, data.naming())).collect();
        Ok(Outcome { summary, view, files, panels, warnings: Vec::from_iter(warning) })
    }
}

fn write_pair(files: &mut OutputFolder, result: &Distance, data: &DataSet) -> Result<()> {
    let matrix = Matrix::from_fn(2, 2, |i, j| if i == j { 0.0 } else { result.distance() });
    files.matrix(DISTANCES_FILE, "name", &data.names, &data.names, &matrix)?;
    if let Some(basis) = &result.projection.basis {
        tables::write_basis(files, basis, &data.columns)?;
    }
    tables::write_left_out(files, result.trimmed.as_ref(), &data.names)?;
    let Some(plan) = result.sparse_plan()? else { return Ok(()) };
    files.csv(PLAN_FILE, |table| {
        table.texts(&["from", "to", "mass"])?.end_row()?;
        plan.iter().try_for_each(|&(i, j, mass)| {
            table.numbers(&[i as f64 + 1.0, j as f64 + 1.0, mass])?.end_row()
        })
    })
}

fn write_dims(files: &mut OutputFolder, dims: &[usize], results: &[Distance]) -> Result<()> {
    files.csv(DIMS_FILE, |table| {
        table.texts(&["dim", "cost", "distance", "kind"])?.end_row()?;
        dims.iter().zip(results).try_for_each(|(&dim, result)| {
            table
                .numbers(&[dim as f64, result.cost, result.distance()])?
                .text(summary::kind_name(result.kind))?
                .end_row()
        })
    })
}
