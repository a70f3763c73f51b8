//! One column's map from a measure's quantiles to the barycenter's.

use serde::{Deserialize, Serialize};

use super::quantiles::Quantiles;

/// A departure from the straight line is dropped if its square is under this many times its
/// sampling variance, and otherwise shrunk.
const SIGNIFICANT: f64 = 3.0;
/// The outermost quantiles are as uncertain as this many points are far apart.
const EXTREMES: f64 = 3.0;
/// In its tails, a map may be this many times as steep as the two ranges suggest.
const STEEPEST: f64 = 2.0;
/// A fitted point's image may pass the target's range by this share of it.
const OVERSHOOT: f64 = 0.15;
/// The straight line is fitted between these levels.
const BULK: std::ops::Range<f64> = 0.01..0.99;
/// Equal values are a tie, such as the zeros of cytometry, if they hold this share and this many points.
const TIE: (f64, f64) = (0.01, 2.5);

/// Piecewise linear and never falling. Beyond its knots it has the slope of its straight line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ColumnMap {
    from: Vec<f64>,
    to: Vec<f64>,
    pub slope: f64,
    /// The tied values, whose images no later step changes.
    ties: Vec<f64>,
    lower: Option<Bound>,
    /// The lower bound of the negated column.
    upper: Option<Bound>,
}

/// Values from `source` up have images from `target` up. Between a `natural` bound, such as zero,
/// and `source`, they stay above that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bound {
    source: f64,
    target: f64,
    natural: Option<f64>,
}

impl Bound {
    /// `target` gives quantiles, and `naturals` are the bounds that columns often have, rising.
    fn new(source: f64, target: impl Fn(f64) -> f64, naturals: &[f64]) -> Option<Self> {
        let [least, next, third] = [0.0, 0.02, 0.04].map(target);
        let natural = naturals.iter().rev().copied().find(|&bound| bound <= source.min(least));
        // A tail thins out toward its end, where a bound does not.
        let is_hard = next - least <= 2.0 * (third - next);
        let target = if is_hard { least } else { (least + natural?) / 2.0 };
        Some(Self { source, target, natural })
    }

    fn least(&self, x: f64) -> f64 {
        match self.natural {
            _ if x >= self.source => self.target,
            Some(bound) if x >= bound => {
                bound + (self.target - bound) * (x - bound) / (self.source - bound)
            }
            _ => f64::NEG_INFINITY,
        }
    }
}

/// A column's quantiles, and what their sampling variance counts for in a difference of two.
#[derive(Clone, Copy)]
pub(super) struct Margin<'a> {
    pub quantiles: &'a Quantiles,
    pub size: f64,
    pub share: f64,
}

impl Margin<'_> {
    fn variance(&self, level: f64) -> f64 {
        let reach = (level * (1.0 - level) / self.size).sqrt() + EXTREMES / self.size;
        let (low, high) = ((level - reach).max(0.0), (level + reach).min(1.0));
        self.share
            * ((self.quantiles.at(high) - self.quantiles.at(low)) * reach / (high - low)).powi(2)
    }

    /// The mean and the standard deviation of the bulk.
    fn moments(&self, levels: &[f64]) -> (f64, f64) {
        let width =
            |k: usize| if BULK.contains(&levels[k]) { levels[k + 1] - levels[k - 1] } else { 0.0 };
        let (widths, values) = (Vec::from_iter((0..levels.len()).map(width)), &self.quantiles.0);
        let (total, origin) = (widths.iter().sum::<f64>(), values[values.len() / 2]);
        let mean =
            origin + values.iter().zip(&widths).map(|(x, w)| w * (x - origin)).sum::<f64>() / total;
        (
            mean,
            (values.iter().zip(&widths).map(|(x, w)| w * (x - mean).powi(2)).sum::<f64>() / total)
                .sqrt(),
        )
    }
}

impl ColumnMap {
    /// The map of a cloud with too few points to have quantiles: it only moves its `mean`.
    pub fn shift(mean: f64, target_mean: f64, target: &Quantiles) -> Self {
        let lower = (target.0[0].min(mean) >= 0.0).then_some(Bound {
            source: 0.0,
            target: 0.0,
            natural: None,
        });
        Self {
            from: vec![mean],
            to: vec![target_mean],
            slope: 1.0,
            ties: Vec::new(),
            lower,
            upper: None,
        }
    }

    pub fn fit(source: Margin<'_>, target: Margin<'_>, levels: &[f64]) -> Self {
        let (own, goal) = (&source.quantiles.0, &target.quantiles.0);
        let ((mean, deviation), (goal_mean, goal_deviation)) =
            (source.moments(levels), target.moments(levels));
        let slope = if deviation > 0.0 { goal_deviation / deviation } else { 1.0 };
        let mut map = Self {
            lower: Bound::new(own[0], |level| target.quantiles.at(level), &[0.0]),
            upper: Bound::new(
                -own[own.len() - 1],
                |level| -target.quantiles.at(1.0 - level),
                &[-1.0, 0.0],
            ),
            ..Self {
                from: Vec::new(),
                to: Vec::new(),
                slope,
                ..Self::shift(0.0, 0.0, target.quantiles)
            }
        };
        let (least, most) = (goal[0], goal[goal.len() - 1]);
        let (beyond, mut first, mut straight) = (OVERSHOOT * (most - least), 0, 0);
        for run in own.chunk_by(|a, b| a == b) {
            let (x, last) = (run[0], first + run.len() - 1);
            let (level, line) =
                ((levels[first] + levels[last]) / 2.0, goal_mean + slope * (x - mean));
            let is_tie = levels[last] - levels[first] >= TIE.0.max(TIE.1 / source.size);
            let image = if goal[first..=last].contains(&x) {
                x
            } else if is_tie {
                target.quantiles.at(level)
            } else {
                let departure = (goal[first] + goal[last]) / 2.0 - line;
                // A heavy tail on a narrow bulk is very uncertain along the line, but its image is
                // no more uncertain than the target's quantile would be from as many points.
                let as_many = Margin { quantiles: target.quantiles, ..source };
                let own = slope * slope * source.variance(level);
                let noise = own.min(STEEPEST * as_many.variance(level)) + target.variance(level);
                let kept = (1.0 - SIGNIFICANT * noise / (departure * departure)).max(0.0);
                (line + departure * kept).min(most + beyond).max(least - beyond)
            };
            // Of the knots on the straight line, only the ends of a stretch are needed.
            straight = if image == line && !is_tie { straight + 1 } else { 0 };
            let kept = map.from.len() - usize::from(straight > 2);
            map.from.truncate(kept);
            map.to.truncate(kept);
            map.from.push(x);
            map.to.push(map.bounded(x, image));
            map.ties.extend(is_tie.then_some(x));
            first = last + 1;
        }
        map.make_rising();
        map
    }

    /// Mends the order of the images outward from the middle, and from ties, which stay.
    fn make_rising(&mut self) {
        let (middle, is_tie) = (self.to.len() / 2, |x: &f64| self.ties.contains(x));
        for k in (middle + 1..self.to.len()).filter(|&k| !is_tie(&self.from[k])) {
            self.to[k] = self.to[k].max(self.to[k - 1]);
        }
        for k in (0..self.to.len() - 1).rev().filter(|&k| !is_tie(&self.from[k])) {
            self.to[k] = self.to[k].min(self.to[k + 1]);
        }
        (1..self.to.len()).for_each(|k| self.to[k] = self.to[k].max(self.to[k - 1]));
    }

    #[inline]
    pub fn apply(&self, x: f64) -> f64 {
        let above = self.from.partition_point(|&knot| knot <= x);
        let k = above.saturating_sub(1);
        let is_inside = above > 0 && above < self.from.len();
        let slope = if is_inside {
            (self.to[above] - self.to[k]) / (self.from[above] - self.from[k])
        } else {
            let range = |knots: &[f64]| knots[knots.len() - 1] - knots[0];
            self.slope.min(STEEPEST * range(&self.to) / range(&self.from))
        };
        self.to[k] + slope * (x - self.from[k])
    }

    /// The final image of `x`, for which all the steps together propose `image`.
    #[inline]
    pub fn finish(&self, x: f64, image: f64) -> f64 {
        if self.ties.contains(&x) { self.apply(x) } else { self.bounded(x, image) }
    }

    #[inline]
    fn bounded(&self, x: f64, image: f64) -> f64 {
        let raised = self.lower.as_ref().map_or(image, |bound| image.max(bound.least(x)));
        self.upper.as_ref().map_or(raised, |bound| raised.min(-bound.least(-x)))
    }

    pub fn is_sound(&self) -> bool {
        !self.from.is_empty()
            && self.from.len() == self.to.len()
            && self.from.is_sorted_by(|a, b| a < b)
    }
}
