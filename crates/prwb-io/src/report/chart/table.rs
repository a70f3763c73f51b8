//! A table that the page's script can search and sort, and that reads without it.

use super::Color;
use super::text::escaped;
use crate::wording::counted;

/// The rows that are shown at first. The rest are folded away, which spares a browser their layout.
const FIRST_ROWS: usize = 12;
const MOST_ROWS: usize = 50_000;

struct Column {
    heading: String,
    cells: Vec<String>,
    is_numeric: bool,
    /// A swatch before each cell, or none at all.
    colors: Vec<Color>,
}

/// Columns of equal length.
#[derive(Default)]
pub struct Table {
    columns: Vec<Column>,
    /// The order of the rows, if it is not their own.
    order: Vec<usize>,
    /// Whether row l is measure l, and so is linked to its dots.
    pub of_measures: bool,
}

impl Table {
    fn column(&mut self, heading: &str, cells: Vec<String>, is_numeric: bool) -> &mut Self {
        self.columns.push(Column {
            heading: heading.into(),
            cells,
            is_numeric,
            colors: Vec::new(),
        });
        self
    }

    pub fn texts<T: ToString>(
        &mut self,
        heading: &str,
        cells: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        self.column(heading, cells.into_iter().map(|cell| cell.to_string()).collect(), false)
    }

    /// A column that sorts by the number that starts each cell.
    pub fn numbers<T: ToString>(
        &mut self,
        heading: &str,
        cells: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        self.column(heading, cells.into_iter().map(|cell| cell.to_string()).collect(), true)
    }

    /// Gives the last column a swatch for each cell.
    pub fn colored(&mut self, colors: impl IntoIterator<Item = Color>) -> &mut Self {
        if let Some(last) = self.columns.last_mut() {
            last.colors = colors.into_iter().collect();
        }
        self
    }

    /// Lists the rows in this order.
    pub fn ordered(&mut self, order: Vec<usize>) -> &mut Self {
        self.order = order;
        self
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.heading.as_str())
    }

    pub fn html(&self) -> String {
        let count = self.columns.first().map_or(0, |column| column.cells.len());
        let heading = |column: &Column| {
            let class = if column.is_numeric { " class=\"number\"" } else { "" };
            format!("<th{class}>{}</th>", escaped(&column.heading))
        };
        let head: String = self.columns.iter().map(heading).collect();
        let row = |place: usize| {
            let at = self.order.get(place).copied().unwrap_or(place);
            let cell = |column: &Column| {
                let marks = match column.colors.get(at) {
                    Some(color @ Color::Series(_)) => format!(" data-color=\"{color}\""),
                    _ if column.is_numeric => " class=\"number\"".into(),
                    _ => String::new(),
                };
                format!("<td{marks}>{}</td>", escaped(&column.cells[at]))
            };
            let link =
                if self.of_measures { format!(" data-measure=\"{at}\"") } else { String::new() };
            format!("<tr{link}>{}</tr>\n", self.columns.iter().map(cell).collect::<String>())
        };
        let part = |rows: std::ops::Range<usize>| {
            let rows: String = rows.map(row).collect();
            format!("<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>")
        };
        let first = if count <= 2 * FIRST_ROWS { count } else { FIRST_ROWS };
        let mut html = format!("<div class=\"table\" data-first=\"{first}\">{}", part(0..first));
        if count > first {
            let rest = first..count.min(MOST_ROWS);
            let more = counted(rest.len(), "more row");
            html += &format!("<details><summary>{more}</summary>{}</details>", part(rest));
        }
        html += "</div>";
        if count > MOST_ROWS {
            let [kept, all] = [MOST_ROWS, count].map(|count| counted(count, "row"));
            html += &format!("<p>The table holds the first {kept} of {all}.</p>");
        }
        html
    }
}
