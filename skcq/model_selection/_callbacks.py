"""Reporting of candidate fits to scikit-learn's callbacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from sklearn.base import BaseEstimator

from skcq._runtime.tasks import FitTask, fit_method, report_fit
from skcq._typing import Data
from skcq._validation.sklearn_private import has_callbacks


class CandidateTask:
    """The task of fitting one candidate. It is created before dispatch to a worker.

    Attributes
    ----------
    stop_requested : bool
        Whether a callback of the search requested a stop when the task ended.
    """

    def __init__(self, parent: FitTask) -> None:
        self._context = parent.context and parent.context.subcontext("candidate")
        self._search = parent.estimator if parent.context else None
        self.stop_requested = False

    @contextmanager
    def report(self, model: BaseEstimator | None = None) -> Iterator[None]:
        """Call the hooks around a block, and propagate callbacks to `model`."""
        if (context := self._context) is None:
            yield
            return
        # Propagation comes first, since the fit of `model` calls the propagated hooks.
        with (
            nullcontext()
            if model is None
            else context.propagate_callback_context(model)
        ):
            context.call_on_fit_task_begin(estimator=self._search)
            try:
                yield
            finally:
                self.stop_requested = context.call_on_fit_task_end(
                    estimator=self._search
                )

    def run_private_fit(
        self, model: BaseEstimator, X: Data, fit: Callable[[], object]
    ) -> None:
        """Call `fit`, which bypasses `model.fit`, and report it as the model's fit."""
        with self.report(model):
            if has_callbacks(model):
                _run_as_root_task(model, X, fit)
            else:
                fit()


@fit_method
def _run_as_root_task(model: BaseEstimator, X: Data, fit: Callable[[], object]) -> None:
    with report_fit(model, X, max_subtasks=0):
        fit()
