//! The folder of result files, and tables that are safe to open as a spreadsheet.

use prwb::Matrix;
use std::borrow::Cow;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result, invalid};

/// Result files. They are written under temporary names, and take their own in [`Self::commit`].
pub struct OutputFolder {
    folder: PathBuf,
    inputs: Vec<PathBuf>,
    staged: Vec<(NamedTempFile, PathBuf)>,
}

impl OutputFolder {
    /// Makes `folder` if need be. No file of `inputs` will be replaced.
    pub fn create(folder: &Path, inputs: &[PathBuf]) -> Result<Self> {
        fs::create_dir_all(folder)
            .and_then(|()| stage(folder))
            .map_err(|cause| invalid(format!("cannot write to {}: {cause}", folder.display())))?;
        Ok(Self { folder: folder.to_owned(), inputs: inputs.to_vec(), staged: Vec::new() })
    }

    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// Refuses a file name that could not be written, so that a command can ask before it works.
    pub fn check(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        if path.is_dir() {
            refuse!("cannot write {}: it is a folder", path.display());
        }
        // Opening a named pipe to compare it would wait for a writer.
        let same = |input: &PathBuf| {
            input.is_file() && same_file::is_same_file(input, &path).unwrap_or(false)
        };
        if path.is_file() && self.inputs.iter().any(same) {
            refuse!("{} is an input, and would be replaced; write elsewhere", path.display());
        }
        Ok(path)
    }

    /// Stages a file whose bytes `fill` writes.
    pub fn file(
        &mut self,
        name: impl AsRef<Path>,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.check(name)?;
        let written = stage(&self.folder).and_then(|mut file| {
            let mut buffered = BufWriter::new(&mut file);
            fill(&mut buffered)?;
            buffered.into_inner()?.as_file().sync_data()?;
            Ok(file)
        });
        self.staged.push((written.map_err(|cause| unwritable(&path, cause))?, path));
        Ok(())
    }

    /// Stages a table whose rows `fill` writes, the header included.
    pub fn csv(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut CsvWriter<'_>) -> io::Result<()>,
    ) -> Result<()> {
        self.file(name, |file| {
            let mut table = CsvWriter(csv::Writer::from_writer(file));
            fill(&mut table)?;
            table.0.flush()
        })
    }

    /// Stages a matrix with a name for each row and column. `corner` heads the rows' names.
    pub fn matrix(
        &mut self,
        name: &str,
        corner: &str,
        rows: &[String],
        columns: &[String],
        matrix: &Matrix,
    ) -> Result<()> {
        self.csv(name, |table| {
            table.text(corner)?.texts(columns)?.end_row()?;
            let mut rows = rows.iter().zip(matrix.iter_rows());
            rows.try_for_each(|(name, row)| table.text(name)?.numbers(row)?.end_row())
        })
    }

    /// Gives the staged files their names, and returns their paths.
    pub fn commit(self) -> Result<Vec<PathBuf>> {
        self.staged
            .iter()
            .filter_map(|file| file.1.parent())
            .try_for_each(fs::create_dir_all)
            .map_err(invalid)?;
        let persist = |(file, path): (NamedTempFile, PathBuf)| match file.persist(&path) {
            Ok(_) => Ok(path),
            Err(failure) => Err(unwritable(&path, failure.error)),
        };
        self.staged.into_iter().map(persist).collect()
    }
}

/// A hidden file with the permissions of any other new file.
fn stage(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".prwb-").make_in(folder, |path| fs::File::create_new(path))
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    invalid(format!("cannot write {}: {cause}", path.display()))
}

/// Writes a table cell by cell.
pub struct CsvWriter<'a>(csv::Writer<&'a mut dyn Write>);

impl CsvWriter<'_> {
    /// A cell that a spreadsheet will not take for a formula.
    pub fn text(&mut self, text: &str) -> io::Result<&mut Self> {
        self.0.write_field(inert(text).as_bytes())?;
        Ok(self)
    }

    pub fn texts(&mut self, texts: &[impl AsRef<str>]) -> io::Result<&mut Self> {
        texts.iter().try_fold(self, |table, text| table.text(text.as_ref()))
    }

    /// A cell that reads back as exactly `value`.
    pub fn number(&mut self, value: f64) -> io::Result<&mut Self> {
        let text = format!("{value:?}");
        self.0.write_field(text.strip_suffix(".0").unwrap_or(&text))?;
        Ok(self)
    }

    pub fn numbers(&mut self, values: &[f64]) -> io::Result<&mut Self> {
        values.iter().try_fold(self, |table, &value| table.number(value))
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        Ok(self.0.write_record(None::<&[u8]>)?)
    }
}

/// Puts an apostrophe before each place where a spreadsheet could start a formula. Those are the
/// start of the text, and what follows a character that other locales split cells on.
fn inert(text: &str) -> Cow<'_, str> {
    const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if !text.contains(SIGNS) || text.parse::<f64>().is_ok_and(f64::is_finite) {
        return text.into();
    }
    let guard = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if start.starts_with(SIGNS) { format!("'{part}") } else { part.to_owned() }
    };
    text.split_inclusive([';', '\t', '\r', '\n']).map(guard).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(inert("=1+1"), "'=1+1");
        assert_eq!(inert(" @SUM(A1)"), "' @SUM(A1)");
        assert_eq!(inert("a;=1+1"), "a;'=1+1");
        assert_eq!(inert("CD4-FITC"), "CD4-FITC");
        assert_eq!(inert("-1"), "-1");
    }

    #[test]
    fn nothing_appears_before_the_commit_or_after_a_failure() {
        let folder = tempfile::tempdir().unwrap();
        let mut out = OutputFolder::create(folder.path(), &[]).unwrap();
        out.csv("a.csv", |table| table.text("a,b")?.numbers(&[1.0, 1e-300])?.end_row()).unwrap();
        assert!(out.file("b.csv", |_| Err(io::Error::other("full"))).is_err());
        assert!(!folder.path().join("a.csv").exists());
        let written = out.commit().unwrap();
        assert_eq!(fs::read_to_string(&written[0]).unwrap(), "\"a,b\",1,1e-300\n");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn an_input_is_known_by_any_path() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.csv"), "1").unwrap();
        let out = OutputFolder::create(folder.path(), &[folder.path().join("./a.csv")]).unwrap();
        assert!(out.check("a.csv").unwrap_err().to_string().contains("is an input"));
        assert!(out.check("b.csv").is_ok());
    }
}
