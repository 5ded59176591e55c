"""Internal cluster validity criteria, and scorers made from them."""

from skcq.metrics._criteria import (
    c1_total_distance,
    c2_separated_clusters,
    c3_object_positioning,
    c4_correctly_positioned,
)
from skcq.metrics._indices import (
    davies_bouldin_score,
    dunn_score,
    silhouette_samples,
    silhouette_score,
)
from skcq.metrics._scorers import ClusterScorer, get_scorer, make_cluster_scorer
from skcq.metrics._signature import cluster_signature, signature_correlation

__all__ = [
    "ClusterScorer",
    "c1_total_distance",
    "c2_separated_clusters",
    "c3_object_positioning",
    "c4_correctly_positioned",
    "cluster_signature",
    "davies_bouldin_score",
    "dunn_score",
    "get_scorer",
    "make_cluster_scorer",
    "signature_correlation",
    "silhouette_samples",
    "silhouette_score",
]
