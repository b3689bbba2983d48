"""A whole `results.json`, of each kind."""

import json
from typing import Any, Literal

from sensimnet.study.results.learners import LearnRow
from sensimnet.study.results.parts import Record, Timeline
from sensimnet.study.results.recommended import PlanRecommendation, RunRecommendation
from sensimnet.study.results.rows import PlanRow, RunRow, Summary

FORMAT = 1
FILE_NAME = "results.json"


class DataRecord(Record):
    """Where the rows came from."""

    source: str
    """The file, a description of a DataFrame, or `synthetic`."""
    sha256: str | None
    """Its checksum."""
    rows_read: int | None
    """All its rows."""
    rows_used: int | None
    """The complete ones, training and test."""
    target: str
    """What is predicted."""
    targets: list[str] = []
    """The name of each target."""
    unit: str | None = None
    """The target's unit."""
    drawn: bool
    """Rows are drawn from a Gaussian, not replayed."""
    test_rows: int | None = None
    """How many were held out; 0 where training and test rows are the same."""
    split: str | None = None
    """Whether by `time` or at `random`."""
    layout: str | None = None
    """What the reader found."""
    rows_dropped: dict[str, int] = {}
    """By cause."""


class ObjectRecord(Record):
    """A Python object that stood in a scenario."""

    description: str
    """What it was. This stands for it in `scenario`."""
    sha256: str
    """A checksum of its contents."""


class _Document(Record):
    format: int = FORMAT
    """The version of this file's format."""
    kind: str
    """`run`, `plan` or `learn`."""
    name: str
    """The scenario's file name, without its ending."""
    versions: dict[str, str]
    """Of sensimnet, Python and the libraries that decide the figures."""
    scenario: dict[str, Any]
    """Every key that has a value, defaults included."""
    objects: dict[str, ObjectRecord] = {}
    """The Python objects among those values, by key."""
    data: DataRecord
    """Where the rows came from; in a sweep, those of its first point."""
    warnings: list[str] = []
    """What to know before trusting the figures."""
    notes: list[str] = []
    """What is worth knowing and is no fault: a weak link, a slow engine."""

    def to_json(self) -> str:
        """Return strict JSON."""
        return json.dumps(self.model_dump(mode="json"), indent=1, allow_nan=False) + "\n"


class PlanResults(_Document):
    kind: Literal["plan"] = "plan"
    recommended: PlanRecommendation | None = None
    """The plan to deploy. Null in a sweep."""
    results: list[PlanRow]
    """A row for each policy, budget, sweep point and repeat."""
    summary: list[Summary]
    """Those rows, pooled over the repeats."""


class RunResults(_Document):
    kind: Literal["run"] = "run"
    recommended: RunRecommendation | None = None
    """The plan to deploy. Null in a sweep."""
    results: list[RunRow]
    """A row for each policy, budget, sweep point and repeat."""
    summary: list[Summary]
    """Those rows, pooled over the repeats."""
    timeline: Timeline | None = None
    """The first round of the recommendation or, in a sweep, of one row."""


class LearnResults(_Document):
    kind: Literal["learn"] = "learn"
    results: list[LearnRow]
    """A row for each learner and sweep point."""
    summary: list[Summary] = []
    """Empty: the rows are already means over the repeats."""


StoredResults = PlanResults | RunResults | LearnResults
