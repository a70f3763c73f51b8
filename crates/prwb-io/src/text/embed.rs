//! The word vectors that documents are made of: whitened, learnt, or a blend of both.

use prwb::numeric::random::rng;
use prwb::numeric::svd::{leading_span, principal};
use prwb::numeric::vector::dot;
use prwb::{Matrix, Observer, Result};
use serde::{Deserialize, Serialize};

use super::sparse::Sparse;

/// The principal directions kept of the pretrained vectors, and of the tf-idf table.
const PRETRAINED_DIM: usize = 48;
const LEARNT_DIM: usize = 64;
const LEARNING_ROUNDS: usize = 4;
/// In documents of this many distinct words, learnt vectors have the weight of pretrained ones, and
/// a word's context has its full weight. Shorter documents share too few words to learn much from,
/// and longer ones hold their own context.
const EVEN_LENGTH: f64 = 20.0;
/// A word's context is divided by its frequency to this power: 1 would give a plain mean.
const CONTEXT_DAMPING: f64 = 0.7;
/// The weight of a word's own vector beside its context.
const OWN_WEIGHT: f64 = 0.5;

/// Principal axes are taken from at most this many documents.
const AXES_SAMPLE: usize = 5000;
/// Variances below this share of the largest are rounding.
const NEGLIGIBLE: f64 = 1e-9;

/// The tf-idf table of the documents that have words, in the forms that embedding needs.
pub(super) struct Tables {
    /// Rows that sum to one.
    masses: Sparse,
    /// Rows of length one.
    unit: Sparse,
    /// The transpose of `unit`.
    by_word: Sparse,
    /// Each word's share of the corpus.
    shares: Vec<f64>,
}

/// Places words that the corpus lacked: their pretrained vectors times `map`, plus `offset`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extension {
    pub(super) map: Matrix,
    pub(super) offset: Vec<f64>,
}

/// Vectors for the words, and the direction of each document's mean under them.
struct Space {
    words: Matrix,
    documents: Matrix,
}

impl Tables {
    pub fn new(tf_idf: &Sparse, words: usize) -> Self {
        let (masses, unit) = (tf_idf.unit_rows(1), tf_idf.unit_rows(2));
        let shares = masses.column_sums(words, |mass| mass / masses.rows() as f64);
        Self { by_word: unit.transpose(words), masses, unit, shares }
    }

    /// Centres and whitens pretrained vectors over the corpus's words.
    pub fn whitened(&self, mut vectors: Matrix) -> Matrix {
        let shares = self.center(&mut vectors).1;
        let whitening = whitening(&vectors, &shares);
        vectors.times(&whitening)
    }

    /// Vectors of at most `dim` coordinates that tell this corpus's documents apart. A row of
    /// zeros in `pretrained` is a word that it lacks.
    pub fn blended(
        &self,
        pretrained: Option<Matrix>,
        dim: usize,
        observer: &dyn Observer,
    ) -> Result<Matrix> {
        let (given, learnt) = rayon::join(
            || pretrained.map(|vectors| self.space(self.topical(vectors, PRETRAINED_DIM.max(dim)))),
            || {
                self.learnt(LEARNT_DIM.max(dim), observer)
                    .map(|vectors| self.space(self.without_common(vectors)))
            },
        );
        let Space { mut words, mut documents } = learnt?;
        let weight = self.unit.filled() as f64 / self.unit.rows() as f64 / EVEN_LENGTH;
        if let Some(given) = given {
            words.scale(weight);
            documents.scale(weight);
            words = self.space(given.words.beside(&words)).words;
            documents = directions(given.documents.beside(&documents));
        }
        observer.check()?;
        // A word's context is the documents that hold it. Through it, a short document borrows
        // from all those that share a word with it.
        let mut context = self.by_word.times(&documents);
        context
            .scale_rows(|j| self.by_word.row(j).map(|e| e.1).sum::<f64>().powf(-CONTEXT_DAMPING));
        let mut blend = self.space(context).words;
        blend.scale(weight.max(1.0).powi(-2));
        blend.add_scaled(OWN_WEIGHT, &words);
        let blend = self.space(blend);
        Ok(blend.words.times(&document_axes(&blend.documents, dim)))
    }

    /// Takes out the direction of the mean word. A long document lies nearer that word than a short one
    /// does, so merely centring would sort the documents by length.
    fn without_common(&self, mut vectors: Matrix) -> Matrix {
        if vectors.cols() > 1 {
            let mean = vectors.weighted_sum(&self.shares);
            let direction = Matrix::from_fn(mean.len(), 1, |i, _| mean[i]).orthonormalized();
            vectors.replace_inside(&direction, &Matrix::zeros(vectors.rows(), 1));
        }
        vectors
    }

    /// The linear map that best gives a word's `embedded` vector from its `pretrained` one.
    pub fn extension(&self, mut pretrained: Matrix, embedded: &Matrix) -> Extension {
        let (mean, shares) = self.center(&mut pretrained);
        let whitening = whitening(&pretrained, &shares);
        pretrained.scale_rows(|j| shares[j]);
        let map = whitening.times(&whitening).times(&pretrained.t_times(embedded));
        let mut offset = embedded.weighted_sum(&shares);
        prwb::numeric::vector::axpy(&mut offset, -1.0, &map.weighted_sum(&mean));
        Extension { map, offset }
    }

    /// Centres the rows of `vectors` that are not zero, and returns their mean and their shares.
    fn center(&self, vectors: &mut Matrix) -> (Vec<f64>, Vec<f64>) {
        let present = |(row, &share): (&[f64], &f64)| if dot(row, row) > 0.0 { share } else { 0.0 };
        let mut shares: Vec<f64> = vectors.iter_rows().zip(&self.shares).map(present).collect();
        let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        shares.iter_mut().for_each(|share| *share /= total);
        let mean = vectors.weighted_sum(&shares);
        for (row, _) in vectors.iter_rows_mut().zip(&shares).filter(|(_, share)| **share > 0.0) {
            prwb::numeric::vector::axpy(row, -1.0, &mean);
        }
        (mean, shares)
    }

    /// Whitened vectors, on the axes along which documents differ most.
    fn topical(&self, mut vectors: Matrix, dim: usize) -> Matrix {
        let shares = self.center(&mut vectors).1;
        let whitening = whitening(&vectors, &shares);
        let mut some = Sparse::default();
        for i in sample(self.masses.rows()) {
            some.push(self.masses.row(i).map(|(j, mass)| (j as u32, mass)));
        }
        let documents = directions(some.times(&vectors).times(&whitening));
        vectors.times(&whitening.times(&document_axes(&documents, dim)))
    }

    /// Latent semantic analysis: the leading right singular vectors of the tf-idf table, by
    /// subspace iteration. Words of one document link nothing, and are left out.
    fn learnt(&self, dim: usize, observer: &dyn Observer) -> Result<Matrix> {
        let shared: Vec<usize> =
            (0..self.by_word.rows()).filter(|&j| self.by_word.row(j).len() > 1).collect();
        let mut place = vec![None; self.by_word.rows()];
        shared.iter().zip(0..).for_each(|(&j, at)| place[j] = Some(at));
        let table = self.unit.changed(|j, value| Some((place[j]?, value)));
        let flipped = table.transpose(shared.len());
        let width = dim.min(table.rows()).min(shared.len());
        let rounds = if width > 0 { LEARNING_ROUNDS } else { 0 };
        let span = leading_span((shared.len(), width), rounds, &mut rng(0, 0), |span| {
            observer.check()?;
            let span = flipped.times(&table.times(span));
            let overlaps = gram(&span, |_| 1.0);
            let least = 1e-13 * overlaps.trace();
            Ok(span.times(
                &overlaps.map_eigenvalues(|x| if x > least { x.sqrt().recip() } else { 0.0 }),
            ))
        })?;
        let entry = |j: usize, axis| place[j].map_or(0.0, |at| span[(at as usize, axis)]);
        Ok(Matrix::from_fn(place.len(), width, entry))
    }

    /// Centres `words`, and scales them so that a document's mean has length one on average.
    fn space(&self, mut words: Matrix) -> Space {
        words.shift_rows(-1.0, &words.weighted_sum(&self.shares));
        let documents = self.masses.times(&words);
        let lengths: f64 = documents.iter_rows().map(|row| dot(row, row).sqrt()).sum();
        if lengths > 0.0 {
            words.scale(documents.rows() as f64 / lengths);
        }
        Space { words, documents: directions(documents) }
    }
}

/// Σ weight(i)² · row_i row_iᵀ, in blocks that threads share.
fn gram(rows: &Matrix, weight: impl Fn(usize) -> f64 + Sync) -> Matrix {
    const BLOCK: usize = 1024;
    let term = |block: usize| {
        let chosen: Vec<usize> = (block * BLOCK..rows.rows().min((block + 1) * BLOCK)).collect();
        let mut part = rows.select_rows(&chosen);
        part.scale_rows(|i| weight(chosen[i]));
        Ok(part.t_times(&part))
    };
    let blocks = 0..rows.rows().div_ceil(BLOCK);
    let sum =
        prwb::exec::threads::ordered_sum(blocks, &term, &|a: &mut Matrix, b| a.add_scaled(1.0, &b));
    sum.ok().flatten().unwrap_or_else(|| Matrix::zeros(rows.cols(), rows.cols()))
}

/// The rows scaled to length one. A row of zeros stays.
fn directions(mut rows: Matrix) -> Matrix {
    let lengths: Vec<f64> = rows.iter_rows().map(|row| dot(row, row).sqrt()).collect();
    rows.scale_rows(|i| if lengths[i] > 0.0 { lengths[i].recip() } else { 0.0 });
    rows
}

/// At most [`AXES_SAMPLE`] of `count` rows. Steps of the golden ratio follow no period in them.
fn sample(count: usize) -> Vec<usize> {
    let scattered =
        |step: usize| ((step as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize;
    if count <= AXES_SAMPLE {
        (0..count).collect()
    } else {
        (0..AXES_SAMPLE).map(scattered).collect()
    }
}

fn document_axes(documents: &Matrix, dim: usize) -> Matrix {
    principal(&documents.select_rows(&sample(documents.rows())), dim.min(documents.cols())).1
}

/// The map that whitens centred `vectors` with these `shares`.
fn whitening(vectors: &Matrix, shares: &[f64]) -> Matrix {
    let covariance = gram(vectors, |j| shares[j].sqrt());
    let least = NEGLIGIBLE * covariance.trace();
    covariance.map_eigenvalues(|x| if x > least { x.sqrt().recip() } else { 0.0 })
}
