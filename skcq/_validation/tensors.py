"""Conversion of torch tensors, array API arrays and DLPack producers to NumPy."""

from typing import Any

import numpy as np
from scipy import sparse
lazy import torch

from skcq._typing import Data

_DLPACK_CPU = 1


def is_tensor(X: Data) -> bool:
    """Return whether X is a DLPack producer other than a NumPy or Arrow array."""
    return (
        hasattr(type(X), "__dlpack__")
        and not isinstance(X, np.ndarray)
        and not hasattr(X, "__arrow_c_array__")
        and not hasattr(X, "__arrow_c_stream__")
    )


def convert_tensor(X: Any) -> np.ndarray | sparse.coo_array:
    """Return the values of a tensor in host memory, without a copy if possible."""
    try:
        if any(base.__module__ == "torch" for base in type(X).__mro__):
            return _convert_torch_tensor(X)
        if X.__dlpack_device__()[0] != _DLPACK_CPU:
            return np.from_dlpack(X, device="cpu")
        return np.asarray(X) if hasattr(X, "__array__") else np.from_dlpack(X)
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(
            f"Cannot convert a {type(X).__name__} to a NumPy array ({error}). Move it "
            "to the CPU and cast it to dense float32 first."
        ) from error


def _convert_torch_tensor(X: Any) -> np.ndarray | sparse.coo_array:
    X = X.detach()
    # NumPy has no bfloat16 or float8. float32 represents their values exactly.
    if X.is_floating_point() and X.element_size() < 4 and X.dtype != torch.float16:
        X = X.float()
    if X.layout == torch.strided:
        return X.numpy(force=True)
    X = X.to_sparse_coo().coalesce()
    indices = tuple(X.indices().numpy(force=True))
    return sparse.coo_array((X.values().numpy(force=True), indices), tuple(X.shape))
