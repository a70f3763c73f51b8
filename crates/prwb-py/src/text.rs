//! Texts to measures.

use std::path::PathBuf;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use prwb::Assignment;
use prwb_io::describe;
use prwb_io::text::{self, TextOptions, Vectorizer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::convert::{self, raise};
use crate::interrupt::interruptible;

/// The counted words of some texts, waiting for their vectors.
#[pyclass(frozen, module = "prwb._core")]
pub struct Corpus(text::Corpus, TextOptions, Option<usize>);

#[derive(FromPyObject)]
enum Vectors<'py> {
    Rows(PyReadonlyArray2<'py, f64>),
    File(PathBuf),
}

#[pymethods]
impl Corpus {
    #[new]
    fn count(
        py: Python<'_>,
        texts: Vec<PyBackedStr>,
        options: &Bound<'_, PyAny>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let options: TextOptions = convert::options(options)?;
        let corpus = interruptible(py, threads, |observer| options.count(&texts, observer))?;
        Ok(Self(corpus, options, threads))
    }

    #[getter]
    fn words(&self) -> &[String] {
        self.0.words()
    }

    /// `vocabulary`, with those of these words that have a vector.
    fn extend(
        &self,
        py: Python<'_>,
        vocabulary: &Vocabulary,
        vectors: Vectors<'_>,
    ) -> PyResult<Vocabulary> {
        vocabulary
            .0
            .extended(self.0.words(), &self.pretrained(py, vectors)?)
            .map(Vocabulary)
            .map_err(raise)
    }

    fn fit(&self, py: Python<'_>, vectors: Option<Vectors<'_>>) -> PyResult<(Vocabulary, Merged)> {
        let pretrained = vectors.map(|vectors| self.pretrained(py, vectors)).transpose()?;
        let (vocabulary, documents) = interruptible(py, self.2, |observer| {
            Vectorizer::fit(&self.0, pretrained, &self.1, observer)
        })?;
        Ok((Vocabulary(vocabulary), Merged::new(py, documents)?))
    }
}

impl Corpus {
    /// A row for each word.
    fn pretrained(&self, py: Python<'_>, vectors: Vectors<'_>) -> PyResult<prwb::Matrix> {
        match vectors {
            Vectors::Rows(rows) => Ok(convert::matrix(&rows)),
            Vectors::File(path) => interruptible(py, self.2, |observer| {
                text::read_vectors(&path, self.0.words(), observer)
            }),
        }
    }
}

/// A fitted vocabulary.
#[pyclass(frozen, module = "prwb._core")]
pub struct Vocabulary(pub Vectorizer);

#[pymethods]
impl Vocabulary {
    #[new]
    fn parse(json: &str) -> PyResult<Self> {
        let parsed = serde_json::from_str(json).map_err(|e| PyValueError::new_err(e.to_string()));
        parsed.and_then(|v: Vectorizer| v.check().map(|()| Self(v)).map_err(raise))
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((serde_json::to_string(&self.0).map_err(|e| PyValueError::new_err(e.to_string()))?,))
    }

    #[getter]
    fn words(&self) -> &[String] {
        &self.0.words
    }

    #[getter]
    fn idf<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f32>> {
        PyArray1::from_slice(py, &self.0.idf)
    }

    #[getter]
    fn vectors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        PyArray1::from_slice(py, &self.0.vectors).reshape([self.0.words.len(), self.0.dim])
    }

    fn transform(
        &self,
        py: Python<'_>,
        texts: Vec<PyBackedStr>,
        threads: Option<usize>,
    ) -> PyResult<Merged> {
        Merged::new(py, interruptible(py, threads, |observer| self.0.transform(&texts, observer))?)
    }

    /// The top words of each of `count` clusters.
    fn top_words(
        &self,
        py: Python<'_>,
        texts: Vec<PyBackedStr>,
        labels: Vec<usize>,
        count: usize,
    ) -> PyResult<Vec<Vec<String>>> {
        if texts.len() != labels.len() || labels.iter().any(|&label| label >= count) {
            return Err(PyValueError::new_err("each text needs a label of one of the clusters"));
        }
        let described = interruptible(py, None, |observer| {
            let documents = self.0.transform(&texts, observer)?;
            let labels: Vec<usize> = documents.kept.iter().map(|&at| labels[at]).collect();
            let zeros = vec![0.0; labels.len()];
            let mut assignment = Assignment::default();
            (assignment.labels, assignment.distances, assignment.margins) =
                (labels, zeros.clone(), zeros);
            Ok::<_, prwb_io::Error>(describe::by_words(&assignment, count, &documents, &self.0))
        })?;
        Ok(described.into_iter().map(|d| d.top.into_iter().map(|f| f.name).collect()).collect())
    }
}

/// The atoms of all the texts, their masses, and the number that belong to each text.
#[derive(IntoPyObject)]
struct Merged(Py<PyArray2<f32>>, Py<PyArray1<f64>>, Vec<usize>);

impl Merged {
    fn new(py: Python<'_>, documents: text::Documents) -> PyResult<Self> {
        let mut sizes = vec![0; documents.texts()];
        let atoms = documents.measures.iter().map(prwb::Measure::len).sum();
        let dim = documents.measures.first().map_or(0, prwb::Measure::dim);
        let (mut points, mut mass) = (Vec::with_capacity(atoms * dim), Vec::with_capacity(atoms));
        for (measure, at) in documents.measures.into_iter().zip(documents.kept) {
            sizes[at] = measure.len();
            points.extend(measure.points().data().iter().map(|&x| x as f32));
            mass.extend_from_slice(&measure.mass());
        }
        let points = PyArray1::from_vec(py, points).reshape([atoms, dim])?;
        Ok(Self(points.unbind(), PyArray1::from_vec(py, mass).unbind(), sizes))
    }
}
