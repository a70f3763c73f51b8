//! The summary of a comparison between groups.

use prwb::infer::{Comparison, LEVEL, Unit};

use super::{Summary, input_size, space};
use crate::wording::{counted, listed, rounded, shown};

/// Up to this many of the columns that differ get a line each.
const MOST_COLUMNS: usize = 6;

/// A number to three significant digits, for estimates that have no more.
pub(super) fn roughly(value: f64) -> String {
    rounded(format!("{value:.2e}").parse().unwrap_or(value))
}

/// `sizes` has an entry per measure, and `columns` one per coordinate.
pub fn comparison(result: &Comparison, sizes: &[usize], columns: &[String]) -> Summary {
    let (groups, input) = (counted(result.groups.len(), "group"), input_size(sizes, columns.len()));
    let mut summary = Summary::new(format!("Comparison of {groups} of {input}"));
    let each = result.groups.iter().zip(&result.counts);
    let each: Vec<String> =
        each.map(|(name, count)| format!("{} ({count})", shown(name))).collect();
    summary.fact("groups", listed(&each));
    let permutations = counted(result.null_costs.len(), "permutation");
    let unit = if result.unit == Unit::Samples { "whole samples" } else { "points" };
    summary.fact("p-value", format!("{}, from {permutations} of {unit}", roughly(result.p_value)));
    let space = space(&result.projection);
    summary.fact("cost", format!("{} {space}", roughly(result.cost)));
    summary.fact("by chance", roughly(result.null_cost()));
    if let Some(held_out) = result.held_out {
        let [cost, chance] = [held_out.cost, held_out.null_cost].map(roughly);
        summary.fact("held out", format!("{cost}, against {chance} by chance"));
    }
    if let Some(basis) = result.projection.basis().filter(|_| result.p_value <= LEVEL) {
        summary
            .directions(basis, columns)
            .withdraw(&result.findings, "the permutations cost as much");
    }
    let differing = result.differing();
    for &j in differing.iter().take(MOST_COLUMNS) {
        let column = &result.columns[j];
        let means: Vec<String> = column.means.iter().map(|&mean| roughly(mean)).collect();
        let (ratio, p_value, means) =
            (roughly(column.ratio), roughly(column.p_value), listed(&means));
        summary.fact(
            format!("column {}", shown(&columns[j])),
            format!("{ratio} times the cost by chance, p = {p_value}; means {means}"),
        );
    }
    let others: Vec<&String> = differing.iter().skip(MOST_COLUMNS).map(|&j| &columns[j]).collect();
    if !others.is_empty() {
        summary.fact("also differ", listed(&others));
    }
    summary.notes = remarks(result);
    summary
}

fn remarks(result: &Comparison) -> Vec<String> {
    let mut notes = vec![if result.least_p_value > LEVEL {
        format!(
            "There are too few samples or permutations for a p-value under {}, \
             whatever the difference.",
            roughly(result.least_p_value)
        )
    } else if result.p_value <= LEVEL {
        format!("The groups differ by more than chance explains (p ≤ {LEVEL}).")
    } else {
        format!("Chance explains the cost (p > {LEVEL}), so no direction is reported.")
    }];
    if result.unit == Unit::Points {
        notes.push(
            "Each group is one sample, so points were permuted. That tests whether these very \
             samples come from one distribution. It says nothing of the conditions behind them, \
             since two samples of one condition usually differ too."
                .into(),
        );
    }
    let subsample = result.subsample.map(|points| counted(points, "point"));
    notes.extend(subsample.map(|points| format!("The test used a subsample of {points}.")));
    notes
}
