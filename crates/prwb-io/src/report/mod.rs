//! A result as one self-contained page, with no script and no request to any server.
//!
//! A page is a [`Summary`] and some [`Panel`]s. Each kind of result has a function that returns
//! its panels, which it builds from the figures in [`chart`]. Text is escaped where it enters
//! markup, in [`chart`] and here, so the functions for results handle plain strings only.

mod barycenter;
pub mod chart;
pub mod clouds;
mod cluster;
mod distance;
mod infer;
mod predict;

pub use barycenter::barycenter;
pub use cluster::{Clusters, centers, clusters};
pub use distance::{by_dim, distance, pairwise};
pub use infer::{add_curves, add_review, comparison, scores};
pub use predict::predictor;

use crate::Summary;
use chart::{Figure, escaped};

/// The report's name in an output folder.
pub const FILE: &str = "report.html";

/// What the input calls its parts.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    /// One for each measure.
    pub names: &'a [String],
    /// One for each coordinate.
    pub columns: &'a [String],
    /// Each measure's known class. An empty one is unknown.
    pub classes: Option<&'a [String]>,
}

impl crate::DataSet {
    pub fn naming(&self) -> Naming<'_> {
        Naming { names: &self.names, columns: &self.columns, classes: self.labels.as_deref() }
    }
}

/// A figure with its title and a caption.
pub struct Panel {
    title: String,
    caption: String,
    figure: Figure,
    wide: bool,
    replaced: Vec<String>,
}

impl Panel {
    pub fn new(title: impl Into<String>, caption: impl Into<String>, figure: Figure) -> Self {
        Self {
            title: title.into(),
            caption: caption.into(),
            figure,
            wide: false,
            replaced: Vec::new(),
        }
    }

    /// Takes the page's whole width, not half.
    pub fn wide(self) -> Self {
        Self { wide: true, ..self }
    }

    /// Leaves the summary's facts of these names off the page, since this panel shows them.
    pub fn replacing(self, facts: impl IntoIterator<Item = String>) -> Self {
        Self { replaced: facts.into_iter().collect(), ..self }
    }
}

/// The whole HTML document.
pub fn page(summary: &Summary, panels: &[Panel]) -> String {
    let is_replaced = |name: &String| panels.iter().any(|panel| panel.replaced.contains(name));
    let fact = |(name, value): &(String, String)| {
        format!("<div><dt>{}</dt><dd>{}</dd></div>", escaped(name), escaped(value))
    };
    let facts: String =
        summary.facts.iter().filter(|fact| !is_replaced(&fact.0)).map(fact).collect();
    let notes: String =
        summary.notes.iter().map(|note| format!("<li>{}</li>", escaped(note))).collect();
    let notes = if notes.is_empty() { notes } else { format!("<ul>{notes}</ul>") };
    let section = |Panel { title, caption, figure, wide, .. }: &Panel| {
        let (class, title, caption) =
            (if *wide { "wide" } else { "half" }, escaped(title), escaped(caption));
        format!("<section class=\"{class}\"><h2>{title}</h2><p>{caption}</p>\n{figure}</section>\n")
    };
    format!(
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style></head>
<body><h1>{title}</h1><dl>{facts}</dl>{notes}
<main>{sections}</main><footer>prwb {version}</footer></body></html>
"#,
        title = escaped(&summary.title),
        style = include_str!("style.css"),
        sections = panels.iter().map(section).collect::<String>(),
        version = env!("CARGO_PKG_VERSION"),
    )
}

/// At most `most` of the numbers below `count`, evenly spaced.
fn evenly(count: usize, most: usize) -> Vec<usize> {
    let kept = count.min(most);
    (0..kept).map(|i| i * count / kept).collect()
}

/// At most `most` of the numbers below `count`, ascending. They are drawn at random, since even
/// steps could fall in with a pattern in the input's order.
fn some_of(count: usize, most: usize) -> Vec<usize> {
    prwb::data::subsample::some_of(
        (0..count).collect(),
        most,
        &mut prwb::numeric::random::rng(0, 0),
    )
}
