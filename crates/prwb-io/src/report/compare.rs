//! The panels of a comparison between groups.

use prwb::infer::{Comparison, LEVEL};
use prwb::{Measures, Observer, Result};

use super::chart::{Color, Plot, Table, brief};
use super::clouds::Clouds;
use super::directions::Directions;
use super::panel::{Panel, Section, in_words};
use super::samples::{Naming, roster};
use super::view::View;

/// The most columns that get plots of their own.
const MOST_COLUMNS: usize = 8;

/// `naming.classes` are the samples' groups.
pub fn comparison(
    result: &Comparison,
    measures: &Measures<'_>,
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let clouds = Clouds::new(measures, naming, observer)?;
    let differing = result.differing();
    let mut panels = vec![Panel::Answer(verdict(result))];
    if !differing.is_empty() {
        let names = in_words(differing.iter().map(|&j| &naming.columns[j]));
        panels.push(Panel::Answer(format!("Taken one by one, these columns differ: {names}.")));
    }
    let shown = &differing[..differing.len().min(MOST_COLUMNS)];
    panels.extend((!shown.is_empty()).then(|| differing_columns(result, &clouds, shown).into()));
    panels.extend(confirmed_directions(result, &clouds));
    panels.push(against_chance(result).into());

    let mut table = clouds.samples.table();
    table.numbers("points", measures.sizes());
    for &j in shown {
        let means = clouds.means.column(j).into_iter().map(brief);
        table.numbers(&format!("mean of {}", naming.columns[j]), means);
    }
    panels.push(roster("sample", "They are in the order of the input.", table));
    panels.push(every_column(result, naming.columns).into());
    panels.push(Panel::units(&result.projection));
    Ok(panels)
}

fn verdict(result: &Comparison) -> String {
    let (groups, p_value) = (in_words(&result.groups), brief(result.p_value));
    if result.least_p_value > LEVEL {
        format!(
            "There are too few samples or permutations to tell whether {groups} differ (p-value {p_value})."
        )
    } else if result.p_value <= LEVEL {
        format!("The groups {groups} differ by more than chance explains (p-value {p_value}).")
    } else {
        format!(
            "No difference between {groups} was found: chance explains what there is (p-value {p_value})."
        )
    }
}

fn differing_columns(result: &Comparison, clouds: &Clouds<'_>, shown: &[usize]) -> Section {
    let columns = clouds.samples.naming.columns;
    let figures = shown.iter().flat_map(|&j| {
        let mut means =
            clouds.samples.by_class("the sample's mean", &clouds.means.column(j), brief);
        means.heading = format!("{}, p = {}", columns[j], brief(result.columns[j].p_value));
        let mut densities = clouds.seen(View::of_column(j, columns)).densities().0;
        densities.heading = format!("{}, all points", columns[j]);
        [means.figure(), densities.figure()]
    });
    let caption = "Each column has two plots. In the first, each dot is one sample, and a stroke is \
                   its group's mean. The second is each group's density, in which every sample counts the same.";
    Section::new("The columns that differ", caption, figures)
}

/// The groups in the directions that chance does not explain. Any other would part them falsely.
fn confirmed_directions(result: &Comparison, clouds: &Clouds<'_>) -> Vec<Panel> {
    let count = result.findings.iter().take_while(|&&found| found).count();
    let Some(basis) = result.projection.basis().filter(|_| count > 0) else { return Vec::new() };
    let basis = basis.leading_columns(count);
    let (plot, caption) =
        clouds.projected(result.projection.scaling.as_ref(), Some(&basis)).densities();
    let caption =
        caption + " Directions are fitted to the groups, so they overstate the gap somewhat.";
    let directions = Directions::new(&basis, clouds.samples.naming.columns, &[]);
    vec![
        Section::new("The groups", caption, [plot.figure()]).into(),
        directions.section(&Vec::from_iter(0..count)).into(),
    ]
}

fn against_chance(result: &Comparison) -> Section {
    let mut plot = Plot::new("cost", "permutations");
    let height = result.null_costs.len() as f64 / 10.0;
    plot.histogram(Color::Grey, &result.null_costs).key("by chance", Color::Grey);
    plot.tick([[result.cost, 0.0], [result.cost, height]])
        .key("found", Color::Ink)
        .include([0.0, 0.0]);
    let caption = "The cost between the true groups, among the costs after each permutation.";
    Section::new("The cost against chance", caption, [plot.figure()])
}

fn every_column(result: &Comparison, names: &[String]) -> Section {
    let (columns, mut table) = (&result.columns, Table::default());
    table
        .texts("column", names)
        .numbers("p-value", columns.iter().map(|column| brief(column.p_value)));
    table.numbers("cost over chance", columns.iter().map(|column| brief(column.ratio)));
    for (g, group) in result.groups.iter().enumerate() {
        table.numbers(
            &format!("mean in {group}"),
            columns.iter().map(|column| brief(column.means[g])),
        );
    }
    let mut order = Vec::from_iter(0..columns.len());
    order.sort_by(|&a, &b| {
        let (a, b) = (&columns[a], &columns[b]);
        a.p_value.total_cmp(&b.p_value).then(b.ratio.total_cmp(&a.ratio))
    });
    table.ordered(order);
    Section::of_table("Column by column", "The p-values allow for testing all the columns.", table)
}
