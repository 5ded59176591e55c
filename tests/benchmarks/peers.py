"""Common methods of clustering without a number of clusters, given the metric."""

import random

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.neighbors import kneighbors_graph
lazy import igraph
lazy from evoc import EVoC
lazy from umap import UMAP


def compute_distance_matrix(X, metric):
    matrix = pairwise_distances(X.astype(np.float64), metric=metric)
    return (matrix + matrix.T) / 2


def select_by_silhouette(compute_labels, matrix):
    """Return the best `compute_labels(n_clusters)` of 20 values from 2 to 180."""
    counts = np.unique(np.geomspace(2, min(180, len(matrix) // 2), 20).round())
    labelings = (compute_labels(int(count)) for count in counts)
    return max(
        (labels for labels in labelings if len(set(labels)) > 1),
        key=lambda labels: silhouette_score(matrix, labels, metric="precomputed"),
    )


def run_hdbscan(X, metric):
    model = HDBSCAN(metric="precomputed", copy=True)
    return model.fit_predict(compute_distance_matrix(X, metric))


def run_kmeans(X, metric):
    return select_by_silhouette(
        lambda n_clusters: KMeans(n_clusters, random_state=0).fit_predict(X),
        compute_distance_matrix(X, metric),
    )


def run_average_linkage(X, metric):
    matrix = compute_distance_matrix(X, metric)
    tree = linkage(squareform(matrix, checks=False), "average")
    return select_by_silhouette(
        lambda n_clusters: fcluster(tree, n_clusters, "maxclust"), matrix
    )


def run_leiden(X, metric):
    """Run Leiden at resolution 1, with the Jaccard index of 20 neighbors as weights."""
    n_neighbors = min(20, X.shape[0] - 1)
    adjacency = kneighbors_graph(X, n_neighbors, metric=metric, include_self=True)
    shared = sparse.triu(adjacency @ adjacency.T, 1, "coo")
    weights = shared.data / (2 * n_neighbors - shared.data)
    mask = weights >= 1 / 15
    graph = igraph.Graph(X.shape[0], np.column_stack([shared.row, shared.col])[mask])
    random.seed(0)
    return np.array(graph.community_leiden("modularity", weights[mask]).membership)


def run_umap_hdbscan(X, metric):
    """Run UMAP and then HDBSCAN, with BERTopic's default parameters."""
    layout = UMAP(15, 5, metric=metric, min_dist=0, random_state=0).fit_transform(X)
    return HDBSCAN(min_cluster_size=10, copy=True).fit_predict(np.nan_to_num(layout))


def run_evoc(X, metric):
    return EVoC(random_state=0).fit_predict(X)
