"""SIMD vectors of 16 lanes, for loops that LLVM does not vectorize automatically.

Each operation has two implementations. The NumPy one specifies it and runs outside
kernels. The other emits LLVM's portable vector instructions, which compile for any CPU.
Float vectors support `+`, `-`, `*` and `/`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import ArrayLike, DTypeLike

from skcq._runtime.compilation import JitFunction, inline_jit
from skcq._runtime.numba_private import emit_item_pointer, has_cpu_feature

LANES = 16


@inline_jit
def round_up_to_lanes(count: int) -> int:
    """Round `count` up to a multiple of `LANES`."""
    return (count + LANES - 1) & -LANES


def allocate_aligned(
    shape: tuple[int, ...], fill: float, dtype: DTypeLike
) -> np.ndarray:
    """Like `np.full`, but aligned to a cache line, for faster vector loads."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    array = np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)
    if fill:  # Pages of zeros are allocated lazily.
        array.fill(fill)
    return array


class _Vector(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


class _Emitter:
    """Emits the LLVM IR of one call. Its public methods are the operations."""

    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any) -> None:
        self._context = context
        self._builder = builder
        self._types = signature.args
        self._result = signature.return_type

    def _shuffle(
        self, vector: ir.Value, lanes: Sequence[int], suffix: ir.Value | None = None
    ) -> ir.Value:
        """Select `lanes` from the concatenation of `vector` and `suffix`."""
        order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return self._builder.shuffle_vector(vector, suffix or vector, order)

    def _coerce_operands(
        self, values: Sequence[ir.Value], target: types.Type
    ) -> list[ir.Value]:
        """Cast scalar operands to `target`, and broadcast them if it is a vector."""
        dtype = getattr(target, "dtype", target)
        results = []
        for value, value_type in zip(values, self._types, strict=True):
            if not isinstance(value_type, _Vector):
                value = self._context.cast(self._builder, value, value_type, dtype)
                value = (
                    self.broadcast_scalar(value)
                    if isinstance(target, _Vector)
                    else value
                )
            results.append(value)
        return results

    def _emit_address(self, array: ir.Value, start: ir.Value) -> ir.Value:
        context = self._context
        builder = self._builder
        value_type = self._types[0]
        start = context.cast(builder, start, self._types[1], types.intp)
        first = emit_item_pointer(context, builder, value_type, array, start, LANES)
        items = ir.VectorType(context.get_data_type(value_type.dtype), LANES)
        return builder.bitcast(first, items.as_pointer())

    def _call_intrinsic(self, name: str, *values: ir.Value) -> ir.Value:
        """Call an LLVM intrinsic on floats, assuming that none is NaN."""
        value_type = values[0].type
        lanes = f"v{LANES}" * isinstance(value_type, ir.VectorType)
        element_type = getattr(value_type, "element", value_type)
        name = f"llvm.{name}.{lanes}{element_type.intrinsic_name}"
        result = self._context.get_value_type(self._result)
        return self._emit_call(name, result, values, fastmath=("nnan", "nsz"))

    def _emit_call(
        self,
        name: str,
        result: ir.Type,
        values: Sequence[ir.Value],
        fastmath: tuple[str, ...] = (),
    ) -> ir.Value:
        module = self._builder.module
        signature = ir.FunctionType(result, [value.type for value in values])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self._builder.call(function, values, fastmath=fastmath)

    def broadcast_scalar(self, number: ir.Value) -> ir.Value:
        undefined = ir.Constant(ir.VectorType(number.type, LANES), ir.Undefined)
        first = self._builder.insert_element(undefined, number, ir.IntType(32)(0))
        return self._shuffle(first, [0] * LANES)

    def load_vector(self, array: ir.Value, start: ir.Value) -> ir.Value:
        return self._builder.load(self._emit_address(array, start), align=1)

    def store_vector(
        self, array: ir.Value, start: ir.Value, vector: ir.Value
    ) -> ir.Value:
        self._builder.store(vector, self._emit_address(array, start), align=1)
        return self._context.get_dummy_value()

    def fast_min(self, *values: ir.Value) -> ir.Value:
        return self._call_intrinsic(
            "minnum", *self._coerce_operands(values, self._result)
        )

    def fast_max(self, *values: ir.Value) -> ir.Value:
        return self._call_intrinsic(
            "maxnum", *self._coerce_operands(values, self._result)
        )

    def vector_sqrt(self, vector: ir.Value) -> ir.Value:
        return self._call_intrinsic("sqrt", vector)

    def reduce_min(self, vector: ir.Value) -> ir.Value:
        return self._call_intrinsic("vector.reduce.fmin", vector)

    def mask_less_equal(self, *values: ir.Value) -> ir.Value:
        flags = self._builder.fcmp_ordered(
            "<=", *self._coerce_operands(values, self._types[0])
        )
        bits = self._builder.bitcast(flags, ir.IntType(LANES))
        return self._builder.zext(bits, ir.IntType(64))

    def find_first_bit(self, bits: ir.Value) -> ir.Value:
        return self._builder.cttz(bits, ir.IntType(1)(1))

    def where_less(self, *values: ir.Value) -> ir.Value:
        a, b, *choices = self._coerce_operands(values, self._result)
        return self._builder.select(self._builder.fcmp_ordered("<", a, b), *choices)

    def shift_lanes(self, previous: ir.Value, vector: ir.Value) -> ir.Value:
        return self._shuffle(previous, range(LANES - 1, 2 * LANES - 1), vector)

    def prefetch(self, array: ir.Value, start: ir.Value) -> ir.Value:
        builder = self._builder
        start = self._context.cast(builder, start, self._types[1], types.intp)
        item = emit_item_pointer(
            self._context, builder, self._types[0], array, start, 1
        )
        address = builder.bitcast(item, ir.IntType(8).as_pointer())
        options = map(ir.IntType(32), (0, 2, 1))  # For reading, into L2, as data.
        self._emit_call("llvm.prefetch.p0", ir.VoidType(), [address, *options])
        return self._context.get_dummy_value()

    def _reinterpret(self, vector: ir.Value, bits: int) -> ir.Value:
        """View a vector of int32 as one of integers with `bits` bits."""
        n_lanes = vector.type.count * 32 // bits
        return self._builder.bitcast(vector, ir.VectorType(ir.IntType(bits), n_lanes))

    def _split_even_odd(self, vector: ir.Value) -> list[ir.Value]:
        return [self._shuffle(vector, range(i, vector.type.count, 2)) for i in (0, 1)]

    def add_pair_products(self, *values: ir.Value) -> ir.Value:
        builder = self._builder
        total, *factors = self._coerce_operands(values, self._result)
        wide = ir.VectorType(ir.IntType(32), 2 * LANES)
        products = builder.mul(
            *(builder.sext(self._reinterpret(factor, 16), wide) for factor in factors)
        )
        return builder.add(total, builder.add(*self._split_even_odd(products)))

    def _map_halves(
        self, emit: Callable[..., ir.Value], *operands: ir.Value
    ) -> ir.Value:
        """Apply a 256-bit instruction to each half of int32 `operands`."""
        low, high = (
            emit(*(self._shuffle(operand, lanes) for operand in operands))
            for lanes in (range(LANES // 2), range(LANES // 2, LANES))
        )
        return self._shuffle(low, range(2 * low.type.count), high)

    def _has_vnni(self) -> bool:
        features = "avx512vnni", "avxvnni"
        return any(has_cpu_feature(self._context, feature) for feature in features)

    def _add_byte_products_vnni(self, *operands: ir.Value) -> ir.Value:
        total, *factors = operands
        name = f"llvm.x86.avx512.vpdpbusd.{32 * total.type.count}"
        factors = [self._reinterpret(factor, 8) for factor in factors]
        return self._emit_call(name, total.type, [total, *factors])

    def _multiply_byte_pairs_avx2(self, *factors: ir.Value) -> ir.Value:
        return self._emit_call(
            "llvm.x86.avx2.pmadd.ub.sw",
            ir.VectorType(ir.IntType(16), LANES),
            [self._reinterpret(factor, 8) for factor in factors],
        )

    def _multiply_byte_pairs(self, *factors: ir.Value) -> ir.Value:
        """Return the int16 sums of the products of adjacent bytes."""
        if has_cpu_feature(self._context, "avx2"):
            return self._map_halves(self._multiply_byte_pairs_avx2, *factors)
        builder = self._builder
        unsigned, signed = (self._reinterpret(factor, 16) for factor in factors)
        eight = ir.Constant(signed.type, [8] * 2 * LANES)
        even, odd = (
            builder.mul(
                builder.lshr(builder.shl(unsigned, offset), eight),
                builder.ashr(builder.shl(signed, offset), eight),
            )
            for offset in (eight, ir.Constant(signed.type, None))
        )
        return builder.add(even, odd)

    def add_byte_products(self, *values: ir.Value) -> ir.Value:
        total, *factors = self._coerce_operands(values, self._result)
        # LLVM does not derive the x86 instructions from the portable form.
        if has_cpu_feature(self._context, "avx512vnni"):
            return self._add_byte_products_vnni(total, *factors)
        if self._has_vnni():
            return self._map_halves(self._add_byte_products_vnni, total, *factors)
        # Each lane holds two int16 sums, which saves the instruction that widens them.
        sums = self._builder.add(
            self._reinterpret(total, 16), self._multiply_byte_pairs(*factors)
        )
        return self._builder.bitcast(sums, total.type)

    def finish_byte_products(self, total: ir.Value, offset: ir.Value) -> ir.Value:
        builder = self._builder
        total, offset = self._coerce_operands((total, offset), self._result)
        sixteen = ir.Constant(total.type, [16] * LANES)
        if not self._has_vnni():
            total = builder.add(total, builder.lshr(total, sixteen))
        return builder.ashr(builder.shl(builder.add(total, offset), sixteen), sixteen)

    def add_common_bits(self, *values: ir.Value) -> ir.Value:
        total, a, b = self._coerce_operands(values, self._result)
        common = self._builder.and_(a, b)
        counts = self._emit_call(f"llvm.ctpop.v{LANES}i32", total.type, [common])
        return self._builder.add(total, counts)

    def convert_to_float32(self, vector: ir.Value) -> ir.Value:
        return self._builder.sitofp(vector, ir.VectorType(ir.FloatType(), LANES))

    def arithmetic(self, *values: ir.Value, instruction: str) -> ir.Value:
        operands = self._coerce_operands(values, self._result)
        return getattr(self._builder, instruction)(*operands, flags=["contract"])


def _build_lowering(method: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    return lambda context, builder, signature, values: method(
        _Emitter(context, builder, signature), *values
    )


def _register_operation(
    result_type: Callable[..., types.Type],
) -> Callable[[JitFunction], JitFunction]:
    """Compile calls of a function as the emitter's method of the same name.

    numba's `intrinsic` and `overload` would compile a wrapper for each signature.
    """

    def register(function: JitFunction) -> JitFunction:
        type_callable(function)(lambda context: result_type)
        emit = _build_lowering(getattr(_Emitter, function.__name__))
        lower_builtin(function, types.VarArg(types.Any))(emit)
        return function

    return register


def _find_vector_type(a: types.Type, b: types.Type) -> _Vector | None:
    return next(
        (value_type for value_type in (a, b) if isinstance(value_type, _Vector)), None
    )


for _function, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    type_callable(_function)(lambda context: _find_vector_type)
    _emit = _build_lowering(partial(_Emitter.arithmetic, instruction=_instruction))
    for _pair in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(_function, *_pair)(_emit)


@_register_operation(lambda number: _Vector(number))
def broadcast_scalar(number: float) -> np.ndarray:
    return np.full(LANES, number)


@_register_operation(lambda array, start: _Vector(array.dtype))
def load_vector(array: np.ndarray, start: int) -> np.ndarray:
    return array.flat[start : start + LANES]


@_register_operation(lambda array, start, vector: types.none)
def store_vector(array: np.ndarray, start: int, vector: np.ndarray) -> None:
    array.flat[start : start + LANES] = vector


@_register_operation(lambda a, b: _find_vector_type(a, b) or a)
def fast_min[Operand: (float, np.ndarray)](a: Operand, b: Operand) -> Operand:
    """Return the branch-free minimum of floats or vectors without NaN."""
    return np.minimum(a, b)


@_register_operation(lambda a, b: _find_vector_type(a, b) or a)
def fast_max[Operand: (float, np.ndarray)](a: Operand, b: Operand) -> Operand:
    """Return the branch-free maximum of floats or vectors without NaN."""
    return np.maximum(a, b)


@_register_operation(lambda vector: vector)
def vector_sqrt(vector: np.ndarray) -> np.ndarray:
    return np.sqrt(vector)


@_register_operation(lambda vector: vector.dtype)
def reduce_min(vector: np.ndarray) -> float:
    return vector.min()


@_register_operation(lambda vector, limit: types.int64)
def mask_less_equal(vector: np.ndarray, limit: float) -> int:
    """Return an integer with a bit set for each lane that is at most `limit`."""
    return int((vector <= limit) @ (1 << np.arange(LANES)))


@_register_operation(lambda bits: types.int64)
def find_first_bit(bits: int) -> int:
    """Return the index of the lowest set bit of a nonzero integer."""
    return (bits & -bits).bit_length() - 1


@_register_operation(lambda a, b, then, otherwise: otherwise)
def where_less(
    a: ArrayLike, b: ArrayLike, then: ArrayLike, otherwise: np.ndarray
) -> np.ndarray:
    return np.where(np.less(a, b), then, otherwise)


@_register_operation(lambda total, vector, pair: total)
def add_pair_products(total: np.ndarray, vector: np.ndarray, pair: int) -> np.ndarray:
    """Take each int32 as two int16, and add each lane's dot product with `pair`."""
    halves = np.array([pair], np.int32).view(np.int16).astype(np.int32)
    return total + vector.view(np.int16).reshape(LANES, 2) @ halves


@_register_operation(lambda total, vector, word: total)
def add_byte_products(total: np.ndarray, vector: np.ndarray, word: int) -> np.ndarray:
    """Add the dot product of each int32 lane as 4 uint7 with `word` as 4 int8.

    `total` starts as zeros. Its format depends on the CPU, so that only
    `finish_byte_products` can read it.
    """
    factors = np.array([word], np.int32).view(np.int8).astype(np.int32)
    return total + vector.view(np.uint8).reshape(LANES, 4) @ factors


@_register_operation(lambda total, offset: total)
def finish_byte_products(total: np.ndarray, offset: int) -> np.ndarray:
    """Return the sums of `add_byte_products` plus `offset`, wrapped as in int16."""
    return (total + offset).astype(np.int16).astype(np.int32)


@_register_operation(lambda total, vector, word: total)
def add_common_bits(total: np.ndarray, vector: np.ndarray, word: int) -> np.ndarray:
    """Add the number of bits that are set in both an int32 lane and `word`."""
    return total + np.bitwise_count((vector & word).view(np.uint32))


@_register_operation(lambda previous, vector: vector)
def shift_lanes(previous: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Shift `vector` up by one lane, and fill lane 0 with the last of `previous`."""
    return np.append(previous[-1], vector[:-1])


@_register_operation(lambda array, start: types.none)
def prefetch(array: np.ndarray, start: int) -> None:
    """Hint that the cache line of array.flat[start] is about to be read."""


@_register_operation(lambda vector: _Vector(types.float32))
def convert_to_float32(vector: np.ndarray) -> np.ndarray:
    return vector.astype(np.float32)


@inline_jit
def prefetch_row(row: np.ndarray) -> None:
    for start in range(0, len(row), 64 // row.itemsize):
        prefetch(row, start)


@inline_jit
def compute_min(values: np.ndarray) -> float:
    """Return the minimum of a nonempty array without NaN."""
    last = len(values) - LANES
    if last < 0:
        result = values[0]
        for j in range(len(values)):
            result = fast_min(result, values[j])
        return result
    minima = load_vector(values, last)
    for start in range(0, last, LANES):
        minima = fast_min(minima, load_vector(values, start))
    return reduce_min(minima)


@inline_jit
def find_first_less_equal(values: np.ndarray, limit: float) -> int:
    """Return the first index whose value is at most `limit`, which must exist."""
    tail_start = len(values) - len(values) % LANES
    for start in range(0, tail_start, 64):
        bits = 0
        for offset in range(0, min(64, tail_start - start), LANES):
            bits |= (
                mask_less_equal(load_vector(values, start + offset), limit) << offset
            )
        if bits:
            return start + find_first_bit(bits)
    for j in range(tail_start, len(values)):
        if values[j] <= limit:
            return j
    return 0
