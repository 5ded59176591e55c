"""Validation of parameters, with errors that name the value and the valid range."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skcq._typing import RandomStateLike

# The builtins come first, since isinstance is slow for abstract classes.
_INTEGERS = (int, Integral)
_REALS = (float, int, Real)


def check_option(name: str, value: object, options: Collection[str]) -> str:
    """Return `value` if it is one of the options."""
    if not isinstance(value, str) or value not in options:
        choices = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {choices}; got {value!r}.")
    return value


def is_integer(value: object) -> bool:
    return isinstance(value, _INTEGERS) and not isinstance(value, bool)


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` if it is an integer of at least `minimum`."""
    if not is_integer(value) or value < minimum:
        raise ValueError(
            f"{name} must be an integer of at least {minimum}; got {value!r}."
        )
    return int(value)


def is_positive(value: Any) -> bool:
    is_real = isinstance(value, _REALS) and not isinstance(value, bool)
    return is_real and float(value) > 0


def check_distance(name: str, value: Any) -> float:
    """Return `value` if it is a positive number."""
    if not is_positive(value):
        raise ValueError(f"{name} must be a positive distance; got {value!r}.")
    return float(value)


def check_bool(name: str, value: object) -> bool:
    """Return `value` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_verbose(verbose: object) -> bool:
    """Return whether to show a progress bar."""
    if isinstance(verbose, bool):
        return verbose
    return check_count("verbose", verbose, minimum=0) > 0


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def is_count_or_fraction(value: Any) -> bool:
    if is_integer(value):
        return value >= 1
    return is_positive(value) and value <= 1


def check_min_size(value: Any, total_weight: float) -> float:
    """Return `min_cluster_size`, given as a count or a fraction, as a weight."""
    if not is_count_or_fraction(value):
        raise ValueError(
            "min_cluster_size must be a positive integer, or a fraction of the rows "
            f"in (0, 1]; got {value!r}."
        )
    if is_integer(value):
        return float(value) * (value > 1)  # 1 keeps rows of any weight.
    # Rounded, since 0.07 * 100 is just above 7 in float64.
    return round(float(value) * total_weight, 6)


def check_cluster_bounds(min_clusters: object, max_clusters: object) -> None:
    """Validate `min_clusters`, and `max_clusters` unless it is None."""
    low = check_count("min_clusters", min_clusters)
    if max_clusters is not None:
        check_count("max_clusters", max_clusters, minimum=low)


def check_random_state_value(random_state: Any) -> None:
    """Validate `random_state` without creating a RandomState, which is slow."""
    if not (is_integer(random_state) and 0 <= random_state < 2**32):
        check_random_state(random_state)


def check_generator(random_state: RandomStateLike) -> np.random.Generator:
    """Return a NumPy generator seeded from `random_state`."""
    return np.random.default_rng(check_seed(random_state))


def check_seed(random_state: Any) -> int:
    """Return an integer seed derived from `random_state`."""
    if is_integer(random_state) and random_state >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
