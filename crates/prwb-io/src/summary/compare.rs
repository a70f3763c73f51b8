//! The summary of a comparison between groups.

use prwb::infer::{Comparison, LEVEL, Population, Unit};

use super::{Summary, input_size, space};
use crate::cohort::{change, population_name};
use crate::wording::{counted, listed, rounded, shown};

/// Up to this many populations, and as many columns, get a line each.
const MOST_LINES: usize = 6;
/// A population's line names up to this many columns of its state.
const MOST_STATES: usize = 2;

/// A number to three significant digits, for estimates that have no more.
pub(super) fn roughly(value: f64) -> String {
    rounded(format!("{value:.2e}").parse().unwrap_or(value))
}

/// `sizes` has an entry per measure, and `columns` one per coordinate.
pub fn comparison(result: &Comparison, sizes: &[usize], columns: &[String]) -> Summary {
    let (groups, input) = (counted(result.groups.len(), "group"), input_size(sizes, columns.len()));
    let mut summary = Summary::new(match result.is_outcome {
        true => format!("Comparison of {input} along an outcome"),
        false => format!("Comparison of {groups} of {input}"),
    });
    let each = result.groups.iter().zip(result.counts());
    summary.fact(
        "groups",
        listed(&Vec::from_iter(each.map(|(name, count)| format!("{} ({count})", shown(name))))),
    );
    let all = if result.is_exhaustive { "all " } else { "" };
    let permutations = counted(result.permutations, "permutation");
    let unit = if result.unit == Unit::Samples { "whole samples" } else { "points" };
    summary.fact(
        "p-value",
        format!("{}, from {all}{permutations} of {unit}", roughly(result.p_value)),
    );
    for (k, found) in result.populations.iter().enumerate().take(MOST_LINES) {
        summary.fact(format!("population {}", k + 1), population(found, columns));
    }
    if let Some(more) = result.populations.len().checked_sub(MOST_LINES).filter(|&more| more > 0) {
        summary.fact("also found", counted(more, "more population"));
    }
    add_columns(&mut summary, result, columns);
    add_separation(&mut summary, result, columns);
    summary.notes = remarks(result, columns);
    summary
}

fn each_group(values: &[f64], word: impl Fn(f64) -> String) -> String {
    listed(&Vec::from_iter(values.iter().copied().map(word)))
}

fn population(found: &Population, columns: &[String]) -> String {
    let columns = Vec::from_iter(columns.iter().map(|name| shown(name)));
    let shares = each_group(&found.shares, |share| format!("{}%", roughly(100.0 * share)));
    let (name, change, p_value) =
        (population_name(&found.markers, &columns), change(found), roughly(found.p_value));
    let mut text = format!("{name}: its {change} changed, p = {p_value}; shares {shares}");
    for state in found.states.iter().take(MOST_STATES) {
        text += &format!("; {} {}", columns[state.column], each_group(&state.means, roughly));
    }
    text
}

fn add_columns(summary: &mut Summary, result: &Comparison, columns: &[String]) {
    let differing = result.differing();
    for &j in differing.iter().take(MOST_LINES) {
        let column = &result.columns[j];
        let (ratio, p_value, means) =
            (roughly(column.ratio), roughly(column.p_value), each_group(&column.means, roughly));
        summary.fact(
            format!("column {}", shown(&columns[j])),
            format!("{ratio} times the cost by chance, p = {p_value}; means {means}"),
        );
    }
    let others: Vec<&String> = differing.iter().skip(MOST_LINES).map(|&j| &columns[j]).collect();
    if !others.is_empty() {
        summary.fact("also differ", listed(&others));
    }
}

fn add_separation(summary: &mut Summary, result: &Comparison, columns: &[String]) {
    let separation = &result.separation;
    summary.fact("cost", format!("{} {}", roughly(separation.cost), space(&separation.projection)));
    summary.fact("by chance", roughly(separation.null_cost()));
    if let Some(held_out) = separation.held_out {
        let [cost, chance] = [held_out.cost, held_out.null_cost].map(roughly);
        summary.fact("held out", format!("{cost}, against {chance} by chance"));
    }
    if let Some(basis) = separation.projection.basis().filter(|_| result.p_value <= LEVEL) {
        summary
            .directions(basis, columns)
            .withdraw(&separation.findings, "the permutations cost as much");
    }
}

fn remarks(result: &Comparison, columns: &[String]) -> Vec<String> {
    let subject =
        if result.is_outcome { "The samples change with the outcome" } else { "The groups differ" };
    let mut notes = vec![if result.least_p_value > LEVEL {
        format!(
            "There are too few samples or permutations for a p-value under {}, \
             whatever the difference.",
            roughly(result.least_p_value)
        )
    } else if result.p_value <= LEVEL {
        format!("{subject} by more than chance explains (p ≤ {LEVEL}).")
    } else {
        format!("Chance explains the differences (p > {LEVEL}), so none is reported.")
    }];
    if result.p_value <= LEVEL && result.populations.is_empty() && result.differing().is_empty() {
        notes.push(format!(
            "No single population or column is certain. The clearest sign is {}.",
            shown(&result.clearest.name(columns))
        ));
    }
    if result.unit == Unit::Points {
        notes.push(
            "Each group is one sample, so points were permuted. That tests whether these very \
             samples come from one distribution. It says nothing of the conditions behind them, \
             since two samples of one condition usually differ too."
                .into(),
        );
    }
    let points = |count: Option<usize>| count.map(|count| counted(count, "point"));
    notes.extend(points(result.matched_points).map(|points| {
        format!("The test used {points}, so that the groups' samples are alike in size.")
    }));
    notes.extend(
        points(result.separation.subsample).map(|points| {
            format!("The cost and its directions come from a subsample of {points}.")
        }),
    );
    notes
}
