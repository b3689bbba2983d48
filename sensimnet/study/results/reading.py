"""Reading stored results back, and refusing a file whose parts disagree."""

import json
from collections.abc import Iterator, Sized
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from sensimnet.core.errors import InputError
from sensimnet.core.files import refuse_newer
from sensimnet.core.plan import RULE_KEYS
from sensimnet.study.results.documents import (
    FILE_NAME,
    FORMAT,
    LearnResults,
    RunResults,
    StoredResults,
)
from sensimnet.study.results.learners import LearnRow
from sensimnet.study.results.rows import Cell, PlanRow, RunRow

Damage = Iterator[tuple[str, str]]  # Where, and what.
_BY_SENSOR = ("replicas", *RULE_KEYS, "sensor_mse")
_PLANNED = ("replicas", "predicted_mse", "predicted_energy_mj", "nodes")
_SIMULATED = ("mse", "energy_mj", "node_energy_mj", "state_energy_mj", "frames", "lost_frames")


def read_results(place: Path) -> StoredResults:
    """Read `results.json`, given as the file or as its folder."""
    path = place / FILE_NAME if place.is_dir() else place
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give a folder that `sensimnet run` wrote."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). Run the scenario again.") from error
    found = stored.get("format") if isinstance(stored, dict) else None
    if not isinstance(found, int):
        raise InputError(f"{path} has no format number, so sensimnet did not write it.")
    refuse_newer(path, found, FORMAT)
    reader: TypeAdapter[StoredResults] = TypeAdapter(
        Annotated[StoredResults, Field(discriminator="kind")]
    )
    try:
        results = reader.validate_python(stored)
    except ValidationError as error:
        first = error.errors()[0]
        where, what = ".".join(str(part) for part in first["loc"][1:]) or "kind", first["msg"]
    else:
        where, what = next(_in_document(results), ("", ""))
        if not where:
            return results
    raise InputError(f"{path} is damaged at {where}: {what}. Run the scenario again.")


def _in_document(results: StoredResults) -> Damage:
    if not results.results:
        yield "results", "it has no rows"
    for table in ("run", "data", "sensors", "radio", "link", "network", "nodes"):
        if not isinstance(results.scenario.get(table), dict):
            yield f"scenario.{table}", "it is not a table"
    if isinstance(results, LearnResults):
        for place, learnt in enumerate(results.results):
            yield from _within(f"results.{place}", _by_sensor(learnt))
        return
    rows: dict[str, PlanRow] = {f"results.{n}": row for n, row in enumerate(results.results)}
    if results.recommended:
        rows["recommended"] = results.recommended
        if results.recommended.baseline:
            rows["recommended.baseline"] = results.recommended.baseline
    for where, row in rows.items():
        yield from _within(where, _in_row(row))
    if {_cell(row) for row in results.results} != {_cell(row) for row in results.summary}:
        yield "summary", "its cells are not those of the rows"
    if isinstance(results, RunResults) and (timeline := results.timeline):
        shown = rows.get("recommended" if timeline.row == -1 else f"results.{timeline.row}")
        if shown is None or not shown.feasible:
            yield "timeline.row", f"there is no feasible row {timeline.row}"
        elif len({span[0] for span in timeline.spans} - set(shown.nodes or ())) > 1:
            yield "timeline.spans", "it names nodes that the row lacks"  # One is the fusion centre.


def _in_row(row: PlanRow) -> Damage:
    needed = _PLANNED + (_SIMULATED if isinstance(row, RunRow) else ())
    for name in needed if row.feasible else ():
        if getattr(row, name) is None:
            yield name, "a feasible row must have it"
    yield from _by_sensor(row)
    plans = {"within_1_percent": row.within_1_percent}
    for name, match in row.matches.items():
        plans |= {f"matches.{name}.{part}": plan for part, plan in match}
    for where, plan in plans.items():
        replicas = plan.replicas if plan else None
        yield from _length(f"{where}.replicas", replicas, row.sensors, "sensors")
    nodes = row.nodes or {}
    if nodes and sorted(n for node in nodes.values() for n in node.sensors) != sorted(row.sensors):
        yield "nodes", "they do not carry the row's sensors"
    if len({node.next_hop for node in nodes.values()} - {None, *nodes}) > 1:
        yield "nodes", "a next_hop is no node"  # One is the fusion centre.
    if isinstance(row, RunRow):
        yield from _in_simulated(row)


def _in_simulated(row: RunRow) -> Damage:
    if row.node_energy_mj is not None and set(row.node_energy_mj) != set(row.nodes or ()):
        yield "node_energy_mj", "its nodes are not the row's"
    for name, values in row.history or ():
        yield from _length(f"history.{name}", values, row.history.day, "days")  # type: ignore[union-attr]
    if replay := row.replay:
        if set(replay.truth) != set(replay.answer):
            yield "replay.answer", "its targets are not those of the truth"
        for part in ("truth", "answer", "frames"):
            for name, values in getattr(replay, part).items():
                yield from _length(f"replay.{part}.{name}", values, replay.round, "rounds")


def _by_sensor(row: PlanRow | LearnRow) -> Damage:
    for name in _BY_SENSOR:
        yield from _length(name, getattr(row, name, None), row.sensors, "sensors")
    weights = row.coefficients
    for values in weights if weights and isinstance(weights[0], list) else [weights]:
        yield from _length("coefficients", values, row.sensors, "sensors")
    if min(row.replicas or [0]) < 0:
        yield "replicas", "a count is negative"


def _length(where: str, values: Sized | None, of: Sized, what: str) -> Damage:
    if values is not None and len(values) != len(of):
        yield where, f"it has {len(values)} values for {len(of)} {what}"


def _within(place: str, damage: Damage) -> Damage:
    return ((f"{place}.{where}", what) for where, what in damage)


def _cell(row: Cell) -> tuple[str, float, str]:
    return row.policy, row.budget, json.dumps(row.sweep)
