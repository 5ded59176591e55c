"""The clusterers."""

from skcq.cluster._agglomerative import SeededAgglomerative
from skcq.cluster._community import CommunityClustering
from skcq.cluster._deduplication import deduplicate
from skcq.cluster._leader import LeaderClustering

__all__ = [
    "CommunityClustering",
    "LeaderClustering",
    "SeededAgglomerative",
    "deduplicate",
]
