"""Detecting records that are already stored under an id that was read differently."""

import re
from collections.abc import Iterator

from congener.loading.structure_keys import has_structure
from congener.models.records import DetectedSchema, Record
from congener.storage.row_matcher import ExistingRow, RowMatcher

# Every new id is tested at first. The sampling interval then grows by one for each so many ids.
_IDS_PER_INTERVAL_STEP = 1000
_MAX_SAMPLING_INTERVAL = 16


class RekeyDetector:
    """Samples the new ids of the input with `schema`."""

    def __init__(self, matcher: RowMatcher, schema: DetectedSchema, has_id_option: bool) -> None:
        self._matcher, self._schema, self._has_id_option = matcher, schema, has_id_option
        self._new_id_count = 0

    def find_previous_id(self, record: Record, smiles: str) -> str | None:
        """Return the stored id of `record`, parsed as `smiles`, if it is sampled and has one."""
        self._new_id_count += 1
        interval = min(1 + self._new_id_count // _IDS_PER_INTERVAL_STEP, _MAX_SAMPLING_INTERVAL)
        if self._new_id_count % interval:
            return None
        for existing in self._find_candidates(record):
            if has_structure(existing, smiles):
                return existing.stored.id
        return None

    def _find_candidates(self, record: Record) -> Iterator[ExistingRow]:
        for old_id in _list_unformatted_ids(record.id, "xlsx" in self._schema.format):
            yield from self._matcher.find_rows(old_id)
        # Release 0.2.0 appended the following lines to an id if it misread an SDF data header.
        yield from self._matcher.find_rows_by_first_line(record.id)
        if self._has_id_option:
            return
        # If another column was chosen, the old id is in the record, and the new id in the row.
        generated_id = f"{self._schema.file}:{record.row}"
        for old_id in {*_list_possible_id_values(record.fields, record.structure), generated_id}:
            for existing in self._matcher.find_rows(old_id):
                if record.has_generated_id or record.id in _list_possible_id_values(
                    existing.fields or {}, existing.original or ""
                ):
                    yield existing


def _list_unformatted_ids(id: str, is_workbook: bool) -> set[str]:
    """Return how `id` reads without its number format: 7 for 007, and 1007 for 01-007."""
    if not is_workbook:
        return {match[1]} if (match := re.fullmatch(r"0+(\d+)", id)) else set()
    trimmed = id.rstrip("0").removesuffix(".") if "." in id else id
    texts = re.sub(r"\D", "", id), re.sub(r"[^\d.]", "", trimmed)
    return {text.lstrip("0") or "0" for text in texts if text}


def _list_possible_id_values(fields: dict[str, str], structure: str) -> list[str]:
    """Return the strings that could serve as an id: the field values and a molfile's title."""
    title, is_molfile, _ = structure.partition("\n")
    return [*fields.values(), *([title.strip()] if is_molfile else [])]
