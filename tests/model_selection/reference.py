"""Reference implementations for the tests of the search."""

import numpy as np


def number_by_appearance(labels):
    """Renumber labels 0, 1, ... in the order of their first occurrence."""
    new_labels = {}
    return np.array([new_labels.setdefault(label, len(new_labels)) for label in labels])


def compute_centroids(X, labels):
    return np.array([X[labels == k].mean(axis=0) for k in range(labels.max() + 1)])
