//! Jobs that bring a bounded summary of the measures to the process that runs the rounds.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::shape::{Shape, Shapes, View};
use crate::data::{Job, Part, stand_in};
use crate::numeric::rng;
use crate::{Cloud, Observer, Result};

/// The positions in the sorted `items` of those that lie in `range`.
pub(super) fn positions(items: &[usize], range: Range<usize>) -> Range<usize> {
    items.partition_point(|&l| l < range.start)..items.partition_point(|&l| l < range.end)
}

pub(super) fn held_by(part: &Part<'_>) -> Range<usize> {
    part.first..part.first + part.measures.len()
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
