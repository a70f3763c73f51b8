//! What chance, held-out points and single points say about a result, and scores of samples.

use prwb::infer::{Curves, Diagnostics, MOST_DIRECTIONS, NullLevel, Score, UNUSUAL};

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
            let unusual = review.unusual();
            let entry =
                |&l: &usize| format!("{} ({:.1})", shown(&names[l]), scores[l].inside.score);
            let named = Vec::from_iter(unusual.iter().take(MOST_NAMED).map(entry)).join(", ");
            let text = match unusual.len() {
                0 if review.telling_scores().is_none() => {
                    "not ranked, as no difference is confirmed".into()
                }
                0 => "none stands out from clouds of its size".into(),
                count => format!("{named}; {count} of {} score {UNUSUAL} or more", names.len()),
            };
            // The farthest measures are mostly just the smallest.
            for fact in self.facts.iter_mut().filter(|fact| fact.0 == "farthest") {
                *fact = ("outlier scores".into(), text.clone());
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

/// The samples against a saved barycenter, the most unusual first.
pub fn scores(scores: &[Score], names: &[String], sizes: &[usize], columns: &[String]) -> Summary {
    let mut summary =
        Summary::new(format!("{} against a barycenter", input_size(sizes, columns.len())));
    let highest = |l: usize| scores[l].highest();
    let mut order = Vec::from_iter(0..scores.len());
    order.sort_by(|&a, &b| highest(b).total_cmp(&highest(a)));
    for &l in order.iter().take(MOST_SCORED) {
        let Score { inside, outside, full, column } = &scores[l];
        let mut text = format!("score {:.1}", inside.score);
        if let Some(column) = column {
            text += &format!(
                " in the subspace, {:.1} outside it, {:.1} in the full space",
                outside.score, full.score
            );
            if outside.score >= UNUSUAL {
                text += &format!("; outside, mostly by {}", shown(&columns[*column]));
            }
        }
        summary.fact(shown(&names[l]), text);
    }
    let unusual =
        Vec::from_iter(order.iter().filter(|&&l| highest(l) >= UNUSUAL).map(|&l| &names[l]));
    summary.notes.push(
        "A score counts standard deviations above samples of the same size, drawn from the \
         points that the barycenter came from."
            .into(),
    );
    summary.notes.push(match unusual.len() {
        0 => format!("No score reaches {UNUSUAL}."),
        count => format!(
            "Unusual, at {UNUSUAL} or more, are {count} of {}: {}.",
            names.len(),
            listed(&unusual)
        ),
    });
    summary
}
