//! Transport between shapes of many dimensions.
//!
//! There the costs are best made by a matrix product. And all centres are nearly equally far, so
//! only a close bound can spare a solve: the one from the pair's last dual solution.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::shape::Shape;
use crate::data::Part;
use crate::numeric::{dot, with_simd};
use crate::transport::exact::Workspace;
use crate::{Matrix, Observer, Result};

/// The most potentials that a part keeps. Further measures start from zeros each time.
const MAX_KEPT: usize = 1 << 24;

/// For each measure of a part, potentials on the atoms of all the centres. Any potentials give a
/// true bound, so stale or lost ones only cost time.
pub(super) struct Potentials(Vec<Mutex<Vec<f64>>>);

impl Potentials {
    pub fn of(part: &Part<'_>) -> Arc<Self> {
        part.cached(|_| true, || Self(part.measures.iter().map(|_| Mutex::default()).collect()))
    }

    /// Lends `work` those of the measure at `index` in the part, on `range` of all the `atoms`.
    pub fn lend<T>(
        &self,
        index: usize,
        atoms: usize,
        range: Range<usize>,
        work: impl FnOnce(&mut [f64]) -> T,
    ) -> T {
        if index * atoms > MAX_KEPT {
            return work(&mut vec![0.0; range.len()]);
        }
        let mut kept = self.0[index].lock().unwrap_or_else(PoisonError::into_inner);
        kept.resize(atoms, 0.0);
        work(&mut kept[range])
    }
}

/// A centre, laid out for products.
pub(super) struct Target<'a> {
    center: &'a Shape,
    /// −2 · offsetsᵀ. The squared norms add the same to every plan, so the costs leave them out.
    factor: Matrix,
}

/// What is known of W² between two centred shapes.
pub(super) enum Found {
    Exactly(f64),
    AtLeast(f64),
}

impl<'a> Target<'a> {
    pub fn new(center: &'a Shape) -> Self {
        let mut factor = center.centered.points.transpose();
        factor.scale(-2.0);
        Self { center, factor }
    }

    /// Like [`Shape::couple`], unless the `potentials` prove that the cost is above `limit`.
    pub fn couple(
        &self,
        shape: &Shape,
        limit: f64,
        potentials: &mut [f64],
        workspace: &mut Workspace,
        observer: &dyn Observer,
    ) -> Result<Found> {
        let (center, costs) = (self.center, shape.centered.points.times(&self.factor));
        let norms = shape.radius.powi(2) + center.radius.powi(2);
        if limit.is_finite() {
            let bound =
                norms + tighten(&costs, &shape.centered.mass, &center.centered.mass, potentials);
            // Potentials left by a far larger centre would round by more than the costs do.
            let rounding = 1e-12 * (norms + potentials.iter().map(|v| v.abs()).sum::<f64>());
            if bound - rounding > limit {
                return Ok(Found::AtLeast(bound - rounding));
            }
        }
        let cost =
            workspace.solve_costs(&costs, &shape.centered.mass, &center.centered.mass, observer)?;
        potentials.copy_from_slice(workspace.column_potential());
        Ok(Found::Exactly(norms + cost))
    }
}

/// Makes the `potentials` of the columns as high as those that they imply for the rows allow, and
/// returns the dual value, which no plan can undercut.
fn tighten(costs: &Matrix, rows: &[f64], columns: &[f64], potentials: &mut [f64]) -> f64 {
    let least = |a: f64, b: f64| if b < a { b } else { a };
    let (mut raised, mut value) = (vec![f64::INFINITY; columns.len()], 0.0);
    with_simd(
        #[inline(always)]
        || {
            for (row, mass) in costs.iter_rows().zip(rows) {
                let own = row.iter().zip(&*potentials).map(|(c, v)| c - v).fold(f64::MAX, least);
                raised.iter_mut().zip(row).for_each(|(v, c)| *v = least(*v, c - own));
                value += mass * own;
            }
        },
    );
    potentials.copy_from_slice(&raised);
    value + dot(potentials, columns)
}
