"""From files to frames: choosing each file's format, and which of its sheets or tables to read."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.data import limits
from sensimnet.data.cells import Kind
from sensimnet.data.clock import find_clock
from sensimnet.data.formats import stored
from sensimnet.data.formats.delimited import delimited_frame
from sensimnet.data.formats.files import is_workbook, read_files
from sensimnet.data.formats.json_records import json_frame
from sensimnet.data.formats.messages import influx_frame, labelled_frame, named_value_frame
from sensimnet.data.formats.text import Text, read_text
from sensimnet.data.frame import Frame, quoted, without_nan
from sensimnet.data.layout import Layout
from sensimnet.data.names import folded, matches

Files = Path | Sequence[Path] | Any  # Or a DataFrame.
_LOG_ROWS = 20  # A sheet with fewer rows is likely to hold notes.


@dataclass(eq=False)
class Reader:
    """Reads the parts of one log, and keeps an account of what it did not read."""

    layout: Layout
    wanted: Collection[str] = ()  # Names that help to find the header, the sheet and the table.
    has_node_names: bool = False  # Cells keep their spelling, since "hub" and "07" may be names.
    source: str = "the DataFrame"
    sha256: str = ""
    warnings: list[str] = field(default_factory=list)
    _keys_used: set[str] = field(default_factory=set)

    def read(self, files: Files) -> list[Frame]:
        """Return every part of the log. In a folder, a file that is no table gets a warning."""
        if not isinstance(files, Path | Sequence):
            return [self._parsed(stored.data_frame(self.source, files))]
        paths = [files] if isinstance(files, Path) else files
        self.source = listed(map(str, paths), 3)
        contents, self.sha256, self.warnings = read_files(self.source, paths)
        if sum(map(len, contents.values())) > 2 * limits.MAX_CELLS:  # Count before parsing any.
            counts = (max(map(content.count, b",;\t")) for content in contents.values())
            limits.check_cells(self.source, sum(counts))
        parts = []
        refusals = []
        for name in [name for name in contents if not name.endswith("-wal")]:
            try:
                parts += self._file(name, contents.pop(name), contents.get(f"{name}-wal", b""))
            except InputError as refusal:
                if Path(name) in paths or "over the limit" in str(refusal):
                    raise
                refusals.append(refusal)
            self._check_size(parts)
        if not parts:
            raise refusals[0]
        self.warnings += [f"Left unread: {refusal}" for refusal in refusals]
        self.warnings += [
            f"data.{key} does not apply to {self.source}. Leave it out."
            for key in ("sheet", "table", "delimiter", "encoding", "header_line", "columns")
            if getattr(self.layout, key) is not None and key not in self._keys_used
        ]
        return parts

    def _check_size(self, parts: Collection[Frame]) -> None:
        limits.check_cells(self.source, sum(one.row_count * len(one.columns) for one in parts))

    def _file(self, name: str, content: bytes, newer_rows: bytes) -> list[Frame]:
        """Read a file by its content. `newer_rows` is a database's -wal file."""
        if content[257:262] == b"ustar":
            raise InputError(f"{name} is a tar archive. Unpack it, and name the folder.")
        if content.startswith(b"PAR1"):
            return [self._parsed(stored.parquet(name, content))]
        if content.startswith(b"SQLite format 3\0"):
            with stored.database(name, content, newer_rows) as (tables, views):
                return self._chosen(name, "table", tables, views)
        if is_workbook(content):
            return self._chosen(name, "sheet", *stored.workbook(name, content))
        self._keys_used.add("encoding")
        text = read_text(name, content, self.layout.encoding)
        del content  # The text lets go of it once it is parsed.
        return [self._parsed(text)]

    def _parsed(self, table: Text | Frame) -> Frame:
        """Find the format of a text, and parse the cells."""
        layout = self.layout
        is_told = layout.delimiter or layout.columns or layout.header_line is not None
        if isinstance(table, Text) and not (table.delimiter or is_told):
            records = json_frame(table) or influx_frame(table)
            if not (records or self.has_node_names):
                records = named_value_frame(table) or labelled_frame(table, self.wanted)
            table = records or table
        if isinstance(table, Text):
            self._keys_used |= {"header_line", "columns", table.delimiter or "delimiter"}
            return delimited_frame(table, layout, self.wanted, self.has_node_names)
        return stored.parsed(table, layout.decimal, self.has_node_names)

    def _chosen(
        self, source: str, key: str, readers: Mapping[str, Callable[[], Any]], hidden: set[str]
    ) -> list[Frame]:
        """Read the sheets or tables that the key names, or else the one most like a log.

        The `hidden` ones are read only if no other is a log.
        """
        self._keys_used.add(key)
        given = getattr(self.layout, key)
        names = list(readers)
        takes_all = folded(str(given)) == "all" and given not in names
        if given is not None and not takes_all:
            chosen = [given] if isinstance(given, str | int) else given
            return [self._parsed(readers[_named(source, key, names, one)]()) for one in chosen]
        found = dict[str, Frame]()
        merits = dict[str, list[int]]()
        refusals = {}
        for name in sorted(names, key=hidden.__contains__):
            if name in hidden and any(map(all, merits.values())):
                break
            table = readers[name]()
            rows = table.data.count(b"\n") if key == "sheet" else 0
            try:
                found[name] = self._parsed(table)
                merits[name] = self._merits(found[name], key)
            except InputError as refusal:
                refusals[refusal] = rows
            self._check_size(found.values())
        best = max(found, key=merits.__getitem__, default="")
        # A refusal of a larger sheet says more than a reading of the notes beside it.
        if not best or (
            not merits[best][0] and max(refusals.values(), default=0) > found[best].lines[-1]
        ):
            nothing = InputError(f"{source} has no {key}s. Export the table again.")
            raise max(refusals, key=refusals.__getitem__, default=nothing)
        fitting = [
            name
            for name, part in found.items()
            if merits[name][1]
            or name == best
            or (key == "sheet" and len({*part.names} & {*found[best].names}) > 1)
        ]
        if takes_all:
            if unread := listed(name for name in names if name not in fitting):
                self.warnings.append(f"Left unread in {source}, as hidden or no log: {unread}.")
            return [found[name] for name in fitting]
        if others := quoted(name for name in fitting if name != best):
            self.warnings.append(
                f'Only the {key} "{best}" of {source} was read, and not {others}. '
                f'Name one in data.{key}, or set it to "all".'
            )
        return [found[best]]

    def _merits(self, part: Frame, key: str) -> list[int]:
        """Rank a sheet or a table as the log, the weightiest merit first.

        A sheet should be long, and the first that fits is taken. A table should have times, and the
        one with most numbers, other than keys, is taken.
        A wanted name may be a column's, or a label in a long table.
        """
        labels = (column.labels.categories for column in part.columns if column.kind is Kind.TEXT)
        names = part.names + [name for own in labels for name in own[: limits.MAX_COLUMNS]]
        has_names = all(matches(name, names) or name.split(" ")[0] in names for name in self.wanted)
        is_log = part.row_count >= _LOG_ROWS
        rows = 1
        if key == "table":
            clock = find_clock(part, None)
            counts = (
                len(without_nan(one.values))
                for one in part.columns
                if one not in clock.columns and not re.search("(?i)(^|_)idx?$|hash", one.name)
            )
            rows = max(counts, default=0)
            is_log = bool(clock.basis and rows)
        return [is_log and has_names, is_log, has_names, len(names) > 1, part.has_header, rows]


def _named(source: str, key: str, names: list[str], given: str | int) -> str:
    """Return the sheet or table that a name, or a number from 1, stands for."""
    if isinstance(given, str) and (fitting := matches(given, names)):
        return names[fitting[0]]
    if str(given).isdecimal() and 1 <= int(given) <= len(names):
        return names[int(given) - 1]
    hint = suggestion(given, names) if isinstance(given, str) else f"It has: {listed(names, 30)}."
    raise InputError(f'{source} has no {key} "{given}". {hint} Give data.{key} a name or a number.')
