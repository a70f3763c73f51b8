//! The solver, with memory that it keeps between problems.

use std::borrow::Cow;

use super::basis::BasicSolution;
use super::large::Large;
use super::lopsided::is_lopsided;
use super::masses::{MAX_POINTS, Masses};
use super::simplex::{CostMatrix, Edge};
use crate::error::ensure;
use crate::exec::with_threads;
use crate::numeric::squared_distance;
use crate::{Cloud, Matrix, Observer, Result, thresholds};

/// Costs past this size could overflow the potentials.
const MAX_COST: f64 = 1e200;
const UNUSABLE: &str = "coordinates must be finite, and at most 1e100 in size";

/// The most entries of a given cost matrix, which the search numbers in 28 bits.
const MAX_COSTS: usize = 100_000_000;

/// Where the first tree comes from.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Greedy,
    InOrder,
    Warm,
}

/// Solves one problem after another, and allocates only for one larger than any before.
///
/// Masses may be zero, and each side is scaled to sum to one. The accessors describe the last
/// problem that was solved.
#[derive(Default)]
pub struct Workspace {
    basis: BasicSolution,
    solved: bool,
    trim: [f64; 2],
    candidates: Vec<Edge>,
    costs: CostMatrix,
    order: [Vec<(f64, u32)>; 2],
    row_potential: Vec<f64>,
    column_potential: Vec<f64>,
    cost: f64,
}

impl Workspace {
    pub fn new() -> Self {
        Self::default()
    }

    /// The least cost of moving masses `a` at the points `x` to masses `b` at the points `y`, by
    /// squared Euclidean distance.
    pub fn solve(
        &mut self,
        x: &Matrix,
        a: &[f64],
        y: &Matrix,
        b: &[f64],
        observer: &dyn Observer,
    ) -> Result<f64> {
        self.solve_trimmed((x, a), (y, b), [0.0; 2], observer)
    }

    /// Like [`Self::solve`], where each side leaves out its share of `trim` and the rest is scaled
    /// to one. A dummy on the other side takes that share at no cost, which balances the problem.
    pub fn solve_trimmed(
        &mut self,
        (x, a): (&Matrix, &[f64]),
        (y, b): (&Matrix, &[f64]),
        trim: [f64; 2],
        observer: &dyn Observer,
    ) -> Result<f64> {
        self.set_masses((x.rows(), a), (y.rows(), b), trim)?;
        self.solve_points(x, y, Start::Greedy, observer)
    }

    /// [`Self::solve`] for two clouds.
    pub fn couple(&mut self, x: &Cloud, y: &Cloud, observer: &dyn Observer) -> Result<f64> {
        self.solve(&x.points, &x.mass, &y.points, &y.mass, observer)
    }

    /// Like [`Self::solve`], and faster if both clouds lie close to one line, in order along it.
    pub(crate) fn solve_in_order(
        &mut self,
        x: &Matrix,
        a: &[f64],
        y: &Matrix,
        b: &[f64],
        observer: &dyn Observer,
    ) -> Result<f64> {
        self.set_masses((x.rows(), a), (y.rows(), b), [0.0; 2])?;
        self.solve_points(x, y, Start::InOrder, observer)
    }

    /// Solves the last problem with its points moved, starting from its plan. The masses stay, and
    /// the dimension may change. After a small move this is several times faster than a new solve.
    pub fn solve_again(&mut self, x: &Matrix, y: &Matrix, observer: &dyn Observer) -> Result<f64> {
        let masses = &self.basis.masses;
        ensure!(
            self.solved && (x.rows(), y.rows()) == (masses.rows.len, masses.columns.len),
            "no problem of {} and {} points was solved last",
            x.rows(),
            y.rows()
        );
        self.solve_points(x, y, Start::Warm, observer)
    }

    /// Like [`Self::solve`], for any matrix of costs.
    pub fn solve_costs(
        &mut self,
        costs: &Matrix,
        a: &[f64],
        b: &[f64],
        observer: &dyn Observer,
    ) -> Result<f64> {
        ensure_within_limit(costs.rows(), costs.cols())?;
        ensure!(
            costs.data().len() <= MAX_COSTS,
            "a cost matrix may have at most {MAX_COSTS} entries"
        );
        self.set_masses((costs.rows(), a), (costs.cols(), b), [0.0; 2])?;
        ensure!(
            costs.data().iter().fold(true, |ok, cost| ok & (cost.abs() <= MAX_COST)),
            "costs must be finite, and at most {MAX_COST:e} in size"
        );
        let (rows, columns) = (&self.basis.masses.rows.kept, &self.basis.masses.columns.kept);
        let cost = |i: usize, j: usize| costs[(rows[i] as usize, columns[j] as usize)];
        self.costs.fill(rows.len(), columns.len(), cost);
        self.start_greedy()?;
        self.optimize_stored(observer)?;
        self.conclude(|i, j| costs[(i, j)])
    }

    pub fn cost(&self) -> f64 {
        self.cost
    }

    /// The plan's positive entries as (row, column, mass): fewer than the rows and columns together.
    pub fn plan(&self) -> impl Iterator<Item = (usize, usize, f64)> + '_ {
        let (rows, columns) = (&self.basis.masses.rows.kept, &self.basis.masses.columns.kept);
        let is_real = |edge: &Edge| {
            self.basis.masses.dummies(edge.row as usize, edge.column as usize) == [false; 2]
        };
        self.basis.moves().filter(move |(edge, mass)| *mass > 0.0 && is_real(edge)).map(
            |(edge, mass)| {
                (rows[edge.row as usize] as usize, columns[edge.column as usize] as usize, mass)
            },
        )
    }

    /// A row's and a column's potentials sum to at most their cost, and to just that in the plan.
    pub fn row_potential(&self) -> &[f64] {
        &self.row_potential
    }

    pub fn column_potential(&self) -> &[f64] {
        &self.column_potential
    }

    fn set_masses(
        &mut self,
        (rows, a): (usize, &[f64]),
        (columns, b): (usize, &[f64]),
        trim: [f64; 2],
    ) -> Result<()> {
        ensure!(
            (a.len(), b.len()) == (rows, columns),
            "there are {} and {} masses for {rows} and {columns} points",
            a.len(),
            b.len()
        );
        (self.solved, self.trim) = (false, trim);
        self.candidates.clear();
        self.basis.reset(a, b, trim)
    }

    fn solve_points(
        &mut self,
        x: &Matrix,
        y: &Matrix,
        start: Start,
        observer: &dyn Observer,
    ) -> Result<f64> {
        ensure!(
            x.cols() == y.cols() && x.cols() > 0,
            "the clouds have dimensions {} and {}",
            x.cols(),
            y.cols()
        );
        let Masses { rows, columns, .. } = &self.basis.masses;
        let (n, m, trimmed) =
            (rows.real().len(), columns.real().len(), self.basis.masses.is_trimmed());
        let (sorted, lopsided) =
            (x.cols() == 1 && !trimmed, is_lopsided(n, m, x.cols()) && !trimmed);
        if !sorted {
            ensure_within_limit(x.rows(), y.rows())?;
        }
        if sorted {
            self.basis.take_back();
            self.start_sorted(x.data(), y.data());
            self.basis.tree.refresh();
        } else if !lopsided && is_stored(n, m, x.cols()) {
            self.costs.measure(x, &rows.kept, y, &columns.kept);
            let dummies = [rows.has_dummy, columns.has_dummy];
            if trimmed && start != Start::Warm {
                let [of_rows, of_columns] = self.costs.minima();
                self.basis.leave_out([&of_rows[..n], &of_columns[..m]]);
            } else {
                self.costs.free_dummies(dummies);
            }
            match start {
                Start::Greedy => {
                    self.start_greedy()?;
                    self.costs.free_dummies(dummies);
                }
                Start::InOrder => self.basis.fill_in_order(n, |i, j| self.costs.edge(i, j)),
                Start::Warm => self.basis.tree.edges.iter_mut().for_each(|edge| {
                    *edge = self.costs.edge(edge.row as usize, edge.column as usize)
                }),
            }
            self.optimize_stored(observer)?;
        } else {
            let large = Large {
                x: &*with_mass(x, rows.real())?,
                y: &*with_mass(y, columns.real())?,
                trim: self.trim,
                solve_smaller,
                observer,
            };
            with_threads(None, || {
                let warm = start == Start::Warm;
                if lopsided {
                    self.candidates = large.start_lopsided(&mut self.basis, warm)?;
                } else if !warm || !large.restart(&mut self.basis, &mut self.candidates) {
                    self.basis.take_back();
                    self.candidates = large.start(&mut self.basis)?;
                }
                large.optimize(&mut self.basis, &mut self.candidates)
            })?;
        }
        self.conclude(|i, j| squared_distance(x.row(i), y.row(j)))
    }

    /// Matches the points in order, which on a line is optimal.
    fn start_sorted(&mut self, x: &[f64], y: &[f64]) {
        let sides = [(x, &self.basis.masses.rows.kept), (y, &self.basis.masses.columns.kept)];
        for (order, (points, kept)) in self.order.iter_mut().zip(sides) {
            order.clear();
            order.extend(kept.iter().zip(0..).map(|(&i, place)| (points[i as usize], place)));
            order.sort_unstable_by(|p, q| p.0.total_cmp(&q.0));
        }
        let [rows, columns] = &self.order;
        self.basis.fill_in_order(rows.len(), |i, j| {
            let ((from, row), (to, column)) = (rows[i], columns[j]);
            Edge { row, column, cost: (from - to) * (from - to) }
        });
    }

    fn start_greedy(&mut self) -> Result<()> {
        let mut closed = [Vec::new(), Vec::new()];
        if self.basis.masses.is_trimmed() {
            let Masses { rows, columns, .. } = &self.basis.masses;
            closed = [rows, columns]
                .map(|side| (0..side.left.len()).filter(|&i| side.left[i] == 0).collect());
        }
        ensure!(self.costs.fill_greedily(&closed, |edge| self.basis.send(edge)), "{UNUSABLE}");
        self.basis.tree.finish();
        Ok(())
    }

    fn optimize_stored(&mut self, observer: &dyn Observer) -> Result<f64> {
        self.basis
            .optimize(observer, |tree, tolerance, limit| self.costs.improve(tree, tolerance, limit))
    }

    /// Sums the cost, and spreads the potentials over all the points.
    fn conclude(&mut self, cost: impl Fn(usize, usize) -> f64) -> Result<f64> {
        self.cost = self.basis.moves().map(|(edge, mass)| edge.cost * mass).sum();
        ensure!(self.cost.abs() <= MAX_COST, "{UNUSABLE}");
        let (rows, columns) = (&self.basis.masses.rows, &self.basis.masses.columns);
        let (of_columns, of_rows) = self.basis.potentials();
        let (u, v) = (&mut self.row_potential, &mut self.column_potential);
        u.clear();
        u.resize(rows.len, f64::NAN);
        v.clear();
        v.resize(columns.len, f64::NAN);
        rows.real().iter().zip(of_rows).for_each(|(&i, &value)| u[i as usize] = value);
        columns.real().iter().zip(of_columns).for_each(|(&j, &value)| v[j as usize] = -value);
        if columns.real().len() < columns.len {
            complete(v, u, |j, i| cost(i, j));
        }
        if rows.real().len() < rows.len {
            complete(u, v, &cost);
        }
        self.solved = true;
        Ok(self.cost)
    }
}

/// The potentials of the rows and of the columns of a smaller problem.
fn solve_smaller(
    x: &Cloud,
    y: &Cloud,
    trim: [f64; 2],
    observer: &dyn Observer,
) -> Result<[Vec<f64>; 2]> {
    let mut smaller = Workspace::new();
    smaller.solve_trimmed((&x.points, &x.mass), (&y.points, &y.mass), trim, observer)?;
    Ok([smaller.row_potential, smaller.column_potential])
}

/// Whether to keep all the costs. Without them each pass measures anew, which in many dimensions
/// outweighs the longer search.
fn is_stored(n: usize, m: usize, dim: usize) -> bool {
    let most = thresholds::STORED_PAIRS * (dim / thresholds::STORED_PAIRS_DIM).clamp(1, 16);
    n * m <= most || n.min(m) <= thresholds::STORED_SIDE
}

/// Gives each point without mass, marked by NaN, the highest potential that the `others` allow.
fn complete(own: &mut [f64], others: &[f64], cost: impl Fn(usize, usize) -> f64) {
    for (i, potential) in own.iter_mut().enumerate().filter(|(_, potential)| potential.is_nan()) {
        let known = others.iter().enumerate().filter(|(_, other)| !other.is_nan());
        *potential = known.map(|(j, other)| cost(i, j) - other).fold(f64::MAX, f64::min);
    }
}

/// Refuses clouds that are too large for exact transport in two or more dimensions.
pub(crate) fn ensure_within_limit(rows: usize, columns: usize) -> Result<()> {
    ensure!(
        rows + columns <= MAX_POINTS,
        "exact transport (reg=0) takes at most {MAX_POINTS} points in the two clouds together, \
         but they have {rows} and {columns}; leave reg unset or make it positive"
    );
    Ok(())
}

/// The chosen points, once their coordinates are known to be usable.
fn with_mass<'a>(points: &'a Matrix, kept: &[u32]) -> Result<Cow<'a, Matrix>> {
    let usable = points.data().iter().fold(true, |ok, x| ok & (x * x <= MAX_COST));
    ensure!(usable, "{UNUSABLE}");
    if kept.len() == points.rows() {
        return Ok(Cow::Borrowed(points));
    }
    Ok(Cow::Owned(points.select_rows(&kept.iter().map(|&i| i as usize).collect::<Vec<_>>())))
}
