"""The decorators that compile numba kernels, and the keys of their on-disk cache."""

import os
import re
import zlib
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite.binding import add_symbol
from numba import config, njit
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import _nrt_python
from numpy.typing import NDArray

from congener.runtime.filesystem import create_user_temp_directory

Function = TypeVar("Function", bound=Callable[..., Any])

to_int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""A cast to int64. In a kernel, `int` leaves an unsigned value unsigned."""

_IMPORT_ROOT = Path(__file__).parents[2]
_IMPORT_PATTERN = re.compile(r"^(?:from|import) (congener[\w.]*)", re.MULTILINE)
_is_cache_required = ContextVar("is_cache_required", default=False)

# A child forked while another thread compiles or loads a kernel would wait forever for this lock.
os.register_at_fork(
    before=global_compiler_lock.acquire,
    after_in_parent=global_compiler_lock.release,
    after_in_child=global_compiler_lock.release,
)


class _CacheMissError(Exception):
    """A kernel would have to be compiled."""


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's on-disk cache, which here loads machine code without initializing the compiler."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the cached compilation result, or None."""
        # The base class first imports all of numba's implementations and SciPy, in 0.3 seconds.
        _register_runtime_symbols()
        result = self._load_overload(signature, target_context)
        if result is None and _is_cache_required.get():
            raise _CacheMissError
        return result


@cache
def _register_runtime_symbols() -> None:
    """Let cached machine code link to the C functions of numba's runtime (NRT)."""
    # `rtsys.initialize` also compiles NRT's LLVM functions, of which each kernel has its own copy.
    for name, address in _nrt_python.c_helpers.items():
        add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def run_if_cached(function: Callable[[], None]) -> bool:
    """Call `function` until it needs a kernel that is not cached. Return whether it completed."""
    token = _is_cache_required.set(True)
    try:
        function()
    except _CacheMissError:
        return False
    finally:
        _is_cache_required.reset(token)
    return True


def compile_kernel(function: Function) -> Function:
    """Compile `function` in nopython mode, with an on-disk cache and without the GIL."""
    # Numba invalidates its cache only when the kernel's own file changes, not an inlined one.
    package_directory = Path(function.__code__.co_filename).parent
    function.__qualname__ += f"_{compute_package_digest(package_directory):08x}"
    dispatcher = njit(nogil=True, error_model="numpy")(function)
    if not config.DISABLE_JIT:
        # Kernels use no numba extension, and looking for one reads every package's metadata.
        dispatcher._compilation_chain_init_hook = lambda: None
        _enable_caching(dispatcher)
    return cast("Function", dispatcher)


def compile_inline(function: Function) -> Function:
    """Compile `function` for inlining into kernels. It must not allocate or return arrays."""
    # Without numba's runtime, passing an array costs no atomic reference count.
    return cast("Function", njit(forceinline=True, error_model="numpy", _nrt=False)(function))


@cache
def compute_package_digest(package_directory: Path) -> int:
    """Return the CRC-32 of the files that `list_kernel_sources` finds."""
    paths = list_kernel_sources(package_directory)
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


def list_kernel_sources(package_directory: Path) -> list[Path]:
    """Return the modules of a package and of every kernel package that its kernels can inline.

    A kernel module is one that imports this module, and a kernel package contains one. The result
    includes the top-level modules that kernel modules import, whose constants are compiled in.
    """
    root, packages = _IMPORT_ROOT / "congener", [package_directory]
    top_level_modules = set()
    for package in packages:  # grows during iteration, to the transitive closure
        imports = _find_kernel_imports(package)
        top_level_modules |= {path for path in imports if path.parent == root}
        imported_packages = {path if path.is_dir() else path.parent for path in imports} - {root}
        packages.extend(filter(_find_kernel_imports, imported_packages.difference(packages)))
    package_modules = [path for package in packages for path in package.glob("*.py")]
    return sorted([*package_modules, *filter(Path.is_file, top_level_modules)])


@cache
def _find_kernel_imports(package_directory: Path) -> set[Path]:
    """Return the modules and packages that a package's kernel modules import."""
    module_names: list[str] = []
    for path in package_directory.glob("*.py"):
        imports = _IMPORT_PATTERN.findall(path.read_text(encoding="utf-8"))
        if __name__ in imports:
            module_names += imports
    paths = (_IMPORT_ROOT.joinpath(*name.split(".")) for name in module_names)
    return {path if path.is_dir() else path.with_suffix(".py") for path in paths}


def _enable_caching(dispatcher: Any) -> None:
    """Cache in numba's default location, else in a private temporary directory, else nowhere."""
    try:
        dispatcher._cache = _KernelCache(dispatcher.py_func)
    except RuntimeError:  # NUMBA_CACHE_DIR, the package and the home directory are all read-only
        configured_directory = config.CACHE_DIR
        try:
            # The cache holds pickles and machine code, so no other user may be able to write it.
            config.CACHE_DIR = str(create_user_temp_directory("congener-kernels"))
            dispatcher._cache = _KernelCache(dispatcher.py_func)
        except (OSError, RuntimeError):
            pass
        finally:
            config.CACHE_DIR = configured_directory


def create_readonly_view(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view, so that mapped and allocated arrays share one compiled kernel."""
    view = array.view()
    view.setflags(write=False)
    return view


def create_readonly_views(arrays: Iterable[Any]) -> list[NDArray[Any]]:
    """Return `create_readonly_view` of each of `arrays`."""
    return [create_readonly_view(array) for array in arrays]
