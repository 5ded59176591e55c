"""The content of a report: plain values that the templates and scripts display."""

from dataclasses import dataclass, field
from typing import NamedTuple

# The values of `MapPoints.clusters` for noise, and for a cluster that is not listed.
NOISE = -1
UNLISTED = -2


class Verdict(NamedTuple):
    structure: str
    headline: str
    explanation: str


@dataclass
class Feature:
    """A column's median, or the fraction of rows with a level or term, in all rows."""

    title: str
    value: str
    fraction: float | None
    histogram: list[int] | None


@dataclass
class ProfileEntry:
    """The value in one cluster of `ReportContent.features[feature]`."""

    feature: int
    value: str
    fraction: float | None
    histogram: list[int] | None


@dataclass
class Subtopic:
    name: str
    size: int


@dataclass
class ClusterEntry:
    """One cluster.

    A long name is divided into `name` and `details`. `exemplars` index `RowSample`.
    """

    label: str
    name: str
    short_name: str
    size: int
    percentage: str
    color: str
    details: str = ""
    anchor: list[float] | None = None
    profile: list[ProfileEntry] = field(default_factory=list)
    subtopics: list[Subtopic] = field(default_factory=list)
    exemplars: list[int] = field(default_factory=list)


@dataclass
class MapPoints:
    """A point for each leading row of `RowSample` or, without rows, for each cluster.

    `clusters` are indices into `ReportContent.clusters`, and `sizes` are in pixels.
    """

    x: list[float]
    y: list[float]
    clusters: list[int]
    sizes: list[int]
    axis_names: list[str] | None


@dataclass
class RowSample:
    """The embedded rows, with their positions in X, clusters and formatted cells."""

    columns: list[str]
    positions: list[int]
    clusters: list[int]
    cells: list[list[str]]
    is_sample: bool


class Change(NamedTuple):
    """A change after a refit. `after` pairs labels with their indices, if listed."""

    kind: str
    before: list[str]
    after: list[tuple[str, int | None]]
    size_before: float
    size_after: float


class ReportContent(NamedTuple):
    """Everything in a report. `clusters` lists the largest cluster first."""

    title: str
    model_name: str
    verdict: Verdict
    row_count: int
    cluster_count: int
    noise_count: int
    noise_color: str
    clusters: list[ClusterEntry]
    features: list[Feature]
    has_terms: bool
    points: MapPoints
    rows: RowSample | None
    decisions: list[tuple[str, str]]
    changes: list[Change] | None
    disclosure: str
