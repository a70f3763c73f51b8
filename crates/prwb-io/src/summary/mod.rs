//! A result in a few lines, worded once for the terminal, Python's `repr` and the report.

mod barycenter;
mod compare;
mod distance;
mod predict;
mod review;

use std::fmt;

use prwb::{Clustering, Matrix, Projection, Scaling, Trimmed};
use serde::Serialize;

pub use barycenter::{barycenter, barycenter_warning};
pub use compare::comparison;
pub use distance::{by_dim, distance, kind_name, pairwise};
pub use predict::{LEAST_IMPORTANCE, learning, predictions};
pub use review::scores;

use crate::wording::{counted, listed, rounded, shown};

/// A direction is described by its heaviest columns: no more than this many,
const MOST_COLUMNS: usize = 4;
/// and no more than make up this share of its squared length.
const ENOUGH_WEIGHT: f64 = 0.9;
/// A column dwarfs another if its variance is this many times greater.
const DWARFING: f64 = 100.0;

/// A headline, named facts, and remarks in sentences.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub title: String,
    pub facts: Vec<(String, String)>,
    pub notes: Vec<String>,
}

impl Summary {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn fact(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.facts.push((name.into(), value.into()));
        self
    }

    /// Adds what was left out, if anything could be.
    fn trimmed(&mut self, trimmed: Option<&Trimmed>) {
        let Some(trimmed) = trimmed else { return };
        let points = (0..trimmed.left_out.len()).map(|l| trimmed.points(l).len()).sum();
        let (share, points) = (rounded(100.0 * trimmed.trim), counted(points, "point"));
        self.fact("left out", format!("{share}% of each cloud, with over half of {points} in all"));
    }

    /// Adds a fact for each of the first directions of `basis`, which has a row per column.
    pub fn directions(&mut self, basis: &Matrix, columns: &[String]) -> &mut Self {
        const MOST_DIRECTIONS: usize = 10;
        for k in 0..basis.cols().min(MOST_DIRECTIONS) {
            self.fact(format!("direction {}", k + 1), direction(&basis.column(k), columns));
        }
        self
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.title)?;
        let width = self.facts.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        for (name, value) in &self.facts {
            write!(out, "\n  {name:width$}  {value}")?;
        }
        if !self.notes.is_empty() {
            write!(out, "\n\n{}", self.notes.join("\n"))?;
        }
        Ok(())
    }
}

/// Adds how a clustering ended, and its directions if the `columns` mean anything.
pub fn add_rounds(summary: &mut Summary, fit: &Clustering, columns: Option<&[String]>) {
    let ending = if fit.converged { "converged" } else { "not converged" };
    summary.fact("rounds", format!("{}, {ending}", fit.iterations));
    summary.fact("cost", rounded(fit.cost));
    let basis = fit.model.projection.basis();
    summary.fact("dim", basis.map_or("full".into(), |basis| basis.cols().to_string()));
    if let Some((basis, columns)) = basis.zip(columns) {
        summary.directions(basis, columns);
    }
}

/// The names x1, x2, … of columns that have none.
pub fn default_columns(count: usize) -> Vec<String> {
    (1..=count).map(|j| format!("x{j}")).collect()
}

/// Such as "4 measures (4,012 points, 128 columns)", for measures of these `sizes`.
pub fn input_size(sizes: &[usize], dim: usize) -> String {
    let (points, columns) = (counted(sizes.iter().sum(), "point"), counted(dim, "column"));
    format!("{} ({points}, {columns})", counted(sizes.len(), "measure"))
}

/// Such as "in a subspace of 2 dimensions, after standardising".
pub fn space(projection: &Projection) -> String {
    let subspace = projection
        .basis()
        .map(|basis| format!("in a subspace of {}", counted(basis.cols(), "dimension")));
    let scaled = match &projection.scaling {
        None => "",
        Some(Scaling { whitening: None, .. }) => ", after standardising",
        Some(_) => ", after whitening",
    };
    subspace.unwrap_or_else(|| "with no projection".into()) + scaled
}

/// The columns that weigh most in a unit vector, heaviest first.
pub fn heaviest(direction: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..direction.len()).collect();
    order.sort_by(|&a, &b| direction[b].abs().total_cmp(&direction[a].abs()));
    let mut weight = 0.0;
    let is_needed = |&j: &usize| {
        let needed = weight < ENOUGH_WEIGHT;
        weight += direction[j].powi(2);
        needed
    };
    order.into_iter().take(MOST_COLUMNS).take_while(is_needed).collect()
}

/// Such as "+0.80 CD4, -0.58 CD8".
pub fn direction(direction: &[f64], columns: &[String]) -> String {
    let term = |j: usize| format!("{:+.2} {}", direction[j], shown(&columns[j]));
    heaviest(direction).into_iter().map(term).collect::<Vec<_>>().join(", ")
}

/// Suggests `option`, the caller's spelling of standardising, when a few columns dwarf the rest:
/// up to half of them hold 99% of the pooled `variances`, and leave the typical other one no say.
pub fn scale_hint(variances: &[f64], columns: &[String], option: &str) -> Option<String> {
    let mut order: Vec<usize> = (0..variances.len()).filter(|&j| variances[j] > 0.0).collect();
    order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    let total: f64 = variances.iter().sum();
    let mut held = 0.0;
    let count = 1 + order.iter().position(|&j| {
        held += variances[j];
        held >= 0.99 * total
    })?;
    let (large, small) = order.split_at(count);
    let is_few = count <= small.len() && count <= 10;
    (is_few && variances[large[0]] > DWARFING * variances[small[small.len() / 2]]).then(|| {
        let names: Vec<&String> = large.iter().map(|&j| &columns[j]).collect();
        format!(
            "Over 99% of the variance is in {} of {} columns ({}). \
             If the columns have different units, use {option}.",
            count,
            variances.len(),
            listed(&names)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_direction_names_only_the_columns_that_matter() {
        let columns = default_columns(3);
        assert_eq!(direction(&[0.6, 0.0, -0.8], &columns), "-0.80 x3, +0.60 x1");
        assert_eq!(direction(&[0.1, 0.99, 0.1], &columns), "+0.99 x2");
    }

    #[test]
    fn the_hint_needs_columns_that_dwarf_the_rest() {
        let hint = |variances: &[f64]| scale_hint(variances, &default_columns(4), "--standardize");
        assert!(hint(&[1.0, 1e6, 2.0, 1.0]).unwrap().contains("1 of 4 columns (x2)"));
        assert_eq!(hint(&[1.0, 9.0, 2.0, 1.0]), None);
        assert_eq!(hint(&[1.0, 0.0, 0.0, 0.0]), None);
        assert_eq!(hint(&[0.0; 4]), None);
    }
}
