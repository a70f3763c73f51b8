//! The SVG elements that charts are made of. They need no style sheet.

use super::text::{escaped, fitted, widest, wrapped};
use super::{Color, Point};

/// The width of a figure. It suits a telephone, and one column of a journal.
pub const WIDTH: f64 = 360.0;
const LINE: f64 = 17.0;

/// A finished drawing, in which all text has been escaped.
pub struct Figure {
    /// What tells it from the other figures of its panel. It may be empty.
    pub heading: String,
    size: Point,
    markup: String,
}

impl Figure {
    /// An SVG element that is also a whole document. `name` is that of its file.
    pub fn svg(&self, name: &str, label: &str) -> String {
        let ([width, height], label) = (self.size.map(f64::round), escaped(label));
        format!(
            "<svg data-name=\"{name}\" xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" \
             aria-label=\"{label}\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" \
             height=\"{height}\" font-family=\"Helvetica, Arial, 'Liberation Sans', sans-serif\" \
             font-size=\"12\" stroke-linecap=\"round\" stroke-linejoin=\"round\">\
             <rect width=\"{width}\" height=\"{height}\" fill=\"{}\"/>{}</svg>",
            Color::Paper,
            self.markup
        )
    }

    pub fn width(&self) -> f64 {
        self.size[0]
    }
}

#[derive(Default)]
pub struct Canvas(String);

/// Path data through `points`.
pub fn through(points: impl IntoIterator<Item = Point>) -> String {
    let step =
        |(i, [x, y]): (usize, Point)| format!("{}{x:.1} {y:.1}", if i == 0 { 'M' } else { 'L' });
    points.into_iter().enumerate().map(step).collect()
}

impl Canvas {
    /// Adds markup whose text the caller has escaped.
    pub(super) fn raw(&mut self, markup: &str) {
        self.0 += markup;
    }

    /// `anchor` is start, middle or end, and `style` has further attributes.
    pub fn styled(&mut self, [x, y]: Point, anchor: &str, style: &str, text: &str) {
        let (y, text) = (y + 4.2, escaped(text));
        self.0 += &format!(
            "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\" {style}>{text}</text>"
        );
    }

    pub fn text(&mut self, at: Point, anchor: &str, color: Color, text: &str) {
        self.styled(at, anchor, &format!("fill=\"{color}\""), text);
    }

    pub fn bold(&mut self, at: Point, anchor: &str, text: &str) {
        self.styled(at, anchor, &format!("fill=\"{}\" font-weight=\"bold\"", Color::Ink), text);
    }

    /// Text that reads upwards.
    pub fn upright(&mut self, [x, y]: Point, anchor: &str, text: &str) {
        let style = format!("fill=\"{}\" transform=\"rotate(-90 {x:.1} {y:.1})\"", Color::Ink);
        self.styled([x, y], anchor, &style, text);
    }

    /// `style` has further attributes.
    pub fn stroke(&mut self, data: &str, color: Color, width: f64, style: &str) {
        self.0 += &format!(
            "<path d=\"{data}\" fill=\"none\" stroke=\"{color}\" stroke-width=\"{width}\" {style}/>"
        );
    }

    pub fn area(&mut self, data: &str, color: Color, opacity: f64) {
        self.0 += &format!("<path d=\"{data}\" fill=\"{color}\" opacity=\"{opacity}\"/>");
    }

    pub fn rectangle(&mut self, [x, y]: Point, [width, height]: Point, color: Color) {
        self.area(&format!("M{x:.1} {y:.1}h{width:.1}v{height:.1}H{x:.1}z"), color, 1.0);
    }

    pub fn circle(&mut self, [x, y]: Point, radius: f64, color: Color) {
        self.0 +=
            &format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\" fill=\"{color}\"/>");
    }

    /// Draws a heading, unless it is empty, and then a legend. Returns their height.
    pub fn header(&mut self, heading: &str, legend: &[(String, Color)], width: f64) -> f64 {
        let mut y = LINE / 2.0;
        let (heading, list) = heading.split_once('\n').unwrap_or((heading, ""));
        if !heading.is_empty() {
            self.bold([2.0, y], "start", &fitted([heading], 0.92 * width)[0]);
            y += LINE;
        }
        for line in wrapped(list, width - 4.0) {
            self.text([2.0, y - 2.0], "start", Color::Ink, &line);
            y += LINE - 3.0;
        }
        let mut x = 2.0;
        let names = fitted(legend.iter().map(|entry| &entry.0), width / 2.0 - 16.0);
        for (name, (_, color)) in names.iter().zip(legend) {
            let length = 13.0 + widest([name]);
            if x + length > width {
                (x, y) = (2.0, y + LINE);
            }
            self.circle([x + 4.5, y], 4.5, *color);
            self.text([x + 13.0, y], "start", Color::Ink, name);
            x += length + 10.0;
        }
        y + if legend.is_empty() { -LINE / 2.0 } else { LINE / 2.0 }
    }

    pub fn finish(self, heading: &str, size: Point) -> Figure {
        Figure { heading: heading.lines().next().unwrap_or_default().into(), size, markup: self.0 }
    }
}
