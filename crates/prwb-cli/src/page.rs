//! The report of a run, its figures, and the record of how it was asked for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use prwb_io::report::{self, Panel, Provenance};
use prwb_io::wording::counted;
use prwb_io::{OutputFolder, Result, Summary};

/// The command of this run, as it could be typed again.
static COMMAND: Mutex<String> = Mutex::new(String::new());

/// Keeps `args` for the page, less the options that cannot change a result.
pub fn remember(args: &[OsString]) {
    let mut words = vec![String::from("prwb")];
    let mut args = args.iter().skip(1).map(|arg| arg.to_string_lossy());
    while let Some(arg) = args.next() {
        match arg.split('=').next().unwrap_or_default() {
            "--out" | "--threads" if !arg.contains('=') => drop(args.next()),
            "--out" | "--threads" | "--json" => {}
            _ => words.push(shlex::try_quote(&arg).unwrap_or_default().into()),
        }
    }
    *COMMAND.lock().unwrap_or_else(PoisonError::into_inner) = words.join(" ");
}

/// Stages the report, and each of its figures as a file.
pub fn write(
    files: &mut OutputFolder,
    summary: &Summary,
    panels: &[Panel],
    warnings: &[String],
) -> Result<()> {
    let command = COMMAND.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let mut entries = vec![("command".into(), command)];
    if !files.inputs().is_empty() {
        entries.push((
            "inputs".into(),
            Vec::from_iter(files.inputs().iter().map(|path| sized(path))).join(", "),
        ));
    }
    let page =
        Provenance { entries, warnings: warnings.into() }.stamp(&report::page(summary, panels));
    files.file(report::FILE, |file| file.write_all(page.as_bytes()))?;
    report::stage_figures(files, report::FIGURES, &page)
}

fn sized(path: &Path) -> String {
    match path.metadata().ok().filter(|found| found.is_file()) {
        Some(found) => format!("{} ({})", path.display(), counted(found.len() as usize, "byte")),
        None => path.display().to_string(),
    }
}

/// The names of the files at `paths` in `folder`. An inner folder stands for all that it holds.
pub fn names(folder: &Path, paths: &[PathBuf]) -> Vec<String> {
    let name = |path: &PathBuf| {
        let mut parts = path.strip_prefix(folder).ok()?.iter();
        Some(format!(
            "{}{}",
            parts.next()?.display(),
            if parts.next().is_some() { "/" } else { "" }
        ))
    };
    let mut names = Vec::from_iter(paths.iter().filter_map(name));
    names.dedup();
    names
}
