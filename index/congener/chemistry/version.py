"""The versions on which indexes, cached columns and saved sketches depend."""

from rdkit import rdBase

STANDARDIZATION_VERSION = 2  # increment with any change that alters a compound's features


def get_toolkit_version() -> str:
    """Return the installed RDKit's version."""
    return str(rdBase.rdkitVersion)
