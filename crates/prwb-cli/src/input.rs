//! The arguments that say what to read, and how.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use prwb::Observer;
use prwb_io::{DataSet, ReadOptions, Result};

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Files, folders of files, or - for standard input: CSV, TSV, .xlsx, .npy, .npz, Parquet,
    /// FCS or .d2, gzipped or not. Each file is one measure, unless --group splits it
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The column that says which measure each row belongs to
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// The column of the points' masses [default: equal masses]
    #[arg(long, value_name = "COLUMN")]
    mass: Option<String>,
    /// The columns to use: names, positions from 1, or ranges such as 3-7 [default: all that hold
    /// numbers]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Keep only the columns that all the files have
    #[arg(long)]
    common_columns: bool,
    /// The column of known classes, in the input or in the label file
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// A table of the measures' names and their known classes
    #[arg(long, value_name = "FILE")]
    label_file: Option<PathBuf>,
    /// Leave out the measures that have fewer points
    #[arg(long, value_name = "N")]
    min_points: Option<usize>,
    /// Leave out the rows that have a missing value
    #[arg(long)]
    drop_missing: bool,
    /// Replace each value x by asinh(x / COFACTOR): often 5 for mass cytometry, 150 for flow
    #[arg(long, value_name = "COFACTOR")]
    arcsinh: Option<f64>,
    /// Apply each FCS file's own spillover matrix
    #[arg(long)]
    compensate: bool,
    /// The sheet to read, in a workbook that has several
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    sheet: Option<String>,
    /// The number of phases of each object in a .d2 file
    #[arg(long, value_name = "N", hide_short_help = true)]
    phases: Option<usize>,
    /// The phase of a .d2 file to read, counted from 1
    #[arg(long, value_name = "N", hide_short_help = true)]
    phase: Option<usize>,
    /// A table's field separator: one of , ; | : tab space [default: found from the file]
    #[arg(long, value_name = "MARK", value_parser = separator, hide_short_help = true)]
    separator: Option<char>,
    /// A table's decimal mark, . or , [default: found from the file]
    #[arg(long, value_name = "MARK", hide_short_help = true)]
    decimal: Option<char>,
    /// Whether a table has a row of column names [default: found from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new())]
    #[arg(hide_short_help = true, hide_possible_values = true)]
    header: Option<bool>,
    /// The encoding of text files, such as windows-1252 [default: UTF-8, or the byte order mark's]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    encoding: Option<String>,
}

fn separator(text: &str) -> std::result::Result<char, std::char::ParseCharError> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        mark => mark.parse(),
    }
}

impl InputArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            group: self.group.clone(),
            mass: self.mass.clone(),
            columns: self.columns.clone(),
            exclude: self.exclude.clone(),
            common_columns: self.common_columns,
            sheet: self.sheet.clone(),
            label: self.label.clone(),
            label_file: self.label_file.clone(),
            min_points: self.min_points.unwrap_or(0),
            drop_missing: self.drop_missing,
            arcsinh: self.arcsinh,
            compensate: self.compensate,
            phases: self.phases,
            phase: self.phase,
            separator: self.separator,
            decimal: self.decimal,
            header: self.header,
            encoding: self.encoding.clone(),
        }
    }

    pub fn read(&self, observer: &dyn Observer) -> Result<DataSet> {
        prwb_io::read(&self.inputs, &self.options(), observer)
    }
}
