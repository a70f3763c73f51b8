//! One measure's share of a pass: project, sweep, and sum up.

use std::borrow::Cow;
use std::ops::Range;

use super::pass::{Pass, PassSums, TINY_MASS, Want, add};
use crate::data::Part;
use crate::data::trim::left_out;
use crate::numeric::{axpy, dot, ln_in_place};
use crate::transport::kernel::shared::{Histogram, Shared};
use crate::transport::kernel::{Kept, Kernel, Request, Sums, Trim};
use crate::{Cloud, Matrix, Measure, Method, Observer, Result};

/// The most coordinates that a lift copies at once.
const LIFT_COORDINATES: usize = 1 << 20;

/// A projected measure.
pub(super) struct ProjectedMeasure {
    cloud: Cloud,
    negentropy: f64,
    /// For a trimmed measure: δ, its origin less that of the atoms, and 2 δ·s_i/η for each point.
    /// Centring drops that part of a point's cost, which matters once the point may be left out.
    offset: Vec<f64>,
    row_costs: Vec<f64>,
}

/// Σ p log p.
pub(super) fn negentropy(measure: &Measure<'_>) -> f64 {
    if measure.is_uniform() {
        return -(measure.len() as f64).ln();
    }
    let mut logs = measure.mass().into_owned();
    ln_in_place(&mut logs);
    dot(&measure.mass(), &logs)
}

impl Pass<'_> {
    pub(super) fn kernel(&self, columns: &Matrix) -> Kernel {
        Kernel::new(columns, self.reg, self.precision)
            .with_accuracy(self.accuracy)
            .with_method(self.method)
    }

    pub(super) fn rows(&self, measure: &Measure<'_>, l: usize) -> ProjectedMeasure {
        let cloud = Cloud::projected(measure, self.origins.row(l), self.basis.as_deref());
        let (mut offset, mut row_costs) = (Vec::new(), Vec::new());
        if self.trim > 0.0 {
            let gap =
                Matrix::from_fn(1, measure.dim(), |_, a| self.origins[(l, a)] - self.origin[a]);
            offset = gap.onto(self.basis.as_deref()).into_data();
            let factor = 2.0 / self.reg;
            row_costs = cloud.points.iter_rows().map(|s| factor * dot(&offset, s)).collect();
        }
        ProjectedMeasure { cloud, negentropy: negentropy(measure), offset, row_costs }
    }

    pub(super) fn sweep_shared(
        &self,
        shared: &Shared,
        part: &Part<'_>,
        range: Range<usize>,
    ) -> Vec<Option<(f64, Vec<f64>)>> {
        let histogram = |index: usize| {
            let (measure, l) = (&part.measures[index], part.first + index - self.first);
            let first = measure.select_from(self.origins.row(l), 0..1).onto(self.basis.as_deref());
            let shift = self.atoms.row(0).iter().zip(first.data()).map(|(z, s)| z - s).collect();
            Histogram { mass: measure.mass(), potential: self.potentials.row(l), shift }
        };
        shared.sweep(&self.atoms, &range.map(histogram).collect::<Vec<_>>())
    }

    pub(super) fn request<'r>(&'r self, rows: &'r ProjectedMeasure, l: usize) -> Request<'r> {
        let want = if self.rescale.is_some() { Want::Marginals } else { self.want };
        Request {
            rows: &rows.cloud.points,
            mass: &rows.cloud.mass,
            potential: self.potentials.row(l),
            row_moment: want >= Want::Gradient,
            carry: (want >= Want::Costs).then_some(&rows.cloud.points),
            trim: (self.trim > 0.0)
                .then_some(Trim { share: self.trim, row_costs: &rows.row_costs }),
        }
    }

    pub(super) fn sum_up(
        &self,
        measure: &Measure<'_>,
        l: usize,
        rows: &ProjectedMeasure,
        mut sums: Sums,
        summary: &mut PassSums,
        observer: &dyn Observer,
    ) -> Result<()> {
        summary.on_grid |= sums.method == Method::Grid;
        let row_mass = if let Some(kept) = sums.kept.take() {
            Cow::Owned(self.sum_kept(rows, kept, summary))
        } else {
            summary.values.push(rows.negentropy - dot(&rows.cloud.mass, &sums.row_log_sums));
            match &self.rescale {
                Some(target) => {
                    Cow::Owned(self.rescale_columns(rows, target, &mut sums, observer)?)
                }
                None => Cow::Borrowed(&rows.cloud.mass),
            }
        };
        summary.column_mass.extend_from_slice(&sums.column_mass);
        if self.want == Want::Marginals || sums.column_moment.cols() == 0 {
            return Ok(());
        }
        // A width that is known when compiling unrolls the short loops over the axes.
        match self.atoms.cols() {
            1 => self.sum_moments(1, l, rows, &row_mass, &mut sums, summary),
            2 => self.sum_moments(2, l, rows, &row_mass, &mut sums, summary),
            3 => self.sum_moments(3, l, rows, &row_mass, &mut sums, summary),
            dim => self.sum_moments(dim, l, rows, &row_mass, &mut sums, summary),
        }
        if self.want == Want::Gradient {
            for (force, mass) in
                sums.row_moment.iter_rows_mut().zip(&*row_mass).filter(|_| self.trim > 0.0)
            {
                axpy(force, self.weights[l] * mass, &rows.offset);
            }
            add(&mut summary.total, measure.pull_back(self.origins.row(l), &sums.row_moment));
        }
        Ok(())
    }

    /// Adds what follows from the masses that trimmed rows kept to `summary`, and returns them.
    fn sum_kept(&self, rows: &ProjectedMeasure, kept: Kept, summary: &mut PassSums) -> Vec<f64> {
        let scale = (1.0 - self.trim).recip();
        summary.values.push(scale * (rows.negentropy + scale.ln()) + kept.value);
        if self.want >= Want::Costs {
            summary.kept_means.extend(rows.cloud.points.weighted_sum(&kept.mass));
        }
        if self.reports_left_out {
            summary.left_out.push(left_out(&rows.cloud.mass, &kept.mass, self.trim));
        }
        kept.mass
    }

    /// Adds a measure's cost, residuals and forces to `summary`, and turns its row moments into the
    /// forces on its points, ω(pS − πZ).
    #[inline(always)]
    fn sum_moments(
        &self,
        dim: usize,
        l: usize,
        rows: &ProjectedMeasure,
        row_mass: &[f64],
        sums: &mut Sums,
        summary: &mut PassSums,
    ) {
        let (count, weight, unit) = (self.atoms.rows(), self.weights[l], self.reg.sqrt().recip());
        let start = summary.barycentric_residuals.len();
        summary.barycentric_residuals.resize(start + count * dim, 0.0);
        let residuals = &mut summary.barycentric_residuals[start..];
        let forces = summary.forces.get_or_insert_with(|| Matrix::zeros(count, dim)).data_mut();
        let points = || rows.cloud.points.data().chunks_exact(dim).zip(row_mass);
        let mut cost: f64 = points().map(|(s, p)| p * dot(s, s)).sum();
        let columns =
            self.atoms.data().chunks_exact(dim).zip(sums.column_moment.data().chunks_exact(dim));
        for (j, (((z, moment), force), sum)) in
            columns.zip(forces.chunks_exact_mut(dim)).zip(&sums.column_mass).enumerate()
        {
            // An empty column has no mean, and gets a residual of zero.
            let (share, mut own) = (unit / (sum + 1e3 * TINY_MASS), 0.0);
            for axis in 0..dim {
                let pull = sum * z[axis] - moment[axis];
                residuals[axis * count + j] = (share * pull) as f32;
                force[axis] += weight * pull;
                own += z[axis] * (pull - moment[axis]);
            }
            cost += own;
        }
        summary.costs.push(cost);
        for (force, (point, mass)) in sums.row_moment.data_mut().chunks_exact_mut(dim).zip(points())
        {
            force
                .iter_mut()
                .zip(point)
                .for_each(|(force, s)| *force = weight * (mass * s - *force));
        }
    }

    /// Replaces `sums` by those of the plan with its columns rescaled to `target`, which is the
    /// same sweep with the two sides exchanged. Returns that plan's row sums.
    fn rescale_columns(
        &self,
        rows: &ProjectedMeasure,
        target: &[f64],
        sums: &mut Sums,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        let mut potential = rows.cloud.mass.clone();
        ln_in_place(&mut potential);
        axpy(&mut potential, -1.0, &sums.row_log_sums);
        let atoms = &*self.atoms;
        let request = Request {
            rows: atoms,
            mass: target,
            potential: &potential,
            row_moment: true,
            carry: Some(atoms),
            trim: None,
        };
        let exchanged = self.kernel(&rows.cloud.points).sweep(&request, observer)?;
        sums.column_mass = target.to_vec();
        (sums.row_moment, sums.column_moment) = (exchanged.column_moment, exchanged.row_moment);
        Ok(exchanged.column_mass)
    }

    pub(super) fn lift(
        &self,
        kernel: &Kernel,
        measure: &Measure<'_>,
        l: usize,
        summary: &mut PassSums,
        observer: &dyn Observer,
    ) -> Result<()> {
        let mut column_mass = vec![0.0; self.atoms.rows()];
        let mut kept = None;
        if self.trim > 0.0 {
            let rows = self.rows(measure, l);
            let request = Request { row_moment: false, carry: None, ..self.request(&rows, l) };
            kept = kernel.sweep(&request, observer)?.kept.map(|kept| kept.mass);
        }
        let size = (LIFT_COORDINATES / measure.dim()).max(256);
        for start in (0..measure.len()).step_by(size) {
            let range = start..measure.len().min(start + size);
            let points = measure.select_from(self.origins.row(l), range.clone());
            let projected = self.basis.as_deref().map(|basis| points.times(basis));
            let request = Request {
                rows: projected.as_ref().unwrap_or(&points),
                mass: &kept.as_ref().map_or_else(
                    || measure.mass_of(range.clone()),
                    |kept| kept[range.clone()].into(),
                ),
                potential: self.potentials.row(l),
                row_moment: false,
                carry: Some(&points),
                trim: None,
            };
            let mut sums = kernel.sweep(&request, observer)?;
            axpy(&mut column_mass, 1.0, &sums.column_mass);
            sums.column_moment.scale(self.weights[l]);
            add(&mut summary.total, sums.column_moment);
        }
        summary.column_mass.extend(column_mass);
        Ok(())
    }
}
