//! The summaries of a predictor: how well it does, what it rests on, and what it predicts.

use prwb::Matrix;
use prwb::infer::{Estimate, Predictor, Validation};

use super::compare::roughly;
use super::{Summary, input_size};
use crate::cohort::{favored, likeliest, population_name};
use crate::wording::{counted, listed, shown};

/// Up to this many columns, and as many populations, are named if they have this importance.
const MOST_DRIVERS: usize = 4;
pub const LEAST_IMPORTANCE: f64 = 0.02;
/// Up to this many predicted samples get a line each.
const MOST_SAMPLES: usize = 20;

/// `sizes` has an entry per measure, and `columns` one per coordinate.
pub fn learning(
    model: &Predictor,
    found: &Validation,
    sizes: &[usize],
    columns: &[String],
) -> Summary {
    let target = match model.classes.len() {
        0 => "an outcome".into(),
        _ => listed(&model.classes),
    };
    let mut summary =
        Summary::new(format!("Prediction of {target} from {}", input_size(sizes, columns.len())));
    let (metric, guess) = found.metric.name_and_guess();
    let interval = |Estimate { value, low, high, .. }| {
        format!("{value:.2} (95% interval {low:.2} to {high:.2})")
    };
    summary.fact(metric, interval(found.score));
    summary.fact("column means alone", interval(found.means_score));
    summary.fact("gain over them", interval(found.gain));
    summary.fact(
        "held out",
        format!("{} of {}", counted(found.splits, "split"), counted(found.folds, "fold")),
    );
    let has_skill = found.score.low > guess;
    if has_skill {
        add_drivers(&mut summary, model, columns);
    }
    summary.notes.push(match (has_skill, found.gain) {
        (false, _) => format!(
            "Guessing scores {guess}, and these samples do not show that the model does better."
        ),
        (true, gain) if gain.low > 0.0 => {
            "The whole distributions predict better than the column means.".into()
        }
        (true, gain) if gain.high < 0.0 => "The column means alone predict better.".into(),
        (true, _) => "The model beats guessing, but not clearly the column means.".into(),
    });
    summary
}

fn add_drivers(summary: &mut Summary, model: &Predictor, columns: &[String]) {
    let columns = Vec::from_iter(columns.iter().map(|name| shown(name)));
    let mut ranked = Vec::from_iter(model.drivers.columns.iter().zip(&columns));
    ranked.sort_by(|a, b| b.0.total_cmp(a.0));
    let main =
        ranked.iter().take(MOST_DRIVERS).filter(|(importance, _)| **importance >= LEAST_IMPORTANCE);
    let main = Vec::from_iter(
        main.map(|(importance, name)| format!("{name} ({:.0}%)", 100.0 * *importance)),
    );
    if !main.is_empty() {
        summary.fact("main columns", main.join(", "));
    }
    let main =
        model.drivers.populations.iter().filter(|driver| driver.importance >= LEAST_IMPORTANCE);
    for (k, driver) in main.take(MOST_DRIVERS).enumerate() {
        let name = population_name(&model.atlas.markers(driver.region), &columns);
        let rise =
            driver.state.map_or("a greater share".into(), |j| format!("more {} in it", columns[j]));
        let (percent, favored) = (100.0 * driver.importance, shown(favored(model, driver)));
        summary.fact(
            format!("population {}", k + 1),
            format!("{name} ({percent:.0}%): {rise} speaks for {favored}"),
        );
    }
}

/// `values` has a row for each of `names`, as [`Predictor::predict`] gives it.
pub fn predictions(
    model: &Predictor,
    values: &Matrix,
    names: &[String],
    sizes: &[usize],
) -> Summary {
    let mut summary =
        Summary::new(format!("Predictions for {}", input_size(sizes, model.atlas.data_dim())));
    for (name, row) in names.iter().zip(values.iter_rows()).take(MOST_SAMPLES) {
        let class = likeliest(&model.classes, row)
            .map(|(class, p)| format!("{}, with probability {p:.2}", shown(class)));
        summary.fact(shown(name), class.unwrap_or_else(|| roughly(row[0])));
    }
    if names.len() > MOST_SAMPLES {
        summary
            .notes
            .push(format!("These are the first {MOST_SAMPLES}; --out and --json give them all."));
    }
    summary
}
