//! The one ranking of samples, from the most unusual to the least.

use prwb::infer::{LEVEL, Score, ranked};
use prwb::numeric::vector::descending;

use super::chart::{Color, Plot, Table, brief};
use super::panel::{Panel, Section, in_words};
use super::samples::{Naming, Samples, roster};
use crate::wording::counted;

const MOST_NAMED: usize = 8;

/// New samples against a saved barycenter.
pub fn scores(scores: &[Score], naming: Naming<'_>, sizes: &[usize]) -> Vec<Panel> {
    let samples = Samples::new(naming);
    let ranking = Ranking::new(scores, &samples, sizes);
    let mut table = samples.table();
    ranking.extend(table.numbers("points", sizes));
    let units = Panel::Units("Departures are in standard deviations.".into());
    vec![ranking.answer(), ranking.section().into(), roster("sample", Ranking::ORDER, table), units]
}

pub struct Ranking<'a> {
    scores: &'a [Score],
    samples: &'a Samples<'a>,
    sizes: &'a [usize],
    values: Vec<f64>,
    order: Vec<usize>,
}

impl<'a> Ranking<'a> {
    pub const ORDER: &'static str = "The most unusual come first.";

    pub fn new(scores: &'a [Score], samples: &'a Samples<'a>, sizes: &'a [usize]) -> Self {
        let values = Vec::from_iter(scores.iter().map(|score| score.departure));
        Self { scores, samples, sizes, order: ranked(scores), values }
    }

    fn unusual(&self) -> impl Iterator<Item = usize> {
        self.order.iter().copied().filter(|&l| self.scores[l].is_unusual())
    }

    fn ranks(&self) -> Vec<usize> {
        let mut ranks = vec![0; self.order.len()];
        self.order.iter().zip(1..).for_each(|(&l, rank)| ranks[l] = rank);
        ranks
    }

    pub fn answer(&self) -> Panel {
        let (all, count) = (counted(self.order.len(), "sample"), self.unusual().count());
        let names = in_words(self.unusual().map(|l| &self.samples.naming.names[l]));
        Panel::Answer(match count {
            0 => format!("Of {all}, none is unusual."),
            1 => format!("Of {all}, 1 is unusual: {names}."),
            _ => format!("Of {all}, {count} are unusual: {names}."),
        })
    }

    pub fn section(&self) -> Section {
        let (ranks, count) = (self.ranks(), self.order.len());
        let sizes = || self.sizes.iter().map(|&size| size as f64);
        // Sizes that are all alike would put the dots in one heap.
        let by_size = sizes().fold(0.0, f64::max) >= 2.0 * sizes().fold(f64::INFINITY, f64::min);
        let across = Vec::from_iter(
            (0..count).map(|l| if by_size { self.sizes[l] } else { ranks[l] } as f64),
        );
        let at = |l: usize| [across[l], self.values[l]];
        let dot = |l: usize| {
            let [departure, p_value] = [self.values[l], self.scores[l].p_value].map(brief);
            self.samples.dot(
                l,
                at(l),
                &format!("departure {departure}, p = {p_value}, rank {} of {count}", ranks[l]),
            )
        };
        let mut plot =
            Plot::new(if by_size { "points in the sample" } else { "rank" }, "departure");
        plot.dots(self.samples.drawn().into_iter().map(dot)).keys(self.samples.classes_legend());
        plot.include([across[0], 0.0]);
        (plot.log[0], plot.whole[0]) = (by_size, true);
        for &l in self.order.iter().take(MOST_NAMED) {
            plot.name(at(l), &self.samples.naming.names[l]);
        }
        let mut caption = format!(
            "Each dot is one sample's departure. A sample is unusual if its p-value is at most {LEVEL}, as one in twenty may be by chance."
        );
        if let Some(level) = self.threshold() {
            let order = descending(&across);
            plot.dashes(Color::Grey, [0, count - 1].map(|end| [across[order[end]], level]));
            caption += " Those lie above the dashed line.";
        }
        Section::new("Outlier scores", caption, [plot.figure()])
    }

    /// A departure that parts the unusual samples from the rest, if there is one.
    fn threshold(&self) -> Option<f64> {
        let (unusual, usual) = self.order.split_at(self.unusual().count());
        let least = unusual.iter().map(|&l| self.values[l]).reduce(f64::min)?;
        let most = usual.iter().map(|&l| self.values[l]).reduce(f64::max)?;
        (least > most).then_some((least + most) / 2.0)
    }

    /// Adds the ranking to the table of every sample, and orders its rows.
    pub fn extend(&self, table: &mut Table) {
        let columns = self.samples.naming.columns;
        table
            .numbers("rank", self.ranks())
            .numbers("departure", self.values.iter().copied().map(brief));
        table.numbers("p-value", self.scores.iter().map(|score| brief(score.p_value)));
        table.texts("departs most in", self.scores.iter().map(|score| &columns[score.cause]));
        table.ordered(self.order.clone());
    }
}
