//! The gradient of a distance's cost in the points.
//!
//! The basis, the plan and what is left out are all optimal, so by Danskin's theorem they may be
//! held while the points move. What remains is a sum over the plan.

use super::estimate::Kind;
use super::result::Distance;
use crate::error::ensure;
use crate::exec::with_threads;
use crate::numeric::axpy;
use crate::transport::entropic::sinkhorn::self_transport;
use crate::transport::plan;
use crate::{Matrix, Measure, Observer, Options, Result};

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
        let mut gradients = self.plan_gradients(observer)?;
        for (l, cloud) in ends.iter().enumerate().filter(|_| self.kind == Kind::Debiased) {
            let own = self_transport(cloud, self.reg, &Options::default(), observer)?.1;
            for side in own.gradients(cloud, &cloud.points, observer)? {
                axpy(gradients[l ^ usize::from(self.swapped)].data_mut(), -0.5, side.data());
            }
        }
        Ok(gradients)
    }
}
