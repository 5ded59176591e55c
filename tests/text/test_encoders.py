import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from skcq._runtime.tasks import FitTask
from skcq._text.encoders import check_encoder, encode_texts, fit_encoder
from tests.text.samples import draw_texts


def encode_length(texts):
    return [[len(text), 4] for text in texts]


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: SimpleNamespace(encode=f)])
def test_each_distinct_text_is_encoded_once_in_batches(wrap):
    batches = []
    encoder = wrap(lambda texts: batches.append(texts) or encode_length(texts))
    distinct = [f"text {i}" for i in range(700)]
    _, rows = fit_encoder(encoder, ["abc", "", " ", "<b>abc</b>", *distinct * 2])
    assert len(batches) == 2
    assert sorted(batches[0] + batches[1]) == sorted(["abc", *distinct])
    assert rows.dtype == np.float32
    assert_allclose(rows[:4], [[0.6, 0.8], [np.nan] * 2, [np.nan] * 2, [0.6, 0.8]])


def test_blank_texts_do_not_call_the_encoder():
    rows = encode_texts("no model is loaded", ["", " "], n_features=3)
    assert_allclose(rows, np.full((2, 3), np.nan))


def test_progress_is_shown(capsys):
    fit_encoder(encode_length, ["a", "b"], FitTask(verbose=1))
    assert "encoding" in "".join(capsys.readouterr())


def test_transformer_is_cloned_and_fitted():
    texts = draw_texts()
    pipeline = make_pipeline(TfidfVectorizer(), TruncatedSVD(3, random_state=0))
    fitted, rows = fit_encoder(pipeline, texts)
    assert not hasattr(pipeline[0], "vocabulary_")
    assert_allclose(encode_texts(fitted, texts[:5]), rows[:5], atol=1e-5)


def test_sparse_output_stays_sparse():
    _, rows = fit_encoder(TfidfVectorizer(), ["cat", "", "dog"])
    assert rows.toarray().tolist() == [[1, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ([1, 2], r"got the shape \(2,\)"),
        ([[1, 2]], r"got the shape \(1, 2\)"),
        ([["a"], ["b"]], "got list"),
        ([[1], [np.nan]], "NaN or infinity for the text 'b'"),
    ],
)
def test_invalid_output_raises(output, message):
    with pytest.raises(ValueError, match=message):
        fit_encoder(lambda texts: output, ["a", "b"])


def test_changed_width_raises():
    with pytest.raises(ValueError, match="same number of features"):
        encode_texts(encode_length, ["a"], n_features=3)


@pytest.mark.parametrize("encoder", [3, ["name"], TfidfVectorizer, ""])
def test_invalid_encoder_raises(encoder):
    with pytest.raises((TypeError, ValueError), match="encoder must"):
        check_encoder(encoder)


def test_missing_extra_names_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"pip install \".\[text\]\""):
        fit_encoder("model", ["a"])
