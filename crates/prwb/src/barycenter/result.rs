//! What a barycenter returns.

use serde::{Deserialize, Serialize};

use crate::data::trim::Trimmed;
use crate::distance::Distance;
use crate::error::ensure;
use crate::maps::{Distribution, MapProblem, Maps};
use crate::numeric::manifold;
use crate::subspace::restarts::Starts;
use crate::transport::entropic::{Record, Stop};
use crate::transport::plan::Plan;
use crate::{Cloud, Matrix, Measure, Measures, Method, Observer, Projection, Result};

/// A solved barycenter problem. Only `support` is in the data's units; the rest is in the units
/// that `projection` leads to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Barycenter {
    /// The atoms, Y.
    pub support: Matrix,
    /// Their masses, q.
    pub mass: Vec<f64>,
    /// The scaling and the basis U. Unless it was held, UᵀVU is diagonal and descending.
    pub projection: Projection,
    /// Σ ω_l ⟨π^l, C^l(U)⟩.
    pub cost: f64,
    /// ⟨π^l, C^l(U)⟩ for each measure.
    pub costs: Vec<f64>,
    /// The share of `cost` in each column of the basis.
    pub direction_costs: Vec<f64>,
    /// About how much of `cost` identical clouds would have too. Zero for an explicit `reg`.
    pub entropic_bias: f64,
    /// `cost` plus the entropy term.
    pub objective: f64,
    /// The η that was used.
    pub reg: f64,
    /// Why the solver stopped.
    pub stop: Stop,
    /// One record per iteration of the start that won, on all the points.
    pub history: Vec<Record>,
    /// How the starts of `n_init` fared.
    pub starts: Starts,
    /// The free atoms' variance over that of a typical cloud, where there is no projection.
    pub spread_kept: Option<f64>,
    /// How the last sweep was computed.
    pub kernel: Method,
    /// ω, scaled to sum to one.
    pub weights: Vec<f64>,
    /// What a positive `trim` left out of each measure.
    pub trimmed: Option<Trimmed>,
    /// For a basis per measure. The basis above is then that of the relaxed problem, and `costs`
    /// are the squares of these distances.
    pub per_measure: Option<PerMeasure>,
    /// From each measure less its mean to the support less `origin`, in the subspace.
    pub(super) plans: Vec<Plan>,
    pub(super) origin: Vec<f64>,
}

impl Barycenter {
    /// Whether `stop` is a success.
    pub fn converged(&self) -> bool {
        self.stop.is_converged()
    }

    /// The length of `history`.
    pub fn iterations(&self) -> usize {
        self.history.len()
    }

    /// The coordinates of points in the subspace: scaled if the problem was, times the basis.
    pub fn transform(&self, points: &Measure<'_>) -> Result<Matrix> {
        self.projection.transform(points, self.support.cols())
    }

    /// `measure`, which was measure `l` of the problem, with the masses that it kept.
    pub fn kept<'m>(&self, l: usize, measure: &'m Measure<'_>) -> Result<Measure<'m>> {
        Trimmed::kept(self.trimmed.as_ref(), l, measure)
    }

    /// [`Self::kept`] for all the measures of the problem.
    pub fn all_kept<'m>(&self, measures: &'m [Measure<'_>]) -> Result<Vec<Measure<'m>>> {
        measures.iter().enumerate().map(|(l, measure)| self.kept(l, measure)).collect()
    }

    /// The plan of `measure`, which was measure `l` of the problem: a row per point and a column
    /// per atom.
    pub fn plan(&self, l: usize, measure: &Measure<'_>) -> Result<Matrix> {
        ensure!(l < self.costs.len(), "there is no measure {l} among {}", self.costs.len());
        if let Some(each) = &self.per_measure {
            return each.distances[l].plan();
        }
        let (rows, atoms) = self.ends(&self.kept(l, measure)?)?;
        self.plans[l].dense(&rows, &atoms)
    }

    /// Each measure's map onto the barycenter, and the barycenter as a distribution. `measures` are
    /// those that it was computed from.
    pub fn maps(
        &self,
        measures: &Measures<'_>,
        observer: &dyn Observer,
    ) -> Result<(Maps, Distribution)> {
        let (count, d) = (self.weights.len(), self.support.cols());
        ensure!(
            (measures.len(), measures.dim()) == (count, d),
            "the maps need the {count} clouds that the barycenter was computed from"
        );
        self.with_map_problem(measures, Some(&self.atoms()), observer, |problem| {
            problem.with_distribution()
        })
    }

    pub(crate) fn atoms(&self) -> Cloud {
        Cloud { points: self.support.clone(), mass: self.mass.clone() }
    }

    /// Calls `work` with what the measures kept.
    pub(super) fn with_map_problem<T>(
        &self,
        measures: &Measures<'_>,
        guide: Option<&Cloud>,
        observer: &dyn Observer,
        work: impl FnOnce(MapProblem<'_>) -> Result<T>,
    ) -> Result<T> {
        let measures = &measures.kept(self.trimmed.as_ref())?;
        work(MapProblem {
            measures,
            weights: &self.weights,
            projection: &self.projection,
            guide,
            observer,
        })
    }

    /// The points that one of `plans` is between, for a measure with its kept masses.
    pub(super) fn ends(&self, measure: &Measure<'_>) -> Result<(Cloud, Matrix)> {
        ensure!(
            measure.dim() == self.support.cols(),
            "the cloud is not one that this barycenter was computed from"
        );
        let (scaling, basis) = (self.projection.scaling.as_ref(), self.projection.basis());
        let (measure, support) = (measure.scaled(scaling), Measure::borrowed(&self.support)?);
        Ok((
            Cloud::projected(&measure, &measure.mean(), basis),
            support.scaled(scaling).project(&self.origin, basis),
        ))
    }

    /// Turns the basis inside its span so that `displacement`, which is UᵀVU, becomes diagonal.
    pub(super) fn orient(&mut self, displacement: &Matrix, held: bool) {
        let Some(basis) = &mut self.projection.basis else { return };
        if held {
            self.direction_costs =
                (0..basis.cols()).map(|axis| displacement[(axis, axis)].max(0.0)).collect();
        } else {
            (*basis, self.direction_costs) = manifold::canonical(basis, displacement);
        }
    }
}

/// What a barycenter with a basis per measure adds to its result. The values compare with its
/// `objective`, which is its `cost` unless `reg` is positive.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PerMeasure {
    /// From each measure to the barycenter, with its basis and plan.
    pub distances: Vec<Distance>,
    /// The value of the relaxed problem, in which all share the barycenter's `basis`.
    pub relaxed_objective: f64,
    /// The objective of problem (4) at the relaxed barycenter.
    pub start_objective: f64,
}
