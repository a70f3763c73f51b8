//! The barycenter in which each measure has its own basis.
//!
//! It starts from the relaxed barycenter and descends on the weighted sum of the squared projection
//! robust distances. By Danskin's theorem each distance's gradient is that of its transport cost
//! at its best basis. A descent that followed one basis per measure would soon leave it for a mere
//! local maximum, so a step counts only after a fresh search, and earlier bases stay as rivals.

use rayon::prelude::*;

use super::inputs::Inputs;
use super::result::{Barycenter, PerMeasure};
use super::shared::solve_shared;
use crate::data::stand_ins;
use crate::distance::{Distance, between_prepared, for_pairs};
use crate::error::ensure_option;
use crate::exec::Quiet;
use crate::numeric::{Limits, Probe, axpy, dot, manifold, maximize_nonsmooth, random};
use crate::subspace::prepared::Prepared;
use crate::subspace::task::Support;
use crate::transport::entropic::{Record, Stop};
use crate::{Dim, Matrix, Measure, Measures, Observer, Options, Progress, Result, Trimmed};

/// After this many steps the descent forgets the curvature, which kinks will have exaggerated.
const STEPS_PER_ROUND: usize = 60;
/// The descent has settled once a round gains less than this many times `tol`.
const SETTLED: f64 = 10.0;
/// Without a `reg`, the descent sees at most this many points of a cloud. Results use them all.
const MAX_POINTS: usize = 2000;
/// Bases closer than this many degrees are one rival.
const SAME_BASIS: f64 = 10.0;
const MAX_RIVALS: usize = 6;
/// A learnt mass starts at this share of an equal mass or more, so that it can still grow.
const LEAST_MASS: f64 = 1e-6;

/// A barycenter, and its distances.
#[derive(Clone)]
struct Iterate {
    support: Matrix,
    mass: Vec<f64>,
    distances: Vec<Distance>,
    objective: f64,
}

struct Descent<'a> {
    clouds: Vec<Prepared<'a>>,
    weights: &'a [f64],
    options: &'a Options,
    free_atoms: bool,
    free_mass: bool,
    observer: &'a dyn Observer,
}

/// Like [`solve_shared`], with a basis per measure.
pub(super) fn solve_per_measure(
    measures: &Measures<'_>,
    inputs: &Inputs<'_>,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Barycenter> {
    let local = measures.local_for("subspace per-measure")?;
    ensure_option!(
        !options.fix_basis,
        "fix_basis",
        "holds one basis for all, so subspace must be shared"
    );
    let each = &Options { basis: None, ..for_pairs(options, measures.dim())? };
    // A plan's gradients need its points, which a distance keeps only where it has a basis.
    let dim = Dim::Exactly(each.subspace_dim(measures.dim()).unwrap_or(measures.dim()));
    let each = &each.clone().dim(dim);
    let mut relaxed = solve_shared(measures, inputs, options, observer)?;
    relaxed.spread_atoms(measures, &inputs.support, options.seed, observer)?;
    let fixed = if let Support::Fixed(points) = &inputs.support { Some(points) } else { None };
    let whole = Descent {
        clouds: local
            .iter()
            .map(|measure| Prepared::trimmed(measure.view(), options.trim))
            .collect(),
        weights: &relaxed.weights,
        options: each,
        free_atoms: fixed.is_none(),
        free_mass: inputs.support_mass.is_none() && options.reg != Some(0.0),
        observer,
    };
    let support = fixed.map_or_else(|| relaxed.support.clone(), Measure::points);
    let mut rivals = vec![Vec::from_iter(relaxed.projection.basis.clone()); local.len()];
    let start = whole.search(&support, &relaxed.mass, &mut rivals, f64::MAX)?;

    let (found, history, settled) = if whole.is_entropic()
        || measures.sizes().iter().all(|&len| len <= MAX_POINTS)
    {
        whole.descend(start.clone(), &mut rivals)?
    } else {
        let thinned = stand_ins(measures, MAX_POINTS, &mut random::rng(options.seed, 0), observer)?;
        let smaller = Descent {
            clouds: thinned
                .into_iter()
                .map(|measure| Prepared::trimmed(measure, options.trim))
                .collect(),
            ..whole
        };
        let first = smaller.search(&support, &relaxed.mass, &mut rivals, f64::MAX)?;
        smaller.descend(first, &mut rivals)?
    };
    // With the shared basis as a rival, the result is at least the relaxed value.
    rivals.iter_mut().for_each(|rivals| rivals.extend(relaxed.projection.basis.clone()));
    let found = whole.search(&found.support, &found.mass, &mut rivals, f64::MAX)?;
    let best = if found.objective < start.objective { &found } else { &start };
    // Both are barycenters for the shared basis, and the relaxed value is the least over those.
    let shared =
        |candidate: &Iterate| whole.at_shared_basis(candidate, relaxed.projection.basis.as_ref());
    let relaxed_objective = shared(&start)?.min(shared(best)?);

    let costs: Vec<f64> = best.distances.iter().map(|distance| distance.cost).collect();
    let converged = settled && best.distances.iter().all(|distance| distance.converged);
    let distances = best.distances.clone();
    let left_out =
        distances.iter().filter_map(|one| Some(one.trimmed.as_ref()?.left_out[0].clone()));
    Ok(Barycenter {
        support: best.support.clone(),
        mass: best.mass.clone(),
        cost: dot(&costs, &relaxed.weights),
        costs,
        direction_costs: Vec::new(),
        entropic_bias: 0.0,
        objective: best.objective,
        reg: options.reg.unwrap_or(0.0),
        stop: if converged { Stop::Converged } else { Stop::IterationLimit },
        history,
        trimmed: Trimmed::new(options.trim, left_out.collect()),
        per_measure: Some(PerMeasure {
            distances,
            relaxed_objective,
            start_objective: start.objective,
        }),
        ..relaxed
    })
}

impl Descent<'_> {
    fn is_entropic(&self) -> bool {
        self.options.reg.is_some_and(|reg| reg > 0.0)
    }

    fn value(&self, distance: &Distance) -> f64 {
        if self.is_entropic() { distance.objective } else { distance.cost }
    }

    /// Collects `one(l, barycenter)` for each measure l.
    fn evaluate(
        &self,
        support: &Matrix,
        mass: &[f64],
        one: impl Fn(usize, &Prepared<'_>) -> Result<Distance> + Sync,
    ) -> Result<Iterate> {
        let center = Prepared::new(Measure::borrowed(support)?.with_mass(mass)?);
        let each = (0..self.clouds.len()).into_par_iter().map(|l| one(l, &center));
        let distances: Vec<Distance> = each.collect::<Result<_>>()?;
        let objective =
            distances.iter().zip(self.weights).map(|(d, weight)| weight * self.value(d)).sum();
        Ok(Iterate { support: support.clone(), mass: mass.to_vec(), distances, objective })
    }

    fn distance(&self, l: usize, center: &Prepared<'_>, options: &Options) -> Result<Distance> {
        between_prepared(&self.clouds[l], center, options, None, &Quiet(self.observer))
    }

    fn at_basis(
        &self,
        l: usize,
        center: &Prepared<'_>,
        basis: Option<&Matrix>,
    ) -> Result<Distance> {
        self.distance(l, center, &self.options.holding(basis.cloned()))
    }

    fn at_shared_basis(&self, candidate: &Iterate, basis: Option<&Matrix>) -> Result<f64> {
        let one = |l, center: &Prepared<'_>| self.at_basis(l, center, basis);
        Ok(self.evaluate(&candidate.support, &candidate.mass, one)?.objective)
    }

    /// The distance uphill of the best of `bases`.
    fn uphill(&self, l: usize, center: &Prepared<'_>, bases: &[Matrix]) -> Result<Distance> {
        let mut best = (f64::MIN, bases.first());
        for basis in bases.iter().filter(|_| bases.len() > 1) {
            let value = self.value(&self.at_basis(l, center, Some(basis))?);
            best = if value > best.0 { (value, Some(basis)) } else { best };
        }
        self.distance(
            l,
            center,
            &Options { basis: best.1.cloned(), n_init: Some(1), ..self.options.clone() },
        )
    }

    /// The objective at a barycenter: for each measure, the greater of the climb from its rivals and
    /// of a fresh search. The search is skipped if the objective is above `bar` even without it.
    fn search(
        &self,
        support: &Matrix,
        mass: &[f64],
        rivals: &mut [Vec<Matrix>],
        bar: f64,
    ) -> Result<Iterate> {
        let mut found =
            self.evaluate(support, mass, |l, center| self.uphill(l, center, &rivals[l]))?;
        enlist(rivals, &found);
        if found.objective < bar {
            found = self.evaluate(support, mass, |l, center| {
                let (known, fresh) = (&found.distances[l], self.distance(l, center, self.options)?);
                Ok(if self.value(known) > self.value(&fresh) { known.clone() } else { fresh })
            })?;
            enlist(rivals, &found);
        }
        Ok(found)
    }

    /// Rounds of descent. Returns the best barycenter, a record per step, and whether it settled.
    fn descend(
        &self,
        mut best: Iterate,
        rivals: &mut [Vec<Matrix>],
    ) -> Result<(Iterate, Vec<Record>, bool)> {
        let mut history = Vec::new();
        while history.len() < self.options.max_iter {
            let costs = best.distances.iter().map(|distance| distance.cost);
            let scale: f64 = costs.zip(self.weights).map(|(cost, weight)| weight * cost).sum();
            if scale == 0.0 || !(self.free_atoms || self.free_mass) {
                return Ok((best, history, true));
            }
            let max_steps = STEPS_PER_ROUND.min(self.options.max_iter - history.len());
            let lower = self.round(&best, scale, rivals, max_steps, &mut history)?;
            // Rivals found since may show that this point is not as low as it seemed.
            let checked = self.search(&lower.support, &lower.mass, rivals, f64::MIN)?;
            let before = best.objective;
            best = if checked.objective > lower.objective { checked } else { lower };
            let settled = before - best.objective < SETTLED * self.options.tol * scale;
            if settled && history.len() < self.options.max_iter {
                return Ok((best, history, true));
            }
        }
        Ok((best, history, false))
    }

    /// Descends on the atoms' moves, in units of the root of `scale`, and on the masses' logarithms.
    fn round(
        &self,
        from: &Iterate,
        scale: f64,
        rivals: &mut [Vec<Matrix>],
        max_steps: usize,
        history: &mut Vec<Record>,
    ) -> Result<Iterate> {
        let moves = if self.free_atoms { from.support.data().len() } else { 0 };
        let mut at = vec![0.0; moves];
        if self.free_mass {
            at.extend(from.mass.iter().map(|q| q.max(LEAST_MASS / from.mass.len() as f64).ln()));
        }
        let limits = Limits { tol: self.options.tol, floor: scale, max_steps, longest: 1.0 };
        let first = self.probe(at, from.clone(), from.objective, scale)?;
        let summit = maximize_nonsmooth(first, &limits, |at, best| {
            let (mut support, mut mass) = (from.support.clone(), from.mass.clone());
            axpy(support.data_mut(), scale.sqrt(), &at[..moves]);
            if self.free_mass {
                let peak = at[moves..].iter().copied().fold(f64::MIN, f64::max);
                let total: f64 = at[moves..].iter().map(|log| (log - peak).exp()).sum();
                mass = at[moves..].iter().map(|log| (log - peak).exp() / total).collect();
            }
            let trial = self.search(&support, &mass, rivals, best.detail.objective)?;
            let reg = self.options.reg.unwrap_or(0.0);
            history.push(Record { objective: trial.objective, reg, ..Record::default() });
            self.observer.report(Progress::converging("refining", history.len(), None));
            self.probe(at, trial, from.objective, scale)
        })?;
        Ok(summit.best.detail)
    }

    /// How far the objective has fallen below `before`, and the gradient of that.
    fn probe(
        &self,
        at: Vec<f64>,
        candidate: Iterate,
        before: f64,
        scale: f64,
    ) -> Result<Probe<Iterate>> {
        let (mut gradient, mut gain) = (Vec::new(), Vec::new());
        let Iterate { support, mass, distances, .. } = &candidate;
        if self.free_atoms {
            let pull = |distance: &Distance| {
                let [_, gradient] = distance.plan_gradients(0.0, self.observer)?;
                Ok(gradient.out_of(distance.projection.basis()))
            };
            let pulls = distances.par_iter().map(pull);
            let mut total = Matrix::zeros(support.rows(), support.cols());
            for (pull, weight) in pulls.collect::<Result<Vec<_>>>()?.iter().zip(self.weights) {
                total.add_scaled(-2.0 * weight * scale.sqrt(), pull);
            }
            gradient = total.into_data();
            // With these gains, a full step takes an atom to the mean of its points.
            let gains = mass.iter().map(|q| 0.5 / (scale * q.max(1e-30)));
            gain.extend(gains.flat_map(|gain| std::iter::repeat_n(gain, support.cols())));
        }
        if self.free_mass {
            let reg = self.options.reg.unwrap_or(0.0);
            let mut prices: Vec<f64> = mass.iter().map(|q| reg * q.max(1e-300).ln()).collect();
            for (distance, &weight) in distances.iter().zip(self.weights) {
                axpy(&mut prices, weight, &distance.potentials(self.observer)?[1]);
            }
            let mean = dot(&prices, mass);
            gradient.extend(prices.iter().zip(mass).map(|(price, q)| q * (mean - price)));
            // No logarithm's first step is above one, however dear its atom.
            gain.extend(
                prices
                    .iter()
                    .zip(mass)
                    .map(|(price, q)| 1.0 / (q.max(1e-30) * (scale + (mean - price).abs()))),
            );
        }
        Ok(Probe { at, value: before - candidate.objective, gradient, gain, detail: candidate })
    }
}

/// Makes each measure's basis its latest rival, in place of any that is close to it.
fn enlist(rivals: &mut [Vec<Matrix>], found: &Iterate) {
    for (rivals, basis) in rivals
        .iter_mut()
        .zip(&found.distances)
        .filter_map(|(r, d)| Some((r, d.projection.basis()?)))
    {
        rivals.retain(|rival| manifold::angle(rival, basis) >= SAME_BASIS);
        rivals.insert(0, basis.clone());
        rivals.truncate(MAX_RIVALS);
    }
}
