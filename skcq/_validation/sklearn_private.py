"""The only module that uses private names of scikit-learn."""

import sys
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import sklearn.metrics
import sklearn.model_selection
from sklearn.cluster import HDBSCAN
from sklearn.cluster._hdbscan._tree import tree_to_labels
from sklearn.metrics.pairwise import _VALID_METRICS
from sklearn.utils import _safe_indexing as safe_indexing

from skcq._runtime.errors import warn_caller

__all__ = ["EXTERNAL_METRICS", "has_callbacks", "register_scorers", "safe_indexing"]

# SciPy has removed "wminkowski".
EXTERNAL_METRICS = sorted(set(_VALID_METRICS) - {"wminkowski"})

# These objects copy the scorer names into their parameter constraints on import. Only
# those of modules that were imported before skcq need an update.
_SCORING_CONSUMERS = {
    "sklearn.metrics": ["check_scoring"],
    "sklearn.model_selection": [
        "GridSearchCV",
        "cross_val_score",
        "cross_validate",
        "learning_curve",
        "permutation_test_score",
        "validation_curve",
    ],
    "sklearn.model_selection._search_successive_halving": ["HalvingGridSearchCV"],
    "sklearn.feature_selection": ["SequentialFeatureSelector"],
    "sklearn.inspection": ["permutation_importance"],
}


def has_callbacks(estimator: object) -> bool:
    """Return whether callbacks are set on `estimator`, or propagated to it."""
    return hasattr(estimator, "_skl_callbacks")


def register_scorers(scorers: Mapping[str, Callable[..., float]]) -> None:
    """Make scorers available by name wherever scikit-learn takes `scoring`."""
    try:
        from sklearn.metrics._scorer import _SCORERS

        taken = [name for name in scorers if name in _SCORERS]
        _SCORERS.update({name: scorers[name] for name in scorers if name not in taken})
        for options in _iter_scoring_options():
            options.update(scorers)
        problem = f"The scorer names {taken} are already taken" if taken else ""
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        version = f"scikit-learn {sklearn.__version__}"
        problem = f"skcq could not register its scorers with {version} ({error!r})"
    if problem:
        warn_caller(f"{problem}. Pass skcq.metrics.get_scorer(name) instead of a name.")


def _iter_scoring_options() -> Iterator[set[str]]:
    for module, names in _SCORING_CONSUMERS.items():
        for name in names if module in sys.modules else []:
            owner = getattr(sys.modules[module], name)
            constraints = getattr(owner, "_skl_parameter_constraints", None)
            for constraint in (constraints or owner._parameter_constraints)["scoring"]:
                if isinstance(getattr(constraint, "options", None), set):
                    yield constraint.options


def extract_hdbscan_labels(
    model: HDBSCAN, min_cluster_size: int, method: str
) -> np.ndarray:
    """Return the labels that a fitted `model` gives under another cluster selection."""
    return tree_to_labels(model._single_linkage_tree_, min_cluster_size, method)[0]
