//! The map from one cloud of a distance to the other.

use super::result::Distance;
use crate::error::ensure;
use crate::exec::with_threads;
use crate::maps::{Detail, MapProblem, Maps};
use crate::{Measure, Measures, Observer, Result};

impl Distance {
    /// Maps onto `y`, of which number 0 is that of `x`. These are the clouds of the distance.
    pub fn maps(&self, x: &Measure<'_>, y: &Measure<'_>, observer: &dyn Observer) -> Result<Maps> {
        let measures = &Measures::from_vec(vec![self.kept(0, x)?, self.kept(1, y)?])?;
        ensure!(
            (measures.sizes(), x.dim()) == (&self.sizes[..], self.data_dim),
            "the map needs the clouds that the distance was computed from"
        );
        let problem = MapProblem {
            measures,
            weights: &[0.0, 1.0],
            projection: &self.projection,
            guide: None,
            observer,
        };
        with_threads(None, || Ok(problem.fit(Detail::Full)?.0))
    }
}
