//! A feasible tree, and the loop that makes it optimal.

use super::masses::Masses;
use super::simplex::{Edge, Tree};
use crate::{Observer, Result};

/// An idle edge this many times dearer than it need be costs the potentials too many digits.
const MAX_IDLE_RATIO: f64 = 64.0;

/// Rows and columns are counted among those that have mass.
#[derive(Default)]
pub(super) struct BasicSolution {
    pub masses: Masses,
    pub tree: Tree,
}

impl BasicSolution {
    /// Starts a problem, with no mass yet sent.
    pub fn reset(&mut self, a: &[f64], b: &[f64], trim: [f64; 2]) -> Result<()> {
        self.masses.set(a, b, trim)?;
        let (rows, columns) = self.masses.shape();
        self.tree.clear(rows, columns);
        Ok(())
    }

    /// Moves all that it can along `edge`, which joins the tree. Returns whether the row ran out;
    /// otherwise the column did.
    #[inline]
    pub fn send(&mut self, edge: Edge) -> bool {
        let supply = &mut self.masses.rows.left[edge.row as usize];
        let demand = &mut self.masses.columns.left[edge.column as usize];
        let flow = (*supply).min(*demand);
        *supply -= flow;
        *demand -= flow;
        self.tree.attach(edge, flow, *supply == 0);
        *supply == 0
    }

    /// Starts a tree by filling the dummies with the rows and the columns whose `prices` are highest.
    pub fn leave_out(&mut self, prices: [&[f64]; 2]) {
        let dummies = [self.masses.columns.dummy(), self.masses.rows.dummy()];
        for (side, (prices, dummy)) in prices.into_iter().zip(dummies).enumerate() {
            let Some(dummy) = dummy else { continue };
            let mut order: Vec<usize> = (0..prices.len()).collect();
            order.sort_unstable_by(|&i, &j| prices[j].total_cmp(&prices[i]));
            for point in order {
                let edge =
                    if side == 0 { Edge::free(point, dummy) } else { Edge::free(dummy, point) };
                if self.send(edge) != (side == 0) {
                    break;
                }
            }
        }
    }

    /// The edges that join each real point to the other side's dummy.
    pub fn dummy_edges(&self) -> Vec<Edge> {
        let Masses { rows, columns, .. } = &self.masses;
        let of_rows = |dummy| (0..rows.real().len()).map(move |i| Edge::free(i, dummy));
        let of_columns = |dummy| (0..columns.real().len()).map(move |j| Edge::free(dummy, j));
        let first = columns.dummy().into_iter().flat_map(of_rows);
        first.chain(rows.dummy().into_iter().flat_map(of_columns)).collect()
    }

    /// Completes the tree by pairing the open rows, of which there are `rows`, with the open
    /// columns in order. `edge` takes a place in each order.
    #[inline]
    pub fn fill_in_order(&mut self, rows: usize, edge: impl Fn(usize, usize) -> Edge) {
        let (mut i, mut j) = (0, 0);
        while i < rows {
            let row_ran_out = self.send(edge(i, j));
            (i, j) = (i + usize::from(row_ran_out), j + usize::from(!row_ran_out));
        }
        self.tree.finish();
    }

    /// Returns all the mass that was sent.
    pub fn take_back(&mut self) {
        for (edge, flow) in self.tree.edges.iter().zip(self.tree.flows()) {
            self.masses.rows.left[edge.row as usize] += flow;
            self.masses.columns.left[edge.column as usize] += flow;
        }
        let (rows, columns) = self.masses.shape();
        self.tree.clear(rows, columns);
    }

    /// The tree's edges, and the mass on each.
    pub fn moves(&self) -> impl Iterator<Item = (&Edge, f64)> {
        self.tree.edges.iter().zip(self.tree.flows().iter().map(|&flow| self.masses.of(flow)))
    }

    /// The potentials of the columns, negated, and of the rows.
    pub fn potentials(&self) -> (&[f64], &[f64]) {
        let (rows, columns) = self.masses.shape();
        self.tree.potentials()[..rows + columns].split_at(columns)
    }

    /// Calls `improve(tree, tolerance, most pivots)` until it finds nothing to do on freshly
    /// computed potentials. Returns the tolerance: the rounding that a reduced cost may hold.
    pub fn optimize(
        &mut self,
        observer: &dyn Observer,
        mut improve: impl FnMut(&mut Tree, f64, usize) -> usize,
    ) -> Result<f64> {
        let nodes = self.tree.edges.len() + 1;
        loop {
            observer.check()?;
            let largest = self.tree.refresh();
            // Rounding in a potential grows as the root of the sums that made it.
            let tolerance = largest * f64::EPSILON * (16.0 + 4.0 * (nodes as f64).sqrt()) + 1e-300;
            let pivots = improve(&mut self.tree, tolerance, (8 * nodes).min(4096));
            if pivots == 0 && !self.cap_idle_edges(largest) {
                return Ok(tolerance);
            }
        }
    }

    /// Groups far apart that trade no mass are still joined by an edge, whose cost drowns the
    /// potentials' digits. This lowers it to a cost that no cycle could repay, which keeps the
    /// optimum. Returns whether anything changed.
    fn cap_idle_edges(&mut self, largest_potential: f64) -> bool {
        let used = self.moves().map(|(edge, mass)| if mass > 0.0 { edge.cost.abs() } else { 0.0 });
        let dearest = used.fold(0.0, |dearest, cost| if cost > dearest { cost } else { dearest });
        let cap = dearest * self.tree.edges.len() as f64;
        let too_dear = |edge: &Edge| edge.cost > MAX_IDLE_RATIO * cap;
        if cap == 0.0 || largest_potential < cap || !self.tree.edges.iter().any(too_dear) {
            return false;
        }
        self.tree.edges.iter_mut().for_each(|edge| edge.cost = edge.cost.min(cap));
        true
    }
}
