"""Descriptions and plots of clusters."""

from skcq.inspection._assessment import ClusterAssessment, assess_clusters
from skcq.inspection._describe.describe import describe_clusters
from skcq.inspection._describe.summary import ClusterSummary
from skcq.inspection._plot.cluster_map import ClusterMapDisplay
from skcq.inspection._plot.criteria import CriteriaDisplay
from skcq.inspection._plot.dendrogram import DendrogramDisplay
from skcq.inspection._plot.profile import ProfileDisplay
from skcq.inspection._plot.signature import SignatureDisplay
from skcq.inspection._report.report import ClusterReport
from skcq.inspection._rules.extraction import extract_rules
from skcq.inspection._rules.rules import ClusterRules

__all__ = [
    "ClusterAssessment",
    "ClusterMapDisplay",
    "ClusterReport",
    "ClusterRules",
    "ClusterSummary",
    "CriteriaDisplay",
    "DendrogramDisplay",
    "ProfileDisplay",
    "SignatureDisplay",
    "assess_clusters",
    "describe_clusters",
    "extract_rules",
]
