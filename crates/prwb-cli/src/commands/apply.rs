//! `prwb apply`

use std::path::{Path, PathBuf};

use prwb::infer::Reference;
use prwb::{Assignment, Measures, Model, Observer};
use prwb_io::ReadOptions;
use prwb_io::correction::Correction;
use prwb_io::rewrite;
use prwb_io::saved::{Fitted, Preprocessing, Saved};
use prwb_io::text::{is_text_file, read_texts};
use prwb_io::view;
use prwb_io::wording::{counted, rounded, shown};
use prwb_io::{DataSet, OutputFolder, Result, Summary, invalid, report, summary};

use crate::console;
use crate::input::InputArgs;
use crate::items::{CLUSTERS_FILE, Items, LABELS_FILE, check_text_options};
use crate::options::{Outcome, RunArgs};
use crate::predictions::{PREDICTIONS_FILE, VECTORS_FILE, predict, vectorize};
use crate::review::{ALIGNED_FILE, ReferenceArgs, SAMPLE_FILE, SCORES_FILE, write_scores};

/// A summary lists the clusters of this many items; the files and the JSON have them all.
const MOST_ITEMS: usize = 20;
const CORRECTED_FOLDER: &str = "corrected";
const MOVES_FILE: &str = "moves.csv";

/// Use a saved model on new data, with the preprocessing that it was fitted with
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  prwb apply results/model.prwb new/*.fcs
  prwb apply healthy.prwb new/ --align --out scored
  prwb apply controls.prwb samples/ --label-file plates.csv --source plate --out fixed
  prwb apply topics.prwb today.csv --out today")]
pub struct Args {
    /// A file written by --out, by --save, or by save() in Python
    model: PathBuf,
    #[command(flatten)]
    input: InputArgs,
    /// The column of texts, for a model of documents [default: the one it was fitted to]
    #[arg(long, value_name = "COLUMN")]
    text: Option<String>,
    /// Correct batch effects: this column, of the input or the label file, names the barycenter's
    /// measure whose map moves each sample. --out writes the samples into corrected/
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["label", "align", "sample"])]
    source: Option<String>,
    #[command(flatten)]
    reference: ReferenceArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<String> {
        self.run.run(|observer| {
            let Saved { preprocessing, model } = Saved::load(&self.model)?;
            if let Some(source) = &self.source {
                let Fitted::Barycenter(reference) = &model else {
                    return Err(invalid("--source needs a barycenter"));
                };
                let given = ReadOptions { label: Some(source.clone()), ..self.input.options() };
                return self.correct(reference, &preprocessing.complete(given)?, observer);
            }
            let items = self.read(preprocessing, observer)?;
            match model {
                Fitted::Clusters(_) | Fitted::Vectorizer(_) | Fitted::Predictor(_)
                    if self.reference.is_used() =>
                {
                    Err(invalid("--align and --sample need a barycenter"))
                }
                Fitted::Clusters(model) => self.assign(&model, &items, observer),
                Fitted::Vectorizer(atlas) => {
                    vectorize(&atlas, clouds(&items)?, self.folder(&items, VECTORS_FILE)?, observer)
                }
                Fitted::Predictor(model) => predict(
                    &model,
                    clouds(&items)?,
                    self.folder(&items, PREDICTIONS_FILE)?,
                    observer,
                ),
                Fitted::Barycenter(reference) => self.score(&reference, &items, observer),
            }
        })
    }

    fn folder(&self, items: &Items, file: &str) -> Result<Option<OutputFolder>> {
        self.run.folder(&[items.paths(), std::slice::from_ref(&self.model)].concat(), &[file])
    }

    /// The input, prepared as the model's own data were.
    fn read(&self, steps: Preprocessing, observer: &dyn Observer) -> Result<Items> {
        let (inputs, given) = (&self.input.inputs, self.input.options());
        let Some(vocabulary) = steps.vocabulary else {
            if self.text.is_some() {
                return Err(invalid("--text needs a model of documents"));
            }
            return Ok(Items::Clouds(prwb_io::read(inputs, &steps.complete(given)?, observer)?));
        };
        check_text_options(&given)?;
        let are_files =
            self.text.is_none() && inputs.iter().all(|path| path.is_dir() || is_text_file(path));
        let column = self.text.as_deref().or(steps.text.as_deref()).unwrap_or("text");
        let texts = read_texts(inputs, Some(column).filter(|_| !are_files), &given, observer)?;
        let documents = vocabulary.transform(&texts.texts, observer)?;
        Ok(Items::Documents(texts, documents, vocabulary))
    }

    fn correct(
        &self,
        reference: &Reference,
        options: &ReadOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome> {
        let data = &prwb_io::read(&self.input.inputs, options, observer)?;
        let mut correction = Correction::new(reference, data)?;
        let mut files = self
            .run
            .folder(&[&data.paths, std::slice::from_ref(&self.model)].concat(), &[MOVES_FILE])?;
        let (folder, mut left_out) = (Path::new(CORRECTED_FOLDER), 0);
        // One input at a time, so that only its moved points are held.
        for origin in &data.origins {
            let moved =
                origin.measures.clone().map(|l| correction.apply(reference, data, l, observer));
            let moved = moved.collect::<Result<Vec<_>>>()?;
            if let Some(files) = &mut files {
                left_out += rewrite(data, origin, options, &moved, files, folder, observer)?;
            }
        }
        let mut summary = correction.summary(data);
        if left_out > 0 {
            let rows = counted(left_out, "row");
            summary.notes.push(format!("Reading left out {rows}. Their values are not corrected."));
        }
        summary.notes.extend(console::notes(&data.notes));
        match &mut files {
            Some(files) => {
                files.matrix(MOVES_FILE, "name", &data.names, &data.columns, &correction.moves)?
            }
            None => summary.notes.push("--out DIR writes the corrected samples.".into()),
        }
        let panels = match files {
            Some(_) => report::correction(
                (&correction, reference),
                &Measures::new(&data.measures)?,
                data.naming(),
                observer,
            )?,
            None => Vec::new(),
        };
        let view = correction.view().and(data.view());
        Ok(Outcome { summary, view, files, panels, warnings: Vec::new() })
    }

    fn score(
        &self,
        reference: &Reference,
        items: &Items,
        observer: &dyn Observer,
    ) -> Result<Outcome> {
        let data = clouds(items)?;
        let inputs = [items.paths(), std::slice::from_ref(&self.model)].concat();
        let mut files = self.run.folder(&inputs, &[SCORES_FILE, ALIGNED_FILE, SAMPLE_FILE])?;
        let norms = &reference.norms;
        let (scores, sizes) =
            (norms.score(&Measures::new(&data.measures)?, observer)?, data.sizes());
        let mut summary = summary::scores(&scores, norms, &data.names, &sizes, &data.columns);
        summary.notes.extend(console::notes(&data.notes));
        let mut panels = Vec::new();
        if let Some(files) = &mut files {
            write_scores(files, &scores, data)?;
            self.reference.write(files, reference, data, 0, observer)?;
            panels = report::scores(&scores, data.naming(), &sizes);
        }
        let view = view::scores(&scores, &data.columns).and(data.view());
        Ok(Outcome { summary, view, files, panels, warnings: Vec::new() })
    }

    fn assign(&self, model: &Model, items: &Items, observer: &dyn Observer) -> Result<Outcome> {
        let inputs = [items.paths(), std::slice::from_ref(&self.model)].concat();
        let mut files = self.run.folder(&inputs, &[LABELS_FILE, CLUSTERS_FILE])?;
        let assignment = match items.measures() {
            [] => Assignment::default(),
            measures => model.assign(&Measures::new(measures)?, None, observer)?,
        };
        let count = model.centers.len();
        let mut clusters = items.describe(&assignment, count, observer)?;
        // A few new items are no background against which a cluster's features could stand out.
        clusters.iter_mut().for_each(|cluster| cluster.top.clear());
        let mut summary =
            Summary::new(format!("{} assigned to {}", items.size(), counted(count, "cluster")));
        let view = items.present(&assignment, &clusters, &mut summary, files.as_mut())?;
        if items.names().len() <= MOST_ITEMS {
            for (at, label) in assignment.labels.iter().enumerate() {
                let (distance, margin) =
                    (rounded(assignment.distances[at]), assignment.margins[at]);
                let place = format!("cluster {label}, distance {distance}, margin {margin:.2}");
                summary.fact(shown(&items.names()[items.position(at)]), place);
            }
        }
        let panels = match files {
            Some(_) => items.placed(model, &assignment, &clusters, observer)?,
            None => Vec::new(),
        };
        Ok(Outcome { summary, view, files, panels, warnings: Vec::new() })
    }
}

fn clouds(items: &Items) -> Result<&DataSet> {
    match items {
        Items::Clouds(data) => Ok(data),
        Items::Documents(..) => Err(invalid("this model takes point clouds, not documents")),
    }
}
