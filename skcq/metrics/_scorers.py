"""Scorers that evaluate a clusterer without true labels."""

import inspect
from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from skcq._criteria.formulas import CRITERIA
from skcq._criteria.scoring import (
    DEFAULT_SCORERS,
    BaseScorer,
    predict_pipeline_labels,
    score_labels,
)
from skcq._typing import Data
from skcq._validation.frames import collect_if_lazy
from skcq._validation.parameters import check_bool, check_option
from skcq._validation.pipelines import (
    get_clusterer_metric,
    unwrap_estimator,
)
from skcq._validation.sklearn_private import register_scorers
from skcq.metrics import _criteria, _indices

FUNCTIONS: dict[str, Callable[..., float]] = {
    "c1": _criteria.c1_total_distance,
    "c2": _criteria.c2_separated_clusters,
    "c3": _criteria.c3_object_positioning,
    "c4": _criteria.c4_correctly_positioned,
    "dunn": _indices.dunn_score,
    "davies_bouldin": _indices.davies_bouldin_score,
    "silhouette": _indices.silhouette_score,
}


class ClusterScorer(BaseScorer):
    """A ``scorer(estimator, X, y=None)`` for clusterers. Greater is better.

    Get one from :func:`get_scorer` or :func:`make_cluster_scorer`, which describe the
    parameters. It scores the labels of ``predict``, or of a fresh ``fit_predict`` for
    a clusterer without one, on the features that the clusterer sees at the end of any
    pipeline. The score is NaN for fewer than two clusters or only singletons.

    Examples
    --------
    >>> from skcq.metrics import get_scorer
    >>> get_scorer("c3")
    make_cluster_scorer(c3_object_positioning, greater_is_better=False, \
penalize_singletons=True)
    """

    def __call__(
        self,
        estimator: BaseEstimator,
        X: Data,
        y: object = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Score a fitted clusterer, or a pipeline that ends in one, on X."""
        # Two executions of a lazy query may order the rows differently.
        X = collect_if_lazy(X)
        clusterer, inputs, features = unwrap_estimator(estimator, X, self.after_step)
        labels = predict_pipeline_labels(estimator, X, clusterer, inputs)
        metric = get_clusterer_metric(clusterer)
        return score_labels(self, features, labels, metric, sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Set whether metadata routing passes `sample_weight` to this scorer.

        Parameters
        ----------
        sample_weight : bool, str or None
            True to request it, False to decline it, None to raise if it is passed, or
            the alias under which it is passed.

        Returns
        -------
        self
            The updated scorer.
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs metadata routing. Enable it with "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if sample_weight and not self._accept_sample_weight():
            raise ValueError(
                f"{self!r} cannot request sample_weight={sample_weight!r}: its "
                "score_func has no parameter sample_weight."
            )
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=sample_weight)
        self._metadata_request = request
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the metadata request.

        Returns
        -------
        MetadataRequest
            As for scikit-learn's scorers, it auto-requests `sample_weight` if the
            function accepts it, unless :meth:`set_score_request` was called.
        """
        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=repr(self))
        if self._accept_sample_weight():
            # With auto-requests disabled, passing weights raises until one is set.
            request.score.requests["sample_weight"] = None
            request.score.add_auto_request("sample_weight")
        return request

    def _accept_sample_weight(self) -> bool:
        # Without metadata routing, scikit-learn's searches call this on each scorer.
        return "sample_weight" in inspect.signature(self.score_func).parameters

    def __repr__(self) -> str:
        options: dict[str, object] = {"greater_is_better": self.greater_is_better}
        if self.after_step is not None:
            options["after_step"] = self.after_step
        options |= self.kwargs
        arguments = ", ".join(f"{key}={value!r}" for key, value in options.items())
        name = getattr(self.score_func, "__name__", repr(self.score_func))
        return f"make_cluster_scorer({name}, {arguments})"


def make_cluster_scorer(
    score_func: Callable[..., float],
    *,
    greater_is_better: bool = True,
    after_step: str | None = None,
    **kwargs: Any,
) -> ClusterScorer:
    """Make a scorer from a function ``score_func(X, labels)``.

    Parameters
    ----------
    score_func : callable
        If it has a parameter `metric` it gets the clusterer's, with its arguments as
        `metric_params` or as keywords. If it has `noise_label` it gets -1.
    greater_is_better : bool, default=True
        If False, the scorer negates the function.
    after_step : str, default=None
        Score the output of this step of a pipeline, not the clusterer's input. Use it
        when a search changes later steps, since scores from different feature spaces
        are not comparable.
    **kwargs : dict
        Passed to `score_func`.

    Returns
    -------
    ClusterScorer
        For any `scoring` parameter of scikit-learn.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.metrics import calinski_harabasz_score
    >>> from skcq.metrics import make_cluster_scorer
    >>> X = [[0], [1], [10], [11]]
    >>> make_cluster_scorer(calinski_harabasz_score)(KMeans(2).fit(X), X)
    200.0
    """
    if not callable(score_func):
        raise ValueError(
            f"score_func must be a function of (X, labels); got {score_func!r}. For a "
            "name, call get_scorer."
        )
    if kwargs:  # Raise for a misspelled option now, not in each split of a search.
        inspect.signature(score_func).bind_partial(**kwargs)
    greater_is_better = check_bool("greater_is_better", greater_is_better)
    return ClusterScorer(score_func, greater_is_better, after_step, kwargs)


def get_scorer(name: str, **kwargs: Any) -> ClusterScorer:
    """Return one of skcq's scorers.

    The names also work as `scoring` in any process that has imported skcq. The objects
    work everywhere, also in a search nested inside parallel cross-validation.

    Parameters
    ----------
    name : str
        One of "c1", "c2", "c3", "c4", "dunn", "davies_bouldin", "silhouette". C1-C3
        and Davies-Bouldin are negated, and "c3" penalizes singletons.
    **kwargs : dict
        `after_step` as in :func:`make_cluster_scorer`, `metric` to override the
        clusterer's, and the criterion's other options.

    Returns
    -------
    ClusterScorer
        For any `scoring` parameter of scikit-learn.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from skcq.metrics import get_scorer
    >>> X = [[0], [1], [10], [11]]
    >>> get_scorer("c1")(KMeans(2).fit(X), X)
    -12.0
    """
    criterion = CRITERIA[check_option("name", name, CRITERIA)]
    if name == "c3":
        kwargs = {"penalize_singletons": True} | kwargs
    return make_cluster_scorer(
        FUNCTIONS[name], greater_is_better=criterion.greater_is_better, **kwargs
    )


_SCORERS = {name: get_scorer(name) for name in CRITERIA}
DEFAULT_SCORERS.update(_SCORERS)
register_scorers(_SCORERS)
