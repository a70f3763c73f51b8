//! Predicted times, in nanoseconds on one core. They come from constants and counts, never from a
//! clock, so that every choice can be repeated.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::lattice::SIDE;
use crate::thresholds::MAX_GRID_DIM;
use crate::transport::kernel::request::{Precision, Request};
use crate::{Matrix, Observer};

#[derive(Clone, Copy)]
pub struct PredictedTimes {
    dim: i32,
    /// The size of a number, over that of an f32.
    width: f64,
}

impl PredictedTimes {
    pub fn of<T>(dim: usize) -> Self {
        Self { dim: dim as i32, width: size_of::<T>() as f64 / 4.0 }
    }

    /// Finding the partners of a cell or a block.
    pub fn search(&self, partners: usize) -> f64 {
        600.0 + 20.0 * partners as f64
    }

    /// Some links between a cell and a block, and the points of all those cells.
    pub fn through(&self, links: usize, points: usize) -> f64 {
        let nodes = (SIDE as f64).powi(self.dim);
        (30.0 + 1.5 * nodes) * links as f64 + (0.45 + 0.009 * nodes) * self.width * points as f64
    }

    /// Writing and reading some cells, each through the usual number of blocks.
    pub fn usual(&self, cells: usize, points: usize) -> f64 {
        2.0 * 3.5f64.powi(self.dim) * self.through(cells, points)
    }

    pub fn direct(&self, targets: usize, sources: usize) -> f64 {
        2.0 * sources as f64 + targets as f64 * (20.0 + 0.6 * sources as f64)
    }

    /// The time of a dense sweep, if the grid stands a chance against it.
    pub fn to_beat(request: &Request<'_>, columns: &Matrix, precision: Precision) -> Option<f64> {
        let costs = match (columns.cols(), precision) {
            (dim @ 1..=MAX_GRID_DIM, Precision::Single) => Self::of::<f32>(dim),
            (dim @ 1..=MAX_GRID_DIM, Precision::Double) => Self::of::<f64>(dim),
            _ => return None,
        };
        let (rows, columns) = (request.rows.rows(), columns.rows());
        let carried = request.carry.map_or(0, Matrix::cols);
        // Trimmed rows take the dense kernel two passes, and the grid no more than usual.
        let passes = if request.trim.is_some() { 1.6 } else { 1.0 };
        let dense =
            (0.22 * passes + 0.018 * carried as f64) * costs.width * rows as f64 * columns as f64;
        // At the default η, a cloud covers about this many cells.
        let cells = [50, 400, 2000][costs.dim as usize - 1];
        let transform =
            0.5 * costs.usual(2 * cells, rows + columns) + 6.0 * (rows + columns) as f64;
        ((2 + request.extra_coordinates()) as f64 * transform < dense).then_some(dense)
    }
}

/// The predicted work of one transform so far, and its limit.
pub struct Budget<'a> {
    pub costs: PredictedTimes,
    spent: AtomicU64,
    limit: f64,
    runs: usize,
    observer: &'a dyn Observer,
}

impl<'a> Budget<'a> {
    /// The sums will be taken `runs` times along the same links.
    pub fn new(costs: PredictedTimes, limit: f64, runs: usize, observer: &'a dyn Observer) -> Self {
        Self { costs, spent: AtomicU64::new(0), limit, runs, observer }
    }

    /// `None` past the limit, or once cancelled. Whole numbers add up alike in any order, so
    /// whether the limit is passed does not depend on threads.
    pub fn spend(&self, search: f64, sums: f64) -> Option<()> {
        let cost = (search + self.runs as f64 * sums) as u64;
        let spent = self.spent.fetch_add(cost, Relaxed) + cost;
        (spent as f64 <= self.limit && !self.observer.cancelled()).then_some(())
    }
}
