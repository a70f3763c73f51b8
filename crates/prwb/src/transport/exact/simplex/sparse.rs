//! Pivots that search a list of candidate edges.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::tree::{Edge, PLACE_BITS, Tree};
use crate::numeric::simd::level;

/// A pivot takes time in proportion to the nodes, so a search of this many candidates per node,
/// shared among a few pivots, is worth its time.
const BLOCK_PER_NODE: f64 = 0.4;
const PIVOTS_PER_BLOCK: usize = 4;
/// Each run of this many candidates puts its best on the shortlist.
const RUN: usize = 96;
const SHORTLIST: usize = 32;

/// Pivots until no candidate's reduced cost is below `-tolerance`, or about `limit` times.
/// Returns the count.
pub fn improve_among(candidates: &[Edge], tree: &mut Tree, tolerance: f64, limit: usize) -> usize {
    dispatch!(level(), simd => improve_with(simd, candidates, tree, tolerance, limit))
}

#[inline(always)]
fn improve_with<S: Simd>(
    simd: S,
    candidates: &[Edge],
    tree: &mut Tree,
    tolerance: f64,
    limit: usize,
) -> usize {
    let block = (tree.edges.len() as f64 * BLOCK_PER_NODE) as usize + RUN;
    let mut blocks = candidates.chunks(block).cycle();
    // The best edges of earlier blocks, most of which are still worth a pivot.
    let mut shortlist = Vec::new();
    let (mut pivots, mut clean) = (0, 0);
    while clean < candidates.len() && pivots < limit {
        let block = blocks.next().unwrap_or_default();
        shortlist.extend(block.chunks(RUN).filter_map(|run| best(run, tree, tolerance)));
        shortlist.retain(|edge| tree.reduced_cost(*edge) < -tolerance);
        if shortlist.len() > SHORTLIST {
            let reduced = tree.pricer();
            shortlist.select_nth_unstable_by(SHORTLIST, |p, q| reduced(p).total_cmp(&reduced(q)));
            shortlist.truncate(SHORTLIST);
        }
        clean = if shortlist.is_empty() { clean + block.len() } else { 0 };
        for _ in 0..PIVOTS_PER_BLOCK {
            let Some(edge) = best(&shortlist, tree, tolerance) else { break };
            tree.pivot(simd, edge, tree.reduced_cost(edge));
            pivots += 1;
        }
    }
    pivots
}

/// The edge of least reduced cost, if that is below `-tolerance`.
#[inline(always)]
fn best(edges: &[Edge], tree: &Tree, tolerance: f64) -> Option<Edge> {
    let reduced = tree.pricer();
    // As integers, the most negative numbers are the largest.
    let tagged =
        edges.iter().zip(0..).map(|(edge, place)| reduced(edge).to_bits() & !PLACE_BITS | place);
    let edge = edges[(tagged.max()? & PLACE_BITS) as usize];
    (reduced(&edge) < -tolerance).then_some(edge)
}
