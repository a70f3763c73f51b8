//! Turns documents into measures: tf-idf masses on word vectors.
//!
//! [`TextOptions::count`] finds a corpus's words, so that only their vectors need be read.
//! [`Vectorizer::fit`] then makes the vocabulary, which turns any texts into [`Documents`].

mod embed;
mod files;
mod sparse;
mod vectorizer;
mod vectors;
mod words;

use std::collections::HashSet;

use prwb::Observer;
use serde::{Deserialize, Serialize};

use crate::Result;

pub use files::{Texts, holds_prose, is_text_file, read_texts};
pub use vectorizer::{Documents, Vectorizer};
pub use vectors::read_vectors;
pub use words::{Corpus, folded};

/// What becomes of the word vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Embedding {
    /// Learnt from the corpus, and joined with the given vectors if there are any.
    #[default]
    Blended,
    /// The given vectors, centred and whitened over the corpus's words.
    Whitened,
    /// The given vectors as they are, as in the paper.
    Raw,
}

/// The words to leave out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a language code or a list of words")]
pub enum StopWords {
    /// NLTK's list for an ISO 639-1 code, or "none".
    Language(String),
    List(Vec<String>),
}

/// How texts become measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TextOptions {
    pub embedding: Embedding,
    pub stop_words: StopWords,
    /// A document's words are merged into at most this many atoms.
    pub atoms: usize,
    /// The most coordinates of a blended vector.
    pub dimensions: usize,
    /// The factor on each atom's offset from its document's mean. By default it is 1 for raw
    /// vectors, and otherwise n/(n + 12) for documents of n distinct words on average.
    pub spread: Option<f64>,
}

impl Default for TextOptions {
    fn default() -> Self {
        Self {
            embedding: Embedding::Blended,
            stop_words: StopWords::Language("en".into()),
            atoms: 16,
            dimensions: 32,
            spread: None,
        }
    }
}

impl TextOptions {
    /// Checks the options, and counts the words of `texts`.
    pub fn count(
        &self,
        texts: &[impl AsRef<str> + Sync],
        observer: &dyn Observer,
    ) -> Result<Corpus> {
        if !(1..=vectorizer::MAX_MERGED).contains(&self.atoms) {
            let (most, atoms) = (vectorizer::MAX_MERGED, self.atoms);
            refuse!("a document's atoms must be from 1 to {most}, but are {atoms}");
        }
        if !(1..=1024).contains(&self.dimensions) {
            refuse!("dimensions must be from 1 to 1024, but is {}", self.dimensions);
        }
        if let Some(spread) = self.spread.filter(|spread| !(0.0..=1.0).contains(spread)) {
            refuse!("spread must be from 0 to 1, but is {spread}");
        }
        Ok(Corpus::count(texts, &self.stop_words()?, observer)?)
    }

    fn stop_words(&self) -> Result<HashSet<String>> {
        let listed: Vec<&str> = match &self.stop_words {
            StopWords::List(list) => list.iter().map(String::as_str).collect(),
            StopWords::Language(code) if code == "none" => Vec::new(),
            // scikit-learn's users know the English list by this name.
            StopWords::Language(code) => match stop_words::lookup(code.replace("english", "en")) {
                Some(list) => list.to_vec(),
                None => {
                    refuse!(
                        "there are no stop words for {code:?}; give a two-letter language code \
                         such as \"en\" or \"de\", or \"none\""
                    );
                }
            },
        };
        let folded: Vec<_> = listed.into_iter().map(folded).collect();
        Ok(folded.iter().flat_map(|entry| words::words(entry)).map(str::to_owned).collect())
    }
}
