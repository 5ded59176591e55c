"""A linear map under which the neighborhoods of the rows are round."""

import numpy as np

from skcq._distances.pairwise import compute_distance_matrix

_N_NEIGHBORS = 10
# Each iteration finds the neighbors again, under the map of the previous one.
_N_ITERATIONS = 3
# No direction is stretched as if its variance were below this fraction of the mean.
_MIN_RELATIVE_VARIANCE = 0.02


def compute_local_axes(X: np.ndarray) -> np.ndarray:
    """Return the square matrix that whitens the differences between neighbors in X."""
    n_rows, n_features = X.shape
    axes = np.eye(n_features)
    for _ in range(_N_ITERATIONS):
        distances = compute_distance_matrix(X @ axes, np.arange(n_rows), "euclidean")
        neighbors = distances.argpartition(_N_NEIGHBORS)[:, : _N_NEIGHBORS + 1]
        differences = (X[neighbors] - X[:, None]).reshape(-1, n_features)
        variances, axes = np.linalg.eigh(differences.T @ differences / len(differences))
        axes /= np.sqrt(variances + _MIN_RELATIVE_VARIANCE * variances.mean() + 1e-300)
    return axes
