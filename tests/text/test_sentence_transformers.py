"""Tests with a real model. They need the `text` extra, and download the model once."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcq._text.encoders import encode_texts, fit_encoder

sentence_transformers = pytest.importorskip("sentence_transformers")

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["my card was declined", "the payment failed", "it will rain tomorrow"]


@pytest.fixture(scope="module")
def model():
    return sentence_transformers.SentenceTransformer(NAME)


def test_name_object_and_directory_give_the_models_embeddings(model, tmp_path):
    expected = model.encode(TEXTS, normalize_embeddings=True)
    model.save(str(tmp_path))
    for encoder in (NAME, model, tmp_path):
        _, rows = fit_encoder(encoder, [*TEXTS, ""])
        assert_allclose(rows[:3], expected, atol=1e-5)
        assert np.isnan(rows[3]).all()


def test_name_is_stored_and_loaded_once(monkeypatch):
    fitted, rows = fit_encoder(NAME, TEXTS)
    stored = pickle.dumps(fitted)
    assert len(stored) < 100
    monkeypatch.delattr(sentence_transformers, "SentenceTransformer")
    assert_allclose(encode_texts(pickle.loads(stored), TEXTS), rows)


def test_unknown_model_names_the_fix(tmp_path):
    with pytest.raises(ValueError, match="directory of a saved model"):
        fit_encoder(tmp_path / "missing", TEXTS)
