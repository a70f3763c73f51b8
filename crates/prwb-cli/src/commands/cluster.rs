//! `prwb cluster`

use std::path::PathBuf;

use prwb::{Candidate, ClusterOptions, Clustering, Dim, Matrix, Measures, Model, Observer};
use prwb_io::saved::{Fitted, Preprocessing, Saved};
use prwb_io::text::{TextOptions, Vectorizer, holds_prose, read_texts, read_vectors};
use prwb_io::wording::counted;
use prwb_io::{Error, OutputFolder, Result, Summary, invalid, message, summary};
use prwb_io::{View, view};
use serde_json::json;

use crate::input::InputArgs;
use crate::items::{CLUSTERS_FILE, Items, LABELS_FILE, check_text_options};
use crate::options::{self, Outcome, RunArgs, ScalingArgs, SolverArgs, finite, settle};

const CENTERS_FILE: &str = "centers.csv";
const BASIS_FILE: &str = "basis.csv";
pub const MODEL_FILE: &str = "model.prwb";
/// A partition that resampling repeats less well than this should be doubted.
const STABLE: f64 = 0.8;

/// Sort point clouds or documents into clusters
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  prwb cluster samples/*.fcs --clusters 2 --standardize --out results
  prwb cluster cells.csv --group sample --clusters 2-8
  prwb cluster news.csv --text body --clusters 5 --vectors glove.txt.gz
  prwb cluster letters/ --clusters 4")]
pub struct Args {
    /// The number of clusters; or a range such as 2-8, of which the most stable is chosen
    #[arg(long, short = 'k', value_name = "K", value_parser = counts, visible_alias = "n-clusters")]
    clusters: Counts,
    /// The dimension of the subspace: a number, full for plain D2, or auto
    #[arg(long, value_parser = options::dim)]
    dim: Option<Dim>,
    /// One subspace for all, or the paper's one for each centre [default: shared]
    #[arg(long, value_parser = ["shared", "per-cluster"])]
    subspace: Option<String>,
    /// Reduce larger items to this many atoms [default: 32, or 16 for documents]
    #[arg(long, value_name = "N")]
    atoms: Option<usize>,
    /// Start from k-means on linearised items, or from random items [default: linear]
    #[arg(long, value_parser = ["linear", "random"], hide_short_help = true)]
    init: Option<String>,
    /// With per-cluster subspaces, assign by Sinkhorn at this regularisation [default: exactly]
    #[arg(long, value_parser = finite, allow_negative_numbers = true, hide_short_help = true)]
    assign_reg: Option<f64>,
    /// Save the model and its preprocessing for `prwb apply`. --out does so too
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    text: TextArgs,
    #[command(flatten)]
    scaling: ScalingArgs,
    #[command(flatten)]
    solver: SolverArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Documents")]
struct TextArgs {
    /// Cluster the texts in this column of a table. Without a column, each file is one document,
    /// which is also assumed for a folder of prose
    #[arg(long, value_name = "COLUMN")]
    text: Option<Option<String>>,
    /// Word vectors: GloVe or fastText text, or word2vec binary [default: learnt from the texts]
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,
    /// The words to leave out: a language code, none, or a list such as the,and [default: en]
    #[arg(long, value_name = "LANGUAGE")]
    stop_words: Option<String>,
    /// Blend the vectors with learnt ones, only whiten them, or use them raw [default: blended]
    #[arg(long, value_parser = ["blended", "whitened", "raw"], hide_short_help = true)]
    embedding: Option<String>,
    /// The most coordinates of a blended vector [default: 32]
    #[arg(long, value_name = "N", hide_short_help = true)]
    dimensions: Option<usize>,
    /// The factor, 0 to 1, on each word's offset from its document's mean [default: by length]
    #[arg(long, value_parser = finite, hide_short_help = true)]
    spread: Option<f64>,
}

#[derive(Clone)]
enum Counts {
    One(usize),
    Range(Vec<usize>),
}

fn counts(text: &str) -> std::result::Result<Counts, String> {
    let number = |text: &str| text.trim().parse::<u16>().ok().map(usize::from);
    let parsed = match text.split_once('-') {
        None => number(text).map(Counts::One),
        Some((low, high)) => (number(low).zip(number(high)).filter(|(low, high)| low <= high))
            .map(|(low, high)| Counts::Range((low..=high).collect())),
    };
    parsed.ok_or("give a number, or a range such as 2-8".into())
}

impl Args {
    pub fn run(self) -> Result<String> {
        self.run.run(|observer| self.cluster(observer))
    }

    fn cluster(&self, observer: &dyn Observer) -> Result<Outcome> {
        let own = json!({
            "dim": self.dim,
            "subspace": self.subspace,
            "atoms": self.atoms,
            "init": self.init,
            "assign_reg": self.assign_reg,
        });
        let options: ClusterOptions = settle([own, json!(self.solver), json!(self.scaling)])?;
        let items = self.read(observer)?;
        let inputs = [items.paths(), self.text.vectors.as_slice()].concat();
        let names = [LABELS_FILE, CLUSTERS_FILE, CENTERS_FILE, BASIS_FILE, MODEL_FILE];
        let mut files = self.run.folder(&inputs, &names)?;
        self.save.iter().try_for_each(|path| Saved::destination(path, &inputs).map(drop))?;

        let measures = Measures::new(items.measures())?;
        let (fit, candidates) = match &self.clusters {
            Counts::One(count) => {
                (prwb::cluster_of(&measures, *count, &options, observer)?, vec![])
            }
            Counts::Range(counts) => prwb::choose_clusters(&measures, counts, &options, observer)?,
        };

        let count = fit.model.centers.len();
        let mut summary =
            Summary::new(format!("{} in {}", items.size(), counted(count, "cluster")));
        let clusters = items.describe(&fit.assignment, count, observer)?;
        let view = items.present(&fit.assignment, &clusters, &mut summary, files.as_mut())?;
        let view = view.and(present_rounds(&fit, &items, &mut summary));
        present_stability(&candidates, count, &mut summary);
        let view =
            if candidates.is_empty() { view } else { view.and(view! { ; stability: candidates }) };
        if let Items::Clouds(data) = &items {
            summary.notes.extend(self.scaling.hint(data, observer)?);
        }
        let unsettled = format!(
            "the clusters had not settled after {}; raise --max-iter",
            counted(fit.iterations, "round")
        );
        let warnings = if fit.converged { Vec::new() } else { vec![unsettled] };

        let mut panels = Vec::new();
        if let Some(files) = &mut files {
            panels = items.panels(&fit, &candidates, &clusters, observer)?;
            write_model(&fit.model, &items.columns(), files)?;
        }
        let saved = Saved { preprocessing: self.steps(items), model: Fitted::Clusters(fit.model) };
        if let Some(files) = &mut files {
            files.file(MODEL_FILE, |file| saved.write(file))?;
        }
        self.save.iter().try_for_each(|path| saved.save(path, &inputs))?;
        Ok(Outcome { summary, view, files, panels, warnings })
    }

    fn read(&self, observer: &dyn Observer) -> Result<Items> {
        let (inputs, given, text) = (&self.input.inputs, self.input.options(), &self.text);
        let stop_words = text.stop_words.as_ref().map(|words| match words.contains(',') {
            true => json!(words.split(',').collect::<Vec<_>>()),
            false => json!(words),
        });
        let for_text = json!({
            "stop_words": stop_words,
            "embedding": text.embedding,
            "dimensions": text.dimensions,
            "spread": text.spread,
        });
        let vectors_for_files = text.vectors.is_some() && inputs.iter().all(|path| path.is_dir());
        if text.text.is_none() && !vectors_for_files && !holds_prose(inputs, &given) {
            let mut values = for_text.as_object().into_iter().flat_map(|fields| fields.values());
            if text.vectors.is_some() || values.any(|value| !value.is_null()) {
                let advice = "options for documents need --text COLUMN, or a folder of texts";
                return Err(invalid(advice));
            }
            return self.input.read(observer).map(Items::Clouds).map_err(|error| match error {
                Error::NoNumbers(cause) => {
                    Error::NoNumbers(message![cause, "; for documents, give --text COLUMN"])
                }
                other => other,
            });
        }
        check_text_options(&given)?;
        let options: TextOptions = settle([for_text, json!({"atoms": self.atoms})])?;
        let texts = read_texts(inputs, text.text.clone().flatten().as_deref(), &given, observer)?;
        let corpus = options.count(&texts.texts, observer)?;
        let vectors =
            text.vectors.as_ref().map(|path| read_vectors(path, corpus.words(), observer));
        let (vocabulary, documents) =
            Vectorizer::fit(&corpus, vectors.transpose()?, &options, observer)?;
        Ok(Items::Documents(texts, documents, vocabulary))
    }

    fn steps(&self, items: Items) -> Preprocessing {
        match items {
            Items::Clouds(data) => Preprocessing::of(&data, &self.input.options()),
            Items::Documents(.., vocabulary) => Preprocessing {
                text: self.text.text.clone().flatten(),
                vocabulary: Some(vocabulary),
                ..Preprocessing::default()
            },
        }
    }
}

fn present_rounds(fit: &Clustering, items: &Items, summary: &mut Summary) -> View {
    let dim = fit.model.projection.basis().map(|basis| basis.cols());
    let mut view = view::clustering(fit).and(view! { ; dim: dim });
    // A random start labels only the few items that it drew.
    let sample = if fit.start.len() > fit.model.centers.len() { &fit.start[..] } else { &[] };
    let start = items.agreement(sample.iter().map(|&(at, label)| (items.position(at), label)));
    let history: Option<Vec<f64>> =
        fit.history.iter().map(|round| items.ami(&round.labels)).collect();
    if let Some(history) = history {
        let start_figure = start.map(|ami| format!("start {ami:.3}, then"));
        let figures = start_figure.into_iter().chain(history.iter().map(|ami| format!("{ami:.3}")));
        summary.fact("AMI by round", figures.collect::<Vec<_>>().join(" "));
        view = view.and(view! { ; start_ami: start, ami_history: history });
    }
    let columns = if let Items::Clouds(data) = items { Some(&data.columns[..]) } else { None };
    summary::add_rounds(summary, fit, columns);
    view
}

fn present_stability(candidates: &[Candidate], chosen: usize, summary: &mut Summary) {
    for Candidate { n_clusters, stability, stability_error, margin, smallest, .. } in candidates {
        let mark = if *n_clusters == chosen { "  <- chosen" } else { "" };
        summary.fact(
            format!("{n_clusters} clusters"),
            format!(
                "stability {stability:.2} ± {stability_error:.2}, mean margin {margin:.2}, \
                 smallest {smallest}{mark}"
            ),
        );
    }
    if !candidates.is_empty() && candidates.iter().all(|candidate| candidate.stability < STABLE) {
        let doubt = format!("No number reaches a stability of {STABLE}, so doubt these clusters.");
        summary.notes.push(doubt);
    }
}

/// The centres' atoms, and the shared basis or each centre's own.
fn write_model(model: &Model, columns: &[String], files: &mut OutputFolder) -> Result<()> {
    files.csv(CENTERS_FILE, |table| {
        table.texts(&["cluster", "mass"])?.texts(columns)?.end_row()?;
        for (c, center) in model.centers.iter().enumerate() {
            for (atom, &mass) in center.support.iter_rows().zip(&center.mass) {
                table.numbers(&[c as f64, mass])?.numbers(atom)?.end_row()?;
            }
        }
        Ok(())
    })?;
    let own = model.centers.iter().enumerate();
    let own = own.filter_map(|(c, center)| Some((format!("cluster {c} "), center.basis.as_ref()?)));
    let (mut all, mut names) = (Matrix::zeros(columns.len(), 0), Vec::new());
    for (owner, basis) in
        model.projection.basis.iter().map(|basis| (String::new(), basis)).chain(own)
    {
        all = all.beside(basis);
        names.extend((1..=basis.cols()).map(|k| format!("{owner}direction {k}")));
    }
    // With no projection the file has no rows, and still replaces that of an earlier run.
    files.matrix(BASIS_FILE, "column", columns, &names, &all)
}
