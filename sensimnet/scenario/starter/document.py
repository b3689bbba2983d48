"""A scenario's tables as TOML, with the reason for each choice beside it."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import tomlkit

from sensimnet.core.aliases import Fields
from sensimnet.core.text import printable
from sensimnet.core.toml_text import toml_text
from sensimnet.scenario.messages import Key
from sensimnet.scenario.overrides import with_changes

_WIDTH = 100
_INFINITIES = (math.inf, -math.inf)  # These are written as text, since JSON has no such number.


@dataclass
class Draft:
    """Tables of keys, a remark for some keys, and comments that open some tables."""

    tables: Fields = field(default_factory=dict)
    remarks: dict[Key, str] = field(default_factory=dict)
    comments: dict[Key, list[str]] = field(default_factory=dict)

    def put(self, key: str | Key, value: Any, remark: str = "") -> None:
        """Set a key, which is dotted or in parts."""
        parts = tuple(key.split(".")) if isinstance(key, str) else key
        self.tables = with_changes(self.tables, {parts: value})
        self.remarks[parts] = remark

    def comment(self, table: str, *paragraphs: str) -> None:
        """Add a comment to a table."""
        self.comments.setdefault(tuple(table.split(".")), []).extend(paragraphs)

    def text(self) -> str:
        """Return the TOML, in which a user's text can only ever be text.

        >>> draft = Draft()
        >>> draft.put(("sensors", "Temp, °C"), [0.5, 2.0], "why\\n")
        >>> print(draft.text().strip())
        [sensors]
        "Temp, °C" = [0.5, 2] # why\\n
        """
        return toml_text(self._filled(tomlkit.document(), self.tables, ()))

    def _filled(self, table: Any, entries: Mapping[str, Any], within: Key) -> Any:
        inner = {
            name: value
            for name, value in entries.items()
            if isinstance(value, dict) and (not within or (*within, name) not in self.remarks)
        }
        for comment in self.comments.get(within, ()):
            for line in textwrap.wrap(printable(comment), _WIDTH - 2, break_on_hyphens=False):
                table.add(tomlkit.comment(line))
        for name, value in entries.items():
            if name not in inner:
                item = as_toml(value)
                if remark := self.remarks.get((*within, name)):
                    item.comment(printable(remark))
                table.add(name, item)
        for name, value in inner.items():
            table.add(name, self._filled(tomlkit.table(), value, (*within, name)))
        return table


def as_toml(value: Any) -> Any:
    """Return a value as a TOML item, with whole numbers plain and a long list on several lines."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({name: as_toml(entry) for name, entry in value.items()})
        return table
    if not isinstance(value, list):
        is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        return tomlkit.item(
            int(value) if is_whole else str(value) if value in _INFINITIES else value
        )
    array = tomlkit.array()
    array.extend(map(as_toml, value))
    return array.multiline(len(array.as_string()) > _WIDTH - 20)
