"""Cluster text, embeddings and tables without knowing the number of clusters."""

from skcq import metrics
from skcq._auto import AutoClustering, ClusterChanges, compare_clusters
from skcq._pickle_paths import register_stored_paths
from skcq.cluster import (
    CommunityClustering,
    LeaderClustering,
    SeededAgglomerative,
    deduplicate,
)
from skcq.inspection import (
    ClusterAssessment,
    ClusterMapDisplay,
    ClusterReport,
    ClusterRules,
    ClusterSummary,
    CriteriaDisplay,
    DendrogramDisplay,
    ProfileDisplay,
    SignatureDisplay,
    assess_clusters,
    describe_clusters,
    extract_rules,
)
from skcq.model_selection import NoSplit, ThresholdSearchCV
from skcq.preprocessing import ClusterPreprocessor

register_stored_paths()

__version__ = "0.3.0"

__all__ = [
    "AutoClustering",
    "ClusterAssessment",
    "ClusterChanges",
    "ClusterMapDisplay",
    "ClusterPreprocessor",
    "ClusterReport",
    "ClusterRules",
    "ClusterSummary",
    "CommunityClustering",
    "CriteriaDisplay",
    "DendrogramDisplay",
    "LeaderClustering",
    "NoSplit",
    "ProfileDisplay",
    "SeededAgglomerative",
    "SignatureDisplay",
    "ThresholdSearchCV",
    "assess_clusters",
    "compare_clusters",
    "deduplicate",
    "describe_clusters",
    "extract_rules",
    "metrics",
]
