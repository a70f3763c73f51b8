//! The views of comparisons and predictors, and the names of their populations.

use prwb::Matrix;
use prwb::atlas::Marker;
use prwb::infer::{Comparison, Driver, LEVEL, Population, Predictor, State, Validation};

use crate::{View, view};

/// Such as "CD20 high, CD3 low".
pub fn population_name(markers: &[Marker], columns: &[String]) -> String {
    let term = |marker: &Marker| {
        format!("{} {}", columns[marker.column], if marker.offset > 0.0 { "high" } else { "low" })
    };
    Vec::from_iter(markers.iter().map(term)).join(", ")
}

/// Whether a population's share changed, or its state, or both.
pub fn change(population: &Population) -> &'static str {
    match (population.share_p_value <= LEVEL, population.states.is_empty()) {
        (true, true) => "share",
        (true, false) => "share and state",
        (false, _) => "state",
    }
}

/// What names a region.
fn region(markers: &[Marker], center: &[f64], columns: &[String]) -> View {
    view! {
        center: center.to_vec();
        name: population_name(markers, columns),
        columns: Vec::from_iter(markers.iter().map(|marker| &columns[marker.column])),
        offsets: Vec::from_iter(markers.iter().map(|marker| marker.offset)),
    }
}

fn population(found: &Population, columns: &[String]) -> View {
    let state = |state: &State| {
        view! { means: &state.means, sample_means: &state.sample_means; column: columns[state.column], p_value: state.p_value }
    };
    region(&found.markers, &found.center, columns).and(view! {
        shares: &found.shares, sample_shares: &found.sample_shares;
        p_value: found.p_value, changed: change(found), share_p_value: found.share_p_value,
        states: Vec::from_iter(found.states.iter().map(state)),
    })
}

pub fn comparison(result: &Comparison, columns: &[String]) -> View {
    let (each, separation) = (|| result.columns.iter(), &result.separation);
    let means = |group: usize, j: usize| result.columns[j].means[group];
    let sample_means = |l: usize, j: usize| result.columns[j].sample_means[l];
    view! {
        null_costs: &separation.null_costs, basis: separation.projection.basis(),
        column_p_values: Vec::from_iter(each().map(|column| column.p_value)),
        column_ratios: Vec::from_iter(each().map(|column| column.ratio)),
        means: Matrix::from_fn(result.groups.len(), columns.len(), means),
        sample_means: Matrix::from_fn(result.membership.len(), columns.len(), sample_means);
        p_value: result.p_value, least_p_value: result.least_p_value,
        permutations: result.permutations, permuted: result.unit,
        clearest: result.clearest.name(columns),
        populations: Vec::from_iter(result.populations.iter().map(|found| population(found, columns))),
        cost: separation.cost, null_cost: separation.null_cost(),
        held_out_cost: separation.held_out.map(|held| held.cost),
        held_out_null_cost: separation.held_out.map(|held| held.null_cost),
        findings: separation.findings, subsample: separation.subsample,
        groups: result.groups, counts: result.counts(), columns: columns,
        labels: result.labels(),
        scored_group: result.groups[result.scored_group()], matched_points: result.matched_points,
        differing_columns: Vec::from_iter(result.differing().iter().map(|&j| &columns[j])),
    }
}

/// What a rise in a driver speaks for.
pub fn favored<'a>(model: &'a Predictor, driver: &Driver) -> &'a str {
    model
        .classes
        .get(driver.favors)
        .map_or_else(|| ["lower", "higher"][driver.favors], String::as_str)
}

/// What a predictor rests on.
pub fn predictor(model: &Predictor, columns: &[String]) -> View {
    let driver = |driver: &Driver| {
        let (markers, center) =
            (model.atlas.markers(driver.region), model.atlas.region_center(driver.region));
        region(&markers, &center, columns).and(view! {
            ; importance: driver.importance, state: driver.state.map(|j| &columns[j]), favors: favored(model, driver),
        })
    };
    view! {
        column_importances: &model.drivers.columns;
        classes: model.classes, populations: Vec::from_iter(model.drivers.populations.iter().map(driver)),
    }
}

pub fn validation(found: &Validation) -> View {
    view! {
        ; metric: found.metric, score: found.score, means_score: found.means_score, gain: found.gain,
        folds: found.folds, splits: found.splits,
    }
}

/// The likeliest class in a row of `values`, or `None` for an outcome.
pub fn likeliest<'a>(classes: &'a [String], values: &[f64]) -> Option<(&'a String, f64)> {
    classes.iter().zip(values.iter().copied()).reduce(|a, b| if b.1 > a.1 { b } else { a })
}

/// `values` has a row per sample, as [`Predictor::predict`] gives it.
pub fn predictions(classes: &[String], values: &Matrix) -> View {
    if classes.is_empty() {
        return view! { predictions: values.column(0); };
    }
    let each = values.iter_rows().map(|row| likeliest(classes, row).map(|best| best.0));
    view! { probabilities: values; classes: classes, predictions: Vec::from_iter(each) }
}
