//! Clouds as densities or as points, from a sample of their points.

use prwb::data::moments::{Spread, equal};
use prwb::data::subsample;
use prwb::numeric::random;
use prwb::{Matrix, Measures, Observer, Result, Scaling};

use super::chart::{Color, Plot, Point};
use super::samples::{Naming, Samples, some_of};
use super::view::{View, frame, is_within};
use crate::wording::counted;

/// The most points that are drawn one by one, and the most clouds that they come from.
const MOST_SPECKS: usize = 4000;
const MOST_CLOUDS: usize = 1000;
/// Densities rest on more points than are drawn: up to this many, or this many coordinates.
const MOST_DRAWS: usize = 20_000;
const MOST_VALUES: usize = 2_000_000;
/// A density of fewer points says little, so they are drawn as they are.
const LEAST_FOR_CONTOURS: usize = 100;

/// Some points of each cloud, and the mean of all its points.
#[derive(Clone)]
pub struct Clouds<'a> {
    pub samples: Samples<'a>,
    pub means: Matrix,
    draws: Vec<Matrix>,
    total: usize,
}

impl<'a> Clouds<'a> {
    pub fn new(
        measures: &Measures<'_>,
        naming: Naming<'a>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (chosen, mut counts) = (some_of(measures.len(), MOST_CLOUDS), vec![0; measures.len()]);
        let each = (MOST_VALUES / measures.dim()).clamp(MOST_SPECKS, MOST_DRAWS) / chosen.len();
        chosen.iter().for_each(|&l| counts[l] = measures.sizes()[l].min(each));
        Ok(Self {
            samples: Samples::new(naming),
            means: Spread::of(measures, &equal(measures.len()), observer)?.means,
            draws: subsample::drawn(measures, &counts, &mut random::rng(0, 0), observer)?,
            total: measures.sizes().iter().sum(),
        })
    }

    /// The clouds after `map` has moved the drawn points of each. The means stay as they were.
    pub fn moved(&self, map: impl Fn(usize, &Matrix) -> Result<Matrix>) -> Result<Self> {
        let mut moved = self.clone();
        for (l, points) in moved.draws.iter_mut().enumerate().filter(|one| one.1.rows() > 0) {
            *points = map(l, points)?;
        }
        Ok(moved)
    }

    /// The clouds on the first directions of `basis`, or on the best axes that there are without.
    pub fn projected<'b>(
        &'b self,
        scaling: Option<&'b Scaling>,
        basis: Option<&Matrix>,
    ) -> Scene<'b> {
        let all = Matrix::stack(self.means.cols(), &self.draws);
        self.seen(View::new(scaling, basis, self.samples.naming.columns, &all))
    }

    pub fn seen<'b>(&'b self, view: View<'b>) -> Scene<'b> {
        let mut layers: Vec<Layer> = Vec::new();
        let colored = self.draws.iter().zip(&self.samples.coloring.colors);
        for (draws, &color) in colored.filter(|pair| pair.0.rows() > 0) {
            let at = layers.iter().position(|layer| layer.color == color).unwrap_or_else(|| {
                layers.push(Layer { color, places: Vec::new(), mass: Vec::new() });
                layers.len() - 1
            });
            layers[at].places.extend(view.place(draws.clone()));
            layers[at].mass.extend(equal(draws.rows()));
        }
        let frame = frame(&Vec::from_iter(layers.iter().flat_map(|layer| layer.places.clone())));
        Scene { clouds: self, view, frame, layers }
    }
}

/// The points of one colour, weighted so that each cloud counts the same.
struct Layer {
    color: Color,
    places: Vec<Point>,
    mass: Vec<f64>,
}

/// Clouds on some axes.
pub struct Scene<'a> {
    clouds: &'a Clouds<'a>,
    pub view: View<'a>,
    /// Two corners of a box that holds all but far outliers.
    pub frame: [Point; 2],
    layers: Vec<Layer>,
}

impl Scene<'_> {
    fn places(&self) -> impl Iterator<Item = &Point> {
        self.layers.iter().flat_map(|layer| &layer.places)
    }

    /// Where each cloud's mean is drawn.
    pub fn means(&self) -> Vec<Point> {
        self.view.place(self.clouds.means.clone())
    }

    /// The density of each colour's clouds, and a caption. In a plane, each mean is a dot too.
    pub fn densities(&self) -> (Plot, String) {
        let (samples, mut plot) = (&self.clouds.samples, self.view.plot(None));
        plot.keys(&samples.coloring.legend);
        if self.view.is_line() {
            for Layer { color, places, mass } in &self.layers {
                plot.curve(*color, self.frame, places, mass);
            }
            return (plot, "Smoothed densities, in which each cloud counts the same.".into());
        }
        let (few, many): (Vec<_>, Vec<_>) =
            self.layers.iter().partition(|layer| layer.places.len() < LEAST_FOR_CONTOURS);
        let mut caption = String::from("Each large dot is the mean of one cloud.");
        if !many.is_empty() {
            caption = "Each dot is the mean of one cloud. The outlines hold a half and nine tenths of the points.".into();
        }
        for Layer { color, places, mass } in many {
            plot.contours(*color, self.frame, places, mass);
        }
        for Layer { color, places, .. } in few {
            plot.specks(*color, places.iter().copied().filter(|&at| is_within(self.frame, at)));
        }
        let means = self.means();
        let dot = |l: usize| samples.dot(l, means[l], &self.view.describe(means[l]));
        plot.dots(samples.drawn().into_iter().map(dot));
        (plot, caption)
    }

    /// The frame, stretched to hold `points`.
    pub fn frame_with(&self, points: &[Point]) -> [Point; 2] {
        points.iter().fold(self.frame, |[low, high], &[x, y]| {
            [[low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]]
        })
    }

    /// The points in their colours with a legend, or else all in grey, and a caption.
    pub fn points(&self, colored: bool) -> (Plot, String) {
        let (mut plot, all) =
            (self.view.plot(Some(self.frame)), counted(self.clouds.total, "point"));
        if colored {
            plot.keys(&self.clouds.samples.coloring.legend);
        }
        let (count, mut drawn) = (self.places().count(), 0);
        for Layer { color, places, mass } in &self.layers {
            let color = if colored { *color } else { Color::Grey };
            if self.view.is_line() {
                plot.curve(color, self.frame, places, mass);
                drawn += places.len();
            } else {
                let chosen = some_of(places.len(), (MOST_SPECKS * places.len()).div_ceil(count));
                drawn += chosen.len();
                plot.specks(color, chosen.into_iter().map(|at| places[at]));
            }
        }
        let mut caption = match drawn < self.clouds.total {
            true => format!(
                "The picture uses {}, drawn from a total of {all}.",
                counted(drawn, "point")
            ),
            false => format!("The picture uses {all}."),
        };
        let far = self.places().filter(|&&at| !is_within(self.frame, at)).count();
        if far > 0 {
            caption += &format!(" The axes do not reach {}.", counted(far, "far point"));
        }
        (plot, caption)
    }

    /// The distance for a `cost`. One that only rounding keeps from zero is zero.
    pub fn distance(&self, cost: f64) -> f64 {
        let [low, high] = self.frame;
        let is_rounding = cost < 1e-14 * (high[0] - low[0]).powi(2);
        if is_rounding { 0.0 } else { cost.max(0.0).sqrt() }
    }
}
