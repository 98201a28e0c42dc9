"""The SMILES of group labels such as `Boc`, `OTs` and `MeO2C`. Its first atom is the attachment."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, lru_cache

from rdkit import Chem
from rdkit.Chem import rdAbbreviations

_MAX_LABEL_LENGTH = 40

# These take precedence over RDKit's definitions, whose iBu is sec-butyl and iPent is 2-pentyl.
_GROUPS = {
    label: smiles
    for labels, smiles in {
        "F": "F",
        "Cl": "Cl",
        "Br": "Br",
        "I": "I",
        "Li": "[Li]",
        "Na": "[Na]",
        "K": "[K]",
        "Me CH3 H3C": "C",
        "Pr": "CCC",
        "Bu": "CCCC",
        "iBu": "CC(C)C",
        "sBu": "C(C)CC",
        "iPent iAm": "CCC(C)C",
        "cPr": "C1CC1",
        "Cy cHex": "C1CCCCC1",
        "Allyl": "CC=C",
        "Vinyl": "C=C",
        "Ph C6H5": "c1ccccc1",
        "C6F5": "c1c(F)c(F)c(F)c(F)c1F",
        "Bn Bzl": "Cc1ccccc1",
        "Bz": "C(=O)c1ccccc1",
        "pTol": "c1ccc(C)cc1",
        "Mes": "c1c(C)cc(C)cc1C",
        "PMB": "Cc1ccc(OC)cc1",
        "Tr Trt": "C(c1ccccc1)(c1ccccc1)c1ccccc1",
        "Piv": "C(=O)C(C)(C)C",
        "Boc BOC boc tBoc": "C(=O)OC(C)(C)C",
        "Cbz CBZ CBz": "C(=O)OCc1ccccc1",
        "Fmoc FMOC": "C(=O)OCC1c2ccccc2-c2ccccc21",
        "Alloc": "C(=O)OCC=C",
        "Troc": "C(=O)OCC(Cl)(Cl)Cl",
        "SOMe SOCH3 MeSO": "S(=O)C",
        "Ms": "S(=O)(=O)C",
        "Tf": "S(=O)(=O)C(F)(F)F",
        "Ts Tos": "S(=O)(=O)c1ccc(C)cc1",
        "TMS": "[Si](C)(C)C",
        "TES": "[Si](CC)(CC)CC",
        "TBS TBDMS": "[Si](C)(C)C(C)(C)C",
        "TIPS": "[Si](C(C)C)(C(C)C)C(C)C",
        "TBDPS": "[Si](c1ccccc1)(c1ccccc1)C(C)(C)C",
        "MOM": "COC",
        "MEM": "COCCOC",
        "SEM": "COCC[Si](C)(C)C",
        "THP": "C1CCCCO1",
        "Bpin BPin": "B1OC(C)(C)C(C)(C)O1",
        "OH HO": "O",
        "SH HS": "S",
        "NH2 H2N": "N",
        "N3": "N=[N+]=[N-]",
        "CHF2 CF2H F2HC HF2C F2CH": "C(F)F",
        "CBr3 Br3C": "C(Br)(Br)Br",
        "CD3 D3C": "C([2H])([2H])[2H]",
        "C2F5": "C(F)(F)C(F)(F)F",
        "SF5 F5S": "S(F)(F)(F)(F)F",
        "PO3H2 H2O3P": "P(=O)(O)O",
    }.items()
    for label in labels.split()
}
# Each of these labels is another's reversed spelling, so the direction of the text decides.
_LEFT_TO_RIGHT_GROUPS = {"NCO": "N=C=O", "NCS": "N=C=S", "OCN": "OC#N", "SCN": "SC#N"}
_RIGHT_TO_LEFT_GROUPS = {label[::-1]: smiles for label, smiles in _LEFT_TO_RIGHT_GROUPS.items()}

# (left-to-right labels, right-to-left labels, SMILES) of what may precede a group, as in OTs.
_LINKERS = (
    ("O", "O", "O"),
    ("S", "S", "S"),
    ("NH", "NH HN", "N"),
    ("CH2", "CH2 H2C", "C"),
    ("CF2", "CF2 F2C", "C(F)(F)"),
    ("CO C(O) C(=O)", "OC CO C(O) (O)C", "C(=O)"),
    ("CO2", "O2C", "C(=O)O"),
    ("SO S(O)", "SO OS S(O) (O)S", "S(=O)"),
    ("SO2", "SO2 O2S", "S(=O)(=O)"),
    ("SO3", "O3S", "S(=O)(=O)O"),
)
_PREFIXES = {label: smiles for labels, _, smiles in _LINKERS for label in labels.split()}
_SUFFIXES = {label: smiles for _, labels, smiles in _LINKERS for label in labels.split()}
# Atoms with several equal substituents, as in NMe2, by label and number of substituents.
_BRANCH_ATOMS = {
    ("N", "2"): "N",
    ("B", "2"): "B",
    ("CH", "2"): "C",
    ("PO", "2"): "P(=O)",
    ("P(O)", "2"): "P(=O)",
    ("P", "2"): "P",
    ("C", "3"): "C",
    ("Si", "3"): "[Si]",
    ("Sn", "3"): "[Sn]",
}
_DIVALENT_GROUPS = {
    "CO": "C=O",
    "C(O)": "C=O",
    "SO": "S=O",
    "SO2": "S(=O)=O",
    "O2S": "S(=O)=O",
    "CF2": "C(F)F",
    "CMe2": "C(C)C",
}

_FORMATTING = re.compile(r"\\[SsNn]|</?su[bp]>|[\s^]")
_ISOMER_PREFIX = re.compile(r"(?<![a-z])(?:(t)ert|(s)ec|(i)so|([tsincp]))-(?=[A-Z])")
_ALKYL_FORMULA = re.compile(r"n?C(\d\d?)H(\d\d?)")
_HYDRIDE = re.compile(r"(?:(H\d?)(?=[A-Z]))?([A-Z][a-z]?)(H\d?)?(\d?[+-])?")
_HYDROGEN_ISOTOPES = {"H": "[H]", "D": "[2H]", "T": "[3H]"}
_ORGANIC_VALENCES = {"B": 3, "C": 4, "N": 3, "O": 2, "P": 3, "S": 2}
_ORGANIC_VALENCES |= dict.fromkeys(("F", "Cl", "Br", "I"), 1)


def normalize_label(label: str) -> str:
    """Remove subscript markup and spaces, and shorten isomer prefixes: `tert-Bu` is `tBu`."""
    text = _FORMATTING.sub("", unicodedata.normalize("NFKC", label).replace("\u2212", "-"))
    return _ISOMER_PREFIX.sub(lambda match: match[match.lastindex or 0], text)


def parse_label(label: str, valence: int, *, right_to_left: bool = False) -> str | None:
    """Return the SMILES of `label` on an atom whose bond orders sum to `valence`, or None.

    `right_to_left` is the preferred direction, for labels such as `NC` that can be read in both.
    """
    if len(label) > _MAX_LABEL_LENGTH:
        return None
    smiles = None
    if valence == 1:
        smiles = _parse_substituent(label, right_to_left) or _parse_substituent(
            label, not right_to_left
        )
    elif valence == 2:
        smiles = _DIVALENT_GROUPS.get(label) or _parse_divalent_group(label)
    elif valence == 0 and label.endswith("OH"):  # a solvent or a counterion, as in MeOH and TsOH
        smiles = _parse_substituent(label.removesuffix("H"), True)
    return smiles or _parse_single_atom(label, valence)


@cache
def _load_groups(right_to_left: bool) -> Mapping[str, str]:
    labels: dict[str, str] = {}
    reversed_labels: dict[str, str] = {}
    for definition in rdAbbreviations.GetDefaultAbbreviations():
        # The definition is a query whose first atom stands for the rest of the molecule.
        query = Chem.MolToSmiles(definition.mol, canonical=False, rootedAtAtom=0)
        smiles = re.sub(r"\[([A-Z][a-z]?)H?\]", r"\1", query).removeprefix("*")
        labels[definition.label] = smiles
        reversed_labels[normalize_label(definition.displayLabelW)] = smiles
    del reversed_labels[""], reversed_labels["CN"]  # a cyano group, on whichever side it is drawn
    if right_to_left:
        symmetric = {label: labels[label] for label in labels if re.match(r"[a-z]|Et$|Ac$", label)}
        return symmetric | reversed_labels | _GROUPS | _RIGHT_TO_LEFT_GROUPS
    return labels | _GROUPS | _LEFT_TO_RIGHT_GROUPS


@lru_cache(maxsize=1024)
def _parse_substituent(label: str, right_to_left: bool) -> str | None:
    """Parse a monovalent group: any number of linkers, then one terminal group."""
    if smiles := _load_groups(right_to_left).get(label):
        return smiles
    if (alkyl := _ALKYL_FORMULA.fullmatch(label)) and int(alkyl[2]) == 2 * int(alkyl[1]) + 1:
        return "C" * int(alkyl[1])
    remove_affix: Callable[[str, str], str]
    remove_affix = str.removesuffix if right_to_left else str.removeprefix
    for (symbol, count), atom in _BRANCH_ATOMS.items():
        remainder = remove_affix(label, symbol)
        if remainder != label and remainder.endswith(count):
            branch = remainder[:-1].removeprefix("(").removesuffix(")")
            smiles = _parse_substituent(branch, right_to_left) or _parse_substituent(branch, False)
            if smiles:
                return atom + f"({smiles})" * int(count)
    candidates = {
        linker + smiles
        for affix, linker in (_SUFFIXES if right_to_left else _PREFIXES).items()
        if (remainder := remove_affix(label, affix)) != label
        and (smiles := _parse_substituent(remainder, right_to_left))
    }
    return candidates.pop() if len(candidates) == 1 else None  # H3COCO, for example, has two


def _parse_divalent_group(label: str) -> str | None:
    """Parse a substituted atom of a chain, a ring or a double bond, as in NBoc and NOH."""
    for symbol, atom in (("N", "N"), ("CH", "C")):
        for remainder, right_to_left in (
            (label.removeprefix(symbol).removeprefix("-"), False),
            (label.removesuffix(symbol).removesuffix("-"), True),
        ):
            if remainder != label and (smiles := _parse_substituent(remainder, right_to_left)):
                return atom + smiles
    return None


def _parse_single_atom(label: str, valence: int) -> str | None:
    """Parse an element with optional hydrogens and charge, as in `Cl`, `NH`, `H2O` and `Na+`."""
    if label in _HYDROGEN_ISOTOPES:
        return _HYDROGEN_ISOTOPES[label]
    match = _HYDRIDE.fullmatch(label)
    if match is None or (match[1] and match[3]):
        return None
    symbol, hydrogens, charge = match[2], match[1] or match[3] or "", (match[4] or "")[::-1]
    if symbol in _ORGANIC_VALENCES and not charge:
        hydrogen_count = int(hydrogens[1:] or 1) if hydrogens else None
        is_consistent = hydrogen_count in (None, _ORGANIC_VALENCES[symbol] - valence)
        return symbol if is_consistent else None
    # A bonded, neutral Ar, Y or Np is more probably a generic group than that element.
    if valence and not charge and symbol not in ("Si", "Se", "Li", "Na", "K"):
        return None
    return f"[{symbol}{hydrogens}{charge}]"
