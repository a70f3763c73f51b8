//! A fitted clustering, which can place new measures.

use serde::{Deserialize, Serialize};

use super::options::{ClusterOptions, ClusterSubspace};
use super::pass::{AssignmentPass, Needed, Outcome};
use super::shape::{Shape, View};
use crate::data::normalized;
use crate::error::{ensure, ensure_fits};
use crate::exec::with_threads;
use crate::{Dim, Matrix, Measure, Measures, Observer, Projection, Result};

/// The barycenter of one cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Center {
    /// A row per atom, in the data's units.
    pub support: Matrix,
    /// The mass of each atom.
    pub mass: Vec<f64>,
    /// With per-cluster subspaces, the one that this centre was computed in.
    pub basis: Option<Matrix>,
}

/// All that assigning a measure needs. Saved files hold these fields under these names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// The scaling and the shared subspace. All distances are in the scaled units.
    #[serde(flatten)]
    pub projection: Projection,
    /// Larger clouds are reduced to this many atoms.
    pub atoms: usize,
    /// A positive η assigns by the cost of Sinkhorn's plan.
    pub assign_reg: Option<f64>,
    /// One for each cluster.
    pub centers: Vec<Center>,
    /// The settings that it was fitted with. The first files lack them.
    #[serde(default)]
    pub(super) options: Option<ClusterOptions>,
}

/// Where each measure belongs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Assignment {
    /// The cluster of each measure.
    pub labels: Vec<usize>,
    /// The Wasserstein distance to that centre.
    pub distances: Vec<f64>,
    /// 1 − distance / (distance to the next centre): 0 on a boundary, 1 at the centre.
    pub margins: Vec<f64>,
}

impl From<Outcome> for Assignment {
    fn from(outcome: Outcome) -> Self {
        let margin = |(cost, next): (&f64, &f64)| {
            if next > cost { 1.0 - (cost / next).sqrt() } else { 0.0 }
        };
        Self {
            margins: outcome.costs.iter().zip(&outcome.runner_up).map(margin).collect(),
            distances: outcome.costs.iter().map(|cost| cost.sqrt()).collect(),
            labels: outcome.labels,
        }
    }
}

impl Model {
    /// The number of coordinates of the data's points.
    pub fn data_dim(&self) -> usize {
        self.centers.first().map_or(0, |center| center.support.cols())
    }

    /// The dimension of the space in which measures are assigned.
    pub fn dim(&self) -> usize {
        self.projection.basis().map_or(self.data_dim(), Matrix::cols)
    }

    /// The settings that it was fitted with, or for the first files those that the model shows.
    pub fn options(&self) -> ClusterOptions {
        let (own, scaling) =
            (self.centers.iter().find_map(|c| c.basis.as_ref()), self.projection.scaling.as_ref());
        self.options.clone().unwrap_or_else(|| ClusterOptions {
            dim: own
                .or(self.projection.basis())
                .map_or(Dim::Full, |basis| Dim::Exactly(basis.cols())),
            subspace: if own.is_some() {
                ClusterSubspace::PerCluster
            } else {
                ClusterSubspace::Shared
            },
            atoms: self.atoms,
            assign_reg: self.assign_reg,
            standardize: scaling.is_some_and(|by| by.whitening.is_none()),
            whiten: scaling.is_some_and(|by| by.whitening.is_some()),
            ..ClusterOptions::default()
        })
    }

    /// The sum of the costs from the measures to their centres in the full space, which can be
    /// compared between subspaces.
    pub fn full_cost(
        &self,
        measures: &Measures<'_>,
        threads: Option<usize>,
        observer: &dyn Observer,
    ) -> Result<f64> {
        let labels = self.assign(measures, threads, observer)?.labels;
        let full = Self {
            projection: Projection::new(self.projection.scaling.clone(), None),
            ..self.clone()
        };
        let distances = full.distances(measures, threads, observer)?;
        Ok(distances.iter_rows().zip(labels).map(|(row, label)| row[label].powi(2)).sum())
    }

    /// Refuses a model whose parts do not fit together, as one from a damaged file may not.
    pub fn check(&self) -> Result<()> {
        let dim = self.data_dim();
        ensure!(!self.centers.is_empty(), "the model has no centres");
        ClusterOptions { atoms: self.atoms, ..ClusterOptions::default() }.check(dim)?;
        for (c, center) in self.centers.iter().enumerate() {
            let measure =
                Measure::borrowed(&center.support).and_then(|m| m.with_mass(&center.mass));
            let measure = measure.map_err(|error| error.at(format_args!("centre {c}")))?;
            ensure!(measure.dim() == dim, "centre {c} and centre 0 differ in dimension");
        }
        self.projection.check(dim)
    }

    /// Each measure's nearest centre.
    pub fn assign(
        &self,
        measures: &Measures<'_>,
        threads: Option<usize>,
        observer: &dyn Observer,
    ) -> Result<Assignment> {
        Ok(self.pass(measures, Needed::RunnerUp, threads, observer)?.into())
    }

    /// The distance from each measure (row) to each centre (column).
    pub fn distances(
        &self,
        measures: &Measures<'_>,
        threads: Option<usize>,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        let costs = self.pass(measures, Needed::All, threads, observer)?.bounds;
        Matrix::new(measures.len(), self.centers.len(), costs.into_iter().map(f64::sqrt).collect())
    }

    fn pass(
        &self,
        measures: &Measures<'_>,
        search: Needed,
        threads: Option<usize>,
        observer: &dyn Observer,
    ) -> Result<Outcome> {
        self.check()?;
        ensure!(
            measures.dim() == self.data_dim(),
            "the clouds have dimension {}, but the model was fitted to dimension {}",
            measures.dim(),
            self.data_dim()
        );
        ensure_fits("a table of items and clusters", measures.len(), self.centers.len())?;
        let shape = |Center { support, mass, .. }: &Center| {
            Ok(Shape::new(
                self.projection.apply(support.clone()),
                normalized("mass", mass, mass.len())?,
            ))
        };
        let centers = self.centers.iter().map(shape).collect::<Result<_>>()?;
        let view = View { basis: self.projection.basis.clone(), atoms: self.atoms };
        let pass = AssignmentPass {
            search,
            reg: self.assign_reg,
            ..AssignmentPass::new(view, centers, (0..measures.len()).collect())
        };
        with_threads(threads, || {
            pass.over(&measures.scaled(self.projection.scaling.as_ref()), observer)
        })
    }
}

/// One assignment of all the measures.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Round {
    /// The cluster of each measure.
    pub labels: Vec<usize>,
    /// The mean cost in that round's subspace. It can rise while the subspace turns.
    pub cost: f64,
}

/// A partition of measures. No cluster is empty, and they are numbered from the largest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clustering {
    /// What places new measures.
    pub model: Model,
    /// Where the fitted measures belong.
    pub assignment: Assignment,
    /// The mean squared distance from a measure to its centre.
    pub cost: f64,
    /// The number of rounds.
    pub iterations: usize,
    /// Whether the last round met the tolerance.
    pub converged: bool,
    /// (measure, label) for the sample that the linear start saw, or for the measures drawn.
    pub start: Vec<(usize, usize)>,
    /// The assignment that opened each round, and then the final one.
    pub history: Vec<Round>,
    /// The number of transport problems that the rounds solved. Bounds skipped the others.
    pub transports: usize,
}
