"""Generated clusters of arbitrary shape, in two or three dimensions."""

import numpy as np
from scipy.spatial import KDTree

from tests.training.sampling import (
    draw_classes,
    draw_count,
    draw_log_uniform,
    draw_rotation,
    draw_row_count,
)


def _draw_positions(rng, n_rows):
    """Draw positions along a curve in [0, 1], evenly spaced or at random."""
    return np.linspace(0, 1, n_rows) if rng.random() < 0.3 else rng.random(n_rows)


def _from_polar(radii, angles):
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def _draw_shape(rng, n_rows):
    """Draw one planar shape with a radius of about 1."""
    positions = _draw_positions(rng, n_rows)
    blur = draw_log_uniform(rng, 0.015, 0.13) * rng.normal(size=(n_rows, 2))
    aspect = [1, rng.choice([1, rng.uniform(0.15, 1)])]
    match rng.choice(["blob", "blob", "disc", "box", "wedge", "arc", "ring", "wave"]):
        case "blob":
            return 0.4 * rng.normal(size=(n_rows, 2)) * aspect
        case "disc":
            return (
                _from_polar(np.sqrt(rng.random(n_rows)), 2 * np.pi * positions) * aspect
            )
        case "box":
            return rng.uniform(-1, 1, (n_rows, 2)) * aspect
        case "wedge":
            return _from_polar(2 * np.sqrt(rng.random(n_rows)), positions) - [1, 0.5]
        case "arc":
            return _from_polar(1, rng.uniform(2, 5) * positions) + blur
        case "ring":
            return _from_polar(1, 2 * np.pi * positions) + blur
    heights = rng.uniform(0, 0.5) * np.sin(rng.uniform(2, 10) * positions)
    return np.column_stack([3 * positions - 1.5, heights]) + blur


def _estimate_spacing(points):
    return np.median(KDTree(points).query(points, 5)[0][:, -1])


def make_scattered_shapes(rng):
    """Slide each shape toward the others until only a gap of a few spacings is left."""
    y = draw_classes(rng, draw_count(rng, 2, 9), min_size=20)
    gap = draw_log_uniform(rng, 0.7, 6)
    shapes = []
    for size in np.bincount(y):
        shape = _draw_shape(rng, size) @ draw_rotation(rng, 2)
        shape *= draw_log_uniform(rng, 0.5, 1.5) * (size / len(y)) ** 0.3
        if shapes:
            tree = KDTree(np.vstack(shapes))
            min_distance = gap * max(map(_estimate_spacing, [shape, *shapes]))
            step = 0.07 * draw_rotation(rng, 2)[0] * rng.choice([-1, 1])
            while np.quantile(tree.query(shape)[0], 0.01) < min_distance:
                shape += step
        shapes.append(shape)
    return _finish(rng, np.vstack(shapes), y)


def make_concentric_shapes(rng):
    y = draw_classes(rng, draw_count(rng, 2, 4), draw_row_count(rng, 250), min_size=70)
    n_features = rng.choice([2, 2, 3])
    directions = rng.normal(size=(len(y), n_features))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    radii = y + rng.choice([0, 0.3, 1]) + rng.normal(0, rng.uniform(0.02, 0.16), len(y))
    return _finish(rng, directions * radii[:, None], y)


def make_interleaved_curves(rng):
    """Draw spiral arms, parallel waves or interlocking arcs."""
    n_curves = draw_count(rng, 2, 5)
    size = draw_row_count(rng, 70 * n_curves) // n_curves
    y = np.arange(n_curves).repeat(size)
    positions = np.tile(_draw_positions(rng, size), n_curves)
    spacing = 1
    match rng.choice(["spiral", "wave", "arc"]):
        case "spiral":
            turns = rng.uniform(0.6, 1.7) * positions ** rng.uniform(0.5, 1)
            X = _from_polar(
                turns + rng.uniform(0.2, 0.5), 2 * np.pi * (turns + y / n_curves)
            )
            spacing = 1 / n_curves
        case "wave":
            heights = rng.uniform(0, 1) * np.sin(rng.uniform(2, 9) * positions)
            X = np.column_stack([rng.uniform(3, 12) * positions, y + heights])
        case "arc":
            X = _from_polar(1, np.pi * (positions + y % 2))
            X += np.column_stack(
                [rng.uniform(1, 1.3) * y, rng.uniform(0, 0.5) * (y % 2)]
            )
            spacing = 0.7
    blur = spacing * draw_log_uniform(rng, 0.008, 0.14)
    return _finish(rng, X + rng.normal(0, blur, X.shape), y)


def _finish(rng, X, y):
    """Add distant small groups or background noise to some of the tasks."""
    low, high = X.min(axis=0), X.max(axis=0)
    if rng.random() < 0.12:
        for _ in range(rng.integers(1, 5)):
            center = X.mean(axis=0) + (high - low) * draw_rotation(rng, X.shape[1])[0]
            group = rng.normal(
                center, 0.01 * (high - low), (rng.integers(3, 12), len(low))
            )
            X = np.vstack([X, group])
            y = np.append(y, np.full(len(group), y.max() + 1))
    elif rng.random() < 0.25:
        n_noise = int(len(y) * rng.uniform(0.02, 0.2))
        X = np.vstack([X, rng.uniform(low, high, (n_noise, len(low)))])
        y = np.append(y, np.full(n_noise, -1))
    if rng.random() < 0.1:
        X = np.column_stack([X, rng.normal(0, 0.02 * X.std(), len(X))])
    return X @ draw_rotation(rng, X.shape[1]), y
