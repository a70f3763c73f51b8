//! The populations in which groups differ.

use prwb::infer::{Comparison, LEVEL, Population, State};

use super::chart::{Table, brief, percent};
use super::panel::{Panel, Section, in_words};
use super::study::Study;
use crate::cohort::{change, population_name};
use crate::wording::counted;

/// The most populations in the answer, the most plots of them, and the most states of one.
const MOST_TOLD: usize = 2;
const MOST_PLOTS: usize = 60;
const MOST_STATES: usize = 2;

/// Along an outcome, the groups are its two halves, which "low" and "high" alone would not tell.
pub fn group_names(result: &Comparison) -> Vec<String> {
    let name = |group: &String| {
        if result.is_outcome { format!("the {group} half") } else { group.clone() }
    };
    result.groups.iter().map(name).collect()
}

/// A sentence for each of the clearest populations.
pub fn answers(result: &Comparison, columns: &[String]) -> Vec<Panel> {
    let in_groups = |values: &[f64], word: fn(f64) -> String| {
        in_words(
            values
                .iter()
                .zip(group_names(result))
                .map(|(&value, group)| format!("{} in {group}", word(value))),
        )
    };
    let tell = |(found, number): (&Population, usize)| {
        let name = population_name(&found.markers, columns);
        let share = (found.share_p_value <= LEVEL)
            .then(|| format!("its share of the points is {}", in_groups(&found.shares, percent)));
        let state = found.states.first().map(|state| {
            format!("its {} is {}", columns[state.column], in_groups(&state.means, brief))
        });
        format!(
            "Population {number} ({name}): {}.",
            Vec::from_iter(share.into_iter().chain(state)).join("; ")
        )
    };
    let mut answers = Vec::from_iter(result.populations.iter().zip(1..=MOST_TOLD).map(tell));
    if let Some(last) = answers.last_mut().filter(|_| result.populations.len() > MOST_TOLD) {
        *last += &format!(" In all, {} differ.", counted(result.populations.len(), "population"));
    }
    answers.into_iter().map(Panel::Answer).collect()
}

/// A plot of each population's share in every sample, and of each state that changed.
pub fn plots(result: &Comparison, study: &Study<'_>) -> Section {
    let columns = study.samples.naming.columns;
    let (mut figures, mut shown) = (Vec::new(), 0);
    for found in &result.populations {
        if figures.len() >= MOST_PLOTS {
            break;
        }
        shown += 1;
        let name = population_name(&found.markers, columns);
        let heading = |what: &str, p_value: f64| {
            format!("Population {shown}: {what}, p = {}\n{name}", brief(p_value))
        };
        figures.push(study.shares(heading("share", found.share_p_value), &found.sample_shares));
        figures.extend(found.states.iter().take(MOST_STATES).map(|state| {
            let axis = format!("mean of {}", columns[state.column]);
            study.figure(heading("state", state.p_value), &axis, &state.sample_means, brief)
        }));
    }
    let mut caption = format!(
        "A population can change in its share of a sample, or in its state, which is the level of a column within it. {}",
        study.key()
    );
    if shown < result.populations.len() {
        caption += &format!(" The clearest {shown} are drawn.");
    }
    Section::new("The populations that differ", caption, figures)
}

pub fn table(result: &Comparison, columns: &[String]) -> Section {
    let (all, mut table) = (|| result.populations.iter(), Table::default());
    let name = |(found, number): (&Population, usize)| {
        format!("{number}: {}", population_name(&found.markers, columns))
    };
    table.texts("population", all().zip(1..).map(name)).texts("changed", all().map(change));
    table.numbers("p-value", all().map(|found| brief(found.p_value)));
    for (g, group) in group_names(result).iter().enumerate() {
        table.numbers(&format!("share in {group}"), all().map(|found| percent(found.shares[g])));
    }
    let state = |state: &State| {
        let means = Vec::from_iter(state.means.iter().copied().map(brief));
        format!("{}: {}", columns[state.column], means.join(" / "))
    };
    if all().any(|found| !found.states.is_empty()) {
        let heading = format!("state in {}", group_names(result).join(" / "));
        table.texts(
            &heading,
            all().map(|found| Vec::from_iter(found.states.iter().map(state)).join("; ")),
        );
    }
    Section::of_table(
        "Population by population",
        "The p-values allow for testing every population.",
        table,
    )
}
