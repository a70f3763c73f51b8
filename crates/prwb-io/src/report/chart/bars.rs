//! Horizontal bars with names.

use super::axis::Span;
use super::canvas::{Canvas, WIDTH, through};
use super::text::{fitted, widest};
use super::{Color, Figure};

const ROW: f64 = 18.0;

pub struct Bar<'a> {
    pub name: &'a str,
    pub value: f64,
    /// Printed at the bar's end.
    pub label: String,
    pub color: Color,
}

/// Groups of bars on one scale from zero, each under its heading unless that is empty.
pub fn bars(groups: &[(String, Vec<Bar<'_>>)], legend: &[(String, Color)]) -> Figure {
    let all = || groups.iter().flat_map(|(_, bars)| bars);
    let names = fitted(all().map(|bar| bar.name), 0.4 * WIDTH);
    let span = Span::from_zero(all().map(|bar| bar.value));
    let (margin, labels) = (widest(&names), widest(all().map(|bar| &bar.label)) + 8.0);
    let left = margin + 10.0 + if span.low < 0.0 { labels } else { 0.0 };
    let x = |value: f64| left + span.share(value) * (WIDTH - labels - left);
    let row = (260.0 / names.len() as f64).clamp(ROW, 1.7 * ROW);

    let mut canvas = Canvas::default();
    let (mut y, mut names) = (canvas.header("", legend, WIDTH) + 4.0, names.iter());
    for (heading, bars) in groups {
        if !heading.is_empty() {
            canvas.bold([2.0, y + ROW / 2.0], "start", heading);
            y += ROW + 2.0;
        }
        let top = y;
        for (bar, name) in bars.iter().zip(&mut names) {
            let (middle, end) =
                (y + row / 2.0, x(if bar.value.is_finite() { bar.value } else { 0.0 }));
            canvas.text([margin + 2.0, middle], "end", Color::Ink, name);
            canvas.rectangle([x(0.0), y + 0.16 * row], [end - x(0.0), 0.68 * row], bar.color);
            let (gap, anchor) = if bar.value < 0.0 { (-5.0, "end") } else { (5.0, "start") };
            canvas.text([end + gap, middle], anchor, Color::Soft, &bar.label);
            y += row;
        }
        canvas.stroke(&through([[x(0.0), top], [x(0.0), y]]), Color::Grey, 1.0, "");
        y += 8.0;
    }
    canvas.finish("", [WIDTH, y])
}
