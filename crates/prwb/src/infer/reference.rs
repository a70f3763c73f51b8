//! A barycenter as a reference for samples: new ones, or those that it came from.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::coupling::{Coupling, coarsened};
use super::score::Norms;
use crate::barycenter::Barycenter;
use crate::data::reduce::spacings;
use crate::error::ensure;
use crate::exec::with_threads;
use crate::maps::{Distribution, Maps};
use crate::{Cloud, Matrix, Measure, Measures, Observer, Projection, Result};

/// Alignment is exact for clouds and supports of up to 2 to this power of points.
pub(super) const FINE_LEVELS: usize = 12;

/// A barycenter without its clouds, as it is saved. It holds summaries, and none of their points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// The atoms, in the data's units.
    pub support: Matrix,
    pub mass: Vec<f64>,
    #[serde(flatten)]
    pub projection: Projection,
    pub cost: f64,
    pub objective: f64,
    pub reg: f64,
    pub converged: bool,
    /// Each measure's name and label, by either of which its map is found. Both may be empty.
    pub names: Vec<String>,
    pub labels: Vec<String>,
    pub maps: Maps,
    pub distribution: Distribution,
    pub norms: Norms,
}

impl Norms {
    /// How the `measures` that `result` was computed from vary.
    pub fn of(
        result: &Barycenter,
        measures: &Measures<'_>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        Self::fit(measures, &result.weights, &result.projection, &result.atoms(), observer)
    }
}

impl Reference {
    /// `measures` are those that `result` was computed from.
    pub fn new(
        result: &Barycenter,
        measures: &Measures<'_>,
        norms: Norms,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (mut maps, distribution) = result.maps(measures, observer)?;
        maps.forget_points();
        Ok(Self {
            support: result.support.clone(),
            mass: result.mass.clone(),
            projection: result.projection.clone(),
            cost: result.cost,
            objective: result.objective,
            reg: result.reg,
            converged: result.converged(),
            names: Vec::new(),
            labels: Vec::new(),
            maps,
            distribution,
            norms,
        })
    }

    /// The number of coordinates of the data's points.
    pub fn data_dim(&self) -> usize {
        self.support.cols()
    }

    /// Refuses a reference whose parts do not fit together, as those of a damaged file may not.
    pub fn check(&self) -> Result<()> {
        let d = self.data_dim();
        Measure::borrowed(&self.support)?.with_mass(&self.mass)?;
        self.projection.check(d)?;
        self.maps.check(d)?;
        self.distribution.check(d)?;
        self.norms.check(d)
    }

    fn check_cloud(&self, cloud: &Measure<'_>) -> Result<()> {
        let (own, d) = (cloud.dim(), self.data_dim());
        ensure!(own == d, "the cloud has dimension {own}, but the barycenter has dimension {d}");
        Ok(())
    }

    /// The frame, and the barycenter in its subspace as at most 2 to the power `levels` atoms.
    fn target(&self, levels: usize) -> Result<(Projection, Cloud)> {
        let atoms = Measure::borrowed(&self.support)?.with_mass(&self.mass)?;
        let frame = self.projection.about(&atoms.mean());
        let target = coarsened(&frame.cloud(&atoms), levels).atoms;
        Ok((frame, target))
    }

    /// Each cloud moved onto the barycenter inside the subspace only, x + (T(x) − x)UUᵀ, in the
    /// data's units.
    pub fn align(&self, clouds: &[Measure<'_>], observer: &dyn Observer) -> Result<Vec<Matrix>> {
        clouds.iter().try_for_each(|cloud| self.check_cloud(cloud))?;
        let (frame, target) = self.target(FINE_LEVELS)?;
        let spacings = spacings(&target.points);
        let align = |cloud: &Measure<'_>| {
            let inside = frame.cloud(cloud);
            let images = Coupling::new(&inside, &target, FINE_LEVELS, observer)?.images(&spacings);
            Ok(frame.moved(cloud.points(), images))
        };
        with_threads(None, || clouds.par_iter().map(align).collect())
    }
}
