//! Merges the points that lie close together in a subspace.
//!
//! A random subsample has noise of its own. Merged points keep each region's mass and its mean in
//! every coordinate, so they have nearly the plans and the gradient of all the points.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data::measures::{Job, Part};
use crate::thresholds::MAX_GRID_DIM;
use crate::{Matrix, Measure, Measures, Observer, Result};

/// The widths that a bin may have, in units of √η. A wider one would show through the blur.
const WIDEST: f64 = 0.5;
const NARROWEST: f64 = 0.1;
/// Merging is not worth it unless a bin holds this many points on average.
const LEAST_GAIN: usize = 4;

/// Each measure in about `size` bins along `basis`, or `None` if one of them would need many more.
pub fn binned(
    measures: &Measures<'_>,
    (basis, reg): (Option<&Matrix>, f64),
    size: usize,
    observer: &dyn Observer,
) -> Result<Option<Vec<Measure<'static>>>> {
    if basis.map_or(measures.dim(), Matrix::cols) > MAX_GRID_DIM {
        return Ok(None);
    }
    let each = measures.run(&Bin { basis: basis.cloned(), reg, size }, observer)?;
    Ok(each.into_iter().flatten().collect())
}

/// The bin of each point, and the number of bins.
fn assign(points: &Matrix, width: f64) -> (Vec<u32>, usize) {
    let mut numbers = FxHashMap::<[i64; MAX_GRID_DIM], u32>::default();
    let number = |point: &[f64]| {
        let mut key = [0; MAX_GRID_DIM];
        // The cast rounds toward zero, which the shift puts far from the points.
        key.iter_mut().zip(point).for_each(|(key, x)| *key = (x / width + 1e9) as i64);
        let next = numbers.len() as u32;
        *numbers.entry(key).or_insert(next)
    };
    (points.iter_rows().map(number).collect(), numbers.len())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Bin {
    basis: Option<Matrix>,
    reg: f64,
    size: usize,
}

impl Bin {
    fn merge(&self, measure: &Measure<'_>) -> Result<Option<Measure<'static>>> {
        let origin = measure.select(0..1).into_data();
        let (points, unit) = (measure.project(&origin, self.basis.as_ref()), self.reg.sqrt());
        let (mut bins, fewest) = assign(&points, WIDEST * unit);
        if fewest > self.size.max(measure.len() / LEAST_GAIN) {
            return Ok(None);
        }
        if fewest < self.size {
            let shrink = (fewest as f64 / self.size as f64).powf(1.0 / points.cols() as f64);
            bins = assign(&points, (WIDEST * shrink).max(NARROWEST) * unit).0;
        }
        drop(points);

        let shares = measure.mass();
        let mut order =
            Vec::from_iter(bins.into_iter().zip(0..).filter(|&(_, i)| shares[i] > 1e-200));
        order.sort_unstable();
        let members = || order.chunk_by(|a, b| a.0 == b.0);
        let mass = Vec::from_iter(members().map(|bin| bin.iter().map(|&(_, i)| shares[i]).sum()));
        let means = members().zip(&mass).flat_map(|(bin, total): (_, &f64)| {
            let mut mean = vec![0.0; measure.dim()];
            for rows in bin.chunks(64) {
                let block = measure.select(rows.iter().map(|&(_, i)| i));
                block.add_rows_to(
                    &mut mean,
                    rows.iter().map(|&(_, i)| shares[i] / total).enumerate(),
                );
            }
            mean
        });
        measure.in_own_precision(means, &mass).map(Some)
    }
}

impl Job for Bin {
    type Output = Vec<Option<Measure<'static>>>;
    const NAME: &'static str = "bin";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<Self::Output> {
        part.each(observer, |_, measure| self.merge(measure))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Silent;
    use crate::data::moments::covariance;
    use crate::numeric::random::normal;
    use crate::numeric::{rng, squared_distance};

    #[test]
    fn bins_keep_the_mean_and_the_covariance_with_the_subspace() {
        let whole = [Measure::owned(normal(30_000, 5, &mut rng(0, 0))).unwrap()];
        let (measures, basis) =
            (Measures::new(&whole).unwrap(), Matrix::identity(5).leading_columns(2));
        let merged = &binned(&measures, (Some(&basis), 0.1), 2500, &Silent).unwrap().unwrap()[0];
        assert!(merged.len() <= 2500);
        assert!(squared_distance(&merged.mean(), &whole[0].mean()) < 1e-24);
        let mut lost = covariance(&whole[0], None);
        lost.add_scaled(-1.0, &covariance(merged, None));
        assert!(lost.times(&basis).norm() < 3e-3);
        assert!(binned(&measures, (Some(&basis), 1e-4), 2500, &Silent).unwrap().is_none());
    }
}
