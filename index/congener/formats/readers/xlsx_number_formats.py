"""Spreadsheet number formats that pad or decorate a number, such as `000` and `"CPD-"0`."""

import re
import unicodedata
from dataclasses import dataclass

_MAX_FORMAT_LENGTH = 255  # as in Excel
_PADDED_FORMAT = re.compile(r'0\.(0+)""')
_TOKEN = re.compile(
    r"""(?P<digit>[0#?]|(?i:General))
    | "(?P<quoted>[^"]*)" | \\(?P<escaped>.)
    | [_*]. | \[(?:[A-Za-z]{3,}\d*|\$-[^\]]*)\]  # spacing, color and locale add no text
    | (?P<section_end>;)
    | (?P<scaling>[.,%@\[]|[Ee][-+]|/\?|[dmyhsDMYHS])  # rounds, scales or formats as a date
    | (?P<literal>.)""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class IntegerFormat:
    """Digit placeholders and the literal text around them."""

    placeholders: str  # `0` pads with a zero, and any other character does not pad
    literals: tuple[str, ...]  # one before each placeholder, and one after the last

    @property
    def is_code(self) -> bool:
        """Whether it formats an identifier, unlike `0" mg"` and `"$"0`, which add a unit."""
        prefix, *infixes, suffix = self.literals
        if suffix[:1].isspace() or any(
            unicodedata.category(character) == "Sc" for character in prefix + suffix
        ):
            return False
        has_code_prefix = any(map(str.isalpha, prefix)) and not prefix[-1].isspace()
        has_code_suffix = len(suffix) > 1 and suffix[0] in "-_"
        is_padded = self.placeholders.count("0") > 1
        return is_padded or has_code_prefix or has_code_suffix or "-" in infixes

    def format_integer(self, value: int) -> str:
        """Return the non-negative `value` with every digit, as a spreadsheet displays it."""
        digits = str(value)
        text = self.literals[-1]
        for index in reversed(range(len(self.placeholders))):
            digit = digits[-1:] if index else digits
            digits = digits[:-1]
            padding = "0" if self.placeholders[index] == "0" else ""
            text = self.literals[index] + (digit or padding) + text
        return text.strip()


def create_padded_format(decimal_count: int) -> str:
    """Return an export's format. Its empty literal marks trailing zeros as part of the value."""
    return f'0.{"0" * decimal_count}""' if decimal_count else "0"


def parse_padded_format(format_code: str) -> int | None:
    """Return the number of decimals if `format_code` is from `create_padded_format`."""
    match = _PADDED_FORMAT.fullmatch(format_code[:_MAX_FORMAT_LENGTH])
    return len(match[1]) if match else None


def parse_integer_format(format_code: str) -> IntegerFormat | None:
    """Parse the first section of `format_code`. Return None unless it only adds characters."""
    placeholders, literals = "", [""]
    for token in _TOKEN.finditer(format_code[:_MAX_FORMAT_LENGTH]):
        if token["section_end"]:
            break
        if token["scaling"]:
            return None
        if token["digit"]:
            placeholders += token["digit"][0]
            literals.append("")
        else:
            literals[-1] += token["quoted"] or token["escaped"] or token["literal"] or ""
    if not placeholders or (placeholders.count("0") < 2 and not "".join(literals).strip()):
        return None
    return IntegerFormat(placeholders, tuple(literals))
