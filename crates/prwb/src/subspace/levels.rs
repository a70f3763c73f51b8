//! Coarse levels: fewer points that stand in for a task's, and the way back from them.

use super::task::{Support, Task};
use crate::data::{Group, Spread};

use crate::transport::entropic::{Solution, State};
use crate::transport::kernel::{Kernel, Precision, Trim};
use crate::{Cloud, Matrix, Measure, Measures, Options, Result, Solver, thresholds};

/// A level has this share of the points of the largest cloud, and must have at most the second.
const RATIO: usize = 12;
const LEAST_RATIO: usize = 3;

/// The points per cloud of the next coarser level, if there should be one.
pub(super) fn level_size(task: &Task<'_>) -> Result<Option<usize>> {
    let (given, count) = (task.fixed_support().and(task.mass).is_some(), task.atom_count()?);
    let largest = task.group.measures.sizes().iter().copied().max().unwrap_or(0);
    let (largest, least) = if given { (largest.max(count), 0) } else { (largest, 2 * count) };
    let size = (largest / RATIO).max(thresholds::LEVEL_POINTS).max(least);
    Ok((largest >= LEAST_RATIO * size && task.options.solver == Solver::Auto).then_some(size))
}

pub(super) struct Level {
    measures: Measures<'static>,
    spread: Spread,
    /// For a given target that is large too.
    target: Option<(Support<'static>, Vec<f64>)>,
    options: Options,
}

type Reduced = Result<Option<Vec<Measure<'static>>>>;

impl Level {
    pub fn new(
        task: &Task<'_>,
        size: usize,
        tol: f64,
        reduce: &mut dyn FnMut(&Measures<'_>) -> Reduced,
    ) -> Result<Option<Self>> {
        let Some(fewer) = reduce(task.group.measures)? else { return Ok(None) };
        let measures = Measures::from_vec(fewer)?;
        let spread = Spread::of(&measures.core(task.trim[0]), task.group.weights, task.observer)?;
        let mut target = None;
        if let Some((points, mass)) = task.fixed_support().zip(task.mass)
            && points.len() > size
        {
            let whole = Measures::from_vec(vec![points.view().with_mass(mass)?])?;
            let Some(fewer) = reduce(&whole)?.and_then(|mut all| all.pop()) else {
                return Ok(None);
            };
            let mass = fewer.mass().into_owned();
            target = Some((Support::Fixed(fewer), mass));
        }
        let options = task.options.clone().tol(task.options.tol.max(tol));
        Ok(Some(Self { measures, spread, target, options }))
    }

    pub fn hold(&mut self, basis: Option<Matrix>) {
        self.options = self.options.holding(basis);
    }

    pub fn task<'l>(&'l self, whole: &Task<'l>) -> Task<'l> {
        let group = Group { measures: &self.measures, spread: &self.spread, ..whole.group };
        let task = Task { group, options: &self.options, ..*whole };
        match &self.target {
            Some((support, mass)) => {
                Task { support, count: Some(mass.len()), mass: Some(mass), ..task }
            }
            None => task,
        }
    }
}

/// Where a coarser level left off.
pub(super) struct WarmStart<'a> {
    pub state: State<'a>,
    /// The residual at which a free support settled, if that level had no noise of its own.
    pub settled: Option<f64>,
}

impl<'a> WarmStart<'a> {
    /// The start of `task` that corresponds to what a `coarse` one `found`.
    pub fn new(
        task: &Task<'a>,
        coarse: &Task<'_>,
        found: &Solution<'_>,
        settled: Option<f64>,
    ) -> Result<Self> {
        let state = &found.state;
        let potentials = match std::ptr::eq(coarse.support, task.support) {
            true => state.potentials.clone(),
            false => extended_potentials(task, coarse, state)?,
        };
        Ok(Self {
            state: task.adopt(&state.support, state.basis.clone(), potentials, state.reg)?,
            settled,
        })
    }
}

/// Potentials on all of a given target, from those on the `coarse` task's stand-in for it.
fn extended_potentials(task: &Task<'_>, coarse: &Task<'_>, known: &State<'_>) -> Result<Matrix> {
    let basis = known.basis.as_ref();
    let [trim, own_trim] = task.trim;
    let [few, all] = [coarse, task].map(|task| {
        let (points, mass) = task.fixed_support().zip(task.mass).expect("the target is given");
        let origin = if own_trim > 0.0 {
            coarse.group.spread.center.clone()
        } else {
            points.mean_with(mass)
        };
        (Cloud { points: points.project(&origin, basis), mass: mass.to_vec() }, origin)
    });
    let ((few, origin), (all, _)) = (few, all);
    let kernel = |columns: &Cloud| {
        Kernel::new(&columns.points, known.reg, Precision::Double).with_accuracy(1e-3)
    };
    let mut potentials = Vec::new();
    for (l, measure) in coarse.group.measures.local().unwrap_or_default().iter().enumerate() {
        let (mean, potential) = (coarse.group.spread.means.row(l), known.potentials.row(l));
        let mut cloud = Cloud::projected(measure, mean, basis);
        let logs = kernel(&few).row_log_sums(&cloud.points, potential, task.observer)?;
        if trim > 0.0 {
            let gap =
                Matrix::from_fn(1, mean.len(), |_, a| 2.0 * (mean[a] - origin[a]) / known.reg);
            let row_costs = &cloud.points.times_t(&gap.onto(basis)).into_data();
            cloud.mass = Trim { share: trim, row_costs }.keep(&cloud.mass, &logs).mass;
        }
        let rows: Vec<f64> =
            cloud.mass.iter().zip(logs).map(|(p, log)| p.max(1e-300).ln() - log).collect();
        let mut logs = kernel(&cloud).row_log_sums(&all.points, &rows, task.observer)?;
        if own_trim > 0.0 {
            let dummy =
                Trim { share: own_trim, row_costs: &[] }.keep(&all.mass, &logs).dummy_potential;
            logs.iter_mut().for_each(|x| *x = x.max(dummy) + (-(*x - dummy).abs()).exp().ln_1p());
        }
        potentials.extend(all.mass.iter().zip(logs).map(|(q, log)| q.max(1e-300).ln() - log));
    }
    Matrix::new(known.potentials.rows(), all.len(), potentials)
}
