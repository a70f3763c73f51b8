//! The folder of result files, which gets all of a run's files or none.

mod record;
mod staging;
mod table;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use prwb::Matrix;
use serde_json::Value;

pub use staging::discard_staged_files;
pub use table::CsvWriter;
pub(crate) use table::inert;

use crate::{Error, Result, invalid};
use staging::Staging;

/// The file that describes a run, and lists the others.
pub const SUMMARY_FILE: &str = "summary.json";

/// Result files. They are written out of sight, and take their places in [`Self::commit`].
pub struct OutputFolder {
    folder: PathBuf,
    inputs: Vec<PathBuf>,
    /// When this run began, by the folder's own clock.
    started: SystemTime,
    staging: Option<Staging>,
    /// The staged files' names within the folder.
    names: Vec<PathBuf>,
}

impl OutputFolder {
    /// Makes `folder` if need be. No file of `inputs` will be replaced or removed.
    pub fn create(folder: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let started = fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder)?.metadata()?.modified())
            .map_err(|cause| invalid(format!("cannot write to {}: {cause}", folder.display())))?;
        staging::clear_abandoned(folder);
        let (folder, inputs) = (folder.to_owned(), inputs.to_vec());
        Ok(Self { folder, inputs, started, staging: None, names: Vec::new() })
    }

    /// The files that the run reads.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    fn is_input(&self, path: &Path) -> bool {
        // Opening a named pipe to compare it would wait for a writer.
        let same = |input: &PathBuf| {
            input.is_file() && same_file::is_same_file(input, path).unwrap_or(false)
        };
        path.is_file() && self.inputs.iter().any(same)
    }

    /// Refuses a file name that could not be written, so that a command can ask before it works.
    pub fn check(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        if path.is_dir() {
            refuse!("cannot write {}: it is a folder", path.display());
        }
        if self.is_input(&path) {
            refuse!("{} is an input, and would be replaced; write elsewhere", path.display());
        }
        if let Some(file) = path.ancestors().skip(1).find(|above| above.is_file()) {
            refuse!("cannot write {}: {} is not a folder", path.display(), file.display());
        }
        Ok(path)
    }

    /// Stages a file whose bytes `fill` writes. Its name may start with folders.
    pub fn file(
        &mut self,
        name: impl AsRef<Path>,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.check(&name)?;
        if self.names.iter().any(|staged| staged == name.as_ref()) {
            refuse!("two results would both be written to {}", path.display());
        }
        let written = self.next_file().and_then(|file| {
            let mut buffered = BufWriter::new(file);
            fill(&mut buffered)?;
            buffered.into_inner()?.sync_data()
        });
        written.map_err(|cause| unwritable(&path, cause))?;
        self.names.push(name.as_ref().to_owned());
        Ok(())
    }

    fn next_file(&mut self) -> io::Result<File> {
        let staging = self.staging.take().map_or_else(|| Staging::new(&self.folder), Ok)?;
        self.staging.insert(staging).create(self.names.len())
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

    /// Moves the staged files to their places, and returns their paths.
    pub fn commit(self) -> Result<Vec<PathBuf>> {
        let _whole = staging::uninterrupted();
        self.place_files()
    }

    /// Commits the files as all that a run has to show. `summary`, an object, gains a list of them
    /// and is written too. The unchanged files that the folder's last summary lists are removed.
    pub fn commit_run(mut self, summary: &mut Value) -> Result<Vec<PathBuf>> {
        let earlier = record::unchanged_files(&self.folder, |name, modified| {
            let is_replaced = self.names.iter().any(|staged| staged == name);
            !is_replaced && modified <= self.started && !self.is_input(&self.folder.join(name))
        });
        let staged = self.staging.iter().flat_map(|staging| (0..).map(|at| staging.path(at)));
        record::list_files(summary, self.names.iter().zip(staged))
            .map_err(|cause| unwritable(&self.folder, cause))?;
        self.file(SUMMARY_FILE, |file| writeln!(file, "{summary:#}"))?;

        let _whole = staging::uninterrupted();
        let paths = self.place_files()?;
        earlier.iter().for_each(|name| record::remove(&self.folder, name));
        Ok(paths)
    }

    fn place_files(&self) -> Result<Vec<PathBuf>> {
        let Some(staging) = &self.staging else { return Ok(Vec::new()) };
        let paths: Vec<PathBuf> = self.names.iter().map(|name| self.folder.join(name)).collect();
        for folder in paths.iter().filter_map(|path| path.parent()) {
            fs::create_dir_all(folder).map_err(|cause| unwritable(folder, cause))?;
        }
        for (at, path) in paths.iter().enumerate() {
            fs::rename(staging.path(at), path).map_err(|cause| unwritable(path, cause))?;
        }
        Ok(paths)
    }
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    cause
        .downcast()
        .unwrap_or_else(|cause| invalid(format!("cannot write {}: {cause}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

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

    fn run(folder: &Path, names: &[&str], inputs: &[PathBuf]) {
        let mut out = OutputFolder::create(folder, inputs).unwrap();
        names.iter().for_each(|name| out.file(name, |file| write!(file, "{name}")).unwrap());
        out.commit_run(&mut serde_json::json!({})).unwrap();
    }

    fn listing(folder: &Path) -> Vec<String> {
        let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_run_removes_only_the_unchanged_files_of_the_last_one() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        run(folder, &["again", "edited", "input", "old", "inner/old"], &[]);
        fs::write(folder.join("edited"), "Edited").unwrap();
        fs::write(folder.join("own"), "own").unwrap();
        run(folder, &["again", "new"], &[folder.join("input")]);
        assert_eq!(listing(folder), ["again", "edited", "input", "new", "own", SUMMARY_FILE]);
    }

    #[test]
    fn a_summary_cannot_reach_outside_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, out) = (folder.path(), folder.path().join("out"));
        run(folder, &["a"], &[]);
        let summary = fs::read_to_string(folder.join(SUMMARY_FILE)).unwrap();
        fs::create_dir(&out).unwrap();
        fs::write(out.join(SUMMARY_FILE), summary.replace("\"a\"", "\"../a\"")).unwrap();
        run(&out, &[], &[]);
        assert!(folder.join("a").exists());
    }

    #[test]
    fn the_staged_files_of_a_running_command_are_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let mut first = OutputFolder::create(folder.path(), &[]).unwrap();
        first.file("a", |file| write!(file, "a")).unwrap();
        assert!(first.file("a", |_| Ok(())).is_err());
        run(folder.path(), &["b"], &[]);
        first.commit().unwrap();
        assert_eq!(listing(folder.path()), ["a", "b", SUMMARY_FILE]);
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
