//! What is known about a table's rows besides their numbers: their names, and where they are.

use std::collections::HashMap;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::memory;
use crate::Result;

/// A column of names, each stored once. The empty name is a missing value.
#[derive(Debug, Default)]
pub struct Keys {
    pub names: Vec<String>,
    known: HashMap<String, usize>,
    /// For each row, its name's place in `names`.
    pub rows: Vec<usize>,
}

impl Keys {
    pub fn push(&mut self, name: &str) {
        let id = match self.rows.last() {
            Some(&last) if self.names[last] == name => last,
            _ => self.id(name),
        };
        self.rows.push(id);
    }

    /// The name that a number gives to a group.
    pub fn name_of(value: f64) -> String {
        if value.is_nan() { String::new() } else { (value + 0.0).to_string() }
    }

    fn id(&mut self, name: &str) -> usize {
        // A letter and its accent are the same text as the accented letter.
        if !name.is_ascii() && !is_nfc(name) {
            return self.id(&name.nfc().collect::<String>());
        }
        self.known.get(name).copied().unwrap_or_else(|| {
            self.known.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    /// The place in `names` of the missing value.
    pub fn blank(&self) -> Option<usize> {
        self.known.get("").copied()
    }

    pub fn append(&mut self, other: &Self) -> Result<()> {
        memory::ensure_free(other.names.iter().map(|name| 2 * name.len()).sum())?;
        memory::reserve(&mut self.names, other.names.len())?;
        self.known.try_reserve(other.names.len()).map_err(|_| memory::exhausted())?;
        memory::reserve(&mut self.rows, other.rows.len())?;
        let ids: Vec<usize> = other.names.iter().map(|name| self.id(name)).collect();
        self.rows.extend(other.rows.iter().map(|&id| ids[id]));
        Ok(())
    }

    /// Keeps the first `rows` rows, and the names that they use.
    pub fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
        let used = self.rows.iter().max().map_or(0, |id| id + 1);
        self.names.truncate(used);
        self.known.retain(|_, id| *id < used);
    }

    pub fn name(&self, row: usize) -> &str {
        &self.names[self.rows[row]]
    }
}

/// Where the user will find each row.
#[derive(Debug, Default)]
pub struct Lines {
    /// In a text file, a row and its line, wherever the lines do not just count on.
    pub jumps: Vec<(usize, usize)>,
    /// In a table of several files, the first row and the name of each.
    pub parts: Vec<(usize, String)>,
}

impl Lines {
    pub fn note(&mut self, row: usize, line: usize) {
        if self.jumps.last().is_none_or(|&(since, start)| start + (row - since) != line) {
            self.jumps.push((row, line));
        }
    }

    pub fn place(&self, row: usize) -> String {
        if let Some((first, part)) = self.parts.iter().rfind(|(first, _)| *first <= row) {
            return format!("{part}, row {}", row - first + 1);
        }
        match self.jumps[..self.jumps.partition_point(|&(since, _)| since <= row)].last() {
            Some((since, start)) => format!("line {}", start + (row - since)),
            None => format!("row {}", row + 1),
        }
    }
}
