"""Choosing each file's format, and which of a file's tables to read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.data import limits
from sensimnet.data.cells import Cells
from sensimnet.data.formats import sqlite, workbook
from sensimnet.data.formats.delimited import delimited_cells
from sensimnet.data.formats.files import is_workbook, read_files
from sensimnet.data.formats.influx import influx_cells
from sensimnet.data.formats.json_records import json_cells
from sensimnet.data.formats.labelled import labelled_cells
from sensimnet.data.formats.text import Text, decode
from sensimnet.data.formats.typed_tables import frame_cells, parquet_cells
from sensimnet.data.layout import Ambiguity, Layout
from sensimnet.data.names import folded, matches

Files = Path | Sequence[Path] | Any  # or a DataFrame
Readers = Mapping[str, Callable[[], Text | Cells]]  # by sheet or table


@dataclass(eq=False)
class Reading:
    """The tables of one log, and an account of what was not read."""

    layout: Layout
    wanted: Collection[str] = ()  # names that help to find the header and the sheet
    nodes: bool = False  # a row may have a name where most have a number
    source: str = "the DataFrame"
    sha256: str = ""
    warnings: list[str] = field(default_factory=list)
    _keys_used: set[str] = field(default_factory=set)

    def cells(self, files: Files) -> list[Cells]:
        """Return every part of the log. Of several files, one that is no table gets a warning."""
        if not isinstance(files, Path | Sequence):
            return [frame_cells(self.source, files)]
        paths = [files] if isinstance(files, Path) else files
        self.source = listed(map(str, paths), 3)
        contents, self.sha256, self.warnings = read_files(paths)
        if sum(map(len, contents.values())) > 2 * limits.MAX_CELLS:  # Count before parsing any.
            counts = (max(map(content.count, b",;\t")) for content in contents.values())
            limits.check_cells(self.source, sum(counts))
        parts, refusals = [], []
        for name in list(contents):
            try:
                parts += self._file(name, contents.pop(name))
            except InputError as refusal:
                if Path(name) in paths or "over the limit" in str(refusal):
                    raise
                refusals.append(refusal)
            limits.check_cells(self.source, sum(len(one.lines) * len(one.names) for one in parts))
        if not parts:
            raise refusals[0]
        self.warnings += [f"Left unread: {refusal}" for refusal in refusals]
        self.warnings += [
            f"data.{key} does not apply to {self.source}. Leave it out."
            for key in ("sheet", "table", "delimiter", "encoding", "header_line", "columns")
            if getattr(self.layout, key) is not None and key not in self._keys_used
        ]
        return parts

    def _file(self, name: str, content: bytes) -> list[Cells]:
        if content[257:262] == b"ustar":
            raise InputError(f"{name} is a tar archive. Unpack it, and name the folder.")
        if content.startswith(b"PAR1"):
            return [parquet_cells(name, content)]
        if content.startswith(sqlite.SIGNATURE):
            tables, views = sqlite.tables(name, content)
            return self._chosen(name, "table", tables, views)
        if is_workbook(content):
            return self._chosen(name, "sheet", *workbook.sheets(name, content))
        self._keys_used.add("encoding")
        return [self._cells(decode(name, content, self.layout.encoding))]

    def _cells(self, text: Text | Cells) -> Cells:
        if isinstance(text, Cells):
            return text
        layout = self.layout
        if (
            not (text.delimiter or layout.delimiter or layout.columns)
            and layout.header_line is None
        ):
            cells = json_cells(text) or influx_cells(text)
            if cells := cells or (None if self.nodes else labelled_cells(text, self.wanted)):
                return cells
        self._keys_used |= {"header_line", "columns", "" if text.delimiter else "delimiter"}
        return delimited_cells(text, layout, self.wanted, self.nodes)

    def _chosen(self, source: str, key: str, readers: Readers, hidden: set[str]) -> list[Cells]:
        """Read the sheets or tables that the key names, or else the first worth the name."""
        self._keys_used.add(key)
        given, names = getattr(self.layout, key), list(readers)
        takes_all = folded(str(given)) == "all" and given not in names
        if given is not None and not takes_all:
            chosen = given if isinstance(given, tuple) else (given,)
            return [self._cells(readers[_named(source, key, names, one)]()) for one in chosen]
        found: dict[str, Cells] = {}
        refusals, size = {}, 0
        for name in sorted(names, key=hidden.__contains__):
            if name in hidden and any(all(self._merits(one)) for one in found.values()):
                break
            table = readers[name]()
            try:
                found[name] = self._cells(table)
            except InputError as refusal:
                refusals[refusal] = table.data.count(b"\n") if isinstance(table, Text) else 0
            size += len(found[name].lines) * len(found[name].names) if name in found else 0
            limits.check_cells(source, size)
        best = max(found, key=lambda name: self._merits(found[name]), default=None)
        if best is None or (
            not self._merits(found[best])[0]
            and max(refusals.values(), default=0) > found[best].lines.max(initial=0)
        ):
            nothing = InputError(f"{source} has no {key}s. Export the table again.")
            raise max(refusals, key=refusals.__getitem__, default=nothing)
        alike = [name for name in found if len({*found[name].names} & {*found[best].names}) > 1]
        fitting = [
            name for name in found if name in alike or self._merits(found[name])[1] or name == best
        ]
        if takes_all and (unread := [name for name in names if name not in fitting]):
            self.warnings.append(f"Left unread in {source}, as hidden or no log: {listed(unread)}.")
        if not takes_all and len(fitting) > 1:
            others = listed((f'"{name}"' for name in fitting if name != best), 4)
            self.warnings.append(
                f'Only the {key} "{best}" of {source} was read, and not {others}. '
                f'Name one in data.{key}, or set it to "all".'
            )
        return [found[name] for name in (fitting if takes_all else [best])]

    def _merits(self, cells: Cells) -> tuple[bool, ...]:
        is_long = len(cells.lines) >= 20
        named = all(matches(name, cells.names) for name in self.wanted)
        return is_long and named, is_long, named, len(cells.names) > 1, cells.has_header


def _named(source: str, key: str, names: list[str], given: str | int) -> str:
    for name in sorted(names, key=lambda name: name != given):
        if isinstance(given, str) and folded(name) == folded(given):
            return name
    if str(given).isdecimal() and 1 <= int(given) <= len(names):
        return names[int(given) - 1]
    advice = suggestion(given, names) if isinstance(given, str) else f"It has: {listed(names)}."
    cure = f"Give data.{key} a name, or a number from 1."
    raise Ambiguity(f'{source} has no {key} "{given}". {advice}', cure)
