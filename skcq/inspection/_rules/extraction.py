"""Extracting rules from labeled rows, and cross-validating them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator

from skcq._arrays.labels import encode_labels
from skcq._columns.containers import as_table
from skcq._columns.reading import read_columns
from skcq._runtime.errors import warn_caller
from skcq._typing import Data, FloatArray, IntArray
from skcq._validation.arrays import check_weights, looks_like_embeddings
from skcq._validation.frames import collect_if_lazy
from skcq._validation.parameters import check_count
from skcq.inspection._rules.conditions import Rule, find_first_matches
from skcq.inspection._rules.induction import learn_rules
from skcq.inspection._rules.refinement import TrainingSet
from skcq.inspection._rules.rules import ClusterRules
from skcq.inspection._rules.storage import Storage, Table, read_stored_column
from skcq.inspection._rules.translation import (
    TEXT_OR_VECTOR,
    UnsupportedColumnError,
    create_variables,
)
from skcq.inspection._rules.variables import Variable

_FOLD_COUNT = 5
# With at least twice as many rows, rules are learned from a sample of this size and
# validated on all other rows.
_SAMPLE_SIZE = 15_000
# A small cluster contributes this many rows to the sample, or half of its rows.
_MIN_SAMPLED_PER_CLUSTER = 50
_MIN_USEFUL_FIDELITY = 0.5
_NO_COLUMNS_HINT = (
    "Conditions on single words or coordinates do not describe such clusters. Use "
    "describe_clusters to name them and the model's predict to label new rows, or pass "
    "a dense table of raw, unscaled columns about the same rows."
)


def extract_rules(
    X: Data,
    labels: ArrayLike,
    *,
    max_conditions: int = 4,
    sample_weight: ArrayLike | None = None,
) -> ClusterRules:
    """Approximate a clustering by a short list of rules over the raw columns.

    The rules are paths of decision trees, chosen by sequential covering and pruned.
    Each threshold is the roundest value that agrees with as many rows. Only columns
    that SQL can read exactly are used: see :doc:`/rules`.

    Fidelity, precision and recall come from 5-fold cross-validation. From 30,000 rows
    on, rules are learned from about 15,000 rows and validated on all others.

    Parameters
    ----------
    X : data frame or array-like of shape (n_samples, n_columns)
        The table before any scaling or encoding. Texts, embeddings and sparse matrices
        raise a ValueError. The columns of an array are named "x0", "x1" and so on.
    labels : array-like of shape (n_samples,)
        The cluster of each row. The label -1 gets no rule of its own, but is the result
        for rows that match no condition if most such rows have it.
    max_conditions : int, default=4
        The maximum number of conditions in one rule.
    sample_weight : array-like of shape (n_samples,), default=None
        The relative importance of each row, for the rules and their scores.

    Returns
    -------
    ClusterRules
        The rules, with ``predict``, ``to_sql`` and ``fidelity``.

    Examples
    --------
    >>> from skcq import extract_rules
    >>> X = [[21, "basic"], [25, "pro"], [58, "basic"], [63, "pro"]] * 10
    >>> print(extract_rules(X, [0, 0, 1, 2] * 10))
    3 rules for 3 clusters, fidelity 1.000
    if x0 < 40: cluster 0
    elif x1 is 'basic': cluster 1
    else: cluster 2
    <BLANKLINE>
    cluster  precision  recall
          0      1.000   1.000
          1      1.000   1.000
          2      1.000   1.000
    """
    check_count("max_conditions", max_conditions)
    if isinstance(labels, BaseEstimator):
        raise TypeError(
            "labels must hold the cluster of each row; got an estimator. Pass "
            "model.labels_ or model.predict(X)."
        )
    table = as_table(collect_if_lazy(X))
    if sparse.issparse(table) or len(table.shape) == 1:
        content = "a sparse matrix" if sparse.issparse(table) else "a sequence of texts"
        raise ValueError(f"X is {content}, and not a table. {_NO_COLUMNS_HINT}")
    row_count = table.shape[0]
    codes, cluster_labels = encode_labels(labels, row_count, noise_label=-1)
    weights = check_weights(sample_weight, row_count)
    rows = np.flatnonzero(weights)
    if len(rows) < 2 or codes[rows].max() < 0:
        raise ValueError(
            "extract_rules requires at least 2 rows with positive sample_weight, and a "
            f"label other than -1; got {len(rows)} rows, of which "
            f"{np.sum(codes[rows] >= 0)} are in a cluster."
        )
    values, names, excluded = _read_variables(table)
    data = TrainingSet(values, codes, weights / weights[rows].mean()).select_rows(rows)
    learn = _learn_with_holdout if len(rows) >= 2 * _SAMPLE_SIZE else _learn_with_folds
    rules, validation, predictions = learn(data, max_conditions)
    results = [*cluster_labels.tolist(), -1]
    extracted = ClusterRules(
        tuple(Rule(conditions, results[code]) for conditions, code in rules),
        cluster_labels,
        *_compute_scores(validation, predictions, len(cluster_labels)),
        columns=names,
        excluded_columns=excluded,
    )
    unused = [name for name, reason in excluded.items() if reason == TEXT_OR_VECTOR]
    if unused and extracted.fidelity < _MIN_USEFUL_FIDELITY:
        warn_caller(
            f"The rules reproduce only {extracted.fidelity:.0%} of the labels. "
            f"The clusters probably depend on the text or vector columns {unused}, "
            "which rules cannot use. Label new rows with the model's predict."
        )
    return extracted


def _read_variables(
    table: Table,
) -> tuple[dict[Variable, FloatArray], tuple[str, ...], dict[str, str]]:
    """Return the variables' values, all column names, and why columns are excluded."""
    _check_not_embeddings(table)
    columns = read_columns(
        table if isinstance(table, np.ndarray) else table.to_native()
    )
    values: dict[Variable, FloatArray] = {}
    excluded = {}
    for index, column in enumerate(columns):
        try:
            values |= create_variables(column, read_stored_column(table, index), index)
        except UnsupportedColumnError as error:
            excluded[column.name] = str(error)
    if not values:
        reasons = "; ".join(
            f"{name!r}: {excluded[name]}" for name in list(excluded)[:5]
        )
        raise ValueError(
            f"X has no column that rules can use ({reasons}). {_NO_COLUMNS_HINT}"
        )
    return values, tuple(column.name for column in columns), excluded


def _check_not_embeddings(table: Table) -> None:
    """Raise if the numeric columns are the coordinates of embeddings."""
    sample = table[:: table.shape[0] // 500 + 1]
    stored = (read_stored_column(sample, index) for index in range(table.shape[1]))
    numbers = [
        column.values
        for column in stored
        if column.storage == Storage.NUMBER and np.isfinite(column.values).all()
    ]
    if numbers and looks_like_embeddings(np.column_stack(numbers)):
        raise ValueError(
            f"X looks like embeddings: {len(numbers)} columns have one scale and "
            f"values of both signs. {_NO_COLUMNS_HINT}"
        )


def _learn_with_folds(
    data: TrainingSet, max_conditions: int
) -> tuple[list[Rule[int]], TrainingSet, IntArray]:
    """Return the rules of all rows, and the rows with their out-of-fold predictions."""
    folds = _rank_by_cluster(data.labels) % _FOLD_COUNT
    predictions = np.empty_like(data.labels)
    for fold in np.unique(folds):
        test_rows = np.flatnonzero(folds == fold)
        rules = learn_rules(
            data.select_rows(np.flatnonzero(folds != fold)), max_conditions
        )
        predictions[test_rows] = _predict(rules, data.select_rows(test_rows))
    return learn_rules(data, max_conditions), data, predictions


def _learn_with_holdout(
    data: TrainingSet, max_conditions: int
) -> tuple[list[Rule[int]], TrainingSet, IntArray]:
    """Return the rules of a sample, and the other rows with their predictions."""
    groups = data.labels + 1
    sizes = np.bincount(groups)
    quotas = np.ceil(
        np.maximum(
            sizes * _SAMPLE_SIZE / len(groups),
            np.minimum(sizes / 2, _MIN_SAMPLED_PER_CLUSTER),
        )
    )
    ranks = _rank_by_cluster(data.labels)
    is_sampled = ranks - (sizes.cumsum() - sizes)[groups] < quotas[groups]
    # Each part is reweighted, so that its clusters have their original proportions.
    part_sizes = np.where(is_sampled, quotas[groups], (sizes - quotas)[groups])
    weights = data.weights * sizes[groups] / part_sizes
    data = data._replace(weights=weights / weights[is_sampled].mean())
    rules = learn_rules(data.select_rows(np.flatnonzero(is_sampled)), max_conditions)
    validation = data.select_rows(np.flatnonzero(~is_sampled))
    return rules, validation, _predict(rules, validation)


def _rank_by_cluster(labels: IntArray) -> IntArray:
    """Return the rank of each row when sorted by label, with ties in random order."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    return shuffled[labels[shuffled].argsort(kind="stable")].argsort()


def _predict(rules: list[Rule[int]], data: TrainingSet) -> IntArray:
    indices = find_first_matches(rules, data.values, len(data.labels))
    return np.array([rule.label for rule in rules])[indices]


def _compute_scores(
    data: TrainingSet, predictions: IntArray, cluster_count: int
) -> tuple[float, FloatArray, FloatArray]:
    """Return the fidelity, and the precision and recall of each cluster."""
    is_correct = predictions == data.labels
    correct, predicted, actual = (
        np.bincount(labels + 1, weights, cluster_count + 1)[1:]
        for labels, weights in [
            (data.labels, data.weights * is_correct),
            (predictions, data.weights),
            (data.labels, data.weights),
        ]
    )
    fidelity = float(np.average(is_correct, weights=data.weights))
    with np.errstate(invalid="ignore"):
        return fidelity, correct / predicted, correct / actual
