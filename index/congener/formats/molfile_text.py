"""Normalizing the lines of a molfile, for the SDF reader and writer."""

import re

COUNTS_LINE = re.compile(
    r"^(?:[ \d]{6,36} ?[Vv][23]000|[ \d]{2}\d[ \d]{2}\d(?: {1,2}\d{1,3}){2,9}) *$", re.MULTILINE
)


def normalize_molfile_header(molblock: str) -> str:
    """Return `molblock` with three header lines, if blank lines were prepended or stripped."""
    lines = molblock.split("\n", 4)
    if len(lines) == 5 and lines[3].endswith(("V2000", "V3000")):
        return molblock
    counts_line = COUNTS_LINE.search(molblock)
    if counts_line is None:
        return molblock
    header = molblock[: counts_line.start()].split("\n")[:-1]
    while len(header) > 3 and (not header[0].strip() or header[0].startswith("#")):
        del header[0]
        if len(header) > 100:
            return molblock
    return "\n".join([*[""] * (3 - len(header)), *header, molblock[counts_line.start() :]])


def normalize_line_endings(text: str) -> str:
    """Convert CRLF and CR to LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
