"""Collection of molecules for the graph index, in processes that do not import numba.

One RDKit pickle costs as much as atom invariants and an adjacency matrix together, and also
holds the rings, valences, radicals and stereochemistry. The graph index decodes it in a kernel.
"""

from array import array
from functools import cache

import numpy as np
from rdkit import Chem

from congener.graphs import FORMAT_PROBE_SMILES, PickledMolecules

_PICKLE_OPTIONS = int(Chem.PropertyPickleOptions.NoConformers)


class GraphBatchBuilder:
    """Collects the molecules of consecutive compounds."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._offsets = array("q", [0])
        self._is_stereo_perceived = bytearray()

    def append(
        self,
        parent: Chem.Mol | None,
        loaded_form: Chem.Mol | None = None,
        *,
        is_stereo_perceived: bool = True,
    ) -> None:
        """Add one compound.

        Args:
            parent: The standardized molecule, with valences, rings and aromaticity perceived.
                None adds a compound that matches nothing.
            loaded_form: The molecule as loaded, if it differs from `parent`.
            is_stereo_perceived: Whether `AssignStereochemistry` has validated the stereo marks
                of both. If not, RDKit verifies this compound's matches of stereo queries.
        """
        parent_pickle = _pickle_molecule(parent)
        parent_end = len(self._data) + len(parent_pickle)
        self._data += parent_pickle + _pickle_molecule(loaded_form)
        self._offsets.extend((parent_end, len(self._data)))
        self._is_stereo_perceived.append(is_stereo_perceived)

    def build_batch(self) -> PickledMolecules:
        """Return the batch. No compound can be appended afterwards."""
        return PickledMolecules(
            np.frombuffer(self._data, np.uint8),
            np.frombuffer(self._offsets, np.int64),
            np.frombuffer(self._is_stereo_perceived, np.bool_),
            _pickle_format_probe(),
        )


def _pickle_molecule(molecule: Chem.Mol | None) -> bytes:
    return b"" if molecule is None else molecule.ToBinary(_PICKLE_OPTIONS)


@cache
def _pickle_format_probe() -> bytes:
    return _pickle_molecule(Chem.MolFromSmiles(FORMAT_PROBE_SMILES))
