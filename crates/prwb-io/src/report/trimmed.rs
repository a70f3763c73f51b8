//! The points that trimming left out.

use prwb::{Measure, Measures, Result, Trimmed};

use super::chart::percent;
use super::clouds::Scene;
use super::panel::{Panel, Section};
use super::samples::some_of;
use crate::wording::counted;

const MOST_CROSSES: usize = 1000;

/// The clouds with the masses that they `kept`, if any was left out and they are in this process.
pub fn kept<'a>(
    trimmed: Option<&Trimmed>,
    measures: &'a Measures<'_>,
    kept: impl Fn(usize, &'a Measure<'a>) -> Result<Measure<'a>>,
) -> Result<Option<Measures<'a>>> {
    let Some(all) = trimmed.and(measures.local()) else { return Ok(None) };
    let each = all.iter().enumerate().map(|(l, measure)| kept(l, measure));
    Measures::from_vec(each.collect::<Result<_>>()?).map(Some)
}

/// The number of points that each cloud lost.
pub fn counts(trimmed: &Trimmed) -> impl Iterator<Item = usize> {
    (0..trimmed.left_out.len()).map(|l| trimmed.points(l).len())
}

/// `scene` shows what was kept of `measures`.
pub fn panels(trimmed: &Trimmed, measures: &Measures<'_>, scene: &Scene<'_>) -> Vec<Panel> {
    let (share, points) = (percent(trimmed.trim), counted(counts(trimmed).sum(), "point"));
    let mut panels = vec![Panel::Answer(format!(
        "Each cloud had {share} of its mass trimmed, which left out {points} in all."
    ))];
    let Some(all) = measures.local() else { return panels };
    let each = all
        .iter()
        .enumerate()
        .flat_map(|(l, cloud)| scene.view.place(cloud.select(trimmed.points(l).into_iter())));
    let places = Vec::from_iter(each);
    let drawn =
        Vec::from_iter(some_of(places.len(), MOST_CROSSES).into_iter().map(|at| places[at]));
    let mut caption = String::from("A cross is a point of which more than half was left out.");
    if drawn.len() < places.len() {
        caption += &format!(" A random {} are drawn.", counted(drawn.len(), "point"));
    }
    let mut plot = scene.points(false).0;
    plot.frame = plot.frame.map(|_| scene.frame_with(&drawn));
    panels.push(
        Section::new("The points that were left out", caption, [plot.crosses(drawn).figure()])
            .into(),
    );
    panels
}
