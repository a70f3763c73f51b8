//! Chooses how one distance is computed, from the options and the sizes of the clouds.

use super::ascent::{ExactAscent, screen_pair};
use super::entropic::{debiased, entropic_estimate};
use super::estimate::{Estimate, Kind};
use super::floor::better_columns;
use crate::exec::both;
use crate::numeric::{dot, manifold};
use crate::subspace::pair::{Pair, longest_rows};
use crate::subspace::prepared::Prepared;
use crate::subspace::restarts::best_of_starts;
use crate::subspace::search::Screening;
use crate::transport::exact::{Workspace, ensure_within_limit, line};
use crate::{Dim, Matrix, Observer, Options, Result, Solver, thresholds};

/// An entropic basis that is to be refined needs only this tolerance and these iterations.
const WARM_START_TOL: f64 = 1e-2;
const WARM_START_ITERATIONS: usize = 300;

/// Whether the default cost between clouds of these sizes is exact.
pub(super) fn is_small(sizes: [usize; 2]) -> bool {
    sizes[0] + sizes[1] <= thresholds::EXACT_POINTS
}

/// One distance to compute. `x` does not [`Prepared::comes_after`] `y`.
pub(crate) struct Route<'a> {
    pub x: &'a Prepared<'a>,
    pub y: &'a Prepared<'a>,
    /// As `for_pairs` returns them.
    pub options: &'a Options,
    /// Whether the default cost is exact. A matrix decides that once for all its pairs.
    pub is_small: bool,
    pub workspace: &'a mut Workspace,
    pub observer: &'a dyn Observer,
}

impl Route<'_> {
    pub fn pair(&mut self) -> Pair<'_> {
        Pair::new(self.x, self.y, self.workspace, self.observer)
    }

    /// The dimension of the space that costs are measured in.
    pub fn dim(&self) -> usize {
        if let Dim::Exactly(dim) = self.options.dim { dim } else { self.x.mean.len() }
    }

    fn is_trimmed(&self) -> bool {
        self.x.trim + self.y.trim > 0.0
    }

    /// Equal masses on a line need only their sorted values.
    pub fn is_on_a_line(&self) -> bool {
        self.x.mean.len() <= thresholds::SORTED_LINE_DIM
            && !self.is_trimmed()
            && self.x.measure.is_uniform()
            && self.y.measure.is_uniform()
    }

    /// `known` is a good basis of at most the dimension asked for, to try beside the usual starts.
    pub fn solve(&mut self, known: Option<&Matrix>) -> Result<Estimate> {
        let Self { x, y, options, is_small, observer, .. } = *self;
        let dim = self.dim();
        if options.reg == Some(0.0) && (dim > 1 || self.is_trimmed()) {
            ensure_within_limit(x.measure.len(), y.measure.len())?;
        }
        if dim == x.mean.len() || options.fix_basis {
            return self.at_basis(options.basis.clone().filter(|_| dim < x.mean.len()));
        }
        let deviations =
            || x.variances.iter().zip(&y.variances).map(|(a, b)| (a + b).sqrt()).collect();
        let solve = |options: &Options| {
            Route { x, y, options, is_small, workspace: self.workspace, observer }.search(known)
        };
        let values = |found: &Estimate| {
            [if found.kind == Kind::Entropic { found.objective } else { found.cost }; 2]
        };
        let (found, starts) = best_of_starts(options, deviations, solve, values)?;
        Ok(Estimate { starts, ..found })
    }

    fn is_entropic(&self) -> bool {
        self.options.reg.is_some_and(|reg| reg > 0.0)
    }

    fn is_exact(&self) -> bool {
        Kind::of(self.options, self.x.mean.len(), self.is_small) == Kind::Exact
    }

    /// The best cost that one start leads to, and never less than lines prove.
    fn search(&mut self, known: Option<&Matrix>) -> Result<Estimate> {
        let (options, dim, points) = (self.options, self.dim(), self.x.len + self.y.len);
        let is_tiny = points <= thresholds::ASCENT_POINTS && options.solver == Solver::Auto;
        let mut found = if self.is_exact() && is_tiny {
            self.ascent().search(dim, known)?
        } else {
            self.through_entropy(known)?
        };
        if self.is_entropic() || options.basis.is_some() {
            return Ok(found);
        }
        // A larger subspace holds the known one, and any that holds the gap between the means has its cost.
        let (gap, basis) = (self.x.gap_to(self.y), found.basis.clone().unwrap_or_default());
        let by_means = (found.cost < dot(&gap, &gap))
            .then(|| Matrix::from_rows(1, gap.chunks(1)).orthonormalized());
        let by_columns = (!self.is_trimmed())
            .then(|| better_columns([self.x, self.y], dim, found.cost))
            .flatten();
        for other in known.cloned().into_iter().chain(by_means).chain(by_columns) {
            let mut other = self.at_basis(Some(extended(&other, basis.clone())))?;
            if other.cost > found.cost {
                if self.refines() {
                    other =
                        self.ascent().climb(other.basis.unwrap_or_default(), None, options.tol)?;
                }
                found =
                    Estimate { converged: found.converged, iterations: found.iterations, ..other };
            }
        }
        Ok(found)
    }

    fn ascent(&mut self) -> ExactAscent<'_> {
        let Self { x, y, options, observer, .. } = *self;
        ExactAscent { x, y, options, workspace: self.workspace, observer }
    }

    /// Whether exact plans are cheap enough to climb on.
    fn refines(&self) -> bool {
        let is_cheap = self.x.len + self.y.len <= thresholds::REFINE_POINTS
            || self.dim() == 1 && self.is_small && !self.is_trimmed();
        self.is_exact()
            && self.options.solver == Solver::Auto
            && (is_cheap || self.options.reg.is_some())
    }

    /// Finds the basis on entropic plans, and then takes the kind of cost that is wanted.
    fn through_entropy(&mut self, known: Option<&Matrix>) -> Result<Estimate> {
        let Self { x, y, options, observer, .. } = *self;
        let dim = self.dim();
        let mut screening = Screening::default();
        if options.basis.is_none() {
            screening = screen_pair([x, y], dim, options.seed, observer)?;
        }
        let mut from = options.clone();
        if let Some((known, start)) =
            known.zip(screening.starts.first()).filter(|_| self.is_entropic())
        {
            from.basis = Some(extended(known, start.basis.clone()));
        }
        if self.refines() {
            (from.reg, from.tol, from.max_iter) =
                (None, options.tol.max(WARM_START_TOL), WARM_START_ITERATIONS);
        }
        let entropic = entropic_estimate(x, y, &screening, &from, observer)?;
        let (converged, iterations) = (entropic.converged, entropic.iterations);
        let found = if self.is_entropic() {
            return Ok(entropic);
        } else if self.refines() {
            return self.ascent().climb(
                entropic.basis.unwrap_or_default(),
                screening.excluded.as_ref(),
                options.tol,
            );
        } else if self.is_exact() {
            self.at_basis(entropic.basis)?
        } else {
            debiased([x, y], entropic, options, observer)?
        };
        // Where nothing differs, one basis is as good as another.
        Ok(Estimate { converged: converged || found.cost == 0.0, iterations, ..found })
    }

    /// The cost at a given basis.
    fn at_basis(&mut self, basis: Option<Matrix>) -> Result<Estimate> {
        let (x, y) = (self.x, self.y);
        if !self.is_exact() {
            let options = if basis.is_some() { &self.options.holding(basis) } else { self.options };
            let found = entropic_estimate(x, y, &Screening::default(), options, self.observer)?;
            return if self.is_entropic() {
                Ok(found)
            } else {
                debiased([x, y], found, options, self.observer)
            };
        }
        let cost = match &basis {
            Some(basis) => self.pair().probe(basis.clone(), false)?.value,
            None if self.is_on_a_line() => {
                let (x, y) = both(y.len, || x.sorted(), || y.sorted());
                line::cost(x, y)
            }
            None => self.pair().full_cost()?,
        };
        Ok(Estimate::exact(cost, basis))
    }
}

/// `known`, with_simd to the size of `other` by the directions of `other` that it lacks most.
fn extended(known: &Matrix, other: Matrix) -> Matrix {
    let missing = other.cols() - known.cols();
    let outside = manifold::tangent(known, other).transpose();
    known.beside(&longest_rows(outside, missing).transpose()).orthonormalized()
}
