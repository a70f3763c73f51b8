//! Why a file could not be read or written, and messages that mention options.

use std::fmt;

/// Why a file could not be read or written.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A computation refused its input, or was stopped.
    #[error(transparent)]
    Core(#[from] prwb::Error),
    /// A file or an option is unusable. The message names the cause and the place.
    #[error("{0}")]
    Invalid(Message),
    /// A table has no column of numbers, as a table of documents has none.
    #[error("{0}")]
    NoNumbers(Message),
}

/// The result of anything that can fail in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any cause, such as another library's error, as a refusal of the input.
pub fn invalid(cause: impl fmt::Display) -> Error {
    Error::Invalid(cause.to_string().into())
}

impl Error {
    pub(crate) fn no_numbers() -> Self {
        Self::NoNumbers("no column holds numbers".into())
    }

    /// Prefixes the error with the place that it concerns.
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        match &mut self {
            Self::Core(error) => *error = error.clone().at(place),
            Self::Invalid(message) | Self::NoNumbers(message) => {
                message.0.insert(0, Part::Text(format!("{place}: ")));
            }
        }
        self
    }

    /// The error as text, with options written by `spell`.
    pub fn worded(&self, spell: impl Fn(&str, &Setting) -> String) -> String {
        match self {
            Self::Core(prwb::Error::Option { name, problem }) => {
                format!("{} {problem}", spell(name, &Setting::Named))
            }
            Self::Core(error) => error.to_string(),
            Self::Invalid(message) | Self::NoNumbers(message) => message.worded(spell),
        }
    }
}

/// So that the code that fills a file can pass on an error of ours.
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// Text that may mention options, which each interface spells in its own way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    Text(String),
    Option(&'static str, Setting),
}

/// The value with which a message mentions an option.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    /// None in particular.
    Any,
    /// None: the option is the subject of a sentence.
    Named,
    /// A switch, turned on.
    On,
    YesNo(bool),
    Count(usize),
    Text(String),
}

/// A mention of an option, by the name of its field.
pub fn option(name: &'static str) -> Message {
    option_as(name, Setting::Any)
}

/// A mention of an option with a value.
pub fn option_as(name: &'static str, setting: Setting) -> Message {
    Message(vec![Part::Option(name, setting)])
}

impl Message {
    /// The text, with options written by `spell`.
    pub fn worded(&self, spell: impl Fn(&str, &Setting) -> String) -> String {
        let word = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Option(name, setting) => spell(name, setting),
        };
        self.0.iter().map(word).collect()
    }
}

/// Options are written as the fields that a Rust caller sets.
impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.worded(|name, setting| match setting {
            Setting::Any | Setting::Named | Setting::On => format!("`{name}`"),
            Setting::YesNo(value) => format!("`{name}: {value}`"),
            Setting::Count(value) => format!("`{name}: {value}`"),
            Setting::Text(value) => format!("`{name}: {value:?}`"),
        }))
    }
}

impl<T: Into<String>> From<T> for Message {
    fn from(text: T) -> Self {
        Self(vec![Part::Text(text.into())])
    }
}

impl FromIterator<Message> for Message {
    fn from_iter<I: IntoIterator<Item = Self>>(pieces: I) -> Self {
        Self(pieces.into_iter().flat_map(|piece| piece.0).collect())
    }
}

/// Joins pieces into a [`Message`]. A literal is a format string; anything else is text or a
/// message.
#[macro_export]
macro_rules! message {
    (@piece $text:literal) => { $crate::Message::from(format!($text)) };
    (@piece $other:expr) => { $crate::Message::from($other) };
    ($($piece:expr),+ $(,)?) => {
        $crate::Message::from_iter([$($crate::message!(@piece $piece)),+])
    };
}

/// Returns [`Error::Invalid`], from the arguments of `format!` or a list of those of [`message!`].
#[macro_export]
macro_rules! refuse {
    ([$($pieces:tt)+]) => { return Err($crate::Error::Invalid($crate::message![$($pieces)+])) };
    ($($format:tt)+) => { return Err($crate::invalid(format!($($format)+))) };
}
