//! The rounds of D2 clustering: assign each item to its nearest centre, then move the centres.

use std::collections::HashMap;

use super::estimator::SubspaceEstimator;
use super::jobs::FetchShapes;
use super::model::{Center, Round};
use super::options::ClusterSubspace;
use super::paper;
use super::paper::OwnCenter;
use super::pass::{AssignmentPass, Gather, Needed, Outcome};
use super::problem::ClusterProblem;
use super::shape::{Shape, View};
use crate::error::ensure;
use crate::numeric::squared_distance;
use crate::{Dim, Matrix, Progress, Result};

/// The subspace moves in this many rounds at most, since each move reduces every cloud anew.
const MAX_TURNS: usize = 5;
/// It rests once a move's squared sines average less than this.
const SMALL_TURN: f64 = 1e-3;

/// A clustering in progress.
pub(super) struct Rounds<'a> {
    problem: ClusterProblem<'a>,
    /// The next pass, which holds the subspace, the centres, the labels and the bounds.
    pass: AssignmentPass,
    estimator: Option<SubspaceEstimator>,
    turns_left: usize,
    /// With per-cluster subspaces, each centre as it was last solved.
    own: Vec<Option<OwnCenter>>,
    transports: usize,
}

/// A finished run.
pub(super) struct FinishedRun {
    pub view: View,
    /// In the scaled units.
    pub centers: Vec<Center>,
    pub outcome: Outcome,
    pub history: Vec<Round>,
    pub converged: bool,
    pub transports: usize,
}

impl<'a> Rounds<'a> {
    /// Centres that are copies of the measures `seeds`, for the sorted `items`.
    pub fn new(
        problem: ClusterProblem<'a>,
        subspace: Option<(Matrix, SubspaceEstimator)>,
        seeds: &[usize],
        items: &[usize],
    ) -> Result<Self> {
        let (basis, estimator) = subspace.unzip();
        let turns = basis.as_ref().is_some_and(|u| u.cols() < u.rows()) && seeds.len() > 1;
        let view = View { basis, atoms: problem.options.atoms };
        let pass = AssignmentPass::new(view, Vec::new(), items.to_vec());
        let turns_left = if turns { MAX_TURNS } else { 0 };
        let mut rounds = Self {
            problem,
            pass,
            estimator,
            turns_left,
            own: vec![None; seeds.len()],
            transports: 0,
        };
        rounds.pass.centers = rounds.copies(seeds)?;
        Ok(rounds)
    }

    /// The same rounds, in a subspace that never turns.
    pub fn holding_basis(self) -> Self {
        Self { turns_left: 0, ..self }
    }

    /// Moves the centres toward the barycenters of a given partition of some sorted items.
    pub fn warm_up(&mut self, items: &[usize], labels: &[usize], steps: usize) -> Result<()> {
        let all = std::mem::replace(&mut self.pass.items, items.to_vec());
        self.pass.labels = labels.to_vec();
        for _ in 0..steps {
            let outcome = self.assign(Needed::Own, Gather::InView)?;
            self.place(self.barycenters(&outcome));
        }
        (self.pass.items, self.pass.labels) = (all, Vec::new());
        Ok(())
    }

    pub fn run(mut self) -> Result<FinishedRun> {
        let ClusterProblem { options, observer, .. } = self.problem;
        let (mut history, mut converged) = (Vec::new(), false);
        self.pass.reg = options.assign_reg;
        while history.len() < options.max_iter && !converged {
            let gather = match options.subspace {
                ClusterSubspace::PerCluster => Gather::Nothing,
                ClusterSubspace::Shared if self.turns_left > 0 => Gather::FullSpace,
                ClusterSubspace::Shared => Gather::InView,
            };
            let mut outcome = self.assign(Needed::Nearest, gather)?;
            let residual = history.last().map(|last| change(last, &outcome));
            converged = self.turns_left == 0 && residual.is_some_and(|r| r <= options.tol);
            history.push(Round { labels: outcome.labels.clone(), cost: outcome.mean_cost() });
            observer.report(Progress::converging("rounds", history.len(), residual));

            self.pass.labels.clone_from(&outcome.labels);
            if options.subspace == ClusterSubspace::PerCluster {
                self.solve_own_centers()?;
            } else {
                self.pass.bounds = std::mem::take(&mut outcome.bounds);
                let mut barycenters = self.barycenters(&outcome);
                if self.turns_left > 0 {
                    self.turn(&mut barycenters, &outcome);
                }
                self.place(barycenters);
            }
            converged &= !self.reseed(&outcome)?;
        }
        self.conclude(history, converged)
    }

    /// Assigns the items to the centres as they stand, and ends the run.
    pub fn conclude(mut self, mut history: Vec<Round>, converged: bool) -> Result<FinishedRun> {
        let (centers, outcome) = self.finish()?;
        history.push(Round { labels: outcome.labels.clone(), cost: outcome.mean_cost() });
        let (view, transports) = (self.pass.view, self.transports);
        Ok(FinishedRun { view, centers, outcome, history, converged, transports })
    }

    /// Rounds on the same items in another subspace, from copies of `seeds`.
    pub fn in_basis(&self, basis: Matrix, seeds: &[usize]) -> Result<Self> {
        let view = View { basis: Some(basis), ..self.pass.view.clone() };
        let pass = AssignmentPass::new(view, Vec::new(), self.pass.items.clone());
        let mut rounds =
            Self { pass, estimator: None, turns_left: 0, own: self.own.clone(), ..*self };
        rounds.pass.centers = rounds.copies(seeds)?;
        Ok(rounds)
    }

    fn assign(&mut self, search: Needed, gather: Gather) -> Result<Outcome> {
        (self.pass.search, self.pass.gather) = (search, gather);
        let outcome = self.pass.over(self.problem.measures, self.problem.observer)?;
        self.transports += outcome.transports;
        Ok(outcome)
    }

    /// One free-support step for each centre that has members: an atom goes to the mean of the
    /// points that were matched with it.
    fn barycenters(&self, outcome: &Outcome) -> Vec<Option<Matrix>> {
        let sizes = outcome.sizes(self.pass.centers.len());
        let step = |((sum, center), size): ((&Option<Matrix>, &Shape), usize)| {
            let (sum, count) = (sum.as_ref()?, center.centered.mass.len());
            let mut atoms = sum.select_rows(&Vec::from_iter(0..count));
            atoms.scale_rows(|j| (size as f64 * center.centered.mass[j]).recip());
            atoms.shift_rows(1.0 / size as f64, sum.row(count));
            // An atom too light for the plans to show has no place of its own.
            let mean = atoms.weighted_sum(&center.centered.mass);
            for (atom, _) in
                atoms.iter_rows_mut().zip(&center.centered.mass).filter(|(_, q)| **q < 1e-12)
            {
                atom.copy_from_slice(&mean);
            }
            Some(atoms)
        };
        outcome.sums.iter().zip(&self.pass.centers).zip(sizes).map(step).collect()
    }

    /// Moves centres to new atoms. By the triangle inequality, a bound falls by no more than the
    /// distance that its centre's shape has moved.
    fn place(&mut self, atoms: Vec<Option<Matrix>>) {
        let count = atoms.len();
        for (c, (center, atoms)) in self.pass.centers.iter_mut().zip(atoms).enumerate() {
            let Some(atoms) = atoms else { continue };
            let moved = Shape::new(atoms, center.centered.mass.clone());
            let steps = moved
                .centered
                .points
                .iter_rows()
                .zip(center.centered.points.iter_rows())
                .zip(&center.centered.mass);
            let drift = steps.map(|((a, b), q)| q * squared_distance(a, b)).sum::<f64>().sqrt();
            for bound in self.pass.bounds.iter_mut().skip(c).step_by(count) {
                *bound = (*bound - drift).max(0.0);
            }
            *center = moved;
        }
    }

    /// Moves each centre to its members' barycenter in a subspace of its own.
    fn solve_own_centers(&mut self) -> Result<()> {
        let mut members = vec![Vec::new(); self.own.len()];
        self.pass.items.iter().zip(&self.pass.labels).for_each(|(&l, &c)| members[c].push(l));
        self.own = paper::centers(self.problem, &self.pass.view, members, &self.own)?;
        for (center, own) in self.pass.centers.iter_mut().zip(&self.own) {
            own.iter().for_each(|(shape, _)| center.clone_from(shape));
        }
        Ok(())
    }

    /// Turns the subspace to follow the means of the `lifted` centres, and projects them on it.
    fn turn(&mut self, lifted: &mut [Option<Matrix>], outcome: &Outcome) {
        self.turns_left -= 1;
        let whole: Option<Vec<&Matrix>> = lifted.iter().map(Option::as_ref).collect();
        if let (Some(whole), Some(old), Some(estimator)) =
            (whole, &self.pass.view.basis, &self.estimator)
        {
            let items = outcome.labels.len() as f64;
            let shares: Vec<f64> =
                outcome.sizes(whole.len()).iter().map(|&n| n as f64 / items).collect();
            let means: Vec<Vec<f64>> = whole
                .iter()
                .zip(&self.pass.centers)
                .map(|(y, c)| y.weighted_sum(&c.centered.mass))
                .collect();
            let mut shifts = Matrix::from_fn(means.len(), old.rows(), |c, axis| means[c][axis]);
            shifts.shift_rows(-1.0, &shifts.weighted_sum(&shares));
            shifts.scale_rows(|c| shares[c].sqrt());
            let new = estimator.basis(&shifts, Dim::Exactly(old.cols()));
            if new.t_times(old).norm().powi(2) > (1.0 - SMALL_TURN) * old.cols() as f64 {
                self.turns_left = 0;
            } else {
                self.pass.view.basis = Some(new);
                self.pass.bounds.clear();
            }
        }
        lifted
            .iter_mut()
            .for_each(|atoms| *atoms = atoms.take().map(|y| y.onto(self.pass.view.basis.as_ref())));
    }

    /// Gives each empty cluster one of the distinct items that fit their centres worst. Returns
    /// whether there was one.
    fn reseed(&mut self, outcome: &Outcome) -> Result<bool> {
        let mut sizes = outcome.sizes(self.pass.centers.len());
        let empty: Vec<usize> = (0..sizes.len()).filter(|&c| sizes[c] == 0).collect();
        if empty.is_empty() {
            return Ok(false);
        }
        let mut worst: Vec<usize> = (0..outcome.costs.len()).collect();
        worst.sort_by(|&a, &b| outcome.costs[b].total_cmp(&outcome.costs[a]));
        let fingerprint = |at: usize| self.problem.identities[self.pass.items[at]].fingerprint;
        let mut copies = HashMap::new();
        worst.iter().for_each(|&at| *copies.entry(fingerprint(at)).or_insert(0) += 1);
        // An item takes its copies along, and must leave someone behind.
        let can_leave = |&at: &usize| {
            let (size, leaving) = (&mut sizes[outcome.labels[at]], copies.remove(&fingerprint(at)));
            leaving.filter(|leaving| leaving < size).map(|leaving| *size -= leaving).is_some()
        };
        let seeds = worst.into_iter().filter(can_leave).take(empty.len());
        let seeds: Vec<usize> = seeds.map(|at| self.pass.items[at]).collect();
        for (c, copy) in empty.into_iter().zip(self.copies(&seeds)?) {
            (self.pass.centers[c], self.own[c]) = (copy, None);
        }
        self.pass.bounds.clear();
        Ok(true)
    }

    /// Centres that equal the given measures.
    fn copies(&self, items: &[usize]) -> Result<Vec<Shape>> {
        let job = FetchShapes { view: self.pass.view.clone(), items: items.to_vec() };
        let parts = self.problem.measures.run(&job, self.problem.observer)?;
        let shapes: HashMap<usize, Shape> = parts.into_iter().flatten().collect();
        Ok(items.iter().map(|item| shapes[item].clone().split_to(self.problem.atoms)).collect())
    }

    /// The last assignment, and the centres that it used. Outside the subspace, an atom is the
    /// mean of the points that are matched with it.
    fn finish(&mut self) -> Result<(Vec<Center>, Outcome)> {
        let count = self.pass.centers.len();
        let gather =
            if self.pass.view.basis.is_some() { Gather::FullSpace } else { Gather::Nothing };
        let mut outcome = self.assign(Needed::RunnerUp, gather)?;
        let mut attempts = 0;
        while self.reseed(&outcome)? {
            attempts += 1;
            ensure!(
                attempts <= count.min(16),
                "the measures cannot fill {count} clusters once projected and reduced; ask for \
                 fewer, or raise dim or atoms"
            );
            outcome = self.assign(Needed::RunnerUp, gather)?;
        }
        let lift = |((center, lifted), own): ((&Shape, Option<Matrix>), &Option<OwnCenter>)| {
            let mut atoms = center.points();
            if let (Some(basis), Some(mut lifted)) = (&self.pass.view.basis, lifted) {
                lifted.replace_inside(basis, &atoms);
                atoms = lifted;
            }
            let basis = own.as_ref().and_then(|(_, basis)| basis.clone());
            Center { support: atoms, mass: center.centered.mass.clone(), basis }
        };
        let centers = self
            .pass
            .centers
            .iter()
            .zip(self.barycenters(&outcome))
            .zip(&self.own)
            .map(lift)
            .collect();
        Ok((centers, outcome))
    }
}

/// The larger of the share of items that a round moved, and the share of the cost that it saved.
fn change(Round { labels, cost }: &Round, now: &Outcome) -> f64 {
    let moved = labels.iter().zip(&now.labels).filter(|(a, b)| a != b).count();
    let saved = if now.mean_cost() < *cost { 1.0 - now.mean_cost() / cost } else { 0.0 };
    saved.max(moved as f64 / labels.len() as f64)
}
