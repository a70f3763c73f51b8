//! Chooses how one distance is computed, from the options and the sizes of the clouds.

use super::entropic::{debiased, entropic_estimate};
use super::estimate::Estimate;
use crate::data::{Group, Spread};
use crate::exec::both;
use crate::numeric::{Maximum, Probe, dot, manifold, random};
use crate::subspace::moments::moment_bases;
use crate::subspace::pair::{Pair, longest_rows};
use crate::subspace::prepared::Prepared;
use crate::transport::exact::{MAX_POINTS, Workspace, ensure_within_limit, line};
use crate::{Cloud, Dim, Matrix, Measures, Observer, Options, Result, Solver, thresholds};

/// An entropic basis that is to be refined needs only this tolerance and these iterations.
const WARM_START_TOL: f64 = 1e-2;
const WARM_START_ITERATIONS: usize = 300;
/// Below this many points in the smaller cloud, its covariance says little about where to start.
const MOMENT_POINTS: usize = 64;

/// One distance to compute. `x` does not [`Prepared::comes_after`] `y`.
pub(crate) struct Route<'a> {
    pub x: &'a Prepared<'a>,
    pub y: &'a Prepared<'a>,
    /// As `for_pairs` returns them.
    pub options: &'a Options,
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
        let (options, d, dim) = (self.options, self.x.mean.len(), self.dim());
        if options.reg.is_some_and(|reg| reg > 0.0) {
            return self.entropic(known);
        }
        if self.is_on_a_line() {
            let (x, y) = both(self.y.len, || self.x.sorted(), || self.y.sorted());
            return Ok(Estimate { warm: false, ..Estimate::exact(line::cost(x, y), None) });
        }
        let (sizes, points) =
            ([self.x.measure.len(), self.y.measure.len()], self.x.len + self.y.len);
        let sorted = dim == 1 && !self.is_trimmed();
        if options.reg.is_some() && !sorted {
            ensure_within_limit(sizes[0], sizes[1])?;
        }
        let small = points <= thresholds::EXACT_POINTS && sizes[0] + sizes[1] <= MAX_POINTS;
        let exact = small || sorted || options.reg.is_some();
        if dim == d || options.fix_basis {
            let basis = options.basis.clone().filter(|_| dim < d);
            return self.at_basis(basis, exact);
        }
        let found = if options.reg.is_some()
            || options.solver == Solver::Auto && small && points <= thresholds::REFINE_POINTS
        {
            self.ascend(known)?
        } else {
            let warm_start = self.entropic(known)?;
            let (converged, iterations) = (warm_start.converged, warm_start.iterations);
            let found = match exact {
                true => self.at_basis(warm_start.basis, true)?,
                false => debiased([self.x, self.y], warm_start, options, self.observer)?,
            };
            let found = self.at_least(known, found)?;
            // Where nothing differs, one basis is as good as another.
            Estimate { converged: converged || found.cost == 0.0, iterations, ..found }
        };
        self.at_least_the_means(found, exact)
    }

    fn entropic(&mut self, known: Option<&Matrix>) -> Result<Estimate> {
        let (d, dim) = (self.x.mean.len(), self.dim());
        let Some(known) = known.filter(|_| dim < d) else {
            return entropic_estimate(self.x, self.y, self.options, self.observer);
        };
        let basis = if known.cols() == dim {
            known.clone()
        } else {
            extended(known, self.moment_starts(Some(1))?.remove(0))
        };
        let options = Options { basis: Some(basis), ..self.options.clone() };
        entropic_estimate(self.x, self.y, &options, self.observer)
    }

    /// The cost at a given basis.
    fn at_basis(&mut self, basis: Option<Matrix>, exact: bool) -> Result<Estimate> {
        if !exact {
            let options = self.options.holding(basis);
            let found = entropic_estimate(self.x, self.y, &options, self.observer)?;
            return debiased([self.x, self.y], found, &options, self.observer);
        }
        let cost = match &basis {
            Some(basis) => self.pair().probe(basis.clone(), false)?.value,
            None => self.pair().full_cost()?,
        };
        Ok(Estimate::exact(cost, basis))
    }

    /// The entropic solver may leave `known` for a basis whose exact cost is lower.
    fn at_least(&mut self, known: Option<&Matrix>, found: Estimate) -> Result<Estimate> {
        let (Some(known), Some(basis), None) = (known, &found.basis, &found.plan) else {
            return Ok(found);
        };
        let other = self.at_basis(Some(extended(known, basis.clone())), true)?;
        Ok(if other.cost > found.cost { other } else { found })
    }

    /// A search can end on a local maximum below what the means alone give. Any basis that holds
    /// their difference does at least that well.
    fn at_least_the_means(&mut self, found: Estimate, exact: bool) -> Result<Estimate> {
        let gap = self.x.gap_to(self.y);
        let Some(basis) =
            found.basis.as_ref().filter(|_| found.cost < dot(&gap, &gap) && !self.is_trimmed())
        else {
            return Ok(found);
        };
        let basis =
            Matrix::new(gap.len(), 1, gap)?.beside(&basis.leading_columns(basis.cols() - 1));
        let better = self.at_basis(Some(basis.orthonormalized()), exact)?;
        Ok(Estimate { converged: found.converged, iterations: found.iterations, ..better })
    }

    /// Climbs on exact plans from each start, and keeps the highest.
    fn ascend(&mut self, known: Option<&Matrix>) -> Result<Estimate> {
        let (options, d, dim) = (self.options, self.x.mean.len(), self.dim());
        let points = self.x.len + self.y.len;
        if d > thresholds::SPAN_RATIO * (points + dim) && options.basis.is_none() {
            return self.ascend_in_span(known);
        }
        let mut starts = self.starts()?;
        let mut pair = self.pair();
        if let Some(known) = known {
            if known.cols() < dim {
                pair.probe(known.clone(), false)?;
            }
            starts.push(if known.cols() < dim {
                pair.leading_moves(known, dim)
            } else {
                known.clone()
            });
        }
        let mut highest = Estimate::exact(f64::MIN, None);
        for start in starts {
            let start = pair.probe(start, false)?;
            let Maximum { best: Probe { at, value, .. }, converged, steps } =
                pair.ascend(start, options)?;
            if value > highest.cost {
                let found = Estimate::exact(value, Some(Matrix::new(d, dim, at)?));
                highest = Estimate { converged, iterations: steps, ..found };
            }
        }
        Ok(highest)
    }

    /// The bases that the exact ascent starts from.
    fn starts(&mut self) -> Result<Vec<Matrix>> {
        let (options, d, dim) = (self.options, self.x.mean.len(), self.dim());
        let points = self.x.len + self.y.len;
        let first = match &options.basis {
            Some(basis) => basis.clone(),
            None if points > thresholds::ASCENT_POINTS => {
                let tol = options.tol.max(WARM_START_TOL);
                let rough =
                    Options { reg: None, tol, max_iter: WARM_START_ITERATIONS, ..options.clone() };
                let warm_start = entropic_estimate(self.x, self.y, &rough, self.observer)?;
                return Ok(Vec::from_iter(warm_start.basis));
            }
            None => {
                let mut pair = self.pair();
                pair.full_cost()?;
                pair.leading_moves(&Matrix::zeros(d, 0), dim)
            }
        };
        // The unprojected plan shows where a few points differ, unless they have room to differ
        // everywhere. On a line, local maxima are common and a climb is cheap.
        let few = self.x.len < MOMENT_POINTS && points > 2 * d;
        let enough = options.basis.is_some() || few && dim > 1;
        let mut starts = vec![first];
        if options.n_init.map_or(!enough, |count| count > 1) {
            starts.extend(self.moment_starts(options.n_init.map(|count| count - 1))?);
        }
        Ok(starts)
    }

    /// Like [`Self::ascend`], in coordinates for the few dimensions that the points span.
    fn ascend_in_span(&mut self, known: Option<&Matrix>) -> Result<Estimate> {
        let (d, origin) = (self.x.mean.len(), &self.x.mean);
        let [x, y] = [self.x, self.y].map(|Prepared { measure, .. }| {
            let mut cloud = Cloud::of_rows(measure, &measure.rows_with_mass());
            cloud.points.shift_rows(-1.0, origin);
            cloud
        });
        // The extra columns hold `known`, and make up the dimension where the points span less.
        let extra = Matrix::from_fn(d, self.dim(), |i, j| {
            known.filter(|known| j < known.cols()).map_or(0.0, |known| known[(i, j)])
        });
        let span =
            Matrix::stack(d, [&x.points, &y.points]).transpose().beside(&extra).orthonormalized();
        let [x, y] = [(x, self.x.trim), (y, self.y.trim)].map(|(cloud, trim)| {
            cloud.onto(Some(&span)).into_measure().map(|measure| Prepared::trimmed(measure, trim))
        });
        let (options, observer) = (self.options, self.observer);
        let mut search = Route { x: &x?, y: &y?, options, workspace: self.workspace, observer };
        let found = search.ascend(known.map(|known| span.t_times(known)).as_ref())?;
        Ok(Estimate {
            basis: found.basis.as_ref().map(|basis| span.times(basis)),
            warm: false,
            ..found
        })
    }

    /// The barycenter's starts, which come from the means and covariances.
    fn moment_starts(&self, count: Option<usize>) -> Result<Vec<Matrix>> {
        let measures = Measures::from_vec(
            [self.x, self.y].map(|cloud| cloud.measure.core(cloud.trim)).into(),
        )?;
        let spread = Spread::of(&measures, &[0.5; 2], self.observer)?;
        let group = Group { measures: &measures, weights: &[0.5; 2], spread: &spread };
        let mut rng = random::rng(self.options.seed, 0);
        moment_bases(&[group], self.dim(), count, &mut rng, self.observer)
    }
}

/// `known`, with_simd to the size of `other` by the directions of `other` that it lacks most.
fn extended(known: &Matrix, other: Matrix) -> Matrix {
    let missing = other.cols() - known.cols();
    let outside = manifold::tangent(known, other).transpose();
    known.beside(&longest_rows(outside, missing).transpose()).orthonormalized()
}
