"""The request and the response for the identity keys of structures."""

import re
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from congener.models.filters import Options
from congener.models.lookup import LookupQuery

IdentityKind = Literal["parent", "skeleton", "inchikey"]

_WHOLE_INCHIKEY = re.compile("[a-z]{14}-[a-z]{10}", re.IGNORECASE)


class IdentityRequest(Options):
    """Structures or InChIKeys, and the kinds of keys to compute for the structures."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"queries": [{"smiles": "CCO"}], "kinds": ["parent"]}]}
    )

    queries: list[LookupQuery] = Field(fail_fast=True)
    kinds: frozenset[IdentityKind] = Field(
        description="Salts share `parent`, and tautomers and stereoisomers also `skeleton`. "
        "`inchikey` is the first block for the structure and for its parent."
    )


class IdentityResponse(BaseModel):
    """Opaque keys, which are comparable only between responses of one service."""

    keys: list[list[str]] = Field(description="Those of each query; none for an invalid one.")


def has_whole_inchikey(query: Mapping[str, str]) -> bool:
    """Return whether a query may be an InChIKey with more than its first block."""
    return any(map(_WHOLE_INCHIKEY.search, query.values()))
