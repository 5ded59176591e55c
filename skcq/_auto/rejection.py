"""The distances beyond which `reject_distant` labels a new row as -1."""

import numpy as np

from skcq._arrays.labels import group_indices

# Under a bounded metric such as cosine, an unrelated row is only a little farther from
# its neighbors than an unusual one. Under other metrics, outliers are much farther.
_BOUNDED_QUANTILE = 0.965
_QUANTILE = 0.995
_MARGIN = 1.3
# A cluster's scale is shrunk toward the overall scale as if by this many nodes.
_PRIOR_SIZE = 2


def compute_rejection_distances(
    mean_distances: np.ndarray, labels: np.ndarray, is_bounded: bool
) -> np.ndarray:
    """Return for each node the limit on a row's mean distance to its neighbors.

    The limit is the median of `mean_distances` in the node's cluster, times a high
    quantile of all nodes' ratios to their medians.
    """
    logs = np.log(mean_distances + 1e-300)
    logs -= (overall := np.median(logs))
    offsets = np.zeros(len(labels))
    for members in group_indices(labels, labels.max() + 1):
        if len(members):
            shrinkage = len(members) / (len(members) + _PRIOR_SIZE)
            offsets[members] = shrinkage * np.median(logs[members])
    is_counted = (labels >= 0) | (labels.max() < 0)
    if not is_bounded:
        quantile = np.quantile((logs - offsets)[is_counted], _QUANTILE)
        return np.exp(overall + offsets + _MARGIN * quantile)
    # Unrelated rows are equally far from all clusters, so a cluster's own scale counts
    # only as far as it stands out from the variation within clusters.
    offsets *= offsets**2 / (offsets**2 + 4 * np.var(logs - offsets) + 1e-300)
    quantile = np.quantile((logs - offsets)[is_counted], _BOUNDED_QUANTILE)
    return np.exp(overall + offsets + quantile)
