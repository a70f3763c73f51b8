//! Plain Sinkhorn iterations, for the two problems that are too easy to repay the full solver.

use crate::numeric::dot;
use crate::transport::kernel::{Cache, Kernel, Precision, Request};
use crate::transport::plan::Plan;
use crate::{Cloud, Observer, Options, Result};

const TOL: f64 = 1e-3;
const MAX_SWEEPS: usize = 1000;
/// Transport from a cloud to itself converges in a handful of sweeps, whatever η is.
const MAX_SELF_SWEEPS: usize = 100;

/// ⟨π, C⟩ between two small centred clouds.
pub(crate) fn sinkhorn_cost(
    x: &Cloud,
    y: &Cloud,
    reg: f64,
    observer: &dyn Observer,
) -> Result<f64> {
    let (kernel, mut cache) = (Kernel::new(&y.points, reg, Precision::Double), Cache::default());
    let mut potential: Vec<f64> = y.mass.iter().map(|q| q.ln()).collect();
    let mut sweep = |potential: &[f64], row_moment| {
        let request = Request { row_moment, ..Request::marginals(&x.points, &x.mass, potential) };
        kernel.sweep_cached(&request, Some(&mut cache), observer)
    };
    for _ in 0..MAX_SWEEPS {
        let reached = sweep(&potential, false)?.column_mass;
        if reached.iter().zip(&y.mass).map(|(r, q)| (r - q).abs()).sum::<f64>() < TOL {
            break;
        }
        for ((v, reached), q) in potential.iter_mut().zip(reached).zip(&y.mass) {
            *v += (q / reached.max(1e-15 * q)).ln();
        }
    }
    let sums = sweep(&potential, true)?;
    let far = dot(&y.points.squared_norms(), &sums.column_mass);
    Ok(x.inertia() + far - 2.0 * dot(x.points.data(), sums.row_moment.data()))
}

/// The objective of the entropic plan from a centred cloud to itself, and that plan.
pub(crate) fn self_transport(
    cloud: &Cloud,
    reg: f64,
    options: &Options,
    observer: &dyn Observer,
) -> Result<(f64, Plan)> {
    let kernel = Kernel::new(&cloud.points, reg, Precision::Double)
        .with_accuracy(options.tol / 100.0)
        .with_method(options.kernel);
    let mut potential: Vec<f64> = cloud.mass.iter().map(|p| p.max(1e-300).ln()).collect();
    let mut value = f64::MIN;
    for _ in 0..MAX_SELF_SWEEPS {
        // Both sides have one potential, so it moves halfway to its answer.
        let answer = kernel.c_transform(cloud, &potential, observer)?;
        potential.iter_mut().zip(answer).for_each(|(v, answer)| *v = 0.5 * (*v + answer));
        let last = std::mem::replace(&mut value, 2.0 * dot(&cloud.mass, &potential));
        if (value - last).abs() < options.tol / 10.0 {
            break;
        }
    }
    Ok((reg * value, Plan::Entropic { potential, reg }))
}
