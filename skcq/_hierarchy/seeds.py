"""Seeds: groups of rows, summarized by their moments."""

from typing import NamedTuple

import numpy as np

from skcq._arrays.labels import factorize_labels
from skcq._arrays.rows import Rows, compute_inverse_norms, stack_rows
from skcq._distances.moments import (
    compute_group_maxima,
    compute_group_means,
    compute_group_sums,
    compute_group_weights,
    divide_sums,
)
from skcq._distances.paired import compute_paired_distances


class Seeds(NamedTuple):
    """The moments of each seed's rows."""

    weights: np.ndarray
    means: Rows
    centers: Rows  # The means; under cosine, the means of the normalized rows.
    variances: np.ndarray  # The mean squared distance to the center.
    radii: np.ndarray  # The maximum distance to the center, by `convert_to_length`.


def convert_to_length(distance: np.ndarray, metric: str) -> np.ndarray:
    """Map distances monotonically to lengths that obey the triangle inequality."""
    return np.sqrt(2 * distance) if metric == "cosine" else distance


def convert_to_distance(length: np.ndarray, metric: str) -> np.ndarray:
    """Invert `convert_to_length`."""
    return np.minimum(length**2 / 2, 2) if metric == "cosine" else length


def build_singleton_seeds(X: Rows, weights: np.ndarray) -> Seeds:
    """Return a seed for each row, without copying X."""
    return Seeds(weights, X, X, *np.zeros((2, len(weights))))


def summarize_seeds(
    X: Rows, labels: np.ndarray, weights: np.ndarray, metric: str
) -> Seeds:
    """Return a seed for each of the labels 0, 1, ..., ignoring rows labeled -1."""
    n_seeds = labels.max() + 1
    totals = compute_group_weights(labels, n_seeds, weights)
    centers = means = compute_group_means(X, labels, n_seeds, weights)
    if metric == "cosine":
        factors = weights * compute_inverse_norms(X)
        centers = divide_sums(compute_group_sums(X, labels, n_seeds, factors), totals)
    distances = compute_paired_distances(X, centers, labels, metric)
    variances = compute_group_weights(labels, n_seeds, weights * distances**2) / totals
    radii = convert_to_length(compute_group_maxima(labels, n_seeds, distances), metric)
    return Seeds(totals, means, centers, variances, radii)


def merge_seeds(
    blocks: list[tuple[np.ndarray, Seeds]], metric: str
) -> tuple[np.ndarray, Seeds]:
    """Merge the `(ids, seeds)` of several blocks by id. Radii become upper bounds."""
    labels, ids = factorize_labels(np.concatenate([ids for ids, _ in blocks]))
    fields = zip(*(seeds for _, seeds in blocks), strict=True)
    parts = Seeds(*(stack_rows(list(field)) for field in fields))
    n_seeds = len(ids)
    totals = compute_group_weights(labels, n_seeds, parts.weights)
    means = compute_group_means(parts.means, labels, n_seeds, parts.weights)
    centers = compute_group_means(parts.centers, labels, n_seeds, parts.weights)
    shifts = compute_paired_distances(parts.centers, centers, labels, metric)
    squared_errors = parts.weights * (parts.variances + shifts**2)
    variances = compute_group_weights(labels, n_seeds, squared_errors) / totals
    radius_bounds = parts.radii + convert_to_length(shifts, metric)
    radii = compute_group_maxima(labels, n_seeds, radius_bounds)
    return ids, Seeds(totals, means, centers, variances, radii)


def compute_height_bounds(seeds: Seeds, linkage: str, metric: str) -> np.ndarray:
    """Return for each seed an upper bound on the height of the tree of its rows."""
    if linkage == "ward":
        return np.sqrt(2 * seeds.weights * seeds.variances)
    return convert_to_distance(2 * seeds.radii, metric)
