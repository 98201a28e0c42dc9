"""Size and time limits on input."""

import sys
from dataclasses import dataclass, fields

from congener.errors import LimitError


@dataclass(frozen=True, slots=True)
class Limits:
    """Each limit is checked before the step that it protects."""

    max_smiles_length: int = 10_000
    max_molfile_bytes: int = 1_000_000
    max_atoms: int = 2_000
    max_atoms_beyond_morgan: int = 1_000
    max_ring_closures: int = 300
    max_ring_closures_for_paths: int = 100
    max_picture_atoms: int = 300
    max_picture_rings: int = 500
    max_record_bytes: int = 4_000_000
    max_profile_tokens: int = 10_000_000
    max_k: int = 10_000
    max_request_bytes: int = 32_000_000
    max_batch_queries: int = 10_000
    max_batch_hits: int = 1_000_000
    max_sketch_values: int = 10_000_000
    max_upload_bytes: int = 16_000_000_000
    max_unpacked_bytes: int = 100_000_000_000
    max_request_seconds: float = 60
    max_structure_seconds: float = 20
    max_patterns: int = 2_000

    def check_limit(self, limit_name: str, value: float, description: str) -> None:
        """Raise `LimitError` if `value` exceeds `limit_name`. `description` names the quantity."""
        if value > getattr(self, limit_name):
            raise self.create_error(limit_name, f"{description} is {value:,}")

    def create_error(self, limit_name: str, description: str) -> LimitError:
        """Return a `LimitError` whose message is `description`, then the limit's name and value."""
        return LimitError(
            f"{description}, over the limit {limit_name} = {getattr(self, limit_name):,}"
        )


DEFAULT_LIMITS = Limits()

STORED_LIMITS = Limits(
    **{limit.name: sys.maxsize for limit in fields(Limits) if "seconds" not in limit.name},
    max_structure_seconds=10 * DEFAULT_LIMITS.max_structure_seconds,
)
"""Limits for stored data, which must stay readable if the configured limits are lowered."""
