import subprocess
import sys

LAZY_IMPORT_SCRIPT = """
import sys
import congener

assert "SketchTransformer" in dir(congener)
assert congener.Limits().max_k == 10_000
assert not {"numpy", "numba", "rdkit", "pydantic"} & sys.modules.keys()

sys.modules["sklearn"] = sys.modules["matplotlib"] = None  # as if the extras were not installed
from congener import *

assert Library is congener.Library
"""


def test_package_imports_lazily_and_star_import_needs_no_extras():
    subprocess.run([sys.executable, "-c", LAZY_IMPORT_SCRIPT], check=True, timeout=120)
