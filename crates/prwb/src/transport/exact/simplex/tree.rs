//! The basis of the network simplex: a spanning tree of the rows and columns, as an Euler tour.
//!
//! The tour crosses each edge twice: *forward* from its row to its column, and *backward*. All that
//! is kept is the step at which each crossing happens, and a step at which each node is left. An
//! edge lies on the path between two nodes if just one of its crossings falls between their steps,
//! and a pivot cuts the tour in four pieces and shifts each. So a pivot is a few passes over flat
//! arrays, with no pointer to follow and no branch to mispredict.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8, u32x16};

use crate::numeric::simd::Aligned;

const LANES: usize = 16;

/// The low bits of a reduced cost that carry its place, so that one minimum finds both.
pub(super) const PLACE_BITS: u64 = (1 << 28) - 1;

/// A pair of a row and a column, and the cost of moving one unit between them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub row: u32,
    pub column: u32,
    pub cost: f64,
}

impl Edge {
    /// An edge that costs nothing.
    pub fn free(row: usize, column: usize) -> Self {
        Self { row: row as u32, column: column as u32, cost: 0.0 }
    }
}

/// Nodes are numbered with the columns first. Flows are integers, and no tree may have a zero flow.
#[derive(Default)]
pub struct Tree {
    rows: usize,
    columns: usize,
    pub edges: Vec<Edge>,
    flow: Aligned<i64>,
    forward: Aligned<u32>,
    backward: Aligned<u32>,
    visit: Aligned<u32>,
    /// A pair's reduced cost is `cost − potential[row] + potential[column]`.
    potential: Aligned<f64>,
    /// While building: the node that each edge hangs from the rest of the tree.
    leaves: Vec<u32>,
    scratch: Vec<u32>,
}

impl Tree {
    /// Starts a tree with no edges.
    pub fn clear(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns) = (rows, columns);
        let padded = (rows + columns).next_multiple_of(LANES);
        self.edges.clear();
        self.leaves.clear();
        self.flow.reset(padded, 0);
        self.forward.reset(padded, 0);
        self.backward.reset(padded, 0);
        self.visit.reset(padded, 0);
        self.potential.reset(padded, 0.0);
    }

    /// Adds the last edge of its row or, if `closes_row` is false, of its column.
    #[inline]
    pub fn attach(&mut self, edge: Edge, flow: i64, closes_row: bool) {
        self.flow[self.edges.len()] = flow;
        self.leaves.push(if closes_row { self.columns as u32 + edge.row } else { edge.column });
        self.edges.push(edge);
    }

    /// Lays out the tour, once every node but one is closed.
    pub fn finish(&mut self) {
        assert_eq!(self.edges.len() + 1, self.rows + self.columns);
        let columns = self.columns as u32;
        let parent = |edge: &Edge, leaf: u32| (columns + edge.row + edge.column - leaf) as usize;
        let (forward, backward) = (&mut *self.forward, &mut *self.backward);
        let visit = &mut *self.visit;
        // The steps that the tour spends below each node.
        let below = &mut self.scratch;
        below.clear();
        below.resize(visit.len(), 0);
        for (edge, &leaf) in self.edges.iter().zip(&self.leaves) {
            below[parent(edge, leaf)] += below[leaf as usize] + 2;
        }
        // From the root down, each subtree takes the last steps that its parent has left.
        for (e, (edge, &leaf)) in self.edges.iter().zip(&self.leaves).enumerate().rev() {
            let (parent, span) = (parent(edge, leaf), below[leaf as usize]);
            below[parent] -= span + 2;
            let down = visit[parent] + below[parent];
            let up = down + span + 1;
            visit[leaf as usize] = down + 1;
            (forward[e], backward[e]) = if leaf < columns { (down, up) } else { (up, down) };
        }
    }

    /// The flow on each of `edges`.
    #[inline]
    pub fn flows(&self) -> &[i64] {
        &self.flow[..self.edges.len()]
    }

    /// The potentials of the columns, then of the rows, then arbitrary padding.
    #[inline(always)]
    pub fn potentials(&self) -> &[f64] {
        &self.potential
    }

    #[inline(always)]
    pub fn reduced_cost(&self, edge: Edge) -> f64 {
        self.pricer()(&edge)
    }

    /// [`Self::reduced_cost`], for use in a loop.
    #[inline(always)]
    pub fn pricer(&self) -> impl Fn(&Edge) -> f64 + '_ {
        let (columns, rows) = self.potential.split_at(self.columns);
        |edge| edge.cost - rows[edge.row as usize] + columns[edge.column as usize]
    }

    /// Computes the potentials from the edges' costs, free of the rounding that pivots gather.
    /// Returns the largest in magnitude.
    pub fn refresh(&mut self) -> f64 {
        let tour = &mut self.scratch;
        tour.clear();
        tour.resize(2 * self.edges.len(), 0);
        for (e, (&f, &b)) in (0..self.edges.len()).zip(self.forward.iter().zip(&*self.backward)) {
            tour[f.min(b) as usize] = 2 * e as u32 + u32::from(f < b);
            tour[f.max(b) as usize] = u32::MAX;
        }
        // Keep the first crossings, which reach each node from one that is already done.
        let mut count = 0;
        for step in 0..tour.len() {
            tour[count] = tour[step];
            count += usize::from(tour[step] != u32::MAX);
        }
        let potential = &mut *self.potential;
        potential.fill(0.0);
        let mut largest = 0.0;
        for &crossing in &tour[..count] {
            let edge = self.edges[crossing as usize / 2];
            let ends = [self.columns + edge.row as usize, edge.column as usize];
            let to = crossing as usize % 2;
            let value = potential[ends[1 - to]] + [edge.cost, -edge.cost][to];
            potential[ends[to]] = value;
            largest = if value.abs() > largest { value.abs() } else { largest };
        }
        largest
    }

    /// Brings in an edge, sends as much as possible round its cycle, and drops the edge that empties.
    #[inline(always)]
    pub fn pivot<S: Simd>(&mut self, simd: S, entering: Edge, reduced_cost: f64) {
        let (row, column) = (self.columns + entering.row as usize, entering.column as usize);
        let steps = 2 * self.edges.len() as u32;
        let (forward, backward) = (&mut *self.forward, &mut *self.backward);
        let (flow, visit) = (&mut *self.flow, &mut *self.visit);

        // Steps are counted from the column, so the path to the row is crossed before `turn`.
        let origin = visit[column];
        let count = |step: u32| if step < origin { step + steps - origin } else { step - origin };
        let turn = count(visit[row]);
        let tour = Rotation::new(simd, origin, steps);
        let (leaving, amount) = bottleneck(simd, tour, turn, forward, backward, flow);

        // The tour A, out, B | C, back, D becomes A, D, new backward, C, B, new forward.
        let (out, back) = (count(backward[leaving]), count(forward[leaving]));
        let join = out + steps - back - 1;
        let splice = Splice {
            out: u32x16::splat(simd, out),
            turn: u32x16::splat(simd, turn),
            back: u32x16::splat(simd, back),
            shift_b: u32x16::splat(simd, (join + back - turn).wrapping_sub(out)),
            shift_c: u32x16::splat(simd, (join + 1).wrapping_sub(turn)),
            shift_d: u32x16::splat(simd, out.wrapping_sub(back + 1)),
        };
        let amounts = i64x8::splat(simd, amount);
        let crossings = blocks(forward).zip(blocks(backward));
        for ((forward, backward), flow) in crossings.zip(blocks(flow)) {
            let (f, b) = (tour.count(simd, forward), tour.count(simd, backward));
            let (gains, loses) = (f.simd_lt(splice.turn).widen(), b.simd_lt(splice.turn).widen());
            let (low, high) = flow.split_at_mut(8);
            for (flow, gains, loses) in [(low, gains.0, loses.0), (high, gains.1, loses.1)] {
                let old = i64x8::from_slice(simd, flow);
                let raised = gains.select(old + amounts, old);
                loses.select(raised - amounts, raised).store_slice(flow);
            }
            splice.apply(f).store_array(forward);
            splice.apply(b).store_array(backward);
        }
        let change = f64x8::splat(simd, reduced_cost);
        for (visit, potential) in blocks(visit).zip(blocks(&mut self.potential)) {
            let step = tour.count(simd, visit);
            let with_row = (step.simd_gt(splice.out) & step.simd_le(splice.back)).widen();
            let (low, high) = potential.split_at_mut(8);
            for (potential, with_row) in [(low, with_row.0), (high, with_row.1)] {
                let old = f64x8::from_slice(simd, potential);
                with_row.select(old + change, old).store_slice(potential);
            }
            splice.apply(step).store_array(visit);
        }
        (forward[leaving], backward[leaving], flow[leaving]) = (steps - 1, join, amount);
        self.edges[leaving] = entering;
    }
}

#[inline(always)]
fn blocks<T>(values: &mut [T]) -> std::slice::IterMut<'_, [T; LANES]> {
    values.as_chunks_mut().0.iter_mut()
}

/// Counts the steps of the tour from a new origin.
#[derive(Clone, Copy)]
struct Rotation<S: Simd> {
    origin: u32x16<S>,
    steps: u32x16<S>,
}

impl<S: Simd> Rotation<S> {
    #[inline(always)]
    fn new(simd: S, origin: u32, steps: u32) -> Self {
        Self { origin: u32x16::splat(simd, origin), steps: u32x16::splat(simd, steps) }
    }

    #[inline(always)]
    fn count(self, simd: S, steps: &[u32; LANES]) -> u32x16<S> {
        let shifted = u32x16::load_array_ref(simd, steps) - self.origin;
        shifted.min(shifted + self.steps)
    }
}

/// Where a pivot cuts the tour, and how far it moves each piece.
struct Splice<S: Simd> {
    out: u32x16<S>,
    turn: u32x16<S>,
    back: u32x16<S>,
    shift_b: u32x16<S>,
    shift_c: u32x16<S>,
    shift_d: u32x16<S>,
}

impl<S: Simd> Splice<S> {
    #[inline(always)]
    fn apply(&self, step: u32x16<S>) -> u32x16<S> {
        let moved = step.simd_gt(self.out).select(step + self.shift_b, step);
        let moved = step.simd_ge(self.turn).select(step + self.shift_c, moved);
        step.simd_gt(self.back).select(step + self.shift_d, moved)
    }
}

/// The edge of least flow among those that the path crosses backward, and that flow.
#[inline(always)]
fn bottleneck<S: Simd>(
    simd: S,
    tour: Rotation<S>,
    turn: u32,
    forward: &mut [u32],
    backward: &mut [u32],
    flow: &mut [i64],
) -> (usize, i64) {
    let mut least = [i64x8::splat(simd, i64::MAX); 2];
    let mut place = [i64x8::splat(simd, 0); 2];
    let mut first = i64x8::splat(simd, 0);
    for ((forward, backward), flow) in blocks(forward).zip(blocks(backward)).zip(blocks(flow)) {
        let (f, b) = (tour.count(simd, forward), tour.count(simd, backward));
        let loses = (b.simd_lt(turn) & f.simd_ge(turn)).widen();
        for (half, loses) in [(0, loses.0), (1, loses.1)] {
            let flow = i64x8::from_slice(simd, &flow[8 * half..][..8]);
            place[half] = (loses & flow.simd_lt(least[half])).select(first, place[half]);
            least[half] = loses.select(least[half].min(flow), least[half]);
        }
        first += LANES as i64;
    }
    let lane = i64x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]);
    let place = least[0].simd_le(least[1]).select(place[0], place[1] + 8) + lane;
    let least = least[0].min(least[1]);
    let amount = least.reduce_min();
    (place[least.simd_eq(amount).to_bitmask().trailing_zeros() as usize % 8] as usize, amount)
}
