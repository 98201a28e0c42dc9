"""The molecular descriptors that search filters can use, by RDKit's default definitions."""

from collections.abc import Callable, Mapping

from rdkit import Chem
from rdkit.Chem import rdMolDescriptors

from congener.chemistry.molecule import Molecule


def _compute_qed(molecule: Molecule) -> float:
    from rdkit.Chem import QED  # imported lazily: it compiles over 100 SMARTS

    return float(QED.qed(molecule))


PROPERTIES: Mapping[str, Callable[[Molecule], float]] = {
    "mw": rdMolDescriptors._CalcMolWt,  # Descriptors.MolWt, without that module's slow import
    "logp": lambda molecule: rdMolDescriptors.CalcCrippenDescriptors(molecule)[0],
    "tpsa": rdMolDescriptors.CalcTPSA,
    "hbd": rdMolDescriptors.CalcNumHBD,
    "hba": rdMolDescriptors.CalcNumHBA,
    "rotatable_bonds": rdMolDescriptors.CalcNumRotatableBonds,
    "heavy_atoms": rdMolDescriptors.CalcNumHeavyAtoms,
    "rings": rdMolDescriptors.CalcNumRings,
    "aromatic_rings": rdMolDescriptors.CalcNumAromaticRings,
    "charge": Chem.GetFormalCharge,
    "fraction_csp3": rdMolDescriptors.CalcFractionCSP3,
    "qed": _compute_qed,
}
