//! Decides how each cell of targets gets its sums, before any is computed.

use std::array::from_fn;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::bounds::Bounds;
use super::cells::{Cell, Cells, Extent};
use super::costs::Budget;
use super::lattice::{Lattice, MIDDLE, SIDE, inner};
use crate::numeric::simd::Real;
use crate::numeric::with_simd;

pub enum Route<B> {
    /// Pair by pair, from these cells of sources.
    Direct(Vec<u32>),
    /// From these blocks.
    Blocks(Vec<B>),
}

/// [`SIDE`] nodes along each axis.
pub struct Block<const D: usize> {
    pub middle: [f64; D],
    /// The cells that write to it.
    pub sources: Vec<u32>,
}

pub struct Links<const D: usize> {
    /// One for each cell of targets.
    pub routes: Vec<Route<u32>>,
    pub blocks: Vec<Block<D>>,
}

impl<const D: usize> Links<D> {
    /// `None` once the budget is spent or the observer cancels.
    pub fn new<T: Real>(
        (sources, weights): (&Cells<T, D>, &[f64]),
        targets: &Cells<T, D>,
        lattice: &Lattice,
        budget: &Budget<'_>,
    ) -> Option<Self> {
        let (bounds, costs) = (Bounds::new(sources, weights, lattice.level), budget.costs);
        let cells = |found: &[(u32, f64)]| found.iter().map(|&(cell, _)| cell).collect();
        let points = |found: &[(u32, f64)]| -> usize {
            found.iter().map(|&(cell, _)| sources.cells[cell as usize].points.len()).sum()
        };

        let route = |found: &mut Vec<_>, target: &Cell<D>| {
            bounds.search::<false>(&target.extent, lattice.depth, found);
            let (count, search) = (target.points.len(), costs.search(found.len()));
            let direct = costs.direct(count, points(found));
            if found.is_empty() || direct < costs.usual(1, count) {
                budget.spend(search, direct)?;
                return Some(Route::Direct(cells(found)));
            }
            let partners =
                found.iter().map(|&(cell, share)| (&sources.cells[cell as usize], share));
            let keys = with_simd(
                #[inline(always)]
                || blocks_between(target, partners, lattice),
            );
            budget.spend(search, costs.through(keys.len(), keys.len() * count))?;
            Some(Route::Blocks(keys))
        };
        let routes = targets.cells.par_iter().with_min_len(16).map_init(Vec::new, route);
        let routes: Vec<_> = routes.collect::<Option<_>>()?;

        let (mut numbers, mut middles) = (FxHashMap::default(), Vec::new());
        let mut number = |key: [i64; D]| {
            *numbers.entry(key).or_insert_with(|| {
                middles.push(key.map(|k| k as f64 * SIDE as f64 * lattice.spacing));
                middles.len() as u32 - 1
            })
        };
        let routes = routes.into_iter().map(|route| match route {
            Route::Direct(cells) => Route::Direct(cells),
            Route::Blocks(keys) => Route::Blocks(keys.into_iter().map(&mut number).collect()),
        });
        let routes = routes.collect();

        let block = |found: &mut Vec<_>, middle: [f64; D]| {
            let nodes = Extent { middle, half: [MIDDLE * lattice.spacing; D] };
            bounds.search::<true>(&nodes, lattice.depth, found);
            budget.spend(costs.search(0), costs.through(found.len(), points(found)))?;
            Some(Block { middle, sources: cells(found) })
        };
        let blocks = middles.into_par_iter().with_min_len(16).map_init(Vec::new, block);
        Some(Self { routes, blocks: blocks.collect::<Option<_>>()? })
    }
}

/// The blocks that carry the pairs between a cell and its partners, in order. A pair's term at node
/// g falls as exp(−4‖g − its midpoint‖²), so a partner with a small share needs fewer.
#[inline(always)]
fn blocks_between<'a, const D: usize>(
    cell: &Cell<D>,
    partners: impl Iterator<Item = (&'a Cell<D>, f64)>,
    lattice: &Lattice,
) -> Vec<[i64; D]> {
    let per_width = (SIDE as f64 * lattice.spacing).recip();
    // Most blocks come up many times, so the latest at each position modulo 4 is remembered.
    let (mut keys, mut latest) = (Vec::with_capacity(32), [[i64::MIN; D]; 64]);
    for (partner, share) in partners {
        let (first, second) = (&cell.extent, &partner.extent);
        // In widths of a block. One within `half` of `middle` has nodes among the midpoints.
        let middle: [f64; D] = from_fn(|a| 0.5 * (first.middle[a] + second.middle[a]) * per_width);
        let half: [f64; D] =
            from_fn(|a| 0.5 * (first.half[a] + second.half[a]) * per_width + MIDDLE / SIDE as f64);
        let radius = 0.5 * (lattice.depth + share.min(0.0)).sqrt() * per_width;
        let low: [i64; D] = from_fn(|a| (middle[a] - half[a] - radius).ceil() as i64);
        let high: [i64; D] = from_fn(|a| (middle[a] + half[a] + radius).floor() as i64);
        let range = |a: usize| if a < D { low[a]..high[a] + 1 } else { 0..1 };
        for k in range(2) {
            for j in range(1) {
                for i in range(0) {
                    let key = from_fn(|a| [i, j, k][a]);
                    let latest = &mut latest[((i & 3) + 4 * (j & 3) + 16 * (k & 3)) as usize];
                    let gap = |a: usize| ((key[a] as f64 - middle[a]).abs() - half[a]).max(0.0);
                    if *latest != key && inner::<D>(from_fn(gap), from_fn(gap)) <= radius * radius {
                        *latest = key;
                        keys.push(key);
                    }
                }
            }
        }
    }
    keys.sort_unstable();
    keys.dedup();
    keys
}
