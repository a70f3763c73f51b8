import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_mutual_info_score as ami
from sklearn.pipeline import make_pipeline

import problems
from prwb import DistributionKMeans, TextVectorizer, pairwise_distances

TEXTS, TOPICS = problems.topics(120, 3)
WORDS = sorted({word for text in TEXTS for word in text.split()})
VECTORS = dict(zip(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 7)).astype("f4")))


def keyed_vectors():
    keyed = KeyedVectors(7)
    keyed.add_vectors(WORDS, list(VECTORS.values()))
    return keyed


def test_raw_masses_are_scikit_learns_tf_idf():
    ours = TextVectorizer(VECTORS, embedding="raw", atoms=1000, stop_words=None)
    theirs = TfidfVectorizer(sublinear_tf=True, norm="l1")
    for measure, row in zip(ours.fit_transform(TEXTS), theirs.fit_transform(TEXTS).toarray()):
        np.testing.assert_allclose(measure.mass, row[row > 0], rtol=1e-6)
        np.testing.assert_allclose(measure.points, ours.vectors_[row > 0], atol=1e-6)
    assert ours.vocabulary_ == theirs.vocabulary_


def test_merging_is_the_papers_greedy_rule():
    whole = TextVectorizer(VECTORS, embedding="raw", atoms=1000).fit_transform(TEXTS)
    merged = TextVectorizer(VECTORS, embedding="raw", atoms=4).fit_transform(TEXTS)
    for before, after in zip(whole[:20], merged):
        x, a = before.points.astype(float), before.mass.copy()
        while len(a) > 4:
            cost = np.outer(a, a) / np.add.outer(a, a) * ((x[:, None] - x) ** 2).sum(axis=2)
            i, j = np.unravel_index((cost + np.diag(np.full(len(a), np.inf))).argmin(), cost.shape)
            x[i], a[i] = (a[i] * x[i] + a[j] * x[j]) / (a[i] + a[j]), a[i] + a[j]
            x, a = np.delete(x, j, axis=0), np.delete(a, j)
        np.testing.assert_allclose(np.sort(after.points, axis=0), np.sort(x, axis=0), atol=1e-5)


def test_whitened_vectors_have_unit_covariance_over_the_corpus():
    ours = TextVectorizer(VECTORS, embedding="whitened", stop_words=None).fit(TEXTS)
    shares = TfidfVectorizer(sublinear_tf=True, norm="l1").fit_transform(TEXTS).toarray().mean(0)
    np.testing.assert_allclose((ours.vectors_.T * shares) @ ours.vectors_, np.eye(7), atol=1e-5)
    for measure in ours.transform(TEXTS[:5]):
        assert np.linalg.norm(measure.mass @ measure.points) == pytest.approx(1, abs=1e-5)


def test_words_are_unicode_folded_and_stop_words_left_out():
    texts = ["The CAFÉ's ﬁsh, 42 Кошки!", "the cafe\u0301 and fish; кошки 42"]
    assert list(TextVectorizer().fit(texts).vocabulary_) == ["café", "fish", "кошки"]
    assert "the" in TextVectorizer(stop_words="de").fit(texts).vocabulary_
    assert list(TextVectorizer(stop_words=["THE", "Café", "fish"]).fit(texts).vocabulary_) == [
        "кошки"
    ]


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("form", ["binary", "fasttext", "glove"])
def test_every_form_of_vectors_gives_one_result(tmp_path, form, zipped):
    path = tmp_path / "vectors"
    keyed_vectors().save_word2vec_format(
        path, binary=form == "binary", write_header=form != "glove"
    )
    if zipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    expected = TextVectorizer(VECTORS).fit(TEXTS).vectors_
    for vectors in (path, str(path), keyed_vectors()):
        np.testing.assert_array_equal(TextVectorizer(vectors).fit(TEXTS).vectors_, expected)


def test_a_lower_case_entry_wins_and_another_case_serves(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("Apple 1 1\napple 2 2\nParis 3 3\nparis at noon 9 9\nPARIS 4 4\n")
    found = TextVectorizer(path, embedding="raw").fit(["apple paris"]).vectors_
    assert found.tolist() == [[2, 2], [3, 3]]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "empty"),
        (b"just some words\n", "line 1: expected a word and its numbers"),
        (b"cat 1 2\ndog 1 x\n", 'line 2: "x" is not a finite number'),
        (b"cat 1 2\ndog nan 1\n", "line 2"),
        (b"cat 1 2\nbird 1", "line 2: .* 1 number"),
        (b"3 2\ncat 1 2\ndog 1 2\n", "promises 3 words, but the file holds 2"),
        (b"999999999999 2\ncat " + bytes(8) + b"dog \0\0", "the file holds 1"),
        (b"1 999999999\n", "limit"),
        (b"fish 1 2\n", "none of the texts' words"),
    ],
)
def test_broken_vectors_are_refused(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        TextVectorizer(tmp_path / "v").fit(["cat dog"])


@pytest.mark.parametrize(
    "texts, options, message",
    [
        ("one string", {}, "list"),
        (["cat", 3], {}, "text 1"),
        ([], {}, "no words"),
        (["cat", "dog"], {}, "no word is in two texts"),
        (["cat", "cat"], dict(embedding="raw"), "needs word vectors"),
        (["cat", "cat"], dict(stop_words="xx"), "stop words"),
        (["cat dog"], dict(vectors={"cat": [1, 2], "dog": [1]}), "'dog' has length 1"),
    ],
)
def test_unusable_texts_and_options_are_refused(texts, options, message):
    with pytest.raises(ValueError, match=message):
        TextVectorizer(**options).fit(texts)


@pytest.mark.parametrize("vectors", [None, VECTORS])
def test_a_pipeline_finds_topics_and_places_new_texts(vectors):
    pipeline = clone(make_pipeline(TextVectorizer(vectors), DistributionKMeans(3)))
    labels = pipeline.fit_predict(TEXTS[:90])
    pipeline = pickle.loads(pickle.dumps(pipeline))
    np.testing.assert_array_equal(pipeline.predict(TEXTS[:90]), labels)
    assert ami(TOPICS, np.r_[labels, pipeline.predict(TEXTS[90:])]) > 0.9
    for c, words in enumerate(pipeline[-1].top_words(TEXTS)):
        holders = [topic for text, topic in zip(TEXTS, TOPICS) if words[0] in text.split()]
        assert np.bincount(holders).argmax() == np.bincount(TOPICS[:90][labels == c]).argmax()


def test_texts_with_one_or_no_known_word_keep_their_rows():
    texts = pd.Series(["", *TEXTS[:60], "the 42 unheardof", None, WORDS[0], *TEXTS[60:]])
    model = DistributionKMeans(3).fit(TextVectorizer().fit_transform(texts))
    assert np.flatnonzero(model.labels_ < 0).tolist() == [0, 61, 62]
    assert ami(TOPICS, np.delete(model.labels_, [0, 61, 62, 63])) > 0.9
    assert model.predict(["unheardof"]).tolist() == [-1]
    assert np.isnan(model.transform(["", TEXTS[0]])).all(axis=1).tolist() == [True, False]


def test_tiny_repetitive_and_very_long_corpora():
    def labels(texts, count):
        return DistributionKMeans(count).fit_predict(TextVectorizer().fit_transform(texts)).tolist()

    assert labels(["cat dog", "dog cat pet", "tax bank", "bank tax loan"], 2) == [0, 0, 1, 1]
    assert labels(["same words"] * 3, 1) == [0, 0, 0]
    long = [" ".join(f"{side}{i}" for i in range(1500 + k)) for k in (0, 1) for side in "ab"]
    assert labels(long, 2) == [0, 1, 0, 1]


@pytest.mark.parametrize("embedding", ["raw", "whitened", "blended"])
def test_a_word_that_has_a_vector_counts_though_the_corpus_lacked_it(embedding):
    # Each topic's words lie together, and each has a twin that is in no text.
    homes = {word: topic for text, topic in zip(TEXTS, TOPICS) for word in text.split()}
    vectors = {word: vector + 9 * np.eye(7)[homes[word]] for word, vector in VECTORS.items()}
    vectors |= {f"new{word}": vector for word, vector in vectors.items()}
    pipeline = make_pipeline(TextVectorizer(vectors, embedding=embedding), DistributionKMeans(3))
    twins = [" ".join(f"new{word}" for word in text.split()) for text in TEXTS]
    assert ami(pipeline.fit_predict(TEXTS), pipeline.predict(twins)) > 0.8
    alone, beside = (
        pipeline[0].transform(twins[:1])[0],
        pipeline[0].transform([*twins, "unheardof"]),
    )
    assert np.array_equal(alone.points, beside[0].points) and beside[-1] is None


def test_texts_with_no_measure_have_no_distances():
    documents = TextVectorizer().fit(TEXTS).transform([TEXTS[0], "", TEXTS[1]])
    found, between = pairwise_distances(documents), pairwise_distances(documents[::2])[0, 1]
    np.testing.assert_array_equal(found, [[0, np.nan, between], [np.nan] * 3, [between, np.nan, 0]])
    assert np.isnan(pairwise_distances(documents[:1], others=documents)).tolist() == [
        [False, True, False]
    ]


def test_threads_do_not_change_the_vectors():
    one, three = (TextVectorizer(VECTORS, threads=t).fit(TEXTS) for t in (1, 3))
    np.testing.assert_array_equal(one.vectors_, three.vectors_)


def test_real_corpora(data):
    least = {"bbcsport": 0.73, "bbcnews": 0.77, "bbcsport-full": 0.78, "reuters": 0.5}
    gains, unaided = [], []
    for name, floor in least.items():
        table = pd.read_csv(data / "text" / f"{name}.csv")
        documents = TextVectorizer(data / "text" / "vectors.bin").fit_transform(table.text)
        model = DistributionKMeans(5).fit(documents)
        assert ami(table.label, model.labels_) >= floor
        gains.append(ami(table.label, model.labels_) - ami(table.label, model.start_labels_))
        documents = TextVectorizer().fit_transform(table.text)
        unaided.append(ami(table.label, DistributionKMeans(5).fit_predict(documents)))
    assert np.mean(gains) > 0 and np.mean(unaided) >= 0.55
