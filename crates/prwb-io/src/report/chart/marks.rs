//! What a plot draws inside its axes.

use serde_json::json;

use super::canvas::{Canvas, through};
use super::text::{attribute, escaped, fitted, widest};
use super::{Color, Point};

/// Points of different colours are laid down in this many turns, so that none hides the others.
const TURNS: usize = 8;
/// A line of no more points than this marks each.
const MARKED: usize = 30;
/// Up to this many dots are elements of their own.
const CROWD: usize = 1000;

/// A dot that stands for one measure, and is linked to its row of the page's table.
pub struct Dot {
    pub measure: usize,
    pub at: Point,
    pub color: Color,
    /// Its name and values, which are shown on hover and on focus.
    pub tip: String,
}

pub(super) enum Shape {
    Specks,
    /// With their masses.
    Bubbles(Vec<f64>),
    Crosses,
    Line,
    /// A line of this width, whose points are never marked.
    Outline(f64),
    Tick,
    Dashes,
    /// Between each pair of points.
    Links,
    /// Of this opacity.
    Area(f64),
    /// Text that is centred on its point.
    Tag(String),
}

pub(super) struct Mark {
    pub shape: Shape,
    pub color: Color,
    pub points: Vec<Point>,
}

/// Everything inside the axes.
#[derive(Default)]
pub(super) struct Marks {
    pub shapes: Vec<Mark>,
    pub dots: Vec<Dot>,
    /// Names beside points. One that would cover an earlier one is left out.
    pub names: Vec<(Point, String)>,
}

impl Marks {
    pub fn points(&self) -> impl Iterator<Item = Point> {
        let shapes = self.shapes.iter().flat_map(|mark| mark.points.iter().copied());
        shapes.chain(self.dots.iter().map(|dot| dot.at))
    }

    /// `place` gives a point's position in a figure of this `width`, unless it is beyond the axes.
    pub fn draw(&self, canvas: &mut Canvas, width: f64, place: &impl Fn(Point) -> Option<Point>) {
        self.draw_specks(canvas, place);
        let is_above = |mark: &&Mark| {
            matches!(mark.shape, Shape::Tag(_) | Shape::Crosses | Shape::Tick | Shape::Dashes)
        };
        self.shapes.iter().filter(|mark| !is_above(mark)).for_each(|mark| mark.draw(canvas, place));
        self.draw_dots(canvas, place);
        self.shapes.iter().filter(is_above).for_each(|mark| mark.draw(canvas, place));
        self.draw_names(canvas, width, place);
    }

    fn draw_specks(&self, canvas: &mut Canvas, place: &impl Fn(Point) -> Option<Point>) {
        let specks = self.shapes.iter().filter(|mark| matches!(mark.shape, Shape::Specks));
        let placed =
            |mark: &Mark| (mark.color, mark.points.iter().filter_map(|&at| place(at)).collect());
        scatter(canvas, &Vec::from_iter(specks.map(placed)));
    }

    /// So many dots as elements would slow the page, so the script gets them as a list.
    fn draw_crowd(&self, canvas: &mut Canvas, place: &impl Fn(Point) -> Option<Point>) {
        let (mut layers, mut list) = (Vec::<(Color, Vec<Point>)>::new(), Vec::new());
        for Dot { measure, at, color, tip } in &self.dots {
            let Some(at) = place(*at) else { continue };
            match layers.iter_mut().find(|layer| layer.0 == *color) {
                Some(layer) => layer.1.push(at),
                None => layers.push((*color, vec![at])),
            }
            list.push((at.map(|value| (10.0 * value).round() / 10.0), measure, tip));
        }
        scatter(canvas, &layers);
        canvas.raw(&format!("<g data-dots=\"{}\"/>", attribute(&json!(list))));
    }

    fn draw_dots(&self, canvas: &mut Canvas, place: &impl Fn(Point) -> Option<Point>) {
        match self.dots.len() {
            0 => return,
            1..=CROWD => {}
            _ => return self.draw_crowd(canvas, place),
        }
        let radius = (9.0 / (self.dots.len() as f64).powf(0.2)).min(4.5);
        canvas.raw(&format!(
            "<g fill-opacity=\".85\" stroke=\"{}\" stroke-width=\"{:.1}\">",
            Color::Paper,
            radius / 6.0
        ));
        for Dot { measure, at, color, tip } in &self.dots {
            let Some([x, y]) = place(*at) else { continue };
            canvas.raw(&format!(
                "<circle data-measure=\"{measure}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\" \
                 fill=\"{color}\"><title>{}</title></circle>",
                escaped(tip)
            ));
        }
        canvas.raw("</g>");
    }

    fn draw_names(&self, canvas: &mut Canvas, width: f64, place: &impl Fn(Point) -> Option<Point>) {
        let mut taken: Vec<[f64; 3]> = Vec::new();
        let names = fitted(self.names.iter().map(|name| &name.1), width / 3.0);
        for ((at, _), name) in self.names.iter().zip(names) {
            let Some([x, y]) = place(*at) else { continue };
            let length = widest([&name]);
            let (anchor, gap) =
                if x + 7.0 + length < width { ("start", 7.0) } else { ("end", -7.0) };
            let left = x + gap - if gap < 0.0 { length } else { 0.0 };
            let is_clear = |&[from, to, level]: &[f64; 3]| {
                to < left || from > left + length || (level - y).abs() > 12.0
            };
            if taken.iter().all(is_clear) {
                taken.push([left - 10.0, left + length + 10.0, y]);
                canvas.text([x + gap, y], anchor, Color::Ink, &name);
            }
        }
    }
}

/// Draws the points of each colour. They shrink as their number grows.
fn scatter(canvas: &mut Canvas, layers: &[(Color, Vec<Point>)]) {
    let count = layers.iter().map(|layer| layer.1.len()).sum::<usize>().max(1) as f64;
    let width = (26.0 / count.powf(0.28)).clamp(2.0, 6.0).round();
    for turn in 0..TURNS {
        for (color, points) in layers.iter().filter(|layer| layer.1.len() > turn) {
            let chosen = points.iter().skip(turn).step_by(TURNS);
            let data: String = chosen.map(|[x, y]| format!("M{x:.1} {y:.1}h0")).collect();
            canvas.stroke(&data, *color, width, "opacity=\".65\"");
        }
    }
}

impl Mark {
    fn draw(&self, canvas: &mut Canvas, place: &impl Fn(Point) -> Option<Point>) {
        let Self { shape, color, points } = self;
        if points.is_empty() {
            return;
        }
        let placed = || points.iter().filter_map(|&point| place(point));
        match shape {
            Shape::Specks => {}
            Shape::Bubbles(mass) => {
                let total = mass.iter().sum::<f64>();
                let typical = mass.iter().map(|p| p * p).sum::<f64>() / total;
                let usual = (typical / total).powf(0.25) * 8.0;
                for (&point, p) in points.iter().zip(mass) {
                    let radius = (usual * (p / typical).sqrt()).min(11.0);
                    place(point)
                        .filter(|_| radius > 0.3)
                        .inspect(|&at| canvas.circle(at, radius, *color));
                }
            }
            Shape::Crosses => {
                let cross = |[x, y]: Point| format!("M{:.1} {:.1}l6 6m0 -6l-6 6", x - 3.0, y - 3.0);
                canvas.stroke(&placed().map(cross).collect::<String>(), *color, 1.3, "");
            }
            Shape::Line => {
                canvas.stroke(&through(placed()), *color, 1.8, "");
                placed()
                    .filter(|_| points.len() <= MARKED)
                    .for_each(|at| canvas.circle(at, 3.2, *color));
            }
            Shape::Outline(width) => canvas.stroke(&through(placed()), *color, *width, ""),
            Shape::Tick => canvas.stroke(&through(placed()), *color, 2.0, ""),
            Shape::Dashes => {
                canvas.stroke(&through(placed()), *color, 1.3, "stroke-dasharray=\"4 4\"")
            }
            Shape::Links => {
                let link = |pair: &[Point]| Some(through([place(pair[0])?, place(pair[1])?]));
                let data: String = points.chunks(2).filter_map(link).collect();
                canvas.stroke(&data, *color, 0.7, "opacity=\".45\"");
            }
            Shape::Area(opacity) => canvas.area(&through(placed()), *color, *opacity),
            Shape::Tag(text) => placed().for_each(|at| canvas.bold(at, "middle", text)),
        }
    }
}
