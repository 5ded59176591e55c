"""Ranking of the scored candidates, and the table `cv_results_`."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from skcq._criteria.consensus import (
    GROUP_COUNT,
    HAS_COVERAGE,
    SELECTION_SCORE,
    SEPARATED_COUNT,
    compute_consensus,
    find_near_optimal,
)
from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.model_selection._scoring import Scoring
from skcq.model_selection._trials import ClusterBounds, Trial

# The keys of the timing columns. They contain a space to differ from scorer names.
FIT_TIME = "fit time"
SCORE_TIME = "score time"


@dataclass
class SearchResults:
    """The candidates and their scores.

    Attributes
    ----------
    trials : list of Trial
        The candidates.
    columns : dict
        An array of shape (n_candidates, n_splits) for each score and time.
    eligible : ndarray of shape (n_candidates,)
        A mask of the candidates that can be selected.
    requires_coverage : bool
        Whether well-separated clusters count only if they cover a tenth of the rows.
    """

    trials: list[Trial]
    columns: dict[str, FloatArray]
    scoring: Scoring
    eligible: BoolArray
    requires_coverage: bool = True

    def __post_init__(self) -> None:
        values = [trial.value for trial in self.trials]
        self._is_numeric = all(isinstance(value, Real) for value in values)
        self.values = np.array(values) if self._is_numeric else np.fromiter(values, "O")
        self.n_clusters = np.array([trial.n_clusters for trial in self.trials])
        self.n_splits = self.columns[FIT_TIME].shape[1]
        self._split_scores = {key: self.columns[key] for key in self.scoring.scorers}
        if (key := self.scoring.consensus_key) is not None:
            self._split_scores = {key: self._compute_consensus()} | self._split_scores
        with np.errstate(invalid="ignore"):
            self.mean_scores = {
                key: scores.mean(axis=1) for key, scores in self._split_scores.items()
            }

    def _compute_consensus(self) -> FloatArray:
        columns = (
            self.columns[SELECTION_SCORE],
            self._get_separated_counts(),
            self.columns[GROUP_COUNT],
        )
        inputs = (self._mask_ineligible(column.T) for column in columns)
        return np.array(list(map(compute_consensus, *inputs, strict=True))).T

    def _get_separated_counts(self) -> FloatArray:
        counts = self.columns[SEPARATED_COUNT]
        if self.requires_coverage:
            return np.where(self.columns[HAS_COVERAGE] == 0, 0, counts)
        return counts

    def _mask_ineligible(self, scores: FloatArray) -> FloatArray:
        return np.where(self.eligible, scores, np.nan)

    def merge(self, other: SearchResults) -> SearchResults:
        """Return the candidates of both results, sorted by value."""
        order = np.append(self.values, other.values).argsort()
        trials = self.trials + other.trials
        return replace(
            self,
            trials=[trials[index] for index in order],
            columns={
                key: np.vstack([column, other.columns[key]])[order]
                for key, column in self.columns.items()
            },
            eligible=np.append(self.eligible, other.eligible)[order],
        )

    def compute_ranks(self, key: str) -> IntArray:
        """Rank from 1, ignoring rounding error. Ineligible candidates are last."""
        scores = self._mask_ineligible(self.mean_scores[key])
        has_score = ~np.isnan(scores)
        scale = np.abs(scores[np.isfinite(scores)]).max(initial=0) or 1
        rounded = np.round(scores / scale, 11)
        n_better = np.count_nonzero(rounded > rounded[:, None], axis=1)
        return 1 + np.where(has_score, n_better, np.count_nonzero(has_score))

    def find_best_index(self, key: str) -> int | None:
        """Return the best candidate (the coarsest of ties), or None without scores."""
        if np.isnan(self._mask_ineligible(self.mean_scores[key])).all():
            return None
        tied = np.flatnonzero(self.compute_ranks(key) == 1)
        if self._is_numeric:
            tied = tied[np.argsort(-self.values[tied])]
        return int(tied[self.n_clusters[tied].argmin()])

    def find_nearest_index(self, bounds: ClusterBounds) -> int:
        """Return the fallback for when no eligible candidate has a score."""
        violations = self.n_clusters - self.n_clusters.clip(bounds.low, bounds.high)
        sort_keys = [
            [trial.error is not None for trial in self.trials],
            ~self.eligible,
            bounds.is_enforced_by_refit & (violations < 0),
            np.abs(violations),
            np.isnan(self.mean_scores[self.scoring.refit_key]),
            self.n_clusters,
        ]
        return int(np.lexsort(np.array(sort_keys)[::-1])[0])

    def is_well_separated(self, index: int) -> bool:
        """Return whether nearly all clusters of a candidate are well separated."""
        if self.scoring.consensus_key is None:
            return False
        return bool(self._get_separated_counts()[index].min() > 0)

    def find_most_separated_index(self) -> int | None:
        """Return the candidate with the most well-separated clusters, at any coverage.

        It is None if no eligible candidate has any.
        """
        counts = self._mask_ineligible(self.columns[SEPARATED_COUNT].min(axis=1))
        return int(np.nanargmax(counts)) if np.any(counts > 0) else None

    def is_at_boundary(self, index: int) -> bool:
        """Return whether a candidate has the smallest or the greatest value."""
        if not self._is_numeric or not np.ptp(self.values * 1.0):
            return False
        return self.values[index] in (self.values.min(), self.values.max())

    def find_near_optimal_values(self, key: str) -> np.ndarray:
        """Return the values within 5% of the best on the scaled curve."""
        scores = self._mask_ineligible(self.mean_scores[key])
        return self.values[find_near_optimal(scores)]

    def build_table(self, param_name: str) -> dict[str, Any]:
        """Return `cv_results_`, with the most informative columns first."""
        table: dict[str, Any] = {
            "threshold": self.values,
            "n_clusters": self.n_clusters,
            "n_nonsingleton_clusters": np.array(
                [np.count_nonzero(trial.sizes > 1) for trial in self.trials]
            ),
        }
        for key, means in self.mean_scores.items():
            table[f"mean_test_{key}"] = means
        for key in self.mean_scores:
            table[f"rank_test_{key}"] = self.compute_ranks(key)
        with np.errstate(invalid="ignore"):
            for key, scores in self._split_scores.items():
                table[f"std_test_{key}"] = scores.std(axis=1)
        for key, scores in self._split_scores.items():
            table |= {f"split{i}_test_{key}": split for i, split in enumerate(scores.T)}
        for step, key in (("fit", FIT_TIME), ("score", SCORE_TIME)):
            table[f"mean_{step}_time"] = self.columns[key].mean(axis=1)
            table[f"std_{step}_time"] = self.columns[key].std(axis=1)
        table[f"param_{param_name}"] = np.ma.MaskedArray(self.values, mask=False)
        table["params"] = [{param_name: trial.value} for trial in self.trials]
        return table
