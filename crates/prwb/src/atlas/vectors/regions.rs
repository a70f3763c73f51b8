//! The regions of an atlas, in terms that a user knows.

use serde::{Deserialize, Serialize};

use super::atlas::Atlas;

/// A region is described by up to this many columns, in which it lies this many units from the rest.
const MOST_MARKERS: usize = 5;
const MARKED: f64 = 0.5;
/// A region adds nothing to those before it once they hold this share of its points.
const COVERED: f64 = 1.0 / 3.0;

/// A column that sets a region apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Marker {
    /// The column's index.
    pub column: usize,
    /// The region's mean less that of all the points, in standard deviations.
    pub offset: f64,
}

impl Atlas {
    /// A region's share of the pooled points.
    pub(crate) fn region_share(&self, region: usize) -> f64 {
        self.regions[region].iter().map(|&cell| self.cells.mass[cell]).sum()
    }

    /// A region's mean, in the atlas's units.
    pub(crate) fn region_offsets(&self, region: usize) -> Vec<f64> {
        self.cells.select(&self.regions[region]).mean()
    }

    /// A region's mean, in the data's units.
    pub fn region_center(&self, region: usize) -> Vec<f64> {
        let each = self.region_offsets(region).into_iter().zip(&self.units);
        each.map(|(offset, (origin, unit))| origin + unit * offset).collect()
    }

    /// The columns that set a region apart, the clearest first.
    pub fn markers(&self, region: usize) -> Vec<Marker> {
        let offsets = self.region_offsets(region).into_iter().enumerate();
        let mut markers = Vec::from_iter(offsets.map(|(column, offset)| Marker { column, offset }));
        markers.sort_by(|a, b| b.offset.abs().total_cmp(&a.offset.abs()));
        let clear = markers.iter().take_while(|marker| marker.offset.abs() >= MARKED).count();
        markers.truncate(clear.clamp(1, MOST_MARKERS));
        markers
    }

    /// Those of the `ranked` regions that the ones kept before them do not cover.
    pub(crate) fn distinct(&self, ranked: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut is_taken = vec![false; self.cells.len()];
        let is_new = |&region: &usize| {
            let cells = &self.regions[region];
            let taken: f64 =
                cells.iter().filter(|&&c| is_taken[c]).map(|&c| self.cells.mass[c]).sum();
            let is_new = taken < COVERED * self.region_share(region);
            cells.iter().for_each(|&cell| is_taken[cell] |= is_new);
            is_new
        };
        ranked.into_iter().filter(is_new).collect()
    }
}
