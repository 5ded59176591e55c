"""Lower bounds on the squared distances between rows and slots, from projections."""

import numpy as np

from skcq._neighbors.projections import Projections
from skcq._runtime.compilation import inline_jit
from skcq._runtime.simd import (
    LANES,
    add_pair_products,
    broadcast_scalar,
    convert_to_float32,
    fast_min,
    load_vector,
    mask_less_equal,
    reduce_min,
    round_up_to_lanes,
    store_vector,
)

# The minimum bound is stored for each group of this many slots.
GROUP_SIZE = 4 * LANES


def allocate_bounds(n_rows: int, n_slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Allocate the bounds of `n_rows` rows, and the minimum of each group."""
    n_groups = n_slots // GROUP_SIZE + 1
    minima = np.full((n_rows, round_up_to_lanes(n_groups)), np.inf, np.float32)
    # The padding avoids a power-of-two stride, which causes cache conflicts.
    return np.empty((n_rows, n_groups * GROUP_SIZE + LANES), np.float32), minima


@inline_jit
def _store_bounds(
    products: np.ndarray,
    rows: Projections,
    i: int,
    slots: Projections,
    slot: int,
    out: np.ndarray,
) -> np.ndarray:
    """Convert row `i`'s products with a panel to bounds; write them to group `out`."""
    scaled = (
        convert_to_float32(products) * load_vector(slots.scales, slot) * rows.scales[i]
    )
    residuals = load_vector(slots.residual_norms, slot) * rows.residual_norms[i]
    squared_norms = load_vector(slots.squared_norms, slot) + rows.squared_norms[i]
    bounds = squared_norms - (scaled + residuals) * 2
    store_vector(out, slot % GROUP_SIZE, bounds)
    return bounds


@inline_jit
def compute_row_bounds(
    rows: Projections,
    i: int,
    slots: Projections,
    start: int,
    stop: int,
    bounds: np.ndarray,
    minima: np.ndarray,
) -> None:
    """Fill `bounds` and the group `minima` of row `i`, for the slots start:stop."""
    codes = rows.codes[i]
    for group_start in range(start, stop, GROUP_SIZE):
        minimum = broadcast_scalar(np.float32(np.inf))
        group = bounds[group_start:]
        for slot in range(group_start, min(group_start + GROUP_SIZE, stop), LANES):
            panel = slots.codes[slot // LANES]
            products = broadcast_scalar(np.int32(0))
            for f in range(len(codes)):
                pairs = load_vector(panel, f * LANES)
                products = add_pair_products(products, pairs, codes[f])
            panel_bounds = _store_bounds(products, rows, i, slots, slot, group)
            minimum = fast_min(minimum, panel_bounds)
        minima[group_start // GROUP_SIZE] = reduce_min(minimum)


@inline_jit
def compute_block_bounds(
    rows: Projections,
    start: int,
    slots: Projections,
    n_slots: int,
    limit: float,
    buffer: np.ndarray,
    out: tuple[np.ndarray, np.ndarray],
) -> None:
    """Do `compute_row_bounds` for the rows from `start` on, four per load of a panel.

    The bounds of a group are written to `buffer`, and copied to `out` only if their
    minimum is within `limit`.
    """
    bounds, minima = out
    codes = rows.codes
    last_row = min(start + len(bounds), len(codes)) - 1
    for group_start in range(0, n_slots, GROUP_SIZE):
        group_stop = min(group_start + GROUP_SIZE, n_slots)
        group_minima = minima[:, group_start // GROUP_SIZE]
        for i in range(start, last_row + 1, 4):
            # The last row is repeated to pad the block.
            j = min(i + 1, last_row)
            k = min(i + 2, last_row)
            m = min(i + 3, last_row)
            min_i = min_j = min_k = min_m = broadcast_scalar(np.float32(np.inf))
            for slot in range(group_start, group_stop, LANES):
                panel = slots.codes[slot // LANES]
                dot_i = dot_j = dot_k = dot_m = broadcast_scalar(np.int32(0))
                for f in range(codes.shape[1]):
                    pairs = load_vector(panel, f * LANES)
                    dot_i = add_pair_products(dot_i, pairs, codes[i][f])
                    dot_j = add_pair_products(dot_j, pairs, codes[j][f])
                    dot_k = add_pair_products(dot_k, pairs, codes[k][f])
                    dot_m = add_pair_products(dot_m, pairs, codes[m][f])
                lower = _store_bounds(dot_i, rows, i, slots, slot, buffer[0])
                min_i = fast_min(min_i, lower)
                lower = _store_bounds(dot_j, rows, j, slots, slot, buffer[1])
                min_j = fast_min(min_j, lower)
                lower = _store_bounds(dot_k, rows, k, slots, slot, buffer[2])
                min_k = fast_min(min_k, lower)
                lower = _store_bounds(dot_m, rows, m, slots, slot, buffer[3])
                min_m = fast_min(min_m, lower)
            for row in range(i, m + 1):
                group_minima[row - start] = np.inf
            minimum = fast_min(fast_min(min_i, min_j), fast_min(min_k, min_m))
            if not mask_less_equal(minimum, limit):
                continue
            group_minima[i - start] = reduce_min(min_i)
            group_minima[j - start] = reduce_min(min_j)
            group_minima[k - start] = reduce_min(min_k)
            group_minima[m - start] = reduce_min(min_m)
            for row in range(i, m + 1):
                if group_minima[row - start] <= limit:
                    for offset in range(0, GROUP_SIZE, LANES):
                        lower = load_vector(buffer[row - i], offset)
                        store_vector(bounds[row - start], group_start + offset, lower)
