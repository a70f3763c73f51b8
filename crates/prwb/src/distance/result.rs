//! What a distance returns.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::entropic::entropic_potentials;
use super::estimate::{Estimate, Kind};
use super::route::Route;
use crate::data::trim;
use crate::error::ensure_fits;
use crate::exec::with_threads;
use crate::numeric::{axpy, manifold};
use crate::subspace::pair::uncentering;
use crate::subspace::prepared::Prepared;
use crate::subspace::restarts::Starts;
use crate::transport::exact::Workspace;
use crate::transport::plan::{Entry, Plan, dense, marginals};
use crate::{Cloud, Dim, Matrix, Measure, Observer, Projection, Result, Silent, Trimmed};

/// A distance, with its subspace and plan. After scaling, all of it is in the scaled units.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Distance {
    /// The squared distance.
    pub cost: f64,
    /// What that cost is.
    pub kind: Kind,
    /// The plan's cost plus `reg` · ⟨π, log π⟩.
    pub objective: f64,
    /// The η of the plan: zero if it is exact.
    pub reg: f64,
    /// The scaling, and a basis with the direction of greatest cost first.
    pub projection: Projection,
    /// What a positive `trim` left out of each cloud.
    pub trimmed: Option<Trimmed>,
    /// Whether the search for the basis and the plan met its tolerance.
    pub converged: bool,
    /// The iterations of that search.
    pub iterations: usize,
    /// How the starts of `n_init` fared.
    pub starts: Starts,
    /// The number of points in each cloud.
    pub sizes: [usize; 2],
    /// The number of coordinates of their points.
    pub data_dim: usize,
    pub(super) tol: f64,
    // The rest has the clouds in the order in which they were solved, which is `swapped` or not.
    pub(super) swapped: bool,
    /// Each cloud about its mean, in the subspace. An exact plan in the whole space needs none.
    pub(super) ends: Option<[Cloud; 2]>,
    /// The first mean less the second, in the subspace.
    pub(super) gap: Vec<f64>,
    /// An entropic plan runs from the second cloud to the first. One on a line waits until wanted.
    plan: Option<Plan>,
}

impl Distance {
    pub(super) fn new(mut route: Route<'_>, estimate: Estimate, swapped: bool) -> Result<Self> {
        let (x, y, options, reg) = (route.x, route.y, route.options, estimate.reg());
        let Estimate {
            cost,
            kind,
            objective,
            mut basis,
            mut plan,
            left_out,
            warm,
            converged,
            iterations,
            starts,
        } = estimate;
        if options.dim != Dim::Full && basis.is_none() {
            basis = Some(options.basis.clone().unwrap_or_else(|| Matrix::identity(route.dim())));
        }
        if plan.is_none() && !route.is_on_a_line() {
            let mut pair = route.pair();
            if let Some(found) = &mut basis {
                let displacement = pair.probe(found.clone(), warm)?.detail;
                if !options.fix_basis {
                    *found = manifold::canonical(found, &displacement).0;
                }
            }
            plan = Some(pair.plan(basis.as_ref()));
        }
        let sizes = [x, y].map(|cloud| cloud.measure.len());
        let entries = plan.as_ref().and_then(Plan::entries).filter(|_| x.trim + y.trim > 0.0);
        let left_out = left_out.or(entries.map(|entries| {
            let [rows, columns] = marginals(entries, sizes);
            [(x, rows), (y, columns)]
                .map(|(cloud, kept)| trim::left_out(&cloud.measure.mass(), &kept, cloud.trim))
        }));
        let (trim, kept) = (x.trim.max(y.trim), Prepared::kept([x, y], left_out.as_ref())?);
        let [x, y] = kept.as_ref().map_or([x, y], <[_; 2]>::each_ref);
        let needs_ends = basis.is_some() || !matches!(plan, Some(Plan::Sparse { .. }));
        Ok(Self {
            sizes: in_order(sizes, swapped),
            data_dim: x.mean.len(),
            tol: options.tol,
            ends: needs_ends.then(|| [x, y].map(|cloud| cloud.projected(basis.as_ref()))),
            gap: x.projected_gap(y, basis.as_ref()),
            projection: Projection::new(None, basis),
            trimmed: left_out
                .and_then(|shares| Trimmed::new(trim, in_order(shares, swapped).into())),
            cost,
            kind,
            objective,
            reg,
            converged,
            iterations,
            starts,
            swapped,
            plan,
        })
    }

    /// The root of `cost`.
    pub fn distance(&self) -> f64 {
        self.cost.sqrt()
    }

    /// `measure`, which was the first cloud (`l` = 0) or the second, with the masses that it kept.
    pub fn kept<'m>(&self, l: usize, measure: &'m Measure<'_>) -> Result<Measure<'m>> {
        Trimmed::kept(self.trimmed.as_ref(), l, measure)
    }

    /// The coordinates of points in the subspace: scaled if the problem was, times the basis.
    pub fn transform(&self, points: &Measure<'_>) -> Result<Matrix> {
        self.projection.transform(points, self.data_dim)
    }

    /// The potentials f of the first cloud and g of the second. An exact plan has f_i + g_j ≤ C_ij,
    /// with equality where it moves mass. An entropic plan is a_i b_j exp((f_i + g_j − C_ij)/η),
    /// and its potentials take a sweep.
    pub fn potentials(&self, observer: &dyn Observer) -> Result<[Vec<f64>; 2]> {
        let potentials = match &*self.solved()? {
            Plan::Sparse { potentials, .. } => potentials.clone(),
            Plan::Entropic { potential, reg } => self.uncentered(with_threads(None, || {
                entropic_potentials(self.ends(), potential, *reg, observer)
            })?),
        };
        Ok(in_order(potentials, self.swapped))
    }

    /// The plan, with a row for each point of the first cloud. For a debiased cost it is the
    /// entropic plan that the estimate was made from.
    pub fn plan(&self) -> Result<Matrix> {
        ensure_fits("a dense plan", self.sizes[0], self.sizes[1])?;
        if let Some(entries) = self.sparse_plan()? {
            return Ok(dense(&entries, self.sizes[0], self.sizes[1]));
        }
        let [columns, rows] = self.ends();
        let plan = self.solved()?.dense(rows, &columns.points)?;
        Ok(if self.swapped { plan } else { plan.transpose() })
    }

    /// The positive entries of an exact plan, as (row, column, mass) in order.
    pub fn sparse_plan(&self) -> Result<Option<Vec<(usize, usize, f64)>>> {
        let turn = |&(i, j, mass): &Entry| if self.swapped { (j, i, mass) } else { (i, j, mass) };
        let mut entries = self.solved()?.entries().map(|all| Vec::from_iter(all.iter().map(turn)));
        entries.iter_mut().for_each(|all| all.sort_unstable_by_key(|&(i, j, _)| (i, j)));
        Ok(entries)
    }

    /// [`Plan::gradients`] in each cloud's coordinates in the subspace, which there must be.
    pub(crate) fn plan_gradients(
        &self,
        accuracy: f64,
        observer: &dyn Observer,
    ) -> Result<[Matrix; 2]> {
        let ([x, y], plan) = (self.ends(), self.solved()?);
        let mut gradients = match plan.entries() {
            Some(_) => plan.gradients(x, &y.points, accuracy, observer)?,
            None => in_order(plan.gradients(y, &x.points, accuracy, observer)?, true),
        };
        for (gradient, (cloud, sign)) in gradients.iter_mut().zip([(x, 1.0), (y, -1.0)]) {
            gradient
                .iter_rows_mut()
                .zip(&cloud.mass)
                .for_each(|(row, p)| axpy(row, sign * p, &self.gap));
        }
        Ok(in_order(gradients, self.swapped))
    }

    fn ends(&self) -> &[Cloud; 2] {
        self.ends.as_ref().expect("only an exact plan in the whole space keeps no points")
    }

    fn solved(&self) -> Result<Cow<'_, Plan>> {
        if let Some(plan) = &self.plan {
            return Ok(Cow::Borrowed(plan));
        }
        let ([x, y], mut line) = (self.ends(), Workspace::new());
        line.couple(x, y, &Silent)?;
        let potentials =
            self.uncentered([line.row_potential(), line.column_potential()].map(Vec::from));
        Ok(Cow::Owned(Plan::Sparse { entries: line.plan().collect(), potentials }))
    }

    /// Potentials for the clouds in their own place, from those for the centred ones.
    fn uncentered(&self, mut potentials: [Vec<f64>; 2]) -> [Vec<f64>; 2] {
        for ((potentials, cloud), sign) in potentials.iter_mut().zip(self.ends()).zip([1.0, -1.0]) {
            let each = potentials.iter_mut().zip(cloud.points.iter_rows());
            each.for_each(|(potential, point)| *potential += uncentering(&self.gap, point, sign));
        }
        potentials
    }
}

fn in_order<T>([first, second]: [T; 2], swapped: bool) -> [T; 2] {
    if swapped { [second, first] } else { [first, second] }
}
