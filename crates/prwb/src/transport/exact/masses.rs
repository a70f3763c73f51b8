//! Masses as integers, perturbed so that no basis is degenerate.
//!
//! Integer flows gather no rounding. Each row supplies one extra grain and the last column takes
//! them all, so no subset of the rows balances a subset of the columns: every pivot moves mass, and
//! the simplex cannot cycle. A unit of mass is more than twice the extra grains, so they round away.

use super::simplex::Edge;
use crate::Result;
use crate::error::ensure;

/// The rows or the columns that have mass.
#[derive(Clone, Debug, Default)]
pub(super) struct Side {
    /// Their indices among all the points.
    pub kept: Vec<u32>,
    /// The grains that each has yet to place.
    pub left: Vec<i64>,
    /// The number of points, with or without mass.
    pub len: usize,
    /// Whether `kept` ends in a dummy, numbered `len`, that takes what the other side leaves out.
    pub has_dummy: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Masses {
    pub rows: Side,
    pub columns: Side,
    /// A unit is 2 to this power grains.
    shift: u32,
    /// The mass of a unit.
    unit: f64,
}

impl Side {
    fn set(&mut self, what: &str, mass: &[f64], total: i64, shift: u32) -> Result<()> {
        let largest = mass.iter().fold(0.0, |largest, &p| if p > largest { p } else { largest });
        let inverse = 1.0 / largest;
        // Equal masses become exactly 1, so that they get exactly equal shares.
        let relative = |p: f64| if p == largest { 1.0 } else { p * inverse };
        let sum: f64 = mass.iter().map(|&p| relative(p)).sum();
        ensure!(
            largest > 0.0 && (largest + sum).is_finite() && mass.iter().all(|&p| p >= 0.0),
            "the masses of {what} must be finite, not negative and not all zero"
        );
        let share = total as f64 / sum;
        (self.len, self.has_dummy) = (mass.len(), false);
        self.kept.clear();
        self.left.clear();
        let (mut missing, mut heaviest) = (total, 0);
        for (i, &p) in mass.iter().enumerate() {
            let units = (relative(p) * share + 0.5) as i64;
            if units > 0 {
                heaviest = if p == largest { self.kept.len() } else { heaviest };
                self.kept.push(i as u32);
                self.left.push(units << shift);
                missing -= units;
            }
        }
        self.left[heaviest] += missing << shift;
        Ok(())
    }

    fn add_dummy(&mut self, grains: i64) {
        self.has_dummy = grains > 0;
        if self.has_dummy {
            self.kept.push(self.len as u32);
            self.left.push(grains);
        }
    }

    /// The indices of the points that have mass.
    pub fn real(&self) -> &[u32] {
        &self.kept[..self.kept.len() - usize::from(self.has_dummy)]
    }

    /// The dummy's place in `kept`.
    pub fn dummy(&self) -> Option<usize> {
        self.has_dummy.then(|| self.kept.len() - 1)
    }
}

impl Masses {
    /// Scales each side so that a total of one moves, once it has left out its share of `trim`.
    pub fn set(&mut self, a: &[f64], b: &[f64], trim: [f64; 2]) -> Result<()> {
        ensure!(!a.is_empty() && !b.is_empty(), "a cloud is empty");
        // Larger problems are only ever sorted, which needs no perturbation.
        let extra = usize::from(a.len() + b.len() <= MAX_POINTS);
        let rows = a.len() + usize::from(trim[1] > 0.0);
        self.shift = (2 * extra * rows + 2).next_power_of_two().trailing_zeros();
        // A multiple of both sizes, and small enough for f64 to hold each share exactly.
        let pairs = (a.len() * b.len()).min(1 << 51) as i64;
        let total = pairs << ((62 - self.shift).min(52) - pairs.ilog2() - 1);
        // The side that leaves out most keeps that total, so that whole points fit its dummy.
        let most = trim[0].max(trim[1]);
        let moved = (total - (most * total as f64).round() as i64).max(1);
        let totals =
            trim.map(|t| if t == most { total } else { (moved as f64 / (1.0 - t)) as i64 });
        self.unit = 1.0 / moved as f64;
        self.rows.set("the first cloud", a, totals[0], self.shift)?;
        self.columns.set("the second cloud", b, totals[1], self.shift)?;
        self.rows.add_dummy((totals[1] - moved) << self.shift);
        self.columns.add_dummy((totals[0] - moved) << self.shift);
        self.rows.left.iter_mut().for_each(|grains| *grains += extra as i64);
        let last = self.columns.left.len() - 1;
        self.columns.left[last] += (extra * self.rows.left.len()) as i64;
        Ok(())
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.rows.kept.len(), self.columns.kept.len())
    }

    pub fn is_trimmed(&self) -> bool {
        self.rows.has_dummy || self.columns.has_dummy
    }

    /// Whether a row and a column, by their places in `kept`, are each a dummy.
    #[inline]
    pub fn dummies(&self, row: usize, column: usize) -> [bool; 2] {
        [self.rows.dummy() == Some(row), self.columns.dummy() == Some(column)]
    }

    /// The mass that a flow stands for.
    #[inline]
    pub fn of(&self, flow: i64) -> f64 {
        ((flow + (1 << (self.shift - 1))) >> self.shift) as f64 * self.unit
    }

    /// Whether both ends of an edge have mass left.
    pub fn is_open(&self, edge: Edge) -> bool {
        self.rows.left[edge.row as usize] > 0 && self.columns.left[edge.column as usize] > 0
    }
}

/// The most points in the two clouds together, beyond one dimension. Time grows a little faster than their square.
pub const MAX_POINTS: usize = 100_000;
