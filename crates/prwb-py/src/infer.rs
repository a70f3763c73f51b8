//! Results set against chance, and a barycenter as a reference.

use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use prwb::Options;
use prwb::infer::{Diagnostics, Norms, NullModel, Posed, Reference};
use prwb_io::saved::{Fitted, Saved};
use prwb_io::view;
use prwb_io::{Summary, report, summary};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::barycenter::{Arrays, Solved};
use crate::convert::{self, Cloud, array, raise};
use crate::distance::Coupling;
use crate::interrupt::interruptible;
use crate::remote::Clouds;
use crate::report::Names;
use crate::saved::{SavedModel, preprocessing};

/// The fields of a result under their Python names, its summary and its report.
pub type Described<'py> = (Bound<'py, PyDict>, String, String);

pub fn described<'py>(
    py: Python<'py>,
    fields: prwb_io::View,
    summary: &Summary,
    panels: &[report::Panel],
) -> PyResult<Described<'py>> {
    Ok((convert::fields(py, fields)?, summary.to_string(), report::page(summary, panels)))
}

/// All that was checked about a result.
#[pyclass(frozen, module = "prwb._core")]
pub struct Reviewed(pub Diagnostics);

#[pymethods]
impl Reviewed {
    #[new]
    fn unpickle(state: &[u8]) -> PyResult<Self> {
        convert::unpickled(state).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        convert::pickled(&self.0)
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        convert::fields(py, view::diagnostics(&self.0))
    }

    fn shares<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyArray1<f64>>> {
        self.0.shares.each.iter().map(|shares| PyArray1::from_slice(py, shares)).collect()
    }
}

/// The text of a result's summary, with its review if it has had one.
pub fn reviewed(
    mut summary: Summary,
    review: Option<&Reviewed>,
    cost: f64,
    names: &[String],
) -> String {
    match review {
        Some(Reviewed(review)) => summary.review(review, cost, names),
        None => summary.notes.push("Chance may explain this; summary() checks.".into()),
    }
    summary.to_string()
}

#[pyfunction]
fn review_barycenter(
    py: Python<'_>,
    results: (PyRef<'_, Solved>, PyRef<'_, SavedModel>),
    clouds: Vec<Cloud<'_>>,
    arrays: Arrays<'_>,
    options: &Bound<'_, PyAny>,
) -> PyResult<Reviewed> {
    let measures = &convert::measures(&clouds)?;
    let results = (&results.0.0, &reference(&results.1)?.norms);
    let review = arrays.pose(options, |inputs, options| {
        interruptible(py, options.threads, |observer| {
            Diagnostics::of_barycenter(results, measures, inputs, options, observer)
        })
    });
    review.map(Reviewed)
}

#[pyfunction]
fn review_distance(
    py: Python<'_>,
    found: &Coupling,
    clouds: [Cloud<'_>; 2],
    basis: Option<PyReadonlyArray2<'_, f64>>,
    options: &Bound<'_, PyAny>,
) -> PyResult<Reviewed> {
    let options = convert::with_basis(options, basis)?;
    let pair = [clouds[0].measure().map_err(raise)?, clouds[1].measure().map_err(raise)?];
    interruptible(py, options.threads, |observer| {
        Diagnostics::of_distance(&found.0, &pair, &options, observer)
    })
    .map(Reviewed)
}

/// The curves of a barycenter's problem, or else of a distance's.
#[pyfunction]
fn curves<'py>(
    py: Python<'py>,
    clouds: Vec<Cloud<'py>>,
    arrays: Option<Arrays<'py>>,
    dims: Vec<usize>,
    options: &Bound<'py, PyAny>,
) -> PyResult<Described<'py>> {
    let measures = &convert::measures(&clouds)?;
    let run = |problem: Posed<'_>, options: &Options| {
        interruptible(py, options.threads, |observer| {
            NullModel { measures, problem, options }.curves(&dims, observer)
        })
    };
    let curves = match arrays {
        Some(arrays) => {
            arrays.pose(options, |inputs, options| run(Posed::Barycenter(inputs), options))
        }
        None => run(Posed::Distance, &convert::options(options)?),
    }?;
    let (mut summary, mut panels) = (Summary::new("The cost against the dimension"), Vec::new());
    summary.curves(&curves);
    report::add_curves(&mut panels, &curves);
    described(py, view::curves(&curves), &summary, &panels)
}

pub fn reference(saved: &SavedModel) -> PyResult<&Reference> {
    match &saved.0.model {
        Fitted::Barycenter(reference) => Ok(reference),
        _ => Err(raise(prwb_io::invalid("the model is not a barycenter"))),
    }
}

#[pyfunction]
fn fit_reference(
    py: Python<'_>,
    solved: &Solved,
    clouds: Clouds<'_>,
    names: Vec<String>,
    steps: &Bound<'_, PyAny>,
    threads: Option<usize>,
) -> PyResult<SavedModel> {
    let mut model = Box::new(clouds.run(py, threads, |measures, observer| {
        Reference::new(&solved.0, measures, Norms::of(&solved.0, measures, observer)?, observer)
    })?);
    model.names = names;
    Ok(SavedModel(Saved {
        preprocessing: preprocessing(steps, None)?,
        model: Fitted::Barycenter(model),
    }))
}

#[pyfunction]
fn reference_fields<'py>(py: Python<'py>, saved: &SavedModel) -> PyResult<Bound<'py, PyDict>> {
    convert::fields(py, view::reference(reference(saved)?))
}

#[pyfunction]
fn reference_transform<'py>(
    py: Python<'py>,
    saved: &SavedModel,
    cloud: Cloud<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let reference = reference(saved)?;
    let inside = |points| reference.projection.transform(&points, reference.data_dim());
    array(py, cloud.measure().and_then(inside).map_err(raise)?)
}

#[pyfunction]
fn score<'py>(
    py: Python<'py>,
    saved: &SavedModel,
    clouds: Clouds<'py>,
    names: Names,
    threads: Option<usize>,
) -> PyResult<Described<'py>> {
    let (reference, naming) = (reference(saved)?, names.naming());
    let (scores, sizes, summary) = clouds.run(py, threads, |measures, observer| {
        let (norms, sizes) = (&reference.norms, measures.sizes().to_vec());
        let scores = norms.score(measures, observer)?;
        let summary = summary::scores(&scores, norms, naming.names, &sizes, naming.columns);
        prwb::Result::Ok((scores, sizes, summary))
    })?;
    described(
        py,
        view::scores(&scores, naming.columns),
        &summary,
        &report::scores(&scores, naming, &sizes),
    )
}

#[pyfunction]
fn align<'py>(
    py: Python<'py>,
    saved: &SavedModel,
    clouds: Vec<Cloud<'py>>,
    threads: Option<usize>,
) -> PyResult<Vec<Bound<'py, PyArray2<f64>>>> {
    let (reference, measures) = (reference(saved)?, convert::measures(&clouds)?);
    let aligned = interruptible(py, threads, |observer| reference.align(&measures, observer))?;
    aligned.into_iter().map(|points| array(py, points)).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Reviewed>()?;
    module.add_function(wrap_pyfunction!(review_barycenter, module)?)?;
    module.add_function(wrap_pyfunction!(review_distance, module)?)?;
    module.add_function(wrap_pyfunction!(curves, module)?)?;
    module.add_function(wrap_pyfunction!(fit_reference, module)?)?;
    module.add_function(wrap_pyfunction!(reference_fields, module)?)?;
    module.add_function(wrap_pyfunction!(reference_transform, module)?)?;
    module.add_function(wrap_pyfunction!(score, module)?)?;
    module.add_function(wrap_pyfunction!(align, module)?)
}
