"""A latitude and a longitude column, which together are a position on the sphere."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from skcq._columns.amounts import AmountType, find_quantity
from skcq._columns.base import AmountColumn, FitContext, UninformativeColumnError
from skcq._columns.containers import RawColumn, RawTable
from skcq._columns.parsing import split_name
from skcq._columns.scaling import compute_total_variance, fit_isotropic_scale
from skcq._typing import FloatArray

type Axis = Literal["latitude", "longitude"]

_AXES: dict[str, Axis] = {
    **dict.fromkeys(("lat", "latitude"), "latitude"),
    **dict.fromkeys(("lon", "lng", "long", "longitude"), "longitude"),
}
_MAX_DEGREES = {"latitude": 90, "longitude": 360}
# Below this fraction of the variance, the vertical feature is omitted.
_MIN_VERTICAL_VARIANCE = 0.01


def _parse_name(name: str) -> tuple[Axis, list[str]] | None:
    """Return the axis in a name such as "pickup_lat", and the other words."""
    words = split_name(name)
    for word in words:
        if word in _AXES:
            return _AXES[word], [other for other in words if other != word]
    return None


@dataclass(frozen=True, eq=False)
class GeographicType(AmountType):
    """A position as a 3-D point, in the axes north, east and up at the mean position.

    Euclidean distances are proportional to chord lengths. The latitude column yields
    the first feature, and the longitude column the others.

    Attributes
    ----------
    axis : {"latitude", "longitude"}
    partner_index : int
        The index of the column with the other coordinate.
    partner_notation, partner_sentinels
        How that column is parsed.
    center : ndarray of shape (3,)
    projection : ndarray of shape (3, n_features)
    """

    name = "geographic"

    axis: Axis = "latitude"
    partner_index: int = 0
    partner_notation: str = ""
    partner_sentinels: tuple[float, ...] = ()
    center: FloatArray = field(default_factory=lambda: np.zeros(3))
    projection: FloatArray = field(default_factory=lambda: np.eye(3))

    @classmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> AmountColumn | None:
        if (parsed_name := _parse_name(raw.name)) is None:
            return None
        axis, qualifiers = parsed_name
        other_axis: Axis = "longitude" if axis == "latitude" else "latitude"
        for index, other in table.items():
            if _parse_name(other.name) != (other_axis, qualifiers):
                continue
            column = cls._read_degrees(raw, table, axis)
            partner = cls._read_degrees(other, table, other_axis)
            if column is None or partner is None:
                return None
            assert isinstance(column.type, cls)
            assert isinstance(partner.type, cls)
            reader = replace(
                column.type,
                partner_index=index,
                partner_notation=partner.type.notation,
                partner_sentinels=partner.sentinels,
            )
            return replace(column, type=reader, axis=axis, partner=partner)
        return None

    @classmethod
    def matches_name(cls, name: str) -> bool:
        return _parse_name(name) is not None

    @property
    def dependencies(self) -> tuple[int, ...]:
        return (self.partner_index,)

    def read(self, raw: RawColumn, table: RawTable) -> AmountColumn:
        reader = AmountType(self.partner_notation, self.partner_sentinels)
        partner = reader.read(table[self.partner_index], table)
        return replace(super().read(raw, table), axis=self.axis, partner=partner)

    def fit(self, column: AmountColumn, context: FitContext) -> Self:
        points = self._compute_points(column)
        weights = context.weights * ~np.isnan(points[:, 0])
        if not weights.any():
            raise UninformativeColumnError("empty")
        center = np.average(np.nan_to_num(points), axis=0, weights=weights)
        longitude = np.arctan2(center[1], center[0])
        east = np.array([-np.sin(longitude), np.cos(longitude), 0])
        up = center / np.linalg.norm(center)
        # The two columns together have the variance of two numeric columns.
        scale = 2**0.5 * fit_isotropic_scale(points, weights)
        axes = scale * np.column_stack([np.cross(up, east), east, up])
        if self.axis == "latitude":
            return replace(self, center=center, projection=axes[:, :1])
        vertical_fraction = compute_total_variance(points @ axes[:, 2:], weights) / 2
        stop = 3 if vertical_fraction > _MIN_VERTICAL_VARIANCE else 2
        return replace(self, center=center, projection=axes[:, 1:stop])

    def transform(self, column: AmountColumn) -> FloatArray:
        return (self._compute_points(column) - self.center) @ self.projection

    def get_feature_names(self, name: str) -> list[str]:
        suffixes = ["north"] if self.axis == "latitude" else ["east", "up"]
        return [f"{name}_{suffix}" for suffix in suffixes[: self.projection.shape[1]]]

    def _describe_encoding(self, column: AmountColumn) -> str:
        assert column.partner is not None
        return f"{self.axis}, one position on the sphere with {column.partner.name!r}"

    @classmethod
    def _read_degrees(
        cls, raw: RawColumn, table: RawTable, axis: Axis
    ) -> AmountColumn | None:
        if find_quantity(raw) != "number":
            return None
        column = cls(axis=axis)._parse_training_data(raw, table, force=False)
        if column is None or column.type.find_drop_reason(column, len(table)):
            return None
        is_in_range = np.nanmax(np.abs(column.values)) <= _MAX_DEGREES[axis]
        return column if is_in_range else None

    def _compute_points(self, column: AmountColumn) -> FloatArray:
        """Return the positions on the unit sphere, with NaN rows where missing."""
        assert column.partner is not None
        angles = np.radians([column.values, column.partner.values])
        angles[:, np.isnan(angles).any(axis=0)] = np.nan
        latitudes, longitudes = angles if self.axis == "latitude" else angles[::-1]
        radii = np.cos(latitudes)
        return np.column_stack(
            [radii * np.cos(longitudes), radii * np.sin(longitudes), np.sin(latitudes)]
        )
