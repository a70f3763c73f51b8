//! The columns behind the directions of a basis.

use prwb::Matrix;
use prwb::numeric::vector::descending;

use super::chart::{self, Bar, Color};
use super::panel::{Panel, Section, in_words};
use crate::summary::heaviest;
use crate::wording::counted;

const MOST_SHOWN: usize = 4;

pub struct Directions {
    pub(super) basis: Matrix,
    pub(super) columns: Vec<String>,
    /// Each direction's part of the cost, or nothing.
    pub(super) costs: Vec<f64>,
}

impl Directions {
    pub(super) fn new(basis: &Matrix, columns: &[String], costs: &[f64]) -> Self {
        Self { basis: basis.clone(), columns: columns.into(), costs: costs.into() }
    }

    /// What a page says of directions that were not set against chance.
    pub(super) fn unchecked(&self) -> Vec<Panel> {
        let all = Vec::from_iter(0..self.basis.cols());
        let answer = format!(
            "The clouds differ most in {}. That has not been checked against chance.",
            self.leading_columns(&all)
        );
        vec![Panel::Answer(answer), self.section(&all).into()]
    }

    /// The names of the columns that weigh most in the `chosen` directions.
    pub(super) fn leading_columns(&self, chosen: &[usize]) -> String {
        let weight = |k: usize| self.costs.get(k).map_or(1.0, |cost| cost.max(f64::MIN_POSITIVE));
        let total: f64 = chosen.iter().map(|&k| weight(k)).sum();
        let length = |row: &[f64]| {
            chosen.iter().map(|&k| weight(k) / total * row[k] * row[k]).sum::<f64>().sqrt()
        };
        let lengths = Vec::from_iter(self.basis.iter_rows().map(length));
        let leading = heaviest(&lengths);
        let names = in_words(leading.iter().map(|&j| &self.columns[j]));
        match leading.iter().map(|&j| lengths[j].powi(2)).sum::<f64>() < 0.5 {
            true => format!("a mix of many columns, led by {names}"),
            false => names,
        }
    }

    /// The heaviest columns of the first of the `chosen` directions.
    pub(super) fn section(&self, chosen: &[usize]) -> Section {
        let Self { basis, columns, costs } = self;
        let (shown, total) = (&chosen[..chosen.len().min(MOST_SHOWN)], costs.iter().sum::<f64>());
        let has_shares = total > 0.0 && costs.len() > 1;
        let most = (14 / shown.len().max(1)).clamp(4, 10).min(columns.len());
        let group = |&k: &usize| {
            let order = descending(&Vec::from_iter(basis.iter_rows().map(|row| row[k].abs())));
            let bar = |&j: &usize| {
                let label = format!("{:+.2}", basis[(j, k)]).replace('-', "−");
                Bar { name: &columns[j], value: basis[(j, k)], label, color: Color::Soft }
            };
            let share = costs.get(k).filter(|_| has_shares);
            let share = share.map(|cost| format!(": {:.0}% of the cost", 100.0 * cost / total));
            let heading = format!("Direction {}{}", k + 1, share.unwrap_or_default());
            (heading, order[..most].iter().map(bar).collect())
        };
        let mut caption = match most < columns.len() {
            true => {
                format!("The {most} largest weights among {}.", counted(columns.len(), "column"))
            }
            false => "The weight of each column.".into(),
        };
        if has_shares {
            caption += " The directions share the cost between them.";
        }
        if shown.len() < chosen.len() {
            caption +=
                &format!(" The first {} of {} directions are shown.", shown.len(), chosen.len());
        }
        let groups = Vec::from_iter(shown.iter().map(group));
        Section::new("The columns behind each direction", caption, [chart::bars(&groups, &[])])
    }
}
