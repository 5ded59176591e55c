"""Compiled SIMD operations, compared with their NumPy definitions."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcq._runtime import simd
from skcq._runtime.simd import LANES, load_vector, store_vector


def compile_and_compare(function, values):
    expected = np.zeros_like(values)
    actual = np.zeros_like(values)
    function(values, expected)
    numba.njit(function)(values, actual)
    assert expected.any()
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("operation", [simd.add_common_bits, simd.add_pair_products])
def test_integer_accumulation(operation):
    def accumulate(words, out):
        for start in range(0, len(words), LANES):
            total = load_vector(out, start)
            for word in words[:3]:
                total = operation(total, load_vector(words, start), word)
            store_vector(out, start, total)

    octets = np.random.default_rng(0).integers(256, size=64 * LANES, dtype=np.uint8)
    octets[:8] = [255, 255, 255, 255, 128, 128, 128, 128]
    compile_and_compare(accumulate, octets.view(np.int32))


@pytest.mark.parametrize("allowed_feature", ["avx512vnni", "avxvnni", "avx2", None])
def test_byte_products(allowed_feature, monkeypatch):
    def has_allowed_feature(context, feature):
        return feature == allowed_feature and has_cpu_feature(context, feature)

    def accumulate(words, out):
        for start in range(LANES, len(words), LANES):
            total = load_vector(out, start)
            for word in words[:LANES]:
                total = simd.add_byte_products(total, load_vector(words, start), word)
            store_vector(
                out, start, simd.finish_byte_products(total, words[start] >> 8)
            )

    has_cpu_feature = simd.has_cpu_feature
    monkeypatch.setattr(simd, "has_cpu_feature", has_allowed_feature)
    octets = np.random.default_rng(0).integers(-128, 128, (64, 4 * LANES), np.int8)
    octets[1:] &= 127
    octets[:2, :4] = [[-128], [127]]
    compile_and_compare(accumulate, octets.ravel().view(np.int32))


def test_shift_lanes():
    def shift(values, out):
        shifted = simd.shift_lanes(load_vector(values, 0), load_vector(values, LANES))
        store_vector(out, 0, shifted)

    compile_and_compare(shift, np.arange(2.0 * LANES))
