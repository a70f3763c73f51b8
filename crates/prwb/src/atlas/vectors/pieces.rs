//! Random parts of measures: a thinned measure, or one cut into equal pieces.

use rand::Rng as _;
use serde::{Deserialize, Serialize};

use crate::data::subsample::Count;
use crate::data::{Job, Part};
use crate::numeric::rng;
use crate::{Cloud, Measure, Measures, Observer, Result};

/// One measure gives `count` pieces, each of `size` of the points that have mass.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub count: usize,
    pub size: usize,
}

/// A cut for each measure. The pieces are numbered through all the measures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pieces {
    pub cuts: Vec<Cut>,
    pub seed: u64,
    /// Whether a measure's pieces are the same wherever it stands among the others.
    ignores_order: bool,
}

impl Pieces {
    pub fn new(cuts: Vec<Cut>, seed: u64) -> Self {
        Self { cuts, seed, ignores_order: false }
    }

    /// The same cuts, with rows that do not depend on a measure's place among the others.
    pub fn ignoring_order(self) -> Self {
        Self { ignores_order: true, ..self }
    }

    /// Each measure as one piece.
    pub fn whole(measures: &Measures<'_>, seed: u64, observer: &dyn Observer) -> Result<Self> {
        Ok(Self::thinned(measures.run(&Count, observer)?.concat(), seed))
    }

    /// One piece of each measure, or none where its size is zero.
    pub fn thinned(sizes: impl IntoIterator<Item = usize>, seed: u64) -> Self {
        let cut = |size| Cut { count: usize::from(size > 0), size };
        Self::new(sizes.into_iter().map(cut).collect(), seed)
    }

    /// The pieces of the chosen measures alone.
    pub fn only(&self, is_chosen: impl Fn(usize) -> bool) -> Self {
        let cut =
            |(l, &cut): (usize, &Cut)| if is_chosen(l) { cut } else { Cut { count: 0, ..cut } };
        Self { cuts: self.cuts.iter().enumerate().map(cut).collect(), ..*self }
    }

    /// The measure that each piece comes from.
    pub fn owners(&self) -> Vec<usize> {
        self.cuts.iter().enumerate().flat_map(|(l, cut)| vec![l; cut.count]).collect()
    }

    /// The number of points of each piece.
    pub fn sizes(&self) -> Vec<usize> {
        self.cuts.iter().flat_map(|cut| vec![cut.size; cut.count]).collect()
    }

    /// Up to `most` rows of each piece of measure `l`. Those for a lower limit are among those for
    /// a higher one.
    pub fn rows(&self, l: usize, measure: &Measure<'_>, most: usize) -> Vec<Vec<usize>> {
        let Cut { count, size } = self.cuts[l];
        let (mut rows, kept) = (measure.rows_with_mass(), size.min(most));
        if count > 0 && kept < rows.len() {
            let stream = if self.ignores_order { 0 } else { l as u64 };
            let (rng, all) = (&mut rng(self.seed, stream), rows.len());
            (0..(count - 1) * size + kept).for_each(|i| rows.swap(i, rng.random_range(i..all)));
        }
        let piece = |index: usize| {
            let mut rows = rows[index * size..][..kept].to_vec();
            rows.sort_unstable();
            rows
        };
        (0..count).map(piece).collect()
    }

    /// Each piece in this process. The largest are thinned to one size, at which there are about
    /// `budget` points in all.
    pub fn drawn(
        &self,
        measures: &Measures<'_>,
        budget: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<Cloud>> {
        let job = DrawPieces { pieces: self.clone(), most: common_limit(&self.sizes(), budget) };
        Ok(measures.run(&job, observer)?.into_iter().flatten().collect())
    }
}

/// The greatest limit on each of `sizes` that keeps their sum within `budget`, and at least one.
pub(crate) fn common_limit(sizes: &[usize], mut budget: usize) -> usize {
    let mut rising = sizes.to_vec();
    rising.sort_unstable();
    for (done, &size) in rising.iter().enumerate() {
        let share = budget / (sizes.len() - done);
        if size > share {
            return share.max(1);
        }
        budget -= size;
    }
    usize::MAX
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DrawPieces {
    pieces: Pieces,
    most: usize,
}

impl Job for DrawPieces {
    type Output = Vec<Cloud>;
    const NAME: &'static str = "draw-pieces";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Vec<Cloud>> {
        let each = part.each(observer, |l, measure| {
            let pieces = self.pieces.rows(l, measure, self.most);
            Ok(Vec::from_iter(pieces.iter().map(|rows| Cloud::of_rows(measure, rows))))
        })?;
        Ok(each.into_iter().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;

    #[test]
    fn only_the_largest_clouds_are_thinned() {
        assert_eq!(common_limit(&[500, 10, 300], 210), 100);
        assert!(common_limit(&[500, 10, 300], 810) >= 500);
    }

    #[test]
    fn pieces_share_no_row_and_hold_their_own_draws() {
        let measure = Measure::owned(Matrix::zeros(50, 1)).unwrap();
        let pieces = Pieces::new(vec![Cut { count: 4, size: 12 }], 3);
        let (whole, few) = (pieces.rows(0, &measure, usize::MAX), pieces.rows(0, &measure, 5));
        assert_eq!(std::collections::BTreeSet::from_iter(whole.concat()).len(), 48);
        assert!(whole.iter().zip(&few).all(|(all, few)| few.iter().all(|row| all.contains(row))));
    }
}
