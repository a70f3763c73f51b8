//! The axes on which points are drawn.

use prwb::data::subsample;
use prwb::numeric::random;
use prwb::numeric::svd::principal;
use prwb::{Matrix, Measure, Result, Scaling};

use super::chart::{Color, Plot, Point, brief};

/// The most atoms that a picture shows one by one.
const MOST_ATOMS: usize = 1200;
/// This share of the points, at each end of an axis, may be left out if they lie far away.
const TAIL: f64 = 0.005;

/// The one or two axes on which points are drawn.
pub struct View<'a> {
    scaling: Option<&'a Scaling>,
    axes: Matrix,
    labels: Vec<String>,
}

impl<'a> View<'a> {
    /// The first directions of `basis`. Without one, the columns themselves if there are few, or
    /// else the principal plane of `points`.
    pub fn new(
        scaling: Option<&'a Scaling>,
        basis: Option<&Matrix>,
        columns: &[String],
        points: &Matrix,
    ) -> Self {
        let numbered = |word: &str| vec![format!("{word} 1"), format!("{word} 2")];
        let (axes, labels) = match basis {
            Some(basis) => (basis.leading_columns(basis.cols().min(2)), numbered("direction")),
            None if columns.len() <= 2 => {
                let mark = if scaling.is_some() { ", scaled" } else { "" };
                (
                    Matrix::identity(columns.len()),
                    columns.iter().map(|name| format!("{name}{mark}")).collect(),
                )
            }
            None => {
                let mut points =
                    scaling.map_or_else(|| points.clone(), |by| by.apply(points.clone()));
                let mean = points.weighted_sum(&vec![1.0 / points.rows() as f64; points.rows()]);
                points.shift_rows(-1.0, &mean);
                (principal(&points, 2).1, numbered("principal component"))
            }
        };
        Self { scaling, axes, labels }
    }

    /// Column `j` alone, in its own units.
    pub fn of_column(j: usize, columns: &[String]) -> Self {
        let axes = Matrix::from_fn(columns.len(), 1, |i, _| f64::from(i == j));
        Self { scaling: None, axes, labels: vec![columns[j].clone()] }
    }

    pub fn is_line(&self) -> bool {
        self.axes.cols() == 1
    }

    /// Such as "direction 1 and direction 2".
    pub fn axes(&self) -> String {
        self.labels[..self.axes.cols()].join(" and ")
    }

    /// Such as "direction 1: 0.3, direction 2: 1.2".
    pub fn describe(&self, at: Point) -> String {
        let each = self.labels[..self.axes.cols()].iter().zip(at);
        Vec::from_iter(each.map(|(label, value)| format!("{label}: {}", brief(value)))).join(", ")
    }

    /// Where `points`, in the data's units, are drawn. On a line, the second coordinate is zero.
    pub fn place(&self, points: Matrix) -> Vec<Point> {
        let scaled = if let Some(scaling) = self.scaling { scaling.apply(points) } else { points };
        let places = scaled.times(&self.axes);
        places.iter_rows().map(|row| [row[0], row.get(1).copied().unwrap_or(0.0)]).collect()
    }

    /// The places and masses of atoms. Too many to draw are sampled by mass.
    pub fn atoms(&self, support: &Matrix, mass: &[f64]) -> Result<(Vec<Point>, Vec<f64>)> {
        if mass.len() <= MOST_ATOMS {
            return Ok((self.place(support.clone()), mass.to_vec()));
        }
        let positions = random::positions(MOST_ATOMS, &mut random::rng(0, 0));
        let draws = subsample::points_at(&Measure::borrowed(support)?.with_mass(mass)?, &positions);
        Ok((self.place(draws), vec![1.0; MOST_ATOMS]))
    }

    /// Empty axes. In a plane they show the box `frame`, or else fit what is drawn.
    pub fn plot(&self, frame: Option<[Point; 2]>) -> Plot {
        if self.is_line() {
            return Plot::new(&self.labels[0], "density");
        }
        let mut plot = Plot::new(&self.labels[0], &self.labels[1]);
        (plot.frame, plot.equal) = (frame, true);
        plot
    }

    /// Draws a measure: as discs or, on a line, as its density.
    pub fn draw(
        &self,
        plot: &mut Plot,
        frame: [Point; 2],
        color: Color,
        (places, mass): (Vec<Point>, Vec<f64>),
    ) {
        if self.is_line() {
            plot.curve(color, frame, &places, &mass);
        } else {
            plot.bubbles(color, places, mass);
        }
    }
}

/// Two corners of a box around `points`, less any few that would shrink the rest to a speck.
pub fn frame(points: &[Point]) -> [Point; 2] {
    let [x, y] = [0, 1].map(|axis| {
        let mut values: Vec<f64> = points.iter().map(|point| point[axis]).collect();
        values.sort_by(f64::total_cmp);
        let tail = (TAIL * values.len() as f64) as usize;
        let (low, high) = (values[tail], values[values.len() - 1 - tail]);
        let reach = if high > low { (high - low) / 4.0 } else { f64::INFINITY };
        values.retain(|value| (low - reach..=high + reach).contains(value));
        [values[0], values[values.len() - 1]]
    });
    [[x[0], y[0]], [x[1], y[1]]]
}

pub fn is_within([low, high]: [Point; 2], at: Point) -> bool {
    (0..2).all(|axis| (low[axis]..=high[axis]).contains(&at[axis]))
}
