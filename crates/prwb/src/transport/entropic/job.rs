//! How threads share a pass, and what they keep for the next.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::pass::{Pass, PassSums, Want};
use super::sums::{ProjectedMeasure, negentropy};
use crate::data::{Job, Part};
use crate::transport::kernel::shared::Shared;
use crate::transport::kernel::{Cache, Kernel, Precision};
use crate::{Measure, Observer, Result, thresholds};

/// The most memory that stored kernel entries may take.
const CACHE_CAP_BYTES: usize = 512 << 20;
/// Histograms that go through a shared kernel together.
const SHARED_BATCH: usize = 64;

/// What outlives a pass while the geometry stays the same.
struct Kept {
    geometry: u64,
    kernel: Kernel,
    shared: Option<Shared>,
    kept: Vec<Mutex<Option<(ProjectedMeasure, Cache)>>>,
}

impl Job for Pass<'_> {
    type Output = PassSums;
    const NAME: &'static str = "pass";

    fn run(&self, part: &Part<'_>, observer: &dyn Observer) -> Result<PassSums> {
        let count = part.measures.len();
        let prepared = part.cached(
            |prepared: &Kept| prepared.geometry == self.geometry,
            || Kept {
                geometry: self.geometry,
                kernel: self.kernel(&self.atoms),
                shared: self
                    .histograms
                    .then(|| Shared::new(&self.atoms, self.reg, count, CACHE_CAP_BYTES))
                    .flatten(),
                kept: (0..count).map(|_| Mutex::default()).collect(),
            },
        );
        let entries =
            part.measures.iter().map(Measure::len).sum::<usize>().saturating_mul(self.atoms.rows());
        let bytes = entries.saturating_mul(if self.precision == Precision::Single { 4 } else { 8 });
        let store = bytes
            <= if self.atoms.cols() < thresholds::STORED_KERNEL_DIM {
                thresholds::STORED_KERNEL_BYTES
            } else {
                CACHE_CAP_BYTES
            };

        // Groups depend only on the sizes, so sums round the same way on any number of threads.
        let most = if self.want == Want::Lift { 8 } else { 64 };
        let shared = prepared.shared.as_ref().filter(|_| self.want == Want::Marginals);
        let least = if shared.is_some() { count.div_ceil(2).min(SHARED_BATCH) } else { 0 };
        let size =
            count.div_ceil(((entries + 4096 * count) >> 15).clamp(1, most)).max(least).max(1);
        let group = |start: usize| {
            let mut summary = PassSums::default();
            if size > 1 {
                let residuals =
                    if self.want == Want::Marginals { 0 } else { self.atoms.data().len() };
                summary.column_mass.reserve(size * self.atoms.rows());
                summary.barycentric_residuals.reserve(size * residuals);
            }
            let range = start..count.min(start + size);
            let mut swept = shared
                .map(|shared| self.sweep_shared(shared, part, range.clone()))
                .unwrap_or_default()
                .into_iter();
            for index in range {
                let (measure, l) = (&part.measures[index], part.first + index - self.first);
                if let Some((value, column_mass)) = swept.next().flatten() {
                    observer.check()?;
                    summary.values.push(negentropy(measure) - value);
                    summary.column_mass.extend(column_mass);
                } else if self.want == Want::Lift {
                    self.lift(&prepared.kernel, measure, l, &mut summary, observer)?;
                } else if self.lasting {
                    let slot =
                        || prepared.kept[index].lock().unwrap_or_else(PoisonError::into_inner);
                    let kept = slot().take();
                    let (rows, mut cache) =
                        kept.unwrap_or_else(|| (self.rows(measure, l), Cache::default()));
                    let mut request = self.request(&rows, l);
                    let reads_cost = store && self.want == Want::Costs;
                    request.carry.take_if(|_| reads_cost);
                    let stored = store.then_some(&mut cache);
                    let sums = prepared.kernel.sweep_cached(&request, stored, observer)?;
                    if reads_cost {
                        request.mass = sums.kept.as_ref().map_or(request.mass, |kept| &kept.mass);
                        summary.costs.extend(prepared.kernel.stored_cost(&request, &cache));
                    }
                    self.sum_up(measure, l, &rows, sums, &mut summary, observer)?;
                    *slot() = Some((rows, cache));
                } else {
                    let rows = self.rows(measure, l);
                    let sums = prepared.kernel.sweep(&self.request(&rows, l), observer)?;
                    self.sum_up(measure, l, &rows, sums, &mut summary, observer)?;
                }
            }
            Ok(summary)
        };
        let groups: Result<Vec<_>> = (0..count).into_par_iter().step_by(size).map(group).collect();
        Ok(PassSums::join(groups?))
    }

    fn restricted(&self, range: Range<usize>) -> Option<Self> {
        let indices: Vec<usize> = range.clone().collect();
        Some(Pass {
            basis: self.basis.clone(),
            atoms: self.atoms.clone(),
            origin: self.origin.clone(),
            first: range.start,
            weights: self.weights[range].to_vec().into(),
            origins: Cow::Owned(self.origins.select_rows(&indices)),
            potentials: Cow::Owned(self.potentials.select_rows(&indices)),
            rescale: self.rescale.clone(),
            ..*self
        })
    }
}
