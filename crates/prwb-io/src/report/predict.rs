//! The panels of a predictor: how well it does, what it rests on, and what it predicts.

use prwb::data::moments::{Spread, equal};
use prwb::infer::{Design, Driver, Estimate, Predictor, Validation};
use prwb::numeric::vector::descending;
use prwb::{Matrix, Measures, Observer, Result};

use super::chart::{self, Bar, Color, HeatMap, Plot, Table, brief, percent};
use super::panel::{Panel, Section, in_words};
use super::samples::{Naming, Samples, roster};
use super::study::Study;
use crate::cohort::{favored, likeliest, population_name};
use crate::summary::LEAST_IMPORTANCE;
use crate::wording::counted;

const MOST_BARS: usize = 12;
/// The most columns, and the most populations, that are plotted by group.
const MOST_PLOTS: usize = 4;
const MOST_CLASSES: usize = 28;
const UNITS: &str = "Probabilities run from 0 to 1. Outcomes and columns are in their own units.";

/// A model, with how it did on the samples of `design` while each was held out.
pub fn learning(
    (model, found): (&Predictor, &Validation),
    design: &Design,
    measures: &Measures<'_>,
    naming: Naming<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let samples = Samples::new(Naming {
        classes: naming.classes.filter(|_| !model.classes.is_empty()),
        ..naming
    });
    let study = Study { samples: &samples, design };
    let (metric, guess) = found.metric.name_and_guess();
    let has_skill = found.score.low > guess;
    let verdict = match has_skill {
        true => "Held-out samples can be predicted",
        false => "These samples do not show that prediction beats guessing",
    };
    let Estimate { value, low, high, .. } = found.score;
    let mut panels = vec![
        Panel::Answer(format!(
            "{verdict}: the {metric} is {value:.2}, with a 95% interval from {low:.2} to {high:.2}."
        )),
        Panel::Answer(format!(
            "The column means alone reach {:.2}, and guessing reaches {guess}.",
            found.means_score.value
        )),
        intervals(found).into(),
    ];
    let mut table = study.table();
    let order = add_predictions(&mut table, model, &found.predictions);
    match study.outcome() {
        Some(outcome) => panels.push(against_outcome(&samples, outcome, &found.predictions).into()),
        None => panels.extend(against_classes(&samples, model, &found.predictions)),
    }
    if has_skill {
        panels.push(importances(model, naming.columns).into());
        panels.push(drivers_by_group(model, &study, measures, observer)?.into());
        panels.extend(driving_populations(model, naming.columns));
    }
    panels.extend([
        roster("sample", &format!("Each was predicted while it was held out. {order}"), table),
        Panel::Units(UNITS.into()),
    ]);
    Ok(panels)
}

/// What a saved model makes of new samples. `values` are as [`Predictor::predict`] gives them.
pub fn predictions(model: &Predictor, values: &Matrix, naming: Naming<'_>) -> Vec<Panel> {
    let (samples, all) = (Samples::new(naming), counted(values.rows(), "sample"));
    let mut panels = Vec::new();
    if model.classes.is_empty() {
        let amounts = values.column(0);
        let order = descending(&amounts);
        let [most, least] = [0, order.len() - 1].map(|at| brief(amounts[order[at]]));
        panels.push(Panel::Answer(match least == most {
            true => format!("For {all}, the prediction is {most}."),
            false => format!("For {all}, the predictions run from {least} to {most}."),
        }));
        let plot = samples.by_class("prediction", &amounts, brief);
        panels.push(
            Section::new("The predictions", "Each dot is one sample.", [plot.figure()]).into(),
        );
    } else {
        let chosen = |class: &String| {
            let is_chosen =
                |row: &&[f64]| likeliest(&model.classes, row).is_some_and(|best| best.0 == class);
            Some(values.iter_rows().filter(is_chosen).count())
                .filter(|&count| count > 0)
                .map(|count| format!("{class} for {count}"))
        };
        panels.push(Panel::Answer(format!(
            "Of {all}, the prediction is {}.",
            in_words(model.classes.iter().filter_map(chosen))
        )));
        panels.extend(against_classes(&samples, model, values));
    }
    let mut table = samples.table();
    let order = add_predictions(&mut table, model, values);
    panels.extend([importances(model, naming.columns).into(), roster("sample", order, table)]);
    panels.extend(driving_populations(model, naming.columns));
    panels.push(Panel::Units(UNITS.into()));
    panels
}

/// Adds the predictions to the table of every sample, and says how it is then ordered.
fn add_predictions(table: &mut Table, model: &Predictor, values: &Matrix) -> &'static str {
    if model.classes.is_empty() {
        let amounts = values.column(0);
        table
            .numbers("prediction", amounts.iter().copied().map(brief))
            .ordered(descending(&amounts));
        return "The highest prediction comes first.";
    }
    let best = Vec::from_iter(values.iter_rows().filter_map(|row| likeliest(&model.classes, row)));
    table.texts("prediction", best.iter().map(|best| best.0));
    table.numbers("its probability", best.iter().map(|best| format!("{:.3}", best.1)));
    table.ordered(descending(&Vec::from_iter(best.iter().map(|best| -best.1))));
    "The least certain come first."
}

fn intervals(found: &Validation) -> Section {
    let (metric, guess) = found.metric.name_and_guess();
    let mut plot = Plot::new(metric, "");
    for (name, Estimate { value, low, high, .. }) in
        [("whole clouds", found.score), ("column means alone", found.means_score)]
    {
        let level = -(plot.rows.len() as f64);
        plot.rows.push((name.into(), format!("{value:.2}")));
        plot.tick([[low, level], [high, level]]).tick([[value, level - 0.2], [value, level + 0.2]]);
    }
    plot.dashes(Color::Grey, [[guess, 0.3], [guess, -1.3]]).include([1.0, 0.0]);
    let caption = "The same model, given whole clouds or only their means. Bars are 95% intervals, and the dashed line is guessing.";
    Section::new("How well it predicts", caption, [plot.figure()])
}

fn against_outcome(samples: &Samples<'_>, outcome: &[f64], values: &Matrix) -> Section {
    let mut plot = Plot::new("outcome", "prediction");
    let dot = |l: usize| {
        let at = [outcome[l], values[(l, 0)]];
        samples.dot(l, at, &format!("outcome: {}, prediction: {}", brief(at[0]), brief(at[1])))
    };
    let order = descending(outcome);
    plot.dashes(Color::Grey, [0, order.len() - 1].map(|at| [outcome[order[at]]; 2]));
    plot.dots(samples.drawn().into_iter().map(dot)).equal = true;
    Section::new(
        "The predictions",
        "Each dot is one sample. Perfect predictions lie on the dashed line.",
        [plot.figure()],
    )
}

/// The probabilities by known class, and the count of each class's predictions.
fn against_classes(samples: &Samples<'_>, model: &Predictor, values: &Matrix) -> Vec<Panel> {
    let (classes, count) = (&model.classes, model.classes.len());
    let figure = |c: usize| {
        let axis = format!("probability of {}", classes[c]);
        let mut plot = samples.by_class(&axis, &values.column(c), |p| format!("{p:.2}"));
        plot.include([0.0, 0.0]).include([1.0, 0.0]).heading =
            if count > 2 { classes[c].clone() } else { String::new() };
        plot.figure()
    };
    // Of two classes, either one's probability tells the other's.
    let figures = (usize::from(count == 2)..count.min(Color::COUNT)).map(figure);
    let mut panels =
        vec![Section::new("The predictions", "Each dot is one sample.", figures).into()];
    let position = |class: &str| classes.iter().position(|known| known == class);
    let mut tallies = Matrix::zeros(count, count);
    for (l, row) in values.iter_rows().enumerate() {
        let predicted = likeliest(classes, row).and_then(|best| position(best.0));
        position(samples.class(l)).zip(predicted).inspect(|&(i, j)| tallies.row_mut(i)[j] += 1.0);
    }
    let total: f64 = tallies.data().iter().sum();
    if total > 0.0 && count <= MOST_CLASSES {
        let columns = Vec::from_iter(classes.iter().map(|class| format!("called {class}")));
        let map = HeatMap {
            values: &tallies,
            rows: classes,
            columns: &columns,
            unit: "samples",
            coloring: None,
            measures: &[],
        };
        let caption = format!(
            "The likeliest class is the true one for {} of {}.",
            tallies.trace(),
            counted(total as usize, "sample")
        );
        panels.push(Section::new("Right and wrong", caption, [map.figure()]).into());
    }
    panels
}

fn importances(model: &Predictor, columns: &[String]) -> Section {
    let shares = &model.drivers.columns;
    let bar = |j: usize| Bar {
        name: &columns[j],
        value: shares[j],
        label: format!("{:.0}%", 100.0 * shares[j]),
        color: Color::Soft,
    };
    let bars = descending(shares).into_iter().take(MOST_BARS).map(bar).collect();
    let caption = "Each column's share of the variation in the predictions.";
    Section::new("What the model rests on", caption, [chart::bars(&[(String::new(), bars)], &[])])
}

fn main_drivers(model: &Predictor) -> impl Iterator<Item = &Driver> {
    model.drivers.populations.iter().filter(|driver| driver.importance >= LEAST_IMPORTANCE)
}

fn drivers_by_group(
    model: &Predictor,
    study: &Study<'_>,
    measures: &Measures<'_>,
    observer: &dyn Observer,
) -> Result<Section> {
    let (columns, atlas) = (study.samples.naming.columns, &model.atlas);
    let means = Spread::of(measures, &equal(measures.len()), observer)?.means;
    let vectors = atlas.vectors(measures, None, observer)?;
    let column =
        |j: usize| study.figure(columns[j].clone(), "the sample's mean", &means.column(j), brief);
    let share = |(driver, number): (&Driver, usize)| {
        let name = population_name(&atlas.markers(driver.region), columns);
        let shares =
            Vec::from_iter(vectors.iter_rows().map(|vector| atlas.share_in(vector, driver.region)));
        study.shares(format!("Population {number}\n{name}"), &shares)
    };
    let by_share = main_drivers(model).zip(1..).filter(|(driver, _)| driver.state.is_none());
    let figures = descending(&model.drivers.columns)
        .into_iter()
        .take(MOST_PLOTS)
        .map(column)
        .chain(by_share.take(MOST_PLOTS).map(share));
    let caption = format!(
        "{} They were chosen on these same samples, so they overstate the difference.",
        study.key()
    );
    Ok(Section::new("The main columns and populations", caption, figures))
}

fn driving_populations(model: &Predictor, columns: &[String]) -> Option<Panel> {
    let (all, mut table) = (|| main_drivers(model), Table::default());
    let name = |(driver, number): (&Driver, usize)| {
        format!("{number}: {}", population_name(&model.atlas.markers(driver.region), columns))
    };
    let rise = |driver: &Driver| {
        driver.state.map_or("its share".into(), |j| format!("its {}", columns[j]))
    };
    table.texts("population", all().zip(1..).map(name));
    table.numbers("importance", all().map(|driver| percent(driver.importance)));
    table
        .texts("a rise in", all().map(rise))
        .texts("speaks for", all().map(|driver| favored(model, driver)));
    let caption = "Importance is a share of the variation in the predictions.";
    all()
        .next()
        .map(|_| Section::of_table("The populations that it rests on", caption, table).into())
}
