"""How far to trust the figures: forecasts beside the simulation, the proof, and the limits."""

import math
from collections.abc import Iterator, Sequence

from sensimnet.report.blocks import Block, Column, Finding, Group, Rank, Row, Table, Topic
from sensimnet.report.comparison import Comparison
from sensimnet.report.differences import difference
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.words import life_cell, number
from sensimnet.study.results import PlanRow

say = Sentences(__name__)

_FAR = 0.1  # A prediction that is out by more than this share does not hold.


def _blocks(study: Comparison) -> Iterator[Block]:
    plan = study.plan
    yield say("scale", study, plan=plan, mean_only=plan.mean("mean_only_mse"))
    expected = plan.expected_mse is not None
    if expected:
        yield say("backtest", study)
    if not study.simulated:
        return
    yield _in_range(study) if expected and study.held_out else _agreement(study)
    error = study.measure.stored_name
    columns = [Column("Policy", numeric=False), Column(error, "predicted")]
    columns += [Column(error, "expected")] * expected
    columns += [Column(error, "held out" if study.held_out else "simulated")]
    for name in ("mJ/round", "Life, days"):
        columns += [Column(name, "predicted", optional=True), Column(name, "simulated")]

    def row(entry: Entry) -> Row:
        rough = "" if entry.exact else "~"
        cells = [
            entry.name,
            rough + number(entry.mean("predicted_mse")),
            *[number(entry.expected_mse)] * expected,
            number(entry.mse),
            rough + number(entry.mean("predicted_energy_mj"), 3),
            number(entry.energy_mj, 3),
            rough + life_cell(entry.mean("predicted_lifetime_days")),
            life_cell(entry.lifetime_days),
        ]
        return Row(cells, colour=study.looks[entry.name].colour)

    notes = [say("rough", study)] * any(not entry.exact for entry in study.shown)
    yield Table(columns, [Group(list(map(row, study.shown)))], notes)


def _in_range(study: Comparison) -> str:
    rows = [row for entry in study.feasible for row in entry.runs]
    under = [(row.mse or 0.0) <= ends[1] for row in rows if (ends := row.expected_mse_range)]
    return say("in_range", study, under=sum(under), cases=len(under))


def _agreement(study: Comparison) -> str:
    inside = [
        ends[0] - 1e-12 <= (row.predicted_mse or 0.0) <= ends[1] + 1e-12
        for entry in study.feasible
        for row in entry.runs
        if (ends := entry.errors[row.repeat].interval)
    ]
    return say("agreement", study, inside=sum(inside), cases=len(inside))


def _findings(study: Comparison) -> Iterator[Finding]:
    plan, best = study.plan, study.best
    if plan.runs and (study.faults or (plan.expected_mse is None and _strays(plan))):
        yield Rank.CAUTION, say("strays", study, plan=plan)
    aim = study.recommendation.aim_mse if study.recommendation else plan.cell.budget
    targeted = study.recommendation.aim == "target" if study.recommendation else plan.seeks_energy
    if plan.runs and targeted and (plan.mse_ci95 or (plan.mse,))[0] > (aim or 0.0):
        yield Rank.CAUTION, say("missed_target", study, plan=plan, aim=aim)
    if not plan.exact and not study.simulated:
        yield Rank.CAUTION, say("approximate", study)
    rivals = [entry for entry in study.focus.feasible if len(entry.rows) == len(best.rows)]
    forecast = min(rivals, key=lambda entry: entry.forecast_score)
    ahead = forecast.forecast_score < best.forecast_score * (1 - 1e-9)
    if ahead and forecast not in study.focus.leaders:
        yield Rank.REMARK, say("overturned", study, entry=forecast, other=best)
    own = [entry for contest in study.at_focus_point if (entry := contest.entry(best.name))]
    least, dearest = min(own, key=lambda e: e.mse), max(own, key=lambda e: e.energy_mj)
    if study.held_out and best.runs and not best.seeks_energy:
        worse = difference(dearest, least).verdict == "worse"
        yield Rank.DETAIL, say("more_is_worse", study, entry=least, other=dearest) if worse else ""
    yield Rank.DETAIL, _proof(study)


def _strays(entry: Entry) -> bool:
    """Return whether the simulated error is far from the predicted one, and not by chance."""
    predicted = entry.mean("predicted_mse") or 0.0
    low, high = entry.mse_ci95 or (entry.mse, entry.mse)
    return abs(entry.mse - predicted) > _FAR * predicted + 1e-12 and not low <= predicted <= high


def _proof(study: Comparison) -> str:
    """Say "proved" of the plans that are, and give the gap of the rest."""
    every = [row for entry in study.feasible for row in entry.rows]
    policy = next((row.policy for row in every if row.proved or _value_and_bound(row)), None)
    rows = [row for row in every if row.policy == policy]
    open_rows = [row for row in rows if not row.proved and _value_and_bound(row)]
    counts = {"rows": rows, "proved": sum(row.proved for row in rows), "open": len(open_rows)}
    return say("proof", study, gap=_gap(open_rows), **counts) if rows else ""


def _value_and_bound(row: PlanRow) -> tuple[float, float] | None:
    value, bound = row.predicted_mse, row.mse_lower_bound
    if row.budget_kind == "target_mse":
        value, bound = row.predicted_energy_mj, row.energy_lower_bound_mj
    return None if value is None or bound is None else (value, bound)


def _gap(rows: Sequence[PlanRow]) -> float | None:
    """Return the share by which the rows may be above the best possible, never rounded down."""
    pairs = [pair for pair in map(_value_and_bound, rows) if pair]
    if not pairs or min(bound for _, bound in pairs) <= 0:
        return None
    gap = max(value / bound - 1 for value, bound in pairs)
    step: float = 10 ** (math.floor(math.log10(max(gap, 1e-3))) - 1)
    return max(1, math.ceil(gap / step - 1e-9)) * step


TOPIC = Topic("How far to trust it", _blocks, _findings)
