"""Ward's and average cosine linkage from means and weights, in linear memory."""

import numpy as np
from scipy.spatial import KDTree

from skcq._arrays.rows import compute_squared_norms
from skcq._distances.moments import estimate_median_point
from skcq._hierarchy.linkage.candidate_lists import (
    CandidateLists,
    MeansState,
    walk_candidate_chains,
)
from skcq._hierarchy.linkage.chains import Merges, follow_chains, initialize_clusters
from skcq._hierarchy.linkage.pruning import CandidateSearch, TaskMapper
from skcq._runtime.progress import ProgressCallback
from skcq._runtime.threads import open_thread_pool, split_range

# Longer lists are slower to maintain, and shorter ones are exhausted sooner.
LIST_LENGTH = 24
# Up to this many features, a k-d tree is faster than matrix products.
_MAX_KD_TREE_FEATURES = 4

# Costs, in units of one dot product within a tall float32 block.
_EXACT_DISTANCE_COST = 20
_MIN_SEARCH_COST = 16  # Per cluster: even a search for one query reads all means.
_CACHED_MERGE_COST = 8  # Per cluster, of one merge in the row cache.
_CACHE_SETUP_COST = 1000


def merge_means(
    means: np.ndarray, weights: np.ndarray, is_cosine: bool, progress: ProgressCallback
) -> Merges:
    """Merge by average cosine or Ward's linkage while that beats the row cache.

    It stops early where ties make the candidate lists useless. `means` is overwritten:
    the row of each remaining cluster's id holds its mean, which under Ward's linkage is
    shifted by a common offset.
    """
    n_seeds = len(means)
    clusters, log = initialize_clusters(weights, np.ones(n_seeds, np.int64))
    if is_cosine:
        clusters.variances[:] = np.maximum(1 - compute_squared_norms(means), 0)
    origin = estimate_median_point(means)
    means -= origin
    lists = CandidateLists(
        candidates=np.empty((n_seeds + 1, LIST_LENGTH), np.int32),
        keys=np.empty((n_seeds + 1, LIST_LENGTH)),
        bounds=np.empty(n_seeds + 1),
        positions=np.zeros(n_seeds, np.int32),
    )
    parents = np.arange(n_seeds)
    state = MeansState(clusters, log, lists, means, parents, weights.min(), is_cosine)
    with open_thread_pool() as map_tasks:
        active = _merge_while_efficient(state, map_tasks, progress)
    if is_cosine:
        means[active] += origin
    n_merges = log.length[0]
    return log.pairs[:n_merges].astype(np.int64), log.heights[:n_merges]


def _merge_while_efficient(
    state: MeansState, map_tasks: TaskMapper, progress: ProgressCallback
) -> np.ndarray:
    """Alternate candidate searches and merges; return the remaining cluster ids."""
    n_seeds, n_features = state.means.shape
    max_merges = 1 + 2**23 // (n_features + 200)  # Keeps each kernel call short.
    search = CandidateSearch(state, map_tasks)
    queries = active = np.arange(n_seeds)
    use_kd_tree = n_features <= _MAX_KD_TREE_FEATURES and not state.is_cosine
    rebuild_at = n_seeds if use_kd_tree else 0
    # The recent cost of the searches beyond that of the row cache, per cluster.
    excess_cost = 0.0
    while len(active) > 1 and excess_cost < len(active) + _CACHE_SETUP_COST:
        if LIST_LENGTH < len(active) <= rebuild_at:
            _fill_lists_by_kd_tree(active, state, map_tasks)
            rebuild_at = len(active) // 2
        elif len(queries):
            exact_cost = _EXACT_DISTANCE_COST * search.fill_lists(queries) / len(active)
            if len(queries) < n_seeds:  # The first search does not predict later ones.
                excess_cost += max(len(queries), _MIN_SEARCH_COST) + exact_cost
        previous_length = int(state.log.length[0])
        # The first chain resumes where it blocked, which guarantees progress.
        starts = np.append(queries, active)
        blocked = follow_chains(
            walk_candidate_chains, starts, state, len(active), max_merges
        )
        n_merges = int(state.log.length[0]) - previous_length
        progress(n_merges)
        excess_cost = max(excess_cost - _CACHED_MERGE_COST * n_merges, 0.0)
        active = active[state.clusters.sizes[active] > 0]
        queries = blocked[:, 1].copy() if n_merges < max_merges else active[:0]
    return active


def _fill_lists_by_kd_tree(
    active: np.ndarray, state: MeansState, map_tasks: TaskMapper
) -> None:
    """Rebuild the candidate lists of the `active` clusters, for Ward's linkage."""
    tree = KDTree(state.means[active])
    lists = state.lists
    # The margin keeps the keys lower bounds despite rounding.
    divisors = 0.5 / state.clusters.weights[active] * (1 + 1e-9)

    def fill_batch(batch: slice) -> None:
        distances, neighbors = tree.query(tree.data[batch], LIST_LENGTH)
        ids = active[batch]
        lists.candidates[ids] = active[neighbors]
        lists.keys[ids] = distances**2 / (divisors[batch, None] + divisors[neighbors])
        lists.bounds[ids] = distances[:, -1] ** 2 / (divisors[batch] + divisors.max())

    map_tasks(fill_batch, split_range(len(active), 2048))
