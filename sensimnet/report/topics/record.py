"""The record: the data behind the results, the files beside the page, and how to repeat it."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from sensimnet.core.text import printable
from sensimnet.report.blocks import Block, Code, Facts, Folded, Links, Topic
from sensimnet.report.comparison import Comparison
from sensimnet.report.sentences import Sentences

say = Sentences(__name__)

_LONGEST_SCENARIO = 100_000  # Characters.
_FILES = {
    "results.json": "Every result, and the scenario.",
    "results.csv": "A line for each result.",
    "table.md": "The table of all results, as Markdown.",
    "table.tex": "The same, as LaTeX.",
}


def origin(study: Comparison, brief: bool = False) -> str:
    """Say what is predicted, and from which rows."""
    counts = sorted({len(entry.cell.sensors) for entry in study.entries}) or [0]
    file = PureWindowsPath(study.results.data.source).name  # It splits at either kind of slash.
    return say("origin", study, counts=counts, file=file, brief=brief)


def extent(study: Comparison) -> str:
    """Say how the figures were got."""
    return say("extent", study, runs=[row for entry in study.feasible for row in entry.runs])


def _blocks(study: Comparison) -> Iterator[Block]:
    results, data = study.results, study.results.data
    yield extent(study)
    counts = {
        "Rows read": data.rows_read,
        **{f"Dropped: {cause}": count for cause, count in data.rows_dropped.items() if count},
        "Rows used": data.rows_used,
        "Held out for testing": data.test_rows,
    }
    facts = {"Target": data.target}
    if data.source != "synthetic":
        facts |= {"File": data.source, "Layout": data.layout or "", "SHA-256": data.sha256 or ""}
        facts |= {label: f"{count:,}" for label, count in counts.items() if count is not None}
    facts["Seed"] = str(study.setting("run.seed") or 0)
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    yield Facts({**facts, "Notes": " ".join(results.notes)})
    yield Links(_FILES)
    if len(scenario := as_toml(results.scenario)) <= _LONGEST_SCENARIO:
        yield say("repeat", study)
        yield Folded("The scenario, with every default filled in", Code(scenario))


def as_toml(scenario: dict[str, Any]) -> str:
    """Write a scenario as a file has it.

    >>> print(as_toml({"link": {"loss": {"mote 1": 0.5}}, "title": "A", "faults": []}))
    title = "A"
    faults = []
    <BLANKLINE>
    [link]
    loss = {"mote 1" = 0.5}
    """
    tables = {key: value for key, value in scenario.items() if isinstance(value, dict)}
    lines = list(_pairs({key: value for key, value in scenario.items() if key not in tables}))
    for key, table in tables.items():
        lines += ["", f"[{_key(key)}]", *_pairs(table)] if table else []
    return "\n".join(lines)


def _pairs(table: Mapping[str, Any]) -> Iterator[str]:
    return (f"{_key(key)} = {_value(value)}" for key, value in table.items() if value is not None)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_pairs(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(one if printable(one) == one else f"\\u{ord(one):04x}" for one in text)


TOPIC = Topic("Data and files", _blocks, needs="nothing")
