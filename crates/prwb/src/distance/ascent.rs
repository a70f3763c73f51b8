//! The search for the best basis of a small pair, by climbing on exact plans.

use super::estimate::Estimate;
use crate::data::{Group, Spread};
use crate::numeric::{Maximum, Probe};
use crate::subspace::pair::Pair;
use crate::subspace::prepared::Prepared;
use crate::subspace::search::{Effort, Screening, screen_group};
use crate::transport::exact::Workspace;
use crate::{Cloud, Matrix, Measures, Observer, Options, Result, thresholds};

/// Rival starts climb to this tolerance, and only the best goes on.
const RIVAL_TOL: f64 = 2e-3;
/// A cost within this share of an upper bound needs no further start.
const PROVEN: f64 = 5e-3;

pub(super) struct ExactAscent<'a> {
    pub x: &'a Prepared<'a>,
    pub y: &'a Prepared<'a>,
    pub options: &'a Options,
    pub workspace: &'a mut Workspace,
    pub observer: &'a dyn Observer,
}

/// The search for a basis between two clouds.
pub(super) fn screen_pair(
    [x, y]: [&Prepared<'_>; 2],
    dim: usize,
    seed: u64,
    observer: &dyn Observer,
) -> Result<Screening> {
    let measures = &Measures::from_vec([x, y].map(|cloud| cloud.measure.core(cloud.trim)).into())?;
    let spread = &Spread::from_moments(
        &[x, y].map(|cloud| (cloud.mean.clone(), cloud.variances.clone())),
        &[0.5; 2],
    )?;
    screen_group(
        Group { measures, weights: &[0.5; 2], spread },
        dim,
        Effort::Thorough,
        seed,
        observer,
    )
}

impl ExactAscent<'_> {
    fn pair(&mut self) -> Pair<'_> {
        Pair::new(self.x, self.y, self.workspace, self.observer)
    }

    /// The maximum uphill of `start`.
    pub fn climb(
        &mut self,
        start: Matrix,
        excluded: Option<&Matrix>,
        tol: f64,
    ) -> Result<Estimate> {
        let (options, (d, dim)) = (self.options.clone().tol(tol), (start.rows(), start.cols()));
        let mut pair = Pair::new(self.x, self.y, self.workspace, self.observer);
        pair.excluded = excluded;
        let start = pair.probe(start, false)?;
        let Maximum { best: Probe { at, value, .. }, converged, steps } =
            pair.ascend(start, &options)?;
        Ok(Estimate {
            converged,
            iterations: steps,
            ..Estimate::exact(value, Some(Matrix::new(d, dim, at)?))
        })
    }

    /// Climbs from each start, and keeps the highest. `known` is a good basis of at most `dim`.
    pub fn search(&mut self, dim: usize, known: Option<&Matrix>) -> Result<Estimate> {
        let (options, d, points) = (self.options, self.x.mean.len(), self.x.len + self.y.len);
        if let Some(basis) = &options.basis {
            return self.climb(basis.clone(), None, options.tol);
        } else if d > thresholds::SPAN_RATIO * (points + dim) {
            return self.search_in_span(dim, known);
        }
        // The unprojected plan shows where a few points differ, and may prove a basis best.
        let mut pair = self.pair();
        pair.full_cost()?;
        let (mut bound, first) =
            (pair.upper_bound(dim), pair.leading_moves(&Matrix::zeros(d, 0), dim));
        let rough = options.tol.max(RIVAL_TOL);
        let mut best = self.climb(first, None, rough)?;
        let mut screening = Screening::default();
        if bound > (1.0 + PROVEN) * best.cost {
            bound = bound.min(self.pair().upper_bound(dim));
        }
        if bound > (1.0 + PROVEN) * best.cost {
            screening = screen_pair([self.x, self.y], dim, options.seed, self.observer)?;
            best.cost = if screening.excluded.is_some() { 0.0 } else { best.cost };
            let mut starts =
                Vec::from_iter(screening.starts.iter().map(|start| start.basis.clone()));
            if let Some(known) =
                known.filter(|known| known.cols() < dim && screening.excluded.is_none())
            {
                let mut pair = self.pair();
                pair.probe(known.clone(), false)?;
                starts.push(pair.leading_moves(known, dim));
            }
            for start in starts {
                let found = self.climb(start, screening.excluded.as_ref(), rough)?;
                best = if found.cost >= best.cost { found } else { best };
            }
        }
        let found =
            self.climb(best.basis.unwrap_or_default(), screening.excluded.as_ref(), options.tol)?;
        Ok(Estimate { iterations: best.iterations + found.iterations, ..found })
    }

    /// Like [`Self::search`], in coordinates for the few dimensions that the points span.
    fn search_in_span(&mut self, dim: usize, known: Option<&Matrix>) -> Result<Estimate> {
        let (d, origin) = (self.x.mean.len(), &self.x.mean);
        let [x, y] = [self.x, self.y].map(|Prepared { measure, .. }| {
            let mut cloud = Cloud::of_rows(measure, &measure.rows_with_mass());
            cloud.points.shift_rows(-1.0, origin);
            cloud
        });
        // The extra columns hold `known`, and make up the dimension where the points span less.
        let extra = Matrix::from_fn(d, dim, |i, j| {
            known.filter(|known| j < known.cols()).map_or(0.0, |known| known[(i, j)])
        });
        let span =
            Matrix::stack(d, [&x.points, &y.points]).transpose().beside(&extra).orthonormalized();
        let [x, y] = [(x, self.x.trim), (y, self.y.trim)].map(|(cloud, trim)| {
            cloud.onto(Some(&span)).into_measure().map(|measure| Prepared::trimmed(measure, trim))
        });
        let (options, observer) = (self.options, self.observer);
        let mut search =
            ExactAscent { x: &x?, y: &y?, options, workspace: self.workspace, observer };
        let found = search.search(dim, known.map(|known| span.t_times(known)).as_ref())?;
        Ok(Estimate {
            basis: found.basis.as_ref().map(|basis| span.times(basis)),
            warm: false,
            ..found
        })
    }
}
