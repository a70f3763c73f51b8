//! What a comparison finds.

use serde::{Deserialize, Serialize};

use super::witness::Witness;
use crate::atlas::{Feature, Marker};
use crate::{Matrix, Projection};

/// A p-value up to this counts as a finding.
pub const LEVEL: f64 = 0.05;

/// What is permuted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Whole samples.
    Samples,
    /// Each group is one sample, so the test is about those samples only.
    Points,
}

/// The cost on half of the units, at the basis that the other half gave.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HeldOut {
    /// For the true labels.
    pub cost: f64,
    /// The same for permuted labels.
    pub null_cost: f64,
}

/// The transport between the groups' pooled samples, in the units that `projection` leads to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Separation {
    /// The mean cost over pairs of groups, in the subspace where it is greatest.
    pub cost: f64,
    /// The same for a few permutations.
    pub null_costs: Vec<f64>,
    /// `None` if a group cannot be halved.
    pub held_out: Option<HeldOut>,
    /// The scaling and that subspace.
    pub projection: Projection,
    /// For each column of the basis, whether chance fails to explain it.
    pub findings: Vec<bool>,
    /// The number of points that were used, if that was not all of them.
    pub subsample: Option<usize>,
}

impl Separation {
    /// The cost expected by chance.
    pub fn null_cost(&self) -> f64 {
        self.null_costs.iter().sum::<f64>() / self.null_costs.len() as f64
    }
}

/// How the groups differ in one column alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// The cost along the column, over its mean under permutation.
    pub ratio: f64,
    /// Adjusted for testing every column.
    pub p_value: f64,
    /// The mean in each group, in the data's units.
    pub means: Vec<f64>,
    /// The mean in each sample.
    pub sample_means: Vec<f64>,
}

/// A column whose level within a population differs between the groups.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct State {
    /// The column's index.
    pub column: usize,
    /// Adjusted for testing the share and the state of every region.
    pub p_value: f64,
    /// The population's mean in each group, in the data's units.
    pub means: Vec<f64>,
    /// Its mean in each sample. Where a sample has few of its points, that leans toward everyone's.
    pub sample_means: Vec<f64>,
}

/// A region in which the groups differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Population {
    /// Its index among the atlas's regions.
    pub region: usize,
    /// The columns that set it apart from the other points.
    pub markers: Vec<Marker>,
    /// Its mean, in the data's units.
    pub center: Vec<f64>,
    /// The least of `share_p_value` and those of `states`.
    pub p_value: f64,
    /// Adjusted for testing the share and the state of every region.
    pub share_p_value: f64,
    /// The columns in which its state changed, the clearest first.
    pub states: Vec<State>,
    /// Its mean share of the points in each group.
    pub shares: Vec<f64>,
    /// Its share of each sample.
    pub sample_shares: Vec<f64>,
}

/// The result of [`super::compare`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The groups' labels, in order of appearance. An outcome's are "low" and "high".
    pub groups: Vec<String>,
    /// Each sample's group.
    pub membership: Vec<usize>,
    /// Whether the test was of a numeric outcome.
    pub is_outcome: bool,
    /// What was permuted.
    pub unit: Unit,
    /// From all the evidence. No other p-value here is below it.
    pub p_value: f64,
    /// The least p-value that so few samples or permutations allow.
    pub least_p_value: f64,
    /// The number of other arrangements of the labels that were tried.
    pub permutations: usize,
    /// Whether those are all that there are.
    pub is_exhaustive: bool,
    /// The clearest feature of the kind that gave the most evidence.
    pub clearest: Feature,
    /// The regions that differ, the most changed first. They overlap little.
    pub populations: Vec<Population>,
    /// One for each of the data's columns.
    pub columns: Vec<Column>,
    /// The number of points that the test used, if it left some out to make sizes alike.
    pub matched_points: Option<usize>,
    /// The cost between the groups, and its subspace.
    pub separation: Separation,
    /// What scores single points.
    pub witness: Witness,
}

impl Comparison {
    /// The name of each sample's group.
    pub fn labels(&self) -> Vec<String> {
        self.membership.iter().map(|&group| self.groups[group].clone()).collect()
    }

    /// The number of samples in each group.
    pub fn counts(&self) -> Vec<usize> {
        let count = |group| self.membership.iter().filter(|&&own| own == group).count();
        (0..self.groups.len()).map(count).collect()
    }

    /// The columns that differ at [`LEVEL`], the clearest first.
    pub fn differing(&self) -> Vec<usize> {
        let mut found = Vec::from_iter(0..self.columns.len());
        found.retain(|&j| self.columns[j].p_value <= LEVEL);
        found.sort_by(|&a, &b| self.columns[b].ratio.total_cmp(&self.columns[a].ratio));
        found
    }

    /// The group that positive point scores stand for by default: "high", or the last by name.
    pub fn scored_group(&self) -> usize {
        let last = (0..self.groups.len()).max_by_key(|&group| &self.groups[group]);
        last.filter(|_| !self.is_outcome).unwrap_or(1)
    }
}

/// The mean of the rows that each owner has.
pub(super) fn averaged(rows: &Matrix, owners: &[usize]) -> Matrix {
    let count = owners.iter().max().map_or(0, |most| most + 1);
    crate::data::reduce::group_means(rows, &vec![1.0; owners.len()], owners, count).points
}
