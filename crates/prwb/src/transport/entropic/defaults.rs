//! The `reg` and the atoms that the data suggest.

use crate::data::reduce::kmeans;
use crate::data::{Group, subsample, within_covariance};
use crate::numeric::random::normal;
use crate::numeric::{Rng, dot, median, random, rng, squared_distance};
use crate::{Cloud, Matrix, Observer, Result, thresholds};

/// η over the Frobenius norm of the projected covariance. The blur shrinks a barycenter's variance
/// by about η/2, so this costs under 2% in the plane.
const RELATIVE_REG: f64 = 0.025;
/// The gaps between draws are measured at this many of them, to the neighbour of this rank.
const GAPS: (usize, usize) = (24, 6);
/// They may be this many times shorter than those of a round Gaussian before η follows them. Gaps
/// that are far shorter still get no such slack.
const GAP_SLACK: f64 = 5.0;
/// η over the squared distance from a free atom to the next. Twice this has made atoms merge.
const REG_PER_GAP: f64 = 0.03;
/// η follows short gaps only down to this share of the cost along one direction.
const REG_PER_COST: f64 = 0.2;
const MOST_RAISED: f64 = 8.0;

/// The default η for clouds projected on `basis`. It is zero if each cloud is a single point.
/// `line_cost` is about what transport costs along a typical direction of the basis.
pub fn reg(
    groups: &[Group<'_>],
    basis: Option<&Matrix>,
    line_cost: f64,
    observer: &dyn Observer,
) -> Result<f64> {
    let mut total = 0.0;
    for &Group { measures, weights, spread } in groups {
        let positions = random::positions(256, &mut rng(0, 0));
        let draws =
            subsample::pooled(measures, weights, &spread.means, basis, &positions, observer)?;
        let (norm, trace) = if draws.cols() <= thresholds::EXACT_NORM_DIM {
            let covariance = within_covariance(measures, weights, basis, observer)?;
            (covariance.norm(), covariance.trace())
        } else {
            let gram = draws.times_t(&draws);
            (gram.norm() / gram.rows() as f64, gram.trace() / gram.rows() as f64)
        };
        // Spread that lies between far points or populations must not blur what is within them.
        let round =
            normal(draws.rows(), draws.cols().min(thresholds::EXACT_NORM_DIM), &mut rng(0, 1));
        let expected = typical_gap(&round) * trace / round.cols() as f64;
        let ratio =
            Some(typical_gap(&draws) / expected).filter(|ratio| *ratio > 0.0).unwrap_or(1.0);
        let slack = (2.0 * GAP_SLACK * GAP_SLACK * ratio).clamp(0.7, GAP_SLACK);
        // Where mass must cross between tight lumps, as with counts, a finer η would only be slow.
        let least = norm.min(REG_PER_COST / RELATIVE_REG * line_cost).min(bulk_norm(&draws));
        total += (norm * (slack * ratio).min(1.0)).max(least);
    }
    Ok(RELATIVE_REG * total / groups.len() as f64)
}

/// About the norm of the covariance, whatever the farthest tenth of the points do.
fn bulk_norm(points: &Matrix) -> f64 {
    let middle = Vec::from_iter((0..points.cols()).map(|axis| median(points.column(axis))));
    let mut costs = Vec::from_iter(points.iter_rows().map(|x| squared_distance(x, &middle)));
    let rank = 9 * costs.len() / 10;
    *costs.select_nth_unstable_by(rank, f64::total_cmp).1 / (2.0 * (points.cols() as f64).sqrt())
}

/// The median squared distance from a point to a near one that is elsewhere, or zero if none is.
fn typical_gap(points: &Matrix) -> f64 {
    let gap = |probe: &[f64]| {
        let mut costs = Vec::from_iter(points.iter_rows().map(|x| squared_distance(x, probe)));
        // Differences that are only the rounding of a projection are no gaps.
        costs.retain(|&cost| cost > 1e-24 * dot(probe, probe));
        let rank = GAPS.1.min(costs.len().checked_sub(1)?);
        Some(*costs.select_nth_unstable_by(rank, f64::total_cmp).1)
    };
    // An odd step follows no even period in the points.
    let probes = points.iter_rows().step_by((points.rows() / GAPS.0) | 1);
    Some(Vec::from_iter(probes.filter_map(gap))).filter(|all| !all.is_empty()).map_or(0.0, median)
}

/// Raises `reg` as far as free atoms can take without blurring into each other. In many dimensions
/// they lie so far apart that this saves most of the iterations.
pub fn raised(reg: f64, atoms: &Matrix) -> f64 {
    if atoms.cols() < thresholds::RAISED_REG_DIM {
        return reg;
    }
    let probes =
        atoms.select_rows(&Vec::from_iter((0..atoms.rows()).step_by(atoms.rows().div_ceil(32))));
    let squares: Vec<f64> = atoms.squared_norms();
    let nearest = |(products, probe): (&[f64], &[f64])| {
        let own = dot(probe, probe);
        let mut costs: Vec<f64> =
            squares.iter().zip(products).map(|(z, p)| z + own - 2.0 * p).collect();
        let second = 1.min(costs.len() - 1);
        *costs.select_nth_unstable_by(second, f64::total_cmp).1
    };
    let gaps: Vec<f64> =
        probes.times_t(atoms).iter_rows().zip(probes.iter_rows()).map(nearest).collect();

    (REG_PER_GAP * median(gaps)).clamp(reg, MOST_RAISED * reg)
}

/// The default number of free atoms: the size of the cloud that a typical point is in, up to a
/// limit that grows with the dimension.
pub fn atom_count(sizes: &[usize], dim: usize) -> usize {
    let (points, squares) = sizes
        .iter()
        .fold((0.0, 0.0), |(n, n2), &size| (n + size as f64, n2 + (size as f64).powi(2)));
    let limit = match dim {
        ..=2 => 192,
        3..=4 => 384,
        _ => 768,
    };
    ((squares / points).round() as usize).min(limit)
}

/// `count` atoms that cover the pool of the centred, projected clouds, and their masses.
pub fn first_atoms(
    group: Group<'_>,
    basis: Option<&Matrix>,
    count: usize,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Cloud> {
    let dim = basis.map_or(group.measures.dim(), Matrix::cols);
    // In many dimensions, or with many atoms, k-means would cost more than the sweeps it saves.
    let work = count * count * (dim + 2);
    let (per_atom, rounds) = match work {
        ..400_000 => (8, 2),
        400_000..8_000_000 => (2, 0),
        _ => (1, 0),
    };
    let positions = random::positions(per_atom * count, rng);
    let draws = subsample::pooled(
        group.measures,
        group.weights,
        &group.spread.means,
        basis,
        &positions,
        observer,
    )?;
    let mut atoms = Cloud::uniform(draws);
    if per_atom > 1 {
        let found = kmeans(&atoms.points, &atoms.mass, count, rounds, rng, observer)?.atoms;
        // Data with fewer distinct points than atoms has some of them twice.
        let copies = |j: usize| (count - j).div_ceil(found.len()) as f64;
        let repeated: Vec<usize> = (0..count).map(|j| j % found.len()).collect();
        atoms.points = found.points.select_rows(&repeated);
        atoms.mass = repeated.iter().map(|&j| found.mass[j] / copies(j)).collect();
    }
    atoms.points = atoms.points.out_of(basis);
    atoms.points.shift_rows(1.0, &group.spread.center);
    Ok(atoms)
}
