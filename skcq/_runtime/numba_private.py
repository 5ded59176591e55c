"""The only module that uses numba's private API.

It provides the disk cache, a shorter compiler pipeline, and array access for SIMD.
"""

import contextlib
import gc
import hashlib
import os
import pickle
import sys
import uuid
import zlib
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import cgutils, compiler
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

_CONFIG: Any = numba.config
_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def _compute_checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload, _SOURCE_CHECKSUM).to_bytes(4)


def _read_payload(path: Path) -> bytes:
    """Return a cache file's payload, or b"" if it is corrupt or from other sources."""
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if content[:4] == _compute_checksum(content[4:]):
            return content[4:]
    return b""


class _CacheFiles:
    """A replacement for numba's `IndexDataCacheFile`.

    That class keeps one index per function, which concurrent processes can corrupt, and
    is invalidated only by the function's own file. This one keeps a file per signature,
    with a checksum over the whole package, so corruption only causes a recompilation.
    """

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def _get_path(self, key: Any) -> Path:
        settings = key, numba.__version__, _CONFIG.BOUNDSCHECK, sys.version
        digest = hashlib.sha256(repr(settings).encode()).hexdigest()
        return Path(f"{self._stem}.{digest[:16]}.nbc")

    def load(self, key: Any) -> Any:
        payload = _read_payload(self._get_path(key))
        return pickle.loads(payload) if payload else None

    @cached_property
    def has_entries(self) -> bool:
        return any(
            map(_read_payload, self._stem.parent.glob(f"{self._stem.name}.*.nbc"))
        )

    def save(self, key: Any, compiled: Any) -> None:
        payload = dumps(compiled)
        temporary_path = Path(f"{self._stem}.{uuid.uuid4().hex}")
        try:
            temporary_path.write_bytes(_compute_checksum(payload) + payload)
            os.replace(temporary_path, self._get_path(key))
        finally:
            temporary_path.unlink(missing_ok=True)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{function.__module__}.{function.__name__}"
        self._cache_file: Any = _CacheFiles(Path(self.cache_path, name))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # The disk may be full.
            super().save_overload(signature, compiled)


def enable_cache(dispatcher: Any) -> Any:
    """Attach the disk cache to a numba dispatcher, if a directory is writable."""
    with contextlib.suppress(RuntimeError):
        if not _CONFIG.DISABLE_JIT:
            dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher


def is_compiled(kernel: Any) -> bool:
    """Return whether a kernel has code for some signature, in memory or on disk."""
    if _CONFIG.DISABLE_JIT or kernel.overloads:
        return True
    return isinstance(kernel._cache, _Cache) and kernel._cache._cache_file.has_entries


class _InlineLibrary(JITCodeLibrary):
    """The code of an inlined function, which is neither optimized nor emitted alone."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(JITCodeLibrary):
    """The code of a kernel, optimized once together with its inlined functions."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            # The wrapper that unpacks Python's arguments is long, and has no loop.
            if function.name.startswith("_ZN7cpython"):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.loop_interleaving = True
        options.loop_unrolling = True
        builder = llvm.create_pass_builder(self.codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _Flags(compiler.Flags):
    """Compiler flags with a cheap comparison, which numba runs for each operator.

    Among the flags of skcq's functions, only `fastmath` affects an operator.
    """

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and (
            self._values.get("fastmath") == other._values.get("fastmath")
        )


class _CachingTypingContext:
    """A proxy for numba's typing context that caches the signatures of calls."""

    _signatures: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(
        self, function: Any, argument_types: Any, keyword_types: Any
    ) -> Any:
        key = (function, tuple(argument_types), *dict(keyword_types).items())
        signatures = self._signatures
        if key not in signatures:
            signatures[key] = self._context.resolve_function_type(
                function, argument_types, keyword_types
            )
        return signatures[key]


# The passes for closures, `with`, literals and array expressions, which kernels avoid.
_SKIPPED_PASSES = {
    "FindLiterallyCalls",
    "InlineClosureLikes",
    "InlineInlinables",
    "InlineOverloads",
    "LiteralPropagationSubPipelinePass",
    "LiteralUnroll",
    "MakeFunctionToJitFunction",
    "NopythonRewrites",
    "RewriteDynamicRaises",
    "RewriteSemanticConstants",
    "WithLifting",
}


class Pipeline(compiler.CompilerBase):
    """numba's pipeline without the passes that kernels do not need."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        state.flags = _Flags(state.flags)
        state.typingctx = _CachingTypingContext(state.typingctx)
        if state.library is None:
            state.library = _KernelLibrary(state.targetctx.codegen(), function.__name__)
            state.library.enable_object_caching()
        was_enabled = gc.isenabled()
        gc.disable()  # The many allocations would trigger full collections.
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            entry
            for entry in manager.passes
            if entry[0].__name__ not in _SKIPPED_PASSES
        ]
        return [manager]


def register_inline_function(
    function: Callable[..., Any], options: dict[str, Any]
) -> None:
    """Like `register_jitable`, but emit no separate machine code for `function`."""

    @cache
    def compile_for(*argument_types: Any) -> Any:
        flags: Any = compiler.Flags()
        target = cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        code = _InlineLibrary(target.codegen(), function.__name__)
        pipeline = Pipeline(
            target.typing_context, target, code, argument_types, None, flags, {}
        )
        return pipeline.compile_extra(function)

    class Template(AbstractTemplate):
        key = function

        def generic(self, argument_types: Any, keyword_types: Any) -> Any:
            return compile_for(*map(types.unliteral, argument_types)).signature

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compile_for(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(lower_call)


def has_cpu_feature(context: Any, feature: str) -> bool:
    """Return whether numba compiles for a CPU that has the LLVM `feature`."""
    return f"+{feature}" in context.codegen()._tm_features.split(",")


def emit_item_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, start: Any, count: int
) -> Any:
    """Emit the address of array.flat[start], for an access to `count` items."""
    array = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [start])
