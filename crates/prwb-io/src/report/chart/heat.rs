//! A matrix as colours.

use prwb::Matrix;
use serde_json::json;

use super::canvas::{Canvas, WIDTH};
use super::text::{attribute, brief, fitted, widest};
use super::{Color, Coloring, Figure};

const LEVELS: usize = 48;
/// From zero to the greatest value. Its lightness only falls, so it also reads in grey.
const RAMP: [[f64; 3]; 5] =
    [[254., 254., 254.], [205., 228., 214.], [106., 170., 178.], [52., 98., 140.], [24., 30., 70.]];
/// Names are printed where a cell has this many units for them.
const NAMED_SIDE: f64 = 12.0;
const STRIP: f64 = 10.0;
const MOST_SIDE: f64 = 600.0;

/// A matrix of numbers from zero up, with a name for each row and column.
pub struct HeatMap<'a> {
    pub values: &'a Matrix,
    pub rows: &'a [String],
    pub columns: &'a [String],
    /// What a value is, such as "distance".
    pub unit: &'a str,
    /// Shown as a strip beside the rows.
    pub coloring: Option<&'a Coloring>,
    /// The measure that each row stands for, or else nothing.
    pub measures: &'a [usize],
}

fn color(level: usize) -> String {
    let at = level as f64 / LEVELS as f64 * (RAMP.len() - 1) as f64;
    let (from, to) = (RAMP[at as usize], RAMP[at as usize + 1]);
    let [r, g, b] = [0, 1, 2].map(|c| (from[c] + at.fract() * (to[c] - from[c])) as u8);
    format!("#{r:02x}{g:02x}{b:02x}")
}

impl HeatMap<'_> {
    pub fn figure(&self) -> Figure {
        let (rows, cols) = (self.values.rows(), self.values.cols());
        let side =
            |count: usize| (MOST_SIDE / count as f64).min((230.0 / count as f64).clamp(15.0, 56.0));
        let names = |names: &[String]| match side(names.len()) >= NAMED_SIDE {
            true => fitted(names, 110.0),
            false => Vec::new(),
        };
        let (row_names, column_names) = (names(self.rows), names(self.columns));
        let (dx, dy) = (side(cols), side(rows));
        let strip = self.coloring.map_or(0.0, |_| STRIP + 3.0);
        let margin = widest(&row_names) + 8.0 + strip;
        let width = (margin + dx * cols as f64 + 4.0).max(WIDTH);
        let left = margin + (width - margin - dx * cols as f64) / 2.0;
        let mut canvas = Canvas::default();
        let top = 4.0 + canvas.header("", self.coloring.map_or(&[], |by| &by.legend), width);
        let bottom = top + dy * rows as f64;
        let (x, y) = (|j: f64| left + dx * j, |i: f64| top + dy * i);

        let greatest = self.values.data().iter().copied().fold(0.0, f64::max);
        // Only zero has the first colour.
        let level = |value: f64| (value / greatest * (LEVELS - 1) as f64).ceil() as usize;
        let mut areas = vec![String::new(); LEVELS];
        for (i, row) in self.values.iter_rows().enumerate() {
            // Rounded edges, so that neighbours meet exactly.
            let [above, below] = [i, i + 1].map(|i| y(i as f64).round());
            let mut j = 0;
            for run in row.chunk_by(|&a, &b| level(a) == level(b)) {
                let [start, end] = [j, j + run.len()].map(|j| x(j as f64).round());
                areas[level(run[0])] += &format!("M{start} {above}H{end}V{below}H{start}");
                j += run.len();
            }
        }
        let length = widest(&column_names);
        let key = bottom + 18.0 + if length < dx { 8.0 } else { length };
        let key_start = width / 2.0 - 1.5 * LEVELS as f64;
        for (level, area) in areas.iter().enumerate() {
            let (start, color) = (key_start + 3.0 * level as f64, color(level));
            canvas.raw(&format!(
                "<path d=\"{area}M{start:.0} {key:.0}h3v10h-3\" fill=\"{color}\" shape-rendering=\"crispEdges\"/>"
            ));
        }
        canvas.stroke(
            &format!("M{key_start:.0} {key:.0}h{}v10H{key_start:.0}z", 3 * LEVELS),
            Color::Grey,
            0.6,
            "",
        );
        canvas.text([key_start - 5.0, key + 5.0], "end", Color::Soft, "0");
        canvas.text([width - key_start + 5.0, key + 5.0], "start", Color::Soft, &brief(greatest));
        canvas.text([width / 2.0, key + 21.0], "middle", Color::Ink, self.unit);

        let labels = Vec::from_iter(self.values.data().iter().map(|&value| brief(value)));
        if dy >= NAMED_SIDE && dx >= widest(&labels) + 3.0 {
            for (at, (label, &value)) in labels.iter().zip(self.values.data()).enumerate() {
                let fill =
                    if level(value) > LEVELS * 6 / 10 { "fill=\"#fff\"" } else { "fill=\"#000\"" };
                canvas.styled(
                    [x((at % cols) as f64 + 0.5), y((at / cols) as f64 + 0.5)],
                    "middle",
                    fill,
                    label,
                );
            }
        }
        for (i, name) in row_names.iter().enumerate() {
            canvas.text([left - strip - 6.0, y(i as f64 + 0.5)], "end", Color::Ink, name);
        }
        for (i, &color) in self.coloring.iter().flat_map(|by| by.colors.iter().enumerate()) {
            canvas.rectangle([left - strip, y(i as f64)], [STRIP, dy + 0.3], color);
        }
        for (j, name) in column_names.iter().enumerate() {
            match length < dx {
                true => canvas.text([x(j as f64 + 0.5), bottom + 10.0], "middle", Color::Ink, name),
                false => canvas.upright([x(j as f64 + 0.5), bottom + 6.0], "end", name),
            }
        }
        // One element serves every cell, since thousands of them would slow the page.
        let cells = json!({
            "rows": self.rows,
            "columns": self.columns,
            "measures": self.measures,
            "unit": self.unit,
            "values": labels.join(" "),
        });
        canvas.raw(&format!(
            "<rect x=\"{left:.1}\" y=\"{top:.1}\" width=\"{:.1}\" height=\"{:.1}\" fill=\"none\" \
             stroke=\"{}\" pointer-events=\"all\" data-cells=\"{}\"/>",
            dx * cols as f64,
            bottom - top,
            Color::Rule,
            attribute(&cells)
        ));
        canvas.finish("", [width, key + 32.0])
    }
}
