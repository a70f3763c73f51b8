//! The one search for bases worth solving from. It screens many cheap directions by their cost on
//! a line, polishes the best, and joins them at right angles.

use super::components::independent_components;
use super::joining::{Joining, Start, distinct};
use super::lines::{Direction, Lines, costs_on_all_points};
use super::moments::MomentAxes;
use crate::data::{Group, Spread, as_measures, normalized, positive, some_of, stand_ins_of};
use crate::numeric::{Rng, axpy, descending, dot, rng};
use crate::{Cloud, Matrix, Measure, Observer, Result, thresholds};

/// The search sees about this many coordinates, and between these many points, of this many clouds.
const COORDINATES: usize = 400_000;
const POINTS: (usize, usize) = (2_000, 12_000);
const MOST_CLOUDS: usize = 48;
/// Up to this many clouds have independent components of their own. More share those of their pool.
const SEPARATE_CLOUDS: usize = 4;
/// The joining keeps this many rival bases.
const BEAM: usize = 5;
/// The moments offer this many directions beyond `dim`.
const SPARE: usize = 3;

/// Only this many directions of a basis are polished.
const POLISHED_STEPS: usize = 3;

/// A direction is left out if its variance is this many times that along the best direction, and
/// its cost under this share of the best's.
const SHARED_SPREAD: (f64, f64) = (50.0, 0.05);

/// Measured on Gaussians of 10 to 100 columns, in the terms of [`Screening::noise`].
const CHANCE: f64 = 1.5;

/// How hard to look.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    /// No independent components, and no rivals.
    Quick,
    /// No rivals.
    Single,
    Thorough,
}

/// What the search found.
#[derive(Clone, Default)]
pub(crate) struct Screening {
    /// The greatest bound first, with no two in one span.
    pub starts: Vec<Start>,
    /// Directions of far greater spread than the one that differs most, in which the clouds agree,
    /// as with row numbers, missing-value codes and far populations that all share. Transport along
    /// them would only measure the gaps between points, so a basis stays at right angles to them.
    pub excluded: Option<Matrix>,
    /// About the cost that chance gives the best direction, times the points per cloud.
    pub noise: f64,
}

impl Screening {
    /// Whether a cost on a line would stand out from chance in clouds of this size.
    pub fn stands_out(&self, cost: f64, size: usize) -> bool {
        cost * size as f64 > 2.0 * self.noise
    }
}

/// [`screen_group`] for clouds in this process. Returns the bases, the best first.
pub(crate) fn screen(
    clouds: &[Cloud],
    weights: &[f64],
    dim: usize,
    effort: Effort,
    seed: u64,
    observer: &dyn Observer,
) -> Result<Vec<Matrix>> {
    let measures = &as_measures(clouds)?;
    let group = Group { measures, weights, spread: &Spread::of(measures, weights, observer)? };
    Ok(screen_group(group, dim, effort, seed, observer)?
        .starts
        .into_iter()
        .map(|start| start.basis)
        .collect())
}

pub(crate) fn screen_group(
    group: Group<'_>,
    dim: usize,
    effort: Effort,
    seed: u64,
    observer: &dyn Observer,
) -> Result<Screening> {
    let (d, rng) = (group.measures.dim(), &mut rng(seed, 0));
    let (clouds, weights, is_whole) = sample(group, rng, observer)?;
    let lines = Lines::new(&clouds, &weights);
    let axes = MomentAxes::new(group, &lines, dim + SPARE, rng, observer)?;

    let unit = |j: usize| Vec::from_iter((0..d).map(|i| f64::from(i == j)));
    let columns = descending(&lines.column_costs());
    let of = |axes: &Matrix| Vec::from_iter((0..axes.cols()).map(|k| axes.column(k)));
    let best_columns = columns.iter().take(dim + SPARE).map(|&j| unit(j));
    let mut pool =
        lines.ranked(best_columns.chain(of(&axes.differences)).chain(of(&axes.widest)).collect());
    // A sample takes unequal shares of far populations, which alone would cost more than all else.
    if !is_whole && axes.variances[0] > SHARED_SPREAD.0 * axes.variances[axes.variances.len() - 1] {
        let all = Matrix::from_rows(d, pool.iter().map(|one| &one.along)).transpose();
        let costs = costs_on_all_points(group, all, observer)?;
        pool.iter_mut().zip(costs).for_each(|(one, cost)| one.cost = cost);
        pool.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    }
    let excluded = shared_spread(&axes, &pool, dim);
    let join = Joining { lines: &lines, excluded: &excluded, observer };
    if effort != Effort::Quick {
        let weakest = join.greedily(&pool, dim, 1, 0)?[0].costs[dim - 1];
        pool.extend(lines.ranked(components(&lines, weakest, seed, observer)?));
    }
    let mut starts = join.greedily(
        &pool,
        dim,
        if effort == Effort::Thorough { BEAM } else { 1 },
        POLISHED_STEPS,
    )?;

    // These rest on all the points, and on no noise of the sample's.
    let by_moments = descending(&group.column_differences()).into_iter().map(unit);
    let by_moments = Vec::from_iter(by_moments.take(dim + SPARE));
    // In wide data the moments' axes can be all noise, and so miss a column that differs.
    let mixed =
        (d > thresholds::SKETCH_DIM).then(|| [&by_moments[..1], &of(&axes.differences)].concat());
    for directions in [of(&axes.differences), by_moments].into_iter().chain(mixed) {
        starts.extend(join.in_order(directions, dim));
    }
    if !is_whole {
        let all = starts.iter().fold(Matrix::zeros(d, 0), |all, start| all.beside(&start.basis));
        let costs = costs_on_all_points(group, all, observer)?;
        starts
            .iter_mut()
            .zip(costs.chunks(dim))
            .for_each(|(start, costs)| start.costs = costs.into());
    }
    let starts = distinct(starts);
    let left_out: f64 = axes.variances[..excluded.cols()].iter().sum();
    let variance = (group.spread.within.iter().sum::<f64>() - left_out).max(0.0);
    let noise = CHANCE * variance * (1.0 - dot(group.weights, group.weights));
    Ok(Screening { starts, excluded: (excluded.cols() > 0).then_some(excluded), noise })
}

/// Some points of some clouds about the common mean, their weights, and whether they are all.
fn sample(
    group: Group<'_>,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<(Vec<Cloud>, Vec<f64>, bool)> {
    let Group { measures, weights, spread } = group;
    let kept = some_of(positive(weights), MOST_CLOUDS, rng);
    let size = (COORDINATES / measures.dim()).clamp(POINTS.0, POINTS.1) / kept.len();
    let few = stand_ins_of(measures, &kept, size, rng, observer)?;
    let cloud = |(measure, &l): (&Measure<'_>, &usize)| {
        // The true mean is known, and needs no noise of the sample's.
        let mut origin = measure.mean();
        axpy(&mut origin, -1.0, spread.means.row(l));
        axpy(&mut origin, 1.0, &spread.center);
        Cloud::projected(measure, &origin, None)
    };
    let is_whole = kept.len() == measures.len() && measures.sizes().iter().all(|&len| len <= size);
    let weights =
        normalized("weights", &Vec::from_iter(kept.iter().map(|&l| weights[l])), kept.len())?;
    Ok((few.iter().zip(&kept).map(cloud).collect(), weights, is_whole))
}

/// [`Screening::excluded`], for a `pool` that has the widest axes in it.
fn shared_spread(
    MomentAxes { widest, variances, .. }: &MomentAxes,
    pool: &[Direction],
    dim: usize,
) -> Matrix {
    let (d, best) = (widest.rows(), &pool[0]);
    let overlaps = widest.weighted_sum(&best.along);
    let cost = |k: usize| {
        pool.iter()
            .find(|known| known.along == widest.column(k))
            .map_or(f64::MAX, |known| known.cost)
    };
    let agree = (0..(d - dim).min(variances.len() - 1))
        .take_while(|&k| cost(k) < SHARED_SPREAD.1 * best.cost);
    let is_far_wider = |&k: &usize| {
        // The variance along the best direction, once the axes up to this one are taken out of it.
        let share = |range: std::ops::Range<usize>| range.map(|i| overlaps[i].powi(2)).sum::<f64>();
        let known: f64 = (k + 1..variances.len()).map(|i| variances[i] * overlaps[i].powi(2)).sum();
        let rest = (1.0 - share(0..variances.len())).max(0.0) * variances[variances.len() - 1];
        variances[k] * (1.0 - share(0..k + 1)) > SHARED_SPREAD.0 * (known + rest)
            && variances[k] > best.cost
    };
    widest.leading_columns(agree.filter(is_far_wider).last().map_or(0, |k| k + 1))
}

/// The independent components that could cost more than the `weakest` direction so far.
fn components(
    lines: &Lines<'_>,
    weakest: f64,
    seed: u64,
    observer: &dyn Observer,
) -> Result<Vec<Vec<f64>>> {
    // Between equal variances, a difference in shape costs up to about this share of them.
    let rival = weakest / (0.5 * (1.0 - dot(lines.weights, lines.weights))).max(f64::MIN_POSITIVE);
    let mut pooled = [Cloud::default()];
    if lines.clouds.len() > SEPARATE_CLOUDS {
        let mut clouds = lines.clouds.to_vec();
        clouds.iter_mut().for_each(|cloud| drop(cloud.center()));
        pooled = [Cloud::pooled(&clouds, lines.weights)];
    }
    let clouds = if lines.clouds.len() > SEPARATE_CLOUDS { &pooled } else { lines.clouds };
    let each =
        lines.each(clouds.len(), 64, |l| independent_components(&clouds[l], rival, seed, observer));
    Ok(each.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
