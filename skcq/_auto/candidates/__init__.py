"""The candidate generators. To add one, write its module and list it here."""

from skcq._auto.candidates.base import Candidate, CandidateGenerator
from skcq._auto.candidates.communities import (
    CommunityGenerator,
    SparseCommunityGenerator,
)
from skcq._auto.candidates.density import DensityGenerator
from skcq._auto.candidates.kmeans import KMeansGenerator
from skcq._auto.candidates.leader import LeaderGenerator
from skcq._auto.candidates.mixtures import MixtureGenerator
from skcq._auto.candidates.trees import (
    AverageLinkageGenerator,
    SingleLinkageGenerator,
    WardGenerator,
)

__all__ = ["GENERATORS", "Candidate", "CandidateGenerator"]

# Where several generators give the same partition, the first is credited with it.
GENERATORS: tuple[CandidateGenerator, ...] = (
    CommunityGenerator(),
    KMeansGenerator(),
    WardGenerator(),
    AverageLinkageGenerator(),
    SparseCommunityGenerator(),
    SingleLinkageGenerator(),
    LeaderGenerator(),
    MixtureGenerator(),
    DensityGenerator(),
)
