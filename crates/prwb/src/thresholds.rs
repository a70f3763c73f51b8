//! Every threshold that chooses between methods. Those that cite no figure are reasoned from what
//! each side costs, and `benchmarks/run.py extremes` has workloads on both sides of most.

/// A product with up to this many columns reads the points in place, since packing them for a
/// matrix product would cost more than the product.
pub const SKINNY_COLUMNS: usize = 8;
/// Up to this dimension a covariance is formed. Past it, it is applied through the points.
pub const COVARIANCE_MATRIX_DIM: usize = 256;
/// Exact transport stores a cost matrix of up to this many entries, which stays in cache.
pub const STORED_PAIRS: usize = 160_000;
/// It also stores one with a side this short, which a shortlist of neighbours would not shrink.
pub const STORED_SIDE: usize = 48;
/// Each this many dimensions allow as many stored costs again, since each is dearer to recompute.
pub const STORED_PAIRS_DIM: usize = 128;
/// An exact problem is lopsided from this many points in its larger cloud.
pub const LOPSIDED_POINTS: usize = 1500;
/// It must also have this many for each point of the smaller cloud.
pub const LOPSIDED_RATIO: usize = 8;
/// In the plane a toll reaches only a few neighbours, and the lopsided method pays later.
pub const LOPSIDED_PLANE_RATIO: usize = 20;
/// Past this size a stored kernel comes from main memory, which is slower than computing it again.
pub const STORED_KERNEL_BYTES: usize = 16 << 20;
/// From this dimension, even main memory is faster than computing the kernel again.
pub const STORED_KERNEL_DIM: usize = 12;
/// A trimmed sweep keeps its entries between its two passes up to this size, which stays in cache.
pub const TRIMMED_SWEEP_BYTES: usize = 4 << 20;
/// From this dimension, free atoms get their moments only when they may move.
pub const DEAR_MOMENTS_DIM: usize = 6;
/// From this dimension, the logarithm of a stored entry is a cheaper way to its cost than moments.
pub const READ_COSTS_DIM: usize = 48;
/// Past this dimension costs are much alike, and annealing can start at a lower `reg`.
pub const COOL_START_DIM: usize = 16;
/// From this dimension, the default `reg` rises with the gaps between neighbours.
pub const RAISED_REG_DIM: usize = 5;
/// Past this dimension, a covariance's norm is estimated from a sample.
pub const EXACT_NORM_DIM: usize = 64;
/// Past this dimension, free atoms keep their first masses for a while, or most would starve.
pub const HELD_MASS_DIM: usize = 8;
/// A coarse level keeps at least this many points of a cloud.
pub const LEVEL_POINTS: usize = 2000;
/// From this dimension, clustering bounds costs by earlier potentials before it solves them.
pub const DUAL_BOUNDS_DIM: usize = 16;
/// Clouds of up to this dimension are matched by sorting.
pub const SORTED_LINE_DIM: usize = 1;
/// With this many columns for each point, an ascent works in the span of the points.
pub const SPAN_RATIO: usize = 2;
/// Up to this many points in a pair, exact plans find the basis alone.
pub const ASCENT_POINTS: usize = 800;
/// Up to this many, they refine the entropic solver's basis.
pub const REFINE_POINTS: usize = 4_000;
/// Up to this many, the cost at that basis is exact.
pub const EXACT_POINTS: usize = 20_000;
/// The most dimensions that the grid has. On 100,000 points in the plane, its sweep is over 100
/// times as fast as a dense one (suite `scale`).
pub const MAX_GRID_DIM: usize = 3;
/// Past this dimension, the search takes covariances in a sketch of the data.
pub const SKETCH_DIM: usize = 160;
