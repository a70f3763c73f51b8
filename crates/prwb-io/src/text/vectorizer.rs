//! A fitted vocabulary, and the measures that it makes of texts.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use prwb::data::reduce::kmeans::kmeans;
use prwb::data::reduce::ward::merge;
use prwb::numeric::random::rng;
use prwb::numeric::vector::dot;
use prwb::{Cloud, Layout, Matrix, Measure, Observer, Progress, Values};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::embed::{Extension, Tables};
use super::sparse::Sparse;
use super::words::{Corpus, folded, frequencies, words};
use super::{Embedding, TextOptions};
use crate::Result;

/// Merging is quadratic, so a document with more words than this is first reduced by k-means.
pub(super) const MAX_MERGED: usize = 1024;
/// The shape of a few words is mostly chance, so documents are shrunk toward their means: by half
/// in a corpus whose documents have this many distinct words.
const HALF_SPREAD_LENGTH: f64 = 12.0;

/// Everything needed to turn a text into a measure. Saved files hold these fields by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vectorizer {
    /// Folded: the corpus's in sorted order, and then any that were added.
    pub words: Vec<String>,
    pub idf: Vec<f32>,
    /// `dim` numbers for each word.
    pub vectors: Vec<f32>,
    pub dim: usize,
    pub atoms: usize,
    /// Whether each document is scaled so that its mean has length one.
    pub unit_mean: bool,
    pub spread: f64,
    /// For other words that have a pretrained vector. Raw vectors need none.
    #[serde(default)]
    extension: Option<Extension>,
    /// The idf of a word that is in no document.
    #[serde(default)]
    unseen_idf: f32,
}

/// Texts as measures.
pub struct Documents {
    /// One for each text that has a known word.
    pub measures: Vec<Measure<'static>>,
    /// The position of each measure's text.
    pub kept: Vec<usize>,
    /// The tf-idf of every text.
    tf_idf: Sparse,
}

impl Vectorizer {
    /// Makes the vocabulary of `corpus`, and the measures of its texts.
    ///
    /// `pretrained` has a row for each of [`Corpus::words`], of zeros where it lacks the word.
    pub fn fit(
        corpus: &Corpus,
        pretrained: Option<Matrix>,
        options: &TextOptions,
        observer: &dyn Observer,
    ) -> Result<(Self, Documents)> {
        observer.report(Progress::counting("word vectors", 0, None));
        let holders = corpus.table.column_sums(corpus.words.len(), |_| 1.0);
        let known = known_words(&holders, pretrained.as_ref(), options.embedding)?;
        let texts = corpus.table.rows() as f64;
        let rarity = |&j: &usize| (((1.0 + texts) / (1.0 + holders[j])).ln() + 1.0) as f32;
        let idf: Vec<f32> = known.iter().map(rarity).collect();
        let mut place = vec![None; holders.len()];
        known.iter().zip(0..).for_each(|(&j, at)| place[j] = Some(at));
        let tf_idf =
            corpus.table.changed(|j, tf| place[j].map(|at| (at, tf * f64::from(idf[at as usize]))));

        let pretrained = pretrained
            .map(|all| if known.len() == all.rows() { all } else { all.select_rows(&known) });
        let (vectors, extension) = match (options.embedding, pretrained) {
            (Embedding::Raw, Some(vectors)) => (vectors, None),
            (embedding, pretrained) => {
                let tables = Tables::new(&tf_idf, known.len());
                let vectors = match (embedding, pretrained.clone()) {
                    (Embedding::Whitened, Some(vectors)) => tables.whitened(vectors),
                    (_, pretrained) => tables.blended(pretrained, options.dimensions, observer)?,
                };
                let extension = pretrained.map(|pretrained| tables.extension(pretrained, &vectors));
                (vectors, extension)
            }
        };
        let length = tf_idf.filled() as f64 / texts;
        let raw = options.embedding == Embedding::Raw;
        let vectorizer = Self {
            words: known.iter().map(|&j| corpus.words[j].clone()).collect(),
            idf,
            vectors: vectors.data().iter().map(|&x| x as f32).collect(),
            dim: vectors.cols(),
            atoms: options.atoms,
            unit_mean: !raw,
            extension,
            unseen_idf: ((1.0 + texts).ln() + 1.0) as f32,
            spread: options.spread.unwrap_or(if raw {
                1.0
            } else {
                length / (length + HALF_SPREAD_LENGTH)
            }),
        };
        let documents = vectorizer.documents(tf_idf, observer)?;
        Ok((vectorizer, documents))
    }

    /// The vocabulary with those of `words` added that it lacks and that have a row in `pretrained`.
    /// Its own words keep their vectors, so a text's measure depends on no other text.
    pub fn extended(&self, words: &[String], pretrained: &Matrix) -> Result<Self> {
        let known: HashSet<&String> = self.words.iter().collect();
        let is_new =
            |&j: &usize| !known.contains(&words[j]) && pretrained.row(j).iter().any(|&x| x != 0.0);
        let (new, mut extended) =
            (Vec::from_iter((0..pretrained.rows().min(words.len())).filter(is_new)), self.clone());
        if new.is_empty() {
            return Ok(extended);
        }
        let width = self.extension.as_ref().map_or(self.dim, |extension| extension.map.rows());
        if pretrained.cols() != width || (self.unit_mean && self.extension.is_none()) {
            refuse!("these word vectors are not those that the vocabulary was fitted with");
        }
        let mut vectors = pretrained.select_rows(&new);
        if let Some(Extension { map, offset }) = &self.extension {
            vectors = vectors.times(map);
            vectors.shift_rows(1.0, offset);
        }
        extended.words.extend(new.iter().map(|&j| words[j].clone()));
        extended.idf.resize(extended.words.len(), self.unseen_idf);
        extended.vectors.extend(vectors.data().iter().map(|&x| x as f32));
        extended.check().map(|()| extended)
    }

    /// Refuses a vocabulary whose parts do not fit together, as one from a damaged file may not.
    pub fn check(&self) -> Result<()> {
        let fits = self.dim > 0
            && self.idf.len() == self.words.len()
            && self.words.len().checked_mul(self.dim) == Some(self.vectors.len())
            && self.idf.iter().all(|idf| (1.0..100.0).contains(idf))
            && self.vectors.iter().all(|x| x.is_finite())
            && self.extension.iter().all(|by| [by.map.cols(), by.offset.len()] == [self.dim; 2])
            && (1..=MAX_MERGED).contains(&self.atoms);
        if !fits {
            refuse!("the parts of the vocabulary do not fit together");
        }
        Ok(())
    }

    /// The measures of any texts. Words outside the vocabulary are left out.
    pub fn transform(
        &self,
        texts: &[impl AsRef<str> + Sync],
        observer: &dyn Observer,
    ) -> Result<Documents> {
        let numbers: HashMap<&str, u32, foldhash::fast::RandomState> =
            self.words.iter().map(String::as_str).zip(0..).collect();
        let count = |text: &str| {
            observer.check()?;
            Ok(frequencies(words(&folded(text)).filter_map(|w| numbers.get(w).copied()).collect()))
        };
        let rows: Vec<_> = texts.par_iter().map(|t| count(t.as_ref())).collect::<Result<_>>()?;
        let mut table = Sparse::default();
        rows.into_iter().for_each(|row| table.push(row));
        let tf_idf = table.changed(|j, tf| Some((j as u32, tf * f64::from(self.idf[j]))));
        self.documents(tf_idf, observer)
    }

    fn documents(&self, tf_idf: Sparse, observer: &dyn Observer) -> Result<Documents> {
        let kept: Vec<usize> = (0..tf_idf.rows()).filter(|&i| tf_idf.row(i).len() > 0).collect();
        let measures = kept.par_iter().map(|&i| self.measure(tf_idf.row(i), observer));
        Ok(Documents { measures: measures.collect::<Result<_>>()?, kept, tf_idf })
    }

    fn measure(
        &self,
        row: impl Iterator<Item = (usize, f64)>,
        observer: &dyn Observer,
    ) -> Result<Measure<'static>> {
        observer.check()?;
        let (words, mut mass): (Vec<usize>, Vec<f64>) = row.unzip();
        let total: f64 = mass.iter().sum();
        mass.iter_mut().for_each(|mass| *mass /= total);
        let vectors = words.iter().flat_map(|j| &self.vectors[j * self.dim..][..self.dim]);
        let points = Matrix::new(words.len(), self.dim, vectors.map(|&x| x.into()).collect())?;
        let mut cloud = Cloud { points, mass };
        if words.len() > MAX_MERGED {
            let count = self.atoms.max(MAX_MERGED / 4);
            cloud = kmeans(&cloud.points, &cloud.mass, count, 1, &mut rng(0, 0), observer)?.atoms;
        }
        let Cloud { mut points, mass } = merge(cloud, self.atoms);
        let mean = points.weighted_sum(&mass);
        // A mean that is only rounding has no direction to keep.
        let length = Some(dot(&mean, &mean).sqrt()).filter(|&l| l > 1e-6 * points.norm());
        let scale = length.filter(|_| self.unit_mean).map_or(1.0, f64::recip);
        points.shift_rows(-1.0, &mean);
        points.scale(scale * self.spread);
        points.shift_rows(scale, &mean);
        let values = Values::F32(Cow::Owned(points.data().iter().map(|&x| x as f32).collect()));
        Ok(Measure::new(values, mass.len(), self.dim, Layout::RowMajor)?.with_mass(&mass)?)
    }
}

/// The words that can have a vector, given the number of documents that hold each.
fn known_words(
    holders: &[f64],
    pretrained: Option<&Matrix>,
    embedding: Embedding,
) -> Result<Vec<usize>> {
    let learns = embedding == Embedding::Blended;
    let given = |j: usize| pretrained.is_some_and(|all| all.row(j).iter().any(|&x| x != 0.0));
    if holders.is_empty() {
        refuse!("the texts have no words, apart from stop words and numbers");
    }
    if let Some(all) = pretrained {
        if all.rows() != holders.len() || !(0..holders.len()).any(given) {
            refuse!("the word vectors have none of the texts' words");
        }
        if all.data().iter().any(|&x| !(x as f32).is_finite()) {
            refuse!("the word vectors must be finite");
        }
    } else if !learns {
        refuse!("a raw or whitened embedding needs word vectors");
    }
    let usable = |&j: &usize| given(j) || (learns && holders[j] > 1.0);
    let known: Vec<usize> = (0..holders.len()).filter(usable).collect();
    if known.is_empty() {
        refuse!("no word is in two texts, so nothing can be learnt; give word vectors");
    }
    Ok(known)
}

impl Documents {
    /// The number of texts, with or without known words.
    pub fn texts(&self) -> usize {
        self.tf_idf.rows()
    }

    /// The tf-idf masses of the words of measure `at`, before merging.
    pub fn word_masses(&self, at: usize) -> impl Iterator<Item = (usize, f64)> {
        let row = self.tf_idf.row(self.kept[at]);
        let total: f64 = row.clone().map(|(_, value)| value).sum();
        row.map(move |(word, value)| (word, value / total))
    }
}
