"""Build the pool of candidates for a problem of any size."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skcq._auto.features.significance import Baselines, compute_baselines
from skcq._auto.pool import EntryGroup, Pool, build_pool, evaluate_view
from skcq._auto.problem import Problem
from skcq._auto.views import Geometry, Table, View, generate_views
from skcq._distances.duplicates import find_distinct_rows
from skcq._distances.metrics import has_nonzero_norm, select_samples
from skcq._runtime.progress import ProgressCallback, ignore_progress
from skcq._runtime.threads import open_thread_pool

# The features, trees and mixtures use at most this many distinct rows.
SAMPLE_SIZE = 2048
# With fewer nodes, most of the time is spent in Python, which holds the GIL.
_MIN_NODES_FOR_THREADS = 400


def _draw_sample(problem: Problem) -> tuple[Problem, int]:
    """Return a sample of the distinct rows, if needed, and their total number."""
    is_included = has_nonzero_norm(problem.X, problem.metric) & (problem.weights > 0)
    included = np.flatnonzero(is_included)
    if len(included) <= SAMPLE_SIZE:
        return problem, len(included)
    X = (
        problem.X
        if is_included.all()
        else select_samples(problem.X, included, problem.metric)
    )
    distinct, inverse = find_distinct_rows(X, problem.metric)
    if len(distinct) <= SAMPLE_SIZE:
        return problem, len(distinct)
    # The distinct rows are sorted by value, so the order of the rows has no effect.
    chosen = np.random.default_rng(problem.seed).permutation(len(distinct))[
        :SAMPLE_SIZE
    ]
    weights = np.bincount(inverse, problem.weights[included])
    return problem.select_rows(included[distinct[chosen]], weights[chosen]), len(
        distinct
    )


@open_thread_pool()  # BLAS on one thread always rounds the same way.
def search_candidates(
    problem: Problem,
    choose_view: Callable[[Pool], View],
    advance: ProgressCallback = ignore_progress,
) -> tuple[Pool, View | None]:
    """Return the pool and, if that was built on a sample, the view of all rows.

    The graph of all rows is expensive. So for a large problem `choose_view` first picks
    one view from the pool of the sample, and the final pool has only that view.
    """
    sample, n_distinct = _draw_sample(problem)
    base = View(Geometry("prepared", None, problem.metric), sample)
    if base.n_nodes < 2:
        return Pool.create_empty(base), None
    table = Table(sample, base.node_rows, base.nodes.weights)
    views = list(generate_views(base, table))
    if sample is problem:
        baselines, groups = _evaluate_views(base, table, views)
        return build_pool(base, table, baselines, groups, base.n_nodes), None
    if len(views) == 1:
        full_view = View(base.geometry, problem, advance)
        baselines, groups = _evaluate_views(base, table, views, full_view)
    else:
        baselines, groups = _evaluate_views(base, table, views)
        pool = build_pool(base, table, baselines, groups, base.n_nodes)
        view = choose_view(pool) if pool.entries else base
        full_view = View(view.geometry, problem, advance)
        groups = [evaluate_view(view, full_view)]
    return build_pool(base, table, baselines, groups, n_distinct), full_view


def _evaluate_views(
    base: View, table: Table, views: list[View], full_view: View | None = None
) -> tuple[Baselines, list[EntryGroup]]:
    """Compute the baselines and evaluate each view, as concurrent jobs.

    The views come first, so that the job on `full_view` runs on the calling thread,
    where it can be interrupted.
    """
    base.communities.get_coarse_labels()  # Computed once, before the jobs share it.
    jobs: list[Callable[[], Any]] = [
        *(partial(evaluate_view, view, full_view) for view in views),
        partial(compute_baselines, base, table),
    ]
    is_parallel = base.n_nodes >= _MIN_NODES_FOR_THREADS
    with open_thread_pool(is_parallel) as map_jobs:
        *groups, baselines = map_jobs(operator.call, jobs)
    return baselines, groups
