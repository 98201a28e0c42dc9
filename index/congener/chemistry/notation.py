"""Detection of a structure's notation. The remote client uses it, so it imports no RDKit."""

import re
from typing import Literal

Notation = Literal["smiles", "molfile", "inchi"]

INVISIBLE_CHARACTERS = (
    " \t\r\n\v\f\x85\xa0\xad\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
    + "".join(map(chr, [*range(0x2000, 0x2010), *range(0x202A, 0x202F)]))
)
_MOLFILE_KEYWORD = re.compile(r"M  END|V[23]000")


def detect_notation(text: str) -> Notation:
    """Return the notation of `text`, without parsing it."""
    if "\n" in text and _MOLFILE_KEYWORD.search(text):
        return "molfile"
    return "inchi" if text.lstrip(INVISIBLE_CHARACTERS).startswith("InChI=") else "smiles"
