//! A barycenter as a reference for samples: new ones, or those that it came from.

use std::borrow::Cow;

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::coupling::{Coupling, coarsened};
use super::pool::Pool;
use super::score::Norms;
use crate::barycenter::Barycenter;
use crate::data::reduce::spacings;
use crate::data::{as_measures, equal, positive, some_of};
use crate::error::{ensure, ensure_fits};
use crate::exec::with_threads;
use crate::numeric::{axpy, random, rng};
use crate::{Cloud, Matrix, Measure, Measures, Observer, Projection, Result};

/// A reference keeps about this many coordinates, within these numbers of points.
const COORDINATES: usize = 400_000;
const POINTS: (usize, usize) = (1_024, 16_384);
/// It keeps at least this many points of each cloud that it keeps any of.
const POINTS_PER_CLOUD: usize = 8;
/// Alignment is exact for clouds and supports of up to 2 to this power of points.
pub(super) const FINE_LEVELS: usize = 12;

/// What scoring, aligning and sampling need of a barycenter. This is the saved form too.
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
    /// Some points of the clouds, one cloud after another, in the data's units. The atoms cannot
    /// stand in for them: outside the subspace they are means, and have little spread.
    pub(super) points: Matrix,
    /// Each point's mass over the mean in its cloud.
    pub(super) point_mass: Vec<f64>,
    /// Where each point lies in the subspace once it is aligned, about the barycenter's mean.
    images: Matrix,
    /// For each cloud, the number of its points here, and its weight.
    pub(super) sizes: Vec<usize>,
    weights: Vec<f64>,
    /// The first files lack this.
    #[serde(default)]
    norms: Option<Norms>,
}

impl Reference {
    /// `measures` are those that `result` was computed from.
    pub fn new(
        result: &Barycenter,
        measures: &[Measure<'_>],
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (count, d) = (result.weights.len(), result.support.cols());
        ensure!(
            measures.len() == count && measures.iter().all(|measure| measure.dim() == d),
            "a reference needs the {count} clouds that the barycenter was computed from"
        );
        let measures = &result.all_kept(measures)?;
        let budget = (COORDINATES / d).clamp(POINTS.0, POINTS.1);
        let kept = some_of(positive(&result.weights), budget / POINTS_PER_CLOUD, &mut rng(0, 0));
        let views: Vec<Measure<'_>> = kept.iter().map(|&l| measures[l].view()).collect();
        let pool = Pool::new(&views, budget, &mut rng(0, 1));
        let clouds = pool.deal(kept.len(), |i| Some(pool.owner[i]));
        let mut sizes = vec![0; count];
        kept.iter().zip(&pool.sizes).for_each(|(&l, &size)| sizes[l] = size);
        let reference = Self {
            support: result.support.clone(),
            mass: result.mass.clone(),
            projection: result.projection.clone(),
            cost: result.cost,
            objective: result.objective,
            reg: result.reg,
            converged: result.converged(),
            points: pool.all.points,
            point_mass: pool.all.mass,
            images: Matrix::default(),
            sizes,
            weights: result.weights.clone(),
            norms: Some(Norms::fit(
                &Measures::new(measures)?,
                &result.weights,
                &result.projection,
                &Cloud { points: result.support.clone(), mass: result.mass.clone() },
                observer,
            )?),
        };
        let (frame, target) = reference.target(FINE_LEVELS)?;
        let spacings = spacings(&target.points);
        let place = |(l, cloud): (usize, &Cloud)| {
            let inside = frame.cloud(&cloud.measure()?);
            let coupling = Coupling::new(&inside, &target, FINE_LEVELS, observer)?;
            Ok(coupling.images(&spacings, Some(&mut rng(1, l as u64))))
        };
        let images: Result<Vec<Matrix>> =
            with_threads(None, || clouds.par_iter().enumerate().map(place).collect());
        Ok(Self { images: Matrix::stack(target.points.cols(), &images?), ..reference })
    }

    /// The number of coordinates of the data's points.
    pub fn data_dim(&self) -> usize {
        self.support.cols()
    }

    /// Refuses a reference whose parts do not fit together, as those of a damaged file may not.
    pub fn check(&self) -> Result<()> {
        let (d, count) = (self.data_dim(), self.points.rows());
        Measure::borrowed(&self.support)?.with_mass(&self.mass)?;
        Measure::borrowed(&self.points)?.with_mass(&self.point_mass)?;
        Measure::borrowed(&self.images)?;
        ensure!(self.point_mass.iter().all(|&mass| mass > 0.0), "a point has no mass");
        self.projection.check(d)?;
        let dim = self.projection.basis().map_or(d, Matrix::cols);
        let listed = self.sizes.iter().try_fold(0usize, |sum, &size| sum.checked_add(size));
        ensure!(
            self.points.cols() == d
                && (self.images.rows(), self.images.cols()) == (count, dim)
                && (listed, self.weights.len()) == (Some(count), self.sizes.len()),
            "its points do not fit its support"
        );

        self.norms.iter().try_for_each(|norms| norms.check(d))?;
        self.weighted_points().map(drop)
    }

    /// How the samples behind the barycenter vary, which scores any others.
    pub fn norms(&self, observer: &dyn Observer) -> Result<Cow<'_, Norms>> {
        if let Some(norms) = &self.norms {
            return Ok(Cow::Borrowed(norms));
        }
        let all = Cloud { points: self.points.clone(), mass: self.point_mass.clone() };
        let mut rows = 0..all.len();
        let cloud = |&size: &usize| all.select(&Vec::from_iter(rows.by_ref().take(size)));
        let clouds = Vec::from_iter(self.sizes.iter().filter(|&&size| size > 0).map(cloud));
        let atoms = Cloud { points: self.support.clone(), mass: self.mass.clone() };
        Norms::fit(&as_measures(&clouds)?, &equal(clouds.len()), &self.projection, &atoms, observer)
            .map(Cow::Owned)
    }

    fn check_cloud(&self, cloud: &Measure<'_>) -> Result<()> {
        let (own, d) = (cloud.dim(), self.data_dim());
        ensure!(own == d, "the cloud has dimension {own}, but the barycenter has dimension {d}");
        Ok(())
    }

    /// The frame, and the barycenter in its subspace as at most 2 to the power `levels` atoms.
    pub(super) fn target(&self, levels: usize) -> Result<(Projection, Cloud)> {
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
            let images =
                Coupling::new(&inside, &target, FINE_LEVELS, observer)?.images(&spacings, None);
            Ok(frame.moved(cloud.points(), images))
        };
        with_threads(None, || clouds.par_iter().map(align).collect())
    }

    /// `count` of the clouds' points, aligned: a typical sample, with the spread of a real one.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Matrix> {
        ensure!(count > 0, "a sample must have at least 1 point");
        ensure_fits("a sample", count, 3 * self.data_dim())?;
        let rng = &mut rng(seed, 0);
        let (points, positions) = (self.weighted_points()?, random::positions(count, rng));
        let mut rows = Vec::from_iter(random::locate(&points.mass(), &positions).map(|at| at.0));
        rows.shuffle(rng);
        let frame = self.target(0)?.0;
        Ok(frame.moved(self.points.select_rows(&rows), self.images.select_rows(&rows)))
    }

    /// The points, with each cloud's masses adding up to its weight.
    fn weighted_points(&self) -> Result<Measure<'_>> {
        let (mut mass, mut start) = (vec![0.0; self.point_mass.len()], 0);
        for (&size, weight) in self.sizes.iter().zip(&self.weights) {
            axpy(&mut mass[start..start + size], weight / size as f64, &self.point_mass[start..]);
            start += size;
        }
        Measure::borrowed(&self.points)?.with_mass(&mass)
    }
}
