"""The encoding and the checksum of a row of the table `compounds`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from zlib_ng import zlib_ng

from congener.models.compounds import (
    Compound,
    create_corrupt_row_error,
    decode_fields,
    encode_fields,
)

ROWS_PER_LOAD = 1 << 32
CHECKSUM_COLUMNS = "row", "id", "smiles", "fields", "decimal_separators"

_CRC_OFFSET = 2**31


class StoredRow(NamedTuple):
    """The columns of `compounds`, in the table's order. See `schema.sql`."""

    row: int
    id: str
    digest: int
    smiles: str | None
    fields: str | None
    original: bytes | None
    decimal_separators: str | None
    checksum: int

    @classmethod
    def from_values(
        cls,
        row: int,
        id: str,
        smiles: str | None,
        fields: Mapping[str, str],
        original: str | None,
        separators: Mapping[str, str],
    ) -> Self:
        """Encode a compound for the database."""
        compressed = None if original is None else zlib_ng.compress(original.encode(), 1)
        digest = compute_digest(smiles or original or "", fields)
        encoded_fields, encoded_separators = encode_fields(fields), encode_fields(separators)
        checksum = compute_checksum(row, id, smiles, encoded_fields, encoded_separators)
        return cls(
            row, id, digest, smiles, encoded_fields, compressed, encoded_separators, checksum
        )

    def replace_fields(self, fields: Mapping[str, str], separators: Mapping[str, str]) -> Self:
        """Return this row with other `fields` and decimal `separators`."""
        row, id, _, smiles, _, original, _, _ = self
        digest = compute_digest(self.get_structure(), fields)
        encoded_fields, encoded_separators = encode_fields(fields), encode_fields(separators)
        checksum = compute_checksum(row, id, smiles, encoded_fields, encoded_separators)
        return type(self)(
            row, id, digest, smiles, encoded_fields, original, encoded_separators, checksum
        )

    def replace_row_number(self, row: int) -> Self:
        """Return this compound with the row number `row`."""
        checksum = compute_checksum(row, self.id, self.smiles, self.fields, self.decimal_separators)
        return self._replace(row=row, checksum=checksum)

    def decode_compound(self) -> Compound:
        """Return the compound as it was loaded."""
        fields, original = decode_fields(self.fields), decode_original(self.original)
        return Compound(self.id, self.smiles, fields, original)

    def verify_checksum(self) -> Self:
        """Return this row, or raise `StorageError` if it is corrupt."""
        if not self.is_valid():
            raise create_corrupt_row_error()
        return self

    def get_structure(self) -> str:
        """Return the text from which the fingerprint is computed."""
        return self.smiles or decode_original(self.original) or ""

    def is_valid(self) -> bool:
        """Return whether the columns match `checksum`. `original` has zlib's own checksum."""
        return self.checksum == compute_checksum(
            self.row, self.id, self.smiles, self.fields, self.decimal_separators
        )


def compute_checksum(
    row: int, id: str, smiles: str | None, fields: str | None, decimal_separators: str | None
) -> int:
    """Return the CRC-32 of a row's number and encoded text columns."""
    return compute_crc(f"{row}\0{id}\0{smiles}\0{fields}\0{decimal_separators}")


def sum_checksums(columns: Sequence[Sequence[bytes]]) -> int:
    """Return the sum of `compute_checksum` over rows, given their `CHECKSUM_COLUMNS` as UTF-8."""
    texts = map(b"\0".join, zip(*columns, strict=True))
    return sum(map(zlib_ng.crc32, texts)) - len(columns[0]) * _CRC_OFFSET


def compute_digest(structure: str, fields: Mapping[str, str]) -> int:
    """Return a key for finding exact duplicates. It does not depend on the order of `fields`."""
    return compute_crc("\0".join([structure, *sorted(fields.values())]) if fields else structure)


def compute_crc(text: str) -> int:
    """Return the CRC-32 of `text` as a signed integer, which SQLite stores in four bytes."""
    return zlib_ng.crc32(text.encode()) - _CRC_OFFSET


def decode_original(stored: bytes | None) -> str | None:
    """Decompress a stored molfile, InChI or count profile."""
    try:
        return None if stored is None else zlib_ng.decompress(stored).decode()
    except (zlib_ng.error, TypeError):  # type: ignore[misc]  # its stub does not declare a class
        raise create_corrupt_row_error() from None
