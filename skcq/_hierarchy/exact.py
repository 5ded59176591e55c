"""The exact tree of a few validated rows."""

import numpy as np

from skcq._arrays.rows import Rows
from skcq._distances.metrics import bind_metric_params, get_metric_properties
from skcq._hierarchy.linkage import get_linkage_metric, link_seeds
from skcq._hierarchy.seeds import build_singleton_seeds
from skcq._typing import MetricLike


def build_exact_tree(
    X: Rows, weights: np.ndarray, linkage: str, metric: MetricLike
) -> np.ndarray:
    """Return the SciPy linkage matrix with a leaf for each row of X.

    `weights` must be positive float64, and under cosine the rows must be nonzero.
    Ward's linkage takes "euclidean", or "cosine" to normalize the rows first.
    """
    input_metric = bind_metric_params(get_linkage_metric(linkage, metric), X)
    rows = get_metric_properties(input_metric).map_rows(X)
    return link_seeds(build_singleton_seeds(rows, weights), linkage, input_metric)
