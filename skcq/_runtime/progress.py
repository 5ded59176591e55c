"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm.auto import tqdm

type ProgressCallback = Callable[[int], object]


def ignore_progress(steps: int) -> None:
    """Ignore progress."""


@contextmanager
def show_progress(
    verbose: int, title: str, total: int, unit: str
) -> Iterator[ProgressCallback]:
    """Yield a function that advances a bar, in a terminal or a notebook."""
    if not verbose:
        yield ignore_progress
        return
    with tqdm(desc=title, total=total, unit=unit) as bar:
        # `total` may be an estimate: never exceed it, and reach it on exit.
        yield lambda steps: bar.update(min(steps, total - bar.n))
        bar.update(total - bar.n)
