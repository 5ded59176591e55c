"""The public report."""

from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skcq._typing import Data
from skcq._validation.parameters import check_bool, check_count
from skcq.inspection._describe.describe import NameGenerator
from skcq.inspection._report.builder import ReportBuilder, ReportOptions
from skcq.inspection._text import to_single_line
lazy from skcq.inspection._report.page import render_frame, render_page

_MAX_TITLE_LENGTH = 200


class ClusterReport:
    """An interactive report on a clustering, as one HTML page that works offline.

    The page has the verdict on the structure, a sortable table of the clusters, a map
    with zoom and search, the details of the selected cluster, the treatment of each
    column, and the changes after a refit. A notebook displays it, and
    :meth:`write_html` saves it. It requires the ``report`` extra.

    Parameters
    ----------
    model : estimator
        Any fitted clusterer, or a pipeline or search that ends in one.
    X : data frame, list of str, array-like or sparse matrix
        The rows to which `model` was fitted. Other rows are labeled by its ``predict``.
    title : str, default="Cluster report"
        The heading of the page.
    documents : array-like of shape (n_samples,), default=None
        The text of each row. Pass it with embeddings or term counts, to name the
        clusters and to show and search the rows.
    feature_names : array-like of shape (n_columns,), default=None
        The names of the columns of an array.
    name_generator : callable, default=None
        As in :func:`describe_clusters`.
    embedding : array-like of shape (n_samples, 2), default=None
        The position of each row on the map. None uses the layout of
        :class:`ClusterMapDisplay`.
    include_rows : bool, default=True
        Whether the page contains rows of X, with all their columns up to 40. If False,
        it contains only summaries of clusters with at least 5 rows, and the map shows
        one circle per cluster.
    max_samples : int, default=5000
        The maximum number of rows in the page, which is also limited to 20,000 rows and
        to 4 MB of cells. The sample is stratified by cluster.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skcq import AutoClustering, ClusterReport
    >>> X, _ = make_blobs(300, centers=[[0, 0], [9, 0]], random_state=0)
    >>> report = ClusterReport(AutoClustering().fit(X), X, title="Two blobs")
    >>> report
    <ClusterReport 'Two blobs': call write_html(path) to save it>
    >>> "Clear structure" in report.to_html()
    True
    """

    def __init__(
        self,
        model: BaseEstimator,
        X: Data,
        *,
        title: str = "Cluster report",
        documents: ArrayLike | None = None,
        feature_names: ArrayLike | None = None,
        name_generator: NameGenerator | None = None,
        embedding: ArrayLike | None = None,
        include_rows: bool = True,
        max_samples: int = 5000,
    ) -> None:
        if not all(map(find_spec, ("bokeh", "jinja2"))):
            raise ImportError(
                "ClusterReport requires Bokeh and Jinja2. Install skcq's report extra, "
                "or run: pip install bokeh jinja2"
            )
        if not hasattr(model, "fit"):
            raise TypeError(
                f"model must be a fitted clusterer; got {type(model).__name__}. The "
                "order of the arguments is ClusterReport(model, X)."
            )
        self._title = to_single_line(title, _MAX_TITLE_LENGTH)
        options = ReportOptions(
            title=self._title,
            documents=documents,
            feature_names=feature_names,
            name_generator=name_generator,
            embedding=embedding,
            include_rows=check_bool("include_rows", include_rows),
            max_samples=check_count("max_samples", max_samples),
        )
        self._html = render_page(ReportBuilder(model, X, options).build())

    def to_html(self) -> str:
        """Return the page.

        Returns
        -------
        str
            A complete HTML document.
        """
        return self._html

    def write_html(self, path: str | PathLike[str]) -> None:
        """Save the page in UTF-8.

        Parameters
        ----------
        path : str or path-like
            The file, which is overwritten if it exists.
        """
        Path(path).expanduser().write_text(self._html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<ClusterReport {self._title!r}: call write_html(path) to save it>"

    def _repr_html_(self) -> str:
        return render_frame(self._html, self._title)
