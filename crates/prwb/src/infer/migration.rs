//! A saved barycenter of format version 1, which held a subsample of the clouds' points.

use serde::Deserialize;

use super::reference::Reference;
use super::score::Norms;
use crate::data::{as_measures, normalized};
use crate::error::ensure;
use crate::maps::MapProblem;
use crate::{Cloud, Matrix, Observer, Projection, Result};

/// The fields that are still needed. The summaries of today's format are fitted to its points.
#[derive(Deserialize)]
pub struct ReferenceV1 {
    support: Matrix,
    mass: Vec<f64>,
    #[serde(flatten)]
    projection: Projection,
    cost: f64,
    objective: f64,
    reg: f64,
    converged: bool,
    /// One cloud after another, in the data's units.
    points: Matrix,
    point_mass: Vec<f64>,
    /// For each cloud, the number of its points here, and its weight.
    sizes: Vec<usize>,
    weights: Vec<f64>,
}

impl ReferenceV1 {
    pub fn migrate(self, observer: &dyn Observer) -> Result<Reference> {
        let Self { support, mass, projection, cost, objective, reg, converged, sizes, .. } = self;
        let (atoms, all) =
            (Cloud { points: support, mass }, Cloud { points: self.points, mass: self.point_mass });
        let listed = sizes.iter().try_fold(0usize, |sum, &size| sum.checked_add(size));
        ensure!(
            all.measure()?.dim() == atoms.measure()?.dim()
                && (listed, self.weights.len()) == (Some(all.len()), sizes.len()),
            "its points do not fit its support"
        );
        projection.check(atoms.dim())?;
        let (kept, mut rows) =
            (Vec::from_iter((0..sizes.len()).filter(|&l| sizes[l] > 0)), 0..all.len());
        let clouds = Vec::from_iter(
            kept.iter().map(|&l| all.select(&Vec::from_iter(rows.by_ref().take(sizes[l])))),
        );
        let weights = &normalized(
            "weights",
            &Vec::from_iter(kept.iter().map(|&l| self.weights[l])),
            kept.len(),
        )?;
        let measures = &as_measures(&clouds)?;
        let problem = MapProblem {
            measures,
            weights,
            projection: &projection,
            guide: Some(&atoms),
            observer,
        };
        let (mut maps, distribution) = problem.with_distribution()?;
        maps.spread_over(&kept, sizes.len());
        maps.forget_points();
        let norms = Norms::fit(measures, weights, &projection, &atoms, observer)?;
        let (Cloud { points: support, mass }, [names, labels]) = (atoms, Default::default());
        Ok(Reference {
            support,
            mass,
            projection,
            cost,
            objective,
            reg,
            converged,
            names,
            labels,
            maps,
            distribution,
            norms,
        })
    }
}
