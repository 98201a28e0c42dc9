"""Writes JSON files with short values on one line, so that they stay small and readable."""

import json

MAX_INLINE_LENGTH = 120


def format_json(value, indent=""):
    text = json.dumps(value, ensure_ascii=False)
    if len(text) <= MAX_INLINE_LENGTH or not isinstance(value, dict | list):
        return text
    child_indent = f"{indent}  "
    if isinstance(value, dict):
        brackets = "{}"
        lines = [f"{json.dumps(key)}: {format_json(value[key], child_indent)}" for key in value]
    else:
        brackets = "[]"
        lines = [format_json(element, child_indent) for element in value]
    body = ",\n".join(child_indent + line for line in lines)
    return f"{brackets[0]}\n{body}\n{indent}{brackets[1]}"


def write_json(path, value):
    path.write_text(f"{format_json(value)}\n", encoding="utf-8")


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))
