//! A stored cost matrix, and pivots that search all of it.

use std::borrow::Cow;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8, u64x8};
use rayon::prelude::*;

use super::tree::{Edge, PLACE_BITS, Tree};
use crate::Matrix;
use crate::exec::in_pool;
use crate::numeric::simd::{Aligned, level};

/// The cost of the columns that fill a row up to whole vectors.
const PADDING: f64 = 1e300;
/// The cost of an edge that no plan may use.
const BARRED: f64 = 1e240;
/// Rows are measured in blocks, which threads share from this many operations up.
const BLOCK_ROWS: usize = 48;
const SHARED_WORK: usize = 1 << 22;
const CACHED_COORDINATES: usize = 1 << 14;
const LONG_SUM: usize = 32;

#[derive(Default)]
pub struct CostMatrix {
    rows: usize,
    columns: usize,
    stride: usize,
    values: Aligned<f64>,
    /// The columns' points, in groups of eight, one coordinate after another.
    packed: Aligned<f64>,
    potential: Aligned<f64>,
}

impl CostMatrix {
    fn reshape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns, self.stride) = (rows, columns, columns.next_multiple_of(8));
        self.values.set_len(rows * self.stride);
    }

    /// Takes the entries from a function of the row and the column.
    pub fn fill(&mut self, rows: usize, columns: usize, cost: impl Fn(usize, usize) -> f64) {
        self.reshape(rows, columns);
        for (i, row) in self.values.chunks_exact_mut(self.stride).enumerate() {
            row[..columns].iter_mut().enumerate().for_each(|(j, value)| *value = cost(i, j));
            row[columns..].fill(PADDING);
        }
    }

    /// Takes the squared distances from the chosen points of `x` to those of `y`. A dummy, whose
    /// index is past the end, has those of the point before it until [`Self::free_dummies`].
    pub fn measure(&mut self, x: &Matrix, rows: &[u32], y: &Matrix, columns: &[u32]) {
        self.reshape(rows.len(), columns.len());
        let dim = x.cols();
        self.packed.set_len(self.stride * dim);
        let before_dummy = columns[columns.len().saturating_sub(2)];
        for (group, columns) in self.packed.chunks_exact_mut(8 * dim).zip(columns.chunks(8)) {
            let group = group.as_chunks_mut::<8>().0;
            if columns.len() < 8 {
                group.fill([0.0; 8]);
            }
            for (lane, &j) in (0..8).zip(columns) {
                let j = if j as usize == y.rows() { before_dummy } else { j };
                group.iter_mut().zip(y.row(j as usize)).for_each(|(to, &from)| to[lane] = from);
            }
        }
        let mut rows = Cow::Borrowed(rows);
        if let [.., before, last] = *rows
            && last as usize == x.rows()
        {
            rows.to_mut()[self.rows - 1] = before;
        }
        let (stride, count, packed) = (self.stride, self.columns, &*self.packed);
        let block = |(values, rows): (&mut [f64], &[u32])| {
            dispatch!(level(), simd => Self::measure_packed(simd, (x, rows), (packed, count), values));
        };
        if self.values.len() * dim >= SHARED_WORK && in_pool() {
            let values = self.values.par_chunks_mut(BLOCK_ROWS * stride);
            values.zip(rows.par_chunks(BLOCK_ROWS)).for_each(block);
        } else {
            self.values
                .chunks_mut(BLOCK_ROWS * stride)
                .zip(rows.chunks(BLOCK_ROWS))
                .for_each(block);
        }
    }

    /// Makes the last row and the last column cost nothing, where they are dummies. Mass that went
    /// from one dummy to the other would not be left out, so that edge is barred.
    pub fn free_dummies(&mut self, [row, column]: [bool; 2]) {
        let (last_row, last_column) = ((self.rows - 1) * self.stride, self.columns - 1);
        if row {
            self.values[last_row..][..self.columns].fill(0.0);
        }
        if column {
            self.values.iter_mut().skip(last_column).step_by(self.stride).for_each(|x| *x = 0.0);
        }
        if row && column {
            self.values[last_row + last_column] = BARRED;
        }
    }

    /// The least cost of each row and of each column.
    pub fn minima(&self) -> [Vec<f64>; 2] {
        let mut columns = vec![f64::MAX; self.columns];
        let least = |row: usize| {
            let costs = self.row(row)[..self.columns].iter();
            columns.iter_mut().zip(costs.clone()).for_each(|(least, &x)| *least = least.min(x));
            costs.copied().fold(f64::MAX, f64::min)
        };
        [(0..self.rows).map(least).collect(), columns]
    }

    /// Long sums need eight registers in flight to hide the latency of each step.
    #[inline(always)]
    fn measure_packed<S: Simd>(
        simd: S,
        rows: (&Matrix, &[u32]),
        columns: (&[f64], usize),
        values: &mut [f64],
    ) {
        if S::f64s::LEN == 8 && rows.0.cols() >= LONG_SUM {
            Self::measure_rows::<S, 8>(simd, rows, columns, values)
        } else {
            Self::measure_rows::<S, 4>(simd, rows, columns, values)
        }
    }

    #[inline(always)]
    fn measure_rows<S: Simd, const R: usize>(
        simd: S,
        (x, rows): (&Matrix, &[u32]),
        (packed, columns): (&[f64], usize),
        values: &mut [f64],
    ) {
        let (dim, stride) = (x.cols(), columns.next_multiple_of(8));
        let zero = f64x8::splat(simd, 0.0);
        let used = (columns + 8 - stride) as f64;
        let lane = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let padding = lane.simd_lt(used).select(zero, f64x8::splat(simd, PADDING));
        let packed = packed.as_chunks::<8>().0;
        // Many coordinates of all the columns would not stay in cache from one row to the next.
        let span = (CACHED_COORDINATES / (8 * dim)).max(1);
        let tiles = (0..stride / 8)
            .step_by(span)
            .flat_map(|g| (0..rows.len()).step_by(R).map(move |i| (g, i)));
        // The last row is repeated to make up a whole tile.
        for (groups, first) in tiles {
            let tile: [usize; R] = std::array::from_fn(|r| (first + r).min(rows.len() - 1));
            let points = tile.map(|i| &x.row(rows[i] as usize)[..dim]);
            for g in groups..(groups + span).min(stride / 8) {
                let group = &packed[g * dim..][..dim];
                let mut sums = [if 8 * g + 8 == stride { padding } else { zero }; R];
                for a in 0..dim {
                    let coordinates = f64x8::load_array_ref(simd, &group[a]);
                    for r in 0..R {
                        let gap = coordinates - points[r][a];
                        sums[r] = gap.mul_add(gap, sums[r]);
                    }
                }
                for r in 0..R {
                    sums[r].store_slice(&mut values[tile[r] * stride + 8 * g..][..8]);
                }
            }
        }
    }

    #[inline(always)]
    pub fn edge(&self, row: usize, column: usize) -> Edge {
        let cost = self.values[row * self.stride + column];
        Edge { row: row as u32, column: column as u32, cost }
    }

    /// Offers each row in turn the open column whose cost is least above that column's minimum.
    /// `send` answers whether the row has run out; otherwise the column has. Rows and columns that
    /// are `closed` ran out before.
    ///
    /// Returns false, having sent nothing, if the costs are not all finite and moderate.
    pub fn fill_greedily(
        &mut self,
        closed: &[Vec<usize>; 2],
        mut send: impl FnMut(Edge) -> bool,
    ) -> bool {
        let mut potential = std::mem::take(&mut self.potential);
        potential.set_len(self.stride);
        let usable = dispatch!(level(), simd => self.negated_minima(simd, &mut potential));
        potential[self.columns..].fill(0.0);
        closed[1].iter().for_each(|&column| potential[column] = PADDING);
        dispatch!(level(), simd => {
            let mut row = 0;
            while usable && row < self.rows {
                if closed[0].binary_search(&row).is_ok() {
                    row += 1;
                    continue;
                }
                let least = least_in_rows(simd, [self.row(row)], [0.0], &potential, f64::MAX)[0];
                let column = (least.reduce_min().to_bits() & PLACE_BITS) as usize;
                if send(self.edge(row, column)) { row += 1 } else { potential[column] = PADDING }
            }
        });
        self.potential = potential;
        usable
    }

    /// Writes minus each column's minimum, and returns whether every cost is far below the padding.
    #[inline(always)]
    fn negated_minima<S: Simd>(&self, simd: S, out: &mut [f64]) -> bool {
        let mut usable = 0;
        for (v, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let (mut least, mut sum) = (f64x8::splat(simd, PADDING), f64x8::splat(simd, 0.0));
            for row in self.values.chunks_exact(self.stride) {
                let costs = f64x8::from_slice(simd, &row[8 * v..][..8]);
                (least, sum) = (least.min(costs), sum + costs);
            }
            (-least).store_array(out);
            usable += sum.simd_lt(1e-50 * PADDING).to_bitmask().count_ones() as usize;
        }
        usable == self.columns
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.stride..][..self.stride]
    }

    /// Pivots until no reduced cost is below `-tolerance`, or `limit` times. Returns the count.
    pub fn improve(&self, tree: &mut Tree, tolerance: f64, limit: usize) -> usize {
        dispatch!(level(), simd => self.improve_with(simd, tree, tolerance, limit))
    }

    #[inline(always)]
    fn improve_with<S: Simd>(
        &self,
        simd: S,
        tree: &mut Tree,
        tolerance: f64,
        limit: usize,
    ) -> usize {
        let shift = self.stride.next_power_of_two().trailing_zeros();
        let groups = self.rows.div_ceil(4);
        // Searching a block of rows takes about as long as the pivot that follows.
        let block = ((128 + 3 * (self.rows + self.columns)) / (4 * self.stride)).clamp(1, groups);
        let (mut group, mut pivots, mut clean) = (0, 0, 0);
        while clean < groups && pivots < limit {
            let potentials = tree.potentials();
            let mut least = f64x8::splat(simd, 0.0);
            for _ in 0..block {
                let rows = [0, 1, 2, 3].map(|r| (4 * group + r).min(self.rows - 1));
                let own = rows.map(|row| potentials[self.columns + row]);
                let costs =
                    [self.row(rows[0]), self.row(rows[1]), self.row(rows[2]), self.row(rows[3])];
                let found = least_in_rows(simd, costs, own, potentials, 0.0);
                for r in 0..4 {
                    least =
                        least.min(f64x8::from_bits(found[r].to_bits() | (rows[r] << shift) as u64));
                }
                group = if group + 1 == groups { 0 } else { group + 1 };
            }
            let least = least.reduce_min();
            if least < -tolerance {
                let place = (least.to_bits() & PLACE_BITS) as usize;
                let entering = self.edge(place >> shift, place & ((1 << shift) - 1));
                tree.pivot(simd, entering, tree.reduced_cost(entering));
                (pivots, clean) = (pivots + 1, 0);
            } else {
                clean += block;
            }
        }
        pivots
    }
}

/// For each row, the lanes' least `cost − own + other` under `ceiling`, with its column in the low
/// bits.
#[inline(always)]
fn least_in_rows<S: Simd, const ROWS: usize>(
    simd: S,
    costs: [&[f64]; ROWS],
    own: [f64; ROWS],
    others: &[f64],
    ceiling: f64,
) -> [f64x8<S>; ROWS] {
    let vectors = costs[0].len() / 8;
    let others = &others.as_chunks::<8>().0[..vectors];
    let mut least = [f64x8::splat(simd, ceiling); ROWS];
    let mut place = u64x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]);
    for (v, other) in others.iter().enumerate() {
        let other = f64x8::load_array_ref(simd, other);
        for r in 0..ROWS {
            let cost = f64x8::load_array_ref(simd, &costs[r].as_chunks::<8>().0[..vectors][v]);
            let mut reduced = cost - own[r] + other;
            if ROWS == 1 {
                // The greedy start needs the place of a zero too. That would be a subnormal number,
                // which is lost on a thread that JAX or PyTorch has set to flush those.
                reduced = reduced.max(f64x8::splat(simd, f64::MIN_POSITIVE));
            }
            least[r] = least[r].min(f64x8::from_bits((reduced.to_bits() & !PLACE_BITS) | place));
        }
        place += 8;
    }
    least
}
