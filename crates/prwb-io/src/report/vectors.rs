//! The panels of samples that a vectorizer has described.

use prwb::Matrix;
use prwb::data::moments::equal;
use prwb::numeric::svd::principal;

use super::chart::{Plot, brief};
use super::panel::{Panel, Section};
use super::samples::{Naming, Samples, roster};
use crate::wording::counted;

/// `vectors` has a row for each sample.
pub fn vectors(vectors: &Matrix, naming: Naming<'_>, sizes: &[usize]) -> Vec<Panel> {
    let (samples, count) = (Samples::new(naming), vectors.rows());
    let answer = format!(
        "Each of {} is now a row of {}.",
        counted(count, "sample"),
        counted(vectors.cols(), "feature")
    );
    let mut panels = vec![
        Panel::Answer(answer),
        Panel::Units("The map is in standard deviations of the features.".into()),
    ];
    let mut table = samples.table();
    table.numbers("points", sizes);
    if count > 2 {
        let mut features = vectors.clone();
        features.shift_rows(-1.0, &vectors.weighted_sum(&equal(count)));
        let mut features = features.transpose();
        let squares = features.squared_norms();
        features.scale_rows(|f| {
            if squares[f] > 1e-20 { (count as f64 / squares[f]).sqrt() } else { 0.0 }
        });
        let features = features.transpose();
        let places = features.times(&principal(&features, 2).1);
        let axes = ["principal component 1", "principal component 2"];
        let mut plot = Plot::new(axes[0], axes[1]);
        let dot = |l: usize| {
            let at = [places[(l, 0)], places[(l, 1)]];
            samples.dot(l, at, &format!("at {}, {}", brief(at[0]), brief(at[1])))
        };
        plot.dots(samples.drawn().into_iter().map(dot)).keys(&samples.coloring.legend).equal = true;
        for (k, axis) in axes.into_iter().enumerate() {
            table.numbers(axis, places.column(k).into_iter().map(brief));
        }
        let caption = "Each dot is one sample. Samples with similar features lie close together.";
        panels.push(Section::new("A map of the samples", caption, [plot.figure()]).into());
    }
    panels.push(roster("sample", "They are in the order of the input.", table));
    panels
}
