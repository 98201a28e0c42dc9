"""Make any number of distinct synthetic molecules by joining fragments of real compounds.

    python -m benchmarks.synthesize library.smi.gz 10000000 > synthetic.smi

Only compounds with exactly one linker bond (an acyclic amide, sulfonamide or aryl ether bond)
are split. A product then has exactly one linker bond too, so different pairs of fragments give
different molecules, and no deduplication is needed.
"""

import re
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import typer
from rdkit import Chem

from benchmarks.datasets import read_smiles

LINKER_BONDS = [
    Chem.MolFromSmarts(pattern)
    for pattern in ("[$(C=O)]-!@[N;!D1]", "[$(S(=O)=O)]-!@[N;!D1]", "c-!@[OD2]")
]
FIRST_ATOM = re.compile(r"\*-?(\[[^\]]*\]|[A-Za-z])")
FRAGMENT_ATOM_COUNTS = range(5, 22)  # includes the dummy atom; gives drug-sized products


def split_compound(smiles: str) -> tuple[int, str, str] | None:
    """Return the index of a compound's linker bond type, and the SMILES of both fragments."""
    if re.search(r"[.+*]|-\]|\[\d", smiles) or not (molecule := Chem.MolFromSmiles(smiles)):
        return None
    Chem.RemoveStereochemistry(molecule)
    links = [
        (kind, atoms)
        for kind, link in enumerate(LINKER_BONDS)
        for atoms in molecule.GetSubstructMatches(link)
    ]
    if len(links) != 1:
        return None
    [(kind, atoms)] = links
    fragmented = Chem.FragmentOnBonds(
        molecule, [molecule.GetBondBetweenAtoms(*atoms).GetIdx()], dummyLabels=[(0, 0)]
    )
    fragments = sorted(Chem.GetMolFrags(fragmented), key=lambda fragment: atoms[0] not in fragment)
    if any(len(fragment) not in FRAGMENT_ATOM_COUNTS for fragment in fragments):
        return None
    left, right = (
        write_from_attachment_point(Chem.MolFragmentToSmiles(fragmented, fragment))
        for fragment in fragments
    )
    return kind, left, right


def write_from_attachment_point(fragment: str) -> str:
    """Write a fragment canonically, starting at its dummy atom."""
    molecule = Chem.MolFromSmiles(fragment)
    dummy = next(atom.GetIdx() for atom in molecule.GetAtoms() if not atom.GetAtomicNum())
    return Chem.MolToSmiles(molecule, rootedAtAtom=dummy)


def main(compounds: Path, count: int, seed: int = 0, sample_size: int = 150_000) -> None:
    """Write COUNT molecules as SMILES and id, made from the first SAMPLE_SIZE of COMPOUNDS."""
    splits = list(filter(None, map(split_compound, islice(read_smiles(compounds), sample_size))))
    pools = [
        [sorted({split[side] for split in splits if split[0] == kind}) for side in (1, 2)]
        for kind in range(len(LINKER_BONDS))
    ]
    starts = np.cumsum(
        [
            0,
            *(
                len(left_fragments) * len(right_fragments)
                for left_fragments, right_fragments in pools
            ),
        ]
    )
    pair_indices = np.random.default_rng(seed).choice(starts[-1], count, replace=False)
    kinds = np.searchsorted(starts, pair_indices, "right") - 1
    for number, (kind, pair) in enumerate(zip(kinds, pair_indices - starts[kinds], strict=True), 1):
        left_fragments, right_fragments = pools[kind]
        left, right = (
            left_fragments[pair // len(right_fragments)],
            right_fragments[pair % len(right_fragments)],
        )
        first = FIRST_ATOM.match(left)
        sys.stdout.write(f"{first[1]}({right[1:]}){left[first.end() :]}\tSYN{number}\n")


if __name__ == "__main__":
    typer.run(main)
