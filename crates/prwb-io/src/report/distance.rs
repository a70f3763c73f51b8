//! The panels of a distance, and of its growth with the dimension.

use prwb::numeric::random;
use prwb::{Distance, Measure, Measures, Observer, Result};

use super::chart::{Color, Plot, brief};
use super::clouds::Clouds;
use super::directions::Directions;
use super::panel::{Panel, Section, in_words};
use super::samples::Naming;
use super::trimmed;
use crate::wording::counted;

pub(super) const BY_DIM: &str = "Cost against dim";
const MOST_LINKS: usize = 60;

pub fn distance(
    result: &Distance,
    [x, y]: [&Measure<'_>; 2],
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let (measures, basis) =
        (Measures::from_vec(vec![x.view(), y.view()])?, result.projection.basis());
    let kept = trimmed::kept(result.trimmed.as_ref(), &measures, |l, cloud| result.kept(l, cloud))?;
    let clouds = Clouds::new(
        kept.as_ref().unwrap_or(&measures),
        Naming { classes: None, ..naming },
        observer,
    )?;
    let scene = clouds.projected(result.projection.scaling.as_ref(), basis);
    let (distance, names) = (scene.distance(result.cost), in_words(naming.names));
    let (densities, caption) = scene.densities();
    let mut panels = vec![
        Panel::Answer(format!("The distance between {names} is {}.", brief(distance))),
        Section::new("The two clouds", caption, [densities.figure()]).projected().into(),
    ];
    if !scene.view.is_line() {
        let (mut plot, mut caption) = scene.points(true);
        if let Some(plan) = result.sparse_plan()? {
            let mass: Vec<f64> = plan.iter().map(|entry| entry.2).collect();
            let positions = random::positions(MOST_LINKS, &mut random::rng(0, 0));
            let mut moves =
                Vec::from_iter(random::locate(&mass, &positions).map(|(at, _)| plan[at]));
            moves.dedup();
            let from = scene.view.place(x.select(moves.iter().map(|entry| entry.0)));
            let to = scene.view.place(y.select(moves.iter().map(|entry| entry.1)));
            plot.links(Color::Ink, from.into_iter().zip(to).map(Into::into));
            caption += &format!(
                " Lines show {} that take one cloud onto the other.",
                counted(moves.len(), "move")
            );
        }
        panels.push(Section::new("Their points", caption, [plot.figure()]).into());
    }
    let basis = basis.filter(|_| distance > 0.0);
    panels
        .extend(basis.map(|basis| Panel::Directions(Directions::new(basis, naming.columns, &[]))));
    panels
        .extend(result.trimmed.iter().flat_map(|found| trimmed::panels(found, &measures, &scene)));
    panels.push(Panel::units(&result.projection));
    Ok(panels)
}

/// The cost at each of `dims`.
pub fn by_dim(dims: &[usize], costs: &[f64]) -> Panel {
    let caption = "The greatest cost in a subspace of each dimension.";
    Section::new(BY_DIM, caption, [against_dim(dims, &[(Color::Ink, costs)]).figure()]).into()
}

pub(super) fn against_dim(dims: &[usize], curves: &[(Color, &[f64])]) -> Plot {
    let mut plot = Plot::new("dim", "cost");
    for (color, costs) in curves {
        plot.line(*color, dims.iter().zip(*costs).map(|(&dim, &cost)| [dim as f64, cost]));
    }
    plot.include([dims[0] as f64, 0.0]).whole[0] = true;
    plot
}
