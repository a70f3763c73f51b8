//! The palette. A hue always stands for a group, a class, a cluster or a cloud, and nothing else.

use std::collections::BTreeSet;
use std::fmt;

/// Each on a light and on a dark ground.
const HUES: [[&str; 2]; Color::COUNT] = [
    ["#2f6fde", "#5e9bff"],
    ["#ee7a1d", "#ff9a47"],
    ["#12a083", "#2fcca8"],
    ["#d93f74", "#ff6b9a"],
    ["#8a5cd6", "#b08cff"],
    ["#c9a400", "#ebcb3d"],
    ["#27aed1", "#5cd5f2"],
    ["#96603d", "#c99670"],
    ["#6f9c1f", "#a0cf4c"],
    ["#e07bd0", "#f5a8ea"],
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Color {
    /// One of [`Color::COUNT`] hues.
    Series(usize),
    /// Text, and the result itself.
    Ink,
    /// Minor text, and data that belong to no group.
    Soft,
    /// Chance, and what is drawn only as a background.
    Grey,
    /// The grid.
    Rule,
    Paper,
}

impl Color {
    pub const COUNT: usize = 10;

    /// That of group `index` among `count`. Too many groups get no hues, since those would repeat.
    pub fn of(index: usize, count: usize) -> Self {
        if count <= Self::COUNT { Self::Series(index) } else { Self::Soft }
    }

    fn codes(self) -> [&'static str; 2] {
        match self {
            Self::Series(index) => HUES[index % Self::COUNT],
            Self::Ink => ["#1b2130", "#eceff5"],
            Self::Soft => ["#5b6475", "#a0aabc"],
            Self::Grey => ["#a9b1bf", "#626c80"],
            Self::Rule => ["#e3e6ec", "#2b3241"],
            Self::Paper => ["#ffffff", "#191e28"],
        }
    }
}

impl fmt::Display for Color {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.codes()[0])
    }
}

/// CSS that repaints figures for a dark screen. They carry light colours, so a copy suits paper.
pub fn dark_theme() -> String {
    let neutrals = [Color::Ink, Color::Soft, Color::Grey, Color::Rule, Color::Paper];
    let rules = (0..Color::COUNT).map(Color::Series).chain(neutrals).map(|color| {
        let [light, dark] = color.codes();
        format!(
            "[fill='{light}']{{fill:{dark}}}[stroke='{light}']{{stroke:{dark}}}\
             [data-color='{light}']::before{{background:{dark}}}"
        )
    });
    let swatches =
        HUES.map(|[light, _]| format!("[data-color='{light}']::before{{background:{light}}}"));
    format!(
        "{}@media screen and (prefers-color-scheme:dark){{{}}}",
        swatches.concat(),
        rules.collect::<String>()
    )
}

/// A colour for each item, and what the colours mean.
#[derive(Clone, Default)]
pub struct Coloring {
    pub colors: Vec<Color>,
    pub legend: Vec<(String, Color)>,
}

impl Coloring {
    /// By the items' classes, if there are from two to as many as hues. An empty class has none.
    pub fn by(classes: &[String]) -> Option<Self> {
        let known: BTreeSet<&String> = classes.iter().filter(|class| !class.is_empty()).collect();
        let legend: Vec<_> = known.into_iter().cloned().zip((0..).map(Color::Series)).collect();
        let color = |class| {
            legend.binary_search_by_key(&class, |entry| &entry.0).map_or(Color::Soft, Color::Series)
        };
        let colors = classes.iter().map(color).collect();
        (2..=Color::COUNT).contains(&legend.len()).then_some(Self { colors, legend })
    }

    pub fn plain(count: usize) -> Self {
        Self { colors: vec![Color::Soft; count], legend: Vec::new() }
    }
}
