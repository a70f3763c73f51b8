//! Samples of a cohort as vectors for k-means.
//!
//! Donors differ from each other along the directions of greatest variance, where transport costs
//! most, and that can drown their classes. Log shares and correlations do not weigh by variance.

use super::partition::Partition;
use super::sampling::exceeds_sampling;
use crate::atlas::{Atlas, FeatureKind, Pieces, VectorOptions};
use crate::numeric::{centered, compressed};

use crate::{Matrix, Measures, Observer, Result};

const CELLS: usize = 64;
/// The length of the transport vectors, where the shares and the correlations each have one.
const TRANSPORT_WEIGHT: f64 = 0.6;
/// Each part is reduced to this many principal axes.
const AXES: usize = 32;

/// Some of the measures, whose points are draws.
pub(super) struct Cohort<'a> {
    pub measures: &'a Measures<'a>,
    /// The measures' indices and their numbers of points.
    pub items: &'a [usize],
    pub sizes: Vec<usize>,
    pub seed: u64,
}

impl Cohort<'_> {
    /// The centred `transport` vectors, with log shares and correlations beside them. There are
    /// none if the members of each cluster of `partition` differ only by sampling.
    pub fn vectors(
        &self,
        transport: &Matrix,
        partition: &Partition,
        observer: &dyn Observer,
    ) -> Result<Option<Matrix>> {
        let (atlas, vectors) = self.described(observer)?;
        let part = |span: std::ops::Range<usize>| {
            Matrix::from_fn(vectors.rows(), span.len(), |l, f| vectors[(l, span.start + f)])
        };
        let angles = part(atlas.span(FeatureKind::Share));
        let mut within = partition.residuals(&angles.leading_columns(atlas.cells.len()));
        within.scale(2.0);
        if !exceeds_sampling(within, &self.sizes) {
            return Ok(None);
        }
        // Half a point is added to each count, and each cloud's mean log count is taken off.
        let log_count = |region, l: usize| {
            (angles[(l, region)].sin().powi(2) * self.sizes[l] as f64 + 0.5).ln()
        };
        let log_shares =
            centered(Matrix::from_fn(angles.cols(), angles.rows(), log_count)).transpose();
        let correlations = Some(part(atlas.span(FeatureKind::Correlation)));
        let correlations = correlations.filter(|rows| exceeds_sampling(rows.clone(), &self.sizes));
        let others =
            correlations.map(|rows| scaled(rows, 1.0)).into_iter().chain([scaled(log_shares, 1.0)]);
        Ok(Some(
            others.fold(scaled(transport.clone(), TRANSPORT_WEIGHT), |all, part| all.beside(&part)),
        ))
    }

    /// An atlas of the items, and their vectors in their own order.
    fn described(&self, observer: &dyn Observer) -> Result<(Atlas, Matrix)> {
        let mut sizes = vec![0; self.measures.len()];
        self.items.iter().zip(&self.sizes).for_each(|(&l, &size)| sizes[l] = size);
        let pieces = Pieces::thinned(sizes, self.seed);
        let options = VectorOptions { cells: CELLS, seed: self.seed, threads: None };
        let atlas = Atlas::of_pieces(self.measures, &pieces, &options, observer)?;
        let (vectors, owners) =
            (atlas.vectors_of(self.measures, &pieces, observer)?, pieces.owners());
        let order =
            Vec::from_iter(self.items.iter().map(|item| owners.partition_point(|l| l < item)));
        Ok((atlas, vectors.select_rows(&order)))
    }
}

fn scaled(rows: Matrix, length: f64) -> Matrix {
    let mut rows = centered(rows);
    rows.scale(length / rows.norm().max(f64::MIN_POSITIVE));
    compressed(&rows, AXES)
}
