//! Exact transport between two clouds in any subspace, and the search for the best subspace.
//!
//! The clouds are centred, and the cost between their means is added in closed form. That needs each
//! plan to have its cloud's mean at the origin. Otherwise, as with trimming, the gap is put back.

use super::prepared::{Centered, Prepared};
use crate::exec::both;
use crate::numeric::{Limits, Maximum, Probe, axpy, dot, manifold, maximize_nonsmooth, principal};
use crate::transport::exact::Workspace;
use crate::transport::plan;
use crate::transport::plan::{Plan, gradients};
use crate::{Matrix, Observer, Options, Result};

/// Gains are measured against the cost, or against this share of the variance if that is more.
const COST_FLOOR: f64 = 1e-14;
/// A direction that holds little of the cost steps as if it held this share.
const RIDGE: f64 = 0.02;
/// The steps of subspace iteration toward the leading directions of a plan.
const POWER_STEPS: usize = 8;
/// The most that one step changes an entry of the basis.
const LONGEST_STEP: f64 = 0.3;

pub(crate) struct Pair<'a> {
    x: &'a Centered,
    y: &'a Centered,
    /// The first origin less the second.
    gap: Vec<f64>,
    trim: [f64; 2],
    is_centered: bool,
    variance: f64,
    /// Columns that a basis stays at right angles to.
    pub excluded: Option<&'a Matrix>,
    /// Holds the plan that was found last.
    workspace: &'a mut Workspace,
    observer: &'a dyn Observer,
}

impl<'a> Pair<'a> {
    pub fn new(
        x: &'a Prepared<'_>,
        y: &'a Prepared<'_>,
        workspace: &'a mut Workspace,
        observer: &'a dyn Observer,
    ) -> Self {
        let (from, to) = both(x.len * x.mean.len(), || x.centered(), || y.centered());
        let origin = |cloud: &Centered, mean: f64| if cloud.is_about_zero { 0.0 } else { mean };
        let gap =
            x.mean.iter().zip(&y.mean).map(|(&x, &y)| origin(from, x) - origin(to, y)).collect();
        let (trim, variance) = ([x.trim, y.trim], x.variances.iter().chain(&y.variances).sum());
        let is_centered = trim == [0.0; 2] && !from.is_about_zero && !to.is_about_zero;
        Self {
            x: from,
            y: to,
            gap,
            trim,
            is_centered,
            variance,
            excluded: None,
            workspace,
            observer,
        }
    }

    /// The first cloud's points, from the origin of the second.
    fn with_gap(&self) -> Matrix {
        let mut points = self.x.cloud.points.clone();
        points.shift_rows(1.0, &self.gap);
        points
    }

    /// The least cost between the two clouds at these places.
    fn solve(&mut self, from: &Matrix, to: &Matrix) -> Result<f64> {
        let (a, b) = (&self.x.cloud.mass, &self.y.cloud.mass);
        self.workspace.solve_trimmed((from, a), (to, b), self.trim, self.observer)
    }

    /// The cost with no projection.
    pub fn full_cost(&mut self) -> Result<f64> {
        let (x, y) = (self.x, self.y);
        if !self.is_centered {
            return self.solve(&self.with_gap(), &y.cloud.points);
        }
        let solve = if x.runs_with(y) { Workspace::solve_in_order } else { Workspace::solve };
        let within = solve(
            self.workspace,
            &x.cloud.points,
            &x.cloud.mass,
            &y.cloud.points,
            &y.cloud.mass,
            self.observer,
        )?;
        Ok(within + dot(&self.gap, &self.gap))
    }

    /// The cost in a subspace, and its gradient. `warm` starts from this pair's last plan.
    pub fn probe(&mut self, basis: Matrix, warm: bool) -> Result<Probe<Matrix>> {
        let (mut from, to) = (self.x.cloud.points.times(&basis), self.y.cloud.points.times(&basis));
        let mut gap = basis.weighted_sum(&self.gap);
        if !self.is_centered {
            from.shift_rows(1.0, &std::mem::take(&mut gap));
        }
        let within = match warm {
            true => self.workspace.solve_again(&from, &to, self.observer)?,
            false => self.solve(&from, &to)?,
        };
        let value = within + dot(&gap, &gap);
        let mut product = self.displacement_times(&from, &to, &gap);
        let displacement = basis.t_times(&product);
        product = manifold::tangent_beside(&basis, self.excluded, product);
        product.scale(2.0);
        // With these gains a full step is one of subspace iteration.
        let dim = basis.cols();
        let ridge = RIDGE * value / dim as f64 + f64::MIN_POSITIVE;
        let gain = Matrix::from_fn(1, dim, |_, c| 0.5 / (displacement[(c, c)] + ridge));
        let gain = gain.data().repeat(basis.rows());
        Ok(Probe {
            at: basis.into_data(),
            value,
            gradient: product.into_data(),
            gain,
            detail: displacement,
        })
    }

    /// V·U for the last plan, given the points and the gap between the means projected on U.
    fn displacement_times(&self, from: &Matrix, to: &Matrix, gap: &[f64]) -> Matrix {
        let [pushes, pulls] = gradients(self.workspace.plan(), from, to);
        let kept_gap = (!self.is_centered).then(|| pushes.weighted_sum(&vec![1.0; pushes.rows()]));
        let gap = kept_gap.as_deref().unwrap_or(gap);
        let mut product = self.x.cloud.points.t_times(&pushes);
        product.add_scaled(1.0, &self.y.cloud.points.t_times(&pulls));
        product.iter_rows_mut().zip(&self.gap).for_each(|(row, &entry)| axpy(row, entry, gap));
        product
    }

    /// The last plan, which was found at `basis`, for the points in their own order and place.
    pub fn plan(&self, basis: Option<&Matrix>) -> Plan {
        let mut gap = self.gap.clone();
        if let Some(basis) = basis {
            let inside = basis.weighted_sum(&self.gap);
            gap = basis.iter_rows().map(|row| dot(row, &inside)).collect();
        }
        if !self.is_centered {
            gap.fill(0.0);
        }
        let restore = |side: &Centered, potentials: &[f64], sign: f64| {
            let mut restored = vec![0.0; potentials.len()];
            for ((&i, point), potential) in
                side.order.iter().zip(side.cloud.points.iter_rows()).zip(potentials)
            {
                restored[i] = potential + uncentering(&gap, point, sign);
            }
            restored
        };
        let solved = &*self.workspace;
        let entries = solved.plan().map(|(i, j, mass)| (self.x.order[i], self.y.order[j], mass));
        let potentials = [
            restore(self.x, solved.row_potential(), 1.0),
            restore(self.y, solved.column_potential(), -1.0),
        ];
        Plan::Sparse { entries: entries.collect(), potentials }
    }

    /// The best basis uphill of `start`.
    pub fn ascend(&mut self, start: Probe<Matrix>, options: &Options) -> Result<Maximum<Matrix>> {
        let (d, dim) = (self.gap.len(), start.detail.rows());
        let floor = COST_FLOOR * self.variance;
        let limits =
            Limits { tol: options.tol, floor, max_steps: options.max_iter, longest: LONGEST_STEP };
        maximize_nonsmooth(start, &limits, |at, _| {
            self.probe(Matrix::new(d, dim, at)?.orthonormalized(), true)
        })
    }

    /// The gap between the means, and the last plan's moves: V is their product with themselves.
    fn moves(&self) -> Matrix {
        let (d, entries) = (self.gap.len(), Vec::from_iter(self.workspace.plan()));
        if !self.is_centered {
            return plan::moves(&entries, &self.with_gap(), &self.y.cloud.points);
        }
        let within = plan::moves(&entries, &self.x.cloud.points, &self.y.cloud.points);
        Matrix::stack(d, [&Matrix::from_rows(d, [&self.gap]), &within])
    }

    /// A cost that no basis exceeds, since the last plan costs no more in any.
    pub fn upper_bound(&self, dim: usize) -> f64 {
        principal(&self.moves(), dim).0.iter().sum()
    }

    /// Extends `known` to `dim` columns, by the directions in which the last plan moves most.
    ///
    /// Nothing here is random or tied to the axes, so the result turns with the data.
    pub fn leading_moves(&self, known: &Matrix, dim: usize) -> Matrix {
        let mut moves = self.moves();
        if known.cols() > 0 {
            moves = manifold::tangent(known, moves.transpose()).transpose();
        }
        let mut directions = longest_rows(moves.clone(), dim - known.cols()).transpose();
        for _ in 0..POWER_STEPS {
            directions = moves.t_times(&moves.times(&directions)).orthonormalized();
        }
        known.beside(&directions).orthonormalized()
    }
}

/// Undoing the centring adds 2 gap·(x − y) + ‖gap‖² to each cost. This is the share of one centred
/// point: `sign` is 1 in the first cloud and −1 in the second.
pub(crate) fn uncentering(gap: &[f64], point: &[f64], sign: f64) -> f64 {
    2.0 * sign * dot(gap, point) + dot(gap, gap) / 2.0
}

/// The longest row, then the longest once that direction is taken out of all, and so on. Each has
/// length one, or zero if nothing is left.
pub(crate) fn longest_rows(mut rows: Matrix, count: usize) -> Matrix {
    let mut found = Matrix::zeros(count, rows.cols());
    for direction in found.iter_rows_mut() {
        let squares = rows.iter_rows().map(|row| (dot(row, row), row));
        if let Some((square, row)) =
            squares.max_by(|p, q| p.0.total_cmp(&q.0)).filter(|p| p.0 > 0.0)
        {
            axpy(direction, square.sqrt().recip(), row);
        }
        rows.iter_rows_mut().for_each(|row| axpy(row, -dot(row, direction), direction));
    }
    found
}
