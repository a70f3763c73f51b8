//! What a predictor rests on.

use serde::{Deserialize, Serialize};

use super::linear::Linear;
use crate::Matrix;
use crate::atlas::{Atlas, FeatureKind};
use crate::numeric::centered;
use crate::numeric::dot;

const MOST_POPULATIONS: usize = 10;

/// A region that predictions rest on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Driver {
    /// Its index among the atlas's regions.
    pub region: usize,
    /// The summed importance of its share and its state.
    pub importance: f64,
    /// The column whose level within it matters most, if that matters more than its share.
    pub state: Option<usize>,
    /// The class that a rise in that share or level speaks for. For an outcome it is 1 for higher
    /// and 0 for lower.
    pub favors: usize,
}

/// An importance is a share of the variance of the predictions for the samples that were fitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drivers {
    /// Each feature's importance. They sum to one, and a few may be slightly negative.
    pub features: Vec<f64>,
    /// Each column's. A region's share counts toward the columns that set the region apart.
    pub columns: Vec<f64>,
    /// The most important regions, which overlap little.
    pub populations: Vec<Driver>,
}

impl Drivers {
    pub(super) fn of(atlas: &Atlas, linear: &Linear, vectors: &Matrix) -> Self {
        let inputs = centered(linear.inputs(vectors));
        let outputs = inputs.times_t(&linear.weights);
        let (covariances, weights) = (inputs.t_times(&outputs), linear.weights.transpose());
        let total = outputs.norm().powi(2).max(f64::MIN_POSITIVE);
        let each = covariances.iter_rows().zip(weights.iter_rows());
        let features = Vec::from_iter(each.map(|(a, b)| dot(a, b) / total));

        let mut columns = vec![0.0; atlas.data_dim()];
        for (feature, importance) in atlas.features().iter().zip(&features) {
            let mut parts = Vec::from_iter(feature.columns.iter().flatten().map(|&j| (j, 1.0)));
            if let (FeatureKind::Share, Some(region)) = (feature.kind, feature.region) {
                parts.extend(
                    atlas.markers(region).iter().map(|m| (m.column, m.offset.powi(2) + 1e-12)),
                );
            }
            let sum: f64 = parts.iter().map(|part| part.1).sum();
            parts.iter().for_each(|(j, part)| columns[*j] += importance * part / sum);
        }

        let first_share = atlas.span(FeatureKind::Share).start;
        let driver = |region: usize| {
            let states = atlas.state_of(region);
            let own = states.clone().chain([first_share + region]);
            let main = own.clone().max_by(|&a, &b| features[a].total_cmp(&features[b]));
            let main = main.expect("a region has a share");
            let favors = match weights.row(main) {
                [weight] => usize::from(*weight > 0.0),
                each => (0..each.len()).max_by(|&a, &b| each[a].total_cmp(&each[b])).unwrap_or(0),
            };
            let state = states.contains(&main).then(|| main - states.start);
            Driver { region, importance: own.map(|f| features[f]).sum(), state, favors }
        };
        let all = Vec::from_iter((0..atlas.regions.len()).map(driver));
        let mut ranked =
            Vec::from_iter((0..all.len()).filter(|&region| all[region].importance > 0.0));
        ranked.sort_by(|&a, &b| all[b].importance.total_cmp(&all[a].importance));
        let kept = atlas.distinct(ranked).into_iter().take(MOST_POPULATIONS);
        Self { populations: kept.map(|region| all[region].clone()).collect(), features, columns }
    }

    pub(super) fn fit_within(&self, atlas: &Atlas, classes: usize) -> bool {
        let fits = |driver: &Driver| {
            driver.region < atlas.regions.len()
                && driver.favors < classes
                && driver.state.is_none_or(|column| column < atlas.data_dim())
        };
        (self.features.len(), self.columns.len()) == (atlas.width(), atlas.data_dim())
            && self.populations.iter().all(fits)
    }
}
