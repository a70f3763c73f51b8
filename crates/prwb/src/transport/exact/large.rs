//! Large problems: the simplex searches a few candidate edges per point, and a pass over all the
//! pairs then either adds more or proves the tree optimal. No cost matrix is stored.

use super::basis::BasicSolution;
use super::lopsided::{Lopsided, SolveSmaller, reduced_cost, shares};
use super::masses::Masses;
use super::simplex::{Edge, improve_among, nearest};
use crate::data::reduce::neighbors::coarsen;
use crate::numeric::{quantile, squared_distance};
use crate::{Matrix, Observer, Result};

/// Candidate edges per point: at the start, from each later pass, and kept over warm starts.
const FIRST_CANDIDATES: usize = 6;
const MORE_CANDIDATES: usize = 4;
const MOST_CANDIDATES: usize = 12;
/// Per point of the longer side, in a lopsided problem.
const LOPSIDED_CANDIDATES: usize = 3;
/// A warm start pays while the candidates' negative reduced costs sum to under this share of all
/// their reduced costs before the move.
const MAX_SHORTFALL: f64 = 0.2;

/// The points that have mass. Any dummies come after them, and their edges are always candidates.
pub(super) struct Large<'a> {
    pub x: &'a Matrix,
    pub y: &'a Matrix,
    pub trim: [f64; 2],
    pub solve_smaller: SolveSmaller,
    pub observer: &'a dyn Observer,
}

impl Large<'_> {
    /// Each row's best `count` edges, given the columns' potentials with the tree's sign.
    fn by_row(&self, columns: &[f64], count: usize) -> Result<Vec<Edge>> {
        nearest(self.x, self.y, &columns[..self.y.rows()], count.min(self.y.rows()), self.observer)
    }

    /// Each column's best `count` edges, given the rows' potentials.
    fn by_column(&self, rows: &[f64], count: usize) -> Result<Vec<Edge>> {
        let potential: Vec<f64> = rows[..self.x.rows()].iter().map(|u| -u).collect();
        let mut edges =
            nearest(self.y, self.x, &potential, count.min(self.x.rows()), self.observer)?;
        transpose(&mut edges);
        Ok(edges)
    }

    /// Builds a first tree, and returns the first candidates.
    pub fn start(&self, basis: &mut BasicSolution) -> Result<Vec<Edge>> {
        let x = coarsen(self.x, &basis.masses.rows.left);
        let y = coarsen(self.y, &basis.masses.columns.left);
        let [rough, _] = (self.solve_smaller)(&x, &y, self.trim, self.observer)?;

        // Each side's potentials are made as tight as the other side's allow.

        let edges = Large { x: &x.points, ..*self }.by_column(&rough, 1)?;
        let mut columns: Vec<f64> = edges.iter().map(|e| rough[e.row as usize] - e.cost).collect();
        self.cap(&mut columns, &basis.masses, 1);
        let mut candidates = self.by_row(&columns, FIRST_CANDIDATES)?;
        let best = candidates.iter().step_by(FIRST_CANDIDATES);
        let mut rows: Vec<f64> = best.map(|e| e.cost + columns[e.column as usize]).collect();
        let row_prices = self.cap(&mut rows, &basis.masses, 0);
        let more = self.by_column(&rows, FIRST_CANDIDATES)?;
        let best = more.iter().step_by(FIRST_CANDIDATES);
        let mut columns: Vec<f64> = best.map(|e| rows[e.row as usize] - e.cost).collect();
        let column_prices = self.cap(&mut columns, &basis.masses, 1);
        basis.leave_out([&row_prices, &column_prices]);
        merge(&mut candidates, more);
        self.fill(basis, candidates.clone(), &rows, &columns)?;
        Ok(candidates)
    }

    /// Lowers the potentials of the rows (`side` 0) or the columns to the price above which their
    /// share is left out. Returns the prices as they were, or none if that side is not trimmed.
    fn cap(&self, potentials: &mut [f64], masses: &Masses, side: usize) -> Vec<f64> {
        if self.trim[side] == 0.0 {
            return Vec::new();
        }
        let (own, sign) = [(&masses.rows, 1.0), (&masses.columns, -1.0)][side];
        let prices: Vec<f64> = potentials.iter().map(|x| sign * x).collect();
        let most = quantile(&prices, &shares(&own.left[..prices.len()]), 1.0 - self.trim[side]);
        potentials.iter_mut().zip(&prices).for_each(|(x, price)| *x = sign * price.min(most));
        prices
    }

    /// Like [`Self::start`], for a lopsided problem. If `warm`, the last tree's potentials are
    /// the first guess.
    pub fn start_lopsided(&self, basis: &mut BasicSolution, warm: bool) -> Result<Vec<Edge>> {
        let many_rows = self.x.rows() > self.y.rows();
        let negated = |values: &[f64]| values.iter().map(|x| -x).collect::<Vec<_>>();
        let known = warm
            .then(|| basis.potentials())
            .map(|(columns, rows)| if many_rows { columns.to_vec() } else { negated(rows) });
        basis.take_back();
        let sides = ((self.x, &*basis.masses.rows.left), (self.y, &*basis.masses.columns.left));
        let (many, few) = if many_rows { sides } else { (sides.1, sides.0) };
        let potentials = Lopsided { many, few, observer: self.observer }
            .potentials(known, self.solve_smaller)?;

        let count = LOPSIDED_CANDIDATES.min(potentials.len());
        let mut candidates = nearest(many.0, few.0, &potentials, count, self.observer)?;
        let (least, reduced_costs): (Vec<f64>, Vec<f64>) = candidates
            .chunks(count)
            .map(|best| {
                (
                    best[0].cost + potentials[best[0].column as usize],
                    reduced_cost(best, &potentials),
                )
            })
            .unzip();
        if !many_rows {
            transpose(&mut candidates);
        }
        // The points that find their best partner full should be those that mind least.
        let mut order: Vec<_> = reduced_costs.iter().map(|x| !x.abs().to_bits()).zip(0..).collect();
        order.sort_unstable();
        let mut rest = Vec::new();
        for (_, point) in order {
            let edges = &candidates[point * count..][..count];
            if !(basis.masses.is_open(edges[0]) && basis.send(edges[0]) == many_rows) {
                rest.extend_from_slice(&edges[1..]);
            }
        }
        let (rows, columns) =
            if many_rows { (least, potentials) } else { (negated(&potentials), negated(&least)) };
        self.fill(basis, rest, &rows, &columns)?;
        Ok(candidates)
    }

    /// Sends mass along the edges in order of reduced cost, and then along more edges that it finds
    /// among the points left over.
    fn fill(
        &self,
        basis: &mut BasicSolution,
        mut edges: Vec<Edge>,
        rows: &[f64],
        columns: &[f64],
    ) -> Result<()> {
        let open = |left: &[i64]| (0..left.len()).filter(|&i| left[i] > 0).collect::<Vec<_>>();
        let reduced = |e: &Edge| e.cost - rows[e.row as usize] + columns[e.column as usize];
        let mut before = usize::MAX;
        loop {
            // The bits of numbers that are not negative sort as the numbers do.
            edges.sort_by_cached_key(|edge| reduced(edge).abs().to_bits());
            for edge in edges {
                if basis.masses.is_open(edge) {
                    basis.send(edge);
                }
            }
            let (from, to) = (open(&basis.masses.rows.left), open(&basis.masses.columns.left));
            // Progress stalls when ties send every point to the same few partners.
            if from.is_empty() || from.len() + to.len() > before / 8 * 7 {
                basis.fill_in_order(from.len(), |i, j| self.edge(from[i], to[j]));
                return Ok(());
            }
            before = from.len() + to.len();
            let (x, y) = (self.x.select_rows(&from), self.y.select_rows(&to));
            let rest = Large { x: &x, y: &y, ..*self };
            let of = |all: &[f64], some: &[usize]| some.iter().map(|&i| all[i]).collect::<Vec<_>>();
            edges = rest.by_row(&of(columns, &to), MORE_CANDIDATES)?;
            edges.extend(rest.by_column(&of(rows, &from), MORE_CANDIDATES)?);
            for edge in &mut edges {
                edge.row = from[edge.row as usize] as u32;
                edge.column = to[edge.column as usize] as u32;
            }
        }
    }

    fn edge(&self, row: usize, column: usize) -> Edge {
        if row == self.x.rows() || column == self.y.rows() {
            return Edge::free(row, column);
        }
        let cost = squared_distance(self.x.row(row), self.y.row(column));
        Edge { row: row as u32, column: column as u32, cost }
    }

    /// Measures the last tree and the best candidates between the points as they are now. Returns
    /// whether they are still a better start than a new one.
    pub fn restart(&self, basis: &mut BasicSolution, candidates: &mut Vec<Edge>) -> bool {
        let most = MOST_CANDIDATES * basis.tree.edges.len();
        if candidates.len() > most {
            let reduced = basis.tree.pricer();
            candidates.select_nth_unstable_by(most / 2, |p, q| reduced(p).total_cmp(&reduced(q)));
            candidates.truncate(most / 2);
        }
        let slack: f64 = candidates.iter().map(basis.tree.pricer()).sum();
        for edge in basis.tree.edges.iter_mut().chain(&mut *candidates) {
            *edge = self.edge(edge.row as usize, edge.column as usize);
        }
        basis.tree.refresh();
        let shortfall: f64 = candidates.iter().map(basis.tree.pricer()).map(|r| -r.min(0.0)).sum();
        shortfall < MAX_SHORTFALL * slack
    }

    /// Pivots to the optimum.
    pub fn optimize(&self, basis: &mut BasicSolution, candidates: &mut Vec<Edge>) -> Result<()> {
        let mut by_row = self.x.rows() >= self.y.rows();
        if basis.masses.is_trimmed() {
            merge(candidates, basis.dummy_edges());
        }
        loop {
            let tolerance = basis.optimize(self.observer, |tree, tolerance, limit| {
                improve_among(candidates, tree, tolerance, limit)
            })?;
            let (columns, rows) = basis.potentials();
            let found = match by_row {
                true => self.by_row(columns, MORE_CANDIDATES)?,
                false => self.by_column(rows, MORE_CANDIDATES)?,
            };
            if !found.iter().any(|&edge| basis.tree.reduced_cost(edge) < -tolerance) {
                return Ok(());
            }
            merge(candidates, found);
            by_row = !by_row;
        }
    }
}

fn transpose(edges: &mut [Edge]) {
    edges.iter_mut().for_each(|edge| (edge.row, edge.column) = (edge.column, edge.row));
}

/// Adds the edges of `new`, each in place of any older copy.
fn merge(edges: &mut Vec<Edge>, mut new: Vec<Edge>) {
    new.append(edges);
    new.sort_by_key(|edge| u64::from(edge.row) << 32 | u64::from(edge.column));
    new.dedup_by_key(|edge| (edge.row, edge.column));
    *edges = new;
}
