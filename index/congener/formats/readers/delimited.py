"""SMILES lists and delimited tables."""

from collections.abc import Iterator
from itertools import chain

from congener.formats.detection.dialect import CXSMILES_BLOCK, detect_dialect
from congener.formats.detection.tokenizer import WhitespaceTokenizer
from congener.formats.readers.table import read_table
from congener.formats.records import ReadOptions, Source, read_sample

_FORMATS = {"\t": "tsv", ",": "csv", ";": "csv (semicolon)", "|": "csv (pipe)", " ": "csv (space)"}


def read_delimited(lines: Iterator[str], options: ReadOptions) -> Source:
    """Read the lines of a SMILES list or a table."""
    sample = read_sample(lines, len)
    tokenizer = detect_dialect(sample, options)
    rows = tokenizer.split_rows(chain(sample, lines), options)
    list_format = "cxsmiles" if any(map(CXSMILES_BLOCK.search, sample)) else "smiles"
    if isinstance(tokenizer, WhitespaceTokenizer):
        return read_table(rows, options, list_format, list_format=list_format)
    is_tab_delimited = tokenizer.delimiter == "\t"
    return read_table(
        rows,
        options,
        _FORMATS[tokenizer.delimiter],
        list_format=list_format if is_tab_delimited else None,
        delimiter=tokenizer.delimiter if tokenizer.delimiter in ",;" else None,
    )
