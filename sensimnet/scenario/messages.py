"""Turning the schema's complaints into one sentence that names the key and what to do."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sensimnet.core.aliases import Names
from sensimnet.core.errors import suggestion
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.values import Keys

Key = Names

_WANTED = {
    "bool_type": "true or false",
    "dict_type": "a table",
    "finite_number": "a finite number",
    "float_type": "a number",
    "int_type": "a whole number",
    "list_type": "a list in [brackets]",
    "model_type": "a table",
    "string_type": "text in quotes",
    "string_too_short": "a name",
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most", "lt": "less than"}


def dotted(key: Sequence[str | int]) -> str:
    """Write a key as TOML does, with indices in a list counted from 1.

    >>> dotted(["sweep", "link.loss", 0])
    'sweep."link.loss"[1]'
    """
    text = ""
    for part in key:
        if isinstance(part, int):
            text += f"[{part + 1}]"
        else:
            text += "." + (part if re.fullmatch(r"[\w-]+", part) else _shown(part))
    return text.removeprefix(".")


def explain(error: ValidationError) -> tuple[Key, str]:
    """Return the key of the first mistake, and the message for it."""
    # A misspelt key is also a missing one, and the misspelling is the better clue.
    first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    location = [part for part in first["loc"] if not re.fullmatch(r"<\w+>|int|float", str(part))]
    key = tuple(part for part in location if isinstance(part, str))
    if first["type"] == "extra_forbidden":
        return key, f"{dotted(location)} is not a key. {_nearest_key(key)}"
    if first["type"] == "missing":
        return key, f"{dotted(location)} is missing. Add it."
    return key, f"{dotted(location)} {_complaint(first)}"


def _complaint(details: ErrorDetails) -> str:
    kind = details["type"]
    context = details.get("ctx", {})
    typed = details["input"]
    if kind in ("too_short", "too_long"):
        side, length = ("least", "min_length") if kind == "too_short" else ("most", "max_length")
        return f"must have at {side} {context[length]} value(s), not {context['actual_length']}."
    shown = _shown(typed)
    if kind == "literal_error":
        options = re.findall(r"'([^']*)'", context["expected"])
        if not options:
            return f"must be {context['expected']}, not {shown}."
        return f"cannot be {shown}. {suggestion(str(typed), options)}"
    if kind in _WANTED or typed != typed:  # NaN fails every bound.
        quoted = isinstance(typed, str) and re.fullmatch(r"[-+\d.e ]+|true|false", typed)
        hint = " Remove the quotes." if quoted else ""
        return f"must be {_WANTED.get(kind, 'a finite number')}, not {shown}.{hint}"
    for name, words in _BOUNDS.items():
        if name in context:
            return f"must be {words} {context[name]:,g}, not {shown}."
    return f"cannot be {shown}: {details['msg']}."


def _shown(value: Any) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."


def _nearest_key(key: Key) -> str:
    """Offer the same key in its right table, or else the nearest key of this table."""
    known = list(known_keys())
    table = key[:-1]
    if key[0] == "plans":
        table = ("plans", "NAME")
    elif table not in known:  # It is one node's own table.
        table = table[:-1]
    typed = key[-1]
    beside = [other[-1] for other in known if other[:-1] == table]
    elsewhere = [dotted(other) for other in known if other[-1] == typed]
    longer = [name for name in beside if name.startswith(f"{typed}_")]  # A unit left off.
    if elsewhere and not longer:
        return f"Did you mean {' or '.join(elsewhere)}?"
    return suggestion(longer[0] if longer else typed, beside)


def known_keys(table: type[Keys] = Scenario, within: Key = ()) -> Iterator[Key]:
    """Yield every key of the schema, tables included."""
    for name, field in table.model_fields.items():
        key = (*within, name)
        yield key
        for inner in _tables(field.annotation):
            yield from known_keys(inner, (*key, "NAME") if key == ("plans",) else key)


def _tables(annotation: Any) -> Iterator[type[Keys]]:
    if isinstance(annotation, type) and issubclass(annotation, Keys):
        yield annotation
    for part in get_args(annotation):
        yield from _tables(part)
