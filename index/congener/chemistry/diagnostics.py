"""Error messages that locate the cause of a parsing or sanitization failure."""

import re
import unicodedata

from rdkit import Chem

_TOKEN = re.compile(r"\[[^\[\]]*\]|Cl|Br|%\d\d|%\(\d+\)|->|<-|.", re.DOTALL)
_ATOM = re.compile(r"\[.*\]|Cl|Br|[BCNOPSFIbcnops*]")
_BOND = re.compile(r"->|<-|[-=#$:/\\~.]")
_RING = re.compile(r"\d|%.+")
_PLACEHOLDER = re.compile(
    r"#?n[/.]?[ad]\.?|no (data|structure)|none|null|nan|unknown|[-?]+", re.IGNORECASE
)
_INCHI_KEY = re.compile(r"(InChIKey=)?[A-Z]{14}-[A-Z]{10}-[A-Z]")
_MAX_EXCERPT_LENGTH = 60


def quote_excerpt(text: str) -> str:
    """Return the start of `text` in quotes, with unprintable characters replaced by spaces."""
    excerpt = "".join(
        character if character.isprintable() else " " for character in text[:_MAX_EXCERPT_LENGTH]
    )
    return f'"{excerpt}..."' if len(text) > _MAX_EXCERPT_LENGTH else f'"{excerpt}"'


def diagnose_characters(text: str) -> str | None:
    """Describe the first character of `text` that is not printable ASCII, or return None."""
    match = re.search(r"[^!-~]", text)
    if match is None:
        return None
    character, location = match[0], f"at position {match.start() + 1}"
    if character in "\r\n":
        return f"there is a line break {location}. Pass one structure at a time"
    if character in " \t":
        return f"there is a space {location}. Pass the structure without a trailing name"
    name = unicodedata.name(character, "a control character")
    return f"the character {location} is U+{ord(character):04X}, {name}. Only ASCII is allowed"


def diagnose_smiles(text: str) -> str:
    """Describe why `text` cannot be parsed as SMILES."""
    if _PLACEHOLDER.fullmatch(text):
        return "it denotes a missing value"
    if _INCHI_KEY.fullmatch(text):
        return (
            "it is an InChIKey, which does not encode the structure. "
            "Use the InChI or SMILES, or find the compound with lookup"
        )
    return (
        diagnose_characters(text)
        or _diagnose_tokens(text)
        or diagnose_unpaired_tokens(text)
        or "a bond, a branch or a ring number is at an invalid position"
    )


def diagnose_sanitization(unsanitized: Chem.Mol) -> str:
    """Describe why a syntactically valid molecule fails sanitization."""
    try:
        errors = Chem.DetectChemistryProblems(unsanitized)
    except RuntimeError:  # RDKit counts a valence in one byte
        return "an atom has more bonds than its valence allows"
    for error in errors:
        if error.GetType() == "KekulizeException":
            atoms = ", ".join(str(index + 1) for index in error.GetAtomIndices()[:12])
            return (
                f"the aromatic ring of atoms {atoms} cannot be kekulized. "
                "A nitrogen may lack its hydrogen, as in [nH], or its charge"
            )
        index = error.GetAtomIdx()
        atom = f"atom {index + 1} ({unsanitized.GetAtomWithIdx(index).GetSymbol()})"
        if error.GetType() == "AtomValenceException":
            return f"{atom} has more bonds than its valence allows. It may lack a charge"
        return f"{atom} is written as aromatic, but is not in an aromatic ring"
    return "sanitization failed"


def diagnose_molfile(text: str) -> str:
    """Describe why `text` cannot be parsed as a molfile."""
    lines = text.splitlines()
    counts_line = next((n for n, line in enumerate(lines, 1) if re.search("V[23]000", line)), 4)
    if counts_line != 4:
        return (
            f"its counts line is line {counts_line}, not line 4. "
            "Three header lines must come first, even if they are empty"
        )
    if "M  END" not in text:
        return 'it is truncated before its last line, "M  END"'
    return "an atom or bond line is malformed, or their number differs from the counts on line 4"


def _diagnose_tokens(text: str) -> str | None:
    previous = "."
    for match in _TOKEN.finditer(text):
        token, location = match[0], f"at position {match.start() + 1}"
        if token == "[":
            return f"a square bracket is left open {location}"
        if _ATOM.fullmatch(token):
            if token[0] == "[" and Chem.MolFromSmiles(token, sanitize=False) is None:
                return f"{quote_excerpt(token)} {location} is not an atom"
        elif not (token in "()" or _BOND.fullmatch(token) or _RING.fullmatch(token)):
            return f"{quote_excerpt(token)} {location} is not an atom, a bond or a ring number"
        elif not _can_follow(token, previous):
            return f"an atom is missing before {quote_excerpt(token)} {location}"
        previous = token
    return f"an atom is missing after position {len(text)}" if _BOND.fullmatch(previous) else None


def _can_follow(punctuation: str, previous: str) -> bool:
    if previous == "(":
        return bool(_BOND.fullmatch(punctuation))
    if _BOND.fullmatch(previous):
        return previous != "." and bool(_RING.fullmatch(punctuation))
    return True


def diagnose_unpaired_tokens(text: str) -> str | None:
    """Describe an unmatched parenthesis or ring number in SMILES or SMARTS, or return None."""
    brackets: list[int] = []
    rings: dict[int, int] = {}
    for match in _TOKEN.finditer(text):
        token, position = match[0], match.start() + 1
        if token == "(":
            brackets.append(position)
        elif token == ")":
            if not brackets:
                return f"the bracket closed at position {position} was never opened"
            brackets.pop()
        elif _RING.fullmatch(token):
            ring = int(token.strip("%()")[:9])
            if rings.pop(ring, None) is None:
                rings[ring] = position
    if brackets:
        return f"a bracket is left open at position {brackets[-1]}"
    for ring, position in rings.items():
        return f"ring {ring} is left open at position {position}"
    return None
