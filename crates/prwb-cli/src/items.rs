//! The items that `cluster` and `apply` sort into clusters: point clouds or documents.

use std::path::PathBuf;

use prwb::{
    Assignment, Candidate, Clustering, Measure, Measures, Model, Observer,
    adjusted_mutual_information,
};
use prwb_io::describe::{self, BORDERLINE, Description};
use prwb_io::report::{self, Naming, Panel};
use prwb_io::text::{Documents, Texts, Vectorizer};
use prwb_io::wording::{counted, listed, spelling_note};
use prwb_io::{DataSet, OutputFolder, Result, Summary, invalid, summary};
use prwb_io::{View, view};
use serde_json::{Value, json};

pub const LABELS_FILE: &str = "labels.csv";
pub const CLUSTERS_FILE: &str = "clusters.csv";

pub enum Items {
    Clouds(DataSet),
    Documents(Texts, Documents, Vectorizer),
}

impl Items {
    pub fn measures(&self) -> &[Measure<'static>] {
        match self {
            Self::Clouds(data) => &data.measures,
            Self::Documents(_, documents, _) => &documents.measures,
        }
    }

    /// One for each item, including the texts that have no measure.
    pub fn names(&self) -> &[String] {
        match self {
            Self::Clouds(DataSet { names, .. }) | Self::Documents(Texts { names, .. }, ..) => names,
        }
    }

    pub fn classes(&self) -> Option<&[String]> {
        match self {
            Self::Clouds(DataSet { labels, .. }) | Self::Documents(Texts { labels, .. }, ..) => {
                labels.as_deref()
            }
        }
    }

    pub fn paths(&self) -> &[PathBuf] {
        match self {
            Self::Clouds(DataSet { paths, .. }) | Self::Documents(Texts { paths, .. }, ..) => paths,
        }
    }

    /// The names of the coordinates.
    pub fn columns(&self) -> Vec<String> {
        match self {
            Self::Clouds(data) => data.columns.clone(),
            Self::Documents(.., vocabulary) => summary::default_columns(vocabulary.dim),
        }
    }

    /// The position among all the items of measure `at`.
    pub fn position(&self, at: usize) -> usize {
        match self {
            Self::Clouds(_) => at,
            Self::Documents(_, documents, _) => documents.kept[at],
        }
    }

    /// `values`, which follow the measures, for all the items.
    fn spread<T: Copy>(&self, values: &[T]) -> Vec<Option<T>> {
        let mut all = vec![None; self.names().len()];
        values.iter().enumerate().for_each(|(at, &value)| all[self.position(at)] = Some(value));
        all
    }

    /// The AMI of (item, cluster) pairs against the known classes. An empty class is unknown.
    pub fn agreement<T: std::hash::Hash + Eq>(
        &self,
        labels: impl Iterator<Item = (usize, T)>,
    ) -> Option<f64> {
        let classes = self.classes()?;
        let pairs = labels.map(|(item, label)| (&classes[item], label));
        let known: Vec<_> = pairs.filter(|(class, _)| !class.is_empty()).collect();
        (!known.is_empty()).then(|| adjusted_mutual_information(known))
    }

    /// The AMI of a label for each measure. The texts with no measure count as one more cluster.
    pub fn ami(&self, labels: &[usize]) -> Option<f64> {
        self.agreement(self.spread(labels).into_iter().enumerate())
    }

    /// Such as "737 documents (3,291 words)".
    pub fn size(&self) -> String {
        match self {
            Self::Clouds(data) => {
                let sizes: Vec<usize> = data.measures.iter().map(Measure::len).collect();
                summary::input_size(&sizes, data.columns.len())
            }
            Self::Documents(texts, _, vocabulary) => {
                let words = counted(vocabulary.words.len(), "known word");
                format!("{} ({words})", counted(texts.texts.len(), "document"))
            }
        }
    }

    pub fn describe(
        &self,
        assignment: &Assignment,
        count: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<Description>> {
        match self {
            Self::Clouds(data) => {
                let measures = Measures::new(&data.measures)?;
                Ok(describe::by_columns(assignment, count, &measures, &data.columns, observer)?)
            }
            Self::Documents(_, documents, vocabulary) => {
                Ok(describe::by_words(assignment, count, documents, vocabulary))
            }
        }
    }

    /// The report of a clustering of these items.
    pub fn panels(
        &self,
        fit: &Clustering,
        candidates: &[Candidate],
        descriptions: &[Description],
        observer: &dyn Observer,
    ) -> Result<Vec<Panel>> {
        let mut panels = self.placed(&fit.model, &fit.assignment, descriptions, observer)?;
        let columns = if let Self::Clouds(data) = self { Some(&data.columns[..]) } else { None };
        report::add_fit(&mut panels, (fit, candidates), columns)?;
        Ok(panels)
    }

    /// The report of where a model puts these items.
    pub fn placed(
        &self,
        model: &Model,
        assignment: &Assignment,
        descriptions: &[Description],
        observer: &dyn Observer,
    ) -> Result<Vec<Panel>> {
        if self.measures().is_empty() {
            return Ok(vec![Panel::Answer("No document has a word that the model knows.".into())]);
        }
        let kept = || (0..self.measures().len()).map(|at| self.position(at));
        let pick = |all: &[String]| kept().map(|item| all[item].clone()).collect::<Vec<_>>();
        let (names, classes) = (pick(self.names()), self.classes().map(pick));
        let naming =
            Naming { names: &names, columns: &self.columns(), classes: classes.as_deref() };
        let texts = match self {
            Self::Clouds(_) => None,
            Self::Documents(all, ..) => Some(kept().map(|item| all.texts[item].as_str()).collect()),
        };
        let found = report::Clusters { model, assignment, descriptions, naming, texts };
        Ok(report::clusters(&found, &Measures::new(self.measures())?, observer)?)
    }

    /// Adds each item's place and each cluster's description to the summary and the files, and
    /// returns them as JSON.
    pub fn present(
        &self,
        assignment: &Assignment,
        clusters: &[Description],
        summary: &mut Summary,
        files: Option<&mut OutputFolder>,
    ) -> Result<View> {
        let (names, labels) = (self.names(), self.spread(&assignment.labels));
        let (distances, margins) =
            (self.spread(&assignment.distances), self.spread(&assignment.margins));
        let typical = |cluster: &Description| -> Vec<&str> {
            cluster.typical.iter().map(|&at| names[self.position(at)].as_str()).collect()
        };
        let numbers: Vec<i64> = labels.iter().map(|l| l.map_or(-1, |l| l as i64)).collect();
        if let Some(files) = files {
            files.csv(LABELS_FILE, |table| {
                table.texts(&["name", "cluster", "distance", "margin"])?;
                table.texts(self.classes().map_or(&[][..], |_| &["class"]))?.end_row()?;
                for (item, name) in names.iter().enumerate() {
                    table.text(name)?.number(numbers[item] as f64)?;
                    match distances[item].zip(margins[item]) {
                        Some((distance, margin)) => table.numbers(&[distance, margin])?,
                        None => table.texts(&["", ""])?,
                    };
                    table.texts(self.classes().map_or(&[][..], |c| &c[item..=item]))?.end_row()?;
                }
                Ok(())
            })?;
            files.csv(CLUSTERS_FILE, |table| {
                table
                    .texts(&["cluster", "size", "distance", "margin", "top", "typical"])?
                    .end_row()?;
                clusters.iter().enumerate().try_for_each(|(c, cluster)| {
                    let top: Vec<&str> = cluster.top.iter().map(|f| f.name.as_str()).collect();
                    table.numbers(&[
                        c as f64,
                        cluster.size as f64,
                        cluster.distance,
                        cluster.margin,
                    ])?;
                    table.text(&top.join(", "))?.text(&typical(cluster).join(", "))?.end_row()
                })
            })?;
        }

        describe::add_facts(summary, clusters, matches!(self, Self::Clouds(_)));
        let (Self::Clouds(DataSet { notes, .. }) | Self::Documents(Texts { notes, .. }, ..)) = self;
        summary.notes.splice(..0, crate::console::notes(notes));
        let wordless: Vec<&String> =
            names.iter().zip(&labels).filter(|pair| pair.1.is_none()).map(|pair| pair.0).collect();
        if !wordless.is_empty() {
            let (count, names) = (counted(wordless.len(), "document"), listed(&wordless));
            summary.notes.push(format!("Gave cluster -1 to {count} with no known word: {names}."));
        }
        let doubtful = assignment.margins.iter().filter(|&&margin| margin < BORDERLINE).count();
        if doubtful > 0 {
            let count = counted(doubtful, "item");
            summary.notes.push(format!(
                "Nearly as close to a second centre (margin under {BORDERLINE}): {count}."
            ));
        }
        let cluster = |cluster: &Description| {
            let mut object = json!(cluster);
            object["typical"] = json!(typical(cluster));
            object
        };
        let mut view = view! { ;
        n_clusters: clusters.len(),
        n_items: names.len(),
        unassigned: wordless.len(),
        clusters: clusters.iter().map(cluster).collect::<Value>(),
        names: names,
        labels: numbers,
        distances: distances,
        margins: margins, };
        if let Some(ami) = self.ami(&assignment.labels) {
            summary.fact("AMI", format!("{ami:.3}"));
            view = view.and(view! { ; ami: ami });
            summary.notes.extend(self.classes().and_then(|all| spelling_note("classes", all)));
        }
        Ok(view)
    }
}

/// Refuses the options that only numbers can take, which documents would silently ignore.
pub fn check_text_options(options: &prwb_io::ReadOptions) -> Result<()> {
    let given = [
        ("--mass", options.mass.is_some()),
        ("--columns", options.columns.is_some()),
        ("--exclude", !options.exclude.is_empty()),
        ("--common-columns", options.common_columns),
        ("--min-points", options.min_points > 0),
        ("--arcsinh", options.arcsinh.is_some()),
        ("--compensate", options.compensate),
        ("--phase", options.phase.or(options.phases).is_some()),
    ];
    match given.iter().find(|(_, given)| *given) {
        Some((name, _)) => Err(invalid(format!("{name} does not apply to documents"))),
        None => Ok(()),
    }
}
