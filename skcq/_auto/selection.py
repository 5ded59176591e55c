"""Choose a partition from the pool, extend it to all rows, and nest other levels."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from skcq._auto.hierarchy import choose_alternatives, nest_levels
from skcq._auto.pool import Pool, get_full_nodes
from skcq._auto.problem import Problem
from skcq._auto.ranker import Ranking, judge_structure, rank_candidates
from skcq._auto.refit import fit_estimator
from skcq._auto.search import search_candidates
from skcq._auto.steering.enforcement import check_feasibility, is_feasible
from skcq._auto.steering.evidence import steer_ranking
from skcq._auto.steering.levels import constrain_levels
from skcq._auto.steering.links import find_modes
from skcq._auto.views import View
from skcq._auto.winner import Winner, find_winner, transfer_labels
from skcq._criteria.adjusted_rand import compute_ari
from skcq._graph.construction import is_term_matrix, renumber_by_first_row
from skcq._runtime.errors import warn_caller
from skcq._runtime.progress import ProgressCallback
from skcq._runtime.tasks import FitTask
from skcq._structure.significance import has_related_terms

# A steered partition is still "clear" if it has this adjusted Rand index with the
# natural groups, and keeps this fraction of each of them in one cluster.
_MIN_CLEAR_AGREEMENT = 0.8
# Texts that occur this many times on average are not random.
_MIN_MEAN_REPEATS = 4


class Selection(NamedTuple):
    """Nested labelings of the nodes of `view`, and how they were chosen."""

    view: View
    levels: list[np.ndarray]
    level: int
    structure: str
    estimator: BaseEstimator
    candidates: dict[str, np.ndarray]
    # The known label of each cluster of `levels[level]` that has one. Every level is
    # numbered by first appearance among the rows.
    names: dict[int, Hashable]


def select_partition(problem: Problem, task: FitTask) -> Selection:
    """Return the best partition that satisfies the bounds and the constraints."""
    with task.run_subtask(
        "generate candidates", len(problem.weights), "row"
    ) as subtask:
        pool, full_view = _search_feasible_candidates(problem, subtask.advance)
    with task.run_subtask("rank candidates"):
        ranking = rank_candidates(pool.features, pool.similarities)
        structure = judge_structure(pool.features, ranking)
        if structure == "none" and _are_texts_related(pool.base):
            structure = "weak"
        steered = steer_ranking(problem, pool, ranking, full_view)
    with task.run_subtask("refine winner"):
        bounds = problem.bounds
        is_single = bounds.min_clusters == 1 and (
            structure == "none" or bounds.max_clusters == 1
        )
        winner = find_winner(pool, steered, full_view, is_single)
        levels = [winner.labels]
        level = 0
        if structure != "none" and winner.entry_index is not None:
            levels, level = _build_levels(pool, ranking, winner, winner.entry_index)
        levels = [renumber_by_first_row(labels, winner.view.nodes) for labels in levels]
        _warn_about_excluded_rows(winner.view)
        return Selection(
            winner.view,
            levels,
            level,
            _revise_structure(structure, pool, ranking, winner),
            _fit_closest_estimator(pool, winner),
            _tabulate_candidates(pool, ranking, steered, winner),
            _name_clusters(winner.view, levels[level]),
        )


def _are_texts_related(view: View) -> bool:
    """Return whether texts repeat or share terms, which their graph may not show.

    Logs have too few distinct texts for a graph, and in reviews the topics overlap.
    """
    rows = view.node_rows
    if view.n_nodes < 2 or not is_term_matrix(rows, view.metric):
        return False
    is_repeated = view.nodes.weights.mean() >= _MIN_MEAN_REPEATS
    return is_repeated or has_related_terms(rows, view.metric, view.problem.seed)


def _search_feasible_candidates(
    problem: Problem, advance: ProgressCallback
) -> tuple[Pool, View | None]:
    pool, full_view = search_candidates(
        problem, partial(_choose_view, problem), advance
    )
    if (
        full_view
        and full_view.geometry is not pool.base.geometry
        and not is_feasible(full_view)
    ):
        # A view that drops columns can make rows equal that must be separated.
        pool, full_view = search_candidates(problem, lambda pool: pool.base)
    check_feasibility(full_view or pool.base)
    return pool, full_view


def _choose_view(problem: Problem, pool: Pool) -> View:
    ranking = rank_candidates(pool.features, pool.similarities)
    return pool.entries[steer_ranking(problem, pool, ranking).best].view


def _fit_closest_estimator(pool: Pool, winner: Winner) -> BaseEstimator:
    """Return the winner's estimator or, after merges or splits, a closer one."""
    view = winner.view
    indices = [
        index
        for index, entry in enumerate(pool.entries)
        if entry.view.geometry is view.geometry
    ]
    if winner.labels.max() == winner.source_labels.max() or not indices:
        return winner.estimator
    sample = pool.entries[indices[0]].view
    labels = (
        winner.labels if sample is view else winner.labels[get_full_nodes(sample, view)]
    )
    aris = [compute_ari(labels, pool.entries[index].labels) for index in indices]
    closest = indices[np.argmax(aris)]
    if closest == winner.entry_index or winner.labels.max() < 1:
        return winner.estimator
    return fit_estimator(pool.entries[closest].candidate.estimator, view)


def _revise_structure(
    structure: str, pool: Pool, ranking: Ranking, winner: Winner
) -> str:
    """Return the verdict on the final labels, given that on the pool."""
    natural = winner.source_labels
    if winner.entry_index is None and natural.max() > 0:
        structure = "clear"  # There are distant groups that the sample missed.
    elif structure == "clear" and winner.entry_index != ranking.best:
        [natural] = transfer_labels([pool.entries[ranking.best]], winner.view)
    if structure == "clear" and not _keeps_groups(winner.labels, natural):
        return "weak"
    return structure


def _keeps_groups(labels: np.ndarray, natural: np.ndarray) -> bool:
    is_compared = (labels >= 0) & (natural >= 0)
    if not is_compared.any():
        return False
    labels = labels[is_compared]
    natural = natural[is_compared]
    is_modal = labels == find_modes(natural, labels, natural.max() + 1)[natural]
    is_intact = np.bincount(natural, is_modal) >= _MIN_CLEAR_AGREEMENT * np.bincount(
        natural
    )
    return (
        bool(is_intact.all()) and compute_ari(labels, natural) >= _MIN_CLEAR_AGREEMENT
    )


def _build_levels(
    pool: Pool, ranking: Ranking, winner: Winner, index: int
) -> tuple[list[np.ndarray], int]:
    view = winner.view
    is_eligible = np.array(
        [entry.view is pool.entries[index].view for entry in pool.entries]
    )
    chosen = choose_alternatives(
        ranking.scores,
        pool.features["silhouette"],
        pool.similarities,
        is_eligible,
        index,
    )
    alternatives = transfer_labels((pool.entries[other] for other in chosen), view)
    min_size = view.problem.bounds.get_min_size(view.nodes.weights)
    levels, level = nest_levels(winner.labels, alternatives, view.nodes, min_size)
    return constrain_levels(view, levels, level)


def _warn_about_excluded_rows(view: View) -> None:
    if (constraints := view.problem.constraints) is None:
        return
    rows = constraints.find_rows()
    rows = rows[view.nodes.node_of_row[rows] < 0]
    if len(rows):
        warn_caller(
            f"The constraints on {len(rows)} rows are ignored, since these rows have "
            "sample_weight 0 or no content, such as a text without a known word. The "
            f"first are rows {rows[:5].tolist()}."
        )


def _name_clusters(view: View, labels: np.ndarray) -> dict[int, Hashable]:
    if (constraints := view.problem.constraints) is None:
        return {}
    nodes = view.nodes.node_of_row
    is_known = (constraints.classes >= 0) & (nodes >= 0)
    classes = find_modes(
        labels[nodes[is_known]], constraints.classes[is_known], labels.max() + 1
    )
    return {
        cluster: constraints.names[code]
        for cluster, code in enumerate(classes)
        if code >= 0
    }


def _tabulate_candidates(
    pool: Pool, ranking: Ranking, steered: Ranking, winner: Winner
) -> dict[str, np.ndarray]:
    entries = pool.entries
    return {
        "generator": np.array([entry.generators[0] for entry in entries], str),
        "view": np.array([entry.view.geometry.name for entry in entries], str),
        "params": np.array([entry.candidate.params for entry in entries], object),
        "n_clusters": np.array([entry.count_clusters() for entry in entries], int),
        "predicted_score": ranking.scores,
        "consensus_score": steered.consensus,
        "selected": np.arange(len(entries)) == winner.entry_index,
        **{f"feature_{name}": values for name, values in pool.features.items()},
    }
