//! Clustering, and assigning new measures.

use numpy::{PyArray1, PyArray2};
use prwb::{ClusterOptions, Model};
use prwb_io::saved::{Fitted, Saved};
use prwb_io::view;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, Cloud, array, raise};
use crate::remote::Clouds;
use crate::report::Clustered;
use crate::saved::{SavedModel, preprocessing};
use crate::text::Vocabulary;

#[derive(FromPyObject)]
enum Counts {
    One(usize),
    Several(Vec<usize>),
}

/// Fits a model. Returns it, and what was found for these clouds.
#[pyfunction]
fn fit_clusters<'py>(
    py: Python<'py>,
    clouds: Clouds<'py>,
    counts: Counts,
    options: &Bound<'py, PyAny>,
    steps: &Bound<'py, PyAny>,
    vocabulary: Option<&Vocabulary>,
) -> PyResult<(SavedModel, Bound<'py, PyDict>)> {
    let (options, preprocessing): (ClusterOptions, _) =
        (convert::options(options)?, preprocessing(steps, vocabulary)?);
    let (fit, candidates) =
        clouds.run(py, options.threads, |measures, observer| match &counts {
            Counts::One(count) => {
                Ok((prwb::cluster_of(measures, *count, &options, observer)?, vec![]))
            }
            Counts::Several(counts) => prwb::choose_clusters(measures, counts, &options, observer),
        })?;
    let whole = Clustered(fit.clone(), candidates.clone());
    let own = prwb_io::view! { ; start: fit.start, candidates: candidates };
    let found = convert::fields(
        py,
        view::clustering(&fit).and(view::assignment(&fit.assignment)).and(own),
    )?;
    found.set_item("whole", whole)?;
    let history = fit.history.into_iter().map(|round| PyArray1::from_vec(py, round.labels));
    found.set_item("history", history.collect::<Vec<_>>())?;
    Ok((SavedModel(Saved { preprocessing, model: Fitted::Clusters(fit.model) }), found))
}

pub fn model(saved: &SavedModel) -> PyResult<&Model> {
    match &saved.0.model {
        Fitted::Clusters(model) => Some(model),
        _ => None,
    }
    .ok_or_else(|| PyValueError::new_err("the model is not a clustering"))
}

/// A model's centres as (support, mass), its bases, and its options beside the defaults.
#[pyfunction]
fn cluster_parts<'py>(py: Python<'py>, saved: &SavedModel) -> PyResult<Bound<'py, PyDict>> {
    let (model, parts) = (model(saved)?, PyDict::new(py));
    let center =
        |c: &prwb::Center| Ok((array(py, c.support.clone())?, PyArray1::from_slice(py, &c.mass)));
    parts.set_item("centers", model.centers.iter().map(center).collect::<PyResult<Vec<_>>>()?)?;
    parts.set_item(
        "basis",
        model.projection.basis.clone().map(|basis| array(py, basis)).transpose()?,
    )?;
    let own = |c: &prwb::Center| c.basis.clone().map(|basis| array(py, basis)).transpose();
    parts.set_item("bases", model.centers.iter().map(own).collect::<PyResult<Vec<_>>>()?)?;
    parts.set_item(
        "options",
        pythonize::pythonize(py, &[model.options(), ClusterOptions::default()])?,
    )?;
    Ok(parts)
}

#[pyfunction]
fn assign_clusters<'py>(
    py: Python<'py>,
    saved: &SavedModel,
    clouds: Clouds<'py>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyDict>> {
    let model = model(saved)?;
    let found =
        clouds.run(py, threads, |measures, observer| model.assign(measures, threads, observer))?;
    convert::fields(py, view::assignment(&found))
}

#[pyfunction]
fn cluster_full_cost(
    py: Python<'_>,
    saved: &SavedModel,
    clouds: Clouds<'_>,
    threads: Option<usize>,
) -> PyResult<f64> {
    let model = model(saved)?;
    clouds.run(py, threads, |measures, observer| model.full_cost(measures, threads, observer))
}

#[pyfunction]
fn cluster_distances<'py>(
    py: Python<'py>,
    saved: &SavedModel,
    clouds: Clouds<'py>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let model = model(saved)?;
    array(
        py,
        clouds
            .run(py, threads, |measures, observer| model.distances(measures, threads, observer))?,
    )
}

/// Points in the space in which a model assigns clouds.
#[pyfunction]
fn cluster_projection<'py>(
    py: Python<'py>,
    saved: &SavedModel,
    cloud: Cloud<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (model, points) = (model(saved)?, cloud.measure().map_err(raise)?);
    array(py, model.projection.transform(&points, model.data_dim()).map_err(raise)?)
}

/// The AMI that the command line prints.
#[pyfunction]
fn adjusted_mutual_information(pairs: Vec<(i64, i64)>) -> f64 {
    prwb::adjusted_mutual_information(pairs)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_clusters, module)?)?;
    module.add_function(wrap_pyfunction!(cluster_parts, module)?)?;
    module.add_function(wrap_pyfunction!(assign_clusters, module)?)?;
    module.add_function(wrap_pyfunction!(cluster_full_cost, module)?)?;
    module.add_function(wrap_pyfunction!(cluster_distances, module)?)?;
    module.add_function(wrap_pyfunction!(cluster_projection, module)?)?;
    module.add_function(wrap_pyfunction!(adjusted_mutual_information, module)?)?;
    Ok(())
}
