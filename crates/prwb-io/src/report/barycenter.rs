//! The panels of a barycenter.

use prwb::{Barycenter, Measures, Observer, Record, Result};

use super::chart::{self, Bar, Color, Coloring, Plot, brief};
use super::clouds::{Scene, directions};
use super::{Naming, Panel, evenly};
use crate::wording::counted;

const MOST_BARS: usize = 16;
const MOST_ITERATIONS: usize = 300;

pub fn barycenter(
    result: &Barycenter,
    measures: &Measures<'_>,
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let basis = result.projection.basis();
    let scene = Scene::new(measures, naming, result.projection.scaling.as_ref(), basis, observer)?;
    let mut over = scene.plot(false);
    scene.view.draw(
        &mut over,
        scene.frame,
        Color::Ink,
        scene.view.atoms(&result.support, &result.mass)?,
    );
    over.key("barycenter", Color::Ink).key("the clouds", Color::Grey);
    let atoms = counted(result.mass.len(), "atom");
    let mut panels = vec![
        Panel::new("The clouds", scene.caption(), scene.plot(true).figure()),
        Panel::new(
            "Their barycenter",
            format!("The mass of its {atoms}, on the same axes."),
            over.figure(),
        ),
    ];
    // With a basis per measure, the costs by direction are not those of this basis.
    let costs =
        if result.per_measure.as_ref().is_some() { &[][..] } else { &result.direction_costs };
    panels.extend(basis.map(|basis| directions(basis, naming.columns, costs)));
    panels.extend(distances(&result.costs, naming.names, &scene.coloring));
    panels.extend(convergence(result));
    Ok(panels)
}

fn distances(costs: &[f64], names: &[String], coloring: &Coloring) -> Vec<Panel> {
    let distances: Vec<f64> = costs.iter().map(|cost| cost.max(0.0).sqrt()).collect();
    let mut order: Vec<usize> = (0..names.len()).collect();
    order.sort_by(|&a, &b| distances[b].total_cmp(&distances[a]));
    let bar = |&l: &usize| Bar {
        name: &names[l],
        value: distances[l],
        label: brief(distances[l]),
        color: coloring.colors[l],
    };
    let bars = order.iter().take(MOST_BARS).map(bar).collect();
    let legend = if names.len() > Color::COUNT { &coloring.legend[..] } else { &[] };
    let figure = chart::bars(&[(String::new(), bars)], legend);
    let (title, fact) = ("Distance to the barycenter", ["farthest".to_owned()]);
    if names.len() <= MOST_BARS {
        return vec![
            Panel::new(title, "The root of each measure's transport cost.", figure).replacing(fact),
        ];
    }
    let all = counted(names.len(), "measure");
    let mut spread = Plot::new("distance to the barycenter", "measures");
    spread.histogram(Color::Series(0), &distances);
    vec![
        Panel::new(title, format!("The farthest {MOST_BARS} of {all}."), figure).replacing(fact),
        Panel::new("All the distances", format!("How the {all} are spread."), spread.figure()),
    ]
}

fn convergence(result: &Barycenter) -> Option<Panel> {
    type Residual = (&'static str, fn(&Record) -> f64);
    const RESIDUALS: [Residual; 3] = [
        ("marginal error", |record| record.marginal_error),
        ("gradient", |record| record.gradient_norm),
        ("support's movement", |record| record.support_change),
    ];
    let last = result.history.len().checked_sub(1).filter(|&last| last > 0)?;
    let shown = [evenly(last, MOST_ITERATIONS), vec![last]].concat();
    let mut plot = Plot::new("iteration", "residual");
    (plot.log_y, plot.whole[0]) = (true, true);
    for (index, (name, of)) in RESIDUALS.into_iter().enumerate() {
        let points = shown.iter().map(|&i| [i as f64 + 1.0, of(&result.history[i])]);
        let points: Vec<_> = points.filter(|point| point[1].is_normal()).collect();
        if !points.is_empty() {
            plot.line(Color::Series(index), points).key(name, Color::Series(index));
        }
    }
    let state = if result.converged() { "Converged" } else { "Did not converge" };
    let caption = format!("{state} in {}.", counted(last + 1, "iteration"));
    Some(Panel::new("Convergence", caption, plot.figure()))
}
