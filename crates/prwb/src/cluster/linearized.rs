//! The shapes of clouds as vectors, by comparison with one reference.

use rayon::prelude::*;

use super::sampling::exceeds_sampling;
use super::shape::{Shape, View};
use crate::data::reduce::{closest, kmeans};
use crate::numeric::{centered, principal, rng};
use crate::transport::exact::Workspace;
use crate::transport::plan::add_barycentric;
use crate::{Cloud, Matrix, Observer, Result};

/// The reference is fitted to the pooled atoms of this many clouds.
const REFERENCE_CLOUDS: usize = 64;

/// Two descriptions of each cloud in one subspace. Both have a centred row per cloud.
pub(super) struct Linearized {
    pub basis: Matrix,
    /// Where transport sends each atom of the reference, times the root of the atom's mass.
    /// Distances between rows approximate those between the centred clouds.
    pub places: Matrix,
    /// The root of the mass nearest each atom of the reference, scaled to vary as `places` do.
    pub histograms: Matrix,
    /// Whether the histograms differ by more than they would for draws from one distribution.
    pub differ: bool,
}

impl Linearized {
    pub fn new(
        clouds: &[&Shape],
        basis: Matrix,
        atoms: usize,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (view, dim) = (View { basis: Some(basis.clone()), atoms }, basis.cols());
        let reduce = |cloud: &&Shape| {
            let measure = cloud.centered.measure()?;
            Ok(view.reduce(&measure, observer)?.shape)
        };
        let shapes: Vec<Shape> = clouds.par_iter().map(reduce).collect::<Result<_>>()?;
        let reference = reference(&shapes[..shapes.len().min(REFERENCE_CLOUDS)], atoms, observer)?;

        let describe = |workspace: &mut Workspace, (shape, cloud): (&Shape, &&Shape)| {
            let (mut places, mut histogram) = (Matrix::zeros(atoms, dim), vec![0.0; atoms]);
            workspace.couple(&shape.centered, &reference.centered, observer)?;
            let (points, atoms) = (&shape.centered.points, &reference.centered);
            add_barycentric(&mut places, workspace.plan(), points, |j| {
                atoms.mass[j].sqrt().recip()
            });
            let Cloud { points, mass } = cloud.centered.onto(Some(&basis));
            points
                .iter_rows()
                .zip(mass)
                .for_each(|(x, p)| histogram[closest(&atoms.points, x)] += p);
            Ok((places.into_data(), histogram))
        };
        let rows: Vec<(Vec<f64>, Vec<f64>)> = shapes
            .par_iter()
            .zip(clouds)
            .map_init(Workspace::new, describe)
            .collect::<Result<_>>()?;
        let places = centered(Matrix::from_fn(rows.len(), atoms * dim, |l, j| rows[l].0[j]));
        let mut histograms =
            centered(Matrix::from_fn(rows.len(), atoms, |l, j| rows[l].1[j].sqrt()));
        histograms.scale(2.0);
        let differ = exceeds_sampling(
            histograms.clone(),
            &Vec::from_iter(clouds.iter().map(|cloud| cloud.centered.len())),
        );
        histograms.scale(places.norm() / histograms.norm().max(1e-9));
        Ok(Self { basis, places, histograms, differ })
    }

    /// The most variance of shape that `count` clusters could explain.
    pub fn reach(&self, count: usize) -> f64 {
        let variances = principal(&self.places, (count - 1).min(self.places.cols())).0;
        variances.iter().sum::<f64>() / self.places.rows() as f64
    }
}

fn reference(shapes: &[Shape], atoms: usize, observer: &dyn Observer) -> Result<Shape> {
    let points =
        Matrix::stack(shapes[0].mean.len(), shapes.iter().map(|shape| &shape.centered.points));
    let share = 1.0 / shapes.len() as f64;
    let mass: Vec<f64> =
        shapes.iter().flat_map(|shape| &shape.centered.mass).map(|p| p * share).collect();
    let pooled = kmeans(&points, &mass, atoms, 4, &mut rng(0, 0), observer)?.atoms;
    Ok(Shape::new(pooled.points, pooled.mass).split_to(atoms))
}
