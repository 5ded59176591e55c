"""Near-duplicate detection (`deduplicate`)."""

import numpy as np

from skcq._distances.duplicates import find_distinct_rows
from skcq._distances.metrics import get_metric_properties
from skcq._leader.driver import fit_clusters
from skcq._leader.parameters import check_parameters
from skcq._typing import Data
from skcq._validation.arrays import check_rows
from skcq._validation.dask import check_not_dask


def deduplicate(X: Data, threshold: float, *, metric: str = "cosine") -> np.ndarray:
    """Return the index of each row's representative among its near-duplicates.

    Rows are processed in order, and a row becomes a representative unless an earlier
    representative is nearer than `threshold`. So every row is within `threshold` of its
    representative, and no two representatives are. Equal rows share a representative,
    and a row whose distances are undefined, such as an all-zero row under cosine,
    represents itself. The search is exact. For a stream, use
    ``LeaderClustering(center="first")``.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, in descending order of preference.
    threshold : float
        A positive distance. Under cosine that is ``1 - similarity``.
    metric : str, default="cosine"
        One of "cosine", "euclidean", "correlation", "haversine", "jaccard".

    Returns
    -------
    ndarray of shape (n_samples,)
        Row indices. ``np.unique`` of them gives the rows to keep.

    Examples
    --------
    >>> from skcq import deduplicate
    >>> deduplicate([[0], [10], [1], [11], [2]], 1.5, metric="euclidean")
    array([0, 1, 0, 1, 4])
    """
    parameters = check_parameters(threshold, metric, center="first")
    check_not_dask(X, "LeaderClustering(center='first') reads one block by block.")
    rows = check_rows(X, parameters.metric)
    n_rows = rows.shape[0]
    _, labels = fit_clusters(rows, np.ones(n_rows), parameters)

    # A nearer representative can appear between two equal rows, so every copy of a row
    # takes the label of its first occurrence.
    properties = get_metric_properties(parameters.metric)
    first_indices, inverse = find_distinct_rows(
        properties.map_rows(rows), properties.base
    )
    labels = labels[first_indices[inverse]]
    unique_labels, representatives = np.unique(labels, return_index=True)
    representatives = representatives[unique_labels.searchsorted(labels)]
    return np.where(labels < 0, np.arange(n_rows), representatives)
