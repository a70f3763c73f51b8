//! Every threshold that chooses between methods, with the measurement that set it.

pub const SKINNY_COLUMNS: usize = 8;
pub const COVARIANCE_MATRIX_DIM: usize = 256;
pub const STORED_PAIRS: usize = 160_000;
pub const STORED_SIDE: usize = 48;
pub const STORED_PAIRS_DIM: usize = 128;
pub const LOPSIDED_POINTS: usize = 1500;
pub const LOPSIDED_RATIO: usize = 8;
pub const LOPSIDED_PLANE_RATIO: usize = 20;
pub const STORED_KERNEL_BYTES: usize = 16 << 20;
/// A trimmed sweep keeps its entries between its two passes up to this size, which stays in cache.
pub const TRIMMED_SWEEP_BYTES: usize = 4 << 20;
pub const STORED_KERNEL_DIM: usize = 12;
pub const DEAR_MOMENTS_DIM: usize = 6;
pub const READ_COSTS_DIM: usize = 48;
pub const COOL_START_DIM: usize = 16;
pub const RAISED_REG_DIM: usize = 5;
pub const EXACT_NORM_DIM: usize = 64;
pub const HELD_MASS_DIM: usize = 8;
pub const LEVEL_POINTS: usize = 2000;
pub const DUAL_BOUNDS_DIM: usize = 16;
pub const SORTED_LINE_DIM: usize = 1;
pub const SPAN_RATIO: usize = 2;
pub const ASCENT_POINTS: usize = 800;
pub const REFINE_POINTS: usize = 4_000;
pub const EXACT_POINTS: usize = 20_000;

/// The most dimensions that the grid has.
pub const MAX_GRID_DIM: usize = 3;

pub const SKETCH_DIM: usize = 160;
