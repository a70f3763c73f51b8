//! The parts that a page is made of, and the sentences that they share.

use prwb::{Projection, Scaling};

use super::chart::{Figure, Table, shortened};
use super::directions::Directions;

/// One part of a page.
pub enum Panel {
    /// A sentence of the answer that opens the page. The first is its headline.
    Answer(String),
    Section(Section),
    /// An answer and a section, both of which a check against chance can still change.
    Directions(Directions),
    /// What the numbers are measured in.
    Units(String),
}

impl Panel {
    pub(super) fn units(projection: &Projection) -> Self {
        let unit = match &projection.scaling {
            None => "the units of the input",
            Some(Scaling { whitening: None, .. }) => {
                "standard deviations, after standardising each column"
            }
            Some(_) => "standard deviations within the clouds, after whitening",
        };
        Self::Units(format!(
            "Distances and directions are in {unit}, and costs in their squares. The values of \
             single columns are as they were read, after any transform that the options name."
        ))
    }
}

/// Figures or a table, under a title and a caption.
pub struct Section {
    pub(super) title: String,
    pub(super) caption: String,
    pub(super) figures: Vec<Figure>,
    pub(super) table: Option<Table>,
    /// Whether it is among the details that end the page.
    pub(super) is_folded: bool,
    /// Whether its axes are the directions that were fitted.
    pub(super) is_projected: bool,
}

impl Section {
    pub(super) fn new(
        title: impl Into<String>,
        caption: impl Into<String>,
        figures: impl IntoIterator<Item = Figure>,
    ) -> Self {
        let (title, caption, figures) = (title.into(), caption.into(), Vec::from_iter(figures));
        Self { title, caption, figures, table: None, is_folded: false, is_projected: false }
    }

    pub(super) fn of_table(
        title: impl Into<String>,
        caption: impl Into<String>,
        table: Table,
    ) -> Self {
        Self { table: Some(table), ..Self::new(title, caption, []) }
    }

    /// The section with its first figures, and any others among the details.
    pub(super) fn overflowing(mut self) -> Vec<Panel> {
        const MOST_FIGURES: usize = 12;
        if self.figures.len() <= MOST_FIGURES {
            return vec![self.into()];
        }
        let rest = self.figures.split_off(MOST_FIGURES);
        let more = Self::new(format!("{}, continued", self.title), self.caption.clone(), rest);
        self.caption += " More are folded away at the end of the page.";
        vec![self.into(), more.folded().into()]
    }

    pub(super) fn folded(self) -> Self {
        Self { is_folded: true, ..self }
    }

    pub(super) fn projected(self) -> Self {
        Self { is_projected: true, ..self }
    }
}

impl From<Section> for Panel {
    fn from(section: Section) -> Self {
        Self::Section(section)
    }
}

pub fn sections(panels: &mut [Panel]) -> impl Iterator<Item = &mut Section> {
    panels.iter_mut().filter_map(|panel| match panel {
        Panel::Section(section) => Some(section),
        _ => None,
    })
}

/// Puts `new` in the place of the section with this title, or else at the end.
pub fn replace(panels: &mut Vec<Panel>, title: &str, new: impl IntoIterator<Item = Panel>) {
    let is_old = |panel: &Panel| matches!(panel, Panel::Section(section) if section.title == title);
    let old = panels.iter().position(is_old).map_or(panels.len()..panels.len(), |at| at..at + 1);
    panels.splice(old, new);
}

/// Such as "CD4, CD8 and 3 more", for a sentence.
pub fn in_words<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const MOST_NAMES: usize = 5;
    let mut names = names.into_iter();
    let mut words = shortened(names.by_ref().take(MOST_NAMES), 40);
    words.extend(Some(names.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    match words.split_last() {
        Some((last, first)) if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => words.concat(),
    }
}
