//! What a saved predictor or vectorizer makes of samples, and the files that hold it.

use prwb::atlas::Atlas;
use prwb::infer::Predictor;
use prwb::{Matrix, Measures, Observer};
use prwb_io::cohort::{self, likeliest};
use prwb_io::wording::counted;
use prwb_io::{DataSet, OutputFolder, Result, Summary, report, summary, view};

use crate::console;
use crate::options::Outcome;

pub const PREDICTIONS_FILE: &str = "predictions.csv";
pub const VECTORS_FILE: &str = "vectors.csv";

pub fn predict(
    model: &Predictor,
    data: &DataSet,
    mut files: Option<OutputFolder>,
    observer: &dyn Observer,
) -> Result<Outcome> {
    let values = model.predict(&Measures::new(&data.measures)?, None, observer)?;
    let mut summary = summary::predictions(model, &values, &data.names, &data.sizes());
    summary.notes.extend(console::notes(&data.notes));
    let mut panels = Vec::new();
    if let Some(files) = &mut files {
        write_predictions(files, &model.classes, &values, data)?;
        panels = report::predictions(model, &values, data.naming());
    }
    let view = cohort::predictions(&model.classes, &values).and(data.view());
    Ok(Outcome { summary, view, files, panels, warnings: Vec::new() })
}

pub fn vectorize(
    atlas: &Atlas,
    data: &DataSet,
    mut files: Option<OutputFolder>,
    observer: &dyn Observer,
) -> Result<Outcome> {
    let vectors = atlas.vectors(&Measures::new(&data.measures)?, None, observer)?;
    let features =
        Vec::from_iter(atlas.features().iter().map(|feature| feature.name(&data.columns)));
    let input = summary::input_size(&data.sizes(), data.columns.len());
    let mut summary =
        Summary::new(format!("{input} as vectors of {}", counted(features.len(), "feature")));
    summary.notes.extend(console::notes(&data.notes));
    match &mut files {
        Some(files) => files.matrix(VECTORS_FILE, "name", &data.names, &features, &vectors)?,
        None => summary.notes.push("--out or --json gives the vectors.".into()),
    }
    let panels = files
        .iter()
        .flat_map(|_| report::vectors(&vectors, data.naming(), &data.sizes()))
        .collect();
    let view = view! { vectors: vectors; features: features }.and(data.view());
    Ok(Outcome { summary, view, files, panels, warnings: Vec::new() })
}

/// `values` has a row per sample, as [`Predictor::predict`] gives it.
pub fn write_predictions(
    files: &mut OutputFolder,
    classes: &[String],
    values: &Matrix,
    data: &DataSet,
) -> Result<()> {
    files.csv(PREDICTIONS_FILE, |table| {
        let probabilities =
            Vec::from_iter(classes.iter().map(|class| format!("probability {class}")));
        table.texts(&["name", "prediction"])?.texts(&probabilities)?;
        table.texts(data.labels.as_ref().map(|_| "label").as_slice())?.end_row()?;
        values.iter_rows().enumerate().try_for_each(|(l, row)| {
            table
                .text(&data.names[l])?
                .texts(likeliest(classes, row).map(|best| best.0).as_slice())?;
            table
                .numbers(row)?
                .texts(data.labels.as_ref().map(|labels| &labels[l]).as_slice())?
                .end_row()
        })
    })
}
