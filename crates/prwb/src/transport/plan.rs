//! A transport plan, and the sums that are taken over one.

use serde::{Deserialize, Serialize};

use super::kernel::{Kernel, Precision, Request};
use crate::error::ensure_fits;
use crate::numeric::{axpy, median, squared_distance, with_simd};
use crate::{Cloud, Matrix, Observer, Result};

/// One positive entry of a plan: a row, a column and the mass that moves between them.
pub type Entry = (usize, usize, f64);

/// A coupling of one cloud's points, the rows, with another's, the columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Plan {
    /// An exact plan. The potentials of a row and a column sum to at most their cost, and to just
    /// that where mass moves. They are empty where nothing needs them.
    Sparse { entries: Vec<Entry>, potentials: [Vec<f64>; 2] },
    /// Row i spreads its mass in proportion to exp(v_j − ‖s_i − z_j‖²/η).
    Entropic { potential: Vec<f64>, reg: f64 },
}

impl Plan {
    pub fn of_entries(entries: impl IntoIterator<Item = Entry>) -> Self {
        Self::Sparse { entries: entries.into_iter().collect(), potentials: Default::default() }
    }

    pub fn entries(&self) -> Option<&[Entry]> {
        if let Self::Sparse { entries, .. } = self { Some(entries) } else { None }
    }

    /// Every entry, for the points that the plan was found between.
    pub fn dense(&self, rows: &Cloud, columns: &Matrix) -> Result<Matrix> {
        ensure_fits("a dense plan", rows.len(), columns.rows())?;
        let Self::Entropic { potential, reg } = self else {
            return Ok(dense(self.entries().unwrap_or_default(), rows.len(), columns.rows()));
        };
        let mut plan = Matrix::zeros(rows.len(), columns.rows());
        for ((row, point), mass) in
            plan.iter_rows_mut().zip(rows.points.iter_rows()).zip(&rows.mass)
        {
            for ((entry, column), v) in row.iter_mut().zip(columns.iter_rows()).zip(potential) {
                *entry = v - squared_distance(point, column) / reg;
            }
            let peak = row.iter().copied().fold(f64::MIN, f64::max);
            row.iter_mut().for_each(|entry| *entry = (*entry - peak).exp());
            let scale = mass / row.iter().sum::<f64>();
            row.iter_mut().for_each(|entry| *entry *= scale);
        }
        Ok(plan)
    }

    /// Σ_j π_ij (s_i − z_j) for each row and Σ_i π_ij (z_j − s_i) for each column: half the
    /// gradients of the plan's cost in the points. No dense plan is formed. Rounding may add a relative
    /// error of `accuracy`, which lets an entropic plan be summed in f32.
    pub fn gradients(
        &self,
        rows: &Cloud,
        columns: &Matrix,
        accuracy: f64,
        observer: &dyn Observer,
    ) -> Result<[Matrix; 2]> {
        let Self::Entropic { potential, reg } = self else {
            return Ok(gradients(
                self.entries().into_iter().flatten().copied(),
                &rows.points,
                columns,
            ));
        };
        let (points, mass) = (&rows.points, &rows.mass[..]);
        let request = Request {
            row_moment: true,
            carry: Some(points),
            ..Request::marginals(points, mass, potential)
        };
        let magnitude = rows.inertia() + median(columns.squared_norms());
        let is_fine = Precision::Single.noise(magnitude / reg) < accuracy;
        let sums =
            Kernel::new(columns, *reg, if is_fine { Precision::Single } else { Precision::Double })
                .with_accuracy(accuracy.max(1e-9))
                .sweep(&request, observer)?;
        let side = |points: &Matrix, mass: &[f64], moment: &Matrix| {
            let mut gradient = points.clone();
            gradient.scale_rows(|i| mass[i]);
            gradient.add_scaled(-1.0, moment);
            gradient
        };
        Ok([
            side(points, mass, &sums.row_moment),
            side(columns, &sums.column_mass, &sums.column_moment),
        ])
    }

    /// Makes the present columns the `kept` ones of `count`, and leaves the others empty.
    pub fn spread_columns(&mut self, kept: &[usize], count: usize) {
        match self {
            Self::Sparse { entries, .. } => {
                entries.iter_mut().for_each(|entry| entry.1 = kept[entry.1])
            }
            Self::Entropic { potential, .. } => {
                let entry = |j| kept.binary_search(&j).map_or(-1e300, |j| potential[j]);
                *potential = (0..count).map(entry).collect();
            }
        }
    }
}

/// The row sums and the column sums of an exact plan.
pub fn marginals(entries: &[Entry], [rows, columns]: [usize; 2]) -> [Vec<f64>; 2] {
    let [mut of_rows, mut of_columns] = [vec![0.0; rows], vec![0.0; columns]];
    for &(i, j, mass) in entries {
        of_rows[i] += mass;
        of_columns[j] += mass;
    }
    [of_rows, of_columns]
}

/// An exact plan with its zeros.
pub fn dense(entries: &[Entry], rows: usize, columns: usize) -> Matrix {
    let mut plan = Matrix::zeros(rows, columns);
    entries.iter().for_each(|&(i, j, mass)| plan[(i, j)] = mass);
    plan
}

/// [`Plan::gradients`] of an exact plan.
pub fn gradients(
    entries: impl Iterator<Item = Entry>,
    rows: &Matrix,
    columns: &Matrix,
) -> [Matrix; 2] {
    let [mut of_rows, mut of_columns] = [rows, columns].map(|x| Matrix::zeros(x.rows(), x.cols()));
    for (i, j, mass) in entries {
        let ends = rows.row(i).iter().zip(columns.row(j));
        for ((row, column), (s, z)) in
            of_rows.row_mut(i).iter_mut().zip(of_columns.row_mut(j)).zip(ends)
        {
            *row += mass * (s - z);
            *column += mass * (z - s);
        }
    }
    [of_rows, of_columns]
}

/// Adds `scale(j)` · Σ_i π_ij x_i to each row j of `sums`. With the reciprocal of the column's mass
/// as its scale, that is the barycentric projection: the mean of the points that the column takes.
pub fn add_barycentric(
    sums: &mut Matrix,
    entries: impl Iterator<Item = Entry>,
    points: &Matrix,
    scale: impl Fn(usize) -> f64,
) {
    with_simd(
        #[inline(always)]
        || {
            for (i, j, mass) in entries {
                axpy(sums.row_mut(j), mass * scale(j), points.row(i));
            }
        },
    );
}

/// √π_ij (x_i − y_j) for each entry. Its product with itself is the displacement matrix V.
pub fn moves(entries: &[Entry], x: &Matrix, y: &Matrix) -> Matrix {
    let mut moves = Matrix::zeros(entries.len(), x.cols());
    for (row, &(i, j, mass)) in moves.iter_rows_mut().zip(entries) {
        let (ends, root) = (x.row(i).iter().zip(y.row(j)), mass.sqrt());
        row.iter_mut().zip(ends).for_each(|(step, (x, y))| *step = root * (x - y));
    }
    moves
}
