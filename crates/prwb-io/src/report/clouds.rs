//! Clouds seen in a subspace, and the columns behind its directions.

use prwb::data::subsample;
use prwb::numeric::random;
use prwb::numeric::svd::principal;
use prwb::{Matrix, Measure, Measures, Observer, Result, Scaling};

use super::chart::{self, Bar, Color, Coloring, Plot, Point};
use super::{Naming, Panel, some_of};
use crate::wording::counted;

/// The most dots in a picture, and the most clouds that they come from.
const MOST_DOTS: usize = 4000;
const MOST_CLOUDS: usize = 1000;
/// The most atoms that a picture shows one by one.
const MOST_ATOMS: usize = 1200;
/// This share of the dots, at each end of an axis, may be left out if they lie far away.
const TAIL: f64 = 0.005;
const BINS: usize = 80;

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

    pub fn is_line(&self) -> bool {
        self.axes.cols() == 1
    }

    /// Such as "direction 1 and direction 2".
    pub fn axes(&self) -> String {
        self.labels[..self.axes.cols()].join(" and ")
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
        let positions = prwb::numeric::random::positions(MOST_ATOMS, &mut random::rng(0, 0));
        let draws = subsample::points_at(&Measure::borrowed(support)?.with_mass(mass)?, &positions);
        Ok((self.place(draws), vec![1.0; MOST_ATOMS]))
    }

    /// Empty axes, for the box between the corners of `frame`.
    pub fn plot(&self, frame: [Point; 2]) -> Plot {
        if self.is_line() {
            return Plot::new(&self.labels[0], "density");
        }
        let mut plot = Plot::new(&self.labels[0], &self.labels[1]);
        plot.frame(frame).equal = true;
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
            density(plot, frame, color, &places, &mass);
        } else {
            plot.bubbles(color, places, mass);
        }
    }
}

/// A sample of some measures' points, ready to be drawn.
pub struct Scene<'a> {
    pub view: View<'a>,
    /// Two corners of a box that holds all but far outliers.
    pub frame: [Point; 2],
    pub coloring: Coloring,
    layers: Vec<(Color, Vec<Point>)>,
    total: usize,
}

impl<'a> Scene<'a> {
    pub fn new(
        measures: &Measures<'_>,
        naming: Naming<'_>,
        scaling: Option<&'a Scaling>,
        basis: Option<&Matrix>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (chosen, mut counts) = (some_of(measures.len(), MOST_CLOUDS), vec![0; measures.len()]);
        chosen.iter().for_each(|&l| counts[l] = measures.sizes()[l].min(MOST_DOTS / chosen.len()));
        let draws = subsample::drawn(measures, &counts, &mut random::rng(0, 0), observer)?;
        let view =
            View::new(scaling, basis, naming.columns, &Matrix::stack(measures.dim(), &draws));
        let coloring = coloring(naming);
        let mut layers: Vec<(Color, Vec<Point>)> = Vec::new();
        for (draws, &color) in
            draws.into_iter().zip(&coloring.colors).filter(|pair| pair.0.rows() > 0)
        {
            let places = view.place(draws);
            match layers.iter_mut().find(|layer| layer.0 == color) {
                Some(layer) => layer.1.extend(places),
                None => layers.push((color, places)),
            }
        }
        let frame = frame(&layers.iter().flat_map(|layer| layer.1.clone()).collect::<Vec<_>>());
        Ok(Self { view, frame, coloring, layers, total: measures.sizes().iter().sum() })
    }

    /// The clouds in their colours with a legend, or else all in grey.
    pub fn plot(&self, colored: bool) -> Plot {
        let mut plot = self.view.plot(self.frame);
        for (color, places) in &self.layers {
            let color = if colored { *color } else { Color::Grey };
            if self.view.is_line() {
                density(&mut plot, self.frame, color, places, &vec![1.0; places.len()]);
            } else {
                plot.dots(color, places.iter().copied());
            }
        }
        for (name, color) in self.coloring.legend.iter().filter(|_| colored) {
            plot.key(name, *color);
        }
        plot
    }

    /// Says what the picture leaves out.
    pub fn caption(&self) -> String {
        let dots = || self.layers.iter().flat_map(|layer| &layer.1);
        let (drawn, all) = (dots().count(), counted(self.total, "point"));
        let text = match drawn < self.total {
            true => format!("{}, drawn by mass from a total of {all}.", counted(drawn, "dot")),
            false => format!("{all}, drawn by mass."),
        };
        text + &beyond(self.frame, dots())
    }
}

/// A sentence to add to a caption, if any of `points` lie outside `frame`.
pub fn beyond<'a>([low, high]: [Point; 2], points: impl IntoIterator<Item = &'a Point>) -> String {
    let is_far = |at: &&Point| (0..2).any(|axis| at[axis] < low[axis] || at[axis] > high[axis]);
    match points.into_iter().filter(is_far).count() {
        0 => String::new(),
        far => format!(" The axes are not stretched to reach {}.", counted(far, "far dot")),
    }
}

/// By name if there are few measures, or else by class, or else all alike.
fn coloring(naming: Naming<'_>) -> Coloring {
    let alike =
        || Coloring { colors: vec![Color::Series(0); naming.names.len()], legend: Vec::new() };
    let by_name =
        (naming.names.len() <= Color::COUNT).then(|| Coloring::by(naming.names)).flatten();
    by_name.or_else(|| Coloring::by(naming.classes?)).unwrap_or_else(alike)
}

/// Two corners of a box around `points`, less any few that would shrink the rest to a speck.
pub fn frame(points: &[Point]) -> [Point; 2] {
    let [x, y] = [0, 1].map(|axis| {
        let mut values: Vec<f64> = points.iter().map(|point| point[axis]).collect();
        values.sort_by(f64::total_cmp);
        let tail = (TAIL * values.len() as f64) as usize;
        let (low, high) = (values[tail], values[values.len() - 1 - tail]);
        let reach = if high > low { (high - low) / 2.0 } else { f64::INFINITY };
        values.retain(|value| (low - reach..=high + reach).contains(value));
        [values[0], values[values.len() - 1]]
    });
    [[x[0], y[0]], [x[1], y[1]]]
}

/// Draws masses on a line, smoothed by a Gaussian of one width for the whole frame.
fn density(
    plot: &mut Plot,
    [[low, _], [high, _]]: [Point; 2],
    color: Color,
    places: &[Point],
    mass: &[f64],
) {
    let width = if high > low { (high - low) / 50.0 } else { low.abs().max(1.0) / 50.0 };
    let (start, step) = (low - 3.0 * width, (high - low + 6.0 * width) / BINS as f64);
    let total = mass.iter().sum::<f64>() * width * std::f64::consts::TAU.sqrt();
    let at = |bin: usize| {
        let x = start + step * bin as f64;
        let terms =
            places.iter().zip(mass).map(|(at, p)| p * (-0.5 * ((at[0] - x) / width).powi(2)).exp());
        [x, 0.0, terms.sum::<f64>() / total]
    };
    let curve: Vec<[f64; 3]> = (0..=BINS).map(at).collect();
    plot.band(color, &curve).line(color, curve.iter().map(|&[x, _, y]| [x, y]));
}

pub(super) const DIRECTIONS: &str = "The columns behind each direction";

/// The heaviest columns of the first directions. `costs` has each direction's, or is empty.
pub fn directions(basis: &Matrix, columns: &[String], costs: &[f64]) -> Panel {
    let (shown, total) = (basis.cols().min(4), costs.iter().sum::<f64>());
    let most = (14 / shown).clamp(4, 10).min(columns.len());
    let group = |k: usize| {
        let mut order: Vec<usize> = (0..columns.len()).collect();
        order.sort_by(|&a, &b| basis[(b, k)].abs().total_cmp(&basis[(a, k)].abs()));
        let bar = |&j: &usize| {
            let value = basis[(j, k)];
            let label = format!("{value:+.2}").replace('-', "−");
            Bar {
                name: &columns[j],
                value,
                label,
                color: if value < 0.0 { Color::Grey } else { Color::Series(6) },
            }
        };
        let share = costs.get(k).filter(|_| total > 0.0 && costs.len() > 1);
        let share = share.map(|cost| format!(": {:.0}% of the cost", 100.0 * cost / total));
        (
            format!("Direction {}{}", k + 1, share.unwrap_or_default()),
            order[..most].iter().map(bar).collect(),
        )
    };
    let mut caption = match most < columns.len() {
        true => format!("The {most} largest weights among {}.", counted(columns.len(), "column")),
        false => "Each direction has length one.".into(),
    };
    if shown < basis.cols() {
        caption += &format!(" The first {shown} of {} directions are shown.", basis.cols());
    }
    let groups: Vec<_> = (0..shown).map(group).collect();
    Panel::new(DIRECTIONS, caption, chart::bars(&groups, &[]))
}
