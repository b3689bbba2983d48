"""The one path from a log's files, through their cells, to its signals."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from sensimnet.core.memory import keep_freed_memory
from sensimnet.data.formats.choice import Files, Reading
from sensimnet.data.layout import Layout
from sensimnet.data.tables.parts import one_log
from sensimnet.data.tables.sensor_log import SensorLog, few
from sensimnet.data.tables.table import lines_named, parse_table


def read_log(files: Files, layout: Layout, wanted: Collection[str] = ()) -> SensorLog:
    """Read a log. Names in `wanted` help to find the header, the sheet and the sensors."""
    keep_freed_memory()
    reading = Reading(layout, layout.long or wanted)
    parts = reading.cells(files)
    empty = [part for part in parts if not len(part.lines)]
    parts = [part for part in parts if len(part.lines)] or empty  # Refused below.
    tables = [parse_table(part, layout.decimal, at) for at, part in enumerate(parts)]
    log = one_log(reading.source, tables, layout, wanted)
    warnings, left_out = [f"{part.source} has no rows." for part in empty], Counter[str]()
    for part in parts:
        warnings += map(str, part.warnings)
        for cause, lines in part.left_out.items():
            warnings.append(f"{part.source}: left out {lines_named(lines)} ({cause}).")
            left_out[cause] += len(lines)
    return replace(
        log,
        has_header=log.has_header or layout.columns is not None,
        warnings=[*few(reading.warnings), *few(log.warnings), *few(warnings)],
        sha256=reading.sha256,
        parts=[part.source for part in parts],
        left_out=dict(left_out),
    )
