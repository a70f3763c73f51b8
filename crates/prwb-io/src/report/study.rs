//! A value of each sample, set against what the design knows of it.

use std::collections::BTreeMap;

use prwb::infer::{Design, Variable};

use super::chart::{Figure, Plot, Table, brief};
use super::samples::Samples;

pub struct Study<'a> {
    pub samples: &'a Samples<'a>,
    pub design: &'a Design,
}

impl Study<'_> {
    pub fn outcome(&self) -> Option<&[f64]> {
        match &self.design.target {
            Variable::Numbers(values) => Some(values),
            _ => None,
        }
    }

    /// The pairs of samples that share a block, if the blocks are pairs across two groups.
    fn pairs(&self) -> Vec<[usize; 2]> {
        let mut blocks: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
        for (l, block) in self.design.blocks.iter().flatten().enumerate() {
            blocks.entry(block).or_default().push(l);
        }
        let pair = |members: Vec<usize>| {
            <[usize; 2]>::try_from(members)
                .ok()
                .filter(|&[a, b]| self.samples.class(a) != self.samples.class(b))
        };
        blocks.into_values().map(pair).collect::<Option<_>>().unwrap_or_default()
    }

    /// A small plot with a dot for each sample: by group, or against a numeric outcome.
    pub fn figure(
        &self,
        heading: String,
        axis: &str,
        values: &[f64],
        word: impl Fn(f64) -> String,
    ) -> Figure {
        let mut plot = match self.outcome() {
            Some(outcome) => {
                let dot = |l: usize| {
                    let tip =
                        format!("{axis}: {}, outcome: {}", word(values[l]), brief(outcome[l]));
                    self.samples.dot(l, [values[l], outcome[l]], &tip)
                };
                let mut plot = Plot::new(axis, "outcome");
                plot.dots(self.samples.drawn().into_iter().map(dot))
                    .keys(self.samples.classes_legend());
                plot
            }
            None => self.samples.by_class(axis, values, word),
        };
        plot.join(&self.pairs()).heading = heading;
        plot.figure()
    }

    /// The same for the `shares` of a population.
    pub fn shares(&self, heading: String, shares: &[f64]) -> Figure {
        let percents = Vec::from_iter(shares.iter().map(|share| 100.0 * share));
        self.figure(heading, "% of the sample's points", &percents, |value| {
            super::chart::percent(value / 100.0)
        })
    }

    /// How to read a [`Self::figure`].
    pub fn key(&self) -> String {
        let dots = match self.outcome() {
            Some(_) => "Each dot is one sample.",
            None => "Each dot is one sample, and a stroke is its group's mean.",
        };
        format!("{dots}{}", if self.pairs().is_empty() { "" } else { " Lines join the pairs." })
    }

    /// The start of the table of every sample.
    pub fn table(&self) -> Table {
        let mut table = self.samples.table();
        if let Some(outcome) = self.outcome() {
            table.numbers("outcome", outcome);
        }
        if let Some(blocks) = &self.design.blocks {
            table.texts("block", blocks);
        }
        table
    }
}
