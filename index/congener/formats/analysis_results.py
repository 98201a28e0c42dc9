"""Writing the result of `cluster`, `pick` or `split` as a file."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, Literal

from pydantic_core import to_json

from congener.errors import InvalidInputError
from congener.formats.tables import Table, TableFormat, write_table
from congener.formats.writers import write_compounds
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.analysis import AnalysisResult, PickResult
from congener.models.compounds import Compound
from congener.models.results import escape_field_name

AnalysisFormat = Literal[TableFormat, "json", "sdf"]

_COLUMN_TYPES = {"cluster": int, "is_centroid": bool, "score": float}


def write_analysis_result(
    result: AnalysisResult, format: AnalysisFormat, limits: Limits = DEFAULT_LIMITS
) -> Iterator[str | bytes]:
    """Return the chunks of a file in `format`. Only a pick has the structures for `sdf`."""
    if format == "json":
        return iter([to_json(result.to_dict()).decode()])
    if format == "sdf":
        if not isinstance(result, PickResult):
            raise InvalidInputError("`format=sdf` is for a pick: this result has no structures")
        return write_compounds(_iterate_picked_compounds(result), [], format, limits)
    columns, fields = result.to_table()
    cells = zip(*(map(format_cell, column) for column in columns.values()), strict=True)
    table = Table(
        list(columns),
        list(dict.fromkeys(chain.from_iterable(fields))),
        zip(cells, fields or repeat({}), strict=False),
        {name: _COLUMN_TYPES[name] for name in columns if name in _COLUMN_TYPES},
    )
    return write_table(table, format, limits)


def format_cell(value: Any) -> str:
    """Return a value of a `ResultTable` as text."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _iterate_picked_compounds(result: PickResult) -> Iterator[Compound]:
    for hit in result.hits:
        items = {"score": str(hit.score), "library": hit.library}
        fields = {escape_field_name(name, items): value for name, value in hit.fields.items()}
        yield Compound(hit.id, hit.smiles, items | fields, None)
