//! What a sweep is asked, and what it answers.

use serde::{Deserialize, Serialize};

use super::trim::{Kept, Trim};
use crate::{Matrix, Method};

/// The precision of the kernel's entries. Long sums are always taken in f64.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// About the relative error of a column sum, where the mean squared norms of the rows and of
    /// the columns add up to `magnitude` times η.
    pub fn noise(self, magnitude: f64) -> f64 {
        let epsilon = if self == Self::Single { f64::from(f32::EPSILON) } else { f64::EPSILON };
        0.5 * epsilon * (magnitude + 4.0)
    }
}

/// The rows of a sweep, and what is wanted of it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub rows: &'a Matrix,
    pub mass: &'a [f64],
    /// One per column.
    pub potential: &'a [f64],
    /// Whether to compute [`Sums::row_moment`].
    pub row_moment: bool,
    /// Coordinates of each row, in any number of dimensions, for [`Sums::column_moment`].
    pub carry: Option<&'a Matrix>,
    pub trim: Option<Trim<'a>>,
}

impl<'a> Request<'a> {
    /// Whether `carry` is the very matrix of the rows, whose moment the grid gets almost free.
    pub(super) fn carries_rows(&self) -> bool {
        self.carry.is_some_and(|carry| std::ptr::eq(carry, self.rows))
    }

    /// The number of carried coordinates that the grid must send through one by one.
    pub(super) fn extra_coordinates(&self) -> usize {
        self.carry.filter(|_| !self.carries_rows()).map_or(0, Matrix::cols)
    }

    /// A request for no moments.
    pub fn marginals(rows: &'a Matrix, mass: &'a [f64], potential: &'a [f64]) -> Self {
        Self { rows, mass, potential, row_moment: false, carry: None, trim: None }
    }
}

/// What one sweep finds. A moment that was not asked for is empty.
#[derive(Clone, Debug)]
pub struct Sums {
    /// log R_i.
    pub row_log_sums: Vec<f64>,
    /// Σ_i π_ij. One that should be under about 1e-15 may be too large, or zero.
    pub column_mass: Vec<f64>,
    /// Σ_j π_ij z_j, for each row.
    pub row_moment: Matrix,
    /// Σ_i π_ij carry_i, for each column.
    pub column_moment: Matrix,
    /// For trimmed rows. The sums above are then those of the kept masses.
    pub kept: Option<Kept>,
    pub method: Method,
}
