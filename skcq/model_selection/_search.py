"""The estimator that searches for the best threshold."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin, MetaEstimatorMixin
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcq._arrays.labels import build_size_filter_table, renumber_labels
from skcq._arrays.rows import Rows
from skcq._base import CentroidMixin, StoredEstimator
from skcq._distances.metrics import get_canonical_metric
from skcq._runtime.errors import warn_caller
from skcq._runtime.tasks import FitTask, fit_method, report_fit
from skcq._typing import Data, IntArray, MetricLike, RandomStateLike
from skcq._validation.arrays import check_features, check_rows
from skcq._validation.dask import remap_lazy_labels
from skcq._validation.frames import collect_if_lazy
from skcq._validation.pipelines import (
    get_clusterer_metric,
    get_final_step,
    is_active_step,
    iter_steps,
    replace_clusterer,
    unwrap_estimator,
)
from skcq._validation.sklearn_private import has_callbacks
from skcq.metrics import get_scorer
from skcq.model_selection._config import SearchConfig, Split
from skcq.model_selection._inputs import SearchInputs
from skcq.model_selection._migration import migrate_search_state
from skcq.model_selection._routing import add_consumers, route_score_metadata
from skcq.model_selection._scoring import (
    RefitLike,
    ScoringLike,
    apply_scorer,
    check_scoring,
)
from skcq.model_selection._search_loop import SearchOutcome, run_search
from skcq.model_selection._setup import (
    attach_metric_params,
    make_default_estimator,
    prepare_search,
)


def _check_refit(search: ThresholdSearchCV) -> bool:
    if not search.refit:
        raise AttributeError(
            "This method requires best_estimator_; set refit=True (got refit=False)."
        )
    return True


def _can_predict(search: ThresholdSearchCV) -> bool:
    estimator = getattr(search, "best_estimator_", search.estimator)
    return _check_refit(search) and (estimator is None or hasattr(estimator, "predict"))


class ThresholdSearchCV(
    CentroidMixin, ClusterMixin, MetaEstimatorMixin, StoredEstimator
):
    """Cluster at the threshold that scores best on internal criteria.

    It fits a clusterer at many thresholds, scores all partitions in one pass over the
    distances, and refits the best candidate. It is a clusterer itself, so it can be the
    last step of a pipeline.

    Parameters
    ----------
    estimator : clusterer or pipeline that ends in one, default=None
        None is ``LeaderClustering(metric=metric_, n_refinements=5)``; under "jaccard" a
        leader with ``center="first"``; and an average linkage tree under a metric that
        the leader cannot refine. A pipeline's features are transformed once for each
        split. The tree of a :class:`SeededAgglomerative` and the graph of a
        :class:`CommunityClustering` are built once, from all rows.
    thresholds : int or list, default=20
        The candidates, or the maximum number to derive from the data: three quarters
        evenly spaced in the log of the cluster count, and the rest near the best.
    metric : str or callable, default="auto"
        The metric of the criteria, and of the default estimator. "auto" is the metric
        of `estimator`. Without one it is cosine for rows that have unit norm, or are
        non-negative and mostly zeros, and otherwise Euclidean.
    scoring : str, scorer, list or dict, default="consensus"
        As in :class:`~sklearn.model_selection.GridSearchCV`; supervised scorers need
        `y`. "consensus" computes C1-C4 and the silhouette, and ranks the candidates by
        the rule in the user guide. Ties go to the coarser partition.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate to all rows. With several scorers, the name of
        the one that selects it. A callable gets `cv_results_` and returns an index.
    cv : int, splitter or iterable, default=None
        None fits and scores the same rows, using ``labels_``. An int gives shuffled
        folds. With folds or a splitter, held-out rows are labeled by ``predict``.
    param_name : str, default=None
        The clusterer's parameter to search. None uses the first of "threshold",
        "distance_threshold", "eps" and "resolution" that exists.
    min_clusters : int, default=2
        A candidate with fewer clusters, not counting outlier clusters, is ineligible.
        With 1, data that clusters no better than a null model gives one cluster.
    max_clusters : int, default=None
        A candidate with more clusters is ineligible. If no threshold gives so few, a
        leader keeps its largest clusters. None is no limit for the consensus, and half
        the number of compared rows for other scores.
    min_cluster_size : int or float, default=1
        Smaller clusters are labeled -1 and are not counted. A float is a fraction of
        the rows. `best_estimator_` keeps these clusters.
    max_samples : int or None, default=10_000
        Candidates are compared on a random sample of at most this many rows, in
        quadratic time. Explicit bounds also hold for the fit to all rows.
    error_score : float or "raise", default=np.nan
        The score of a candidate whose fit or scoring fails.
    n_jobs : int, default=None
        The number of joblib workers that fit candidates. Without workers, each fit and
        the criteria already use all cores.
    random_state : int, RandomState instance or None, default=0
        Seeds the sample and the folds.
    verbose : int, default=0
        If positive, show a progress bar for the tasks "search" and "refit".

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The labels of all rows under the best candidate.
    n_clusters_ : int
        The number of clusters in `labels_`, not counting -1.
    cluster_centers_ : {ndarray, sparse array} of shape (n_clusters, n_features)
        The centroids of the best candidate, if it has any.
    metric_ : str or callable
        The metric of the criteria.
    best_threshold_ : float
        The best value of the parameter.
    best_thresholds_ : dict
        The best value according to each criterion.
    near_optimal_ : dict
        For each criterion, the values within 5% of the best on its scaled curve.
    cv_results_ : dict
        The columns of :class:`~sklearn.model_selection.GridSearchCV`, and "threshold",
        "n_clusters" and "n_nonsingleton_clusters". Under "consensus",
        "mean_test_score" is the consensus, and "mean_test_c1" and so on are the
        criteria. Greater is always better. Ineligible candidates are ranked last.
    best_estimator_ : estimator
        The best candidate, fitted to all rows.
    best_index_ : int
        Its index in `cv_results_`.
    best_params_ : dict
        Its value of the parameter, by name.
    best_score_ : float
        Its score. A consensus is comparable only within one search.
    scorer_ : scorer or dict
        The scorers.
    multimetric_ : bool
        Whether there are several scorers.
    n_splits_ : int
        The number of splits.
    refit_time_ : float
        The duration of the refit in seconds.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        The feature names, if X had any.

    References
    ----------
    Raskutti and Leckie, *An Evaluation of Criteria for Measuring the Quality of
    Clusters*, sections 3 and 4.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skcq import ThresholdSearchCV
    >>> X, _ = make_blobs(300, n_features=5, centers=7, random_state=0)
    >>> search = ThresholdSearchCV().fit(X)
    >>> search.n_clusters_, search.metric_
    (7, 'euclidean')
    """

    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # The splitter requests it.

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        thresholds: int | ArrayLike = 20,
        *,
        metric: MetricLike = "auto",
        scoring: ScoringLike = "consensus",
        refit: RefitLike = True,
        cv: int | BaseCrossValidator | Iterable[Split] | None = None,
        param_name: str | None = None,
        min_clusters: int = 2,
        max_clusters: int | None = None,
        min_cluster_size: int | float = 1,
        max_samples: int | None = 10_000,
        error_score: float | Literal["raise"] = np.nan,
        n_jobs: int | None = None,
        random_state: RandomStateLike = 0,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.thresholds = thresholds
        self.metric = metric
        self.scoring = scoring
        self.refit = refit
        self.cv = cv
        self.param_name = param_name
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.min_cluster_size = min_cluster_size
        self.max_samples = max_samples
        self.error_score = error_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @fit_method
    def fit(
        self,
        X: Data,
        y: Data = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Compare the candidates, and fit the best one to all rows.

        It warns if no candidate is within the bounds, and if the best one is at either
        end of a list of thresholds.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or the input of the pipeline in `estimator`.
        y : array-like of shape (n_samples,), default=None
            The true classes, for supervised scorers.
        groups : array-like of shape (n_samples,), default=None
            The group labels, for a group splitter.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w copies of the row, for the clusterer and the scores.
            Weights with a mean below 1 are scaled to mean 1.
        **params : dict
            With metadata routing enabled, metadata for the pipeline steps, clusterer,
            splitter and scorers that request it. `groups` and `sample_weight` then
            follow the requests too.

        Returns
        -------
        self
            The fitted search.
        """
        X = collect_if_lazy(X)
        params |= {"groups": groups, "sample_weight": sample_weight}
        config, inputs = prepare_search(self, X, collect_if_lazy(y), params)
        with report_fit(self, X) as task:
            if not has_callbacks(self):  # Skip the task tree, and keep `verbose`.
                task = replace(task, context=None)
            outcome = self._fit_prepared(config, inputs, task)
        if not callable(self.refit):
            self._warn_about_selection(config, outcome)
        return self

    def _fit_prepared(
        self, config: SearchConfig, inputs: SearchInputs, task: FitTask
    ) -> SearchOutcome:
        self._clear_fitted_attributes()
        self.metric_ = config.metric[0]
        if inputs.features is inputs.X:
            has_names = hasattr(inputs.X, "columns")
            check_features(self, inputs.X if has_names else inputs.rows, reset=True)
        steps = (step for _, step in iter_steps(inputs.pipeline))
        self._copy_feature_attributes(next(filter(is_active_step, steps)))

        outcome = run_search(config, inputs, task)
        self._store_results(outcome, config.parameter.full_name)
        # Maps the labels of best_estimator_ to labels_, for `min_cluster_size`.
        self._label_table: IntArray | None = None
        if (model := outcome.model) is not None:
            if hasattr(inputs.features, "columns"):
                check_features(model, inputs.features, reset=True)
            self.best_estimator_ = replace_clusterer(inputs.pipeline, model)
            if min_size := config.compute_min_size(inputs):
                self._label_table = build_size_filter_table(
                    model.labels_, inputs.weights, min_size
                )
            self.labels_ = self._filter_labels(model.labels_)
            self.refit_time_ = outcome.refit_time
            self.n_clusters_ = int(renumber_labels(self.labels_).max()) + 1
        return outcome

    def _store_results(self, outcome: SearchOutcome, param_name: str) -> None:
        results = outcome.results
        scoring = results.scoring
        index = outcome.best_index
        self.cv_results_ = results.build_table(param_name)
        self._eligible = results.eligible
        self.n_splits_ = results.n_splits
        self.multimetric_ = scoring.single_name is None
        self.scorer_ = (
            scoring.scorers if self.multimetric_ else scoring.scorers["score"]
        )
        self.best_index_ = index
        self.best_params_ = self.cv_results_["params"][index]
        self.best_threshold_ = self.best_params_[param_name]
        self.best_score_ = float(results.mean_scores[scoring.refit_key][index])
        self.best_thresholds_ = {}
        self.near_optimal_ = {}
        for key in scoring.scorers:
            if (best_index := results.find_best_index(key)) is not None:
                name = scoring.single_name or key
                self.best_thresholds_[name] = results.trials[best_index].value
                self.near_optimal_[name] = results.find_near_optimal_values(key)

    def _warn_about_selection(
        self, config: SearchConfig, outcome: SearchOutcome
    ) -> None:
        if outcome.bound_violation:
            warn_caller(
                f"No candidate has between min_clusters={self.min_clusters} and "
                f"max_clusters={self.max_clusters} clusters, not counting outlier "
                f"clusters. Keeping the nearest, {self.best_params_}. Check these "
                "bounds, thresholds and metric."
            )
        elif config.has_explicit_values and outcome.results.is_at_boundary(
            outcome.best_index
        ):
            warn_caller(
                f"The best candidate, {self.best_params_}, is at the end of the list "
                "in thresholds, so a better value may lie beyond it. Extend the list, "
                "or pass a number of candidates."
            )

    @available_if(_check_refit)
    def fit_predict(
        self,
        X: Data,
        y: Data = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> IntArray:
        """Call :meth:`fit`, and return `labels_`.

        Parameters
        ----------
        X, y, groups, sample_weight, **params
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        return self.fit(X, y, groups, sample_weight, **params).labels_

    @available_if(_can_predict)
    def predict(self, X: Data) -> IntArray:
        """Label rows with `best_estimator_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        check_is_fitted(self)
        return self._filter_labels(self.best_estimator_.predict(collect_if_lazy(X)))

    def _filter_labels(self, labels: IntArray) -> IntArray:
        if self._label_table is None:
            return labels
        return remap_lazy_labels(self._label_table, labels)

    @available_if(_check_refit)
    def score(
        self,
        X: Data,
        y: Data = None,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> float:
        """Score with the scorer that `refit` selects; for a consensus, the silhouette.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,), default=None
            The true classes, for a supervised scorer.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w copies of the row.
        **params : dict
            With metadata routing enabled, metadata that the scorer requests.

        Returns
        -------
        float
            Greater is better.
        """
        check_is_fitted(self)
        scoring = check_scoring(self.scoring, self.refit)
        return apply_scorer(
            scoring.scorers.get(scoring.refit_key) or get_scorer("silhouette"),
            self.best_estimator_ if self._label_table is None else self,
            collect_if_lazy(X),
            collect_if_lazy(y),
            attach_metric_params(self, self.metric_),
            route_score_metadata(
                self, scoring, params | {"sample_weight": sample_weight}
            ),
        )

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing to the steps, clusterer, splitter and scorers.

        Returns
        -------
        MetadataRouter
            The router.
        """
        scoring = check_scoring(self.scoring, self.refit)
        return add_consumers(super().get_metadata_routing(), self, scoring)

    @property
    def cluster_centers_(self) -> Rows:
        centers = self._clusterer.cluster_centers_
        if (table := self._label_table) is None:
            return centers
        return centers[table.argsort()[len(table) - self.n_clusters_ :]]

    @property
    def _clusterer(self) -> BaseEstimator:
        return get_final_step(getattr(self, "best_estimator_", self.estimator))

    @property
    def _centroid_metric(self) -> MetricLike:
        if self._clusterer is not None:
            return get_canonical_metric(get_clusterer_metric(self._clusterer)[0])
        if self.metric == "auto":
            return "euclidean"
        return get_canonical_metric(self.metric)

    def _has_centroids(self) -> bool:
        required = "cluster_centers_" if hasattr(self, "labels_") else "transform"
        if self._clusterer is not None and not hasattr(self._clusterer, required):
            raise AttributeError(f"{self._clusterer!r} has no centroids.")
        return _check_refit(self) and super()._has_centroids()

    def _checked_for_centroids(self, X: Data) -> Rows:
        clusterer, features, _ = unwrap_estimator(self.best_estimator_, X)
        return check_rows(features, self._centroid_metric, clusterer, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        estimator = self.estimator
        if estimator is None:
            estimator = make_default_estimator(get_canonical_metric(self.metric))
        tags.input_tags = get_tags(estimator).input_tags
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_search_state(state))
