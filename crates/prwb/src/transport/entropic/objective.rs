//! The semi-dual as a function of its unknowns: a state goes in, a value and a gradient come out.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use super::evaluation::{EntropicBias, Evaluation};
use super::geometry::{LineSearchOrigin, ProjectedGeometry};
use super::pass::{Pass, PassSums, TINY_MASS, Want};
use super::problem::{Problem, State};
use crate::error::ensure_option;
use crate::numeric::{dot, manifold};
use crate::transport::kernel::Precision;
use crate::{Matrix, Measure, Result, thresholds};

/// Residuals are relative to the cost, or to this share of the atoms' variance if that is more.
const COST_FLOOR: f64 = 1e-8;
/// f32 serves while a residual is this many times its rounding error.
const RESOLVABLE: f64 = 4.0;
/// Kernel entries are stored once a geometry has served this many passes.
const LASTING_PASSES: usize = 2;

/// The fields are private, so that no change to the geometry can leave workers on a stale kernel.
pub(crate) struct SemiDual<'a> {
    pub problem: &'a Problem<'a>,
    state: State<'a>,
    geometry: ProjectedGeometry,
    precision: Precision,
    /// The name of the present basis, atoms, η and precision, and the passes made under it.
    version: Option<(u64, usize)>,
}

impl<'a> SemiDual<'a> {
    pub fn new(problem: &'a Problem<'a>, mut state: State<'a>) -> Result<Self> {
        if state.potentials.rows() == 0 {
            state.potentials = Matrix::zeros(problem.measures.len(), state.support.len());
        }
        let geometry = ProjectedGeometry::new(problem, &state)?;
        Ok(Self { problem, state, geometry, precision: Precision::Single, version: None })
    }

    pub fn state(&self) -> &State<'a> {
        &self.state
    }

    pub fn into_state(self) -> State<'a> {
        self.state
    }

    pub fn potentials_mut(&mut self) -> &mut Matrix {
        &mut self.state.potentials
    }

    /// Z, the projected support.
    pub fn atoms(&self) -> &Matrix {
        &self.geometry.atoms
    }

    /// The point that Z is measured from.
    pub fn origin(&self) -> &[f64] {
        &self.geometry.origin
    }

    /// About the mean squared norms of the projected points and of the atoms, added.
    pub fn magnitude(&self) -> f64 {
        self.geometry.magnitude
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// About the error that rounding puts into a residual.
    pub fn noise(&self) -> f64 {
        self.precision.noise(self.geometry.magnitude / self.state.reg)
    }

    pub fn resolves(&self, residual: f64) -> bool {
        residual >= RESOLVABLE * self.noise()
    }

    /// Changes to f64 if f32 cannot resolve `residual`, and says whether it did.
    pub fn promote_precision(&mut self, residual: f64) -> bool {
        let blunt = self.precision == Precision::Single && !self.resolves(residual);
        if blunt {
            (self.precision, self.version) = (Precision::Double, None);
        }
        blunt
    }

    /// Goes back to an earlier state, in the present precision.
    pub fn restore(&mut self, state: State<'a>) -> Result<()> {
        *self = Self { precision: self.precision, ..Self::new(self.problem, state)? };
        Ok(())
    }

    /// Changes η, and keeps η·v, which varies little with it.
    pub fn set_reg(&mut self, reg: f64) {
        let ratio = self.state.reg / reg;
        let State { potentials, mass, .. } = &mut self.state;
        let common =
            if mass.is_none() { potentials.weighted_sum(self.problem.weights) } else { Vec::new() };
        potentials.scale(ratio);
        potentials.shift_rows(1.0 - ratio, &common);
        (self.state.reg, self.version) = (reg, None);
    }

    /// Lets go of the given masses, which are learnt from here on.
    pub fn release_mass(&mut self) {
        let common = self.state.potentials.weighted_sum(self.problem.weights);
        self.state.potentials.shift_rows(-1.0, &common);
        self.state.mass = None;
    }

    /// Where a step of the basis would start, if there is a basis.
    pub fn line_search_origin(&self) -> Option<LineSearchOrigin> {
        Some(self.geometry.line_search_origin(self.state.basis.clone()?, self.problem.free_support))
    }

    pub fn step_basis(&mut self, from: &LineSearchOrigin, step: Matrix) -> Result<()> {
        self.version = None;
        self.geometry.step_basis(self.problem, &mut self.state, from, step)
    }

    /// Adds `moves` to the free atoms.
    pub fn move_atoms(&mut self, moves: &Matrix) -> Result<()> {
        self.version = None;
        self.geometry.atoms.add_scaled(1.0, moves);
        self.state.support = Measure::owned(self.geometry.free_support(self.state.basis.as_ref()))?;
        Ok(())
    }

    /// Outside the subspace, puts each free atom at the mean of its points.
    pub fn lift(&mut self) -> Result<()> {
        let Some(basis) = self.state.basis.clone().filter(|u| u.cols() < u.rows()) else {
            return Ok(());
        };
        let (sums, weights) = (self.pass(Want::Lift, false, None, false)?, self.problem.weights);
        let mass = Matrix::new(weights.len(), self.atoms().rows(), sums.column_mass)?
            .weighted_sum(weights);
        let mut points = sums.total.unwrap_or_default();
        points.scale_rows(|j| (mass[j] + TINY_MASS).recip());
        points.replace_inside(&basis, self.atoms());
        points.shift_rows(1.0, self.origin());
        self.state.support = Measure::owned(points)?;
        Ok(())
    }

    /// Measures how a lifted support differs from the linear regression, so that its atoms follow
    /// their own points as the basis turns.
    pub fn keep_lift(&mut self) {
        let mut residual = self.state.support.points();
        residual.add_scaled(-1.0, &self.geometry.free_support(self.state.basis.as_ref()));
        (self.geometry.lift_residual, self.version) = (Some(residual), None);
    }

    /// Has the next evaluation with a free basis lift the support again.
    pub fn forget_lift(&mut self) {
        self.geometry.lift_residual = None;
    }

    /// The bias at the present basis, if it is to be taken out.
    pub fn entropic_bias(&self) -> Option<EntropicBias> {
        let (basis, scatter) = self.state.basis.as_ref().zip(self.geometry.scatter.as_ref())?;
        self.problem.debias.then(|| EntropicBias::new(basis, scatter, self.state.reg))
    }

    /// One pass, and all that follows from it. `rescale` is as in [`Pass`].
    pub fn evaluate(
        &mut self,
        want: Want,
        basis_is_free: bool,
        rescale: Option<&[f64]>,
    ) -> Result<Evaluation> {
        if basis_is_free && self.problem.free_support && self.geometry.lift_residual.is_none() {
            self.lift()?;
            self.keep_lift();
        }
        let sums = self.pass(want, basis_is_free, rescale, false)?;
        let (weights, state, atoms) = (self.problem.weights, &self.state, self.atoms());
        let column_mass = Matrix::new(weights.len(), atoms.rows(), sums.column_mass)?;
        let mut at = Evaluation {
            want,
            basis_is_free,
            barycentric_residuals: sums.barycentric_residuals,
            on_grid: sums.on_grid,
            ..Evaluation::of_marginals(column_mass, self.problem, state, atoms)
        };
        // An atom that is left out has no points to keep as it moves.
        for residuals in at.barycentric_residuals.chunks_mut(atoms.rows()) {
            residuals.iter_mut().zip(&at.kept_shares).for_each(|(x, &share)| *x *= share as f32);
        }
        let kept_means =
            Matrix::new(sums.kept_means.len() / atoms.cols(), atoms.cols(), sums.kept_means)?;

        let mut offsets = match &state.basis {
            Some(basis) => Cow::Owned(self.geometry.offsets.times(basis)),
            None => Cow::Borrowed(&self.geometry.offsets),
        };
        let between: f64 = offsets.iter_rows().zip(weights).map(|(x, w)| w * dot(x, x)).sum();
        let rows = dot(&sums.values, weights) + at.value;
        let columns = dot(&at.mass, &state.potentials.weighted_sum(weights));
        at.objective = state.reg * (rows + columns) + between;
        // Constant terms are left out, since they would only cost precision.
        at.value = rows + if state.mass.is_some() { columns } else { 0.0 };

        if want >= Want::Costs {
            let center = atoms.weighted_sum(&at.mass);
            let mut within = sums.costs;
            for ((cost, mean), x) in
                within.iter_mut().zip(kept_means.iter_rows()).zip(offsets.iter_rows())
            {
                *cost += 2.0 * dot(x, mean);
            }
            let cost =
                |(within, x): (&f64, &[f64])| (within + dot(x, x) - 2.0 * dot(x, &center)).max(0.0);
            at.costs = within.iter().zip(offsets.iter_rows()).map(cost).collect();
            at.cost = dot(&at.costs, weights);
            let variance = at.inertia.max(state.reg);
            at.scale = at.cost.max(COST_FLOOR * variance).max(f64::MIN_POSITIVE);
        }
        if let (Some(mut product), Some(forces), Some(basis)) =
            (sums.total, sums.forces, &state.basis)
        {
            if kept_means.rows() > 0 {
                offsets.to_mut().add_scaled(1.0, &kept_means);
            }
            offsets.to_mut().scale_rows(|l| weights[l]);
            product.add_scaled(1.0, &self.geometry.offsets.t_times(&offsets));
            product.add_scaled(1.0, &state.support.pull_back(self.origin(), &forces));
            self.differentiate(&mut at, basis, product, between);
        }
        self.geometry.magnitude = self.geometry.magnitude.max(2.0 * at.inertia);
        ensure_option!(
            (at.value + at.marginal_error + at.gradient_norm + at.cost).is_finite(),
            "reg",
            "= {:e} is too far from the scale of the data to compute with",
            self.state.reg
        );
        Ok(at)
    }

    /// The share of each point that is left out, for each measure and then for a trimmed support.
    /// The potentials become those of the plain problem for the rest, with each side about its own
    /// mean, so nothing may be evaluated after this.
    pub fn settle_trim(&mut self, at: &Evaluation) -> Result<Vec<Vec<f64>>> {
        let mut sums = self.pass(Want::Moments, false, None, true)?;
        let (count, atoms) = (self.problem.weights.len(), &self.geometry.atoms);
        sums.kept_means.resize(count * atoms.cols(), 0.0);
        let mut gaps = Matrix::new(count, atoms.cols(), sums.kept_means)?;
        if self.problem.trim[1] > 0.0 {
            let kept: Vec<f64> = at.mass.iter().zip(&at.kept_shares).map(|(q, x)| q * x).collect();
            gaps.shift_rows(-kept.iter().sum::<f64>().recip(), &atoms.weighted_sum(&kept));
            sums.left_out.resize(1, Vec::new());
            sums.left_out.push(at.kept_shares.iter().map(|share| 1.0 - share).collect());
        }
        self.state.potentials.add_scaled(2.0 / self.state.reg, &gaps.times_t(atoms));
        Ok(sums.left_out)
    }

    /// Fills in what follows from VU, which is `product`. `between` is the cost between the means.
    fn differentiate(
        &self,
        at: &mut Evaluation,
        basis: &Matrix,
        mut product: Matrix,
        mut between: f64,
    ) {
        at.displacement = basis.t_times(&product);
        if let Some(bias) = self.entropic_bias() {
            product.add_scaled(-1.0, &bias.product);
            between -= bias.objective;
            at.entropic_bias = bias.cost;
        }
        product.scale(2.0);
        at.basis_gradient = manifold::tangent_beside(basis, self.problem.excluded, product);
        if at.basis_is_free {
            at.value += between / self.state.reg;
            at.gradient_norm = at.basis_gradient.norm() / at.scale;
            at.gradient
                .extend(at.basis_gradient.data().iter().map(|g| (g / self.state.reg) as f32));
        }
    }

    fn pass(
        &mut self,
        want: Want,
        basis_is_free: bool,
        rescale: Option<&[f64]>,
        reports_left_out: bool,
    ) -> Result<PassSums> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let name = || u64::from(std::process::id()) << 40 | NEXT.fetch_add(1, Ordering::Relaxed);
        let (geometry, passes) = self.version.get_or_insert_with(|| (name(), 0));
        *passes += 1;
        let Problem { measures, weights, options, observer, .. } = *self.problem;
        let moments_are_dear = self.geometry.atoms.cols() >= thresholds::DEAR_MOMENTS_DIM;
        let pass = Pass {
            geometry: *geometry,
            lasting: *passes > LASTING_PASSES || (moments_are_dear && !basis_is_free),
            histograms: self.geometry.histograms && want == Want::Marginals,
            basis: self.state.basis.as_ref().map(Cow::Borrowed),
            atoms: Cow::Borrowed(&self.geometry.atoms),
            reg: self.state.reg,
            precision: self.precision,
            accuracy: options.tol.min(1e-3) / 100.0,
            method: options.kernel,
            want,
            trim: self.problem.trim[0],
            reports_left_out,
            origin: Cow::Borrowed(&self.geometry.origin),
            first: 0,
            weights: Cow::Borrowed(weights),
            origins: Cow::Borrowed(&self.geometry.origins),
            potentials: Cow::Borrowed(&self.state.potentials),
            rescale: rescale.map(Cow::Borrowed),
        };
        Ok(PassSums::join(measures.run(&pass, observer)?))
    }
}
