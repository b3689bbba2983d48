"""Writing the event log of a study, one cell after another."""

import contextlib
import csv
import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sensimnet.core.files import refuse_foreign, replacing
from sensimnet.core.text import inert
from sensimnet.simulation import Event
from sensimnet.study.cells import PlannedCell

Tracer = Callable[[PlannedCell, dict[str, Any]], Callable[[Event], None]]
"""Gives, for each cell and its swept values in turn, the function that takes its events."""

_COLUMNS = (*Event._fields, "policy", "budget", "repeat", "sweep")


@contextlib.contextmanager
def trace_file(path: Path) -> Iterator[Tracer]:
    """Give a tracer whose events become a CSV file, once the study is done."""
    refuse_foreign(path, ",".join(_COLUMNS))
    with replacing(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(_COLUMNS)

        def tracer(planned: PlannedCell, sweep: dict[str, Any]) -> Callable[[Event], None]:
            cell = (
                planned.policy,
                planned.budget.value,
                planned.repeat,
                json.dumps(sweep) if sweep else "",
            )
            return lambda event: writer.writerow(map(inert, (*event, *cell)))

        yield tracer
        text.detach()
