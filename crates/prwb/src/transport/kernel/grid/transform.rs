//! The Gauss transform: Σ_j factor_j · exp(weight_j − ‖s − z_j‖²) at every target s.
//!
//! For a point at x from its cell's centre c, and a node g at δ from its block's middle m,
//!
//! −2‖g − c − x‖² = −2‖g − c‖² + 4(m − c)·x + (4δ·x − 2‖x‖²).
//!
//! The first two terms can be huge, but each depends on the node or on the point alone, so they
//! are handled as logarithms in f64. Only the last ties the two together, and it is small.

use std::array::from_fn;

use super::cells::{Cell, Cells};
use super::costs::Budget;
use super::lattice::{Lattice, MIDDLE, SIDE};
use super::links::{Block, Links};
use crate::numeric::simd::Real;

/// The sum at one target, which is `total` · exp(`scale`).
#[derive(Clone, Copy)]
pub struct Value<T, const D: usize> {
    pub scale: f64,
    pub total: T,
    /// The mean of z_j − s over the terms, if it was asked for.
    pub shift: [T; D],
}

pub struct Transform<'a, T, const D: usize> {
    pub lattice: &'a Lattice,
    pub links: Links<D>,
    pub sources: &'a Cells<T, D>,
    pub weights: Vec<f64>,
    pub targets: &'a Cells<T, D>,
}

/// One for each source, of either sign and at most 1 in size. `None` stands for ones.
pub type Factors<'a, T> = Option<&'a [T]>;

/// Some targets of a cell, from this place in the sorted order.
pub struct Task<'a, T, const D: usize> {
    pub cell: &'a Cell<D>,
    pub start: usize,
    pub values: &'a mut [Value<T, D>],
}

/// The sum at each node of each block, which is its sign times exp(its log).
pub struct Field {
    pub logs: Vec<f64>,
    pub signs: Vec<i8>,
}

impl<'a, T: Real, const D: usize> Transform<'a, T, D> {
    pub const NODES: usize = SIDE.pow(D as u32);

    /// `None` once the budget is spent.
    pub fn new(
        (sources, weights): (&'a Cells<T, D>, Vec<f64>),
        targets: &'a Cells<T, D>,
        lattice: &'a Lattice,
        budget: &Budget<'_>,
    ) -> Option<Self> {
        let links = Links::new((sources, &weights), targets, lattice, budget)?;
        Some(Self { lattice, links, sources, weights, targets })
    }

    /// Adds to each node's value a `term` for each axis, of its coordinate less the cell's centre.
    #[inline(always)]
    pub fn add_at_nodes(
        &self,
        (block, cell): (&Block<D>, &Cell<D>),
        term: impl Fn(usize, f64) -> f64,
        values: &mut [f64],
    ) {
        let mut terms = [[0.0; SIDE]; D];
        for (a, terms) in terms.iter_mut().enumerate() {
            for (k, value) in terms.iter_mut().enumerate() {
                let node = (k as f64 - MIDDLE) * self.lattice.spacing;
                *value = term(a, block.middle[a] - cell.centre[a] + node);
            }
        }
        for (l, line) in values[..Self::NODES].as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
            let base = (1..D).fold(0.0, |sum, a| sum + terms[a][l / SIDE.pow(a as u32 - 1) % SIDE]);
            *line = from_fn(|k| line[k] + (base + terms[0][k]));
        }
    }
}

/// 4(m − c).
#[inline(always)]
pub fn tilt<const D: usize>(block: &Block<D>, cell: &Cell<D>) -> [f64; D] {
    from_fn(|a| 4.0 * (block.middle[a] - cell.centre[a]))
}
