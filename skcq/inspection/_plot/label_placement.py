"""Placement of text labels without overlap. This module imports matplotlib."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from skcq._typing import BoolArray, FloatArray

# Candidate offsets from an anchor, nearest first: a golden-angle spiral.
_STEPS = np.arange(700)
_SPIRAL = np.sqrt(_STEPS) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * _STEPS)
_OFFSETS = np.column_stack([_SPIRAL.real, _SPIRAL.imag])
# The cost of covering a whole cluster, as a distance from the anchor in font sizes.
_COVERED_CLUSTER_COST = 30
_GRID_SIZE = 150


class LabelPlacer(Artist):
    """Position `texts` near their `anchors` each time the axes are drawn.

    The texts therefore do not overlap after zooming or resizing. Earlier texts have
    priority, a text without a free position is hidden, and `lines` connects each moved
    text to its anchor. Positions that cover a low total weight of `points` are
    preferred; the `point_weights` of a cluster sum to 1.
    """

    zorder = -1  # Runs before the texts and the lines are drawn.

    def __init__(
        self,
        texts: list[Text],
        lines: LineCollection,
        anchors: FloatArray,
        points: FloatArray,
        point_weights: FloatArray,
    ) -> None:
        super().__init__()
        self._texts = texts
        self._lines = lines
        self._anchors = anchors
        self._points = points
        self._point_weights = point_weights
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        ax = self.axes
        assert isinstance(ax, Axes)
        to_data = ax.transData.inverted().transform
        anchors = ax.transData.transform(self._anchors)
        low, high = ax.bbox.get_points()
        weights = _SummedAreaTable(
            ax.transData.transform(self._points), self._point_weights, ax.bbox
        )
        boxes = np.empty((0, 4))  # The center and half size of each placed text.
        segments = np.full((len(anchors), 2, 2), np.nan)
        for i, (text, anchor) in enumerate(zip(self._texts, anchors, strict=True)):
            text.set(visible=ax.bbox.contains(*anchor), position=self._anchors[i])
            if not text.get_visible():
                continue
            font_size = text.get_fontproperties().get_size()
            em = np.asarray(renderer.points_to_pixels(font_size), float).item()
            size = np.asarray(text.get_window_extent(renderer).size)
            half_size = size / 2 + 0.35 * em
            centers = anchor + _OFFSETS * 0.6 * em
            centers = np.clip(centers, low + half_size, high - half_size)
            centers = centers[~_find_overlaps(centers, half_size, boxes)]
            if not len(centers) or (2 * half_size > high - low).any():
                text.set_visible(False)
                continue
            covered = weights.sum_boxes(centers - half_size, centers + half_size)
            costs = np.hypot(*(centers - anchor).T) / em
            center = centers[np.argmin(costs + _COVERED_CLUSTER_COST * covered)]
            text.set_position(tuple(to_data(center)))
            boxes = np.vstack([boxes, [*center, *half_size]])
            inner = half_size - 0.3 * em
            line_end = np.clip(anchor, center - inner, center + inner)
            segments[i] = to_data([anchor, line_end])
        self._lines.set_segments(list(segments))


def _find_overlaps(
    centers: FloatArray, half_size: FloatArray, boxes: FloatArray
) -> BoolArray:
    """Return a mask of the `centers` at which a box would overlap one of `boxes`."""
    overlaps_x, overlaps_y = (
        np.abs(centers[:, axis, None] - boxes[:, axis])
        < half_size[axis] + boxes[:, 2 + axis]
        for axis in range(2)
    )
    return (overlaps_x & overlaps_y).any(axis=1)


class _SummedAreaTable:
    """The total weight of the points inside any box, on a grid over `bounds`."""

    def __init__(self, points: FloatArray, weights: FloatArray, bounds: Bbox) -> None:
        self._bounds = bounds
        ranges = [tuple(bounds.intervalx), tuple(bounds.intervaly)]
        histogram = np.histogramdd(points, _GRID_SIZE, ranges, weights=weights)[0]
        self._sums = np.pad(histogram.cumsum(axis=0).cumsum(axis=1), (1, 0))

    def sum_boxes(self, lower: FloatArray, upper: FloatArray) -> FloatArray:
        corners = (np.array([lower, upper]) - self._bounds.p0) / self._bounds.size
        indices = np.round(corners * _GRID_SIZE).astype(int)
        (x0, y0), (x1, y1) = indices.transpose(0, 2, 1)
        sums = self._sums
        return sums[x1, y1] - sums[x0, y1] - sums[x1, y0] + sums[x0, y0]
