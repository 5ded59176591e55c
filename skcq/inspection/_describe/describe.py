"""`describe_clusters`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator

from skcq._arrays.labels import encode_labels, map_labels
from skcq._typing import Data, IntArray, MetricLike
from skcq._validation.metrics import check_metric
from skcq._validation.parameters import check_count
from skcq.inspection._describe.contrasts import FeatureFinder
from skcq.inspection._describe.inputs import (
    InspectionInput,
    read_input,
    read_model_input,
)
from skcq.inspection._describe.representatives import RepresentativeFinder
from skcq.inspection._describe.sources import NameSource, choose_name_source
from skcq.inspection._describe.summary import ClusterSummary

type Exemplar = str | dict[str, object]
type NameGenerator = Callable[[list[str], list[str], list[Exemplar]], str]


def describe_clusters(
    X: Data,
    labels: ArrayLike | BaseEstimator,
    *,
    feature_names: ArrayLike | None = None,
    documents: ArrayLike | None = None,
    vectorizer: BaseEstimator | None = None,
    parents: ArrayLike | None = None,
    metric: MetricLike = "auto",
    n_features: int = 5,
    n_exemplars: int = 3,
    name_generator: NameGenerator | None = None,
) -> ClusterSummary:
    """Name each cluster, and report its size, its typical rows and its spread.

    A table is named by the columns that separate a cluster most, with its medians and
    fractions in the columns' own units. Texts, word counts and TF-IDF are named by
    their terms. With `documents` and no `feature_names`, their terms are the names.

    Names, central rows and exemplars are each computed when they are first read.

    Parameters
    ----------
    X : data frame, list of str, array-like or sparse matrix
        The rows, in any form that :class:`AutoClustering` accepts. For names in real
        units, pass the table as it was before any scaling or encoding.
    labels : array-like of shape (n_samples,), or fitted estimator
        The cluster of each row. Rows labeled -1 are noise, and are listed separately.
        A clusterer, pipeline or search provides its `labels_` for the training rows
        and predictions for others, and also its preprocessing, its metric and its
        `cluster_names_`.
    feature_names : array-like of shape (n_columns,), default=None
        Such as ``vectorizer.get_feature_names_out()``. A data frame has its own.
    documents : array-like of shape (n_samples,), default=None
        The text of each row.
    vectorizer : CountVectorizer or TfidfVectorizer, default=None
        Splits texts into terms, with your own tokens, phrases and stop words. A fitted
        one is used as it is, and can also name the columns of its own output.
    parents : array-like of shape (n_samples,), default=None
        A coarser labeling, such as ``model.levels_[0]``. Each cluster is then listed
        under its parent, and named by what distinguishes it from its siblings.
    metric : str or callable, default="auto"
        For the typical rows and the spread. "auto" is the model's metric or, with
        labels, prepares X and chooses as :class:`AutoClustering` does. Under any other,
        numbers are used as they are. With "precomputed", X holds the distances.
    n_features : int, default=5
        The maximum number of features in a name. Weak ones are omitted.
    n_exemplars : int, default=3
        The number of typical, mutually different rows in each entry of `exemplars`.
    name_generator : callable, default=None
        Called as ``name_generator(terms, profile, exemplars)`` for each cluster that
        the model has not named, and returns its name; "" keeps the default. `terms`
        are the cluster's features, `profile` has a sentence with the statistics of
        each, and `exemplars` are texts or, without texts, dicts from column to value.

    Returns
    -------
    ClusterSummary
        A row for each cluster, largest first. It prints as a table, renders as HTML in
        a notebook, and has ``to_frame()`` and ``profile()``.

    Examples
    --------
    >>> from skcq import describe_clusters
    >>> X = [[150, "bus"], [155, "bus"], [152, "bus"], [190, "car"], [194, "bus"]]
    >>> summary = describe_clusters(X, [0, 0, 0, 1, 1], feature_names=["height", "by"])
    >>> summary.names
    ['low height (152)', 'high height (192)']
    """
    check_count("n_features", n_features)
    check_count("n_exemplars", n_exemplars)
    if vectorizer is not None and not hasattr(vectorizer, "get_feature_names_out"):
        raise TypeError(
            "vectorizer must have get_feature_names_out, as CountVectorizer and "
            f"TfidfVectorizer do; got {type(vectorizer).__name__}."
        )
    if name_generator is not None and not callable(name_generator):
        raise TypeError(
            f"name_generator must be None or a callable; got {name_generator!r}."
        )
    metric = check_metric(metric, auto=True)
    if hasattr(type(labels), "fit") or isinstance(labels, BaseEstimator):
        data, labels = read_model_input(labels, X, metric)
    else:
        data = read_input(X, metric, vectorizer)
    return summarize_clusters(
        data,
        labels,
        n_features=n_features,
        n_exemplars=n_exemplars,
        documents=documents,
        parents=parents,
        feature_names=feature_names,
        vectorizer=vectorizer,
        name_generator=name_generator,
    )


def summarize_clusters(
    data: InspectionInput,
    labels: ArrayLike,
    *,
    n_features: int = 5,
    n_exemplars: int = 3,
    documents: ArrayLike | None = None,
    parents: ArrayLike | None = None,
    feature_names: ArrayLike | None = None,
    vectorizer: BaseEstimator | None = None,
    name_generator: NameGenerator | None = None,
) -> ClusterSummary:
    """Compute `describe_clusters` for an X that has been read."""
    codes, distinct = _encode_by_size(labels, data.shape[0], "labels")
    source = choose_name_source(data, documents, feature_names, vectorizer)
    build_summary = partial(_build_summary, data, source, n_features, n_exemplars)
    if parents is None:
        summary = build_summary(codes, distinct)
    else:
        parent_codes, parent_labels = _encode_by_size(parents, len(codes), "parents")
        cluster_parents = _find_cluster_parents(codes, distinct, parent_codes)
        order = np.argsort(cluster_parents, kind="stable")
        codes = map_labels(order.argsort(), codes)
        summary = build_summary(codes, distinct[order], parent_codes)
        summary.parents = parent_labels[cluster_parents[order]]
        summary.themes = build_summary(parent_codes, parent_labels)
    summary._custom_names = {
        index: str(data.cluster_names[label])
        for index, label in enumerate(summary.labels.tolist())
        if label in data.cluster_names
    }
    if name_generator is not None:
        for each in filter(None, [summary, summary.themes]):
            _generate_names(each, name_generator, data, source)
    return summary


def _build_summary(
    data: InspectionInput,
    source: NameSource,
    n_features: int,
    n_exemplars: int,
    codes: IntArray,
    labels: NDArray[Any],
    parent_codes: IntArray | None = None,
) -> ClusterSummary:
    summary = ClusterSummary._from_finders(
        labels,
        codes,
        FeatureFinder(source.build_contrast, codes, n_features, parent_codes),
        RepresentativeFinder(data, codes, n_exemplars),
        source.texts,
    )
    # Only a parsed table is validated and copied, so that preprocessing it can wait.
    if data.prepared_rows is not None or not source.is_parsed_table:
        rows = summary.representatives
        if data.requested_metric == "precomputed" and source.texts is None:
            summary.features = [[f"like row {row}"] for row in rows]
    return summary


def _generate_names(
    summary: ClusterSummary,
    name_generator: NameGenerator,
    data: InspectionInput,
    source: NameSource,
) -> None:
    """Call `name_generator` for each cluster of `summary` without a custom name."""
    names = dict(summary._custom_names)
    for index, label in enumerate(summary.labels.tolist()):
        if index in names:
            continue
        rows = summary.exemplars[index].tolist()
        name = name_generator(
            list(summary.features[index]),
            summary._get_descriptions(index),
            [_get_exemplar(data, source, row) for row in rows],
        )
        if not isinstance(name, str):
            raise TypeError(
                f"name_generator must return a str; got {name!r} for cluster {label!r}."
            )
        names[index] = name.strip()
    summary._custom_names = names


def _get_exemplar(data: InspectionInput, source: NameSource, row: int) -> Exemplar:
    """Return a row's text, or else its values by column; if sparse, the nonzero."""
    if source.texts is not None:
        return source.texts[row]
    if data.table is None:
        stored = sparse.csr_array(data.numbers)[[row]]
        items = zip(stored.indices.tolist(), stored.data.tolist(), strict=True)
        values = dict(items)
    elif isinstance(data.table, np.ndarray):
        values = dict(enumerate(data.table[[row]].ravel().tolist()))
    else:
        values = dict(enumerate(data.table[[row]].rows()[0]))
    names = source.column_names
    return {names[j] if names else f"x{j}": value for j, value in values.items()}


def _encode_by_size(
    labels: ArrayLike, n_samples: int, parameter: str
) -> tuple[IntArray, NDArray[Any]]:
    """Return codes 0, 1, ... by decreasing cluster size, and the label of each."""
    try:
        codes, distinct = encode_labels(labels, n_samples, noise_label=-1)
    except ValueError as error:
        raise ValueError(str(error).replace("labels", parameter, 1)) from None
    order = np.argsort(-np.bincount(codes + 1)[1:], kind="stable")
    return map_labels(order.argsort(), codes), distinct[order]


def _find_cluster_parents(
    codes: IntArray, labels: NDArray[Any], parent_codes: IntArray
) -> IntArray:
    """Return the parent of each cluster, or raise if the parents split a cluster."""
    parents = np.empty(len(labels) + 1, np.int64)
    parents[codes] = parent_codes
    is_invalid = (codes >= 0) & ((parents[codes] != parent_codes) | (parent_codes < 0))
    if is_invalid.any():
        raise ValueError(
            "parents must be a coarser labeling, with each cluster inside one parent, "
            f"but cluster {labels[codes[is_invalid.argmax()]]} is not. Take both from "
            "one model's levels_ or one tree's cuts, and pass the finer as labels."
        )
    return parents[:-1]
