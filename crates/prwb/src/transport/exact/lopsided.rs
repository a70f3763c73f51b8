//! Many points against few. A pivot takes time in proportion to all the points, and most points
//! simply go to their cheapest partner once the few have the right potentials. So those are found first,
//! by climbing the dual, which is nearly smooth when each of the few has many points.

use super::simplex::{Edge, nearest};
use crate::numeric::{Limits, Probe, dot, maximize_nonsmooth};
use crate::{Cloud, Matrix, Observer, Result, thresholds};

/// The first potentials are those of one point in this many.
const STRIDE: usize = 8;
const MAX_STEPS: usize = 80;

/// Gives the potentials of both sides of a smaller problem, which tell a large one where to look.
pub(super) type SolveSmaller = fn(&Cloud, &Cloud, [f64; 2], &dyn Observer) -> Result<[Vec<f64>; 2]>;

pub(super) fn is_lopsided(n: usize, m: usize, dim: usize) -> bool {
    let (few, many) = (n.min(m), n.max(m));
    let ratio = if dim > 2 { thresholds::LOPSIDED_RATIO } else { thresholds::LOPSIDED_PLANE_RATIO };
    few > 1 && many >= thresholds::LOPSIDED_POINTS.max(ratio * few)
}

/// Each side's points, and their masses in any unit.
pub(super) struct Lopsided<'a> {
    pub many: (&'a Matrix, &'a [i64]),
    pub few: (&'a Matrix, &'a [i64]),
    pub observer: &'a dyn Observer,
}

pub(super) fn shares(mass: &[i64]) -> Vec<f64> {
    let total: f64 = mass.iter().map(|&p| p as f64).sum();
    mass.iter().map(|&p| p as f64 / total).collect()
}

impl Lopsided<'_> {
    /// What each of the few must add to its costs for about its own mass to choose it.
    pub fn potentials(
        &self,
        known: Option<Vec<f64>>,
        solve_smaller: SolveSmaller,
    ) -> Result<Vec<f64>> {
        let ((many, few), observer) = ((self.many.0, self.few.0), self.observer);
        let (supply, demand) = (shares(self.many.1), shares(self.few.1));
        let some: Vec<usize> = (0..many.rows()).step_by(STRIDE).collect();
        let points = many.select_rows(&some);
        let first = if let Some(known) = known {
            known
        } else {
            let mass = some.iter().map(|&i| supply[i]).collect();
            let (x, y) = (
                Cloud { points: points.clone(), mass },
                Cloud { points: few.clone(), mass: demand.clone() },
            );
            solve_smaller(&x, &y, [0.0; 2], observer)?[1].iter().map(|v| -v).collect()
        };

        // A potential that rises by the typical reduced cost loses a good share of its points.
        let edges = nearest(&points, few, &first, 2, observer)?;
        let mut reduced_costs: Vec<f64> =
            edges.chunks(2).map(|best| reduced_cost(best, &first)).collect();
        let unit = *reduced_costs.select_nth_unstable_by(some.len() / 2, f64::total_cmp).1;
        if !unit.is_normal() {
            return Ok(first);
        }
        let potentials = |at: &[f64]| -> Vec<f64> {
            first.iter().zip(at).map(|(potential, x)| potential + unit * x).collect()
        };
        let mut level = None;
        let mut probe = |at: Vec<f64>| {
            let potentials = potentials(&at);
            let mut gradient: Vec<f64> = demand.iter().map(|q| -q).collect();
            let mut value = 0.0;
            for (edge, p) in nearest(many, few, &potentials, 1, observer)?.iter().zip(&supply) {
                gradient[edge.column as usize] += p;
                value += p * edge.cost;
            }
            value += dot(&gradient, &potentials);
            let value = (value - *level.get_or_insert(value)) / unit;
            let gain = demand.iter().map(|q| 1.0 / q.max(0.1 / demand.len() as f64)).collect();
            Ok(Probe { at, value, gradient, gain, detail: () })
        };
        // That is the gain of putting right an error of a few points in each of the few.
        let tol = (3.0 * few.rows() as f64 / many.rows() as f64).powi(2);
        let limits = Limits { tol, floor: 1.0, max_steps: MAX_STEPS, longest: 2.0 };
        let start = probe(vec![0.0; few.rows()])?;
        Ok(potentials(&maximize_nonsmooth(start, &limits, |at, _| probe(at))?.best.at))
    }
}

/// How much more a point's second-best edge costs than its best.
pub(super) fn reduced_cost(best: &[Edge], potentials: &[f64]) -> f64 {
    let price = |edge: &Edge| edge.cost + potentials[edge.column as usize];
    price(&best[1]) - price(&best[0])
}
