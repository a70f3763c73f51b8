//! Measures as the rounds see them: projected, reduced to a few atoms, and centred.
//!
//! W²(μ, ν) is the squared distance between the means plus W² between the centred measures. The
//! first term is exact and cheap, so only the second needs transport or bounds.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::data::reduce::{Reduction, kmeans};
use crate::data::{Part, positive};
use crate::numeric::{axpy, rng};
use crate::transport::plan::add_barycentric;
use crate::{Cloud, Matrix, Measure, Observer, Result};

const QUANTIZE_ROUNDS: usize = 4;

/// A small measure, as its mean and its atoms' offsets from that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub mean: Vec<f64>,
    pub centered: Cloud,
    /// The root of the mean squared offset.
    pub radius: f64,
}

impl Shape {
    /// `mass` is positive and sums to one.
    pub fn new(points: Matrix, mass: Vec<f64>) -> Self {
        let mut centered = Cloud { points, mass };
        Self { mean: centered.center(), radius: centered.inertia().sqrt(), centered }
    }

    pub fn points(&self) -> Matrix {
        let mut points = self.centered.points.clone();
        points.shift_rows(1.0, &self.mean);
        points
    }

    /// The same measure on `count` atoms. Halves of the heaviest atoms start in one place, and
    /// part as soon as they are matched with different points.
    pub fn split_to(self, count: usize) -> Self {
        let (mut rows, mut mass): (Vec<usize>, _) =
            ((0..self.centered.len()).collect(), self.centered.mass);
        while mass.len() < count {
            let heaviest = (0..mass.len()).fold(0, |a, b| if mass[b] > mass[a] { b } else { a });
            mass[heaviest] /= 2.0;
            mass.push(mass[heaviest]);
            rows.push(rows[heaviest]);
        }
        Self { centered: Cloud { points: self.centered.points.select_rows(&rows), mass }, ..self }
    }
}

/// How measures become shapes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct View {
    pub basis: Option<Matrix>,
    pub atoms: usize,
}

/// A measure's shape, and the atom of each of its points.
pub(crate) struct Reduced {
    pub shape: Shape,
    owner: Vec<u16>,
}

impl View {
    /// The result depends on the measure alone, so new data is treated as the fitted data was.
    pub fn reduce(&self, measure: &Measure<'_>, observer: &dyn Observer) -> Result<Reduced> {
        let mass = measure.mass();
        let held: Vec<usize> = positive(&mass);
        let origin = measure.select(held[..1].iter().copied());
        let points = measure.project(origin.data(), self.basis.as_ref());
        let (mut shape, owner) = if held.len() > self.atoms {
            let Reduction { atoms, owner } =
                kmeans(&points, &mass, self.atoms, QUANTIZE_ROUNDS, &mut rng(0, 0), observer)?;
            (Shape::new(atoms.points, atoms.mass), owner.iter().map(|&j| j as u16).collect())
        } else {
            let mut owner = vec![0; mass.len()];
            held.iter().zip(0..).for_each(|(&i, atom)| owner[i] = atom);
            let points = if held.len() < mass.len() { points.select_rows(&held) } else { points };
            (Shape::new(points, held.iter().map(|&i| mass[i]).collect()), owner)
        };
        axpy(&mut shape.mean, 1.0, origin.onto(self.basis.as_ref()).data());
        Ok(Reduced { shape, owner })
    }
}

impl Reduced {
    /// The mean of each atom's points, in the full space.
    pub fn lifted(&self, measure: &Measure<'_>) -> Matrix {
        let mut atoms = Matrix::zeros(self.shape.centered.mass.len(), measure.dim());
        for (rows, block) in measure.blocks(0..measure.len()) {
            let mass = measure.mass_of(rows.clone());
            let entries = mass.iter().zip(&self.owner[rows]).enumerate();
            let entries = entries.map(|(i, (&mass, &atom))| (i, atom.into(), mass));
            add_barycentric(&mut atoms, entries, &block, |j| self.shape.centered.mass[j].recip());
        }
        atoms
    }
}

/// The shapes of a part's measures under one view, each made when it is first needed.
pub(crate) struct Shapes {
    view: View,
    made: Vec<OnceLock<Reduced>>,
}

impl Shapes {
    pub fn of(part: &Part<'_>, view: &View) -> Arc<Self> {
        let made = || part.measures.iter().map(|_| OnceLock::new()).collect();
        part.cached(|kept: &Self| kept.view == *view, || Self { view: view.clone(), made: made() })
    }

    /// `item` counts among all the measures.
    pub fn get(&self, part: &Part<'_>, item: usize, observer: &dyn Observer) -> Result<&Reduced> {
        let slot = &self.made[item - part.first];
        if let Some(reduced) = slot.get() {
            return Ok(reduced);
        }
        let reduced = self.view.reduce(&part.measures[item - part.first], observer)?;
        Ok(slot.get_or_init(|| reduced))
    }
}
