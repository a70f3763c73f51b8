//! The statistic of a comparison: the mean cost between pairs of groups, in their best subspace.
//!
//! Groups are reduced to cells in the current subspace. The cells' means keep every coordinate,
//! which is all that the gradient needs.

use crate::data::reduce::cells;
use crate::numeric::{Limits, Probe, axpy, manifold, maximize_nonsmooth};
use crate::subspace::pair::Pair;
use crate::subspace::prepared::Prepared;
use crate::subspace::search::{Effort, screen};
use crate::transport::exact::Workspace;
use crate::{Cloud, Matrix, Observer, Result};

/// A group has up to 2 to this power of cells: twice as many past two dimensions.
const LEVELS: usize = 7;
/// A group is paired with this many of the next, in a ring. Up to 7 groups, that is every pair.
const NEIGHBOURS: usize = 3;
const LIMITS: Limits = Limits { tol: 1e-2, floor: 0.0, max_steps: 15, longest: 0.3 };

pub(super) struct Contrast<'a> {
    pub groups: &'a [Cloud],
    /// `None` for no projection.
    pub dim: Option<usize>,
    pub observer: &'a dyn Observer,
}

/// The greatest cost that was found.
pub(super) struct Fit {
    pub cost: f64,
    pub basis: Option<Matrix>,
    /// The part of the cost in each column of the basis, descending.
    pub direction_costs: Vec<f64>,
}

impl Contrast<'_> {
    pub fn fit(&self) -> Result<Fit> {
        let Some(dim) = self.dim else {
            return Ok(Fit { cost: self.cost(None)?, basis: None, direction_costs: Vec::new() });
        };
        let mut best: Option<Probe<Matrix>> = None;
        for start in self.starts(dim)?.into_iter().take(1) {
            let found = self.improved(start)?;
            best = Some(best.filter(|best| best.value >= found.value).unwrap_or(found));
        }
        let mut best = best.expect("there is at least one start");
        if self.is_reduced() {
            best = self.improved(self.basis_of(&best)?)?;
        }
        let (basis, direction_costs) = manifold::canonical(&self.basis_of(&best)?, &best.detail);
        Ok(Fit { cost: best.value, basis: Some(basis), direction_costs })
    }

    /// The cost at a given basis.
    pub fn cost(&self, basis: Option<&Matrix>) -> Result<f64> {
        if let Some(basis) = basis {
            return self.with_pairs(basis, |pairs| Ok(mean_probe(pairs, basis, false)?.value));
        }
        let projected = self.starts(self.groups[0].points.cols().min(LEVELS))?.swap_remove(0);
        self.with_pairs(&projected, |pairs| {
            let total = pairs.iter_mut().map(Pair::full_cost).sum::<Result<f64>>()?;
            Ok(total / pairs.len() as f64)
        })
    }

    fn levels(&self) -> usize {
        LEVELS + usize::from(self.dim.is_none_or(|dim| dim > 2))
    }

    fn is_reduced(&self) -> bool {
        self.groups.iter().any(|group| group.mass.len() > 1 << self.levels())
    }

    fn basis_of(&self, probe: &Probe<Matrix>) -> Result<Matrix> {
        Matrix::new(self.groups[0].points.cols(), probe.detail.cols(), probe.at.clone())
    }

    fn starts(&self, dim: usize) -> Result<Vec<Matrix>> {
        let weights = vec![1.0 / self.groups.len() as f64; self.groups.len()];
        screen(self.groups, &weights, dim, Effort::Quick, 0, self.observer)
    }

    /// Climbs on the cells of `start`, and keeps the result if its own cells confirm the gain.
    fn improved(&self, start: Matrix) -> Result<Probe<Matrix>> {
        let (before, climbed) = self.with_pairs(&start, |pairs| {
            let [before, first] = [false, true].map(|warm| mean_probe(pairs, &start, warm));
            let summit = maximize_nonsmooth(first?, &LIMITS, |at, _| {
                let basis = Matrix::new(start.rows(), start.cols(), at)?.orthonormalized();
                mean_probe(pairs, &basis, true)
            })?;
            Ok((before?, summit.best))
        })?;
        if !self.is_reduced() {
            return Ok(climbed);
        }
        let basis = self.basis_of(&climbed)?;
        let after = self.with_pairs(&basis, |pairs| mean_probe(pairs, &basis, false))?;
        Ok(if after.value > before.value { after } else { before })
    }

    /// Calls `work` with the pairs of groups, each group reduced to its cells in `basis`.
    fn with_pairs<T>(
        &self,
        basis: &Matrix,
        work: impl FnOnce(&mut [Pair<'_>]) -> Result<T>,
    ) -> Result<T> {
        let projections: Vec<Cloud> = self.groups.iter().map(|g| g.onto(Some(basis))).collect();
        let axes = cells::axes(&projections, self.levels());
        let reduce = |(group, projected)| {
            cells::reduce(group, projected, &axes).atoms.into_measure().map(Prepared::new)
        };
        let clouds: Vec<Prepared<'_>> =
            self.groups.iter().zip(&projections).map(reduce).collect::<Result<_>>()?;
        let count = clouds.len();
        let ends: Vec<(usize, usize)> = (0..count)
            .flat_map(|j| (0..j).map(move |i| (i, j)))
            .filter(|(i, j)| (j - i).min(count + i - j) <= NEIGHBOURS)
            .collect();
        let mut workspaces: Vec<Workspace> = ends.iter().map(|_| Workspace::new()).collect();
        let pair = |(&(i, j), workspace): (&(usize, usize), _)| {
            Pair::new(&clouds[i], &clouds[j], workspace, self.observer)
        };
        work(&mut Vec::from_iter(ends.iter().zip(&mut workspaces).map(pair)))
    }
}

fn mean_probe(pairs: &mut [Pair<'_>], basis: &Matrix, warm: bool) -> Result<Probe<Matrix>> {
    let (share, size) = (1.0 / pairs.len() as f64, basis.data().len());
    let (mut value, mut gradient, mut curvature) = (0.0, vec![0.0; size], vec![0.0; size]);
    let mut detail = Matrix::zeros(basis.cols(), basis.cols());
    for pair in pairs {
        let probe = pair.probe(basis.clone(), warm)?;
        value += share * probe.value;
        axpy(&mut gradient, share, &probe.gradient);
        curvature.iter_mut().zip(&probe.gain).for_each(|(sum, gain)| *sum += share / gain);
        detail.add_scaled(share, &probe.detail);
    }
    let gain = curvature.into_iter().map(f64::recip).collect();
    Ok(Probe { at: basis.data().to_vec(), value, gradient, gain, detail })
}
