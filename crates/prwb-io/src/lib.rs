//! File readers, writers and reports for prwb.

#[macro_use]
mod error;

pub mod cohort;
pub mod correction;
pub mod describe;
pub mod output;
pub mod read;
pub mod report;
mod rewrite;
pub mod saved;
pub mod summary;
pub mod text;
pub mod view;
pub mod wording;

pub use error::{Error, Message, Result, Setting, invalid, option, option_as};
pub use output::{CsvWriter, OutputFolder};
pub use read::{DataSet, ReadOptions, read};
pub use rewrite::rewrite;
pub use summary::Summary;
pub use view::View;
