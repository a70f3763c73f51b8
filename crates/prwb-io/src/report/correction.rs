//! The panels of a batch correction.

use prwb::infer::Reference;
use prwb::numeric::vector::descending;
use prwb::{Measure, Measures, Observer, Result};

use super::chart::{self, Bar, Color, brief};
use super::clouds::Clouds;
use super::panel::{Panel, Section, in_words};
use super::samples::{Naming, roster};
use super::view::View;
use crate::correction::Correction;
use crate::wording::counted;

const MOST_BARS: usize = 16;
/// The most columns that are drawn before and after, and the most that the answer names.
const MOST_COLUMNS: usize = 12;
const MOST_NAMED: usize = 3;

/// `found` has moved each of `measures`, whose classes in `naming` are their batches.
pub fn correction(
    (found, reference): (&Correction, &Reference),
    measures: &Measures<'_>,
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let (moves, columns) = (found.relative(&found.column_moves()), naming.columns);
    let order = descending(&moves);
    let named =
        order.iter().take(MOST_NAMED).map(|&j| format!("{} by {}", columns[j], brief(moves[j])));
    let answers = [
        format!(
            "{} moved onto the barycenter, each by the map of its batch.",
            counted(measures.len(), "sample")
        ),
        format!("In standard deviations, the columns that moved most are {}.", in_words(named)),
    ];
    let bar = |&j: &usize| Bar {
        name: &columns[j],
        value: moves[j],
        label: brief(moves[j]),
        color: Color::Soft,
    };
    let bars =
        chart::bars(&[(String::new(), order.iter().take(MOST_BARS).map(bar).collect())], &[]);

    let before = Clouds::new(measures, naming, observer)?;
    let after = before.moved(|l, points| {
        reference.maps.transport(&Measure::borrowed(points)?, found.maps[l], observer)
    })?;
    let figures = order.iter().take(MOST_COLUMNS).flat_map(|&j| {
        let [first, mut second] =
            [&before, &after].map(|clouds| clouds.seen(View::of_column(j, columns)));
        second.frame = first.frame;
        [(first, "before"), (second, "after")].map(|(scene, when)| {
            let mut plot = scene.densities().0;
            plot.heading = format!("{}, {when}", columns[j]);
            plot.figure()
        })
    });
    let caption = "Each batch's density in the columns that moved most. Batches of like samples should come together.";
    let densities = Section::new("Before and after", caption, figures);

    let each = Vec::from_iter(found.moves.iter_rows().map(|row| found.relative(row)));
    let typical =
        |row: &Vec<f64>| (row.iter().map(|by| by * by).sum::<f64>() / row.len() as f64).sqrt();
    let typical = Vec::from_iter(each.iter().map(typical));
    let mut by_batch = before.samples.by_class("move, in standard deviations", &typical, brief);
    let mut table = before.samples.table();
    table.numbers("points", measures.sizes()).numbers("move", typical.iter().copied().map(brief));
    table
        .texts("moved most in", each.iter().map(|row| &columns[descending(row)[0]]))
        .ordered(descending(&typical));

    let mut panels = Vec::from(answers.map(Panel::Answer));
    panels.extend([
        Section::new(
            "How far each column moved",
            "The root mean square move, in standard deviations.",
            [bars],
        )
        .into(),
        Section::new(
            "How far each sample moved",
            "Each dot is one sample, over all its columns.",
            [by_batch.include([0.0, 0.0]).figure()],
        )
        .into(),
    ]);
    panels.extend(densities.overflowing());
    panels.push(roster("sample", "Those that moved most come first.", table));
    panels.push(Panel::Units("Moves are in the barycenter's standard deviations. Densities are in the columns' own units, after any transform that the model names.".into()));
    Ok(panels)
}
