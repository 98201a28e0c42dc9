"""How often Congener's parent compound is the one that chembl_structure_pipeline gives.

Usage: python benchmarks/parents.py FILE.smi[.gz] [--limit N] [--show N]
"""

import argparse
from collections import defaultdict
from itertools import islice
from pathlib import Path

from chembl_structure_pipeline import get_parent_mol, standardize_mol
from rdkit import Chem
from xopen import xopen

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.identity import is_identical_compound
from congener.chemistry.tautomers import convert_to_amides
from congener.errors import InvalidInputError

SAME = "the same parent"
LACTAM = "the same but for a lactam"
FEWER_FRAGMENTS = "a counter-ion or solvent that the pipeline keeps"
OTHER = "another difference"
UNREADABLE = "no parent from one implementation"


def compare_parents(smiles: str) -> tuple[str, str]:
    """Return the kind of agreement on one compound, and both parents."""
    molecule = Chem.MolFromSmiles(smiles)
    if molecule is None:
        return UNREADABLE, ""
    try:
        pipeline_parent = Chem.MolToSmiles(get_parent_mol(standardize_mol(molecule))[0])
        congener_parent = str(FingerprintConfig().compute_fingerprint(smiles).searched_smiles)
        if is_identical_compound(congener_parent, pipeline_parent):
            return SAME, ""
    except (InvalidInputError, Chem.MolSanitizeException):
        return UNREADABLE, ""
    with_lactams = Chem.MolToSmiles(convert_to_amides(Chem.MolFromSmiles(pipeline_parent)))
    if is_identical_compound(congener_parent, with_lactams):
        kind = LACTAM
    else:
        kind = FEWER_FRAGMENTS if congener_parent.count(".") < pipeline_parent.count(".") else OTHER
    return kind, f"Congener {congener_parent}  pipeline {pipeline_parent}"


def main() -> None:
    """Print the fraction of each kind of agreement, with examples of the differences."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="one compound a line, with its SMILES first")
    parser.add_argument("--limit", type=int, help="read only this many lines")
    parser.add_argument("--show", type=int, default=3, help="examples of each difference")
    options = parser.parse_args()

    examples_by_kind: dict[str, list[str]] = defaultdict(list)
    with xopen(options.file) as lines:
        for line in islice(filter(str.strip, lines), options.limit):
            kind, parents = compare_parents(line.split()[0])
            examples_by_kind[kind].append(parents)

    total = sum(map(len, examples_by_kind.values()))
    for kind in (SAME, LACTAM, FEWER_FRAGMENTS, OTHER, UNREADABLE):
        count = len(examples_by_kind[kind])
        print(f"{count:9,}  {count / max(total, 1):7.2%}  {kind}")
        for parents in sorted(filter(None, examples_by_kind[kind]), key=len)[: options.show]:
            print(f"{'':20}{parents}")


if __name__ == "__main__":
    main()
