//! An exact plan between two clouds, as a map of the first cloud's points.

use crate::data::reduce::{Reduction, cells, closest};
use crate::numeric::{axpy, dot, squared_distance};
use crate::transport::exact::Workspace;
use crate::{Cloud, Matrix, Observer, Result};

/// Points that go to one atom spread around it by at most this share of the way to the next.
const ROOM: f64 = 0.5;

/// `cloud` as at most 2 to the power `levels` atoms.
pub(super) fn coarsened(cloud: &Cloud, levels: usize) -> Reduction {
    cells::reduce(cloud, cloud, &cells::axes([cloud], levels))
}

pub(super) struct Coupling<'a> {
    source: &'a Cloud,
    target: &'a Cloud,
    /// The cell of each point of the source.
    owner: Vec<usize>,
    /// The atoms that each cell goes to, with their shares of it.
    rows: Vec<Vec<(usize, f64)>>,
    /// The cost between the cells and the target.
    pub cost: f64,
}

impl<'a> Coupling<'a> {
    /// The source is [`coarsened`] to `levels` first.
    pub fn new(
        source: &'a Cloud,
        target: &'a Cloud,
        levels: usize,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (Reduction { atoms: cells, owner }, mut workspace) =
            (coarsened(source, levels), Workspace::new());
        let cost = workspace.couple(&cells, target, observer)?;
        let mut rows = vec![Vec::new(); cells.len()];
        workspace.plan().for_each(|(cell, atom, flow)| rows[cell].push((atom, flow)));
        for (row, point) in rows.iter_mut().zip(cells.points.iter_rows()) {
            // A mass under the solver's resolution is in no plan.
            if row.is_empty() {
                row.push((closest(&target.points, point), 1.0));
            }
            let total: f64 = row.iter().map(|entry| entry.1).sum();
            row.iter_mut().for_each(|entry| entry.1 /= total);
        }
        Ok(Self { source, target, owner, rows, cost })
    }

    /// Every move, as a point's index, its place, an atom's index and the point's share in it.
    fn moves(&self) -> impl Iterator<Item = (usize, &[f64], usize, f64)> {
        self.source.points.iter_rows().enumerate().flat_map(|(i, point)| {
            self.rows[self.owner[i]].iter().map(move |&(atom, share)| (i, point, atom, share))
        })
    }

    /// What each point adds to the cost, by those of its moves from one place to another that `count`.
    pub fn point_costs(&self, count: impl Fn(&[f64], &[f64]) -> bool) -> Vec<f64> {
        let mut costs = vec![0.0; self.owner.len()];
        for (i, point, atom, share) in self.moves() {
            let atom = self.target.points.row(atom);
            if count(point, atom) {
                costs[i] += self.source.mass[i] * share * squared_distance(point, atom);
            }
        }
        costs
    }

    /// Where each point goes: to the mean of its atoms.
    /// Points that share an atom keep their places about it, so that they stay distinct.
    pub fn images(&self, spacings: &[f64]) -> Matrix {
        let (centers, factors) = self.arrivals(spacings);
        let mut images = Matrix::zeros(self.owner.len(), centers.cols());
        for (i, image) in images.iter_rows_mut().enumerate() {
            for &(atom, share) in &self.rows[self.owner[i]] {
                axpy(image, share, self.target.points.row(atom));
                axpy(image, share * factors[atom], self.source.points.row(i));
                axpy(image, -share * factors[atom], centers.row(atom));
            }
        }
        images
    }

    /// The mean of the points that reach each atom, and the factor for their offsets from it.
    fn arrivals(&self, spacings: &[f64]) -> (Matrix, Vec<f64>) {
        let (count, mass) = (self.target.mass.len(), &self.source.mass);
        let mut centers = Matrix::zeros(count, self.target.points.cols());
        let (mut totals, mut squares) = (vec![0.0; count], vec![0.0; count]);
        for (i, point, atom, share) in self.moves() {
            axpy(centers.row_mut(atom), mass[i] * share, point);
            totals[atom] += mass[i] * share;
        }
        totals.iter_mut().for_each(|total| *total = total.max(f64::MIN_POSITIVE));
        centers.scale_rows(|atom| totals[atom].recip());
        for (i, point, atom, share) in self.moves() {
            squares[atom] += mass[i] * share * squared_distance(point, centers.row(atom));
        }
        let stretch = variance(&self.target.points, &self.target.mass)
            / variance(&self.source.points, mass).max(f64::MIN_POSITIVE);
        let factor = |atom: usize| match squares[atom] {
            0.0 => 0.0,
            square => (ROOM * spacings[atom] * (totals[atom] / square).sqrt()).min(stretch.sqrt()),
        };
        (centers, (0..count).map(factor).collect())
    }
}

fn variance(points: &Matrix, mass: &[f64]) -> f64 {
    let mean = points.weighted_sum(mass);
    dot(&Vec::from_iter(points.iter_rows().map(|point| squared_distance(point, &mean))), mass)
}
