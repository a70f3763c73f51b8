//! Each point's share of a cost, and the few points that carry too much of it.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::coupling::{Coupling, coarsened};
use super::reference::FINE_LEVELS;
use crate::barycenter::Barycenter;
use crate::distance::Distance;
use crate::exec::with_threads;
use crate::numeric::dot;
use crate::{Cloud, Measure, Observer, Result, Trimmed};

/// A point stands out if it carries this share of the cost, and this many times its share of mass.
const HEAVY: (f64, f64) = (0.02, 20.0);
/// Such points dominate if together they carry this share.
const DOMINANT: f64 = 1.0 / 3.0;

/// A point, counted from 0 in its cloud, and its share of the cost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PointShare {
    pub cloud: usize,
    pub point: usize,
    pub share: f64,
}

/// The shares in an exact plan at the result's basis. They are all zero if nothing moves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shares {
    /// A share for each point of each cloud.
    pub each: Vec<Vec<f64>>,
    /// The heaviest first. It is empty unless a few points dominate.
    pub dominant: Vec<PointShare>,
    /// A `trim` that would leave out the points that dominate, be they few or many.
    pub suggested_trim: Option<f64>,
}

impl Shares {
    /// The `count` points with the greatest shares, the heaviest first.
    pub fn heaviest(&self, count: usize) -> Vec<PointShare> {
        let mut points = Vec::new();
        for (cloud, shares) in self.each.iter().enumerate() {
            points.extend(shares.iter().enumerate().map(|(point, &share)| PointShare {
                cloud,
                point,
                share,
            }));
        }
        let heavier = |a: &PointShare, b: &PointShare| b.share.total_cmp(&a.share);
        if points.len() > count {
            points.select_nth_unstable_by(count, heavier);
            points.truncate(count);
        }
        points.sort_by(heavier);
        points
    }

    /// The shares of all the clouds together sum to one.
    pub fn of_barycenter(
        result: &Barycenter,
        measures: &[Measure<'_>],
        observer: &dyn Observer,
    ) -> Result<Self> {
        let atoms = Measure::borrowed(&result.support)?.with_mass(&result.mass)?;
        let frame = result.projection.about(&atoms.mean());
        let target = coarsened(&frame.cloud(&atoms), FINE_LEVELS).atoms;
        let costs = |(measure, weight): (&Measure<'_>, &f64)| {
            let inside = frame.cloud(measure);
            let coupling = Coupling::new(&inside, &target, FINE_LEVELS, observer)?;
            Ok(coupling.point_costs(|_, _| true).iter().map(|cost| weight * cost).collect())
        };
        let each: Result<Vec<Vec<f64>>> =
            with_threads(None, || measures.par_iter().zip(&result.weights).map(costs).collect());
        let mut each = each?;
        to_shares(&mut each);
        let suggested_trim =
            suggested_trim(&each, measures, &result.weights, result.trimmed.as_ref());
        Ok(Self { dominant: dominant(&each, measures, &result.weights), suggested_trim, each })
    }

    /// The shares of each of the two clouds sum to one.
    pub fn of_distance(
        result: &Distance,
        measures: &[Measure<'_>; 2],
        observer: &dyn Observer,
    ) -> Result<Self> {
        let [x, y] = measures.each_ref().map(Measure::mean);
        let middle: Vec<f64> = x.iter().zip(y).map(|(x, y)| (x + y) / 2.0).collect();
        let frame = result.projection.about(&middle);
        let [x, y] = measures.each_ref().map(|measure| frame.cloud(measure));
        // Both ends of a move have its cost. The one to name is that farther from the middle.
        let costs = |from: &Cloud, to: &Cloud| {
            let target = coarsened(to, FINE_LEVELS).atoms;
            let coupling = Coupling::new(from, &target, FINE_LEVELS, observer)?;
            let inward = coupling.point_costs(|from, to| dot(from, from) >= dot(to, to));
            Result::Ok((coupling.point_costs(|_, _| true), inward))
        };
        let (x, y) =
            with_threads(None, || Result::Ok(rayon::join(|| costs(&x, &y), || costs(&y, &x))))?;
        let (mut each, mut blamed): (Vec<_>, Vec<_>) = [x?, y?].into_iter().unzip();
        each.chunks_mut(1).for_each(to_shares);
        to_shares(&mut blamed);
        let suggested_trim = suggested_trim(&blamed, measures, &[1.0; 2], result.trimmed.as_ref());
        Ok(Self { each, dominant: dominant(&blamed, measures, &[1.0; 2]), suggested_trim })
    }
}

fn to_shares(costs: &mut [Vec<f64>]) {
    let total = costs.iter().flatten().sum::<f64>().max(f64::MIN_POSITIVE);
    costs.iter_mut().flatten().for_each(|cost| *cost /= total);
}

fn dominant(shares: &[Vec<f64>], measures: &[Measure<'_>], weights: &[f64]) -> Vec<PointShare> {
    let mut heavy = Vec::new();
    for (cloud, shares) in shares.iter().enumerate() {
        for (point, (&share, mass)) in shares.iter().zip(&*measures[cloud].mass()).enumerate() {
            if share >= HEAVY.0.max(HEAVY.1 * weights[cloud] * mass) {
                heavy.push(PointShare { cloud, point, share });
            }
        }
    }
    heavy.sort_by(|a, b| b.share.total_cmp(&a.share));
    if heavy.iter().map(|point| point.share).sum::<f64>() < DOMINANT { Vec::new() } else { heavy }
}

/// A round share that is half as much again as the costly points hold in any cloud, since the
/// subspace hides some of their kind. It adds to what was `trimmed` already.
fn suggested_trim(
    shares: &[Vec<f64>],
    measures: &[Measure<'_>],
    weights: &[f64],
    trimmed: Option<&Trimmed>,
) -> Option<f64> {
    let (mut cost, mut most) = (0.0, 0.0);
    for ((shares, measure), weight) in shares.iter().zip(measures).zip(weights) {
        let mut held = 0.0;
        for (share, mass) in shares.iter().zip(&*measure.mass()) {
            if *share > HEAVY.1 * weight * mass {
                (cost, held) = (cost + share, held + mass);
            }
        }
        most = f64::max(most, held);
    }
    let least = 1.5 * most + trimmed.map_or(0.0, |trimmed| trimmed.trim);
    let round = (1..=6).rev().flat_map(|digits| [1.0, 2.0, 5.0].map(|x| x / 10f64.powi(digits)));
    round.into_iter().find(|&share| share >= least).filter(|_| cost >= DOMINANT)
}
