//! The panels of a barycenter.

use prwb::numeric::vector::descending;
use prwb::{Barycenter, Distribution, Measures, Observer, Record, Result};

use super::chart::{Color, Plot, Table, beside, brief};
use super::clouds::Clouds;
use super::directions::Directions;
use super::panel::{Panel, Section};
use super::samples::{Naming, roster};
use super::trimmed;
use crate::wording::counted;

/// The title of the section that scores replace, so that a page ranks its clouds only one way.
pub(super) const DISTANCES: &str = "Distance to the barycenter";
const MOST_ITERATIONS: usize = 300;

pub fn barycenter(
    result: &Barycenter,
    measures: &Measures<'_>,
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let kept = trimmed::kept(result.trimmed.as_ref(), measures, |l, cloud| result.kept(l, cloud))?;
    let clouds = Clouds::new(kept.as_ref().unwrap_or(measures), naming, observer)?;
    let basis = result.projection.basis();
    let scene = clouds.projected(result.projection.scaling.as_ref(), basis);
    let atoms = counted(result.mass.len(), "atom");
    let answer = format!(
        "The barycenter averages {}, which {} at a typical distance of {} from it.",
        counted(measures.len(), "cloud"),
        if measures.len() == 1 { "lies" } else { "lie" },
        brief(scene.distance(result.cost))
    );
    let (densities, caption) = scene.densities();
    let (mut over, drawn) = scene.points(false);
    scene.view.draw(
        &mut over,
        scene.frame,
        Color::Ink,
        scene.view.atoms(&result.support, &result.mass)?,
    );
    over.key("barycenter", Color::Ink).key("the clouds", Color::Grey);
    let mut panels = vec![
        Panel::Answer(answer),
        Section::new("The clouds", caption, [densities.figure()]).projected().into(),
        Section::new(
            "Their barycenter",
            format!("Its {atoms}, over the clouds. {drawn}"),
            [over.figure()],
        )
        .into(),
    ];
    // With a basis per measure, the costs by direction are not those of this basis.
    let costs = if result.per_measure.is_some() { &[][..] } else { &result.direction_costs };
    let basis = basis.filter(|_| measures.len() > 1);
    panels.extend(
        basis.map(|basis| Panel::Directions(Directions::new(basis, naming.columns, costs))),
    );

    panels.extend(result.trimmed.iter().flat_map(|found| trimmed::panels(found, measures, &scene)));

    let distances = Vec::from_iter(result.costs.iter().map(|&cost| scene.distance(cost)));
    let mut plot = clouds.samples.by_class("distance", &distances, brief);
    let caption = "Each dot is one cloud. A small cloud lies farther by chance alone.";
    panels.push(Section::new(DISTANCES, caption, [plot.include([0.0, 0.0]).figure()]).into());
    let mut table = clouds.samples.table();
    table
        .numbers("points", measures.sizes())
        .numbers("distance", distances.iter().copied().map(brief));
    if let Some(found) = &result.trimmed {
        table.numbers("points left out", trimmed::counts(found));
    }
    table.ordered(descending(&distances));
    panels.push(roster("cloud", "The farthest come first.", table));
    panels.extend(convergence(result));
    panels.push(Panel::units(&result.projection));
    Ok(panels)
}

/// The barycenter's mean, spread and central interval in each column.
pub fn distribution(found: &Distribution, columns: &[String]) -> Result<Panel> {
    const LEVELS: [(&str, f64); 3] =
        [("2.5% below", 0.025), ("median", 0.5), ("97.5% below", 0.975)];
    let (deviations, quantiles) =
        (found.deviations(), found.quantiles(&LEVELS.map(|level| level.1))?);
    // A column far from zero needs more digits to show its interval.
    let worded = |values: &[f64]| {
        Vec::from_iter(values.iter().zip(&deviations).map(|(&value, &sd)| beside(value, sd)))
    };
    let mut table = Table::default();
    table.texts("column", columns).numbers("mean", worded(found.mean()));
    table.numbers("standard deviation", deviations.iter().copied().map(brief));
    for ((heading, _), row) in LEVELS.into_iter().zip(quantiles.iter_rows()) {
        table.numbers(heading, worded(row));
    }
    let caption = "The average cloud in each column's own units. 95% of it lies between the outer two values.";
    Ok(Section::of_table("The barycenter, column by column", caption, table).into())
}

fn convergence(result: &Barycenter) -> Option<Panel> {
    type Residual = (&'static str, fn(&Record) -> f64);
    const RESIDUALS: [Residual; 3] = [
        ("Marginal error", |record| record.marginal_error),
        ("Gradient", |record| record.gradient_norm),
        ("Movement of the atoms", |record| record.support_change),
    ];
    let last = result.history.len().checked_sub(1).filter(|&last| last > 0)?;
    let figure = |(name, of): Residual| {
        let shown = (0..last).step_by(last.div_ceil(MOST_ITERATIONS)).chain([last]);
        let points = shown.map(|i| [i as f64 + 1.0, of(&result.history[i])]);
        let points = Vec::from_iter(points.filter(|point| point[1].is_normal()));
        let mut plot = Plot::new("iteration", "residual");
        (plot.log[1], plot.whole[0], plot.heading) = (true, true, name.into());
        (!points.is_empty()).then(|| plot.line(Color::Ink, points).figure())
    };
    let state = if result.converged() { "converged" } else { "did not converge" };
    let caption = format!(
        "The solver {state} in {}. Each residual should fall.",
        counted(last + 1, "iteration")
    );
    Some(
        Section::new("Convergence", caption, RESIDUALS.into_iter().filter_map(figure))
            .folded()
            .into(),
    )
}
