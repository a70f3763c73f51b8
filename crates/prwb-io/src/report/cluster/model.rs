//! The centres of a clustering, and how they were found.

use prwb::{Candidate, Center, Clustering, Matrix, Model, Result};

use crate::report::chart::{Color, Plot};
use crate::report::directions::Directions;
use crate::report::panel::{Panel, Section};
use crate::report::view::{View, frame};
use crate::wording::counted;

const MOST_CENTERS: usize = 12;

/// Adds how `fit` was found to the panels of its items, and its centres if the `columns` mean anything.
pub fn add_fit(
    panels: &mut Vec<Panel>,
    (fit, candidates): (&Clustering, &[Candidate]),
    columns: Option<&[String]>,
) -> Result<()> {
    panels.extend(stability(candidates, fit.model.centers.len()));
    if let Some(columns) = columns {
        panels.extend(pictures(&fit.model, columns)?);
    }
    if fit.history.iter().any(|round| (round.cost - fit.cost).abs() > 1e-6 * fit.cost) {
        let mut plot = Plot::new("round", "mean cost");
        let costs = fit.history.iter().enumerate().map(|(i, round)| [i as f64, round.cost]);
        plot.line(Color::Ink, costs).whole[0] = true;
        let caption = "The cost can rise while the subspace turns.";
        panels.push(Section::new("Convergence", caption, [plot.figure()]).folded().into());
    }
    Ok(())
}

/// A model that no longer has the clouds that it was fitted to.
pub fn centers(model: &Model, columns: &[String]) -> Result<Vec<Panel>> {
    let answer = format!(
        "This model puts a cloud with the nearest of {}.",
        counted(model.centers.len(), "centre")
    );
    let mut panels = vec![Panel::Answer(answer), Panel::units(&model.projection)];
    panels.extend(pictures(model, columns)?);
    Ok(panels)
}

/// The centres of a model, and its directions.
fn pictures(model: &Model, columns: &[String]) -> Result<Vec<Panel>> {
    let (count, basis) = (model.centers.len(), model.projection.basis());
    let all = Matrix::stack(model.data_dim(), model.centers.iter().map(|center| &center.support));
    let view = View::new(model.projection.scaling.as_ref(), basis, columns, &all);
    let frame = frame(&view.place(all));
    let figure = |(c, Center { support, mass, .. }): (usize, &Center)| {
        let mut plot = view.plot(Some(frame));
        view.draw(&mut plot, frame, Color::of(c, count), view.atoms(support, mass)?);
        plot.heading = format!("Cluster {c}");
        Ok(plot.figure())
    };
    let figures: Vec<_> =
        model.centers.iter().enumerate().take(MOST_CENTERS).map(figure).collect::<Result<_>>()?;
    let mut caption =
        format!("The atoms of each cluster's barycenter, on the same axes: {}.", view.axes());
    if count > MOST_CENTERS {
        caption += &format!(" The largest {MOST_CENTERS} clusters are shown.");
    }
    let directions = basis.map(|basis| {
        Directions::new(basis, columns, &[]).section(&Vec::from_iter(0..basis.cols()))
    });
    Ok(directions
        .into_iter()
        .chain([Section::new("The centres", caption, figures)])
        .map(Panel::from)
        .collect())
}

fn stability(candidates: &[Candidate], chosen: usize) -> Vec<Panel> {
    let Some(best) = candidates.iter().find(|candidate| candidate.n_clusters == chosen) else {
        return Vec::new();
    };
    let ends = |c: &Candidate| {
        [c.n_clusters as f64, c.stability - c.stability_error, c.stability + c.stability_error]
    };
    let mut plot = Plot::new("clusters", "stability");
    plot.band(Color::Ink, &Vec::from_iter(candidates.iter().map(ends)));
    plot.dashes(Color::Grey, [[chosen as f64, 0.0], [chosen as f64, best.stability.max(1.0)]]);
    plot.line(Color::Ink, candidates.iter().map(|c| [c.n_clusters as f64, c.stability])).whole[0] =
        true;
    let caption =
        "The band is one standard error, and the dashed line is the number that was chosen.";
    vec![
        Panel::Answer(format!(
            "The number of clusters was chosen for its stability, which is {:.2}.",
            best.stability
        )),
        Section::new("The number of clusters", caption, [plot.figure()]).into(),
    ]
}
