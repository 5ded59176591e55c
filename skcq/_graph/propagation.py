"""Extend a partial labeling of the nodes along nearest-neighbor lists."""

import numpy as np

from skcq._graph.knn import Neighbors


def propagate_labels(neighbors: Neighbors, labels: np.ndarray) -> np.ndarray:
    """Give each node labeled -1 the label of its nearest labeled neighbor, repeatedly.

    Labels spread among the nearest few neighbors before the farther ones are used, so
    that they follow thin shapes. Nodes without a path to a labeled one stay -1.
    """
    # The last entry serves the index -1, which pads the lists.
    labels = np.append(np.maximum(labels, -1), -1).astype(np.int64)
    is_labeled = labels >= 0
    for n_neighbors in (3, 8, None):
        unlabeled = np.flatnonzero(~is_labeled[:-1])
        columns = np.array(
            neighbors.indices[unlabeled, :n_neighbors].T, np.intp, order="C"
        )
        while (is_reached := is_labeled.take(columns).any(axis=0)).any():
            reached = unlabeled[is_reached]
            votes = labels[neighbors.indices[reached, :n_neighbors]]
            labels[reached] = votes[np.arange(len(votes)), (votes >= 0).argmax(axis=1)]
            is_labeled[reached] = True
            unlabeled = unlabeled[~is_reached]
            columns = columns.compress(~is_reached, axis=1)
    return labels[:-1]
