"""Option names in messages, which each interface shows in its own spelling.

A message writes an option as `name` or `name=value`, in backticks, with its name in Python and
JSON. The markup is plain text, so it survives reports, stored jobs and HTTP responses.
"""

import re
from collections.abc import Mapping

_OPTION = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`\s]+))?`")


def replace_option_names(message: str, flags: Mapping[str, str]) -> str:
    """Return `message` with each option that is a key of `flags` as `FLAG` or `FLAG VALUE`."""

    def format_flag(option: re.Match[str]) -> str:
        if option["name"] not in flags:
            return option[0]
        return " ".join(filter(None, (flags[option["name"]], option["value"])))

    return _OPTION.sub(format_flag, message)
