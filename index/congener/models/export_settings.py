"""A library's settings in the name of its export, since a table has no place for them."""

import re
from collections.abc import Mapping

_DEFAULT_SETTINGS = {"fingerprint": "morgan2", "standardize": "parent"}
_NAME_PART = re.compile(r"\.(fingerprint|standardize)-([a-z0-9]+(?:[-+][a-z0-9]+)*)")


def select_custom_settings(fingerprint: str, standardize: str) -> dict[str, str]:
    """Return the settings that differ from those of a new library."""
    settings = {"fingerprint": fingerprint, "standardize": standardize}
    return {name: value for name, value in settings.items() if value != _DEFAULT_SETTINGS[name]}


def describe_settings(settings: Mapping[str, str]) -> str:
    """Return `settings` as the options of a load, for a message."""
    return " and ".join(f"`{name}={value}`" for name, value in settings.items())


def format_export_stem(library_name: str, fingerprint: str, standardize: str) -> str:
    """Return a file name without its extension, such as `acme.fingerprint-atompair`."""
    settings = select_custom_settings(fingerprint, standardize)
    return "".join([library_name, *(f".{name}-{value}" for name, value in settings.items())])


def parse_export_name(file_name: str) -> dict[str, str]:
    """Return the settings that `format_export_stem` put in `file_name`."""
    return dict(_NAME_PART.findall(file_name))
