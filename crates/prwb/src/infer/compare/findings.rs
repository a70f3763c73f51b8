//! Where the groups differ: in which columns, and in which populations.

use super::arrangements::Arrangements;
use super::result::{Column, LEVEL, Population, State, averaged};
use super::statistics::{Features, Trials};
use crate::Matrix;
use crate::atlas::{Atlas, Feature, FeatureKind, SLICE_EDGES};
use crate::numeric::{axpy, dot};

/// A difference is one sample's own if that sample makes up more than this share of it.
const ONE_SAMPLE: f64 = 0.6;

/// Regions are ranked by their change times this power of their share. Above zero, a population
/// beats its parts, and below one it beats a broader region that dilutes it.
const SIZE_POWER: f64 = 0.25;

/// A finished test.
pub(super) struct Findings<'a> {
    pub atlas: &'a Atlas,
    /// A row for each unit that was permuted, and the sample that each comes from.
    pub vectors: &'a Matrix,
    pub owners: &'a [usize],
    /// Each sample's group.
    pub membership: &'a [usize],
    pub arrangements: &'a Arrangements,
    pub features: &'a Features,
    pub trials: &'a Trials,
    /// The true contrasts, and [`Features::correlations`] with them.
    pub contrasts: &'a Matrix,
    pub correlations: &'a [Matrix; 2],
}

impl Findings<'_> {
    fn square(&self, feature: usize) -> f64 {
        let correlations = self.correlations[0].row(feature);
        dot(correlations, correlations)
    }

    pub fn clearest(&self) -> Feature {
        let squares = self.correlations[1].squared_norms();
        let span = self.atlas.span(self.trials.strongest());
        let best = span.max_by(|&a, &b| squares[a].total_cmp(&squares[b]));
        self.atlas.features().swap_remove(best.expect("a kind with evidence has features"))
    }

    /// `sample_means` has a row per sample, in the data's units.
    pub fn columns(&self, sample_means: &Matrix) -> Vec<Column> {
        let adjusted = self.trials.adjustment([FeatureKind::Mean, FeatureKind::Quantile]);
        let means = averaged(sample_means, self.membership);
        let column = |j: usize| {
            let own = self.atlas.quantiles_of(j).chain([j]);
            Column {
                ratio: self.cost_ratio(j),
                p_value: adjusted(own.map(|f| self.square(f)).fold(0.0, f64::max)),
                means: means.column(j),
                sample_means: sample_means.column(j),
            }
        };
        (0..sample_means.cols()).map(column).collect()
    }

    /// The transport cost along a column that the labels explain, over what any labels would.
    fn cost_ratio(&self, column: usize) -> f64 {
        let (mut explained, mut total) = (0.0, 0.0);
        for (f, edges) in self.atlas.quantiles_of(column).zip(SLICE_EDGES.windows(2)) {
            let mut quantiles = vec![0.0; self.owners.len()];
            for part in [column, f] {
                axpy(&mut quantiles, self.features.lengths[part], self.features.values(part));
            }
            let along =
                self.contrasts.iter_rows().map(|contrast| dot(contrast, &quantiles).powi(2));
            explained += (edges[1] - edges[0]) * along.sum::<f64>();
            total += (edges[1] - edges[0]) * dot(&quantiles, &quantiles);
        }
        let chance = total * self.arrangements.width() as f64 / self.arrangements.freedom as f64;
        if chance > 0.0 { explained / chance } else { 0.0 }
    }

    pub fn populations(&self) -> Vec<Population> {
        let adjusted = self.trials.adjustment([FeatureKind::Share, FeatureKind::State]);
        let p_value = |f: usize| if self.is_shared(f) { adjusted(self.square(f)) } else { 1.0 };
        let differs = |f: &usize| adjusted(self.square(*f)) <= LEVEL && self.is_shared(*f);
        let first_share = self.atlas.span(FeatureKind::Share).start;
        // The change within a region: of a column in the atlas's units, or of the share over itself.
        let strength = |region: usize| {
            let change = |f: usize| self.square(f).sqrt() * self.features.lengths[f];
            let size = self.atlas.region_share(region);
            let weight = size.powf(SIZE_POWER);
            let states = self.atlas.state_of(region).filter(differs).map(|f| weight * change(f));
            let share = Some(first_share + region)
                .filter(differs)
                .map(|f| 2.0 * change(f) * weight / size.sqrt());
            Some((states.chain(share).reduce(f64::max)?, region))
        };
        let mut ranked = Vec::from_iter((0..self.atlas.regions.len()).filter_map(strength));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        let population = |region: usize| {
            let (center, span) = (self.atlas.region_center(region), self.atlas.state_of(region));
            let mut changed = Vec::from_iter(span.clone().filter(differs));
            changed.sort_by(|&a, &b| self.square(b).total_cmp(&self.square(a)));
            let state = |f: usize| {
                let column = f - span.start;
                let level =
                    |vector: &[f64]| center[column] + self.atlas.units[column].1 * vector[f];
                let (means, sample_means) = self.by_group_and_sample(level);
                State { column, p_value: p_value(f), means, sample_means }
            };
            let (states, share_p_value) =
                (Vec::from_iter(changed.into_iter().map(state)), p_value(first_share + region));
            let (shares, sample_shares) =
                self.by_group_and_sample(|vector| self.atlas.share_in(vector, region));
            Population {
                region,
                markers: self.atlas.markers(region),
                p_value: states.iter().map(|state| state.p_value).fold(share_p_value, f64::min),
                center,
                share_p_value,
                states,
                shares,
                sample_shares,
            }
        };
        self.atlas
            .distinct(ranked.into_iter().map(|(_, region)| region))
            .into_iter()
            .map(population)
            .collect()
    }

    /// Whether a feature's difference comes from more than one sample.
    fn is_shared(&self, feature: usize) -> bool {
        let fitted = self.contrasts.weighted_sum(self.correlations[0].row(feature));
        let parts = fitted.iter().zip(self.features.values(feature)).map(|(a, b)| a * b);
        parts.fold(0.0, f64::max) <= ONE_SAMPLE * self.square(feature)
    }

    fn by_group_and_sample(&self, value: impl Fn(&[f64]) -> f64) -> (Vec<f64>, Vec<f64>) {
        let units = Matrix::from_fn(self.owners.len(), 1, |unit, _| value(self.vectors.row(unit)));
        let samples = averaged(&units, self.owners);
        (averaged(&samples, self.membership).into_data(), samples.into_data())
    }
}
