"""Detection for the input of an update, in which ids and fields need no structure beside them."""

from collections.abc import Sequence

from congener.formats.detection.id_column import detect_id_column, is_id_header
from congener.formats.detection.structure_column import (
    UNAMBIGUOUS_NAME_RANK,
    Column,
    count_structures,
    detect_structure_column,
    find_column,
    format_column_names,
    rank_structure_header,
)
from congener.formats.records import NoStructuresError, ReadOptions


def is_id_name(name: str, options: ReadOptions) -> bool:
    """Return whether `name` is the requested id column, or without one, a conventional name."""
    if options.id_column and not options.id_column.isdecimal():
        return name.strip().casefold() == options.id_column.strip().casefold()
    return is_id_header(name)


def detect_ignored_column(columns: Sequence[Column], options: ReadOptions) -> int | None:
    """Return the index of the compounds' own structures. `Scaffold SMILES` remains a field."""
    if options.structure_column is not None:
        return find_column(options.structure_column, [column.name for column in columns])
    return detect_structure_column(
        [column if _is_structure_column(column) else Column("", ()) for column in columns]
    )


def detect_update_id_column(
    columns: Sequence[Column], structure_index: int | None, options: ReadOptions
) -> int:
    """Return the index of the requested or detected id column, which an update requires."""
    names = [column.name for column in columns]
    if options.id_column is not None:
        return find_column(options.id_column, names)
    if structure_index is None:  # every row counts as a distinct compound
        row_numbers = Column("", list(map(str, range(len(columns[0].values)))))
        columns, structure_index = [*columns, row_numbers], len(columns)
    if (index := detect_id_column(columns, structure_index)) is None:
        raise NoStructuresError(
            f"no id column among: {format_column_names(names)}. Set `id_column`"
        )
    return index


def _is_structure_column(column: Column) -> bool:
    """Return whether the header names structures. A `Molecule` column may have ids instead."""
    return rank_structure_header(column.name) >= UNAMBIGUOUS_NAME_RANK and (
        not is_id_header(column.name) or count_structures(column.values) > 0
    )
