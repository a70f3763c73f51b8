//! The crate's one error type. An interface words it by its variant, never by its text.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// Why a computation gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The points, masses or labels are unusable.
    #[error("{0}")]
    Data(String),
    /// An option has a value that cannot be used.
    #[error("{name} {problem}")]
    Option {
        /// The option's name in [`crate::Options`], which a command line spells its own way.
        name: Cow<'static, str>,
        /// The rest of the sentence that starts with that name.
        problem: String,
    },
    /// An array would take more memory than any one may.
    #[error("{what} needs {:.0} GB of memory, and the limit is {:.0} GB", bytes / 1e9, MAX_ARRAY_BYTES / 1e9)]
    TooLarge {
        /// The array and its shape.
        what: String,
        /// Its size.
        bytes: f64,
    },
    /// What was asked needs the clouds in this process.
    #[error("{0} is not supported for clouds on workers")]
    NeedsLocalClouds(Cow<'static, str>),
    /// The system refused to start threads.
    #[error("threads could not be started: {0}")]
    Threads(String),
    /// The observer asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// A remote worker failed.
    #[error("a worker failed: {0}")]
    Remote(String),
}

/// The result of anything that can fail in this crate.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Prefixes a refusal of the data with the place that it concerns.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Data(message) => Self::Data(format!("{place}: {message}")),
            other => other,
        }
    }
}

/// Returns [`Error::Data`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Data(format!($($message)+)));
        }
    };
}

/// Returns [`Error::Option`] for the named option unless the condition holds.
macro_rules! ensure_option {
    ($condition:expr, $name:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            let (name, problem) = ($name.into(), format!($($problem)+));
            return Err($crate::Error::Option { name, problem });
        }
    };
}
pub(crate) use {ensure, ensure_option};

/// The most bytes that one array may take. Larger requests are refused before allocating.
const MAX_ARRAY_BYTES: f64 = 8e9;

/// Refuses a `rows` × `cols` array of f64 that is too large to hold.
pub(crate) fn ensure_fits(what: &str, rows: usize, cols: usize) -> Result<()> {
    let bytes = 8.0 * rows as f64 * cols as f64;
    if bytes > MAX_ARRAY_BYTES {
        return Err(Error::TooLarge { what: format!("{what} of {rows} × {cols}"), bytes });
    }
    Ok(())
}
