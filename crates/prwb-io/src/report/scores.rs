//! The one ranking of samples, from the most unusual to the least.

use prwb::infer::{Score, UNUSUAL};

use super::chart::{Color, Plot, Table, brief};
use super::panel::{Panel, Section, in_words};
use super::samples::{Naming, Samples, descending, roster};
use crate::wording::counted;

const MOST_NAMED: usize = 8;

/// New samples against a saved barycenter.
pub fn scores(scores: &[Score], naming: Naming<'_>, sizes: &[usize]) -> Vec<Panel> {
    let samples = Samples::new(naming);
    let ranking = Ranking::new(scores, &samples, sizes);
    let mut table = samples.table();
    ranking.extend(table.numbers("points", sizes));
    let units = Panel::Units("Scores have no unit.".into());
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
        let values = Vec::from_iter(scores.iter().map(Score::highest));
        Self { scores, samples, sizes, order: descending(&values), values }
    }

    fn unusual(&self) -> impl Iterator<Item = usize> {
        self.order.iter().copied().filter(|&l| self.values[l] >= UNUSUAL)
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
        let mut plot = Plot::new("points in the sample", "score");
        let at = |l: usize| [self.sizes[l] as f64, self.values[l]];
        let dot = |l: usize| {
            let (score, points) = (brief(self.values[l]), counted(self.sizes[l], "point"));
            self.samples.dot(
                l,
                at(l),
                &format!("score {score}, rank {} of {count}, {points}", ranks[l]),
            )
        };
        plot.dots(self.samples.drawn().into_iter().map(dot)).keys(self.samples.classes_legend());
        let ends = [self.sizes.iter().min(), self.sizes.iter().max()]
            .map(|end| end.map_or(1.0, |&end| end as f64));
        plot.dashes(Color::Grey, [[0.9 * ends[0], UNUSUAL], [1.1 * ends[1], UNUSUAL]]);
        plot.include([ends[0], 0.0]).log[0] = true;
        for &l in self.order.iter().take(MOST_NAMED) {
            plot.name(at(l), &self.samples.naming.names[l]);
        }
        let caption =
            "Each dot is one sample. Those with a score above the dashed line are unusual.";
        Section::new("Outlier scores", caption, [plot.figure()])
    }

    /// Adds the ranking to the table of every sample, and orders its rows.
    pub fn extend(&self, table: &mut Table) {
        let columns = self.samples.naming.columns;
        table
            .numbers("score", self.values.iter().copied().map(brief))
            .numbers("rank", self.ranks());
        table.texts(
            "differs most in",
            self.scores.iter().map(|score| score.column.map_or("", |j| &columns[j])),
        );
        table.ordered(self.order.clone());
    }
}
