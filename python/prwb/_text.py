"""Documents as measures."""

import os
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from prwb import _core
from prwb._clouds import Array, Measure, numbers
from prwb._options import given


class Documents(list[Measure | None]):
    """A measure for each text, or None where it has no known word.

    It remembers its vocabulary, so that a model fitted to it is saved with that, and its texts,
    for that model's report.
    """

    vocabulary: _core.Vocabulary | None = None
    texts: list[str] | None = None


class TextVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc,call-arg]
    """Turns texts into measures: tf-idf masses on word vectors, merged to a few atoms.

    An option left at None takes the default in brackets.

    Parameters
    ----------
    vectors : path, mapping from words to vectors, gensim KeyedVectors, or None
        Pretrained word vectors. A file is GloVe or fastText text or word2vec binary, gzipped or
        not. With None, vectors are learnt from the texts alone.
    embedding : {"blended", "whitened", "raw"}
        "blended" joins the given vectors with ones learnt from the texts. The others use only the
        given vectors: whitened over the texts' words, or as they are.
    stop_words : language code, list of words, or None
        The words to leave out. None keeps every word.
    atoms : int [16]
        The most atoms of a document.
    dimensions : int [32]
        The most coordinates of a blended vector.
    spread : float [from the documents' length, or 1 for raw vectors]
        The factor on each atom's offset from its document's mean.
    threads : int [all cores]

    Attributes
    ----------
    vocabulary_ : dict from each known word to its row in `vectors_` and `idf_`
    vectors_ : (words, dimensions) array
    idf_ : (words,) array
    """

    def __init__(
        self,
        vectors: Any = None,
        *,
        embedding: Literal["blended", "whitened", "raw"] = "blended",
        stop_words: str | Iterable[str] | None = "en",
        atoms: int | None = None,
        dimensions: int | None = None,
        spread: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.vectors = vectors
        self.embedding = embedding
        self.stop_words = stop_words
        self.atoms = atoms
        self.dimensions = dimensions
        self.spread = spread
        self.threads = threads

    def fit(self, X: Iterable[str], y: Any = None) -> "TextVectorizer":
        """Makes the vocabulary of the texts `X`. `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[str], y: Any = None) -> Documents:
        """Like `fit` and then `transform`, reading the texts once."""
        stop_words = [] if self.stop_words is None else self.stop_words
        options = given(
            embedding=self.embedding,
            stop_words=stop_words if isinstance(stop_words, str) else list(stop_words),
            atoms=self.atoms,
            dimensions=self.dimensions,
            spread=self.spread,
        )
        texts, self._options = as_texts(X), options
        corpus = _core.Corpus(texts, options, self.threads)
        self._vocabulary, merged = corpus.fit(None if self.vectors is None else self._given(corpus))
        self.vocabulary_ = {word: row for row, word in enumerate(self._vocabulary.words)}
        self.vectors_, self.idf_ = self._vocabulary.vectors, self._vocabulary.idf
        return documents(self._vocabulary, merged, texts)

    def transform(self, X: Iterable[str]) -> Documents:
        """A `Measure` for each text, or None for one with no known word.

        A word that the fitted texts lacked is looked up in `vectors`.
        """
        check_is_fitted(self)
        texts, vocabulary = as_texts(X), self._vocabulary
        if self.vectors is not None:
            corpus = _core.Corpus(texts, self._options, self.threads)
            if any(word not in self.vocabulary_ for word in corpus.words):
                vocabulary = corpus.extend(vocabulary, self._given(corpus))
        return documents(vocabulary, vocabulary.transform(texts, self.threads), texts)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names for the coordinates of a document's atoms."""
        check_is_fitted(self)
        return np.array([f"x{j + 1}" for j in range(self.vectors_.shape[1])], dtype=object)

    def set_output(self, *, transform: str | None = None) -> "TextVectorizer":
        """Changes nothing, since measures fit no frame. It lets a pipeline set its other steps."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _given(self, corpus: _core.Corpus) -> Any:
        """The path of the given vectors, or else their row for each word of `corpus`."""
        if isinstance(self.vectors, str | os.PathLike):
            return self.vectors
        return _looked_up(self.vectors, corpus.words)


def as_texts(texts: Iterable[Any]) -> list[str]:
    """A list of strings. A missing cell of a data frame is an empty text."""
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise ValueError("the texts must be a list or one column of strings")
    listed = list(texts)
    for row, text in enumerate(listed):
        if not isinstance(text, str):
            if text is not None and str(text) not in ("nan", "<NA>"):
                raise ValueError(f"text {row} is of type {type(text).__name__}, not a string")
            listed[row] = ""
    return listed


def documents(
    vocabulary: _core.Vocabulary,
    merged: tuple[NDArray[np.float32], Array, list[int]],
    texts: list[str] | None = None,
) -> Documents:
    points, mass, sizes = merged
    result, start = Documents(), 0
    for size in sizes:
        atoms = slice(start, start + size)
        result.append(Measure(points[atoms], mass[atoms]) if size else None)
        start += size
    result.vocabulary, result.texts = vocabulary, texts
    return result


def _looked_up(vectors: Any, words: list[str]) -> Array:
    """A row for each lower-case word, of zeros where `vectors` lacks it in every usual case."""
    if not hasattr(vectors, "key_to_index") and not hasattr(vectors, "keys"):
        raise ValueError("vectors must be a path, a mapping from words to vectors, or KeyedVectors")
    rows = np.zeros((len(words), 0))
    for row, word in enumerate(words):
        key = next((key for key in (word, word.title(), word.upper()) if key in vectors), None)
        if key is None:
            continue
        vector = numbers(vectors[key], f"the vector of {key!r}", 1)
        if not rows.size:
            rows = np.zeros((len(words), len(vector)))
        if len(vector) != rows.shape[1]:
            raise ValueError(f"the vector of {key!r} has length {len(vector)}, not {rows.shape[1]}")
        if not np.isfinite(vector).all():
            raise ValueError(f"the vector of {key!r} is not finite")
        rows[row] = vector
    return rows
