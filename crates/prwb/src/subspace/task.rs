//! An entropic problem as it was posed, and what its starts are made of.

use super::search::{Effort, Screening, screen_group};
use crate::data::{Group, Spread, subsample};
use crate::error::{ensure_fits, ensure_option};
use crate::numeric::{descending, random};
use crate::transport::entropic::{MakeLoop, State, defaults};
use crate::{Cloud, Matrix, Measure, Measures, Observer, Options, Result};

/// A direction is contested if it holds this share of the cost.
const CONTESTED: f64 = 0.01;
/// The most bases to solve from, and the share of the weakest direction's cost that they may lack.
const DISTANCE_RIVALS: (usize, f64) = (3, 0.6);
const BARYCENTER_RIVALS: (usize, f64) = (2, 0.2);
/// The solver holds about this many f64 for each measure and atom, and more per dimension.
const WORDS_PER_POTENTIAL: usize = 20;

/// Where the barycenter's atoms are. Points are in the data's units.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Support<'a> {
    /// Free atoms, counted from the data.
    #[default]
    Auto,
    /// This many free atoms.
    Free(usize),
    /// Free atoms that start at these points.
    Start(Measure<'a>),
    /// Atoms that stay at these points. For histograms, pass their shared points.
    Fixed(Measure<'a>),
}

/// A checked problem, with positive weights and masses.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub group: Group<'a>,
    pub support: &'a Support<'a>,
    /// The number of atoms, if the caller decided it.
    pub count: Option<usize>,
    pub mass: Option<&'a [f64]>,
    /// As in [`crate::transport::entropic::Problem`]. The `group` has the spread of the cores.
    pub trim: [f64; 2],
    pub support_loop: MakeLoop,
    pub screening: &'a Screening,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
}

impl<'a> Task<'a> {
    pub fn fixed_support(&self) -> Option<&'a Measure<'a>> {
        if let Support::Fixed(points) = self.support { Some(points) } else { None }
    }

    pub fn dim(&self) -> Option<usize> {
        self.options.subspace_dim(self.group.measures.dim())
    }

    pub fn atom_count(&self) -> Result<usize> {
        let Group { measures, .. } = self.group;
        let dim = self.dim().unwrap_or(measures.dim());
        let count = match self.count {
            Some(count) => count,
            None => {
                defaults::atom_count(&measures.run(&subsample::Count, self.observer)?.concat(), dim)
            }
        };
        let words = measures.len() * (WORDS_PER_POTENTIAL + 3 * dim)
            + self.fixed_support().map_or(4 * measures.dim(), |_| 0);
        ensure_fits("the solver's state for a support", count, words)?;
        Ok(count)
    }

    /// A state of this task, with the `atoms` of another if its own are free.
    pub fn adopt(
        &self,
        atoms: &Measure<'_>,
        basis: Option<Matrix>,
        potentials: Matrix,
        reg: f64,
    ) -> Result<State<'a>> {
        let support = match self.fixed_support() {
            Some(points) => points.view(),
            None => Measure::owned(atoms.points())?,
        };
        Ok(State { support, mass: self.mass.map(Into::into), basis, potentials, reg })
    }

    /// Calls `work` with the cores of the clouds, and of the support too if it is a given measure.
    pub fn with_groups<T>(&self, work: impl FnOnce(&[Group<'_>]) -> Result<T>) -> Result<T> {
        let cores = Group { measures: &self.group.measures.core(self.trim[0]), ..self.group };
        let (Some(points), Some(mass)) = (self.fixed_support(), self.mass) else {
            return work(&[cores]);
        };
        let support = points.view().with_mass(mass)?;
        let measures = &Measures::from_vec(vec![support.core(self.trim[1])])?;
        let spread = &Spread::of(measures, &[1.0], self.observer)?;
        work(&[cores, Group { measures, weights: &[1.0], spread }])
    }

    /// The search for a basis, unless there is none to find or the options give one.
    pub fn screen(&self) -> Result<Screening> {
        let d = self.group.measures.dim();
        match self.dim().filter(|&dim| dim < d && self.options.basis.is_none()) {
            Some(dim) => {
                let cores =
                    Group { measures: &self.group.measures.core(self.trim[0]), ..self.group };
                screen_group(cores, dim, Effort::Thorough, self.options.seed, self.observer)
            }
            None => Ok(Screening::default()),
        }
    }

    /// The bases to start from, the best guess first.
    pub fn bases(&self) -> Vec<Option<Matrix>> {
        let starts = &self.screening.starts;
        if self.options.basis.is_some() || starts.is_empty() {
            let given = self.options.basis.as_ref().map(Matrix::orthonormalized);
            return vec![given.or_else(|| self.dim().map(Matrix::identity))];
        }
        let (best, is_distance) =
            (starts[0].bound(), self.fixed_support().and(self.mass).is_some());
        // Rivals differ in their weakest directions, which may be too weak to matter.
        let weakest = starts[0].costs.iter().copied().fold(f64::MAX, f64::min);
        let size = self.group.measures.sizes().iter().copied().max().unwrap_or(0);
        let matters = weakest > CONTESTED * best
            && (weakest > best / 4.0 || self.screening.stands_out(2.0 * weakest, size));
        let (most, behind) = if !matters {
            (1, 0.0)
        } else if is_distance {
            DISTANCE_RIVALS
        } else {
            BARYCENTER_RIVALS
        };
        let least = best - behind * weakest;
        let rivals = starts.iter().take(most).filter(|start| start.bound() >= least);
        rivals.map(|start| Some(start.basis.clone())).collect()
    }

    pub fn reg(&self, basis: Option<&Matrix>, atoms: &Measure<'_>) -> Result<f64> {
        let spread = self.group.spread;
        let mut variance = spread.pooled.iter().sum::<f64>();

        if let Some(reg) = self.options.reg {
            let within: f64 = spread.within.iter().sum();
            ensure_option!(
                reg >= 1e-15 * within && reg > 1e-200,
                "reg",
                "= {reg:e} is too small for data of variance {within:.3e}; use reg=0 for exact transport"
            );
            return Ok(reg.min(1e200));
        }
        let cost = self.line_cost();
        let mut reg =
            self.with_groups(|groups| defaults::reg(groups, basis, cost, self.observer))?;
        if self.fixed_support().is_none() {
            reg = defaults::raised(reg, &atoms.project(&spread.center, basis));
        }
        // Clouds with no extent of their own take their scale from where the atoms are.
        let mut floor = if reg > 1e-20 * variance { 1e-15 } else { 1e-12 } * variance;
        if let (Some(points), None) = (self.fixed_support(), self.mass) {
            variance = points.project(&spread.center, basis).norm().powi(2) / points.len() as f64;
            floor = floor.max(if reg > floor { 0.0 } else { 1e-5 * variance });
        }
        Ok(if reg.max(floor) > 1e-200 { reg.max(floor) } else { 1.0 })
    }

    /// The cost of the shapes along a typical direction: the lower median, since junk can inflate
    /// any one.
    fn line_cost(&self) -> f64 {
        let (Group { weights, spread, .. }, start) = (self.group, self.screening.starts.first());
        let mut costs = start.map_or_else(|| self.group.column_differences(), |s| s.costs.clone());
        let mut gaps = spread.means.clone();
        gaps.shift_rows(-1.0, &spread.center);
        gaps.scale_rows(|l| weights[l].sqrt());
        let of_means = gaps.onto(start.map(|start| &start.basis)).transpose().squared_norms();
        costs.iter_mut().zip(of_means).for_each(|(cost, part)| *cost -= part);
        costs[descending(&costs)[costs.len() / 2]]
    }

    /// The first atoms, and their masses if they were drawn from the data.
    pub fn first_atoms(
        &self,
        basis: Option<&Matrix>,
        count: usize,
        start: usize,
    ) -> Result<(Measure<'a>, Option<Vec<f64>>)> {
        if let Support::Start(points) | Support::Fixed(points) = self.support {
            return Ok((points.view(), None));
        }
        let rng = &mut random::rng(self.options.seed, 1 + start as u64);
        let Cloud { points, mass } = self.with_groups(|cores| {
            defaults::first_atoms(cores[0], basis, count, rng, self.observer)
        })?;
        Ok((Measure::owned(points)?, Some(mass)))
    }
}
