"""Selection of the principal axes onto which centers are projected for pruning."""

import numpy as np

# One float64 distance takes as long as this many pruning bounds.
EXACT_DISTANCE_COST = 50
# Projecting a row onto one axis takes as long as this many pruning bounds.
_PROJECTION_COST = 2


def select_principal_axes(
    rows: np.ndarray, centers: np.ndarray, squared_threshold: float
) -> np.ndarray | None:
    """Return the leading axes of `centers` that minimize the search cost for `rows`.

    Fewer axes make each bound cheaper, but prune fewer centers. The result has shape
    (n_axes, n_features), or is None if using all features is about as fast.
    """
    n_centers, n_features = centers.shape
    if not 64 <= n_features <= 2048 or not np.abs(centers).max() < 1e15:
        return None
    rows = np.clip(rows, -1e15, 1e15)
    sample = centers[:: max(1, n_centers // 8192)]
    _, eigenvectors = np.linalg.eigh((sample.T @ sample).astype(np.float64))
    axes = np.ascontiguousarray(eigenvectors.T[::-1], dtype=np.float32)

    row_components = rows @ axes.T
    center_components = sample[:: len(sample) // 2048 + 1] @ axes.T
    # The squared norms of the components that the loop has not reached.
    row_residuals = (row_components**2).sum(axis=1)
    center_residuals = (center_components**2).sum(axis=1)
    partial_distances = row_residuals[:, None] + center_residuals
    scores = (centers**2).sum(axis=1) - 2 * rows @ centers.T
    nearest_distances = row_residuals + scores.min(axis=1)
    limits = np.minimum(nearest_distances[:, None], min(squared_threshold, 1e38))

    best_axis_count = 0
    min_cost = 0.9 * n_features
    axis_step = max(8, n_features // 96 * 2)
    for axis_count in range(axis_step, int(0.7 * n_features), axis_step):
        if axis_count >= min_cost:
            break
        row_block = row_components[:, axis_count - axis_step : axis_count]
        center_block = center_components[:, axis_count - axis_step : axis_count]
        partial_distances -= 2 * row_block @ center_block.T
        row_residuals = np.maximum(row_residuals - (row_block**2).sum(axis=1), 0)
        center_residuals = np.maximum(
            center_residuals - (center_block**2).sum(axis=1), 0
        )
        errors = 2 * np.outer(np.sqrt(row_residuals), np.sqrt(center_residuals))
        unpruned_fraction = np.mean(partial_distances - errors <= limits)
        cost = (
            axis_count * (1 + _PROJECTION_COST * n_features / n_centers)
            + EXACT_DISTANCE_COST * unpruned_fraction * n_features
        )
        if cost < min_cost:
            best_axis_count = axis_count
            min_cost = cost
    if not best_axis_count:
        return None
    # Add a margin: `rows` is a small sample, and too few axes cost more than too many.
    return axes[: best_axis_count + max(axis_step, best_axis_count // 32 * 2)]
