//! One pass over the items. It finds each one's nearest centre, and from that same plan adds up
//! what the centre needs for its next step.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::dual_bounds::{Found, Potentials, Target};
use super::jobs::{held_by, positions};
use super::shape::{Shape, Shapes, View};
use crate::data::{Job, Part};
use crate::exec::ordered_sum;
use crate::numeric::{axpy, squared_distance};
use crate::transport::entropic::sinkhorn::sinkhorn_cost;
use crate::transport::exact::Workspace;
use crate::transport::plan::add_barycentric;
use crate::{Matrix, Measures, Observer, Result, thresholds};

/// Bounds are lowered by this share, so that rounding never lets one hide the winner.
const SLACK: f64 = 1e-9;

/// Which distances a pass must know exactly.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Needed {
    /// The one to the item's present centre, which it keeps.
    Own,
    Nearest,
    /// The nearest and the next.
    RunnerUp,
    All,
}

/// The space in which a pass adds up the points that are matched with each centre's atoms.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Gather {
    Nothing,
    InView,
    FullSpace,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AssignmentPass {
    pub view: View,
    pub centers: Vec<Shape>,
    pub search: Needed,
    pub gather: Gather,
    /// A positive η replaces exact costs by Sinkhorn's, which give no plan to gather and no bound.
    pub reg: Option<f64>,
    /// Sorted.
    pub items: Vec<usize>,
    /// Each item's last centre, which is tried first. Empty if there is none.
    pub labels: Vec<usize>,
    /// For each item and centre, at most W between the two once centred. Empty if unknown.
    pub bounds: Vec<f64>,
}

/// What a pass finds. The vectors but `sums` follow the items.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub labels: Vec<usize>,
    pub costs: Vec<f64>,
    /// The cost to the next centre under [`Needed::RunnerUp`], or infinity if there is none.
    pub runner_up: Vec<f64>,
    /// Tightened bounds; under [`Needed::All`], the costs themselves.
    pub bounds: Vec<f64>,
    /// For each centre that has members, Σ π_ij (x_i − origin) over them: a row per atom. A last
    /// row has the sum of their origins.
    pub sums: Vec<Option<Matrix>>,
    /// The number of transport problems solved.
    pub transports: usize,
}

impl Outcome {
    fn append(&mut self, mut next: Self) {
        self.labels.append(&mut next.labels);
        self.costs.append(&mut next.costs);
        self.runner_up.append(&mut next.runner_up);
        self.bounds.append(&mut next.bounds);
        self.transports += next.transports;
        self.sums.resize(self.sums.len().max(next.sums.len()), None);
        for (sum, more) in self.sums.iter_mut().zip(next.sums) {
            match (sum.as_mut(), more) {
                (Some(sum), Some(more)) => sum.add_scaled(1.0, &more),
                (None, more) => *sum = more,
                (_, None) => {}
            }
        }
    }

    /// The number of members of each of `count` clusters.
    pub fn sizes(&self, count: usize) -> Vec<usize> {
        let mut sizes = vec![0; count];
        self.labels.iter().for_each(|&label| sizes[label] += 1);
        sizes
    }

    pub fn mean_cost(&self) -> f64 {
        self.costs.iter().sum::<f64>() / self.costs.len() as f64
    }
}

impl Job for AssignmentPass {
    type Output = Outcome;
    const NAME: &'static str = "cluster-pass";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Outcome> {
        let dual_bounds = (self.centers[0].mean.len() >= thresholds::DUAL_BOUNDS_DIM)
            .then(|| (self.centers.iter().map(Target::new).collect(), Potentials::of(part)));
        let sweep =
            Sweep { pass: self, part, shapes: Shapes::of(part, &self.view), dual_bounds, observer };
        let here = positions(&self.items, held_by(part));
        let size = (here.len() / 32).clamp(1, 256);
        let chunk = |index: usize| {
            let start = here.start + index * size;
            sweep.run(start..here.end.min(start + size))
        };
        Ok(ordered_sum(0..here.len().div_ceil(size), &chunk, &Outcome::append)?.unwrap_or_default())
    }

    fn restricted(&self, range: Range<usize>) -> Option<Self> {
        let (at, count) = (positions(&self.items, range), self.centers.len());
        Some(Self {
            view: self.view.clone(),
            centers: self.centers.clone(),
            items: self.items[at.clone()].to_vec(),
            labels: self.labels.get(at.clone()).unwrap_or_default().to_vec(),
            bounds: self.bounds.get(at.start * count..at.end * count).unwrap_or_default().to_vec(),
            ..*self
        })
    }
}

/// Memory that the items of a chunk share.
#[derive(Default)]
struct Scratch {
    workspace: Workspace,
    /// (lower bound on the cost, the means' part of the cost, centre).
    queue: Vec<(f64, f64, usize)>,
    /// The plan to the nearest centre.
    plan: Vec<(usize, usize, f64)>,
}

impl AssignmentPass {
    /// A first pass over `items`, with nothing known about them.
    pub fn new(view: View, centers: Vec<Shape>, items: Vec<usize>) -> Self {
        let (search, gather) = (Needed::Nearest, Gather::Nothing);
        Self {
            view,
            centers,
            search,
            gather,
            reg: None,
            items,
            labels: Vec::new(),
            bounds: Vec::new(),
        }
    }

    pub fn over(&self, measures: &Measures<'_>, observer: &dyn Observer) -> Result<Outcome> {
        let mut all = Outcome::default();
        measures.run(self, observer)?.into_iter().for_each(|part| all.append(part));
        Ok(all)
    }
}

/// What the chunks of one pass over one part share.
struct Sweep<'a> {
    pass: &'a AssignmentPass,
    part: &'a Part<'a>,
    shapes: Arc<Shapes>,
    /// Only in many dimensions.
    dual_bounds: Option<(Vec<Target<'a>>, Arc<Potentials>)>,
    observer: &'a dyn Observer,
}

impl Sweep<'_> {
    fn run(&self, chunk: Range<usize>) -> Result<Outcome> {
        let Self { pass, part, observer, .. } = *self;
        let mut outcome = Outcome { sums: vec![None; pass.centers.len()], ..Outcome::default() };
        let mut scratch = Scratch::default();
        for at in chunk {
            observer.check()?;
            let reduced = self.shapes.get(part, pass.items[at], observer)?;
            let label = self.assign(at, &reduced.shape, &mut scratch, &mut outcome)?;
            let lifted;
            let (points, mean) = match pass.gather {
                Gather::Nothing => continue,
                Gather::InView => (&reduced.shape.centered.points, &reduced.shape.mean[..]),
                Gather::FullSpace => {
                    lifted = reduced.lifted(&part.measures[pass.items[at] - part.first]);
                    (&lifted, &[][..])
                }
            };
            let atoms = pass.centers[label].centered.mass.len();
            let sum =
                outcome.sums[label].get_or_insert_with(|| Matrix::zeros(atoms + 1, points.cols()));
            add_barycentric(sum, scratch.plan.iter().copied(), points, |_| 1.0);
            axpy(sum.row_mut(atoms), 1.0, mean);
        }
        Ok(outcome)
    }

    /// Tries the centres in order of their lower bounds, until none can win.
    fn assign(
        &self,
        at: usize,
        shape: &Shape,
        Scratch { workspace, queue, plan }: &mut Scratch,
        outcome: &mut Outcome,
    ) -> Result<usize> {
        let AssignmentPass { centers, search, .. } = self.pass;
        let (first, own) = (outcome.bounds.len(), self.pass.labels.get(at).copied());
        queue.clear();
        for (c, center) in centers.iter().enumerate() {
            let known = self.pass.bounds.get(at * centers.len() + c).copied().unwrap_or(0.0);
            let bound = known.max((shape.radius - center.radius).abs());
            let apart = squared_distance(&shape.mean, &center.mean);
            outcome.bounds.push(bound);
            if own == Some(c) {
                queue.push((f64::NEG_INFINITY, apart, c));
            } else if *search != Needed::Own {
                queue.push(((apart + bound * bound) * (1.0 - SLACK), apart, c));
            }
        }
        queue.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut best, mut next) = ((f64::INFINITY, 0), f64::INFINITY);
        for &(lower, apart, c) in queue.iter() {
            let limit = match search {
                Needed::Own | Needed::Nearest => best.0,
                Needed::RunnerUp => next,
                Needed::All => f64::INFINITY,
            };
            if lower > limit {
                break;
            }
            let found = self.couple(at, shape, c, limit * (1.0 + SLACK) - apart, workspace)?;
            let (Found::Exactly(centered) | Found::AtLeast(centered)) = found;
            let cost = apart + centered.max(0.0);
            outcome.bounds[first + c] =
                if *search == Needed::All { cost } else { centered.max(0.0).sqrt() };
            let Found::Exactly(_) = found else { continue };
            outcome.transports += 1;
            next = next.min(cost.max(best.0));
            if (cost, c) < best {
                best = (cost, c);
                plan.clear();
                if self.pass.gather != Gather::Nothing {
                    plan.extend(workspace.plan());
                }
            }
        }
        outcome.labels.push(best.1);
        outcome.costs.push(best.0);
        outcome.runner_up.push(next);
        Ok(best.1)
    }

    /// The cost between the centred `shape` and centre `c`, or a bound above `limit`.
    fn couple(
        &self,
        at: usize,
        shape: &Shape,
        c: usize,
        limit: f64,
        workspace: &mut Workspace,
    ) -> Result<Found> {
        let Self { pass, observer, .. } = *self;
        let center = &pass.centers[c];
        let exact = match &self.dual_bounds {
            None => {
                Found::Exactly(workspace.couple(&shape.centered, &center.centered, observer)?)
            }
            Some((targets, potentials)) => {
                let stride = pass.centers.iter().map(|c| c.centered.mass.len()).fold(0, usize::max);
                let (index, own) = (
                    pass.items[at] - self.part.first,
                    c * stride..c * stride + center.centered.mass.len(),
                );
                potentials.lend(index, stride * targets.len(), own, |potentials| {
                    targets[c].couple(shape, limit, potentials, workspace, observer)
                })?
            }
        };
        // Sinkhorn's plan never costs less than the exact one, which is far quicker to find.
        Ok(match (exact, pass.reg.filter(|&reg| reg > 0.0)) {
            (Found::Exactly(cost), Some(_)) if cost > limit => Found::AtLeast(cost),
            (Found::Exactly(cost), Some(reg)) => Found::Exactly(
                sinkhorn_cost(&shape.centered, &center.centered, reg, observer)?.max(cost),
            ),
            (found, _) => found,
        })
    }
}
