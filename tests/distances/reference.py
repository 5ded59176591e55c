"""Reference implementation of the metrics, in float64."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import cosine_distances, haversine_distances

TIE_TOLERANCE = 1e-12


def compute_distances(A, B, metric):
    A, B = (np.atleast_2d(rows).astype(float) for rows in (A, B))
    match metric:
        case "correlation":
            centered = (rows - rows.mean(axis=1, keepdims=True) for rows in (A, B))
            return compute_distances(*centered, "cosine")
        case "cosine":
            distances = cosine_distances(A, B)
            return np.where(distances < TIE_TOLERANCE, 0, distances)
        case "jaccard":
            return cdist(A != 0, B != 0, metric)
        case "haversine":
            return haversine_distances(A, B)
        case "manhattan":
            return cdist(A, B, "cityblock")
    return cdist(A, B, metric)
