"""Embed texts with the model that the `encoder` parameter specifies."""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import normalize

from skcq._runtime.tasks import FitTask
from skcq._runtime.threads import split_range
from skcq._text.cache import TEXT_CACHE
from skcq._text.markup import strip_markup
from skcq._text.tokens import Texts
from skcq._typing import IntArray, MatrixLike

_BATCH_SIZE = 512


@runtime_checkable
class SupportsEncode(Protocol):
    def encode(self, texts: list[str], /) -> ArrayLike: ...


@runtime_checkable
class Transformer(Protocol):
    def fit(self, texts: list[str], /) -> Self: ...
    def transform(self, texts: list[str], /) -> MatrixLike: ...


type EncodeFunction = Callable[[list[str]], MatrixLike]
type Encoder = str | os.PathLike[str] | SupportsEncode | Transformer | EncodeFunction
type Embeddings = NDArray[np.float32] | sparse.csr_matrix


def check_encoder(encoder: object) -> None:
    """Raise if `encoder` is neither None nor one of the supported kinds."""
    if isinstance(encoder, str) and not encoder.strip():
        raise ValueError(f"encoder must not be an empty string; got {encoder!r}.")
    is_supported = callable(encoder) or isinstance(
        encoder, None | str | os.PathLike | SupportsEncode | Transformer
    )
    if not is_supported or isinstance(encoder, type):
        raise TypeError(
            "encoder must be None, the name or directory of a sentence-transformers "
            "model, an object with an encode method, a scikit-learn transformer, or a "
            f"function from a list of strings to an array; got {encoder!r}."
        )


def fit_encoder(
    encoder: Encoder, texts: Texts, task: FitTask | None = None
) -> tuple[Encoder, Embeddings]:
    """Return the encoder to store, and the result of `encode_texts` for `texts`.

    Only a scikit-learn transformer is fitted: a clone, on the distinct texts.
    """
    if isinstance(encoder, os.PathLike):
        encoder = os.fspath(encoder)
    if isinstance(encoder, SupportsEncode) or not isinstance(encoder, Transformer):
        return encoder, encode_texts(encoder, texts, task)
    distinct_texts, inverse = _deduplicate_texts(texts)
    transformer = clone(encoder, safe=False)
    with (task or FitTask()).run_subtask(
        "encoding", len(distinct_texts), "text"
    ) as step:
        if hasattr(transformer, "fit_transform"):
            output = transformer.fit_transform(distinct_texts)
        else:
            output = transformer.fit(distinct_texts).transform(distinct_texts)
        step.advance(len(distinct_texts))
    return transformer, _expand_rows(_check_output(output, distinct_texts), inverse)


def encode_texts(
    encoder: Encoder, texts: Texts, task: FitTask | None = None, n_features: int = 0
) -> Embeddings:
    """Return a float32 unit row for each text. Each distinct text is encoded once.

    A blank text gives a row of NaN, or of zeros if the encoder's output is sparse.
    If all texts are blank, the encoder is not called, and there are `n_features`.
    """
    distinct_texts, inverse = _deduplicate_texts(texts)
    if not distinct_texts:
        return np.full((len(texts), n_features), np.nan, np.float32)
    encode = _get_encode_function(encoder)
    embeddings = TEXT_CACHE.get({})
    encoder_key = encoder if isinstance(encoder, str) else id(encoder)
    batches = []
    with (task or FitTask()).run_subtask(
        "encoding", len(distinct_texts), "text"
    ) as step:
        for rows in split_range(len(distinct_texts), _BATCH_SIZE):
            batch = distinct_texts[rows]
            if (key := (encoder_key, *batch)) not in embeddings:
                embeddings[key] = _check_output(encode(batch), batch)
            batches.append(embeddings[key])
            step.advance(len(batch))
    if len(widths := {batch.shape[1] for batch in batches} | {n_features} - {0}) > 1:
        raise ValueError(
            "encoder must return the same number of features in every call; got "
            f"{sorted(widths)}. Pass a vectorizer itself, not its fit_transform method."
        )
    stack = sparse.vstack if sparse.issparse(batches[0]) else np.vstack
    return _expand_rows(stack(batches), inverse)


def _deduplicate_texts(texts: Texts) -> tuple[list[str], IntArray]:
    """Return the distinct non-blank texts without markup, and each text's index or -1.

    They are sorted by length, which minimizes the padding in a batch.
    """
    originals = set(texts)
    visible = dict(zip(originals, strip_markup(originals), strict=True))
    distinct_texts = sorted(sorted(set(filter(str.strip, visible.values()))), key=len)
    index_of = {text: index for index, text in enumerate(distinct_texts)}
    inverse = np.array([index_of.get(visible[text], -1) for text in texts], np.intp)
    return distinct_texts, inverse


def _get_encode_function(encoder: Encoder) -> EncodeFunction:
    if isinstance(encoder, str | os.PathLike):
        return _load_model(os.fspath(encoder))
    if isinstance(encoder, SupportsEncode):
        return encoder.encode
    return encoder.transform if isinstance(encoder, Transformer) else encoder


@cache
def _load_model(name: str) -> EncodeFunction:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise ImportError(
            f"encoder={name!r} requires sentence-transformers. Install skcq's text "
            'extra with pip install ".[text]", or use encoder=None for TF-IDF.'
        ) from error
    try:
        model = SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"encoder={name!r} could not be loaded. Pass the name of a model on the "
            "Hugging Face Hub, such as 'sentence-transformers/all-MiniLM-L6-v2', or "
            "without network access the directory of a saved model."
        ) from error
    return partial(model.encode, show_progress_bar=False)


def _check_output(output: MatrixLike, texts: list[str]) -> Embeddings:
    """Return the encoder's output for `texts` as float32 unit rows."""
    expected = (
        f"encoder must return a numeric array of shape ({len(texts)}, n_features)"
    )
    try:
        convert = sparse.csr_matrix if sparse.issparse(output) else np.asarray
        rows = convert(output, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}; got {type(output).__name__}.") from error
    if rows.ndim != 2 or rows.shape[0] != len(texts) or not rows.shape[1]:
        raise ValueError(f"{expected}; got the shape {rows.shape}.")
    if not (is_finite := np.isfinite(np.ravel(rows.sum(axis=1)))).all():
        text = texts[is_finite.argmin()]
        raise ValueError(
            f"encoder returned NaN or infinity for the text {text[:80]!r}."
        )
    return normalize(rows)


def _expand_rows(rows: Embeddings, inverse: IntArray) -> Embeddings:
    """Return `rows[inverse]`, with a blank row for the index -1."""
    if sparse.issparse(rows):
        blank = sparse.csr_matrix((1, rows.shape[1]), dtype=np.float32)
        return sparse.vstack([rows, blank], format="csr")[inverse]
    expanded = rows[inverse]
    expanded[inverse < 0] = np.nan
    return expanded
