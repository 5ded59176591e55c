"""Report the tasks of a fit to scikit-learn's callbacks and to `verbose`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Self, cast

from sklearn.base import BaseEstimator
from sklearn.callback import CallbackContext, with_callbacks

from skcq._runtime.errors import rollback_on_error
from skcq._runtime.progress import ProgressCallback, ignore_progress, show_progress
from skcq._typing import Data


def fit_method[Method: Callable[..., object]](method: Method) -> Method:
    """Decorate a method that calls `report_fit`.

    The rollback is outermost, so that a failed fit still tears down its callbacks.
    """
    return cast(Method, rollback_on_error(with_callbacks(method)))


@dataclass
class FitTask:
    """A node in the task tree of a fit. `FitTask()` reports nothing.

    Attributes
    ----------
    advance : callable
        Advances the progress bar of this task by a number of units.
    stop_requested : bool
        Whether a callback requested a stop when this task ended.
    """

    estimator: BaseEstimator | None = None
    X: Data = None
    verbose: int = 0
    context: CallbackContext | None = None
    advance: ProgressCallback = ignore_progress
    stop_requested: bool = False

    @contextmanager
    def run_subtask(
        self,
        name: str,
        total: int = 1,
        unit: str = "step",
        *,
        max_subtasks: int | None = 0,
        propagate_to: BaseEstimator | None = None,
    ) -> Iterator[Self]:
        """Run the next subtask, with a progress bar of `total` units under `verbose`.

        The subtasks of a subtask reach the callbacks, and share its progress bar.
        A fit of the estimator `propagate_to` within the block reports as this subtask.
        """
        context = self.context and self.context.subcontext(
            name, max_subtasks=max_subtasks
        )
        with (
            show_progress(self.verbose, name, total, unit) as advance,
            # Before the hooks, since the inner fit calls the propagated ones itself.
            nullcontext()
            if context is None or propagate_to is None
            else context.propagate_callback_context(propagate_to),
        ):
            subtask = replace(self, verbose=0, context=context)
            if self.verbose:
                subtask.advance = advance
            with subtask._call_hooks():
                yield subtask

    @contextmanager
    def _call_hooks(self, *, ends_fitted: bool = False) -> Iterator[None]:
        if self.context is None:
            yield
            return
        self.context.call_on_fit_task_begin(estimator=self.estimator, X=self.X)
        yield
        self.stop_requested = self.context.call_on_fit_task_end(
            estimator=self.estimator,
            X=self.X,
            reconstruction_attributes={} if ends_fitted else None,
        )


@contextmanager
def report_fit(
    estimator: BaseEstimator, X: Data, max_subtasks: int | None = None
) -> Iterator[FitTask]:
    """Yield the root task of a fit. The block must leave `estimator` fitted."""
    context = estimator._init_callback_context(max_subtasks=max_subtasks)
    task = FitTask(estimator, X, getattr(estimator, "verbose", 0), context)
    with task._call_hooks(ends_fitted=True):
        yield task
