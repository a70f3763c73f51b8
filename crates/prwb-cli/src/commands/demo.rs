//! `prwb demo`

use clap::value_parser;
use prwb::data::moments;
use prwb::infer::{Diagnostics, Norms};
use prwb::numeric::manifold;
use prwb::numeric::random;
use prwb::{Inputs, Matrix, Measure, Measures, Observer, Options};
use prwb_io::report::Panel;
use prwb_io::{DataSet, Result, summary};

use super::barycenter::{FILES, outcome};
use crate::options::{self, Outcome, RunArgs};
use crate::review::{SCORES_FILE, SHARES_FILE};

const CLOUDS: usize = 5;
const COLUMNS: usize = 50;
/// In the hidden plane, the clouds stand on a circle, and each is this many blobs placed at random.
const BLOBS: usize = 3;
const BLOB_SPREAD: f64 = 0.5;
const PLACE_SPREAD: f64 = 1.2;
const RADIUS: f64 = 2.0;
/// A plane within this many degrees of the hidden one shows three quarters of its spread or more.
const FOUND: f64 = 30.0;
const CLOUDS_FILE: &str = "clouds.csv";

/// Hide a plane in noisy clouds, and see how well the barycenter finds it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  prwb demo
  prwb demo --out demo && prwb distance demo/clouds.csv --group cloud
  prwb demo --noise 10 --whiten")]
pub struct Args {
    /// The number of points in each cloud
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    points: u32,
    /// The spread of the noise outside the plane; inside it, the spread is about 2
    #[arg(long, default_value_t = 2.5, value_parser = options::finite)]
    noise: f64,
    /// Whiten the clouds, which finds the plane under far more noise
    #[arg(long)]
    whiten: bool,
    /// The seed of the clouds
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<String> {
        self.run.run(|observer| self.solve(observer))
    }

    fn solve(&self, observer: &dyn Observer) -> Result<Outcome> {
        let mut files = self
            .run
            .folder(&[], &[&FILES[..], &[CLOUDS_FILE, SCORES_FILE, SHARES_FILE]].concat())?;
        let (data, plane) = self.planted()?;
        if let Some(files) = &mut files {
            files.csv(CLOUDS_FILE, |table| {
                table.text("cloud")?.texts(&data.columns)?.end_row()?;
                data.measures.iter().zip(&data.names).try_for_each(|(measure, name)| {
                    measure
                        .points()
                        .iter_rows()
                        .try_for_each(|point| table.text(name)?.numbers(point)?.end_row())
                })
            })?;
        }
        let options = Options::default().whiten(self.whiten);
        let inputs = Inputs::default();
        let result =
            prwb::barycenter_of(&Measures::new(&data.measures)?, &inputs, &options, observer)?;
        let norms = Norms::of(&result, &Measures::new(&data.measures)?, observer)?;
        let review = Diagnostics::of_barycenter(
            (&result, &norms),
            &data.measures,
            &inputs,
            &options,
            observer,
        )?;

        // How each coordinate in the subspace changes with each column, in the data's units.
        let axes = Matrix::stack(COLUMNS, [&Matrix::zeros(1, COLUMNS), &Matrix::identity(COLUMNS)]);
        let images = result.transform(&Measure::owned(axes)?)?;
        let found = Matrix::from_fn(COLUMNS, 2, |j, k| images[(j + 1, k)] - images[(0, k)]);
        let angle = manifold::angle(&found.orthonormalized(), &plane);
        let pca_angle = manifold::angle(&principal_plane(&data.measures)?, &plane);

        let mut outcome = outcome(&result, &data, files, observer)?;
        outcome.add_review(&review, result.cost, &data)?;
        let verdict = self.verdict(angle);
        outcome.summary.notes.extend([
            "These clouds were made to differ only inside one hidden plane.".into(),
            format!(
                "The plane found is {angle:.1}° from it. PCA's plane is {pca_angle:.1}° from it."
            ),
            verdict.into(),
        ]);
        if outcome.files.is_some() {
            outcome.panels.insert(0, Panel::Answer(verdict.into()));
        }
        outcome.show(prwb_io::view! { ; angle: angle, pca_angle: pca_angle });
        Ok(outcome)
    }

    /// Whether a plane at this `angle` to the hidden one counts as finding it.
    fn verdict(&self, angle: f64) -> &'static str {
        match (angle <= FOUND, self.whiten) {
            (true, _) => "The hidden plane was found.",
            (false, false) => "The hidden plane was not found. Try --whiten, or more --points.",
            (false, true) => "The hidden plane was not found. Try more --points.",
        }
    }

    /// The clouds, and a basis of their hidden plane.
    fn planted(&self) -> Result<(DataSet, Matrix)> {
        let rng = &mut random::rng(self.seed, 0);
        let rotation = random::normal(COLUMNS, COLUMNS, rng).orthonormalized();
        let cloud = |l: usize| {
            let turn = std::f64::consts::TAU * l as f64 / CLOUDS as f64;
            let center = [RADIUS * turn.cos(), RADIUS * turn.sin()];
            let places = random::normal(BLOBS, 2, rng);
            let noise = random::normal(self.points as usize, COLUMNS, rng);
            let points = Matrix::from_fn(noise.rows(), COLUMNS, |i, j| match j {
                0 | 1 => {
                    center[j] + PLACE_SPREAD * places[(i % BLOBS, j)] + BLOB_SPREAD * noise[(i, j)]
                }
                _ => self.noise * noise[(i, j)],
            });
            Measure::owned(points.times_t(&rotation))
        };
        let data = DataSet {
            measures: (0..CLOUDS).map(cloud).collect::<prwb::Result<_>>()?,
            names: ('A'..).take(CLOUDS).map(String::from).collect(),
            columns: summary::default_columns(COLUMNS),
            has_header: true,
            labels: None,
            notes: Vec::new(),
            skipped_columns: Vec::new(),
            paths: Vec::new(),
            origins: Vec::new(),
        };
        Ok((data, rotation.leading_columns(2)))
    }
}

/// The first two principal components of all the points together.
fn principal_plane(measures: &[Measure<'_>]) -> Result<Matrix> {
    let clouds: Vec<Matrix> = measures.iter().map(Measure::points).collect();
    let pooled = Measure::owned(Matrix::stack(COLUMNS, &clouds))?;
    Ok(moments::covariance(&pooled, None).eigen().1.leading_columns(2))
}
