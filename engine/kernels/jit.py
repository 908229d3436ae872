"""How every numba kernel is compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fastmath but the promise of finite values: log probabilities reach -inf.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_INNER = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# Numba checks a cached kernel against its own file alone, though it has compiled in callees and constants from others.
_ENGINE_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


class _Stored(CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, result: Any) -> tuple[Any, ...]:
        """Loading imports the module of each callee's environment. This one brings SciPy, and its callees use none."""
        *parts, environments = super().reduce(result)
        return *parts, tuple(own for own in environments if own.globals["__name__"] != "numba.np.arraymath")


class _Cache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Stored

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = self._cache_file._source_stamp, _ENGINE_STAMP

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first sets up its whole compiler, where a cached kernel needs only the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile on first call, without the GIL, and cache on disk where there is somewhere to write."""
    compiled = numba.njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    with suppress(RuntimeError):  # a read-only install with no home folder compiles at each start
        if not numba.config.CACHE_DIR:
            Path.home()  # raises if there is none, where numba would make a folder called "~" in the working one
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inner_kernel(function: Function) -> Function:
    """A step of a kernel that makes no arrays. It is inlined, and spared the counting of references."""
    return cast(Function, numba.njit(function, fastmath=_FAST_MATH, error_model="numpy", **_INNER))
