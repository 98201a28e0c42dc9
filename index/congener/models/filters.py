"""The filters that every kind of query accepts."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WithJsonSchema,
    field_validator,
)
from typing_extensions import override

from congener.errors import InvalidInputError
from congener.models.validation import validate_model

Property = Literal[
    "mw",
    "logp",
    "tpsa",
    "hbd",
    "hba",
    "rotatable_bonds",
    "heavy_atoms",
    "rings",
    "aromatic_rings",
    "charge",
    "fraction_csp3",
    "qed",
]
AlertSet = Literal["pains", "brenk", "nih"]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Unique = Literal["parent", "parent-across-queries"]

PARENT_COLUMN = "parent"
ALERT_SETS: tuple[str, ...] = get_args(AlertSet)
EXPENSIVE_PROPERTIES = ("logp", "qed", *ALERT_SETS)
"""Those that are computed on demand, not at load. An alert set's value is 1 for a match."""

_SCALAR_TYPES = frozenset([int, float, bool, str, type(None)])
_MAX_CACHED_NAME_LENGTH = 64


def _parse_library_references(value: Any) -> tuple[Any, ...]:
    """Return one or several names or libraries as a tuple, with names split at their commas."""
    is_list = isinstance(value, list | tuple | set | frozenset)
    references: list[Any] = []
    for item in value if is_list else () if value is None else (value,):
        if isinstance(item, str):
            references += map(str.strip, item.split(","))
        elif hasattr(item, "lookup_many"):  # this layer cannot import the library classes
            references.append(item)
        else:
            raise ValueError(f"expected library names, not {type(item).__name__}")
    return tuple(dict.fromkeys(references))


def _serialize_library_references(references: Iterable[Any]) -> list[str]:
    return [item if isinstance(item, str) else item.name for item in references]


LibraryReferences = Annotated[
    tuple[Any, ...],
    BeforeValidator(_parse_library_references),
    PlainSerializer(_serialize_library_references, when_used="json"),
    WithJsonSchema({"type": "array", "items": {"type": "string"}}),
]
"""Names of libraries, or in Python also libraries. See `BaseLibrary.resolve_libraries`."""


class Options(BaseModel):
    """Immutable options, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True)

    @field_validator("k", "probes", "limit", "diverse", mode="before", check_fields=False)
    @classmethod
    def _convert_numpy_scalar(cls, value: Any) -> Any:
        return value.item() if hasattr(value, "item") else value


class Range(Options):
    """Bounds on a number. `min` and `max` include their value; `above` and `below` do not."""

    min: Number | None = None
    max: Number | None = None
    above: Number | None = None
    below: Number | None = None


_NO_ALERT = Range(max=0)


class FieldPredicate(Range):
    """A predicate on one field: numeric bounds, accepted values, a substring, or several."""

    among: tuple[str, ...] | None = Field(
        None, alias="in", fail_fast=True, description="The accepted values."
    )
    substring: str | None = Field(None, description="Text that the value contains, in any case.")


class FilterOptions(Options):
    """Conditions that every hit must meet."""

    properties: dict[Property, Range] | None = Field(None, fail_fast=True)
    fields: dict[str, FieldPredicate] | None = Field(None, fail_fast=True)
    contains: tuple[str, ...] = Field(
        (), fail_fast=True, description="Patterns that must all match: SMILES, SMARTS or molfiles."
    )
    lacks: tuple[str, ...] = Field((), fail_fast=True, description="Patterns that must not match.")
    exclude_alerts: tuple[AlertSet, ...] = Field(
        (), fail_fast=True, description="Catalogs of RDKit's FilterCatalog that must not match."
    )
    not_in: LibraryReferences = Field(
        (), description="Libraries that must have neither a hit's parent nor a tautomer of it."
    )

    @property
    def has_structure_filters(self) -> bool:
        """Whether any filter that needs structures is set."""
        return bool(
            self.properties or self.contains or self.lacks or self.exclude_alerts or self.not_in
        )

    @property
    def has_filters(self) -> bool:
        """Whether any filter is set."""
        return bool(self.fields) or self.has_structure_filters

    def get_property_ranges(self) -> dict[str, Range]:
        """Return the bounds on each property, with each alert set as a property."""
        ranges: dict[str, Range] = dict.fromkeys(self.exclude_alerts, _NO_ALERT)
        return {**{str(name): bounds for name, bounds in (self.properties or {}).items()}, **ranges}

    def list_column_names(self) -> list[str]:
        """Return the cached columns that these filters use."""
        return [name for name in self.get_property_ranges() if name in EXPENSIVE_PROPERTIES]

    @field_validator("contains", "lacks", mode="before")
    @classmethod
    def _wrap_single_value(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value or ()

    @field_validator("exclude_alerts", mode="before")
    @classmethod
    def _split_alert_sets(cls, value: Any) -> Any:
        """Convert text such as `PAINS, brenk`, alone or in a list, to lower-case names."""
        values = [value] if isinstance(value, str) else value or ()
        if not (isinstance(values, list | tuple) and all(isinstance(text, str) for text in values)):
            return values
        return [name.strip() for text in values for name in text.lower().split(",")]


class HitOptions(FilterOptions):
    """The options that search and find share: the filters, and the removal of repeated parents."""

    unique: Unique | None = Field(
        None, description="Keep the first hit of each parent: in each query, or in a whole batch."
    )

    @override
    def list_column_names(self) -> list[str]:
        return super().list_column_names() + ([PARENT_COLUMN] if self.unique else [])


class PatternResponse(BaseModel):
    """A pattern as it was searched."""

    filter: Literal["contains", "lacks"]
    text: str
    smarts: list[str] = Field(description="A compound has the pattern if it matches any of these.")


OptionsType = TypeVar("OptionsType", bound=Options)


def merge_options(
    model: type[OptionsType], options: OptionsType | None, keywords: Mapping[str, Any]
) -> OptionsType:
    """Return `options` updated with `keywords`. Scalars and names are validated only once."""
    if options is not None:
        if not isinstance(options, model):
            raise InvalidInputError("give a query's options by name, as in k=10")
        if not keywords:
            return options
        keywords = {**options.model_dump(exclude_unset=True), **keywords}
    if not _SCALAR_TYPES.issuperset(map(type, keywords.values())):
        if not all(map(_is_scalar_or_names, keywords.values())):
            return validate_model(model, keywords)
        keywords = {
            name: tuple(value) if type(value) is list else value for name, value in keywords.items()
        }
    return _validate_hashable_options(model, **keywords)  # type: ignore[no-any-return]


def _is_scalar_or_names(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(type(item) is str and len(item) <= _MAX_CACHED_NAME_LENGTH for item in value)
    return type(value) in _SCALAR_TYPES


@lru_cache(maxsize=64, typed=True)
def _validate_hashable_options(model: Any, /, **keywords: Any) -> Any:
    return validate_model(model, keywords)
