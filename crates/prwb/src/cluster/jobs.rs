//! Jobs that bring a bounded summary of the measures to the process that runs the rounds.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::shape::{Shape, Shapes, View};
use crate::data::{Job, Part, stand_in};
use crate::numeric::rng;
use crate::{Cloud, Measure, Observer, Result};

/// The positions in the sorted `items` of those that lie in `range`.
pub(super) fn positions(items: &[usize], range: Range<usize>) -> Range<usize> {
    items.partition_point(|&l| l < range.start)..items.partition_point(|&l| l < range.end)
}

pub(super) fn held_by(part: &Part<'_>) -> Range<usize> {
    part.first..part.first + part.measures.len()
}

/// Each measure's [`Identity`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Identify;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// Equal for equal measures, whatever the order of their points and however they repeat.
    pub fingerprint: u64,
    /// The number of points that have mass.
    pub size: usize,
}

impl Job for Identify {
    type Output = Vec<Identity>;
    const NAME: &'static str = "cluster-identify";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output> {
        part.each(observer, |_, measure| Ok(identify(measure)))
    }
}

/// The fingerprint is the mean of a hash of the points, rounded so that their order is forgotten.
fn identify(measure: &Measure<'_>) -> Identity {
    let (mut sums, mut size) = ([0.0; 2], 0);
    for (rows, block) in measure.blocks(0..measure.len()) {
        for (point, &mass) in block.iter_rows().zip(&*measure.mass_of(rows)) {
            let mix = |hash: u64, x: &f64| {
                (hash.rotate_left(29) ^ (x + 0.0).to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            };
            let mut hasher = DefaultHasher::new();
            point.iter().fold(0, mix).hash(&mut hasher);
            let hash = hasher.finish();
            sums[0] += mass * f64::from(hash as u32);
            sums[1] += mass * f64::from((hash >> 32) as u32);
            size += usize::from(mass > 0.0);
        }
    }
    // An irrational factor keeps simple masses from landing on a half, where rounding could differ.
    let [low, high] = sums.map(|sum| (sum * std::f64::consts::FRAC_PI_4).round() as u64);
    Identity { fingerprint: low | (high << 32), size }
}

/// The shapes of some items.
#[derive(Serialize, Deserialize)]
pub(crate) struct FetchShapes {
    pub view: View,
    pub items: Vec<usize>,
}

impl Job for FetchShapes {
    type Output = Vec<(usize, Shape)>;
    const NAME: &'static str = "cluster-fetch";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output> {
        let shapes = Shapes::of(part, &self.view);
        let here = self.items.par_iter().filter(|item| held_by(part).contains(item));
        here.map(|&item| Ok((item, shapes.get(part, item, observer)?.shape.clone()))).collect()
    }
}

/// Some items in the full space, each with its exact mean and about `points` of its points.
#[derive(Serialize, Deserialize)]
pub(crate) struct SampleShapes {
    /// Sorted.
    pub items: Vec<usize>,
    pub points: usize,
    pub seed: u64,
}

impl Job for SampleShapes {
    type Output = Vec<Shape>;
    const NAME: &'static str = "cluster-sample";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output> {
        let one = |&item: &usize| {
            observer.check()?;
            let measure = &part.measures[item - part.first];
            let few = match measure.size() > self.points {
                true => stand_in(measure, self.points, &mut rng(self.seed, item as u64))?,
                false => measure.view(),
            };
            let Cloud { points, mass } = Cloud::of_rows(&few, &few.rows_with_mass());
            Ok(Shape { mean: measure.mean(), ..Shape::new(points, mass) })
        };
        self.items[positions(&self.items, held_by(part))].par_iter().map(one).collect()
    }
}
