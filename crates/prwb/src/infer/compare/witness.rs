//! Scores single points by what they add to the features that tell the groups apart.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::statistics::{Features, log_likelihood};
use crate::atlas::{Atlas, FeatureKind};
use crate::error::ensure;
use crate::exec::with_threads;
use crate::numeric::{axpy, dot};
use crate::{Matrix, Measure, Observer, Result};

/// A feature's weight is exp(z² / T) − 1, where T is this or more. T rises with the greatest z²,
/// so that the clearest population leaves the others a say.
const TEMPERATURE: f64 = 4.0;
/// About the standard deviation of a column within a region, in the atlas's units.
const SPREAD_WITHIN: f64 = 0.7;

/// A function of a point for each group, which is affine within each cell of an atlas.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    atlas: Atlas,
    /// For each group, a row per cell: the slopes, and then the intercept.
    functions: Vec<Matrix>,
    /// The first population that holds each cell.
    populations: Vec<Option<usize>>,
}

impl Witness {
    /// `regions` are the populations'. `contrasts` has one unit row for each group, and the samples have `freedom` to vary.
    pub(super) fn new(
        atlas: Atlas,
        regions: &[usize],
        features: &Features,
        contrasts: &[Matrix],
        freedom: usize,
    ) -> Self {
        let function = |contrast: &Matrix| {
            let [plain, damped] = features.correlations(contrast).map(Matrix::into_data);
            let z = |r: f64| (freedom as f64 * log_likelihood(r * r)).sqrt().copysign(r);
            function(
                &atlas,
                &Vec::from_iter(plain.iter().zip(damped).map(|(&a, b)| (z(a) + z(b)) / 2.0)),
            )
        };
        let first = |cell| regions.iter().position(|&region| atlas.regions[region].contains(&cell));
        Self {
            functions: contrasts.par_iter().map(function).collect(),
            populations: (0..atlas.cells.len()).map(first).collect(),
            atlas,
        }
    }

    /// For each point, how strongly its region belongs to `group` and not to the others.
    pub fn scores(
        &self,
        points: &Measure<'_>,
        group: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        ensure!(group < self.functions.len(), "there is no group {group}");
        let dim = points.dim();
        self.each(points, observer, |point, cell| {
            let function = self.functions[group].row(cell);
            dot(&function[..dim], point) + function[dim]
        })
    }

    /// For each point, the first of the comparison's populations that holds it.
    pub fn populations(
        &self,
        points: &Measure<'_>,
        observer: &dyn Observer,
    ) -> Result<Vec<Option<usize>>> {
        self.each(points, observer, |_, cell| self.populations[cell])
    }

    fn each<T: Clone + Send>(
        &self,
        points: &Measure<'_>,
        observer: &dyn Observer,
        value: impl Fn(&[f64], usize) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.atlas.check_dim(points.dim())?;
        let block = |rows| {
            observer.check()?;
            let (placed, cells) = self.atlas.place(points.select(rows));
            Ok(Vec::from_iter(
                placed.iter_rows().zip(cells).map(|(point, cell)| value(point, cell)),
            ))
        };
        let blocks = Vec::from_iter(points.block_ranges(0..points.len()));
        with_threads(None, || {
            Ok(blocks.into_par_iter().map(block).collect::<Result<Vec<_>>>()?.concat())
        })
    }
}

/// The mean over the shares and states, weighted by their evidence, of each one's `z` times the
/// standardised influence of a point on it.
fn function(atlas: &Atlas, z: &[f64]) -> Matrix {
    let (dim, shares, states) =
        (atlas.data_dim(), atlas.span(FeatureKind::Share), atlas.span(FeatureKind::State));
    let greatest = z[shares.start..].iter().map(|z| z * z).fold(0.0, f64::max);
    let temperature = TEMPERATURE.max(greatest / TEMPERATURE);
    let weight = |f: usize| {
        let peers = if shares.contains(&f) { shares.len() } else { states.len() };
        (z[f] * z[f] / temperature).exp_m1() / peers as f64
    };
    let total = (shares.start..z.len()).map(weight).sum::<f64>().max(f64::MIN_POSITIVE);
    let pull = |f: usize| z[f] * weight(f) / total;

    let (mut function, mut everywhere) =
        (Matrix::zeros(atlas.cells.len(), dim + 1), vec![0.0; dim + 1]);
    for (region, cells) in atlas.regions.iter().enumerate() {
        let (share, mut inside) = (atlas.region_share(region), vec![0.0; dim + 1]);
        let step = pull(shares.start + region) / (share * (1.0 - share) + 1e-4).sqrt();
        let slopes = Vec::from_iter(
            atlas.state_of(region).map(|f| pull(f) / (SPREAD_WITHIN * share.sqrt())),
        );
        inside[..slopes.len()].copy_from_slice(&slopes);
        inside[dim] = step - dot(&slopes, &atlas.region_offsets(region)[..slopes.len()]);
        cells.iter().for_each(|&cell| axpy(function.row_mut(cell), 1.0, &inside));
        everywhere[dim] -= step * share;
    }
    function.shift_rows(1.0, &everywhere);
    function
}
