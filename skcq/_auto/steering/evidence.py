"""Adjust the ranker's scores by what the user knows about the clusters."""

import numpy as np

from skcq._arrays.labels import find_outlier_clusters, renumber_labels
from skcq._auto.constraints import Constraints
from skcq._auto.pool import Pool
from skcq._auto.problem import Problem
from skcq._auto.ranker import Ranking
from skcq._auto.steering.cluster_graph import compute_row_distances
from skcq._auto.views import View
from skcq._criteria.adjusted_rand import compute_ari_matrix, count_same_cluster_pairs
from skcq._distances.metrics import has_nonzero_norm

# The agreement of a candidate starts from this many satisfied pairs, so that a few
# constraints do not overrule the ranker.
_PRIOR_PAIRS = 4
# The score lost per unit of log(number of clusters) outside the bounds. It is low,
# since merging or splitting a good candidate beats a poor one of the right size.
_COUNT_PENALTY = 0.2
# At most this many labeled rows, and as many pairs of each kind, are evaluated.
_MAX_EVALUATED = 1000


def steer_ranking(
    problem: Problem, pool: Pool, ranking: Ranking, full_view: View | None = None
) -> Ranking:
    """Favor the candidates that match the bounds, constraints and previous labels."""
    if not pool.entries:
        return ranking
    bonuses = -_COUNT_PENALTY * _compute_count_errors(problem, pool)
    if problem.constraints is not None:
        bonuses += _score_constraints(problem, problem.constraints, pool, full_view)
    if problem.previous_labels is not None:
        bonuses += _score_previous_labels(problem, problem.previous_labels, pool)
    return ranking.add_bonuses(bonuses, pool.similarities)


def _compute_count_errors(problem: Problem, pool: Pool) -> np.ndarray:
    bounds = problem.bounds
    weights = pool.base.nodes.weights
    errors = np.zeros(len(pool.entries))
    if bounds.min_clusters > 1 or bounds.max_clusters < np.inf:
        for index, labels in enumerate(pool.labelings):
            sizes = np.bincount(labels, weights)
            count = max(int(np.count_nonzero(~find_outlier_clusters(sizes))), 1)
            errors[index] = abs(np.log(bounds.clip_count(count) / count))
    return errors


def _get_source_rows(problem: Problem, pool: Pool) -> np.ndarray:
    """Return a row of `problem` for each node of the pool."""
    rows = pool.base.nodes.first_rows
    sample = pool.base.problem
    return rows if sample is problem else sample.source_rows[rows]


def _score_previous_labels(
    problem: Problem, previous_labels: np.ndarray, pool: Pool
) -> np.ndarray:
    labels = previous_labels[_get_source_rows(problem, pool)]
    is_known = labels >= 0
    if is_known.sum() < 2:
        return np.zeros(len(pool.entries))
    previous = renumber_labels(labels[is_known])[None]
    return compute_ari_matrix(previous, pool.labelings[:, is_known])[0]


def _label_rows(
    problem: Problem, pool: Pool, full_view: View | None, rows: np.ndarray
) -> np.ndarray:
    """Return the labels of `rows` in each entry, from the nearest node if sampled."""
    if pool.base.problem is problem:
        return pool.labelings[:, pool.base.nodes.node_of_row[rows]]
    targets = _get_source_rows(problem, pool)
    distances = compute_row_distances(problem.X, problem.metric, rows, targets)
    labelings = pool.labelings[:, distances.argmin(axis=1)]
    for labels, entry in zip(labelings, pool.entries, strict=True):
        if full_view is not None and entry.candidate.full_labels is not None:
            labels[:] = entry.candidate.full_labels[full_view.nodes.node_of_row[rows]]
    return labelings


def _score_constraints(
    problem: Problem, constraints: Constraints, pool: Pool, full_view: View | None
) -> np.ndarray:
    """Return how much better than chance each entry satisfies the constraints."""
    is_usable = has_nonzero_norm(problem.X, problem.metric) & (problem.weights > 0)
    labeled = np.flatnonzero((constraints.classes >= 0) & is_usable)
    labeled = _thin_out(labeled)
    must_link, cannot_link = (
        _thin_out(pairs[is_usable[pairs].all(axis=1)])
        for pairs in (constraints.must_link, constraints.cannot_link)
    )
    rows = np.union1d(labeled, np.concatenate([must_link, cannot_link]))
    if not len(rows):
        return np.zeros(len(pool.entries))
    labelings = _label_rows(problem, pool, full_view, rows)

    def count_joined(pairs: np.ndarray) -> np.ndarray:
        first, second = rows.searchsorted(pairs).T
        return (labelings[:, first] == labelings[:, second]).sum(axis=1, dtype=float)

    chance = 2 * count_same_cluster_pairs(pool.labelings) / pool.base.n_nodes**2
    n_expected = float(len(must_link))
    n_correct = count_joined(must_link)
    n_joined = n_correct.copy()
    if len(labeled):
        classes = constraints.classes[labeled]
        clusters = labelings[:, rows.searchsorted(labeled)]
        cells = clusters * len(constraints.names) + classes
        cells = np.array([np.unique(row, return_inverse=True)[1] for row in cells])
        n_expected += count_same_cluster_pairs(classes[None])[0]
        n_correct += count_same_cluster_pairs(cells)
        n_joined += count_same_cluster_pairs(clusters)
    n_correct -= chance * n_expected
    f1_scores = (2 * n_correct + _PRIOR_PAIRS) / (n_expected + n_joined + _PRIOR_PAIRS)
    # Not part of the F1 score, where cannot_link alone would favor the finest entry.
    n_avoided = chance * len(cannot_link) - count_joined(cannot_link)
    return f1_scores + n_avoided / (len(cannot_link) + _PRIOR_PAIRS)


def _thin_out(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // _MAX_EVALUATED]
