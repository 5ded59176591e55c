"""Random draws that the task generators share."""

import numpy as np


def draw_log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def draw_count(rng, low, high):
    """Draw an integer from `low` to `high`, uniformly on a log scale."""
    return int(min(draw_log_uniform(rng, low, high + 1), high))


def draw_row_count(rng, minimum=20):
    """Draw mostly small row counts, which are cheap, and a few large ones."""
    low, high = [(20, 120), (120, 700), (700, 2000), (2000, 9000)][
        rng.choice(4, p=[0.12, 0.56, 0.25, 0.07])
    ]
    return max(draw_count(rng, low, high), int(minimum))


def draw_proportions(rng, n_classes):
    """Draw class proportions that are equal, moderately unequal or very unequal."""
    deviation = rng.choice([0, 0.3, 0.7, 1.3], p=[0.35, 0.25, 0.25, 0.15])
    proportions = rng.lognormal(0, deviation, n_classes)
    return proportions / proportions.sum()


def draw_classes(rng, n_classes, n_rows=None, min_size=6):
    """Draw a sorted class for each row."""
    n_rows = n_rows or draw_row_count(rng, 2 * min_size * n_classes)
    sizes = np.maximum(draw_proportions(rng, n_classes) * n_rows, min_size)
    return np.arange(n_classes).repeat(sizes.astype(int))


def draw_rotation(rng, n_features):
    return np.linalg.qr(rng.normal(size=(n_features, n_features)))[0]


def draw_noise(rng, shape):
    """Draw unimodal noise of about unit variance, from a random distribution."""
    match rng.choice(
        ["normal", "student", "uniform", "skewed"], p=[0.6, 0.15, 0.1, 0.15]
    ):
        case "normal":
            return rng.normal(size=shape)
        case "student":
            degrees = rng.uniform(4, 10)
            radii = np.sqrt((degrees - 2) / rng.chisquare(degrees, (shape[0], 1)))
            return rng.normal(size=shape) * radii
        case "uniform":
            return rng.uniform(-1.7, 1.7, shape)
    gamma_shape = draw_log_uniform(rng, 1, 8)
    return (rng.gamma(gamma_shape, size=shape) - gamma_shape) / np.sqrt(gamma_shape)
