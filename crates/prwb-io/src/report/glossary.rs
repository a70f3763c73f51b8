//! The words that a page explains, each where it first appears.

use super::chart::escaped;

const TERMS: [(&str, &str); 21] = [
    ("measure", "one point cloud, such as the cells of one sample."),
    ("barycenter", "the average of several clouds, or the cloud that lies nearest to them all."),
    ("atom", "one of the weighted points that make up a barycenter."),
    (
        "cost",
        "the mean of the squared lengths that points travel when one cloud is moved onto another in the shortest way.",
    ),
    (
        "distance",
        "how far points typically travel when one cloud is moved onto another in the shortest way.",
    ),
    ("direction", "a weighted sum of the columns, chosen because the clouds differ along it."),
    ("subspace", "the few directions in which the clouds are compared."),
    ("dim", "the number of directions."),
    ("held-out", "kept aside during the fit, so that it can test the fit fairly."),
    (
        "p-value",
        "how often chance alone would give a result this strong. At 0.05 or less, chance is an unlikely explanation.",
    ),
    ("permutation", "a random reshuffle of the labels, which shows what chance alone gives."),
    ("population", "a region of similar points, such as one type of cell."),
    (
        "departure",
        "how far a sample lies from the reference's own samples, in standard deviations of how those vary.",
    ),
    ("centre", "the average cloud of a cluster's members."),
    (
        "margin",
        "how clearly an item belongs to its cluster: 0 on the boundary with the next one, and 1 at the centre.",
    ),
    (
        "AMI",
        "adjusted mutual information, the agreement of two groupings: 1 if they are the same, and 0 for chance.",
    ),
    (
        "stability",
        "how well the same clusters come back when the items are resampled, from 0 to 1.",
    ),
    (
        "AUC",
        "how often a sample of one class is ranked above a sample of another: 1 is always, and 0.5 is chance.",
    ),
    (
        "R²",
        "the share of the outcome's variance that the predictions explain: 1 is all, and 0 is none.",
    ),
    ("residual", "how far the solver still is from a solution."),
    (
        "trimmed",
        "left out of the transport, because it lies far from anything that it could be matched with.",
    ),
];

/// The terms that a page has yet to explain.
pub struct Glossary(Vec<(&'static str, &'static str)>);

impl Glossary {
    pub fn new() -> Self {
        Self(TERMS.into())
    }

    /// Markup that explains the terms which `texts` are the first to use.
    pub fn explain<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) -> String {
        let text = Vec::from_iter(texts).join(" ").to_lowercase().replace("(p\u{a0}=", "p-value ");
        let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric() && c != '-'));
        let is_used = |(term, _): &mut (&str, &str)| {
            let term = term.to_lowercase();
            words.iter().any(|word| word.strip_suffix('s').unwrap_or(word) == term)
        };
        let entry =
            |(term, meaning)| format!("<span><dfn>{term}</dfn>: {}</span>", escaped(meaning));
        let entries = Vec::from_iter(self.0.extract_if(.., is_used).map(entry));
        match entries.is_empty() {
            true => String::new(),
            false => format!("<div class=\"terms\">{}</div>", entries.join(" ")),
        }
    }
}
