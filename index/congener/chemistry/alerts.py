"""Structural alerts, from RDKit's `FilterCatalog`."""

from functools import cache
from typing import Any

from congener.chemistry.molecule import Molecule


def has_alert(catalog_name: str, molecule: Molecule) -> bool:
    """Return whether `molecule` matches any filter of the catalog `pains`, `brenk` or `nih`."""
    return bool(_load_catalog(catalog_name).HasMatch(molecule))


@cache
def _load_catalog(name: str) -> Any:
    from rdkit.Chem.rdfiltercatalog import FilterCatalog, FilterCatalogParams  # seldom needed

    return FilterCatalog(getattr(FilterCatalogParams.FilterCatalogs, name.upper()))
