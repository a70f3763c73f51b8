//! The file of a saved model: one JSON object. docs/clustering.md and docs/inference.md
//! describe its kinds.
//!
//! Every release must open every earlier version. A new kind, or a field with a default, needs no
//! new version. tests/models holds a file of each kind and version.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use prwb::Model;
use prwb::atlas::Atlas;
use prwb::infer::ReferenceV1;
use prwb::infer::{Predictor, Reference};
use serde::{Deserialize, Serialize};

use crate::text::Vectorizer;
use crate::{DataSet, Error, OutputFolder, ReadOptions, Result, invalid, option};

const FORMAT: &str = "prwb-model";
const VERSION: u32 = 2;

/// A fitted model, and the steps that lead from a file to its measures.
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    pub preprocessing: Preprocessing,
    pub model: Fitted,
}

/// The kinds of model. Each holds its own scaling.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Fitted {
    Clusters(Model),
    Barycenter(Box<Reference>),
    Vectorizer(Atlas),
    Predictor(Predictor),
}

impl Fitted {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Clusters(_) => "clusters",
            Self::Barycenter(_) => "barycenter",
            Self::Vectorizer(_) => "vectorizer",
            Self::Predictor(_) => "predictor",
        }
    }

    fn parse(version: u32, kind: &str, json: &str) -> Result<Self> {
        Ok(match kind {
            "clusters" => Self::Clusters(serde_json::from_str(json).map_err(damaged)?),
            "barycenter" if version == 1 => {
                let old: ReferenceV1 = serde_json::from_str(json).map_err(damaged)?;
                Self::Barycenter(Box::new(old.migrate(&prwb::Silent).map_err(damaged)?))
            }
            "barycenter" => Self::Barycenter(serde_json::from_str(json).map_err(damaged)?),
            "vectorizer" => Self::Vectorizer(serde_json::from_str(json).map_err(damaged)?),
            "predictor" => Self::Predictor(serde_json::from_str(json).map_err(damaged)?),
            _ => refuse!("this release knows no model of kind {kind:?}; upgrade prwb"),
        })
    }

    /// Checks the model, and returns the number of coordinates of the data's points.
    fn checked_dim(&self) -> prwb::Result<usize> {
        match self {
            Self::Clusters(model) => model.check().map(|()| model.data_dim()),
            Self::Barycenter(model) => model.check().map(|()| model.data_dim()),
            Self::Vectorizer(atlas) => atlas.check().map(|()| atlas.data_dim()),
            Self::Predictor(model) => model.check().map(|()| model.atlas.data_dim()),
        }
    }
}

/// What was done to the data before fitting, and so must be done to new data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preprocessing {
    /// The coordinates' names. Without them, columns are taken in order.
    pub columns: Option<Vec<String>>,
    /// The column of masses.
    pub mass: Option<String>,
    pub arcsinh: Option<f64>,
    pub compensate: bool,
    pub phases: Option<usize>,
    pub phase: Option<usize>,
    /// The column that held the texts.
    pub text: Option<String>,
    /// Present if the measures were documents.
    pub vocabulary: Option<Vectorizer>,
}

impl Preprocessing {
    /// The steps by which `options` gave `data`.
    pub fn of(data: &DataSet, options: &ReadOptions) -> Self {
        let chosen = data.has_header || options.columns.is_some() || !options.exclude.is_empty();
        Self {
            columns: chosen.then(|| data.columns.clone()),
            mass: options.mass.clone(),
            arcsinh: options.arcsinh,
            compensate: options.compensate,
            phases: options.phases,
            phase: options.phase,
            ..Self::default()
        }
    }

    /// The user's options for new data, completed by these steps. The user may say where the
    /// columns are, but may not transform them differently.
    pub fn complete(&self, given: ReadOptions) -> Result<ReadOptions> {
        if given.arcsinh.is_some_and(|cofactor| Some(cofactor) != self.arcsinh) {
            refuse!([
                option("arcsinh"),
                " differs from what the model was fitted with; leave it out"
            ]);
        }
        if given.compensate && !self.compensate {
            refuse!(["the model was fitted without ", option("compensate"), "; leave it out"]);
        }
        Ok(ReadOptions {
            columns: given.columns.or_else(|| self.columns.clone()),
            mass: given.mass.or_else(|| self.mass.clone()),
            arcsinh: self.arcsinh,
            compensate: self.compensate,
            phases: given.phases.or(self.phases),
            phase: given.phase.or(self.phase),
            ..given
        })
    }
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Container<S, P, M> {
    format: S,
    version: u32,
    kind: S,
    preprocessing: P,
    model: M,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    invalid(format!("the model is damaged: {cause}"))
}

impl Saved {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (preprocessing, model) = (&self.preprocessing, &self.model);
        let file = Container {
            format: FORMAT,
            version: VERSION,
            kind: model.kind(),
            preprocessing,
            model,
        };
        serde_json::to_writer(&mut *out, &file)?;
        writeln!(out)
    }

    /// Writes the whole file or nothing. No file of `inputs` is replaced.
    pub fn save(&self, path: &Path, inputs: &[PathBuf]) -> Result<()> {
        let (mut folder, name) = Self::destination(path, inputs)?;
        folder.file(name, |file| self.write(file))?;
        folder.commit().map(drop)
    }

    /// The folder and name of `path`, once it is known that a model could be saved there.
    pub fn destination<'a>(path: &'a Path, inputs: &[PathBuf]) -> Result<(OutputFolder, &'a Path)> {
        let Some(name) = path.file_name().map(Path::new) else {
            refuse!("cannot write {}: it names no file", path.display());
        };
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = OutputFolder::create(folder.unwrap_or(Path::new(".")), inputs)?;
        folder.check(name)?;
        Ok((folder, name))
    }

    /// Reads a file, gzipped or not.
    pub fn load(path: &Path) -> Result<Self> {
        let (mut file, mut bytes) =
            (crate::read::open_text(path, &ReadOptions::default())?, vec![]);
        let read = file.read_to_end(&mut bytes).map_err(invalid);
        read.and_then(|_| Self::parse(&bytes)).map_err(|error| error.at(path.display()))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let version = match serde_json::from_slice::<Header>(bytes) {
            Ok(header) if header.format == FORMAT => header.version,
            Err(cause) if cause.is_eof() => refuse!("the file is truncated"),
            _ => refuse!("this is not a saved prwb model"),
        };
        if !(1..=VERSION).contains(&version) {
            refuse!(
                "the model has format version {version}, and this release reads up to {VERSION}; upgrade prwb"
            );
        }
        let file: Container<String, Preprocessing, &serde_json::value::RawValue> =
            serde_json::from_slice(bytes).map_err(damaged)?;
        let model = Fitted::parse(version, &file.kind, file.model.get())?;
        let dim = model.checked_dim().map_err(damaged)?;
        let Preprocessing { columns, vocabulary, .. } = &file.preprocessing;
        vocabulary.iter().try_for_each(Vectorizer::check).map_err(damaged)?;
        let mut widths = columns.iter().map(Vec::len).chain(vocabulary.iter().map(|v| v.dim));
        if widths.any(|width| width != dim) {
            return Err(damaged("its preprocessing gives points of another dimension"));
        }
        Ok(Self { preprocessing: file.preprocessing, model })
    }
}
