"""Comparing a load's records with the stored compounds that have the same ids."""

from collections import Counter
from collections.abc import Sequence

from congener.chemistry.molfiles import has_aliases_or_parities
from congener.chemistry.parsing import strip_invisible_characters
from congener.loading.guards import OverwriteGuard
from congener.loading.structure_keys import has_structure
from congener.models.compounds import decode_fields
from congener.models.loading import LoadReport
from congener.models.records import Record
from congener.storage.load_transaction import LoadTransaction
from congener.storage.numeric_fields import Inheritance, inherit_separators
from congener.storage.row_matcher import ExistingRow
from congener.storage.row_remover import create_id_conflict_error
from congener.storage.rows import StoredRow


class ChangeDetector:
    """Matches each record to an existing row or inserts it, and counts it in `report`."""

    def __init__(
        self,
        transaction: LoadTransaction,
        inheritance: Inheritance,
        guard: OverwriteGuard,
        report: LoadReport,
    ) -> None:
        self._transaction, self._inheritance = transaction, inheritance
        self._matcher, self._remover = transaction.matcher, transaction.remover
        self._guard, self._report = guard, report
        self._dropped_fields_by_id: dict[str, set[str]] = {}
        self._updated_ids: set[str] = set()  # those of the above whose row is updated in place

    def count_dropped_fields(self) -> dict[str, int]:
        """Return, for each field that replaced rows had, the number of ids that lost it."""
        if not (names_by_id := self._dropped_fields_by_id):
            return {}
        retained_ids = self._remover.list_rejected_ids() - self._updated_ids
        names = (name for id in names_by_id.keys() - retained_ids for name in names_by_id[id])
        return dict(sorted(Counter(names).items()))

    def select_changed_records(self, records: list[Record]) -> list[Record]:
        """Match the records whose structure text is already stored, and return the others."""
        if not self._transaction.existing_count:
            return records
        with self._transaction.begin_read():
            remaining = self._match_unique_rows(records)
            changed = [record for record in remaining if not self._match_by_text(record)]
        self._report.rows += len(records) - len(changed)
        return changed

    def store_record(self, record: Record, smiles: str | None) -> int | None:
        """Insert `record`, parsed as `smiles`, and return its row; None if it is a duplicate."""
        transaction = self._transaction
        existing_rows = self._matcher.find_rows(record.id)
        is_smiles = smiles == record.structure or smiles == strip_invisible_characters(
            record.structure
        )
        stored = StoredRow.from_values(
            transaction.get_next_row(record.position),
            record.id,
            smiles,
            record.fields,
            None if is_smiles else record.structure,
            self._inherit_separators(record, existing_rows) if existing_rows else {},
        )
        matched_rows = [existing.stored.row for existing in existing_rows if existing.is_matched]
        if transaction.match_duplicate(stored):
            row = (self._matcher.find_duplicate(stored) or stored).row
            self._count_unchanged(record, row >= transaction.get_next_row(0) or row in matched_rows)
            return None
        if not existing_rows:
            self._guard.check_new_id(record, smiles)
        elif self._match_by_structure(record, stored, existing_rows):
            return None
        transaction.insert_row(stored, record.fields.keys())
        self._report.added += 1
        return stored.row

    def _match_unique_rows(self, records: list[Record]) -> list[Record]:
        """Match unchanged records with one query, since they are most of a weekly catalog."""
        ids = [record.id for record in records if is_valid_unicode(record)]
        unique_rows = self._matcher.find_unique_rows(ids)
        matched_rows, remaining = [], []
        for record in records:
            existing = None if record.error else unique_rows.get(record.id)
            if existing and existing.fields == record.fields and _has_same_text(existing, record):
                matched_rows.append(existing.stored)
                self._count_unchanged(record, existing.is_matched)
            else:
                remaining.append(record)
        self._matcher.match_rows(matched_rows)
        return remaining

    def _match_by_text(self, record: Record) -> bool:
        """Match `record` without parsing it, if a row with its id has the same structure text."""
        if record.error or not is_valid_unicode(record):
            return False
        existing_rows = self._matcher.find_rows(record.id)
        for existing in existing_rows:
            if not _has_same_text(existing, record):
                continue
            if existing.fields == record.fields:
                self._match_row(record, existing, len(existing_rows))
                return True
            if self._remover.is_replacing and len(existing_rows) == 1 and not existing.is_matched:
                self._track_dropped_fields(record, existing_rows)
                if record.id in self._dropped_fields_by_id:
                    self._updated_ids.add(record.id)
                self._matcher.update_fields(existing.stored, record.fields)
                self._report.added += 1
                return True
        return False

    def _match_by_structure(
        self, record: Record, stored: StoredRow, existing_rows: Sequence[ExistingRow]
    ) -> bool:
        """Match `record` to a row with another SMILES of its structure, or supersede the rows."""
        has_stored_structure = False
        for existing in existing_rows:
            has_same_fields = existing.fields == record.fields
            is_relevant = has_same_fields or (
                self._remover.is_replacing and not has_stored_structure
            )
            if is_relevant and has_structure(existing, stored.get_structure()):
                if has_same_fields:
                    self._match_row(record, existing, len(existing_rows))
                    return True
                has_stored_structure = True
                self._remover.replace_id(existing.stored)
        if self._transaction.mode == "add":
            self._guard.reject_load(create_id_conflict_error(record.id))
        if not has_stored_structure and any(row.fields is not None for row in existing_rows):
            self._guard.check_overwrite(record)
        self._remover.replace_id(stored)
        if self._remover.is_replacing:
            self._track_dropped_fields(record, existing_rows)
        return False

    def _match_row(self, record: Record, existing: ExistingRow, row_count: int) -> None:
        self._count_unchanged(record, existing.is_matched)
        self._matcher.match_rows([existing.stored])
        if row_count > 1:
            self._remover.replace_id(existing.stored)

    def _count_unchanged(self, record: Record, is_repeated: bool) -> None:
        self._report.unchanged += 1
        self._report.repeated += is_repeated
        if dropped_fields := self._dropped_fields_by_id.get(record.id):
            dropped_fields.difference_update(record.fields)

    def _track_dropped_fields(self, record: Record, existing_rows: Sequence[ExistingRow]) -> None:
        """Record the fields of the id's old rows that none of its new rows has so far."""
        names = self._dropped_fields_by_id.get(record.id)
        if names is None:
            names = {name for row in existing_rows for name in row.fields or ()}
            names.difference_update(*(row.fields or () for row in existing_rows if row.is_matched))
        names.difference_update(record.fields)
        if names or len(existing_rows) > 1:
            self._dropped_fields_by_id[record.id] = names

    def _inherit_separators(
        self, record: Record, existing_rows: Sequence[ExistingRow]
    ) -> dict[str, str]:
        separators: dict[str, str] = {}
        if self._remover.is_replacing:
            for existing in existing_rows:
                if existing.fields:
                    old_separators = decode_fields(existing.stored.decimal_separators)
                    separators |= inherit_separators(
                        record.fields, existing.fields, old_separators, self._inheritance
                    )
        return separators


def is_valid_unicode(record: Record) -> bool:
    """Return whether `record` has no lone surrogate, which JSON allows and UTF-8 does not."""
    try:
        "".join([record.id, record.structure, *record.fields, *record.fields.values()]).encode()
    except UnicodeEncodeError:
        return False
    return True


def _has_same_text(existing: ExistingRow, record: Record) -> bool:
    if existing.fields is None:
        return False
    if record.structure == existing.stored.smiles:
        return True
    # A row migrated from format 1 may hold a SMILES that ignores aliases or atom parities.
    return record.structure == existing.original and not has_aliases_or_parities(record.structure)
