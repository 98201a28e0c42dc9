"""Parsing the first rows of an input, without storing anything."""

from collections.abc import Sequence
from itertools import islice

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.formats.records import Source
from congener.limits import Limits
from congener.loading.fingerprinting import fingerprint_inline_or_in_subprocess
from congener.loading.sources import list_structures
from congener.loading.updater import find_update_error
from congener.models.export_settings import parse_export_name
from congener.models.loading import Preview, PreviewRow
from congener.runtime.process_pool import ProcessPool

_PREVIEW_ROW_COUNT = 5


def preview_source(
    source: Source, fingerprint_config: FingerprintConfig, limits: Limits
) -> Preview:
    """Return the schema of `source`, and its first rows as they would be stored or rejected."""
    records = list(islice(source.records, _PREVIEW_ROW_COUNT))
    all_smiles: Sequence[str | None] = [None] * len(records)
    if source.schema.structure_column is None:
        reasons = list(map(find_update_error, records))
    else:
        with ProcessPool(1) as pool:
            structures = list_structures(records)
            batch = fingerprint_inline_or_in_subprocess(
                pool, fingerprint_config, limits, structures
            )
        all_smiles = batch.smiles
        reasons = [record.error or batch.reasons.get(index) for index, record in enumerate(records)]
    rows = [
        PreviewRow(row=record.row, id=record.id, smiles=smiles, fields=record.fields, reason=reason)
        for record, smiles, reason in zip(records, all_smiles, reasons, strict=True)
    ]
    settings = parse_export_name(source.schema.file)
    return Preview(layout=source.schema, rows=rows, notes=source.notes, settings=settings)
