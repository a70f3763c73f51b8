//! Reports, as the text of their pages.

use std::path::PathBuf;

use numpy::PyReadonlyArray2;
use prwb::infer::Curves;
use prwb::{Candidate, Clustering, Distance, Measures};
use prwb_io::report::{self, Naming};
use prwb_io::saved::Fitted;
use prwb_io::wording::counted;
use prwb_io::{OutputFolder, Summary, describe, summary};
use pyo3::prelude::*;

use crate::barycenter::Solved;
use crate::convert::{self, raise};
use crate::distance::Coupling;
use crate::infer::Reviewed;
use crate::maps::Mapping;
use crate::remote::Clouds;
use crate::saved::SavedModel;

/// The names of the measures, of the columns and of the measures' classes, from `prwb._report`.
#[derive(FromPyObject)]
pub struct Names(Vec<String>, Vec<String>, Option<Vec<String>>);

impl Names {
    pub fn naming(&self) -> Naming<'_> {
        Naming { names: &self.0, columns: &self.1, classes: self.2.as_deref() }
    }
}

#[pyfunction]
fn barycenter_report(
    py: Python<'_>,
    solved: &Solved,
    clouds: Clouds<'_>,
    names: Names,
    review: Option<&Reviewed>,
    mapping: Option<&Mapping>,
) -> PyResult<String> {
    let (Solved(result), naming) = (solved, names.naming());
    clouds.run(py, None, |measures, observer| {
        let mut summary =
            summary::barycenter(result, naming.names, measures.sizes(), naming.columns);
        let mut panels = report::barycenter(result, measures, naming, observer)?;
        if let Some(Reviewed(review)) = review {
            summary.review(review, result.cost, naming.names);
            report::add_review(&mut panels, (review, result.cost), naming, measures.sizes());
        }
        if let Some(distribution) = mapping.and_then(|mapping| mapping.1.as_ref()) {
            panels.push(report::distribution(distribution, naming.columns)?);
        }
        prwb::Result::Ok(report::page(&summary, &panels))
    })
}

/// The report of the last of `found`, with the cost at each of `dims` if there are any.
#[pyfunction]
fn distance_report(
    py: Python<'_>,
    found: Vec<PyRef<'_, Coupling>>,
    dims: Vec<usize>,
    clouds: Clouds<'_>,
    names: Names,
    review: &Reviewed,
    curves: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let curves: Option<Curves> = convert::options(curves)?;
    let results: Vec<Distance> = found.iter().map(|coupling| coupling.0.clone()).collect();
    let naming = names.naming();
    clouds.run(py, None, |measures, observer| {
        let (Some(last), Some([x, y])) = (results.last(), measures.local()) else {
            prwb_io::refuse!("there is no distance to report");
        };
        let mut panels = report::distance(last, [x, y], naming, observer)?;
        if !dims.is_empty() {
            panels.insert(
                0,
                report::by_dim(&dims, &Vec::from_iter(results.iter().map(|one| one.cost))),
            );
        }
        let mut summary = summary::distance(last, naming.names, measures.sizes(), naming.columns);
        summary.review(&review.0, last.cost, naming.names);
        report::add_review(&mut panels, (&review.0, last.cost), naming, measures.sizes());
        curves.iter().for_each(|curves| report::add_curves(&mut panels, curves));
        Ok(report::page(&summary, &panels))
    })
}

#[pyfunction]
fn matrix_report(distances: PyReadonlyArray2<'_, f64>, names: Names) -> String {
    let distances = convert::matrix(&distances);
    let summary =
        Summary::new(format!("Distances between {}", counted(distances.rows(), "measure")));
    report::page(&summary, &report::pairwise(&distances, names.naming()))
}

/// All that `fit_clusters` found.
#[pyclass(frozen, module = "prwb._core")]
pub struct Clustered(pub Clustering, pub Vec<Candidate>);

fn cluster_summary(
    fit: &Clustering,
    measures: &Measures<'_>,
    naming: Naming<'_>,
    is_text: bool,
) -> Summary {
    let size = match is_text {
        true => counted(measures.len(), "document"),
        false => summary::input_size(measures.sizes(), measures.dim()),
    };
    let mut summary =
        Summary::new(format!("{size} in {}", counted(fit.model.centers.len(), "cluster")));
    if let Some(classes) = naming.classes {
        let known = classes.iter().zip(&fit.assignment.labels).filter(|pair| !pair.0.is_empty());
        summary.fact("AMI", format!("{:.3}", prwb::adjusted_mutual_information(known)));
    }
    summary::add_rounds(&mut summary, fit, (!is_text).then_some(naming.columns));
    summary
}

/// With `texts`, which follow the clouds, the model's vocabulary describes the clusters.
#[pyfunction]
fn cluster_report(
    py: Python<'_>,
    found: &Clustered,
    saved: &SavedModel,
    clouds: Clouds<'_>,
    names: Names,
    texts: Option<Vec<String>>,
) -> PyResult<String> {
    let (Clustered(fit, candidates), naming) = (found, names.naming());
    let (count, words) =
        (fit.model.centers.len(), texts.as_ref().zip(saved.0.preprocessing.vocabulary.as_ref()));
    clouds.run(py, None, |measures, observer| {
        let descriptions = &match words {
            Some((texts, vocabulary)) => describe::by_words(
                &fit.assignment,
                count,
                &vocabulary.transform(texts, observer)?,
                vocabulary,
            ),
            None => {
                describe::by_columns(&fit.assignment, count, measures, naming.columns, observer)?
            }
        };
        let texts = words.map(|(texts, _)| texts.iter().map(String::as_str).collect());
        let (model, assignment) = (&fit.model, &fit.assignment);
        let clusters = report::Clusters { model, assignment, descriptions, naming, texts };
        let mut panels = report::clusters(&clusters, measures, observer)?;
        report::add_fit(&mut panels, (fit, candidates), words.is_none().then_some(naming.columns))?;
        Ok::<_, prwb_io::Error>(report::page(
            &cluster_summary(fit, measures, naming, words.is_some()),
            &panels,
        ))
    })
}

/// The report of a model that no longer has the clouds that it was fitted to.
#[pyfunction]
fn centers_report(saved: &SavedModel, columns: Vec<String>) -> PyResult<String> {
    let model = crate::cluster::model(saved)?;
    let summary = Summary::new(format!("A model of {}", counted(model.centers.len(), "cluster")));
    Ok(report::page(&summary, &report::centers(model, &columns).map_err(raise)?))
}

/// The report of the `rows` that a predictor or a vectorizer gave for clouds of these `sizes`.
#[pyfunction]
fn vectors_report(
    saved: &SavedModel,
    rows: PyReadonlyArray2<'_, f64>,
    sizes: Vec<usize>,
    names: Names,
) -> String {
    let (rows, naming) = (convert::matrix(&rows), names.naming());
    match &saved.0.model {
        Fitted::Predictor(model) => report::page(
            &summary::predictions(model, &rows, naming.names, &sizes),
            &report::predictions(model, &rows, naming),
        ),
        _ => report::page(
            &Summary::new(summary::input_size(&sizes, naming.columns.len())),
            &report::vectors(&rows, naming, &sizes),
        ),
    }
}

/// `page` with the record of how it was made, and the warnings of that run.
#[pyfunction]
fn stamp_report(page: &str, entries: Vec<(String, String)>, warnings: Vec<String>) -> String {
    report::Provenance { entries, warnings }.stamp(page)
}

#[pyfunction]
fn report_figures(page: &str) -> Vec<(&str, &str)> {
    report::figures(page).collect()
}

/// Writes the whole file or nothing.
#[pyfunction]
fn save_report(path: PathBuf, page: &str) -> PyResult<()> {
    let write = || {
        let (mut folder, name) = prwb_io::saved::Saved::destination(&path, &[])?;
        folder.file(name, |file| file.write_all(page.as_bytes()))?;
        folder.commit()
    };
    write().map(drop).map_err(raise)
}

/// Writes every figure of `page` or none.
#[pyfunction]
fn save_figures(folder: PathBuf, page: &str) -> PyResult<Vec<PathBuf>> {
    let write = || {
        let mut files = OutputFolder::create(&folder, &[])?;
        report::stage_figures(&mut files, "", page)?;
        files.commit()
    };
    write().map_err(raise)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Clustered>()?;
    module.add_function(wrap_pyfunction!(barycenter_report, module)?)?;
    module.add_function(wrap_pyfunction!(distance_report, module)?)?;
    module.add_function(wrap_pyfunction!(matrix_report, module)?)?;
    module.add_function(wrap_pyfunction!(cluster_report, module)?)?;
    module.add_function(wrap_pyfunction!(centers_report, module)?)?;
    module.add_function(wrap_pyfunction!(vectors_report, module)?)?;
    module.add_function(wrap_pyfunction!(stamp_report, module)?)?;
    module.add_function(wrap_pyfunction!(report_figures, module)?)?;
    module.add_function(wrap_pyfunction!(save_figures, module)?)?;
    module.add_function(wrap_pyfunction!(save_report, module)?)
}
