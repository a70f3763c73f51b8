//! The panels that set a result against chance.

use prwb::infer::{Comparison, Curves, Diagnostics, LEVEL, PointShare, Score, UNUSUAL};
use prwb::{Measures, Observer, Result};

use super::chart::{self, Bar, Color, Plot, brief};
use super::clouds::{DIRECTIONS, Scene, directions};
use super::distance::BY_DIM;
use super::{Naming, Panel, some_of};
use crate::wording::{counted, listed};

const MOST_BARS: usize = 16;
const MOST_DOTS: usize = 2000;

/// `naming.classes` are the samples' groups.
pub fn comparison(
    result: &Comparison,
    measures: &Measures<'_>,
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let mut null = Plot::new("cost", "permutations");
    let height = result.separation.null_costs.len() as f64 / 10.0;
    null.histogram(Color::Grey, &result.separation.null_costs).key("permuted labels", Color::Grey);
    null.line(Color::Series(0), [[result.separation.cost, 0.0], [result.separation.cost, height]]);
    null.key("true labels", Color::Series(0)).include([0.0, 0.0]);
    let caption = "The subspace was fitted afresh to each permutation.";
    let mut panels = vec![Panel::new("The cost against chance", caption, null.figure())];

    let basis = result.separation.projection.basis();
    let scene = Scene::new(
        measures,
        naming,
        result.separation.projection.scaling.as_ref(),
        basis,
        observer,
    )?;
    let caption =
        scene.caption() + " A subspace fitted to the labels parts even groups that are alike.";
    panels.push(Panel::new("The groups", caption, scene.plot(true).figure()));
    let count = result.separation.findings.iter().filter(|&&found| found).count();
    let found = basis.filter(|_| count > 0).map(|basis| basis.leading_columns(count));
    panels.extend(found.map(|basis| directions(&basis, naming.columns, &[])));

    let mut order = Vec::from_iter(0..result.columns.len());
    order.sort_by(|&a, &b| result.columns[b].ratio.total_cmp(&result.columns[a].ratio));
    let bar = |&j: &usize| {
        let column = &result.columns[j];
        let color = if column.p_value <= LEVEL { Color::Series(0) } else { Color::Grey };
        let label = format!("{}×, p = {}", brief(column.ratio), brief(column.p_value));
        Bar { name: &naming.columns[j], value: column.ratio, label, color }
    };
    let bars = [(String::new(), order.iter().take(MOST_BARS).map(bar).collect())];
    let legend = [("differs".into(), Color::Series(0)), ("within chance".into(), Color::Grey)];
    let caption =
        "Each column's cost over its cost by chance. The p-values allow for testing them all.";
    panels.push(Panel::new("Column by column", caption, chart::bars(&bars, &legend)));
    Ok(panels)
}

/// Adds to the `panels` of a barycenter or a distance, and marks the directions that chance explains.
pub fn add_review(
    panels: &mut Vec<Panel>,
    review: &Diagnostics,
    naming: Naming<'_>,
    sizes: &[usize],
) {
    let findings = review.chance.as_ref().map_or(&[][..], |chance| &chance.findings);
    let doubted =
        (1..=findings.len()).filter(|k| !findings[k - 1]).map(|k| format!("direction {k}"));
    let doubted = Vec::from_iter(doubted);
    if let Some(at) =
        panels.iter().position(|panel| panel.title == DIRECTIONS).filter(|_| !doubted.is_empty())
    {
        if doubted.len() == findings.len() {
            panels.remove(at);
        } else {
            panels[at].caption += &format!(" Held-out points do not confirm {}.", listed(&doubted));
        }
    }
    panels.extend(review.telling_scores().into_iter().flat_map(|all| scores(all, naming, sizes)));
    let heaviest = review.shares.heaviest(MOST_BARS);
    let name =
        |point: &PointShare| format!("{}, point {}", naming.names[point.cloud], point.point + 1);
    let names: Vec<String> = heaviest.iter().map(name).collect();
    let bars = heaviest.iter().zip(&names).map(|(point, name)| {
        let is_same = |other: &PointShare| (other.cloud, other.point) == (point.cloud, point.point);
        let color =
            if review.shares.dominant.iter().any(is_same) { Color::Series(1) } else { Color::Grey };
        Bar { name, value: point.share, label: format!("{}%", brief(100.0 * point.share)), color }
    });
    let caption = match review.shares.dominant.len() {
        0 => "No few points dominate the cost.".into(),
        count => format!("The cost is dominated by {}, in colour.", counted(count, "point")),
    };
    let figure = chart::bars(&[(String::new(), bars.collect())], &[]);
    panels.push(Panel::new("The costliest points", caption, figure));
}

/// The most unusual samples, and every score against the size of its sample.
pub fn scores(scores: &[Score], naming: Naming<'_>, sizes: &[usize]) -> Vec<Panel> {
    let ranked = |heading: &str, of: fn(&Score) -> f64| {
        let mut order = Vec::from_iter(0..scores.len());
        order.sort_by(|&a, &b| of(&scores[b]).total_cmp(&of(&scores[a])));
        let bar = |&l: &usize| {
            let value = of(&scores[l]);
            let color = if value >= UNUSUAL { Color::Series(1) } else { Color::Grey };
            Bar { name: &naming.names[l], value, label: format!("{value:.1}"), color }
        };
        (heading.to_owned(), order.iter().take(MOST_BARS / 3).map(bar).collect())
    };
    let mut groups = vec![ranked("Against the barycenter", |score| score.inside.score)];
    if scores.iter().any(|score| score.column.is_some()) {
        groups.push(ranked("Outside the subspace", |score| score.outside.score));
        groups.push(ranked("In the full space", |score| score.full.score));
    }
    let caption =
        "Standard deviations above samples of the same size that are drawn from the pool.";
    let mut panels = vec![Panel::new("Outlier scores", caption, chart::bars(&groups, &[]))];
    if scores.len() > MOST_BARS && sizes.iter().any(|&size| size != sizes[0]) {
        let mut plot = Plot::new("points in the sample", "score");
        let dot = |l: usize| [sizes[l] as f64, scores[l].inside.score];
        plot.dots(Color::Series(0), some_of(scores.len(), MOST_DOTS).into_iter().map(dot));
        let caption = "Size alone does not raise a score, but a larger sample shows a difference more surely.";
        panels.push(Panel::new("Score against size", caption, plot.figure()));
    }
    panels
}

/// Puts the curves first, in place of the plain cost against dim.
pub fn add_curves(panels: &mut Vec<Panel>, curves: &Curves) {
    let along = |costs: &[f64]| {
        Vec::from_iter(curves.dims.iter().zip(costs).map(|(&dim, &cost)| [dim as f64, cost]))
    };
    let mut plot = Plot::new("dim", "cost");
    let (fitted, held_out) = (Color::Series(0), Color::Series(1));
    plot.line(fitted, along(&curves.costs)).dashes(fitted, along(&curves.null_costs));
    plot.line(held_out, along(&curves.held_out_costs))
        .dashes(held_out, along(&curves.held_out_null_costs));
    plot.key("fitted", fitted).key("held out", held_out);
    plot.include([curves.dims[0] as f64, 0.0]).whole[0] = true;
    let caption = format!(
        "Dashes are the same with the points shuffled among the clouds. The suggested dim is {}.",
        curves.suggested_dim
    );
    panels.retain(|panel| panel.title != BY_DIM);
    let replaced = curves.dims.iter().map(|dim| format!("cost at dim {dim}"));
    panels.insert(0, Panel::new(BY_DIM, caption, plot.figure()).replacing(replaced));
}
