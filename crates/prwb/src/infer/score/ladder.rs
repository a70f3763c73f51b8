//! How a reference's own samples vary as vectors, at a ladder of sample sizes.
//!
//! Each sample in turn is set against the others. A new sample is unusual if it departs from them
//! by more than they did. A few samples cannot give a small p-value by rank, so Student's t on the
//! logarithm of the departures extends the tail.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::atlas::{Atlas, FeatureKind, SLICE_EDGES, Standard, VectorOptions};
use crate::atlas::{Cut, Pieces};
use crate::error::ensure;
use crate::numeric::{mean_and_deviation, student_tail};
use crate::{Matrix, Measures, Observer, Result};

/// With fewer samples, pieces of them stand in, and there must be this many of those.
pub(super) const FEWEST_SAMPLES: usize = 5;
const PIECES: usize = 16;
/// Each rung's samples are this many times smaller than the last one's.
const STEP: usize = 2;
/// A sample stands on the highest rung that is at most this many times its size.
const REACH: f64 = 1.15;
/// The outer slices of a column are joined until they hold this many of a rung's points. Narrower
/// ones would depend on the size.
const TAIL_POINTS: f64 = 2.5;
/// Fine cells would fit the reference's own samples better than new ones.
const CELLS: usize = 16;
/// See [`Standard::of`].
const FLOOR: f64 = 0.5;
/// The logarithm of a departure is taken to vary at least this much.
const LEAST_DEVIATION: f64 = 0.05;
/// A departure is at least this many deviations, so that equal samples have a logarithm.
const LEAST_DEPARTURE: f64 = 0.1;

/// How far one sample lies from the reference's.
pub(super) struct Verdict {
    pub p_value: f64,
    /// The greatest of its departures, in their own standard deviations.
    pub departure: f64,
    /// The column that departs most.
    pub column: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ladder {
    pub atlas: Atlas,
    /// The largest size first. There is none if the reference has only a few points.
    rungs: Vec<Rung>,
}

/// The norms of samples of one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rung {
    size: usize,
    standard: Standard,
    /// The [`departures`] of each sample from the others.
    departures: Vec<Vec<f64>>,
}

impl Ladder {
    /// Fits the measures that have a piece in `panel`, and judges every measure. One that is in the
    /// panel is left out for that.
    pub fn fit(
        measures: &Measures<'_>,
        (whole, panel): (&Pieces, &Pieces),
        observer: &dyn Observer,
    ) -> Result<(Self, Vec<Verdict>)> {
        let options = VectorOptions { cells: CELLS, ..VectorOptions::default() };
        let mut ladder = Self {
            atlas: Atlas::of_pieces(measures, panel, &options, observer)?,
            rungs: Vec::new(),
        };
        let (spans, mut units) = (ladder.spans(), Vec::new());
        for (size, pieces) in rungs(panel) {
            let profiles = ladder.profiles(measures, &pieces, |_| size, observer)?;
            let departures = (0..profiles.rows()).into_par_iter().map(|unit| {
                let others = without(&profiles, |other| other == unit);
                departures(&Standard::of(&others, &spans, FLOOR), profiles.row(unit), &spans)
            });
            let departures = departures.collect();
            ladder.rungs.push(Rung {
                size,
                standard: Standard::of(&profiles, &spans, FLOOR),
                departures,
            });
            units.push((profiles, pieces.owners()));
        }

        let (own, sizes) = (ladder.profiles_on_rungs(measures, whole, observer)?, whole.sizes());
        let judge = |l: usize| {
            observer.check()?;
            let rung = ladder.rung_for(sizes[l]).map(|at| {
                let ((profiles, owners), rung) = (&units[at], &ladder.rungs[at]);
                let others = Vec::from_iter((0..owners.len()).filter(|&unit| owners[unit] != l));
                if others.len() == owners.len() || others.len() + 1 < FEWEST_SAMPLES {
                    return rung.clone();
                }
                let standard = Standard::of(&profiles.select_rows(&others), &spans, FLOOR);
                let departures = others.iter().map(|&unit| rung.departures[unit].clone()).collect();
                Rung { size: rung.size, standard, departures }
            });
            Ok(ladder.verdict(rung.as_ref(), own.row(l), sizes[l]))
        };
        let verdicts = (0..sizes.len()).into_par_iter().map(judge).collect::<Result<_>>()?;
        Ok((ladder, verdicts))
    }

    /// Judges samples that had no part in the fit.
    pub fn judge(
        &self,
        measures: &Measures<'_>,
        whole: &Pieces,
        observer: &dyn Observer,
    ) -> Result<Vec<Verdict>> {
        let profiles = self.profiles_on_rungs(measures, whole, observer)?;
        let judge = |(profile, size)| {
            self.verdict(self.rung_for(size).map(|at| &self.rungs[at]), profile, size)
        };
        Ok(profiles.iter_rows().zip(whole.sizes()).map(judge).collect())
    }

    /// The vectors up to their states, with quantiles for a rung of each piece's `rung_size`.
    fn profiles(
        &self,
        measures: &Measures<'_>,
        pieces: &Pieces,
        rung_size: impl Fn(usize) -> usize,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        let mut profiles =
            self.atlas.vectors_of(measures, pieces, observer)?.leading_columns(self.width());
        for (piece, profile) in profiles.iter_rows_mut().enumerate() {
            for column in 0..=self.atlas.data_dim() {
                into_rises(&mut profile[self.atlas.quantiles_of(column)], rung_size(piece));
            }
        }
        Ok(profiles)
    }

    /// Means and quantiles come from all of a sample's points, so that rare ones count. Covariances
    /// and shares depend on the size, so they come from as many points as its rung has.
    fn profiles_on_rungs(
        &self,
        measures: &Measures<'_>,
        whole: &Pieces,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        let sizes = whole.sizes();
        let rung_size =
            |l: usize| self.rung_for(sizes[l]).map_or(sizes[l], |at| self.rungs[at].size);
        let thinned = Pieces::thinned((0..sizes.len()).map(|l| rung_size(l).min(sizes[l])), 0)
            .ignoring_order();
        let mut profiles = self.profiles(measures, whole, rung_size, observer)?;
        let (few, from) = (
            self.profiles(measures, &thinned, rung_size, observer)?,
            self.atlas.span(FeatureKind::Spread).start,
        );
        for (profile, few) in profiles.iter_rows_mut().zip(few.iter_rows()) {
            profile[from..].copy_from_slice(&few[from..]);
        }
        Ok(profiles)
    }

    fn width(&self) -> usize {
        self.atlas.span(FeatureKind::Share).end
    }

    /// The means, the columns' quantiles, those of remoteness, the covariance, and the shares.
    fn spans(&self) -> [Range<usize>; 5] {
        let (dim, remoteness) =
            (self.atlas.data_dim(), self.atlas.quantiles_of(self.atlas.data_dim()));
        let shares = self.atlas.span(FeatureKind::Share);
        [0..dim, dim..remoteness.start, remoteness.clone(), remoteness.end..shares.start, shares]
    }

    fn rung_for(&self, size: usize) -> Option<usize> {
        self.rungs.iter().position(|rung| rung.size as f64 <= REACH * size as f64)
    }

    fn verdict(&self, rung: Option<&Rung>, profile: &[f64], size: usize) -> Verdict {
        let Some(rung) = rung else { return Verdict { p_value: 1.0, departure: 0.0, column: 0 } };
        // A smaller sample than the rung's may be noisier by this much, on the log scale.
        let allowance = (rung.size as f64 / size as f64).max(1.0).ln() / 2.0;
        let own = departures(&rung.standard, profile, &self.spans());
        let count = rung.departures.len() as f64;
        let usual = Vec::from_iter((0..own.len()).map(|part| {
            let (mean, deviation) =
                mean_and_deviation(&Vec::from_iter(rung.departures.iter().map(|each| each[part])));
            (mean, deviation.max(LEAST_DEVIATION) * (1.0 + count.recip()).sqrt())
        }));
        let greatest = |departures: &[f64], allowance: f64| {
            let each = departures
                .iter()
                .zip(&usual)
                .map(|(own, (mean, deviation))| (own - allowance - mean) / deviation);
            each.fold(f64::MIN, f64::max)
        };
        let departure = greatest(&own, allowance);
        let by_tail =
            1.0 - (1.0 - student_tail(departure, rung.departures.len() - 1)).powi(own.len() as i32);
        let beyond =
            rung.departures.iter().filter(|other| greatest(other, 0.0) >= departure).count();

        let scores = Vec::from_iter(rung.standard.scores(profile).map(f64::abs));
        let of_column =
            |j: &usize| self.atlas.quantiles_of(*j).map(|f| scores[f]).fold(scores[*j], f64::max);
        let column =
            (0..self.atlas.data_dim()).max_by(|a, b| of_column(a).total_cmp(&of_column(b)));
        Verdict {
            p_value: by_tail.max(beyond as f64 / (count + 1.0)),
            departure,
            column: column.unwrap_or(0),
        }
    }

    pub fn check(&self) -> Result<()> {
        self.atlas.check()?;
        let fits = |Rung { size, standard, departures }: &Rung| {
            *size > 0
                && [standard.means.len(), standard.deviations.len()] == [self.width(); 2]
                && departures.len() > 1
                && departures.iter().all(|each| each.len() == self.spans().len() + 1)
        };
        ensure!(self.rungs.iter().all(fits), "its norms do not fit its atlas");
        Ok(())
    }
}

/// Each quantile gives way to its rise from the one before, which a few far points change and a
/// shift of the whole sample does not. The tails are first joined for samples of this `size`.
fn into_rises(quantiles: &mut [f64], size: usize) {
    let count = quantiles.len();
    let joined =
        SLICE_EDGES[..=count / 2].iter().position(|edge| edge * size as f64 >= TAIL_POINTS);
    let Some(joined) = joined else { return quantiles.fill(0.0) };
    for tail in [0..joined, count - joined..count] {
        let sum: f64 =
            tail.clone().map(|k| quantiles[k] * (SLICE_EDGES[k + 1] - SLICE_EDGES[k])).sum();
        quantiles[tail].fill(sum / SLICE_EDGES[joined]);
    }
    (1..count).rev().for_each(|slice| quantiles[slice] -= quantiles[slice - 1]);
    quantiles[0] = 0.0;
}

/// Each rung's size, and the pieces of the panel's samples that have it.
fn rungs(panel: &Pieces) -> Vec<(usize, Pieces)> {
    let mut sizes = panel.sizes();
    sizes.sort_unstable();
    let count = sizes.len();
    // The top rung leaves out the smallest quarter of the samples, where there are enough.
    let (top, each) = match count.checked_sub(FEWEST_SAMPLES) {
        Some(spare) => (sizes[spare.min(count / 4)], 1),
        None => (sizes.iter().sum::<usize>() / PIECES, PIECES),
    };
    let rung = |size: usize| {
        let cut = |whole: &Cut| Cut { count: whole.count * (whole.size / size).min(each), size };
        (size, Pieces::new(panel.cuts.iter().map(cut).collect(), size as u64))
    };
    let sizes =
        std::iter::successors(Some(top.max(1)), |&size| (size > 1).then(|| (size / STEP).max(1)));
    sizes.map(rung).filter(|(_, pieces)| pieces.owners().len() >= FEWEST_SAMPLES).collect()
}

fn without(rows: &Matrix, is_left_out: impl Fn(usize) -> bool) -> Matrix {
    rows.select_rows(&Vec::from_iter((0..rows.rows()).filter(|&row| !is_left_out(row))))
}

/// The logarithms of a profile's greatest score in each span, and of its scores' typical size.
fn departures(standard: &Standard, profile: &[f64], spans: &[Range<usize>]) -> Vec<f64> {
    let squares = Vec::from_iter(standard.scores(profile).map(|score| score * score));
    let own = |span: &Range<usize>| squares[span.clone()].iter().copied();
    let typical =
        spans.iter().map(|span| own(span).sum::<f64>() / (span.len() * spans.len()) as f64).sum();
    let each = spans.iter().map(|span| own(span).fold(0.0, f64::max)).chain([typical]);
    each.map(|square| square.sqrt().max(LEAST_DEPARTURE).ln()).collect()
}
