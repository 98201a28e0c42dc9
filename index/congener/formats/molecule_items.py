"""An RDKit molecule as a mapping of its title, its properties and itself."""

from typing import Any

from congener.chemistry.molecule import Molecule
from congener.formats.detection.id_column import TITLE

MOLECULE_KEY = "(molecule)"


def get_molecule_items(molecule: Molecule) -> dict[str, Any]:
    """Return the mapping. Raise `UnicodeDecodeError` for a property that is not UTF-8."""
    title = molecule.GetProp("_Name") if molecule.HasProp("_Name") else ""
    properties = {name: molecule.GetProp(name) for name in molecule.GetPropNames()}
    return {TITLE: title, **properties, MOLECULE_KEY: molecule}
