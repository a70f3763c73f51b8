//! The panels that set a barycenter or a distance against chance.

use prwb::infer::{Curves, Diagnostics, MOST_DIRECTIONS, NullLevel, PointShare, Shares};

use super::barycenter::DISTANCES;
use super::chart::{self, Bar, Color, brief, percent, shortened};
use super::distance::{BY_DIM, against_dim};
use super::panel::{Panel, Section, in_words, replace, sections};
use super::samples::{Naming, Samples, roster_caption, roster_of};
use super::scores::Ranking;
use crate::wording::counted;

const MOST_POINTS: usize = 10;

/// Adds to the `panels` of a result with this `cost`, and withdraws what chance explains.
pub fn add_review(
    panels: &mut Vec<Panel>,
    (review, cost): (&Diagnostics, f64),
    naming: Naming<'_>,
    sizes: &[usize],
) {
    let samples = Samples::new(naming);
    let mut checks = Vec::new();
    if let Ok(chance) = &review.chance {
        add_verdict(panels, chance);
        checks.push(against_chance(chance, cost).into());
    }
    let is_dominated = !review.shares.dominant.is_empty();
    let costliest = costliest(&review.shares, &samples);
    checks.push(if is_dominated { costliest } else { costliest.folded() }.into());
    if let Some(scores) = &review.scores {
        let ranking = Ranking::new(scores, &samples, sizes);
        replace(panels, DISTANCES, [ranking.section().into()]);
        if let Some((table, caption)) = roster_of(panels) {
            ranking.extend(table);
            *caption = roster_caption(Ranking::ORDER);
        }
        panels.push(ranking.answer());
    }
    let is_table =
        |panel: &Panel| matches!(panel, Panel::Section(section) if section.table.is_some());
    let at = panels.iter().position(is_table).unwrap_or(panels.len());
    panels.splice(at..at, checks);
}

/// Says whether the clouds differ, and keeps only the directions in which they do.
fn add_verdict(panels: &mut Vec<Panel>, chance: &NullLevel) {
    let (confirmed, doubted): (Vec<_>, Vec<_>) =
        (0..chance.findings.len()).partition(|&k| chance.findings[k]);
    let verdict = match chance.suggested_dim {
        0 => {
            "No difference between the clouds is confirmed: held-out points do no better than chance."
        }
        _ if confirmed.is_empty() && !doubted.is_empty() => {
            "The clouds differ, but held-out points do not confirm the directions that were found."
        }
        _ => "The clouds differ by more than chance explains.",
    };
    if let Some(at) = panels.iter().position(|panel| matches!(panel, Panel::Directions(_)))
        && let Panel::Directions(directions) = panels.remove(at)
        && !confirmed.is_empty()
    {
        let columns = directions.leading_columns(&confirmed);
        panels.insert(at, directions.section(&confirmed).into());
        panels.insert(0, Panel::Answer(format!("They differ most in {columns}.")));
    }
    panels.insert(0, Panel::Answer(verdict.into()));
    if !doubted.is_empty() {
        let doubted = in_words(doubted.iter().map(|k| format!("direction {}", k + 1)));
        for section in sections(panels).filter(|section| section.is_projected) {
            section.caption +=
                &format!(" Held-out points do not confirm {doubted}, so a gap there may be noise.");
        }
    }
}

/// A number of confirmed directions. The check stops after a few.
fn directions(count: usize) -> String {
    counted(count, "direction") + if count == MOST_DIRECTIONS { " or more" } else { "" }
}

fn against_chance(chance: &NullLevel, cost: f64) -> Section {
    let bar = |name, value, color| Bar { name, value, label: brief(value), color };
    let bars =
        vec![bar("found", cost, Color::Ink), bar("by chance", chance.null_cost, Color::Grey)];
    let mut caption = format!(
        "Even clouds from one source have a cost. Shuffling the points among the clouds shows how \
         much. Held-out points confirm {}.",
        directions(chance.suggested_dim)
    );
    if chance.subsample.is_some() {
        caption += " The shuffle used a subsample, which raises its cost.";
    }
    Section::new("The cost against chance", caption, [chart::bars(&[(String::new(), bars)], &[])])
}

fn costliest(shares: &Shares, samples: &Samples<'_>) -> Section {
    let heaviest = shares.heaviest(MOST_POINTS);
    let clouds = shortened(heaviest.iter().map(|point| &samples.naming.names[point.cloud]), 10);
    let name =
        |(point, cloud): (&PointShare, &String)| format!("{cloud}, point {}", point.point + 1);
    let names = Vec::from_iter(heaviest.iter().zip(&clouds).map(name));
    let bars = heaviest.iter().zip(&names).map(|(point, name)| Bar {
        name,
        value: point.share,
        label: percent(point.share),
        color: Color::Soft,
    });
    let caption = match shares.dominant.len() {
        0 => "Each point's share of the cost. No few points dominate it.".into(),
        count => format!(
            "Each point's share of the cost. It is dominated by {}.",
            counted(count, "point")
        ),
    };
    Section::new(
        "The costliest points",
        caption,
        [chart::bars(&[(String::new(), bars.collect())], &[])],
    )
}

/// Adds the curves, in place of the plain cost against dim.
pub fn add_curves(panels: &mut Vec<Panel>, curves: &Curves) {
    let figure = |heading: &str, costs: &[f64], chance: &[f64]| {
        let mut plot = against_dim(&curves.dims, &[(Color::Grey, chance), (Color::Ink, costs)]);
        plot.key("found", Color::Ink).key("by chance", Color::Grey).heading = heading.into();
        plot.figure()
    };
    let figures = [
        figure("All the points", &curves.costs, &curves.null_costs),
        figure("Points that were held out", &curves.held_out_costs, &curves.held_out_null_costs),
    ];
    let caption = "Every added direction raises the cost, even by chance. It is a real one while the held-out curves keep parting.";
    replace(panels, BY_DIM, [Section::new(BY_DIM, caption, figures).into()]);
    let count = directions(curves.suggested_dim);
    panels.push(Panel::Answer(format!("Held-out points confirm a difference in {count}.")));
}
