"""The rows of the results as CSV."""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

from sensimnet.core.plan import RULE_KEYS
from sensimnet.core.text import inert
from sensimnet.study.results import LearnRow, PlanRow, StoredResults

_PER_SENSOR = {"replicas", "coefficients", "sensor_mse", *RULE_KEYS}
_ONLY_IN_JSON = {"sensors", "mse_batches", "history", "nodes", "fusion_position_m", "curve"}


def as_csv(results: StoredResults) -> bytes:
    """Return one line for each row. A list or a table becomes columns such as `replicas.AT`."""
    columns: dict[str, dict[str, None]] = {}  # By field, so that a field's columns stay together.
    records = []
    for row in results.results:
        record = {}
        for field, value in row.model_dump(exclude=_ONLY_IN_JSON).items():
            cells = dict(_cells(field, value, row))
            columns.setdefault(field, {}).update(dict.fromkeys(cells))
            record.update(cells)
        records.append(record)
    header = [
        name
        for field, names in columns.items()
        for name in names
        if name != field or len(names) == 1
    ]
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(inert, header))
    writer.writerows([inert(record.get(name)) for name in header] for record in records)
    text = file.getvalue()
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def _cells(name: str, value: Any, row: PlanRow | LearnRow) -> Iterator[tuple[str, Any]]:
    if name == "sweep":
        for key, setting in value.items():
            nested = isinstance(setting, list | dict)
            yield f"sweep.{key}", json.dumps(setting, ensure_ascii=False) if nested else setting
    elif name == "coefficients" and value and isinstance(value[0], list):
        return  # Those of several targets are a matrix, which only the JSON holds.
    elif name in _PER_SENSOR and value is not None:
        yield from zip((f"{name}.{sensor}" for sensor in row.sensors), value, strict=True)
    elif isinstance(value, dict):
        for key, part in value.items():
            if not isinstance(part, list):  # The replicas of an alternative plan.
                yield from _cells(f"{name}.{key}", part, row)
    elif isinstance(value, tuple):
        yield from zip((f"{name}.low", f"{name}.high"), value, strict=True)
    elif isinstance(value, list):
        texts = all(isinstance(part, str) for part in value)
        yield name, ", ".join(value) if texts else json.dumps(value, ensure_ascii=False)
    else:
        yield name, value
