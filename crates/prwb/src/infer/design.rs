//! What is known of each sample: the variable of interest, its block, and covariates.

use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Matrix, Result};

/// A value for each sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Variable {
    /// The names of groups.
    Classes(Vec<String>),
    /// Amounts, such as doses or ages.
    Numbers(Vec<f64>),
}

/// The layout of a study.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Design {
    /// The groups to compare or predict, or a numeric outcome.
    pub target: Variable,
    /// Each sample's pair, donor or batch.
    pub blocks: Option<Vec<String>>,
    /// Named variables whose linear effect a test takes out.
    pub covariates: Vec<(String, Variable)>,
}

impl Design {
    /// Independent samples, with no covariate.
    pub fn new(target: Variable) -> Self {
        Self { target, blocks: None, covariates: Vec::new() }
    }

    /// Refuses a design that is not one for `count` samples, or whose target does not vary.
    pub(super) fn check(&self, count: usize) -> Result<()> {
        let numeric = matches!(self.target, Variable::Numbers(_));
        self.target.check(if numeric { "outcome" } else { "groups" }, count)?;
        self.blocks.iter().try_for_each(|blocks| check_length("blocks", blocks.len(), count))?;
        for (name, covariate) in &self.covariates {
            covariate.check(&format!("covariate {name:?}"), count)?;
        }
        let varies = self.target.levels().iter().any(|&level| level > 0);
        match &self.target {
            Variable::Classes(names) => {
                ensure!(
                    varies,
                    "this needs two groups, but every cloud is in one class, {:?}",
                    names[0]
                );
            }
            Variable::Numbers(values) => {
                ensure!(varies, "the outcome must vary, but is {} for every cloud", values[0]);
            }
        }
        Ok(())
    }

    /// The target and the blocks of some samples.
    pub(super) fn select(&self, samples: &[usize]) -> Self {
        let blocks =
            self.blocks.as_ref().map(|all| samples.iter().map(|&l| all[l].clone()).collect());
        Self { blocks, ..Self::new(self.target.select(samples)) }
    }

    /// The samples of each block, if there are blocks.
    pub(super) fn members(&self) -> Option<Vec<Vec<usize>>> {
        self.blocks.as_ref().map(|blocks| members(&numbered(blocks).1))
    }
}

fn check_length(what: &str, given: usize, needed: usize) -> Result<()> {
    ensure!(given == needed, "{what} has {given} entries, but there are {needed} clouds");
    Ok(())
}

impl Variable {
    fn check(&self, what: &str, count: usize) -> Result<()> {
        match self {
            Self::Classes(names) => check_length(what, names.len(), count),
            Self::Numbers(values) => {
                let unusable =
                    values.iter().position(|value| value.is_nan() || value.abs() > 1e100);
                ensure!(
                    unusable.is_none(),
                    "{what} is missing or infinite for cloud {}",
                    unusable.unwrap_or(0)
                );
                check_length(what, values.len(), count)
            }
        }
    }

    /// A number for each sample, which is the same for equal values. They count up from zero, in
    /// the order in which the values first appear.
    pub(super) fn levels(&self) -> Vec<usize> {
        match self {
            Self::Classes(names) => numbered(names).1,
            Self::Numbers(values) => numbered(values.iter().map(|x| (x + 0.0).to_bits())).1,
        }
    }

    /// The names of the groups and the group of each sample. Numbers are cut near their median.
    pub(super) fn groups(&self) -> (Vec<String>, Vec<usize>) {
        match self {
            Self::Classes(names) => {
                let (distinct, groups) = numbered(names);
                (distinct.into_iter().cloned().collect(), groups)
            }
            Self::Numbers(values) => (vec!["low".into(), "high".into()], bands(values, 2)),
        }
    }

    /// A row for each level, with a column per sample: its indicator. Numbers are one row.
    pub(super) fn encoded(&self) -> Matrix {
        match self {
            Self::Classes(_) => {
                let levels = self.levels();
                Matrix::from_fn(members(&levels).len(), levels.len(), |g, l| {
                    f64::from(levels[l] == g)
                })
            }
            Self::Numbers(values) => Matrix::from_fn(1, values.len(), |_, l| values[l] - values[0]),
        }
    }

    /// The values of some samples.
    pub(super) fn select(&self, samples: &[usize]) -> Self {
        match self {
            Self::Classes(names) => {
                Self::Classes(samples.iter().map(|&l| names[l].clone()).collect())
            }
            Self::Numbers(values) => Self::Numbers(samples.iter().map(|&l| values[l]).collect()),
        }
    }
}

/// The distinct labels in order of appearance, and each label's place among them.
pub(super) fn numbered<T: Copy + Eq + Hash>(
    labels: impl IntoIterator<Item = T>,
) -> (Vec<T>, Vec<usize>) {
    let (mut distinct, mut places) = (Vec::new(), HashMap::new());
    let number = |label| {
        *places.entry(label).or_insert_with(|| {
            distinct.push(label);
            distinct.len() - 1
        })
    };
    let numbers = labels.into_iter().map(number).collect();
    (distinct, numbers)
}

/// The samples that have each label.
pub(super) fn members(labels: &[usize]) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); labels.iter().max().map_or(0, |most| most + 1)];
    labels.iter().enumerate().for_each(|(l, &label)| members[label].push(l));
    members
}

/// Cuts values into up to `count` rising bands of about one size. Equal values share a band, and
/// with two bands neither is empty unless all the values are equal.
pub(super) fn bands(values: &[f64], count: usize) -> Vec<usize> {
    let mut rising = values.to_vec();
    rising.sort_by(f64::total_cmp);
    let band = |value: &f64| {
        let ranks = rising.partition_point(|x| x < value) + rising.partition_point(|x| x <= value);
        ranks * count / (2 * values.len())
    };
    values.iter().map(band).collect()
}
