//! `prwb inspect`

use prwb::data::moments::Spread;
use prwb::{Measures, Observer};
use prwb_io::view;
use prwb_io::wording::{listed, rounded, shown};
use prwb_io::{Result, Summary, summary};

use crate::console;
use crate::input::InputArgs;
use crate::options::{Outcome, RunArgs};

/// The summary describes this many columns; the JSON has them all.
const MOST_COLUMNS: usize = 40;
const MEANS_FILE: &str = "means.csv";

/// Show what is read from the input: its measures, its columns and their scales
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  prwb inspect cells.csv --group sample
  prwb inspect samples/ --compensate --arcsinh 150")]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<String> {
        self.run.run(|observer| self.inspect(observer))
    }

    fn inspect(&self, observer: &dyn Observer) -> Result<Outcome> {
        let data = self.input.read(observer)?;
        let mut files = self.run.folder(&data.paths, &[MEANS_FILE])?;
        let sizes = data.sizes();
        let weights = vec![1.0 / sizes.len() as f64; sizes.len()];
        let spread = Spread::of(&Measures::new(&data.measures)?, &weights, observer)?;
        let deviations: Vec<f64> = spread.pooled.iter().map(|variance| variance.sqrt()).collect();

        let mut summary = Summary::new(summary::input_size(&sizes, data.columns.len()));
        summary.fact("names", listed(&data.names));
        let (least, most) = sizes.iter().fold((usize::MAX, 0), |(a, b), &n| (a.min(n), b.max(n)));
        summary.fact("points each", format!("{least} to {most}"));
        for ((name, mean), deviation) in
            data.columns.iter().zip(&spread.center).zip(&deviations).take(MOST_COLUMNS)
        {
            summary.fact(shown(name), format!("{} ± {}", rounded(*mean), rounded(*deviation)));
        }
        summary.notes.extend(console::notes(&data.notes));
        summary.notes.extend(summary::scale_hint(&spread.pooled, &data.columns, "--standardize"));
        if let Some(files) = &mut files {
            files.matrix(MEANS_FILE, "name", &data.names, &data.columns, &spread.means)?;
        }
        let view =
            data.view().and(view! { mean: spread.center, std: deviations; labels: data.labels });
        Ok(Outcome { summary, view, files, panels: Vec::new(), warnings: Vec::new() })
    }
}
