//! Each result's fields under their public names. The command prints a view as JSON, and Python
//! takes it as attributes, with its arrays as NumPy's.

use prwb::infer::{Curves, Diagnostics, Reference, Score, ZScore};
use prwb::{Assignment, Barycenter, Clustering, Distance, Distribution, Matrix, Pairwise, Trimmed};
use serde::{Serialize, Serializer};
use serde_json::Value;

/// Named fields, in order.
#[derive(Clone, Debug, Default)]
pub struct View(pub Vec<(&'static str, Field)>);

#[derive(Clone, Debug)]
pub enum Field {
    Plain(Value),
    Vector(Vec<f64>),
    Matrix(Matrix),
    Matrices(Vec<Matrix>),
}

/// A [`View`] of `name: value` pairs. Vectors and matrices of f64 come first, as arrays; after a
/// semicolon, a value is anything that serde can write.
#[macro_export]
macro_rules! view {
    ($($array:ident: $numbers:expr),* $(,)? ; $($name:ident: $value:expr),* $(,)?) => {
        $crate::View(vec![
            $((stringify!($name), $crate::view::Field::plain(&$value)),)*
            $((stringify!($array), $crate::view::Field::from($numbers)),)*
        ])
    };
}

impl View {
    /// These fields, and then those of `more`, which replace any of the same name.
    pub fn and(mut self, more: View) -> Self {
        self.0.retain(|(name, _)| more.0.iter().all(|(other, _)| name != other));
        self.0.extend(more.0);
        self
    }
}

impl Field {
    pub fn plain(value: &impl Serialize) -> Self {
        Self::Plain(serde_json::to_value(value).unwrap_or_default())
    }
}

impl From<Vec<f64>> for Field {
    fn from(values: Vec<f64>) -> Self {
        Self::Vector(values)
    }
}

impl From<Matrix> for Field {
    fn from(matrix: Matrix) -> Self {
        Self::Matrix(matrix)
    }
}

impl<T: Clone + Into<Field>> From<&T> for Field {
    fn from(value: &T) -> Self {
        value.clone().into()
    }
}

impl<T: Into<Field>> From<Option<T>> for Field {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Plain(Value::Null), Into::into)
    }
}

impl Serialize for View {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, field)| (name, field)))
    }
}

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Plain(value) => value.serialize(out),
            Self::Vector(values) => values.serialize(out),
            Self::Matrix(matrix) => out.collect_seq(matrix.iter_rows()),
            Self::Matrices(all) => out.collect_seq(all.iter().map(Self::from)),
        }
    }
}

impl crate::DataSet {
    /// What every command says of its input.
    pub fn view(&self) -> View {
        view! { ; names: self.names, sizes: self.sizes(), columns: self.columns, skipped_columns: self.skipped_columns }
    }
}

pub fn barycenter(result: &Barycenter) -> View {
    let shared = view! {
        weights: &result.weights, costs: &result.costs, basis: result.projection.basis(),
        direction_costs: &result.direction_costs, support: &result.support, mass: &result.mass;
        cost: result.cost, objective: result.objective, reg: result.reg,
        converged: result.converged(), stop: result.stop, iterations: result.iterations(),
        kernel: result.kernel, spread_kept: result.spread_kept, starts: result.starts.solved, best_starts: result.starts.best,
        trim: trim(result.trimmed.as_ref()),
    };
    let Some(each) = &result.per_measure else { return shared };
    let bases = each.distances.iter().filter_map(|one| one.projection.basis.clone());
    shared.and(view! {
        bases: Field::Matrices(bases.collect()),
        distances: Vec::from_iter(each.distances.iter().map(Distance::distance));
        relaxed_objective: each.relaxed_objective, start_objective: each.start_objective,
    })
}

fn trim(trimmed: Option<&Trimmed>) -> f64 {
    trimmed.map_or(0.0, |trimmed| trimmed.trim)
}

pub fn distribution(found: &Distribution) -> View {
    view! { mean: found.mean().to_vec(), sd: found.deviations(); }
}

pub fn reference(saved: &Reference) -> View {
    view! {
        basis: saved.projection.basis(), support: &saved.support, mass: &saved.mass;
        cost: saved.cost, objective: saved.objective, reg: saved.reg, names: saved.names, labels: saved.labels, converged: saved.converged,
    }
}

pub fn distance(result: &Distance) -> View {
    view! {
        basis: result.projection.basis();
        distance: result.distance(), cost: result.cost, kind: result.kind,
        objective: result.objective, reg: result.reg, converged: result.converged,
        iterations: result.iterations, starts: result.starts.solved, best_starts: result.starts.best,
        trim: trim(result.trimmed.as_ref()),
    }
}

pub fn pairwise(result: &Pairwise) -> View {
    view! {
        distances: &result.distances;
        kind: result.kind, kinds: [result.kind], converged: result.unconverged == 0, unconverged: result.unconverged,
    }
}

pub fn assignment(found: &Assignment) -> View {
    view! { distances: &found.distances, margins: &found.margins; labels: found.labels }
}

/// All but the assignment.
pub fn clustering(fit: &Clustering) -> View {
    view! {
        basis: fit.model.projection.basis(),
        costs: Vec::from_iter(fit.history.iter().map(|round| round.cost));
        cost: fit.cost, n_iter: fit.iterations, converged: fit.converged,
        n_transports: fit.transports,
    }
}

/// All but the share of every point.
pub fn diagnostics(found: &Diagnostics) -> View {
    let chance = found.chance.as_ref().ok();
    let inside = |scores: &Vec<Score>| Vec::from_iter(scores.iter().map(|s| s.inside.score));
    view! {
        outlier_scores: found.scores.as_ref().map(inside);
        null_cost: chance.map(|chance| chance.null_cost),
        null_subsample: chance.and_then(|chance| chance.subsample),
        pca_angle: chance.and_then(|chance| chance.pca_angle),
        suggested_dim: chance.map(|chance| chance.suggested_dim),
        findings: chance.map(|chance| &chance.findings), dominant_points: found.shares.dominant,
        suggested_trim: found.shares.suggested_trim,
    }
}

pub fn curves(found: &Curves) -> View {
    view! {
        costs: &found.costs, null_costs: &found.null_costs, held_out_costs: &found.held_out_costs,
        held_out_null_costs: &found.held_out_null_costs;
        dims: found.dims, suggested_dim: found.suggested_dim, subsample: found.subsample,
    }
}

pub fn scores(scores: &[Score], columns: &[String]) -> View {
    let each = |of: fn(&Score) -> ZScore, part: fn(ZScore) -> f64| {
        Vec::from_iter(scores.iter().map(|score| part(of(score))))
    };
    view! {
        p_values: Vec::from_iter(scores.iter().map(|s| s.p_value)),
        scores: each(|s| s.inside, |s| s.score), costs: each(|s| s.inside, |s| s.cost),
        null_costs: each(|s| s.inside, |s| s.null_cost),
        outside_scores: each(|s| s.outside, |s| s.score),
        full_scores: each(|s| s.full, |s| s.score), full_costs: each(|s| s.full, |s| s.cost),
        full_null_costs: each(|s| s.full, |s| s.null_cost);
        ranking: prwb::infer::ranked(scores),
        causes: Vec::from_iter(scores.iter().map(|s| &columns[s.cause])),
        outside_columns: Vec::from_iter(scores.iter().map(|s| s.column.map(|j| &columns[j]))),
    }
}
