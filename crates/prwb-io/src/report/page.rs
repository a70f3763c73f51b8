//! The HTML document: the answer, then the evidence, then how it was made.

use std::collections::BTreeSet;
use std::path::Path;

use super::chart::{Figure, dark_theme, escaped};
use super::glossary::Glossary;
use super::panel::{Panel, Section};
use crate::{OutputFolder, Result, Summary};

/// The report's name in an output folder, and that of the folder of its figures.
pub const FILE: &str = "report.html";
pub const FIGURES: &str = "figures";

/// Where [`Provenance::stamp`] writes. Users' text cannot hold these, since it is escaped.
const WARNINGS: &str = "<!--warnings-->";
const PROVENANCE: &str = "<!--provenance-->";
/// A figure that is wider than this has a row to itself.
const WIDE: f64 = 480.0;

/// What only the caller knows of a run.
pub struct Provenance {
    /// Such as the command and its inputs, each under its name.
    pub entries: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

impl Provenance {
    /// `page` with these added.
    pub fn stamp(&self, page: &str) -> String {
        let warning =
            |text: &String| format!("<p class=\"warning\"><b>Warning:</b> {}.</p>", escaped(text));
        let entries: String = self.entries.iter().map(|(name, text)| entry(name, text)).collect();
        let warnings: String = self.warnings.iter().map(warning).collect();
        page.replacen(PROVENANCE, &entries, 1).replacen(WARNINGS, &warnings, 1)
    }
}

fn entry(name: &str, text: &str) -> String {
    format!("<dt>{}</dt><dd>{}</dd>", escaped(name), escaped(text))
}

/// The figures of a page, each as a name for its file and a whole SVG document.
pub fn figures(page: &str) -> impl Iterator<Item = (&str, &str)> {
    const START: &str = "<svg data-name=\"";
    const END: &str = "</svg>";
    page.match_indices(START).filter_map(|(at, _)| {
        let svg = &page[at..at + page[at..].find(END)? + END.len()];
        let name = svg[START.len()..].split('"').next()?;
        (name == slug(name)).then_some((name, svg))
    })
}

/// Stages each figure of `page` as a file in the inner `folder`.
pub fn stage_figures(files: &mut OutputFolder, folder: &str, page: &str) -> Result<()> {
    figures(page).try_for_each(|(name, svg)| {
        files.file(Path::new(folder).join(format!("{name}.svg")), |file| {
            file.write_all(svg.as_bytes())
        })
    })
}

/// Lower-case words with hyphens, which are safe as the name of a file.
fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").to_ascii_lowercase()
}

/// The whole document.
pub fn page(summary: &Summary, panels: &[Panel]) -> String {
    let unchecked = Vec::from_iter(panels.iter().flat_map(|panel| match panel {
        Panel::Directions(directions) => directions.unchecked(),
        _ => Vec::new(),
    }));
    let (mut answers, mut sections, mut units) = (Vec::new(), Vec::new(), String::new());
    let settled = panels.iter().flat_map(|panel| match panel {
        Panel::Directions(_) => &unchecked[..],
        _ => std::slice::from_ref(panel),
    });
    for panel in settled {
        match panel {
            Panel::Answer(text) => answers.push(text.as_str()),
            Panel::Section(section) => sections.push(section),
            Panel::Units(text) => units = entry("units", text),
            Panel::Directions(_) => {}
        }
    }
    let mut writer = Writer { glossary: Glossary::new(), names: BTreeSet::new() };
    let header = writer.header(summary, &answers);
    let [evidence, details] = [false, true].map(|folded| {
        let chosen = sections.iter().filter(|section| section.is_folded == folded);
        chosen.map(|section| writer.section(section)).collect::<String>()
    });
    let facts = Summary { notes: Vec::new(), ..summary.clone() }.to_string();
    format!(
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}{theme}</style></head>
<body>{header}
<main class="panels">{evidence}</main>
<footer class="panels"><section><h2>How this page was made</h2><dl>{version}{PROVENANCE}{units}</dl></section></footer>
<details><summary>More: the summary in numbers, further figures and the solver's details</summary><div class="panels">
<section class="wide"><h2>The summary</h2><pre>{facts}</pre>{terms}</section>{details}</div></details>
<script>{script}</script></body></html>
"#,
        title = escaped(&summary.title),
        style = include_str!("style.css"),
        theme = dark_theme(),
        version = entry("version", concat!("prwb ", env!("CARGO_PKG_VERSION"))),
        terms = writer.glossary.explain([facts.as_str()]),
        facts = escaped(&facts),
        script = include_str!("script.js"),
    )
}

/// What carries over from one part of a page to the next.
struct Writer {
    glossary: Glossary,
    /// The names that figures have taken.
    names: BTreeSet<String>,
}

impl Writer {
    fn header(&mut self, summary: &Summary, answers: &[&str]) -> String {
        let notes =
            || summary.notes.iter().map(String::as_str).filter(|note| !answers.contains(note));
        let terms =
            self.glossary.explain(answers.iter().copied().chain(notes()).chain([&*summary.title]));
        let answer = |text: &&str| format!("<p class=\"answer\">{}</p>", escaped(text));
        let notes: String = notes().map(|note| format!("<li>{}</li>", escaped(note))).collect();
        format!(
            "<header><h1>{}</h1>{}{WARNINGS}<ul class=\"notes\">{notes}</ul>{terms}</header>",
            escaped(&summary.title),
            answers.iter().map(answer).collect::<String>()
        )
    }

    fn section(&mut self, Section { title, caption, figures, table, .. }: &Section) -> String {
        let headings = table.iter().flat_map(|table| table.headings());
        let terms = self.glossary.explain([title.as_str(), caption].into_iter().chain(headings));
        let is_wide =
            table.is_some() || figures.len() > 2 || figures.iter().any(|one| one.width() > WIDE);
        let drawn: String = figures.iter().map(|figure| self.figure(title, figure)).collect();
        format!(
            "<section{}><h2>{}</h2><p>{}</p>{terms}\n<div class=\"figures{}\">{drawn}</div>{}</section>\n",
            if is_wide { " class=\"wide\"" } else { "" },
            escaped(title),
            escaped(caption),
            if figures.iter().any(|figure| !figure.heading.is_empty()) { " several" } else { "" },
            table.as_ref().map(|table| table.html()).unwrap_or_default()
        )
    }

    fn figure(&mut self, title: &str, figure: &Figure) -> String {
        const LONGEST_NAME: usize = 80;
        let label = match figure.heading.as_str() {
            "" => title.to_owned(),
            heading => format!("{title}: {heading}"),
        };
        let stem = slug(&String::from_iter(label.chars().take(LONGEST_NAME)));
        let mut numbered =
            std::iter::once(stem.clone()).chain((2..).map(|n| format!("{stem}-{n}")));
        let name = numbered.find(|name| self.names.insert(name.clone())).unwrap_or_default();
        format!(
            "<figure style=\"--width:{:.0}px\">{}</figure>",
            figure.width(),
            figure.svg(&name, &label)
        )
    }
}
