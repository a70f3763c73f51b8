//! The coordinates that passes work in, and how the atoms follow the basis.

use super::problem::{Problem, State};
use crate::data::equal;
use crate::numeric::{dot, manifold, quantile};
use crate::{Matrix, Measure, Method, Result};

/// This share of η is added to the clouds' covariance, so that it can be inverted.
const RIDGE: f64 = 1e-3;

pub(super) struct ProjectedGeometry {
    /// Where the support is measured from.
    pub origin: Vec<f64>,
    /// Where each measure's points are measured from.
    pub origins: Matrix,
    /// `origins` less `origin`.
    pub offsets: Matrix,
    /// Z, the projected support.
    pub atoms: Matrix,
    /// ΣU, where the entropic bias or a free support needs it.
    pub scatter: Option<Matrix>,
    /// What a free support has outside the subspace, beyond the linear regression.
    pub lift_residual: Option<Matrix>,
    /// About the mean squared norms of the projected points and of the atoms, added.
    pub magnitude: f64,
    /// Whether every measure has the points of the support.
    pub histograms: bool,
}

/// What a step of the basis starts from.
pub(crate) struct LineSearchOrigin {
    pub basis: Matrix,
    /// For a free support, Z A^−½ and ΣU A^−½, where A = UᵀΣU.
    whitened: Option<(Matrix, Matrix)>,
    lift_residual: Option<Matrix>,
}

impl ProjectedGeometry {
    pub fn new(problem: &Problem<'_>, state: &State<'_>) -> Result<Self> {
        let spread = problem.spread;
        let origin = match &state.mass {
            Some(mass) if !problem.free_support && problem.trim[1] == 0.0 => {
                state.support.mean_with(mass)
            }
            _ => spread.center.clone(),
        };
        let origins = if problem.centered {
            spread.means.clone()
        } else {
            Matrix::from_fn(spread.means.rows(), origin.len(), |_, axis| origin[axis])
        };
        let mut offsets = origins.clone();
        offsets.shift_rows(-1.0, &origin);
        let atoms = state.support.project(&origin, state.basis.as_ref());
        let scatter = scatter(problem, state)?;
        let within: f64 = match (&state.basis, &scatter) {
            (Some(basis), Some(scatter)) if problem.excluded.is_some() => {
                basis.t_times(scatter).trace()
            }
            // The columns' variances stand in for the projected one.
            (Some(basis), _) => dot(&basis.squared_norms(), &spread.within),
            (None, _) => spread.within.iter().sum(),
        };
        let on_support = |measure: &Measure<'_>| measure.has_points_of(&state.support);
        Ok(Self {
            histograms: !problem.free_support
                && problem.trim == [0.0; 2]
                && problem.options.kernel == Method::Auto
                && problem.measures.local().is_some_and(|all| all.iter().all(on_support)),
            magnitude: within + mean_square(&atoms, problem.trim[1]),
            scatter,
            lift_residual: None,
            origin,
            origins,
            offsets,
            atoms,
        })
    }

    pub fn line_search_origin(&self, basis: Matrix, free_support: bool) -> LineSearchOrigin {
        let whitened = self.scatter.as_ref().filter(|_| free_support).map(|scatter| {
            let whiten = covariance_power(&basis, scatter, -0.5);
            (self.atoms.times(&whiten), scatter.times(&whiten))
        });
        LineSearchOrigin { basis, whitened, lift_residual: self.lift_residual.clone() }
    }

    /// Moves the basis by `step`. Free atoms are stretched and rotated as the clouds are. If they
    /// stood still, the basis would gain cost just by changing the clouds' variance.
    pub fn step_basis(
        &mut self,
        problem: &Problem<'_>,
        state: &mut State<'_>,
        from: &LineSearchOrigin,
        step: Matrix,
    ) -> Result<()> {
        let basis = manifold::retract(
            &from.basis,
            1.0,
            &manifold::tangent_beside(&from.basis, problem.excluded, step),
        );
        state.basis = Some(basis.clone());
        self.scatter = scatter(problem, state)?;
        let (Some((atoms, earlier)), Some(scatter)) = (&from.whitened, &self.scatter) else {
            self.atoms = state.support.project(&self.origin, Some(&basis));
            return Ok(());
        };
        // The polar factor of the correlation between the old projection and the new one.
        let correlation = earlier.t_times(&basis).times(&covariance_power(&basis, scatter, -0.5));
        let rotation = correlation.times(&covariance_power(&correlation, &correlation, -0.5));
        self.atoms = atoms.times(&rotation.times(&covariance_power(&basis, scatter, 0.5)));
        self.lift_residual = from.lift_residual.clone().map(|mut residual| {
            let inside = residual.times(&basis);
            self.atoms.add_scaled(1.0, &inside);
            residual.add_scaled(-1.0, &inside.times_t(&basis));
            residual
        });
        state.support = Measure::owned(self.free_support(Some(&basis)))?;
        Ok(())
    }

    /// A free support, from Z. Outside the subspace it is the linear regression of the points on
    /// their projection, which is the first order of [`Self::step_basis`], plus the lift's residual.
    pub fn free_support(&self, basis: Option<&Matrix>) -> Matrix {
        let mut points = match basis.zip(self.scatter.as_ref()) {
            Some((basis, scatter)) => {
                self.atoms.times_t(&scatter.times(&covariance_power(basis, scatter, -1.0)))
            }
            None => self.atoms.clone().out_of(basis),
        };
        self.lift_residual.iter().for_each(|residual| points.add_scaled(1.0, residual));
        points.shift_rows(1.0, &self.origin);
        points
    }
}

/// The mean squared norm of the atoms, in which the farthest that may be left out count no more
/// than the next.
fn mean_square(atoms: &Matrix, trim: f64) -> f64 {
    if trim == 0.0 {
        return atoms.norm().powi(2) / atoms.rows() as f64;
    }
    let (squares, equal) = (atoms.squared_norms(), equal(atoms.rows()));
    let most = quantile(&squares, &equal, (1.0 - trim) * (1.0 - 1e-9));
    squares.iter().map(|square| square.min(most)).sum::<f64>() / atoms.rows() as f64
}

fn scatter(problem: &Problem<'_>, state: &State<'_>) -> Result<Option<Matrix>> {
    let needed = problem.debias || (problem.free_support && !problem.fix_basis);
    let Some(basis) = state.basis.as_ref().filter(|_| needed) else { return Ok(None) };
    let mut scatter = problem.within.times(basis, problem.observer)?;
    // Along a direction in which no cloud varies, rounding could leave a variance under zero.
    let squares = Matrix::from_fn(basis.rows(), basis.cols(), |j, k| basis[(j, k)].powi(2));
    let sizes = squares.weighted_sum(&problem.spread.within);
    let ridge = |j: usize, k: usize| (RIDGE * state.reg + 1e-13 * sizes[k]) * basis[(j, k)];
    scatter.add_scaled(1.0, &Matrix::from_fn(basis.rows(), basis.cols(), ridge));
    Ok(Some(scatter))
}

/// A^`power`, for A = UᵀΣU.
fn covariance_power(basis: &Matrix, scatter: &Matrix, power: f64) -> Matrix {
    let covariance = basis.t_times(scatter);
    let floor = 1e-15 * covariance.trace();
    covariance.map_eigenvalues(|variance| variance.max(floor).powf(power))
}
