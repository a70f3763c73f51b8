//! A value for each measure, as dots that are linked to the table of all the measures.

use std::collections::BTreeMap;

use prwb::data::subsample;
use prwb::numeric::random;

use super::chart::{Color, Coloring, Dot, Plot, Point, Table};
use super::panel::{Panel, Section, sections};

/// The most measures in one plot, and the most groups.
pub const MOST_DOTS: usize = 10_000;
const MOST_GROUPS: usize = 30;

/// What the input calls its parts.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    /// One for each measure.
    pub names: &'a [String],
    /// One for each coordinate.
    pub columns: &'a [String],
    /// Each measure's known class. An empty one is unknown.
    pub classes: Option<&'a [String]>,
}

impl crate::DataSet {
    pub fn naming(&self) -> Naming<'_> {
        Naming { names: &self.names, columns: &self.columns, classes: self.labels.as_deref() }
    }
}

/// The measures of a page, each with the one colour that it has throughout.
#[derive(Clone)]
pub struct Samples<'a> {
    pub naming: Naming<'a>,
    pub coloring: Coloring,
}

impl<'a> Samples<'a> {
    /// Coloured by class, or else by name if there are few.
    pub fn new(naming: Naming<'a>) -> Self {
        let coloring = naming.classes.and_then(Coloring::by).or_else(|| Coloring::by(naming.names));
        Self { naming, coloring: coloring.unwrap_or_else(|| Coloring::plain(naming.names.len())) }
    }

    pub fn count(&self) -> usize {
        self.naming.names.len()
    }

    /// The measures that a plot has room for.
    pub fn drawn(&self) -> Vec<usize> {
        some_of(self.count(), MOST_DOTS)
    }

    pub fn class(&self, l: usize) -> &'a str {
        self.naming.classes.map_or("", |classes| &classes[l])
    }

    /// `values` says what the dot's place means, such as "score 4.2".
    pub fn dot(&self, l: usize, at: Point, values: &str) -> Dot {
        let (name, color) = (&self.naming.names[l], self.coloring.colors[l]);
        let tip = match self.class(l) {
            class if class.is_empty() || class == name => format!("{name}\n{values}"),
            class => format!("{name} ({class})\n{values}"),
        };
        Dot { measure: l, at, color, tip }
    }

    /// A band for each class, with a dot for each measure and a stroke at their mean.
    pub fn by_class(&self, axis: &str, values: &[f64], word: impl Fn(f64) -> String) -> Plot {
        let mut classes: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        (0..self.count()).for_each(|l| classes.entry(self.class(l)).or_default().push(l));
        let name = |class: &str| match class {
            "" if self.naming.classes.is_some() => "no class".into(),
            "" => "all".into(),
            _ => class.to_owned(),
        };
        let bands = match classes.len() <= MOST_GROUPS {
            true => {
                Vec::from_iter(classes.into_iter().map(|(class, members)| (name(class), members)))
            }
            false => vec![("all".into(), Vec::from_iter(0..self.count()))],
        };
        self.in_bands(axis, &bands, values, word)
    }

    /// The same for any `bands`, each a name and its measures. A value may be missing, as NaN.
    pub fn in_bands(
        &self,
        axis: &str,
        bands: &[(String, Vec<usize>)],
        values: &[f64],
        word: impl Fn(f64) -> String,
    ) -> Plot {
        // Steps of the golden ratio keep dots with neighbouring values apart.
        const GOLDEN: f64 = 0.618_033_988_749_895;
        let mut plot = Plot::new(axis, "");
        for (row, (name, members)) in bands.iter().take(MOST_GROUPS).enumerate() {
            let members =
                Vec::from_iter(members.iter().copied().filter(|&l| values[l].is_finite()));
            let mean = members.iter().map(|&l| values[l]).sum::<f64>() / members.len() as f64;
            let level = -(row as f64);
            let remark =
                if members.len() > 1 { format!("mean {}", word(mean)) } else { String::new() };
            plot.rows.push((name.clone(), remark));
            plot.tick([[mean, level - 0.3], [mean, level + 0.3]]);
            let room = (MOST_DOTS * members.len()).div_ceil(self.count());
            let mut drawn =
                Vec::from_iter(some_of(members.len(), room).into_iter().map(|at| members[at]));
            drawn.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
            plot.dots(drawn.into_iter().enumerate().map(|(at, l)| {
                let offset = 0.5 * ((0.5 + GOLDEN * at as f64).fract() - 0.5);
                self.dot(l, [values[l], level + offset], &format!("{axis}: {}", word(values[l])))
            }));
        }
        plot
    }

    /// The start of the table of every measure: its name, and its class if any is known.
    pub fn table(&self) -> Table {
        let mut table = Table::default();
        table.of_measures = true;
        table.texts("name", self.naming.names).colored(self.coloring.colors.iter().copied());
        if let Some(classes) = self.naming.classes.filter(|&classes| classes != self.naming.names) {
            table.texts("class", classes);
        }
        table
    }

    /// The legend, unless it would only repeat the names beside the dots.
    pub fn classes_legend(&self) -> &[(String, Color)] {
        if self.naming.classes.is_some() { &self.coloring.legend } else { &[] }
    }
}

/// The section that lists every measure. `order` says which come first.
pub fn roster(noun: &str, order: &str, table: Table) -> Panel {
    Section::of_table(format!("Every {noun}"), roster_caption(order), table).into()
}

pub fn roster_caption(order: &str) -> String {
    format!(
        "{order} Search for a row or choose one, and the plots ring it. A heading sorts the table."
    )
}

/// The section of `panels` that lists every measure.
pub fn roster_of(panels: &mut [Panel]) -> Option<(&mut Table, &mut String)> {
    sections(panels).find_map(|Section { table, caption, .. }| {
        Some((table.as_mut().filter(|table| table.of_measures)?, caption))
    })
}

/// At most `most` of the numbers below `count`, ascending. They are drawn at random, since even
/// steps could fall in with a pattern in the input's order.
pub fn some_of(count: usize, most: usize) -> Vec<usize> {
    subsample::some_of((0..count).collect(), most, &mut random::rng(0, 0))
}
