//! Keeps a small file from expanding without limit, and a full memory from ending the process.
//!
//! Rust aborts when an ordinary allocation fails. So vectors that grow with the data are grown by
//! fallible calls, and there must always be room to spare for all the smaller ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result, invalid};

/// A file may expand to this many times its size,
const MOST_EXPANSION: usize = 1000;
/// or to this many bytes if that is more.
const LEAST_LIMIT: usize = 1_000_000_000;
/// The room to spare, which holds the blocks that are being parsed,
const SPARE: usize = 256 << 20;
/// is checked each time that this many more bytes are taken.
const CHECK_EVERY: usize = 16 << 20;
/// About what a measure and a column's name take, whatever the numbers in them.
pub const MEASURE_BYTES: usize = 1024;
pub const COLUMN_BYTES: usize = 256;

pub fn exhausted() -> Error {
    invalid("there is not enough memory to read it")
}

/// Refuses to go on unless `bytes` more could be allocated.
pub fn ensure_free(bytes: usize) -> Result<()> {
    static UNCHECKED: AtomicUsize = AtomicUsize::new(0);
    if UNCHECKED.fetch_add(bytes.min(CHECK_EVERY), Relaxed).saturating_add(bytes) < CHECK_EVERY {
        return Ok(());
    }
    UNCHECKED.store(0, Relaxed);
    let mut trial = Vec::<u8>::new();
    trial.try_reserve_exact(bytes.saturating_add(SPARE)).map_err(|_| exhausted())?;
    std::hint::black_box(trial);
    Ok(())
}

/// Makes room for `more` items.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let before = items.capacity();
    items.try_reserve(more).map_err(|_| exhausted())?;
    // The room is already taken, so only the spare room is in question.
    ensure_free(((items.capacity() - before) * size_of::<T>()).min(CHECK_EVERY))
}

/// Like `collect`.
pub fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    reserve(&mut all, items.len())?;
    all.extend(items);
    Ok(all)
}

/// The memory that one file has expanded to.
#[derive(Clone, Default)]
pub struct Budget(Arc<Account>);

#[derive(Default)]
struct Account {
    file_size: AtomicUsize,
    spent: AtomicUsize,
}

impl Budget {
    /// Learns that the file has at least this many bytes. A pipe's size shows only as it is read.
    pub fn note_size(&self, bytes: usize) {
        self.0.file_size.fetch_max(bytes, Relaxed);
    }

    fn count(&self, bytes: usize) -> Result<()> {
        let limit = self.0.file_size.load(Relaxed).saturating_mul(MOST_EXPANSION).max(LEAST_LIMIT);
        if bytes > limit || self.0.spent.fetch_add(bytes, Relaxed) > limit - bytes {
            refuse!(
                "it expands to over {:.0} GB in memory, the limit for a file of its size; \
                 save it as a plain .npy or .csv file",
                limit as f64 / 1e9
            );
        }
        Ok(())
    }

    /// Allows for `count` things of `size` bytes that are about to be allocated.
    pub fn spend(&self, count: usize, size: usize) -> Result<()> {
        self.count(count.saturating_mul(size))?;
        ensure_free(count * size)
    }

    /// Makes room for `more` items.
    pub fn reserve<T>(&self, items: &mut Vec<T>, more: usize) -> Result<()> {
        self.count(more.saturating_mul(size_of::<T>()))?;
        reserve(items, more)
    }
}
