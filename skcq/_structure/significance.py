"""Compare the cuts of a graph's communities with those under a null model."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcq._arrays.rows import Rows, convert_format, drop_empty_columns
from skcq._criteria.adjusted_rand import count_same_cluster_pairs
from skcq._distances.metrics import select_samples
from skcq._graph.communities import Communities
from skcq._graph.construction import build_graph, build_nodes, is_term_matrix
from skcq._structure.null_model import NullModel
from skcq._typing import Metric

# With fewer nodes, each is a neighbor of a third of the others.
_MIN_NODES = 20
# `has_structure` compares at most this many nodes with the null model.
_MAX_TESTED_NODES = 2048
_MAX_NULL_DRAWS = 3
# Above this fraction of all pairs in one cluster, the other clusters are outliers.
_MAX_PAIR_FRACTION = 0.85
# About 95% of unimodal Gaussian, uniform, skewed and heavy-tailed samples stay below.
_CRITICAL_VALUE = 0.75


class CutCurve(NamedTuple):
    """For each resolution, the fractions of pairs within clusters and of weight cut."""

    pair_fractions: np.ndarray
    cut_fractions: np.ndarray

    def interpolate_cuts(self, pair_fractions: np.ndarray) -> np.ndarray:
        """Return the cut fractions of communities with these `pair_fractions`."""
        order = self.pair_fractions.argsort()
        return np.interp(
            np.log(pair_fractions),
            np.log([*self.pair_fractions[order], 1.001]),
            [*self.cut_fractions[order], 0],
        )


class NullComparison(NamedTuple):
    """Cut curves under the null model, and the largest standardized gain over them."""

    null_curves: list[CutCurve]
    statistic: float

    def estimate_cuts(self, pair_fractions: np.ndarray) -> np.ndarray:
        """Return the cut fractions that the null model gives at `pair_fractions`."""
        cuts = [curve.interpolate_cuts(pair_fractions) for curve in self.null_curves]
        return np.mean(cuts, axis=0)


def compute_pair_fractions(labelings: np.ndarray) -> np.ndarray:
    """Return each labeling's fraction of pairs in one cluster, kept above zero."""
    n_nodes = labelings.shape[1]
    return (2 * count_same_cluster_pairs(labelings) + 1) / (n_nodes * (n_nodes - 1) + 1)


def compute_cut_curve(communities: Communities) -> CutCurve:
    pair_fractions = compute_pair_fractions(communities.get_coarse_labels())
    return CutCurve(pair_fractions, communities.cut_fractions)


def standardize_cut_gain(
    cuts: np.ndarray, null_cuts: np.ndarray, n_nodes: int
) -> np.ndarray:
    """Return the log ratio of `null_cuts` to `cuts` over its standard error."""
    # In units of a node's degree a cut is a count, and the variance of its logarithm is
    # its inverse. The constant allows for the misfit of the null model.
    observed = cuts * n_nodes + 1
    expected = null_cuts * n_nodes + 1
    return np.log(expected / observed) / np.sqrt(0.01 + 1 / expected)


def compare_with_null_model(
    null_model: NullModel, curve: CutCurve, n_nodes: int, rng: np.random.Generator
) -> NullComparison:
    """Draw from `null_model` until the comparison with `curve` is conclusive."""
    comparison = NullComparison([], 0.0)
    is_tested = curve.pair_fractions < _MAX_PAIR_FRACTION
    for _ in range(min(_MAX_NULL_DRAWS, -(-_MAX_TESTED_NODES // n_nodes))):
        rows = null_model.draw_rows(rng)
        nodes = build_nodes(rows, np.ones(rows.shape[0]), null_model.metric, None, rng)
        comparison.null_curves.append(
            compute_cut_curve(Communities(build_graph(nodes), step=2))
        )
        null_cuts = comparison.estimate_cuts(curve.pair_fractions)
        gains = standardize_cut_gain(curve.cut_fractions, null_cuts, n_nodes)
        comparison = comparison._replace(
            statistic=gains.max(where=is_tested, initial=0)
        )
        if comparison.statistic > 3 * _CRITICAL_VALUE:
            break
    return comparison


def measure_term_cooccurrence(
    texts: Rows, rng: np.random.Generator, allowance: float = 1.5
) -> float:
    """Return how many more pairs of texts share two terms than under the null model.

    The excess is over `allowance` times the expected count, in standard errors. Among
    short texts every term forms a community, and cuts alone show no structure.
    """
    terms = convert_format(drop_empty_columns(texts), dense=False).astype(bool) * 1.0
    # Shuffling would give a frequent term to one text twice, and so make it rarer.
    terms = terms[:, terms.sum(axis=0) <= 0.05 * terms.shape[0]]
    shuffled = NullModel(terms, "jaccard").draw_rows(rng)
    observed, expected = (
        np.count_nonzero(sparse.triu(matrix @ matrix.T, 1).data > 1)
        for matrix in (terms, shuffled)
    )
    return float(observed - allowance * expected) / math.sqrt(expected + 1)


def has_related_terms(X: Rows, metric: Metric, seed: int) -> bool:
    """Return whether the distinct rows X are texts whose terms clearly co-occur."""
    return (
        is_term_matrix(X, metric)
        and measure_term_cooccurrence(X, np.random.default_rng(seed), 1.3) > 6
    )


def has_structure(X: Rows, weights: np.ndarray, metric: Metric, seed: int) -> bool:
    """Return whether X differs significantly from its null model, or is too small."""
    rng = np.random.default_rng(seed)
    nodes = build_nodes(X, weights, metric, None, rng)
    sample = select_samples(X, nodes.first_rows[:_MAX_TESTED_NODES], metric)
    n_nodes = sample.shape[0]
    if n_nodes < _MIN_NODES:
        return True
    if n_nodes < len(nodes.weights):
        nodes = build_nodes(sample, nodes.weights[:n_nodes], metric, None, rng)
    curve = compute_cut_curve(Communities(build_graph(nodes), step=2))
    comparison = compare_with_null_model(NullModel(sample, metric), curve, n_nodes, rng)
    return comparison.statistic >= _CRITICAL_VALUE or (
        is_term_matrix(sample, metric) and measure_term_cooccurrence(sample, rng) > 4
    )
