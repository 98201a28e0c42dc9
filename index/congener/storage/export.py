"""Reading compounds for an export whose numbers keep their values when it is loaded again."""

import heapq
import sqlite3
from collections.abc import Iterator, Sequence
from operator import itemgetter

from congener.errors import create_corruption_error
from congener.models.compounds import Compound, decode_fields
from congener.storage.compounds import scan_stored_rows
from congener.storage.field_names import read_field_names
from congener.storage.numeric_fields import NumberRewriter
from congener.storage.rows import StoredRow

# Without a decimal comma, and without a comma or a repeated point in any number, every value has
# its default meaning in any file. This avoids a first pass in Python over most libraries.
_SELECT_REGIONAL_NUMBER = """
    SELECT 1 FROM published
    WHERE decimal_separators GLOB '*:",*' OR fields GLOB '*[0-9],*' OR fields GLOB '*,[0-9]*'
        OR fields GLOB '*.[0-9][0-9][0-9].[0-9][0-9][0-9]*'
    LIMIT 1"""


def read_export_compounds(connections: Sequence[sqlite3.Connection]) -> Iterator[Compound]:
    """Yield the compounds of one library, or of all its shards, in load order.

    A value such as `1,200` or `4.125` is rewritten as `1200` or `4.1250` only if a load of the
    exported column would read it differently. Each connection must be in a read transaction.
    """
    rewriter = NumberRewriter()
    if any(connection.execute(_SELECT_REGIONAL_NUMBER).fetchall() for connection in connections):
        for stored in merge_stored_rows(connections):
            rewriter.add_row(decode_fields(stored.fields), decode_fields(stored.decimal_separators))
    rewriter.select_rewrites()
    field_names = {name for connection in connections for name in read_field_names(connection)}
    for stored in merge_stored_rows(connections):
        compound = stored.decode_compound()
        if not compound.fields.keys() <= field_names:
            raise create_corruption_error("a field is missing from the list of field names")
        rewriter.rewrite_fields(compound.fields, decode_fields(stored.decimal_separators))
        yield compound


def merge_stored_rows(connections: Sequence[sqlite3.Connection]) -> Iterator[StoredRow]:
    """Yield the verified rows of all `connections`, in load order."""
    return heapq.merge(*map(scan_stored_rows, connections), key=itemgetter(0))
