"""Hits as an HTML table with pictures, which Jupyter shows through `_repr_html_`."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

if TYPE_CHECKING:
    from congener.models.hits import CompoundHit

Depicter = Callable[[Sequence[str]], list[str]]
"""Returns an SVG of `PICTURE_SIZE` for each SMILES."""

PICTURE_SIZE = 220, 140
NO_HIT = (None,)
"""In place of the hits of a query that has none, so that it has a row."""

_MAX_ROWS = 50
_TABLE_TAG = '<table class="mathjax_ignore tex2jax_ignore">'  # a field's $ is not TeX
_URL_SAFE = "<>/=:, "
# Loaded by name, because it imports RDKit and is in a higher layer.
_LOCAL_DEPICTER_MODULE = "congener.formats.notebook_pictures"


def format_hit_table(rows: Sequence[tuple[Mapping[str, Any], "CompoundHit | None"]]) -> str:
    """Return a table of the first `rows`: each row's own cells, and then those of its hit."""
    if not rows:
        return "<p>No hits</p>"
    visible_rows = rows[:_MAX_ROWS]
    hits = [hit for _, hit in visible_rows if hit]
    pictures = _draw_pictures(hits)
    cell_rows = [{**cells, **_get_hit_cells(hit)} for cells, hit in visible_rows]
    columns = {name: None for cells in cell_rows for name, value in cells.items() if value}
    field_names = {name: None for hit in hits for name in hit.fields}
    lines = [_format_row("th", [*columns, "structure", *field_names])]
    for cells, (_, hit) in zip(cell_rows, visible_rows, strict=True):
        fields = hit.fields if hit else {}
        values = [*map(cells.get, columns), None, *map(fields.get, field_names)]
        picture = pictures.get(hit.smiles) if hit and hit.smiles else None
        lines.append(_format_row("td", values, {len(columns): picture or ""}))
    footer = f"<p>The first {_MAX_ROWS} of {len(rows):,} rows</p>" if len(rows) > _MAX_ROWS else ""
    return f"{_TABLE_TAG}{''.join(lines)}</table>{footer}"


def _get_hit_cells(hit: "CompoundHit | None") -> dict[str, Any]:
    values = hit.to_dict() if hit else {}
    if "score" in values:
        values["score"] = f"{values['score']:.4f}"
    return {name: values[name] for name in ("id", "score", "match", "library") if name in values}


def _format_row(tag: str, values: Sequence[Any], markup: Mapping[int, str] | None = None) -> str:
    """`markup` has the cells that are already HTML, by column index."""
    cells = (
        (markup or {}).get(index, escape("" if value is None else str(value)))
        for index, value in enumerate(values)
    )
    return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"


def _draw_pictures(hits: Sequence["CompoundHit"]) -> dict[str, str]:
    """Return an `img` element for each SMILES. Unlike inline SVG, it cannot run a script."""
    structures = list(dict.fromkeys(hit.smiles for hit in hits if hit.smiles))
    if not structures:
        return {}
    depicter: Depicter = getattr(hits[0], "depicter", None) or (
        importlib.import_module(_LOCAL_DEPICTER_MODULE).draw_structures
    )
    width, height = PICTURE_SIZE
    return {
        smiles: (
            f'<img src="data:image/svg+xml,{quote(svg, _URL_SAFE)}" alt="{escape(smiles)}" '
            f'title="{escape(smiles)}" width="{width}" height="{height}" style="background:white">'
        )
        for smiles, svg in zip(structures, depicter(structures), strict=True)
    }
