"""Labeled public data sets, in the layout that the benchmark page describes."""

import html
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import (
    ENGLISH_STOP_WORDS,
    CountVectorizer,
    TfidfVectorizer,
)
from sklearn.preprocessing import normalize

CORPORA = [
    "20newsgroups",
    "banking77",
    "bbc",
    "clinc150",
    "search_snippets",
    "stackoverflow",
]
EMBEDDINGS = [*CORPORA[1:], "banking77.e5"]


def _read_strings(path):
    return pd.read_csv(path, keep_default_na=False, dtype=str)


def _encode_classes(labels, unknown):
    return np.where(labels == unknown, -1, pd.factorize(labels)[0])


@cache
def load_corpus(directory, name):
    """Return an array of texts and their classes; -1 is "out of scope"."""
    frame = _read_strings(Path(directory, "text", f"{name}.csv.gz"))
    return frame["text"].to_numpy(object), _encode_classes(frame["label"], "oos")


@cache
def load_embeddings(directory, name):
    """Return int8 embeddings and their classes. `name` may be "corpus.model"."""
    arrays = np.load(Path(directory, "embeddings", f"{name}.npz"))
    X = arrays["X"]
    classes = load_corpus(directory, name.partition(".")[0])[1]
    return X, classes[arrays.get("rows", slice(len(X)))]


@cache
def load_search_results(directory):
    """Return {query: (documents, classes)}, with the class -1 where it is unknown."""
    frame = _read_strings(Path(directory, "search_results", "ambient.csv.gz"))
    frame["text"] = (frame["title"] + " " + frame["snippet"]).str.replace(
        "</?b>", "", regex=True
    )
    return {
        query: (
            rows["text"].map(html.unescape).to_numpy(object),
            _encode_classes(rows["label"], ""),
        )
        for query, rows in frame.groupby("query")
    }


@cache
def load_matrices(directory, file_name):
    """Return {name: (X, classes)} for the matrices in one archive."""
    arrays = np.load(Path(directory, "tables", f"{file_name}.npz"))
    prefixes = sorted(key.removesuffix("X") for key in arrays if key.endswith("X"))
    return {
        prefix.rstrip("_") or file_name: (
            arrays[f"{prefix}X"],
            arrays[f"{prefix}y"].astype(int),
        )
        for prefix in prefixes
    }


@cache
def load_raw_tables(directory):
    """Return {name: (frame, classes)}."""
    frames = {
        path.name.partition(".")[0]: pd.read_csv(path, low_memory=False)
        for path in sorted(Path(directory, "raw_tables").glob("*.csv.gz"))
    }
    return {
        name: (frame.drop(columns="label"), pd.factorize(frame["label"])[0])
        for name, frame in frames.items()
    }


def count_terms(texts, query="", max_features=100):
    """Count the most frequent terms, as Raskutti and Leckie do for search results."""
    stop_words = [*ENGLISH_STOP_WORDS, *re.findall(r"\w\w+", query.lower())]
    vectorizer = CountVectorizer(
        stop_words=stop_words, min_df=2, max_features=max_features
    )
    return vectorizer.fit_transform(texts).astype(float)


def compute_tfidf(texts, sublinear_tf=True):
    vectorizer = TfidfVectorizer(
        stop_words="english", min_df=2, sublinear_tf=sublinear_tf
    )
    return vectorizer.fit_transform(texts)


def normalize_embeddings(X):
    return normalize(X.astype(np.float32))
