//! What each entry of a vector means.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::atlas::Atlas;

/// The levels between which a column's quantiles are averaged. The tails are cut finely.
pub(crate) const SLICE_EDGES: [f64; 13] =
    [0.0, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 0.997, 1.0];
pub(super) const SLICES: usize = SLICE_EDGES.len() - 1;

/// The parts of a vector, in their order. Each sees what the others miss.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FeatureKind {
    /// Each column's mean.
    Mean,
    /// Where transport on a line sends each slice of a column, less the column's mean. The last
    /// are those of the points' distances from their cells' centres.
    Quantile,
    /// The log of each column's variance, given the others.
    Spread,
    /// The correlation of each pair of columns, given the others, on Fisher's scale.
    Correlation,
    /// The arcsine of the root of each region's share of the points.
    Share,
    /// The mean of each column within each broad region, less the atlas's.
    State,
}

impl FeatureKind {
    /// Every kind, in the order of a vector.
    pub const ALL: [Self; 6] =
        [Self::Mean, Self::Quantile, Self::Spread, Self::Correlation, Self::Share, Self::State];
}

/// One entry of a vector.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Feature {
    /// The part of the vector that it belongs to.
    pub kind: FeatureKind,
    /// The columns that it is about. It has none if it is about principal axes or remoteness.
    pub columns: [Option<usize>; 2],
    /// The region that it is about.
    pub region: Option<usize>,
    /// Its slice, or its axes.
    indices: [usize; 2],
}

impl Feature {
    /// Its name, in terms of the data's `columns`.
    pub fn name(&self, columns: &[String]) -> String {
        let axis = |side: usize| match self.columns[side] {
            Some(j) => columns[j].clone(),
            None if self.kind == FeatureKind::Quantile => "remoteness".into(),
            None => format!("pc{}", self.indices[side] + 1),
        };
        let region = self.region.map_or(0, |region| region + 1);
        match self.kind {
            FeatureKind::Mean => format!("mean({})", axis(0)),
            FeatureKind::Quantile => {
                let [from, to] = [0, 1].map(|end| SLICE_EDGES[self.indices[0] + end]);
                format!("quantiles({}, {from} to {to})", axis(0))
            }
            FeatureKind::Spread => format!("spread({})", axis(0)),
            FeatureKind::Correlation => format!("correlation({}, {})", axis(0), axis(1)),
            FeatureKind::Share => format!("share(region {region})"),
            FeatureKind::State => format!("state(region {region}, {})", axis(0)),
        }
    }
}

impl Atlas {
    /// The places in a vector of the features of one kind.
    pub fn span(&self, kind: FeatureKind) -> Range<usize> {
        let (dim, axes, regions) = (self.data_dim(), self.correlated(), self.regions.len());
        let (pairs, states) = (axes * (axes - 1) / 2, (regions - self.first_broad) * dim);
        let widths = [dim, (dim + 1) * SLICES, axes, pairs, regions, states];
        let start = widths[..kind as usize].iter().sum();
        start..start + widths[kind as usize]
    }

    /// The spans of the kinds that have any features.
    pub(crate) fn spans(&self) -> Vec<Range<usize>> {
        FeatureKind::ALL
            .iter()
            .map(|&kind| self.span(kind))
            .filter(|span| !span.is_empty())
            .collect()
    }

    /// The length of a vector.
    pub fn width(&self) -> usize {
        self.span(FeatureKind::State).end
    }

    /// The meaning of each entry of a vector.
    pub fn features(&self) -> Vec<Feature> {
        use FeatureKind::{Correlation, Mean, Quantile, Share, Spread, State};
        let (dim, axes, regions) = (self.data_dim(), self.correlated(), self.regions.len());
        let column = |axis: usize| self.axes.is_none().then_some(axis);
        let mut all = Vec::with_capacity(self.width());
        let mut add =
            |kind, columns, region, indices| all.push(Feature { kind, columns, region, indices });
        (0..dim).for_each(|j| add(Mean, [Some(j), None], None, [0; 2]));
        for j in 0..=dim {
            (0..SLICES)
                .for_each(|slice| add(Quantile, [(j < dim).then_some(j), None], None, [slice, 0]));
        }
        (0..axes).for_each(|a| add(Spread, [column(a), None], None, [a, 0]));
        for b in 0..axes {
            (0..b).for_each(|a| add(Correlation, [column(a), column(b)], None, [a, b]));
        }
        (0..regions).for_each(|region| add(Share, [None; 2], Some(region), [0; 2]));
        for region in self.first_broad..regions {
            (0..dim).for_each(|j| add(State, [Some(j), None], Some(region), [0; 2]));
        }
        all
    }

    /// The places of a column's quantiles. The column after the last is remoteness.
    pub(crate) fn quantiles_of(&self, column: usize) -> Range<usize> {
        let start = self.span(FeatureKind::Quantile).start + column * SLICES;
        start..start + SLICES
    }

    /// The places of a region's state, which are none unless it is broad.
    pub(crate) fn state_of(&self, region: usize) -> Range<usize> {
        let (first, dim) = (self.span(FeatureKind::State).start, self.data_dim());
        let broad = region.checked_sub(self.first_broad);
        broad.map_or(0..0, |at| first + at * dim..first + (at + 1) * dim)
    }

    /// The share of a cloud's points that lie in a region.
    pub fn share_in(&self, vector: &[f64], region: usize) -> f64 {
        vector[self.span(FeatureKind::Share).start + region].sin().powi(2)
    }
}
