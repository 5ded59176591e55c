"""Features of partitions in the columns of a table, which all views share."""

import numpy as np

from skcq._auto.features.base import Clusters, Features
from skcq._auto.views import Table

_MAX_NODES = 512
_MAX_COLUMNS = 96
_MAX_COMPONENTS = 6
# Each cluster's covariance is shrunk toward the pooled one as if by this many rows.
_PRIOR_SIZE = 4
_NAMES = (
    "columns_explained",
    "columns_involved",
    "columns_concentration",
    "columns_discrete",
    "diagonal_likelihood",
    "tied_likelihood",
    "full_likelihood",
    "full_bic",
)


def compute_column_features(table: Table, labelings: np.ndarray) -> Features:
    """Measure how many columns each labeling explains, and its Gaussian likelihoods."""
    if not table.has_columns or not np.ptp(table.X[:_MAX_NODES], axis=0).any():
        return {name: np.zeros(len(labelings)) for name in _NAMES}
    X = table.X[:_MAX_NODES].astype(np.float64)
    weights = table.node_weights[:_MAX_NODES]
    columns = np.flatnonzero(np.ptp(X, axis=0))
    columns = columns[:: -(-len(columns) // _MAX_COLUMNS)]
    X = X[:, columns] - np.average(X[:, columns], axis=0, weights=weights)
    X /= np.abs(X).max(axis=0)
    X /= np.sqrt(np.average(X**2, axis=0, weights=weights))
    clusters = Clusters.from_sample(labelings, weights)

    variances = clusters.average_rows(X**2) - clusters.average_rows(X) ** 2
    pooled = clusters.sum_clusters(clusters.fractions[:, None] * variances)
    # Corrected for the variance that any partition into as many clusters explains.
    chance = np.minimum((clusters.counts[:, None] - 1) / weights.sum(), 0.99)
    explained = np.maximum(1 - pooled / (1 - chance), 0) + 1e-6
    totals = explained.sum(axis=1)
    shrunk = _shrink(clusters, variances, pooled) + 0.02
    diagonal = (
        -clusters.sum_clusters(clusters.fractions * np.log(shrunk).sum(axis=1)) / 2
    )
    entropy = -clusters.sum_clusters(clusters.fractions * np.log(clusters.fractions))

    components = _whiten(X, weights)
    n_components = components.shape[1]
    means = clusters.average_rows(components)
    products = (components[:, :, None] * components[:, None]).reshape(len(X), -1)
    covariances = clusters.average_rows(products) - (
        means[:, :, None] * means[:, None]
    ).reshape(len(means), -1)
    tied = clusters.sum_clusters(clusters.fractions[:, None] * covariances)

    def compute_log_determinants(matrices: np.ndarray) -> np.ndarray:
        matrices = matrices.reshape(-1, n_components, n_components)
        return np.linalg.slogdet(matrices + 1e-4 * np.eye(n_components))[1]

    log_determinants = compute_log_determinants(_shrink(clusters, covariances, tied))
    full = -clusters.sum_clusters(clusters.fractions * log_determinants) / 2 - entropy
    n_parameters = (clusters.counts - 1) * (n_components + 1) * (n_components + 2) / 2
    values = (
        explained.mean(axis=1),
        (explained > 0.15).mean(axis=1),
        np.log((explained**2).sum(axis=1) / totals**2),
        explained @ table.statistics.is_discrete[columns] / totals,
        np.arcsinh(diagonal - entropy),
        np.arcsinh(3 * (-compute_log_determinants(tied) / 2 - entropy)),
        np.arcsinh(3 * full),
        np.arcsinh(3 * (full - n_parameters * np.log(len(X)) / (2 * weights.sum()))),
    )
    return dict(zip(_NAMES, values, strict=True))


def _shrink(clusters: Clusters, moments: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    factors = (_PRIOR_SIZE / (clusters.sizes + _PRIOR_SIZE))[:, None]
    return (1 - factors) * moments + factors * pooled.repeat(clusters.counts, axis=0)


def _whiten(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the leading principal components of centered rows, at unit variance."""
    variances, axes = np.linalg.eigh((X.T * weights) @ X / weights.sum())
    leading = np.flatnonzero(variances > 1e-6 * variances[-1])[-_MAX_COMPONENTS:]
    return X @ axes[:, leading] / np.sqrt(variances[leading])
