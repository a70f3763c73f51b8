//! The gradient of a distance's cost in the points.
//!
//! The basis, the plan and what is left out are all optimal, so by Danskin's theorem they may be
//! held while the points move. What remains is a sum over the plan.

use super::estimate::Kind;
use super::result::Distance;
use crate::error::ensure;
use crate::exec::with_threads;

use crate::transport::entropic::sinkhorn::self_transport;
use crate::transport::exact::Workspace;
use crate::transport::plan;
use crate::{Cloud, Matrix, Measure, Observer, Options, Result};

/// Rounding may add this share of the error that `tol` leaves in a plan.
const ROUNDING: f64 = 0.1;

impl Distance {
    /// The gradient of `cost` in each point of `x` and of `y`, which are the clouds that it was
    /// computed from, in the data's units. For a positive `reg` that was given, it is the gradient
    /// of `objective`. No dense plan is formed.
    pub fn gradients(
        &self,
        x: &Measure<'_>,
        y: &Measure<'_>,
        observer: &dyn Observer,
    ) -> Result<[Matrix; 2]> {
        ensure!(
            [x.len(), y.len()] == self.sizes && [x.dim(), y.dim()] == [self.data_dim; 2],
            "the clouds are not those that this distance was computed from"
        );
        with_threads(None, || {
            let mut gradients = self.half_gradients([x, y], observer)?.map(|mut half| {
                half.scale(2.0);
                half.out_of(self.projection.basis())
            });
            if let Some(scaling) = &self.projection.scaling {
                let trim = self.trimmed.as_ref().map_or(0.0, |trimmed| trimmed.trim);
                let clouds = [x.view(), y.view()];
                scaling.pull_back(&mut gradients, &clouds, (&[0.5; 2], trim), observer)?;
            }
            Ok(gradients)
        })
    }

    /// Half the gradients in the coordinates of the subspace.
    fn half_gradients(
        &self,
        clouds: [&Measure<'_>; 2],
        observer: &dyn Observer,
    ) -> Result<[Matrix; 2]> {
        let Some(ends) = &self.ends else {
            let [x, y] =
                clouds.map(|cloud| cloud.scaled(self.projection.scaling.as_ref()).points());
            return Ok(plan::gradients(self.sparse_plan()?.into_iter().flatten(), &x, &y));
        };
        let accuracy = ROUNDING * self.tol;
        if self.kind != Kind::Debiased {
            return self.plan_gradients(accuracy, observer);
        }
        let (floor, mut gradients) = along_axes(ends, &self.gap, observer)?;
        gradients.rotate_left(usize::from(self.swapped));
        if floor < (1.0 - 1e-9) * self.cost {
            gradients = self.plan_gradients(accuracy, observer)?;
            for (l, cloud) in ends.iter().enumerate() {
                let own =
                    self_transport(cloud, self.reg, &Options::default().tol(self.tol), observer)?.1;
                for side in own.gradients(cloud, &cloud.points, accuracy, observer)? {
                    gradients[l ^ usize::from(self.swapped)].add_scaled(-0.5, &side);
                }
            }
        }
        Ok(gradients)
    }
}

/// The sum of the exact costs along each axis, to which a debiased cost may have been raised, and
/// half its gradients. `gap` is the first cloud's origin less the second's.
fn along_axes(
    [x, y]: &[Cloud; 2],
    gap: &[f64],
    observer: &dyn Observer,
) -> Result<(f64, [Matrix; 2])> {
    let (mut cost, mut line) = (0.0, Workspace::new());
    let mut gradients = [x, y].map(|cloud| Matrix::zeros(cloud.len(), gap.len()));
    for (axis, gap) in gap.iter().enumerate() {
        let from = Matrix::from_fn(x.len(), 1, |i, _| x.points[(i, axis)] + gap);
        let to = Matrix::from_fn(y.len(), 1, |j, _| y.points[(j, axis)]);
        cost += line.solve(&from, &x.mass, &to, &y.mass, observer)?;
        for (all, own) in gradients.iter_mut().zip(plan::gradients(line.plan(), &from, &to)) {
            all.iter_rows_mut().zip(own.data()).for_each(|(row, &slope)| row[axis] = slope);
        }
    }
    Ok((cost, gradients))
}
