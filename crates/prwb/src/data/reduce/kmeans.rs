//! k-means, for the points of a cloud and for the vectors that stand for clouds.

use super::groups::Reduction;
use crate::numeric::{Rng, weighted_index, with_simd};
use crate::{Cloud, Matrix, Observer, Result};

/// At most `count` atoms: k-means++ seeds, then up to `rounds` of Lloyd's steps.
///
/// There are fewer if the cloud has fewer distinct points. Each atom is the mean of the points
/// that it owns, and has their mass.
pub fn kmeans(
    points: &Matrix,
    mass: &[f64],
    count: usize,
    rounds: usize,
    rng: &mut Rng,
    observer: &dyn Observer,
) -> Result<Reduction> {
    let mut nearest = Nearest::new(points);
    let (mut chances, mut seeds) = (mass.to_vec(), 0);
    while seeds < count
        && let Some(seed) = weighted_index(&chances, rng)
    {
        observer.check()?;
        nearest.offer(seeds, points.row(seed));
        chances.iter_mut().zip(mass).zip(&nearest.cost).for_each(|((c, p), cost)| *c = p * cost);
        seeds += 1;
    }
    let first = Reduction::new(points, mass, &nearest.owner, seeds);
    nearest.settle(points, mass, first, rounds, observer)
}

/// Up to `rounds` of Lloyd's steps, from the points that are nearest each of `seeds`.
pub fn lloyd(
    points: &Matrix,
    mass: &[f64],
    seeds: Cloud,
    rounds: usize,
    observer: &dyn Observer,
) -> Result<Reduction> {
    let first = Reduction { atoms: seeds, owner: Vec::new() };
    Nearest::new(points).settle(points, mass, first, rounds + 1, observer)
}

/// Each point's nearest atom so far.
struct Nearest {
    /// A row per axis, so that the loops over points vectorise in any dimension.
    axes: Matrix,
    cost: Vec<f64>,
    owner: Vec<usize>,
}

impl Nearest {
    fn new(points: &Matrix) -> Self {
        let count = points.rows();
        Self { axes: points.transpose(), cost: vec![f64::INFINITY; count], owner: vec![0; count] }
    }

    fn settle(
        &mut self,
        points: &Matrix,
        mass: &[f64],
        mut found: Reduction,
        rounds: usize,
        observer: &dyn Observer,
    ) -> Result<Reduction> {
        for _ in 0..rounds {
            self.cost.fill(f64::INFINITY);
            for (index, atom) in found.atoms.points.iter_rows().enumerate() {
                observer.check()?;
                self.offer(index, atom);
            }
            if self.owner == found.owner {
                break;
            }
            found = Reduction::new(points, mass, &self.owner, found.atoms.len());
        }
        Ok(found)
    }

    fn offer(&mut self, index: usize, atom: &[f64]) {
        const BLOCK: usize = 256;
        with_simd(
            #[inline(always)]
            || {
                let blocks = self.cost.chunks_mut(BLOCK).zip(self.owner.chunks_mut(BLOCK));
                for (block, (best, owner)) in blocks.enumerate() {
                    let mut costs = [0.0; BLOCK];
                    for (axis, at) in self.axes.iter_rows().zip(atom) {
                        let axis = &axis[block * BLOCK..];
                        costs
                            .iter_mut()
                            .zip(axis)
                            .for_each(|(cost, x)| *cost += (x - at) * (x - at));
                    }
                    for ((best, owner), &cost) in best.iter_mut().zip(owner).zip(&costs) {
                        (*owner, *best) =
                            if cost < *best { (index, cost) } else { (*owner, *best) };
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Silent;
    use crate::numeric::rng;

    #[test]
    fn distinct_points_become_the_atoms() {
        let points = Matrix::from_fn(12, 2, |i, axis| (i % 3 + axis) as f64);
        let Reduction { atoms, owner } =
            kmeans(&points, &[0.25; 12], 5, 3, &mut rng(0, 0), &Silent).unwrap();
        assert_eq!(atoms.mass, [1.0; 3]);
        assert_eq!(atoms.points.select_rows(&owner), points);
    }
}
