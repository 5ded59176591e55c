"""Lloyd's algorithm, for k-means and for the refinement of leader clusters."""

import numpy as np

from skcq._arrays.labels import factorize_labels, map_labels
from skcq._arrays.rows import Rows, take_rows
from skcq._distances.kernels import get_tie_tolerance
from skcq._distances.moments import compute_sums_and_weights
from skcq._neighbors.centers import Assignment, Centers, QueryCache
from skcq._runtime import tuning
from skcq._runtime.progress import ProgressCallback, ignore_progress


def run_lloyd(
    X: Rows,
    weights: np.ndarray,
    centers: Centers,
    max_iter: int,
    labels: np.ndarray | None = None,
    advance: ProgressCallback = ignore_progress,
) -> tuple[Centers, Assignment]:
    """Alternate center updates and assignments, up to `max_iter` times.

    Return the last centers and the assignment to them. All `weights` are positive.
    `labels`, if given, is the partition whose means are `centers`.
    """
    cache = QueryCache(max_iter + 1)
    is_incremental = (
        max_iter > 0 and len(centers) >= tuning.MIN_CENTERS_FOR_INCREMENTAL_LLOYD
    )
    assignment = centers.find_nearest(X, cache=cache, return_distances=is_incremental)
    for iteration in range(max_iter):
        if labels is not None and labels.tobytes() == assignment.labels.tobytes():
            advance((max_iter - iteration) * len(weights))
            break
        moved = None
        if is_incremental:
            moved = _find_moved_centers(labels, assignment.labels, len(centers))
        labels, old_ids = factorize_labels(assignment.labels)
        centers = centers.replace_centers(
            *compute_sums_and_weights(X, labels, len(old_ids), weights)
        )
        if moved is not None and 0 < moved[old_ids].mean() < tuning.MAX_MOVED_FRACTION:
            previous = assignment._replace(labels=labels)
            assignment = _update_assignment(X, centers, moved[old_ids], previous, cache)
        else:
            assignment = centers.find_nearest(
                X, cache=cache, return_distances=is_incremental
            )
        advance(len(weights))
    return centers, assignment


def _find_moved_centers(
    old_labels: np.ndarray | None, new_labels: np.ndarray, n_centers: int
) -> np.ndarray:
    """Return a mask of the centers that gain or lose a row, or of all if unknown."""
    moved = np.full(n_centers + 1, old_labels is None)
    if old_labels is not None:
        changed = np.flatnonzero(old_labels != new_labels)
        moved[old_labels[changed]] = moved[new_labels[changed]] = True
    return moved[:-1]


def _update_assignment(
    X: Rows,
    centers: Centers,
    moved: np.ndarray,
    previous: Assignment,
    cache: QueryCache,
) -> Assignment:
    """Assign the rows, given that only the `moved` centers changed since `previous`.

    No unmoved center is nearer than a row's previous one. So all centers are searched
    only for rows where neither that center nor a moved one is certain to be nearest.
    """
    result = centers.select_centers(moved).find_nearest(
        X, cache=cache, return_distances=True
    )
    result.labels[:] = map_labels(np.flatnonzero(moved), result.labels)
    margins = 4 * get_tie_tolerance(previous.distances, centers.metric != "euclidean")
    gains = previous.distances - result.distances
    unchanged = (gains < -margins) & ~moved[previous.labels] & ~previous.tied
    uncertain = ~unchanged & ~(gains > margins)
    exact = centers.find_nearest(take_rows(X, uncertain), return_distances=True)
    for name in ("labels", "distances", "tied"):
        array = getattr(result, name)
        array[unchanged] = getattr(previous, name)[unchanged]
        array[uncertain] = getattr(exact, name)
    return result


def sort_centers_by_appearance(
    X: Rows, centers: Centers, assignment: Assignment
) -> tuple[Centers, np.ndarray]:
    """Drop the centers without rows, and number the others by first appearance."""
    labels = assignment.labels
    tied_rows = np.flatnonzero(assignment.tied)
    while True:
        labels, old_ids = factorize_labels(labels)
        if old_ids.tolist() == list(range(len(centers))):
            return centers, labels
        centers = centers.select_centers(old_ids)
        if len(tied_rows):  # Ties go to the lowest label, and the labels have changed.
            labels[tied_rows] = centers.find_nearest(X[tied_rows]).labels
