//! What chance, held-out points and single points say about a result, and scores of samples.

use prwb::infer::{Curves, Diagnostics, LEVEL, MOST_DIRECTIONS, Norms, NullLevel, Score, ranked};

use super::compare::roughly;
use super::{Summary, input_size};
use crate::wording::{counted, listed, shown};

/// Up to this many measures or points are named.
const MOST_NAMED: usize = 5;
/// Up to this many scored samples get a line each.
const MOST_SCORED: usize = 20;

impl Summary {
    /// Adds to the summary of a result with this `cost`, and withdraws what chance explains.
    pub fn review(&mut self, review: &Diagnostics, cost: f64, names: &[String]) {
        match &review.chance {
            Ok(chance) => self.chance(chance, cost),
            Err(reason) => self.notes.push(format!("There is no chance level: {reason}.")),
        }
        if let Some(scores) = &review.scores {
            let unusual = unusual(scores);
            let entry =
                |&l: &usize| format!("{} (p = {})", shown(&names[l]), roughly(scores[l].p_value));
            let named = Vec::from_iter(unusual.iter().take(MOST_NAMED).map(entry)).join(", ");
            let text = match unusual.len() {
                0 => "none stands out from the others".into(),
                count => format!("{named}; {count} of {} have p ≤ {LEVEL}", names.len()),
            };
            // The farthest measures are mostly just the smallest.
            for fact in self.facts.iter_mut().filter(|fact| fact.0 == "farthest") {
                *fact = ("outliers".into(), text.clone());
            }
        }
        let dominant = &review.shares.dominant;
        let entries = dominant.iter().take(MOST_NAMED).map(|point| {
            let (name, share) = (shown(&names[point.cloud]), 100.0 * point.share);
            format!("point {} of {name} ({share:.0}%)", point.point + 1)
        });
        if !dominant.is_empty() {
            self.notes.push(format!(
                "{:.0}% of the cost comes from {}, counted from 1: {}. Check for outliers, \
                 which also turn the basis.",
                100.0 * dominant.iter().map(|point| point.share).sum::<f64>(),
                counted(dominant.len(), "point"),
                Vec::from_iter(entries).join(", ")
            ));
        }
        if let Some(trim) = review.shares.suggested_trim {
            let points = if dominant.is_empty() {
                "A small share of the points dominates the cost. If they"
            } else {
                "If those points"
            };
            self.notes.push(format!("{points} are junk, set trim to {trim} to leave them out."));
        }
    }

    fn chance(&mut self, chance: &NullLevel, cost: f64) {
        let mut level = roughly(chance.null_cost);
        if let Some(points) = chance.subsample {
            level = format!(
                "at most about {level}, which a subsample of {} has",
                counted(points, "point")
            );
        } else if cost > 0.0 {
            let share = 100.0 * chance.null_cost / cost;
            level +=
                &format!(" with the points shuffled among the clouds ({share:.0}% of the cost)");
        }
        let after = self.facts.iter().position(|fact| fact.0 == "cost").map_or(0, |at| at + 1);
        self.facts.insert(after, ("by chance".into(), level));
        self.withdraw(&chance.findings, "held-out points do not confirm it");
        self.facts.retain(|fact| fact.0 != "suggested dim");
        let mut more = Vec::from_iter(
            chance.pca_angle.map(|angle| ("angle to PCA".into(), format!("{angle:.0}°"))),
        );
        more.push(("suggested dim".into(), suggestion(chance.suggested_dim)));
        let last =
            self.facts.iter().rposition(|fact| fact.0.starts_with("direction ")).unwrap_or(after);
        self.facts.splice(last + 1..last + 1, more);
        if chance.suggested_dim == 0 {
            self.facts.retain(|fact| !fact.0.starts_with("direction 1 of "));
        }
    }

    /// Replaces each direction that is not a finding by the `reason`.
    pub(super) fn withdraw(&mut self, findings: &[bool], reason: &str) {
        for k in (0..findings.len()).filter(|&k| !findings[k]) {
            let name = format!("direction {}", k + 1);
            for fact in self.facts.iter_mut().filter(|fact| fact.0 == name) {
                fact.1 = format!("not a finding: {reason}");
            }
        }
    }

    /// Adds a line for each dimension, or completes the one that is there.
    pub fn curves(&mut self, curves: &Curves) {
        for (at, dim) in curves.dims.iter().enumerate() {
            let [cost, chance, held_out, held_out_chance] = [
                &curves.costs,
                &curves.null_costs,
                &curves.held_out_costs,
                &curves.held_out_null_costs,
            ]
            .map(|curve| roughly(curve[at]));
            let name = format!("cost at dim {dim}");
            let known =
                self.facts.iter().position(|fact| fact.0 == name).map(|at| self.facts.remove(at).1);
            let cost = known.as_deref().and_then(|text| text.split(' ').next()).unwrap_or(&cost);
            self.fact(
                name,
                format!(
                    "{cost:<9} by chance {chance:<8} held out {held_out}, against {held_out_chance}"
                ),
            );
        }
        if self.facts.iter().all(|fact| fact.0 != "suggested dim") {
            self.fact("suggested dim", suggestion(curves.suggested_dim));
        }
        if let Some(points) = curves.subsample.map(|points| counted(points, "point")) {
            self.notes.push(format!(
                "The curves by dim use a subsample of {points}, which raises chance."
            ));
        }
    }
}

fn suggestion(dim: usize) -> String {
    match dim {
        0 => "0: held-out points confirm no difference between the clouds".into(),
        MOST_DIRECTIONS => format!("{dim} or more"),
        _ => dim.to_string(),
    }
}

/// The unusual samples, the most unusual first.
fn unusual(scores: &[Score]) -> Vec<usize> {
    ranked(scores).into_iter().filter(|&l| scores[l].is_unusual()).collect()
}

/// The samples against a reference with these `norms`, the most unusual first.
pub fn scores(
    scores: &[Score],
    norms: &Norms,
    names: &[String],
    sizes: &[usize],
    columns: &[String],
) -> Summary {
    let mut summary =
        Summary::new(format!("{} against a barycenter", input_size(sizes, columns.len())));
    for l in ranked(scores).into_iter().take(MOST_SCORED) {
        let score = &scores[l];
        let mut text = format!("p = {}", roughly(score.p_value));
        if score.is_unusual() {
            text += &format!(", mostly by {}", shown(&columns[score.cause]));
        }
        text += &format!("; score {:.1}", score.inside.score);
        if score.column.is_some() {
            text += &format!(" in the subspace, {:.1} outside it", score.outside.score);
        }
        summary.fact(shown(&names[l]), text);
    }
    summary.notes.push(String::from(match norms.knows_variation() {
        true => "A p-value is the chance that a sample like the reference's own lies as far from them.",
        false => "The reference has too few samples to show how samples vary. A p-value only says whether \
                  a sample could be a part of those very samples, so a healthy one can have a small one.",
    }));
    let unusual = Vec::from_iter(unusual(scores).into_iter().map(|l| &names[l]));
    summary.notes.push(match unusual.len() {
        0 => format!("None is unusual at p ≤ {LEVEL}."),
        count => format!(
            "Unusual, at p ≤ {LEVEL}, are {count} of {}: {}. Chance alone gives up to one in twenty.",
            names.len(),
            listed(&unusual)
        ),
    });
    summary
}
