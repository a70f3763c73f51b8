//! A measure made ready for many comparisons.

use std::cmp::Ordering;
use std::sync::OnceLock;

use crate::numeric::dot;
use crate::transport::exact::line;
use crate::{Cloud, Matrix, Measure, Result};

/// A cloud lies along a line if that holds this share of its variance.
const ELONGATED: f64 = 0.8;
/// The cosine past which two such lines are taken for one.
const PARALLEL: f64 = 0.9;

/// Centring would round a point whose squared norm is under this share of the mean's. So many
/// points are looked at for that.
const ROUNDED: f64 = 1e-8;
const PROBES: usize = 9;

pub(crate) struct Prepared<'a> {
    pub measure: Measure<'a>,
    /// The number of points that have mass.
    pub len: usize,
    /// The share of its mass that it may leave out.
    pub trim: f64,
    /// The mean of its core.
    pub mean: Vec<f64>,
    /// Each column's variance in its core.
    pub variances: Vec<f64>,
    centered: OnceLock<Centered>,
    sorted: OnceLock<Vec<f64>>,
}

/// A copy of the points about their mean, in the order that gives the simplex its best start:
/// along their line if they have one, and otherwise outermost first.
pub(crate) struct Centered {
    pub cloud: Cloud,
    /// Each point's index in the measure.
    pub order: Vec<usize>,
    /// Whether the points were left as they are. A far point can take the mean so far from the rest
    /// that to subtract it would round them.
    pub is_about_zero: bool,
    line: Option<Vec<f64>>,
}

impl<'a> Prepared<'a> {
    pub fn new(measure: Measure<'a>) -> Self {
        Self::trimmed(measure, 0.0)
    }

    pub fn trimmed(measure: Measure<'a>, trim: f64) -> Self {
        let core = measure.core(trim);
        let mean = core.mean();
        Self {
            len: measure.size(),
            trim,
            variances: core.average(&core.mass(), &mean, |offset| offset * offset),
            mean,
            measure,
            centered: OnceLock::new(),
            sorted: OnceLock::new(),
        }
    }

    /// The plain pair that has the masses which a trimmed one kept, if it was trimmed.
    pub fn kept(
        [x, y]: [&'a Prepared<'_>; 2],
        left_out: Option<&[Vec<f64>; 2]>,
    ) -> Result<Option<[Self; 2]>> {
        let Some([of_x, of_y]) = left_out else { return Ok(None) };
        Ok(Some([x.measure.without(of_x)?, y.measure.without(of_y)?].map(Self::new)))
    }

    pub fn centered(&self) -> &Centered {
        self.centered.get().unwrap_or_else(|| {
            // Projecting uses rayon, whose work stealing could come back here under the lock.
            let centered = Centered::new(&self.measure, &self.mean);
            self.centered.get_or_init(|| centered)
        })
    }

    /// The values of a cloud on a line, ascending.
    pub fn sorted(&self) -> &[f64] {
        self.sorted.get_or_init(|| line::sorted(self.measure.points().into_data()))
    }

    /// This cloud's mean less the other's.
    pub fn gap_to(&self, other: &Prepared<'_>) -> Vec<f64> {
        self.mean.iter().zip(&other.mean).map(|(x, y)| x - y).collect()
    }

    /// [`Self::gap_to`] in the coordinates of `basis`.
    pub fn projected_gap(&self, other: &Prepared<'_>, basis: Option<&Matrix>) -> Vec<f64> {
        let gap = self.gap_to(other);
        if let Some(basis) = basis { basis.weighted_sum(&gap) } else { gap }
    }

    /// The points about their mean, in the coordinates of `basis`.
    pub fn projected(&self, basis: Option<&Matrix>) -> Cloud {
        Cloud::projected(&self.measure, &self.mean, basis)
    }

    /// Whether a pair should be solved the other way round. Solving every pair in one order, the
    /// smaller cloud first, makes a distance symmetric to the last bit.
    pub fn comes_after(&self, other: &Prepared<'_>) -> bool {
        let order = |p: &[f64], q: &[f64]| p.partial_cmp(q).unwrap_or(Ordering::Equal);
        let (this, that) = (&self.measure, &other.measure);
        let by_size = self.len.cmp(&other.len).then_with(|| order(&self.mean, &other.mean));
        let by_points = by_size.then_with(|| order(this.points().data(), that.points().data()));
        by_points.then_with(|| order(&this.mass(), &that.mass())).is_gt()
    }
}

impl Centered {
    fn new(measure: &Measure<'_>, mean: &[f64]) -> Self {
        let some = (0..measure.len()).step_by(measure.len().div_ceil(PROBES));
        let sizes =
            Vec::from_iter(measure.select(some).squared_norms().into_iter().filter(|&x| x > 0.0));
        let near = sizes.iter().filter(|&&size| size < ROUNDED * dot(mean, mean)).count();
        let is_about_zero = 3 * near > sizes.len();
        let origin = if is_about_zero { &vec![0.0; mean.len()] } else { mean };
        let (points, mass) = (measure.project(origin, None), measure.mass());
        let squares: Vec<f64> = points.squared_norms();
        let variance = dot(&squares, &mass);
        let line = main_axis(&points, &mass, &squares, variance);
        let key: Vec<f64> = match &line {
            Some(line) => points.iter_rows().map(|x| dot(x, line)).collect(),
            None => squares.iter().map(|square| -square).collect(),
        };
        let mut keyed: Vec<(f64, usize)> = key.into_iter().zip(0..).collect();
        keyed.sort_unstable_by(|p, q| p.0.total_cmp(&q.0));
        let order: Vec<usize> = keyed.into_iter().map(|(_, i)| i).collect();
        let mass = order.iter().map(|&i| mass[i]).collect();
        Self {
            cloud: Cloud { points: points.select_rows(&order), mass },
            order,
            is_about_zero,
            line,
        }
    }

    /// Whether both clouds are in order along about the same line.
    pub fn runs_with(&self, other: &Centered) -> bool {
        self.line.as_ref().zip(other.line.as_ref()).is_some_and(|(p, q)| dot(p, q) > PARALLEL)
    }
}

/// The direction that holds most of the variance, if one does, with its largest entry positive.
fn main_axis(points: &Matrix, mass: &[f64], squares: &[f64], variance: f64) -> Option<Vec<f64>> {
    if points.cols() == 1 {
        return Some(vec![1.0]);
    }
    let inertia = |i: &usize| mass[*i] * squares[*i];
    let farthest = (0..mass.len()).max_by(|i, j| inertia(i).total_cmp(&inertia(j)))?;
    let along =
        points.iter_rows().zip(mass).map(|(x, p)| p * dot(x, points.row(farthest)) / variance);
    let mut line = points.weighted_sum(&along.collect::<Vec<_>>());
    let largest = line.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
    let length = dot(&line, &line).sqrt().copysign(largest);
    line.iter_mut().for_each(|x| *x /= length);
    let held: f64 = points.iter_rows().zip(mass).map(|(x, p)| p * dot(x, &line).powi(2)).sum();
    (held > ELONGATED * variance).then_some(line)
}
