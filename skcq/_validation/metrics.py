"""Validation of the `metric` parameter."""

from collections.abc import Collection
from typing import Any

from skcq._distances.metrics import METRIC_ALIASES, METRICS, get_canonical_metric
from skcq._typing import MetricLike
from skcq._validation.parameters import check_option
from skcq._validation.sklearn_private import EXTERNAL_METRICS


def check_metric(
    metric: MetricLike, options: Collection[str] | None = None, *, auto: bool = False
) -> Any:
    """Return the canonical name of `metric`, or the callable.

    Without `options`, any metric is valid. With `auto`, "auto" is valid too.
    """
    is_canonical = isinstance(metric, str) and metric in (options or METRICS)
    if is_canonical or (options is None and callable(metric)):
        return metric
    names = ["auto"] * auto + [*(options or METRICS | dict.fromkeys(EXTERNAL_METRICS))]
    names = [name for name in names if name not in METRIC_ALIASES]
    return check_option("metric", get_canonical_metric(metric), names)
