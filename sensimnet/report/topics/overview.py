"""The tables of results, what each name stands for, and the record of the data and files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from pathlib import PureWindowsPath

from sensimnet.core.aliases import Texts
from sensimnet.core.toml_text import toml_text
from sensimnet.report.blocks import (
    Block,
    Code,
    Facts,
    Finding,
    Folded,
    Links,
    Rank,
    Row,
    Table,
    Topic,
)
from sensimnet.report.comparison import Comparison, Contest
from sensimnet.report.entries import Entry, readings_of
from sensimnet.report.sentences import Sentences
from sensimnet.report.topics.learning import plan_excess
from sensimnet.report.words import (
    budget_words,
    capitalised,
    joined,
    number,
    percent,
    plain,
    replicas_cell,
    share_kept,
    sweep_words,
)
from sensimnet.study.results import (
    LearnRow,
)

say = Sentences(__name__)

_MOST_ROWS = 400
_MOST_SHORT_ROWS = 12
_MOST_REASONS = 8
_LONGEST_SCENARIO = 100_000  # Characters.
_FILES = {
    "results.json": "Every result, and the scenario.",
    "results.csv": "A line for each result.",
    "table.md": "The table of all results, as Markdown.",
    "table.tex": "The same, as LaTeX.",
}


def tables(study: Comparison) -> list[Table]:
    """Return the tables that hold every result."""
    return [results_table(study, _groups(study, study.contests)), *_cold_start(study)]


def short_table(study: Comparison) -> Table:
    """Return the main columns: of all the results if they are few, or else of those in view."""
    contests = study.contests
    if len(study.entries) > _MOST_SHORT_ROWS and study.decided:
        contests = [one for one in study.at_focus_point if one.given or one is study.focus]
    table = results_table(study, _groups(study, contests), brief=True)
    more = say("more", study) if contests != study.contests else ""
    return replace(table, notes=[*table.notes, more])


def _groups(study: Comparison, contests: list[Contest]) -> dict[str, list[Entry]]:
    """Return the entries by heading, after the recommendation's own where it needs any."""
    own = [entry for entry in study.roles.values() if entry not in study.entries]
    if study.alternatives:
        own = [study.plan, *own, *study.alternatives]
    heading = "Recommendation and alternatives"
    groups = {heading: sorted(dict.fromkeys(own), key=attrgetter("energy_mj"))}
    return groups | {contest.label: contest.entries for contest in contests}


def results_table(
    study: Comparison, groups: Mapping[str, list[Entry]], brief: bool = False
) -> Table:
    """Return a row for each entry under its heading; if `brief`, with the main columns only."""
    leaders = {
        (contest.label, entry)
        for contest in study.decided
        for entry in contest.leaders
        if len(contest.entries) > 1 and entry not in contest.off_aim
        if not (brief and study.recommendation)  # That is the answer, and needs no rival.
    }
    rows = []
    failures = []
    for group, entries in groups.items():
        for entry in entries:
            cells = {"Learner" if study.learning else "Plan": _name(study, entry)}
            remark = ""
            if entry.rows:
                cells |= _figures(study, entry, brief)
            else:
                remark = "did not finish" if study.learning else "infeasible"
            leads = (group, entry) in leaders
            rows.append(Row(cells, capitalised(group), leads, study.colour(entry), remark=remark))
            failures.append((entry.name, "" if entry.given else group, entry.reason))
    text = " ".join(f"{cell}|" for row in rows for cell in row.cells.values())
    replicas = "".join(row.cells.get("Replicas") or "" for row in rows)
    marks = {mark for mark in (" !|", " †|", " ~") if mark in text}
    notes = say("notes", study, marks=marks, listed="+" in replicas, summed=" on " in replicas)
    reasons = _reasons(failures, most=2 if brief else _MOST_REASONS)
    return Table(rows, [notes, *reasons], say("leads", study))


def _name(study: Comparison, entry: Entry) -> str:
    """Return an entry's label, marked where it misses its aim or some repeats are infeasible."""
    if not entry.rows or study.learning or entry in study.alternatives:
        return entry.name
    return study.label(entry) + " !" * study.misses_aim(entry) + " †" * bool(entry.reason)


def _figures(study: Comparison, entry: Entry, brief: bool) -> Texts:
    """Return the cells of a feasible entry. A short table for a log has RMSE without its MSE."""
    plainly = brief and study.counts_messages
    errors = {}
    for name, measure, error, _ in study.views:
        beside = " (MSE)" * (measure.rooted and not plainly)
        unit = f"{measure.name} {measure.unit}".strip() + beside
        errors[f"{name}\n{unit}"] = (measure.cell if beside else measure.bare)(error(entry))
    rough = "~" * (not entry.exact)
    if study.simulated and not brief and not study.within:
        stored = study.measure.stored_name
        ends = entry.mse_ci95
        if not study.pooled:
            errors[f"All targets\n{stored}"] = number(entry.mse)
        errors[f"95%\n{stored}"] = f"±{number((ends[1] - ends[0]) / 2, 2)}" if ends else ""
        predicted = entry.error("predicted_mse")
        errors[f"Predicted\n{stored}"] = rough + number(predicted)
    if study.learning:
        readings = f"{entry.mean('readings') or 0:,.0f}"
        return errors | {"Readings": readings, "Energy\nmJ in all": number(entry.energy_mj)}

    cells = {}
    if study.counts_messages:
        cells["Messages\na day"] = number(study.messages_a_day(entry), 3)
    if not (study.timed or plainly):
        cells["Replicas"] = replicas_cell(list(map(readings_of, entry.rows)))
    nodes = entry.mean("nodes_used")
    cells["Nodes"] = "" if nodes is None else plain(round(nodes, 1))
    # An alternative has allowed misses of its own, so its share would not compare.
    share = None if entry in study.alternatives else entry.least_share_within
    cells |= errors | {"Within\nat least": share_kept(share)}
    if study.has_battery:
        rough *= not study.simulated
        # A long round costs more, but less a day.
        if "run.period_s" in entry.cell.sweep:
            cells["Power\nmW"] = rough + number(study.power_mw(entry))
        elif not (brief and study.within):  # There is no room for it beside the misses.
            cells["Energy\nmJ/round"] = rough + number(entry.energy_mj)
        cells[f"Life\n{study.life_unit[0]}"] = rough + study.life(entry.lifetime_days)
    return cells


def _reasons(failures: Iterable[tuple[str, str, str | None]], most: int) -> Iterator[str]:
    """Give each stored reason once, with those that it stopped.

    Of reasons that differ only in whom they name and in their figures, the last speaks for all.
    """
    stopped = defaultdict(list)
    for name, group, reason in failures:
        if reason:
            gist = re.sub(r"[\d.]", "", reason.replace(name, "")) if name in reason else reason
            stopped[group, gist].append((name, reason))
    for (group, _), alike in list(stopped.items())[:most]:
        yield joined(dict(alike)) + (group and f" at {group}") + f": {alike[-1][1]}"
    if len(stopped) > most:
        yield "The stored results give the other reasons."


def _cold_start(study: Comparison) -> Iterator[Table]:
    rows = []
    failures = []
    for row in study.results.results:
        if isinstance(row, LearnRow) and row.budget_kind:
            budget = budget_words(row.budget_kind, row.budget)
            cells = {
                "Cold start": capitalised(budget),
                "Replicas\nfirst repeat": replicas_cell([row.replicas]) if row.replicas else None,
                "Its plans\nMSE": number(row.plan_mse),
                "Clean plan\nMSE": number(row.clean_plan_mse),
                "Excess": percent(plan_excess(row)),
            }
            remark = "infeasible" if row.plan_mse is None else ""
            rows.append(Row(cells, sweep_words(row.sweep), remark=remark))
            failures.append((row.learner, budget, remark and row.reason))
    if rows:
        yield Table(rows, list(_reasons(failures, _MOST_REASONS)))


def _results(study: Comparison) -> Iterator[Block]:
    for table in tables(study):
        shown = table.shortened(_MOST_ROWS, "results.csv")
        count = len(table.rows)
        yield shown if count <= _MOST_SHORT_ROWS else Folded(f"{count:,} rows", shown)


def _findings(study: Comparison) -> Iterator[Finding]:
    failed = [entry for entry in study.entries if not entry.rows]
    if study.no_recommendation or not study.decided:
        yield Rank.ANSWER, study.no_recommendation or say("nothing", study)
    elif failed and len(study.entries) > _MOST_SHORT_ROWS:  # A short table shows them itself.
        yield Rank.CAUTION, say("infeasible", study, failed=failed)


def _glossary(study: Comparison) -> Iterator[Block]:
    yield say("story", study)
    given = {entry.name: entry.given for entry in study.entries}
    meanings = {name: say("meaning", study, name=name, given=given[name]) for name in given}
    yield Facts(meanings, {name: study.looks[name].colour for name in given})


def origin(study: Comparison) -> str:
    """Say what is predicted, and from which rows."""
    counts = sorted({len(entry.cell.sensors) for entry in study.entries})
    file = PureWindowsPath(study.data.source).name  # It splits at either kind of slash.
    return say("origin", study, counts=counts, file=file)


def extent(study: Comparison) -> str:
    """Say how the figures were got."""
    return say("extent", study, runs=[entry.run for entry in study.feasible if entry.run])


def _record(study: Comparison) -> Iterator[Block]:
    results = study.results
    data = study.data
    yield extent(study)
    counts = {
        "Rows read": data.rows_read,
        **{f"Dropped: {cause}": count for cause, count in data.rows_dropped.items()},
        "Rows used": data.rows_used,
        "Held out for testing": data.test_rows,
    }
    facts = {
        "Target": data.target,
        "File": data.source if data.rows_used else None,
        "Layout": data.layout,
        "SHA-256": data.sha256,
        **{label: plain(count) for label, count in counts.items() if count},
        "Seed": str(study.setting("run.seed") or 0),
        "Versions": ", ".join(map(" ".join, results.versions.items())),
        "Notes": " ".join(results.notes),
    }
    yield Facts(facts)
    yield Links(_FILES)
    if len(json.dumps(results.scenario)) <= _LONGEST_SCENARIO:
        yield say("repeat", study)
        yield Folded(
            "The scenario, with every default filled in", Code(toml_text(results.scenario))
        )


RESULTS = Topic("All results", _results, _findings, needs="anything")
GLOSSARY = Topic("What is compared", _glossary, needs="anything")
RECORD = Topic("Data and files", _record, needs="anything")
