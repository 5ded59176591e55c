"""Callbacks and progress bars of ThresholdSearchCV."""

import pytest
from sklearn.base import clone
from sklearn.callback import AutoPropagatedCallbackMixin, FitCallback, ScoringMonitor
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcq import (
    CommunityClustering,
    LeaderClustering,
    SeededAgglomerative,
    ThresholdSearchCV,
)
from tests.samples import make_separated_blobs

pytestmark = pytest.mark.filterwarnings("ignore:The best candidate")

X, _ = make_separated_blobs(90)
LEADER = LeaderClustering(metric="euclidean")


class TaskRecorder(FitCallback):
    def __init__(self, max_candidates=None):
        self.max_candidates = max_candidates
        self.started = []
        self.ended = []

    def on_fit_task_begin(self, estimator, context):
        self.started.append((context.estimator_name, context.task_name))

    def on_fit_task_end(self, estimator, context):
        self.ended.append((context.estimator_name, context.task_name))
        candidate_count = self.ended.count(("ThresholdSearchCV", "candidate"))
        return candidate_count == self.max_candidates


class PropagatedRecorder(AutoPropagatedCallbackMixin, TaskRecorder):
    max_propagation_depth = None


@pytest.mark.parametrize(
    "estimator", [LEADER, SeededAgglomerative(), CommunityClustering()]
)
def test_task_tree(estimator):
    recorder = TaskRecorder()
    ThresholdSearchCV(estimator, [0.5, 9], cv=2).set_callbacks(recorder).fit(X)
    expected = ["fit", "search", *["candidate"] * 6, "refit", "candidate"]
    assert [task for _, task in recorder.started] == expected
    assert sorted(recorder.ended) == sorted(recorder.started)


def test_callback_propagates_from_pipeline_to_candidates():
    recorder = PropagatedRecorder()
    search = ThresholdSearchCV(LEADER, [0.5, 1, 2])
    make_pipeline(StandardScaler(), search).set_callbacks(recorder).fit(X)
    assert recorder.started.count(("LeaderClustering", "fit")) == 4
    assert sorted(recorder.ended) == sorted(recorder.started)
    task_count = len(recorder.started)
    search.best_estimator_.fit(X)
    assert len(recorder.started) == task_count


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_clusterer_callback_sees_fitted_candidates(n_jobs):
    monitor = ScoringMonitor(scoring_train="silhouette")
    leader = clone(LEADER).set_callbacks(monitor)
    search = ThresholdSearchCV(leader, [9, 12], n_jobs=n_jobs)
    search.set_callbacks(TaskRecorder()).fit(X)
    assert len(monitor.get_logs(select="all")) >= 1
    assert search.n_clusters_ == 3


def test_clusterer_without_callback_support_warns():
    search = ThresholdSearchCV(KMeans(), [2, 3], param_name="n_clusters")
    with pytest.warns(UserWarning, match="will not be propagated"):
        assert search.set_callbacks(PropagatedRecorder()).fit(X).n_clusters_ == 3


@pytest.mark.parametrize("thresholds", [20, [12, 9, 3, 2]])
def test_stop_request_selects_among_fitted_candidates(thresholds):
    recorder = TaskRecorder(max_candidates=2)
    search = ThresholdSearchCV(LEADER, thresholds).set_callbacks(recorder).fit(X)
    assert recorder.started.count(("ThresholdSearchCV", "candidate")) == 2 + 1
    assert len(search.cv_results_["params"]) <= 2
    assert (search.predict(X) >= 0).all()


def test_verbose_reports_the_same_tasks(capsys):
    ThresholdSearchCV(LEADER, [0.1, 12, 100], verbose=1).fit(X)
    output = capsys.readouterr().err
    assert all(text in output for text in ["search", "3/3", "refit", "1/1"])
    ThresholdSearchCV(verbose=1).fit(X)
    assert "20/20" in capsys.readouterr().err
