"""Exact chemical similarity search over unfolded count fingerprints."""

import lazy_loader

# The names in `__init__.pyi` are imported lazily, so that a worker process or `congener --help`
# does not import numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# These need optional dependencies, without which `from congener import *` would fail.
__all__.remove("plot_accuracy")
__all__.remove("SketchTransformer")
__all__.remove("TanimotoKernel")
