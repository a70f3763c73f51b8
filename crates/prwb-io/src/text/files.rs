//! Reads documents: a column of tables, or text files and folders of them.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use prwb::Observer;
use rayon::prelude::*;

use crate::read::{files_in, open_text, read_labels, read_text_table};
use crate::wording::{counted, listed};
use crate::{Error, Message, ReadOptions, Result, invalid, option};

/// The endings of the files that a folder stands for. A file with no ending counts too.
const EXTENSIONS: [&str; 4] = ["txt", "text", "md", "rst"];

/// Documents, with what the files said about them.
#[derive(Debug, Default)]
pub struct Texts {
    pub texts: Vec<String>,
    /// A table's `id`, or else the row's number; a file's path inside its folder.
    pub names: Vec<String>,
    /// The known class of each text.
    pub labels: Option<Vec<String>>,
    /// Sentences for the user on what was skipped or assumed.
    pub notes: Vec<Message>,
    /// Every file that was read, the label file included.
    pub paths: Vec<PathBuf>,
}

/// Reads each row of the tables' `column`, or with no column each file, as one document.
///
/// Of the options, those about labels and a table's dialect apply, and `group` names the rows.
pub fn read_texts(
    inputs: &[PathBuf],
    column: Option<&str>,
    options: &ReadOptions,
    observer: &dyn Observer,
) -> Result<Texts> {
    let label_file = options.label_file.as_deref().and_then(|path| path.canonicalize().ok());
    let is_data = |path: &Path| label_file.is_none() || path.canonicalize().ok() != label_file;
    let inputs: Vec<&Path> = inputs.iter().map(PathBuf::as_path).filter(|p| is_data(p)).collect();
    let mut texts = match column {
        Some(column) => from_tables(&inputs, column, options)?,
        None => from_files(&inputs, &is_data, options, observer)?,
    };
    if texts.texts.is_empty() {
        refuse!("the input holds no text");
    }
    if let Some(path) = &options.label_file {
        texts.labels = Some(read_labels(path, &texts.names, options)?);
        texts.paths.push(path.clone());
    }
    Ok(texts)
}

/// Whether `inputs` are documents rather than numbers: they are text files, mostly of letters.
pub fn holds_prose(inputs: &[PathBuf], options: &ReadOptions) -> bool {
    if options.group.is_some() || options.columns.is_some() || options.mass.is_some() {
        return false;
    }
    let (mut files, mut others) = (Vec::new(), Vec::new());
    for input in inputs.iter().filter(|input| input.is_file() || input.is_dir()) {
        if walk(input, &mut files, &mut others).is_err() {
            return false;
        }
    }
    // The opening of one file could be a long header, so a few files are asked, at some length.
    let (mut letters, mut digits) = (0, 0);
    for path in files.iter().step_by(files.len().div_ceil(8).max(1)) {
        let mut start = Vec::new();
        let read = open_text(path, options).map(|file| file.take(1 << 18).read_to_end(&mut start));
        if read.is_err() || start.contains(&0) {
            return false;
        }
        let body = start.splitn(2, |&byte| byte == b'\n').last().filter(|rest| !rest.is_empty());
        let text = String::from_utf8_lossy(body.unwrap_or(&start));
        letters += text.chars().filter(|c| c.is_alphabetic()).count();
        digits += text.chars().filter(char::is_ascii_digit).count();
    }
    files.len() > 1 && files.len() >= others.len() && letters > 2 * digits
}

fn from_tables(inputs: &[&Path], column: &str, options: &ReadOptions) -> Result<Texts> {
    let label = options.label.as_ref().filter(|_| options.label_file.is_none());
    let mut all = Texts { labels: label.map(|_| Vec::new()), ..Texts::default() };
    for &path in inputs {
        if path.is_dir() {
            let path = path.display();
            refuse!([
                "{path}: ",
                option("text"),
                " is for tables; a folder of texts needs no column"
            ]);
        }
        let mut table = read_text_table(path, options)?;
        let texts = table.column(column)?;
        let numbered = all.texts.len() + 1..=all.texts.len() + texts.len();
        all.names.extend(
            match options.group.as_deref().or(table.has_column("id").then_some("id")) {
                Some(column) => table.column(column)?,
                None => numbered.map(|row| row.to_string()).collect(),
            },
        );
        all.texts.extend(texts);
        if let (Some(labels), Some(column)) = (&mut all.labels, label) {
            labels.extend(table.column(column)?);
        }
        all.notes.append(&mut table.notes);
        all.paths.push(path.to_owned());
    }
    if options.group.is_some() { all.joined_by_name() } else { Ok(all) }
}

impl Texts {
    /// One document for each name, of all the texts that have it.
    fn joined_by_name(self) -> Result<Self> {
        let mut joined = Texts { notes: self.notes, paths: self.paths, ..Texts::default() };
        let (mut places, mut labels) = (std::collections::HashMap::new(), Vec::new());
        for (row, (name, text)) in self.names.iter().zip(&self.texts).enumerate() {
            let label = self.labels.as_ref().map(|labels| &labels[row]);
            let place = *places.entry(name).or_insert(joined.names.len());
            if place == joined.names.len() {
                joined.names.push(name.clone());
                joined.texts.push(String::new());
                labels.push(label);
            }
            if labels[place] != label {
                refuse!("the rows of \"{}\" have different labels", crate::wording::shown(name));
            }
            joined.texts[place].extend([text, "\n"]);
        }
        joined.labels = labels.into_iter().map(|label| label.cloned()).collect();
        Ok(joined)
    }
}

fn from_files(
    inputs: &[&Path],
    is_data: &dyn Fn(&Path) -> bool,
    options: &ReadOptions,
    observer: &dyn Observer,
) -> Result<Texts> {
    if options.group.is_some() || (options.label.is_some() && options.label_file.is_none()) {
        let [group, label, file] = ["group", "label", "label_file"].map(option);
        refuse!([
            "text files have no columns for ",
            group,
            " or ",
            label,
            "; give classes with ",
            file
        ]);
    }
    let (mut all, mut skipped) = (Texts::default(), Vec::new());
    for &input in inputs {
        let mut files = Vec::new();
        match input.is_dir() {
            true => walk(input, &mut files, &mut skipped)?,
            false => files.push(input.to_owned()),
        }
        for path in files.into_iter().filter(|path| is_data(path)) {
            let inside = path.strip_prefix(input).ok().filter(|_| input.is_dir());
            let name = inside.or(path.file_name().map(Path::new)).unwrap_or(&path);
            all.names.push(name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
            all.paths.push(path);
        }
    }
    if all.names.iter().collect::<HashSet<_>>().len() < all.names.len() {
        all.names = all.paths.iter().map(|path| path.display().to_string()).collect();
    }
    let read = |path: &PathBuf| {
        observer.check()?;
        let mut text = String::new();
        let read = open_text(path, options)?.read_to_string(&mut text);
        let advice = |cause| message!["{cause}; is ", option("encoding"), " needed?"];
        read.map(|_| text).map_err(|cause| Error::Invalid(advice(cause)).at(path.display()))
    };
    let texts: Vec<Result<String>> = all.paths.par_iter().map(read).collect();
    all.texts = texts.into_iter().collect::<Result<_>>()?;

    skipped.retain(|path| is_data(path));
    if !skipped.is_empty() {
        let names: Vec<String> = skipped.iter().map(|path| path.display().to_string()).collect();
        let count = counted(names.len(), "file");
        all.notes.push(message!["Skipped {count} not named as text: ", listed(&names), "."]);
    }
    let folder = |path: &PathBuf| Some(path.parent()?.file_name()?.to_string_lossy().into_owned());
    let folders: Option<Vec<String>> = all.paths.iter().map(folder).collect();
    all.labels = folders.filter(|folders| folders.iter().any(|folder| *folder != folders[0]));
    if all.labels.is_some() && options.label_file.is_none() {
        all.notes.push("Took each file's folder as its known class.".into());
    }
    Ok(all)
}

/// Sorts the visible files at or under `path` into text files and others.
fn walk(path: &Path, texts: &mut Vec<PathBuf>, others: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        if is_text_file(path) { texts } else { others }.push(path.to_owned());
        return Ok(());
    }
    let entries = path.read_dir().map_err(|cause| invalid(cause).at(path.display()))?.flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    // Links to folders are not followed.
    let real = visible.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut folders: Vec<PathBuf> = real.map(|entry| entry.path()).collect();
    folders.sort();
    files_in(path)?.iter().chain(&folders).try_for_each(|inner| walk(inner, texts, others))
}

/// Whether `path` is a file that is named as plain text is. Mail and news are often just numbered.
pub fn is_text_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ending = name.trim_end_matches(".gz").rsplit_once('.').map(|(_, ending)| ending);
    let known = |ending: &str| EXTENSIONS.contains(&ending) || ending.parse::<u64>().is_ok();
    path.is_file() && ending.is_none_or(known)
}
