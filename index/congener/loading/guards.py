"""Rejecting a load that would overwrite, remove or duplicate more than its user intends."""

from collections.abc import Callable

from congener.errors import ConflictError, create_overwrite_error
from congener.loading.rekey_detection import RekeyDetector
from congener.models.loading import LoadOptions, LoadReport
from congener.models.records import Record
from congener.storage.row_remover import RemovalCounts

ConfirmCallback = Callable[[str], bool]


class OverwriteGuard:
    """Collects warnings during a load, and rejects the load unless it is forced or confirmed.

    A dry run is never rejected: its report's `refusal` says why the real load would be.
    """

    def __init__(
        self, options: LoadOptions, report: LoadReport, confirm: ConfirmCallback | None
    ) -> None:
        self._options, self._report, self._confirm = options, report, confirm
        self._warnings: dict[str, str] = {}  # the first of each kind
        self.rekey_detector: RekeyDetector | None = None  # for the current input

    def check_new_id(self, record: Record, smiles: str | None) -> None:
        """Warn if `record`, whose id is new, is a stored compound whose id was read differently."""
        if not (self.rekey_detector and smiles) or "id" in self._warnings:
            return
        if old_id := self.rekey_detector.find_previous_id(record, smiles):
            self._warnings["id"] = (
                f"this load would store the compound {old_id[:100]!r} again under the id "
                f"{record.id[:100]!r}, because the library's ids were read differently. To keep "
                "ids from another column, set `id_column`. To replace the old ids, load "
                "all of the library's files with `mode=sync` and `force`"
            )

    def check_overwrite(self, record: Record) -> None:
        """Warn if `record` gives a generated id another structure, as reordering a file does.

        A sync is exempt: it leaves exactly the input's compounds, whatever their order.
        """
        if record.has_generated_id and self._options.mode == "replace":
            self._warnings.setdefault(
                "generated id",
                f"this replace would overwrite {record.id[:100]!r} with another structure. That "
                "id is a row number, so the file's rows may only have moved",
            )

    def check_removals(self, counts: RemovalCounts, compound_count: int) -> None:
        """Warn if over half of the library's `compound_count` compounds would be lost."""
        missing_count, overwritten_count, retained_count = counts
        if retained_count:
            self._report.notes.append(
                f"kept {retained_count:,} compounds that the input lacks, because a skipped part "
                "or an unreadable row may contain them"
            )
        if 2 * (missing_count + overwritten_count) <= compound_count:
            return
        effects = {"remove": missing_count, "change the structure of": overwritten_count}
        summary = " and ".join(f"{effect} {count:,}" for effect, count in effects.items() if count)
        self.add_warning(
            f"this {self._options.mode} would {summary} of the library's {compound_count:,} "
            "compounds"
        )
        if missing_count == compound_count:
            self.add_warning("no stored id is in the input, so check `id_column`")

    def add_warning(self, warning: str) -> None:
        """Add `warning` for the next call of `enforce_warnings`."""
        self._warnings[warning] = warning

    def enforce_warnings(self) -> None:
        """Reject the load if there are warnings that were neither forced nor confirmed."""
        warning = "; ".join(self._warnings.values())
        self._warnings.clear()
        if not warning or self._options.force:
            return
        if self._options.dry_run or not (self._confirm and self._confirm(warning)):
            self.reject_load(create_overwrite_error(warning))

    def reject_load(self, error: ConflictError) -> None:
        """Raise `error`, or in a dry run record it."""
        if not self._options.dry_run:
            raise error
        self._report.refusal = self._report.refusal or str(error)
