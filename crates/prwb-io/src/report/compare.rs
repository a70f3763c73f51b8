//! The panels of a comparison between groups.

use prwb::infer::{Comparison, Design, LEVEL, Separation};
use prwb::{Measures, Observer, Result};

use super::chart::{Color, Plot, Table, brief, percent};
use super::clouds::Clouds;
use super::directions::Directions;
use super::panel::{Panel, Section, in_words};
use super::populations;
use super::samples::{Naming, roster};
use super::study::Study;
use super::view::View;

/// The most columns that get plots of their own.
const MOST_COLUMNS: usize = 30;
/// The most populations, and as many columns, in the table of the samples.
const MOST_LISTED: usize = 3;

/// `result` is the test of `design`.
pub fn comparison(
    (result, design): (&Comparison, &Design),
    measures: &Measures<'_>,
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let groups = populations::group_names(result);
    let labels = Vec::from_iter(result.membership.iter().map(|&group| groups[group].clone()));
    let clouds = Clouds::new(measures, Naming { classes: Some(&labels), ..naming }, observer)?;
    let (study, differing) = (Study { samples: &clouds.samples, design }, result.differing());
    let mut panels = vec![Panel::Answer(verdict(result))];
    panels.extend(populations::answers(result, naming.columns));
    if !result.populations.is_empty() {
        panels.extend(populations::plots(result, &study).overflowing());
        panels.push(populations::table(result, naming.columns).into());
    }
    if !differing.is_empty() {
        let names = in_words(differing.iter().map(|&j| &naming.columns[j]));
        panels.push(Panel::Answer(format!("Taken one by one, these columns differ: {names}.")));
        panels.extend(differing_columns(result, &clouds, &study).overflowing());
    }
    panels.extend(confirmed_directions(result, &clouds));

    let mut table = study.table();
    table.numbers("points", measures.sizes());
    for (found, number) in result.populations.iter().zip(1..=MOST_LISTED) {
        table.numbers(
            &format!("share of population {number}"),
            found.sample_shares.iter().copied().map(percent),
        );
    }
    for &j in differing.iter().take(MOST_LISTED) {
        let means = result.columns[j].sample_means.iter().copied().map(brief);
        table.numbers(&format!("mean of {}", naming.columns[j]), means);
    }
    panels.push(roster("sample", "They are in the order of the input.", table));
    panels.push(every_column(result, naming.columns).into());
    panels.push(against_chance(&result.separation).folded().into());
    panels.push(Panel::units(&result.separation.projection));
    Ok(panels)
}

fn verdict(result: &Comparison) -> String {
    let claim = match result.is_outcome {
        true => "the samples change with the outcome".into(),
        false => format!("the groups {} differ", in_words(&result.groups)),
    };
    let verdict = if result.least_p_value > LEVEL {
        format!("There are too few samples or permutations to tell whether {claim}")
    } else if result.p_value <= LEVEL {
        format!("T{} by more than chance explains", &claim[1..])
    } else {
        format!("There is no evidence that {claim}")
    };
    format!("{verdict} (p\u{a0}=\u{a0}{}).", brief(result.p_value))
}

fn differing_columns(result: &Comparison, clouds: &Clouds<'_>, study: &Study<'_>) -> Section {
    let (names, differing) = (clouds.samples.naming.columns, result.differing());
    let figures = differing.iter().take(MOST_COLUMNS).flat_map(|&j| {
        let heading = format!("{}, p = {}", names[j], brief(result.columns[j].p_value));
        let mut densities = clouds.seen(View::of_column(j, names)).densities().0;
        densities.heading = format!("{}, all points", names[j]);
        [
            study.figure(heading, "the sample's mean", &result.columns[j].sample_means, brief),
            densities.figure(),
        ]
    });
    let mut caption = format!(
        "{} Beside that is each group's density, in which every sample counts the same.",
        study.key()
    );
    if differing.len() > MOST_COLUMNS {
        caption += &format!(" The clearest {MOST_COLUMNS} are drawn.");
    }
    Section::new("The columns that differ", caption, figures)
}

/// The groups in the directions that chance does not explain. Any other would part them falsely.
fn confirmed_directions(result: &Comparison, clouds: &Clouds<'_>) -> Vec<Panel> {
    let Separation { findings, projection, .. } = &result.separation;
    let count = findings.iter().take_while(|&&found| found).count();
    let Some(basis) = projection.basis().filter(|_| count > 0 && result.p_value <= LEVEL) else {
        return Vec::new();
    };
    let basis = basis.leading_columns(count);
    let (plot, caption) = clouds.projected(projection.scaling.as_ref(), Some(&basis)).densities();
    let caption =
        caption + " Directions are fitted to the groups, so they overstate the gap somewhat.";
    let directions = Directions::new(&basis, clouds.samples.naming.columns, &[]);
    vec![
        Section::new("The groups", caption, [plot.figure()]).into(),
        directions.section(&Vec::from_iter(0..count)).into(),
    ]
}

fn against_chance(result: &Separation) -> Section {
    let mut plot = Plot::new("cost", "permutations");
    let height = (result.null_costs.len() as f64).sqrt();
    plot.histogram(Color::Grey, &result.null_costs).key("by chance", Color::Grey);
    plot.tick([[result.cost, 0.0], [result.cost, height]])
        .key("found", Color::Ink)
        .include([0.0, 0.0]);
    let caption = "The cost between the true groups, among the costs after a few permutations. The p-value draws on more than this.";
    Section::new("The cost against chance", caption, [plot.figure()])
}

fn every_column(result: &Comparison, names: &[String]) -> Section {
    let (columns, mut table) = (&result.columns, Table::default());
    table
        .texts("column", names)
        .numbers("p-value", columns.iter().map(|column| brief(column.p_value)));
    table.numbers("cost over chance", columns.iter().map(|column| brief(column.ratio)));
    for (g, group) in populations::group_names(result).iter().enumerate() {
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
