//! Marks on two axes.

use std::collections::BTreeMap;

use super::axis::Span;
use super::canvas::{Canvas, WIDTH, through};
use super::marks::{Mark, Marks, Shape};
use super::text::{fitted, widest};
use super::{Color, Dot, Figure, Point, density};

/// The width of a figure of which a panel has several.
const SMALL_WIDTH: f64 = 280.0;
/// The height of one of [`Plot::rows`].
const ROW: f64 = 58.0;
/// The shares of the mass inside the contours of a density.
const CONTOURS: [f64; 2] = [0.9, 0.5];

/// Marks on axes that fit them. Points that are not finite are left out.
#[derive(Default)]
pub struct Plot {
    labels: [String; 2],
    marks: Marks,
    legend: Vec<(String, Color)>,
    included: Vec<Point>,
    /// Two corners of a box that is shown, whatever the marks. Those beyond it are left out.
    pub frame: Option<[Point; 2]>,
    /// With a heading, the plot is a small one among others. A second line may be a long list.
    pub heading: String,
    /// A name and a remark for each band of the second axis, from the top. Band i is about y = −i.
    pub rows: Vec<(String, String)>,
    /// Whether both axes have one scale.
    pub equal: bool,
    /// Whether ticks stand only at whole numbers, on each axis.
    pub whole: [bool; 2],
    pub log: [bool; 2],
    /// Whether the axes mean nothing, and so are not drawn.
    pub bare: bool,
}

impl Plot {
    pub fn new(x: impl Into<String>, y: impl Into<String>) -> Self {
        Self { labels: [x.into(), y.into()], ..Self::default() }
    }

    fn mark(
        &mut self,
        shape: Shape,
        color: Color,
        points: impl IntoIterator<Item = Point>,
    ) -> &mut Self {
        self.marks.shapes.push(Mark { shape, color, points: points.into_iter().collect() });
        self
    }

    /// Adds an entry to the legend.
    pub fn key(&mut self, name: impl Into<String>, color: Color) -> &mut Self {
        self.keys(&[(name.into(), color)])
    }

    pub fn keys(&mut self, legend: &[(String, Color)]) -> &mut Self {
        self.legend.extend_from_slice(legend);
        self
    }

    /// Nameless points, which lie under all other marks. They shrink as their number grows.
    pub fn specks(&mut self, color: Color, points: impl IntoIterator<Item = Point>) -> &mut Self {
        self.mark(Shape::Specks, color, points)
    }

    pub fn dots(&mut self, dots: impl IntoIterator<Item = Dot>) -> &mut Self {
        self.marks.dots.extend(dots);
        self
    }

    /// Discs whose areas follow `mass`.
    pub fn bubbles(&mut self, color: Color, points: Vec<Point>, mass: Vec<f64>) -> &mut Self {
        self.mark(Shape::Bubbles(mass), color, points)
    }

    pub fn crosses(&mut self, points: impl IntoIterator<Item = Point>) -> &mut Self {
        self.mark(Shape::Crosses, Color::Ink, points)
    }

    pub fn line(&mut self, color: Color, points: impl IntoIterator<Item = Point>) -> &mut Self {
        self.mark(Shape::Line, color, points)
    }

    /// A stroke that marks a value.
    pub fn tick(&mut self, ends: [Point; 2]) -> &mut Self {
        self.mark(Shape::Tick, Color::Ink, ends)
    }

    pub fn dashes(&mut self, color: Color, points: impl IntoIterator<Item = Point>) -> &mut Self {
        self.mark(Shape::Dashes, color, points)
    }

    /// A thin line between the points of each pair.
    pub fn links(
        &mut self,
        color: Color,
        pairs: impl IntoIterator<Item = [Point; 2]>,
    ) -> &mut Self {
        self.mark(Shape::Links, color, pairs.into_iter().flatten())
    }

    /// A thin line between the dots of each pair of measures.
    pub fn join(&mut self, pairs: &[[usize; 2]]) -> &mut Self {
        let places = BTreeMap::from_iter(self.marks.dots.iter().map(|dot| (dot.measure, dot.at)));
        let ends = |[a, b]: &[usize; 2]| Some([*places.get(a)?, *places.get(b)?]);
        self.links(Color::Soft, pairs.iter().filter_map(ends))
    }

    /// A pale band through (x, low, high).
    pub fn band(&mut self, color: Color, ends: &[[f64; 3]]) -> &mut Self {
        let back = ends.iter().rev().map(|&[x, low, _]| [x, low]);
        self.mark(Shape::Area(0.16), color, ends.iter().map(|&[x, _, high]| [x, high]).chain(back))
    }

    /// The smoothed density of the first coordinates of `points`, across the box `frame`.
    pub fn curve(
        &mut self,
        color: Color,
        frame: [Point; 2],
        points: &[Point],
        mass: &[f64],
    ) -> &mut Self {
        let curve = density::curve(points, mass, padded(frame, 0, 1.1));
        self.band(color, &Vec::from_iter(curve.iter().map(|&[x, y]| [x, 0.0, y])));
        self.mark(Shape::Outline(1.8), color, curve)
    }

    /// Outlines of the densest regions that hold a half and nine tenths of the mass in `frame`.
    pub fn contours(
        &mut self,
        color: Color,
        frame: [Point; 2],
        points: &[Point],
        mass: &[f64],
    ) -> &mut Self {
        let spans = [0, 1].map(|axis| padded(frame, axis, 1.07));
        for (loops, width) in
            density::contours(points, mass, spans, &CONTOURS).into_iter().zip([0.8, 1.6])
        {
            for outline in loops {
                self.mark(Shape::Area(0.07 * width), color, outline.clone());
                self.mark(Shape::Outline(width), color, outline);
            }
        }
        self
    }

    /// The counts of `values`, in equal bins.
    pub fn histogram(&mut self, color: Color, values: &[f64]) -> &mut Self {
        let span = Span::of(values.iter().copied());
        let mut counts = vec![0.0; (2 * values.len().isqrt()).clamp(5, 40)];
        let (last, step) = (counts.len() - 1, span.width() / counts.len() as f64);
        values
            .iter()
            .for_each(|value| counts[(((value - span.low) / step) as usize).min(last)] += 1.0);
        for (bin, count) in counts.into_iter().enumerate() {
            let [a, b] = [0.05, 0.95].map(|end| span.low + (bin as f64 + end) * step);
            self.mark(Shape::Area(0.85), color, [[a, 0.0], [a, count], [b, count], [b, 0.0]]);
        }
        self.whole[1] = true;
        self
    }

    /// A short word that is centred on a point.
    pub fn tag(&mut self, at: Point, text: &str) -> &mut Self {
        self.mark(Shape::Tag(text.into()), Color::Ink, [at])
    }

    /// A name beside a point, if there is room.
    pub fn name(&mut self, at: Point, name: &str) -> &mut Self {
        self.marks.names.push((at, name.into()));
        self
    }

    /// Makes the axes reach `point`.
    pub fn include(&mut self, point: Point) -> &mut Self {
        self.included.push(point);
        self
    }

    fn lifted(&self, point: Point) -> Point {
        [0, 1].map(|axis| if self.log[axis] { point[axis].log10() } else { point[axis] })
    }

    fn spans(&self) -> [Span; 2] {
        let all = self.marks.points().chain(self.included.iter().copied());
        let all: Vec<Point> =
            self.frame.map_or_else(|| all.map(|at| self.lifted(at)).collect(), Vec::from);
        let [xs, ys] = [0, 1].map(|axis| {
            let span = Span::of(all.iter().map(|point| point[axis]));
            span.resized(1.08 * span.width())
        });
        let bands = Span { low: 0.62 - self.rows.len() as f64, high: 0.62 };
        [xs, if self.rows.is_empty() { ys } else { bands }]
    }

    fn ticks(&self, axis: usize, span: Span, most: usize) -> Vec<(f64, String)> {
        match self.log[axis] {
            _ if self.bare || (axis == 1 && !self.rows.is_empty()) => Vec::new(),
            true => span.log_ticks(most),
            false => span.ticks(most, f64::from(self.whole[axis])),
        }
    }

    pub fn figure(&self) -> Figure {
        let width = if self.heading.is_empty() { WIDTH } else { SMALL_WIDTH };
        let [mut xs, mut ys] = self.spans();
        let mut canvas = Canvas::default();
        let top = canvas.header(&self.heading, &self.legend, width) + 6.0;
        let bottom = top
            + match self.rows.len() {
                0 => {
                    width
                        * if self.equal {
                            0.8
                        } else if self.heading.is_empty() {
                            0.66
                        } else {
                            0.44
                        }
                }
                rows => (ROW * rows as f64).max(0.44 * width),
            };
        let labels = self.ticks(1, ys, 6).into_iter().map(|tick| tick.1);
        let has_y_axis = !self.bare && self.rows.is_empty();
        let (left, right) =
            (if has_y_axis { 26.0 + widest(labels).max(20.0) } else { 4.0 }, width - 4.0);
        if self.equal {
            let unit = (xs.width() / (right - left)).max(ys.width() / (bottom - top));
            (xs, ys) = (xs.resized(unit * (right - left)), ys.resized(unit * (bottom - top)));
        }
        let x = |value: f64| left + xs.share(value) * (right - left);
        let y = |value: f64| bottom - ys.share(value) * (bottom - top);

        let mut grid =
            through([[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]);
        let room = widest(self.ticks(0, xs, 7).into_iter().map(|tick| tick.1)) + 12.0;
        for (value, label) in self.ticks(0, xs, (((right - left) / room) as usize).clamp(2, 7)) {
            grid += &through([[x(value), top], [x(value), bottom]]);
            let half = widest([&label]) / 2.0;
            if (half..width - half).contains(&x(value)) {
                canvas.text([x(value), bottom + 11.0], "middle", Color::Soft, &label);
            }
        }
        for (value, label) in self.ticks(1, ys, 6) {
            grid += &through([[left, y(value)], [right, y(value)]]);
            canvas.text([left - 5.0, y(value)], "end", Color::Soft, &label);
        }
        canvas.stroke(&grid, Color::Rule, 1.0, "");
        let remarks = widest(self.rows.iter().map(|row| &row.1));
        let names = fitted(self.rows.iter().map(|row| &row.0), right - left - remarks - 18.0);
        for (row, (name, (_, remark))) in names.iter().zip(&self.rows).enumerate() {
            let level = y(0.62 - row as f64);
            canvas.stroke(&through([[left, level], [right, level]]), Color::Rule, 1.0, "");
            canvas.text([left + 5.0, level + 10.0], "start", Color::Ink, name);
            canvas.text([right - 5.0, level + 10.0], "end", Color::Soft, remark);
        }
        if !self.bare {
            let across = &fitted([&self.labels[0]], right - left)[0];
            canvas.text([(left + right) / 2.0, bottom + 28.0], "middle", Color::Ink, across);
        }
        if has_y_axis {
            canvas.upright(
                [8.0, (top + bottom) / 2.0],
                "middle",
                &fitted([&self.labels[1]], bottom - top + 12.0)[0],
            );
        }
        self.marks.draw(&mut canvas, width, &|point| {
            let [a, b] = self.lifted(point);
            let is_inside = (xs.low..=xs.high).contains(&a) && (ys.low..=ys.high).contains(&b);
            is_inside.then(|| [x(a), y(b)])
        });
        canvas.finish(&self.heading, [width, bottom + if self.bare { 4.0 } else { 38.0 }])
    }
}

/// One side of a box, stretched by `factor`.
fn padded([low, high]: [Point; 2], axis: usize, factor: f64) -> Span {
    let span = Span::of([low[axis], high[axis]]);
    span.resized(factor * span.width())
}
