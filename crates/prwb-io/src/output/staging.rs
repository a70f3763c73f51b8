//! The hidden folder in which files wait for their commit.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

const PREFIX: &str = ".prwb-";
/// A folder's process holds a lock on this file, which gets the mark once it is locked.
const OWNER: &str = "owner";
const MARK: &str = "prwb stages its result files here\n";

/// The folders of this process. Their files are made and moved only under this lock.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Makes [`discard_staged_files`] wait while its result is held.
pub(super) fn uninterrupted() -> MutexGuard<'static, Vec<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every file that waits for its commit, and calls `end`, which should end the process.
pub fn discard_staged_files(end: impl FnOnce()) {
    let folders = uninterrupted();
    folders.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
    end();
}

pub(super) struct Staging {
    _owner: File,
    folder: TempDir,
}

impl Staging {
    pub fn new(inside: &Path) -> io::Result<Self> {
        let mut folders = uninterrupted();
        folders.retain(|folder| folder.exists());
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(inside)?;
        folders.push(folder.path().to_owned());
        let mut owner = File::create_new(folder.path().join(OWNER))?;
        // On a file system without locks, the folder is never taken for abandoned.
        if owner.lock().is_ok() {
            owner.write_all(MARK.as_bytes())?;
        }
        Ok(Self { _owner: owner, folder })
    }

    pub fn path(&self, number: usize) -> PathBuf {
        self.folder.path().join(number.to_string())
    }

    pub fn create(&self, number: usize) -> io::Result<File> {
        let _whole = uninterrupted();
        File::create(self.path(number))
    }
}

/// Removes the folders of processes that were killed.
pub(super) fn clear_abandoned(inside: &Path) {
    let is_abandoned = |folder: &Path| -> io::Result<bool> {
        let (owner, mut text) =
            (File::options().read(true).write(true).open(folder.join(OWNER))?, String::new());
        (&owner).take(100).read_to_string(&mut text)?;
        Ok(text == MARK && owner.try_lock().is_ok())
    };
    for entry in fs::read_dir(inside).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        if is_ours && is_abandoned(&entry.path()).unwrap_or(false) {
            drop(fs::remove_dir_all(entry.path()));
        }
    }
}
