//! The upper bound on the objective over all bases.

use super::result::Barycenter;
use crate::error::{ensure, ensure_fits};
use crate::exec::{ordered_sum, with_threads};
use crate::numeric::axpy;
use crate::transport::entropic::trim::left_out_negentropy;
use crate::transport::plan;
use crate::transport::plan::Plan;
use crate::{Cloud, Matrix, Measure, Observer, Result, Trimmed};

/// The most plan entries that the upper bound holds at once, per thread.
const BLOCK_ENTRIES: usize = 1 << 18;

impl Barycenter {
    /// A value that the objective of no basis exceeds on this support: the `dim` largest
    /// eigenvalues of V, plus the entropy term, for the plans rounded to feasibility.
    /// If it meets `objective`, the basis is the best there is.
    pub fn upper_bound(&self, measures: &[Measure<'_>], observer: &dyn Observer) -> Result<f64> {
        let d = self.support.cols();
        ensure!(
            measures.len() == self.costs.len(),
            "the bound needs all {} measures",
            self.costs.len()
        );
        ensure_fits("the displacement matrix", d, d)?;
        ensure!(self.per_measure.is_none(), "upper_bound is for a shared subspace");
        let term = |l: usize| {
            let (mut displacement, entropy) =
                self.rounded(&self.plans[l], &self.kept(l, &measures[l])?, observer)?;
            let left = self.trimmed.as_ref().map_or(0.0, |Trimmed { trim, left_out }| {
                left_out_negentropy(&measures[l].mass(), &left_out[l], *trim)
            });
            displacement.scale(self.weights[l]);
            Ok((displacement, self.weights[l] * (entropy + left)))
        };
        let add = |sum: &mut (Matrix, f64), term: (Matrix, f64)| {
            sum.0.add_scaled(1.0, &term.0);
            sum.1 += term.1;
        };
        let sum = with_threads(None, || ordered_sum(0..measures.len(), &term, &add))?;
        let (displacement, entropy) = sum.unwrap_or_default();
        let largest = self.projection.basis().map_or_else(
            || displacement.trace(),
            |basis| displacement.eigen().0[..basis.cols()].iter().sum(),
        );
        Ok(largest + self.reg * entropy)
    }

    /// V and ⟨π, log π⟩ of one plan, after columns with too much mass are scaled down and what is
    /// then missing is spread over rows and columns (Altschuler, Weed and Rigollet, 2017).
    fn rounded(
        &self,
        plan: &Plan,
        measure: &Measure<'_>,
        observer: &dyn Observer,
    ) -> Result<(Matrix, f64)> {
        let ((rows, atoms), measure) =
            (self.ends(measure)?, measure.scaled(self.projection.scaling.as_ref()));
        let (mean, mut y) = (measure.mean(), self.projection.scale(self.support.clone()));
        y.shift_rows(-1.0, &mean);
        if let Some(entries) = plan.entries() {
            let moves = plan::moves(entries, &measure.project(&mean, None), &y);
            return Ok((moves.t_times(&moves), 0.0));
        }
        let size = (BLOCK_ENTRIES / atoms.rows()).max(1);
        let blocks = || {
            (0..measure.len()).step_by(size).map(|start| {
                observer.check()?;
                let range = start..measure.len().min(start + size);
                let points = rows.points.select_rows(&Vec::from_iter(range.clone()));
                let block = Cloud { points, mass: rows.mass[range.clone()].to_vec() };
                Result::Ok((
                    plan.dense(&block, &atoms)?,
                    measure.select_from(&mean, range),
                    block.mass,
                ))
            })
        };
        let mut sums = vec![0.0; atoms.rows()];
        for block in blocks() {
            block?.0.iter_rows().for_each(|row| axpy(&mut sums, 1.0, row));
        }
        let shrink: Vec<f64> = sums
            .iter()
            .zip(&self.mass)
            .map(|(sum, q)| if sum > q { q / sum } else { 1.0 })
            .collect();
        let missing: Vec<f64> =
            sums.iter().zip(&self.mass).map(|(sum, q)| (q - sum).max(0.0)).collect();
        let all_missing = missing.iter().sum::<f64>().max(f64::MIN_POSITIVE);

        let (mut displacement, mut entropy) = (Matrix::zeros(mean.len(), mean.len()), 0.0);
        for block in blocks() {
            let (mut plan, mut x, mass) = block?;
            for (row, p) in plan.iter_rows_mut().zip(&*mass) {
                row.iter_mut().zip(&shrink).for_each(|(entry, shrink)| *entry *= shrink);
                axpy(row, (p - row.iter().sum::<f64>()).max(0.0) / all_missing, &missing);
                entropy += row
                    .iter()
                    .filter(|&&entry| entry > 0.0)
                    .map(|entry| entry * entry.ln())
                    .sum::<f64>();
            }
            let cross = x.t_times(&plan.times(&y));
            displacement.add_scaled(-1.0, &cross);
            displacement.add_scaled(-1.0, &cross.transpose());
            x.scale_rows(|i| mass[i].sqrt());
            displacement.add_scaled(1.0, &x.t_times(&x));
        }
        y.scale_rows(|j| self.mass[j].sqrt());
        displacement.add_scaled(1.0, &y.t_times(&y));
        Ok((displacement, entropy))
    }
}
