//! The items of each cluster, whether a model was fitted to them or applied to them.

use std::collections::BTreeMap;

use prwb::{Assignment, Matrix, Measures, Model, Observer, Result, adjusted_mutual_information};

use super::map::map;
use crate::describe::{BORDERLINE, Description, Feature};
use crate::report::chart::{Color, Coloring, HeatMap, Table, brief, percent};
use crate::report::panel::{Panel, Section};
use crate::report::samples::{Naming, Samples, roster};
use crate::wording::counted;

/// The most classes, and the most clusters, in the table of agreement.
const MOST_CLASSES: usize = 28;
/// A document is quoted up to this many characters.
const OPENING: usize = 240;

/// Items in clusters, and what is known about them. All lists of items follow the measures.
pub struct Clusters<'a> {
    pub model: &'a Model,
    pub assignment: &'a Assignment,
    pub descriptions: &'a [Description],
    pub naming: Naming<'a>,
    /// The items' texts, if they are documents.
    pub texts: Option<Vec<&'a str>>,
}

pub fn clusters(
    found: &Clusters<'_>,
    measures: &Measures<'_>,
    observer: &dyn Observer,
) -> Result<Vec<Panel>> {
    let Assignment { labels, margins, .. } = found.assignment;
    let count = found.model.centers.len();
    let colors = labels.iter().map(|&c| Color::of(c, count)).collect();
    let samples =
        Samples { naming: found.naming, coloring: Coloring { colors, legend: Vec::new() } };
    let mut panels = Vec::from_iter(found.answers().into_iter().map(Panel::Answer));
    let mut table = samples.table();
    table.texts("cluster", labels.iter().map(|&c| found.name(c)));
    if count > 1 {
        let distances = found.model.distances(measures, None, observer)?;
        let next = |(row, &own): (&[f64], &usize)| {
            (0..count).filter(|&c| c != own).min_by(|&a, &b| row[a].total_cmp(&row[b]))
        };
        let next = Vec::from_iter(distances.iter_rows().zip(labels).filter_map(next));
        let drawn = samples.drawn();
        let dot = |row: usize, at| {
            let l = drawn[row];
            samples.dot(
                l,
                at,
                &format!("cluster {}, then {}; margin {:.2}", labels[l], next[l], margins[l]),
            )
        };
        let drawn_labels = Vec::from_iter(drawn.iter().map(|&l| labels[l]));
        panels.push(map(&distances.select_rows(&drawn), &drawn_labels, dot).into());
        panels.push(found.margins(&samples).into());
        table.texts("next nearest", next.iter().map(|&c| found.name(c)));
        table.numbers("margin", margins.iter().map(|margin| format!("{margin:.3}")));
        let mut order = Vec::from_iter(0..labels.len());
        order.sort_by(|&a, &b| margins[a].total_cmp(&margins[b]));
        table.ordered(order);
    }
    table.numbers("distance", found.assignment.distances.iter().copied().map(brief));
    if let Some(texts) = &found.texts {
        table.texts("text", texts.iter().map(|text| opening(text, OPENING)));
    }
    panels.extend(found.agreement().map(Panel::from));
    panels.push(found.overview().into());
    panels.push(roster(found.noun(), "The borderline ones come first.", table));
    panels.push(match found.texts {
        Some(_) => {
            Panel::Units("Distances are between clouds of word vectors, and have no unit.".into())
        }
        None => Panel::units(&found.model.projection),
    });
    Ok(panels)
}

/// The start of a text, on one line.
fn opening(text: &str, most: usize) -> String {
    let mut letters =
        text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let start = String::from_iter(letters.by_ref().take(most));
    start + if letters.next().is_some() { "…" } else { "" }
}

impl Clusters<'_> {
    fn noun(&self) -> &'static str {
        if self.texts.is_some() { "document" } else { "cloud" }
    }

    /// A cluster's number, with its first words if it has any.
    fn name(&self, c: usize) -> String {
        let words = self.descriptions[c].top.iter().take(2).filter(|_| self.texts.is_some());
        match Vec::from_iter(words.map(|word| word.name.as_str())).join(", ") {
            words if words.is_empty() => format!("cluster {c}"),
            words => format!("{c} ({words})"),
        }
    }

    fn known_classes(&self) -> impl Iterator<Item = (&String, usize)> {
        let classes = self.naming.classes.unwrap_or_default().iter();
        classes.zip(self.assignment.labels.iter().copied()).filter(|pair| !pair.0.is_empty())
    }

    fn answers(&self) -> Vec<String> {
        let mut sizes =
            Vec::from_iter(self.descriptions.iter().map(|one| one.size).filter(|&size| size > 0));
        sizes.sort_unstable();
        let (items, margins) = (self.assignment.labels.len(), &self.assignment.margins);
        let each = match sizes[..] {
            [least, .., most] if least < most => format!(", of {least} to {most} each"),
            [size, _, ..] => format!(", of {size} each"),
            _ => String::new(),
        };
        let verb = if items == 1 { "falls" } else { "fall" };
        let (all, clusters) = (counted(items, self.noun()), counted(sizes.len(), "cluster"));
        let mut answers = vec![format!("The {all} {verb} into {clusters}{each}.")];
        if self.descriptions.len() > 1 {
            answers.push(match margins.iter().filter(|&&margin| margin < BORDERLINE).count() {
                0 => {
                    "None is borderline: each is clearly nearer to its own centre than to the next."
                        .into()
                }
                count => format!(
                    "Borderline, or almost as near to a second centre: {} ({}).",
                    counted(count, self.noun()),
                    percent(count as f64 / items as f64)
                ),
            });
        }
        if self.known_classes().next().is_some() {
            let ami = adjusted_mutual_information(self.known_classes());
            answers
                .push(format!("The clusters agree with the known classes at an AMI of {ami:.2}."));
        }
        answers
    }

    fn margins(&self, samples: &Samples<'_>) -> Section {
        let mut bands =
            Vec::from_iter((0..self.descriptions.len()).map(|c| (self.name(c), Vec::new())));
        self.assignment.labels.iter().enumerate().for_each(|(l, &c)| bands[c].1.push(l));
        bands.truncate(Color::COUNT);
        let mut plot = samples
            .in_bands("margin", &bands, &self.assignment.margins, |margin| format!("{margin:.2}"));
        plot.dashes(Color::Grey, [[BORDERLINE, 0.3], [BORDERLINE, 0.7 - bands.len() as f64]])
            .include([0.0, 0.0]);
        let mut caption = String::from(
            "Each dot is one item. A margin to the left of the dashed line is borderline.",
        );
        if bands.len() < self.descriptions.len() {
            caption += &format!(" The first {} clusters are shown.", bands.len());
        }
        Section::new("How clearly the items belong", caption, [plot.figure()])
    }

    fn overview(&self) -> Section {
        let Self { descriptions: all, naming, texts, .. } = self;
        let feature = |Feature { name, score }: &Feature| match texts {
            Some(_) => name.clone(),
            None => format!("{name}\u{a0}{score:+.1}"),
        };
        let member = |&l: &usize| match texts {
            Some(texts) => format!("{}: {}", naming.names[l], opening(texts[l], 56)),
            None => naming.names[l].clone(),
        };
        let (heading, features, members, between) = match texts {
            Some(_) => ("telling words", 10, 3, "\n"),
            None => ("columns, in standard deviations from the mean", 6, 5, ", "),
        };
        let top = |one: &Description| {
            Vec::from_iter(one.top.iter().take(features).map(feature)).join(", ")
        };
        let typical = |one: &Description| {
            Vec::from_iter(one.typical.iter().take(members).map(member)).join(between)
        };
        let mut table = Table::default();
        table.texts("cluster", (0..all.len()).map(|c| format!("cluster {c}")));
        table.colored((0..all.len()).map(|c| Color::of(c, all.len())));
        table.numbers("items", all.iter().map(|one| one.size));
        if all.iter().any(|one| !one.top.is_empty()) {
            table.texts(heading, all.iter().map(top));
        }
        table.texts("most typical", all.iter().map(typical));
        table.numbers("mean distance", all.iter().map(|one| brief(one.distance)));
        table.numbers("mean margin", all.iter().map(|one| format!("{:.2}", one.margin)));
        Section::of_table(
            "The clusters",
            "The most typical items are those nearest to the centre.",
            table,
        )
    }

    /// How many items of each class are in each cluster.
    fn agreement(&self) -> Option<Section> {
        let count = self.descriptions.len().min(MOST_CLASSES);
        let mut tallies: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
        for (class, label) in self.known_classes().filter(|pair| pair.1 < count) {
            tallies.entry(class).or_insert_with(|| vec![0; count])[label] += 1;
        }
        let is_cut = tallies.len() > MOST_CLASSES || count < self.descriptions.len();
        let mut rows = Vec::from_iter(tallies);
        rows.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.iter().sum::<usize>()));
        rows.truncate(MOST_CLASSES);
        // Sorting by their main cluster puts agreement on the diagonal.
        rows.sort_by_key(|(_, tally)| (0..count).max_by_key(|&c| tally[c]));
        let map = HeatMap {
            values: &Matrix::from_fn(rows.len(), count, |i, c| rows[i].1[c] as f64),
            rows: &Vec::from_iter(rows.iter().map(|row| row.0.clone())),
            columns: &Vec::from_iter((0..count).map(|c| format!("cluster {c}"))),
            unit: "items",
            coloring: None,
            measures: &[],
        };
        let cut = if is_cut { " Only the largest of each are shown." } else { "" };
        let caption = format!("The items of each known class in each cluster.{cut}");
        (!rows.is_empty())
            .then(|| Section::new("Agreement with the known classes", caption, [map.figure()]))
    }
}
