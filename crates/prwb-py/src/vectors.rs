//! Vectorizers and predictors.

use numpy::PyArray2;
use prwb::atlas::{Atlas, VectorOptions};
use prwb::infer::{Design, Predictor};
use prwb_io::saved::{Fitted, Saved};
use prwb_io::{cohort, invalid, view};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, array, raise};
use crate::remote::Clouds;
use crate::saved::{SavedModel, preprocessing};

/// Fits a predictor of the design's target, or with no design a vectorizer.
#[pyfunction]
fn fit_vectors<'py>(
    py: Python<'py>,
    clouds: Clouds<'py>,
    design: &Bound<'py, PyAny>,
    options: &Bound<'py, PyAny>,
    steps: &Bound<'py, PyAny>,
) -> PyResult<SavedModel> {
    let (design, options): (Option<Design>, VectorOptions) =
        (convert::options(design)?, convert::options(options)?);
    let model = clouds.run(py, options.threads, |measures, observer| match &design {
        Some(design) => Predictor::fit(measures, design, &options, observer).map(Fitted::Predictor),
        None => Atlas::fit(measures, &options, observer).map(Fitted::Vectorizer),
    })?;
    Ok(SavedModel(Saved { preprocessing: preprocessing(steps, None)?, model }))
}

fn parts(saved: &SavedModel) -> PyResult<(&Atlas, Option<&Predictor>)> {
    match &saved.0.model {
        Fitted::Vectorizer(atlas) => Ok((atlas, None)),
        Fitted::Predictor(model) => Ok((&model.atlas, Some(model))),
        _ => Err(raise(invalid("the model is neither a vectorizer nor a predictor"))),
    }
}

/// A row per cloud: its predictions, or else its vector.
#[pyfunction]
fn apply_vectors<'py>(
    py: Python<'py>,
    saved: &SavedModel,
    clouds: Clouds<'py>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (atlas, predictor) = parts(saved)?;
    let rows = clouds.run(py, threads, |measures, observer| match predictor {
        Some(model) => model.predict(measures, threads, observer),
        None => atlas.vectors(measures, threads, observer),
    });
    array(py, rows?)
}

/// The model's settings, features and drivers, in terms of `columns` or else of x1, x2, ….
#[pyfunction]
fn vector_fields<'py>(
    py: Python<'py>,
    saved: &SavedModel,
    columns: Option<Vec<String>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (atlas, predictor) = parts(saved)?;
    let columns = columns.unwrap_or_else(|| prwb_io::summary::default_columns(atlas.data_dim()));
    if columns.len() != atlas.data_dim() {
        let (dim, given) = (atlas.data_dim(), columns.len());
        return Err(raise(invalid(format!(
            "input_features should have length equal to {dim}, but has {given}"
        ))));
    }
    let features = Vec::from_iter(atlas.features().iter().map(|feature| feature.name(&columns)));
    let fields = view! { ; options: atlas.options, dim: atlas.data_dim(), features: features };
    let drivers = predictor.map(|model| {
        cohort::predictor(model, &columns)
            .and(view! { feature_importances: &model.drivers.features; })
    });
    convert::fields(py, fields.and(drivers.unwrap_or_default()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_vectors, module)?)?;
    module.add_function(wrap_pyfunction!(apply_vectors, module)?)?;
    module.add_function(wrap_pyfunction!(vector_fields, module)?)
}
