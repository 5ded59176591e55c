"""The correlation between two validity signatures."""

from collections.abc import Mapping, Sequence

import numpy as np

type Signature = Mapping[str, Sequence[float] | np.ndarray]


def correlate_signatures(a: Signature, b: Signature) -> tuple[float, list[str]]:
    """Return C_p, and a description of each point and curve that it excludes."""
    names = [name for name in a if name in b and name != "n_clusters"]
    if not names:
        raise ValueError(
            f"The signatures share no criterion; got {list(a)} and {list(b)}."
        )
    correlations = []
    exclusions = []
    for name in names:
        if len(a[name]) != len(b[name]):
            raise ValueError(
                f"The signatures must score equally many partitions; {name!r} has "
                f"{len(a[name])} values in one and {len(b[name])} in the other."
            )
        curves = np.array([a[name], b[name]], dtype=np.float64)
        is_finite = np.isfinite(curves).all(axis=0)
        if not is_finite.all():
            exclusions.append(f"{np.sum(~is_finite)} point(s) of {name!r} (not finite)")
        if any(map(_is_constant, curves[:, is_finite])):
            exclusions.append(f"the curve {name!r} (constant)")
        else:
            correlations.append(np.corrcoef(curves[:, is_finite]).flat[1])
    return float(np.mean(correlations)) if correlations else np.nan, exclusions


def _is_constant(curve: np.ndarray) -> bool:
    return len(curve) < 2 or np.ptp(curve) <= 1e-12 * np.abs(curve).max()
