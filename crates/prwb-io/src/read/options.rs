//! What the user can say about the input.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Result, option};

/// How to read files. A column is given by its name, or by its position counted from 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The column that says which measure each row belongs to.
    pub group: Option<String>,
    /// The column of the points' masses.
    pub mass: Option<String>,
    /// The coordinates, in this order. By default, every column of numbers.
    pub columns: Option<Vec<String>>,
    /// Columns to leave out.
    pub exclude: Vec<String>,
    /// Keeps only the columns that all files have. Otherwise they must have the same ones.
    pub common_columns: bool,
    /// The column of known classes: in the input, or in `label_file` if that is given.
    pub label: Option<String>,
    /// A table of the measures' names and their classes.
    pub label_file: Option<PathBuf>,
    /// Leaves out the measures that have fewer points.
    pub min_points: usize,
    /// Leaves out the rows that have a missing value, which are otherwise an error.
    pub drop_missing: bool,
    /// Replaces each coordinate x by asinh(x / cofactor).
    pub arcsinh: Option<f64>,
    /// Applies an FCS file's own spillover matrix.
    pub compensate: bool,
    /// The number of phases of each object in a .d2 file.
    pub phases: Option<usize>,
    /// The phase to read, counted from 1.
    pub phase: Option<usize>,
    /// The sheet of a workbook that has several.
    pub sheet: Option<String>,
    /// A table's field separator. A space stands for any run of spaces and tabs.
    pub separator: Option<char>,
    /// A table's decimal mark, `.` or `,`.
    pub decimal: Option<char>,
    /// Whether a table has a row of column names.
    pub header: Option<bool>,
    /// The encoding of text that has no byte order mark. By default, UTF-8.
    pub encoding: Option<String>,
}

impl ReadOptions {
    pub(crate) fn check(&self) -> Result<()> {
        if let Some(cofactor) = self.arcsinh.filter(|c| !(c.is_finite() && *c > 0.0)) {
            refuse!([option("arcsinh"), " must be a positive number, but is {cofactor}"]);
        }
        if self.decimal.is_some_and(|mark| !matches!(mark, '.' | ',')) {
            refuse!([option("decimal"), " must be '.' or ','"]);
        }
        if self.separator.is_some_and(|mark| !" \t,;|:".contains(mark)) {
            refuse!([option("separator"), " must be a space, a tab, or one of , ; | :"]);
        }
        if self.columns.as_ref().is_some_and(Vec::is_empty) {
            refuse!([option("columns"), " names no column"]);
        }
        Ok(())
    }

    /// The column of classes that the input itself must have.
    pub(crate) fn own_label(&self) -> Option<&String> {
        self.label.as_ref().filter(|_| self.label_file.is_none())
    }
}
