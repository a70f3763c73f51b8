//! Independent components: the directions in which a cloud is least like a Gaussian. Clouds that
//! agree in their means and covariances can differ in no others.
//!
//! This is FastICA (Hyvärinen, 1999), from many starts at once.

use rayon::prelude::*;

use crate::data::some_of;
use crate::numeric::linalg::single_product;
use crate::numeric::random::normal;
use crate::numeric::{dot, normalize, principal, rng, with_simd};
use crate::{Cloud, Matrix, Observer, Result};

const ROUNDS: usize = 25;
/// Starts run in batches of this many. In the first, some look for skew and not for modes or tails.
const BATCH: usize = 32;
const SKEW_STARTS: usize = 8;
/// With n points in r dimensions, about r·(r²/n)² starts find a component. It is hopeless once
/// r²/n passes this, so no more dimensions are searched.
const HOPELESS: f64 = 3.2;
/// Those dimensions must hold this share of the variance.
const KEPT_VARIANCE: f64 = 0.8;
/// A cloud needs this many points per dimension. Past the second number, more are of no use.
pub(super) const POINTS_PER_DIM: (usize, usize) = (4, 100);
/// E G(s) for a Gaussian s, where G(s) = 1/(1 + s²/4)².
const GAUSSIAN_CONTRAST: f32 = 0.735_9;
/// Components whose cosine is above this are one.
const SAME: f64 = 0.9;

/// Unit vectors, the least Gaussian first. A direction matters only if its variance could pay for
/// a cost of `rival`, which is in the units of a variance.
pub(super) fn independent_components(
    cloud: &Cloud,
    rival: f64,
    seed: u64,
    observer: &dyn Observer,
) -> Result<Vec<Vec<f64>>> {
    let (d, rng) = (cloud.dim(), &mut rng(seed, 0));
    let size = cloud.len().min(POINTS_PER_DIM.1 * d.max(10));
    let mut cloud = cloud.select(&some_of((0..cloud.len()).collect(), size, rng));
    cloud.center();
    let rows = cloud.scatter_rows();
    let most = d.min((HOPELESS * size as f64).sqrt() as usize).min(size / POINTS_PER_DIM.0);
    if most < 2 {
        return Ok(Vec::new());
    }
    let (variances, axes) = principal(&rows, most);
    let rank = variances.iter().filter(|&&v| v > (0.05 * rival).max(1e-10 * variances[0])).count();
    let is_flat =
        rank == most && variances.iter().sum::<f64>() < KEPT_VARIANCE * rows.norm().powi(2);
    if rank < 2 || variances[0] < rival || is_flat {
        return Ok(Vec::new());
    }
    let whitening = Matrix::from_fn(d, rank, |i, j| axes[(i, j)] / variances[j].sqrt());
    let single = |values: &[f64]| Vec::from_iter(values.iter().map(|&x| x as f32));
    let (white, mass) = (single(cloud.points.times(&whitening).data()), single(&cloud.mass));
    // Only where any direction could hold a better one is a hidden component worth many starts.
    let sparsity =
        if variances[rank / 2] > 2.0 * rival { (rank * rank) as f64 / size as f64 } else { 0.0 };
    let batches = ((rank as f64 * sparsity.powi(2).max(1.0)) as usize).div_ceil(BATCH);
    let starts = Vec::from_iter((0..batches).map(|_| single(normal(rank, BATCH, rng).data())));
    let run = |(index, start)| {
        observer
            .check()
            .map(|()| fixed_points(&white, &mass, start, if index == 0 { SKEW_STARTS } else { 0 }))
    };
    let mut found =
        starts.into_par_iter().enumerate().map(run).collect::<Result<Vec<_>>>()?.concat();
    found.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut distinct = Vec::<Vec<f64>>::new();
    for (_, component) in found {
        if distinct.len() < rank && distinct.iter().all(|known| dot(known, &component).abs() < SAME)
        {
            distinct.push(component);
        }
    }
    let mut directions = Matrix::from_rows(rank, distinct).times_t(&whitening);
    Ok(directions
        .iter_rows_mut()
        .filter_map(|row| (normalize(row) > 0.0).then(|| row.to_vec()))
        .collect())
}

/// Iterates w ← E[z g(w·z)] − E[g′] w on the columns of `vectors`. Returns each with its contrast.
fn fixed_points(
    white: &[f32],
    mass: &[f32],
    mut vectors: Vec<f32>,
    skewed: usize,
) -> Vec<(f32, Vec<f64>)> {
    let (shape, mut contrasts) = ((mass.len(), vectors.len() / BATCH), [0.0; BATCH]);
    let (mut places, mut next) = (vec![0.0; mass.len() * BATCH], vectors.clone());
    let is_skew: [bool; BATCH] = std::array::from_fn(|k| k < skewed);
    for round in 0..=ROUNDS {
        let mut lengths = [f32::MIN_POSITIVE; BATCH];
        vectors
            .chunks(BATCH)
            .for_each(|row| lengths.iter_mut().zip(row).for_each(|(sum, x)| *sum += x * x));
        let lengths = lengths.map(|square| square.sqrt().recip());
        vectors
            .chunks_mut(BATCH)
            .for_each(|row| row.iter_mut().zip(lengths).for_each(|(x, by)| *x *= by));
        if round == ROUNDS {
            break;
        }
        single_product(&mut places, white, shape, false, &vectors);
        let slopes;
        (slopes, contrasts) = with_simd(
            #[inline(always)]
            || {
                let (mut slopes, mut contrasts) = ([0.0; BATCH], [0.0; BATCH]);
                for (row, &p) in places.as_chunks_mut::<BATCH>().0.iter_mut().zip(mass) {
                    for k in 0..BATCH {
                        let s = row[k];
                        let e = 1.0 / (1.0 + 0.25 * s * s);
                        let cube = e * e * e;
                        let [g, slope, contrast] = match is_skew[k] {
                            true => [s * s, 0.0, 0.05 * s * s * s],
                            false => [s * cube, cube * (6.0 * e - 5.0), e * e - GAUSSIAN_CONTRAST],
                        };
                        row[k] = p * g;
                        slopes[k] += p * slope;
                        contrasts[k] += p * contrast;
                    }
                }
                (slopes, contrasts)
            },
        );
        single_product(&mut next, white, shape, true, &places);
        for (row, next) in vectors.chunks_mut(BATCH).zip(next.chunks(BATCH)) {
            (0..BATCH).for_each(|k| row[k] = next[k] - slopes[k] * row[k]);
        }
    }
    let column = |k: usize| vectors[k..].iter().step_by(BATCH).map(|&x| x.into()).collect();
    (0..BATCH).map(|k| (contrasts[k].abs(), column(k))).collect()
}
