"""Torch tensors, array API arrays and DLPack producers."""

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context

from skcq._validation.arrays import check_rows, check_weights

X = np.array([[0.0, 1.5], [2.0, 0.0], [4.0, 8.0]])


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


class DLPackProducer:
    __dlpack__ = X.__dlpack__
    __dlpack_device__ = X.__dlpack_device__


@pytest.mark.parametrize("dispatch", [False, True])
@pytest.mark.parametrize("tensor", [xp.asarray(X), DLPackProducer()])
def test_tensor_is_converted_without_copy(tensor, dispatch, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with config_context(array_api_dispatch=dispatch):
        rows = check_rows(tensor)
    assert_array_equal(rows, X)
    assert np.shares_memory(rows, X)


def test_unconvertible_tensor_raises_with_hint():
    class DeviceTensor:
        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, **options):
            raise BufferError("unsupported device")

    with pytest.raises(TypeError, match="Move it to the CPU"):
        check_rows(DeviceTensor())


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16", "float8_e4m3fn"])
def test_torch_tensor_that_requires_grad(torch, dtype):
    tensor = torch.nn.Parameter(torch.tensor(X).to(getattr(torch, dtype)))
    assert_array_equal(check_rows(tensor), X)
    assert_array_equal(check_weights(tensor[:, 0], 3), X[:, 0])
    assert tensor.requires_grad


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("method", ["to_sparse_coo", "to_sparse_csr"])
def test_sparse_torch_tensor_stays_sparse(torch, method):
    rows = check_rows(getattr(torch.tensor(X), method)())
    assert_array_equal(rows.toarray(), X)
